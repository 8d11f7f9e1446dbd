"""The trained models of a diagnosis, ours or the user's, on the graph as given, without its edges or with shortcuts."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.edges import Edges
from unsmooth.errors import InputError
from unsmooth.models.network_model import NetworkModel
from unsmooth.models.own_model import OwnModel
from unsmooth.models.probing import layer_states, probe_model
from unsmooth.models.problem import Origin, Problem
from unsmooth.models.run import run
from unsmooth.progress import say
from unsmooth.records import Run
from unsmooth.studies.diagnosis.model_spec import ModelSpec


@dataclass(frozen=True, eq=False)
class Rewiring:
    """Other edges for the same nodes. `name` follows the name of the data, as in "cora without edges"."""

    name: str
    edges: Edges


@dataclass(frozen=True, eq=False)
class Experiment:
    """One model, trained once for each seed. `probe` and `states` look inside the first, unless that diverged."""

    spec: ModelSpec
    runs: list[Run]
    probe: Callable[[], pd.DataFrame] | None = None
    states: Callable[[], list[Tensor]] | None = None
    rewiring: Rewiring | None = None

    @property
    def run(self) -> Run:
        """The run of the first seed, which the advised command repeats."""
        return self.runs[0]


class Experimenter:
    """Trains every model of one diagnosis on the same split, seeds and device.

    All seeds share the split of the first. With a split of its own, a later seed would score the first's test rows.

    Attributes:
        experiments: All that it has trained, in order.
    """

    def __init__(self, data: Dataset, seed: int, seeds: int, metric: str, device: torch.device) -> None:
        if not isinstance(seeds, int | np.integer) or seeds < 1:
            raise InputError(f"--seeds is how many seeds to run: a whole number from 1, not {seeds!r}.")
        self.data, self.problem, self.device = data, Problem.of(data, seed, metric), device
        self.seeds = range(Origin.of(data, seed).seed, Origin.of(data, seed + seeds - 1).seed + 1)
        self.no_edges = Rewiring("without edges", self.problem.data.edges.take(slice(0)))
        self.experiments: list[Experiment] = []

    def can_train(self, spec: ModelSpec, rewiring: Rewiring | None = None) -> bool:
        """Whether the model's parts fit each other, the data and the memory."""
        data = replace(self.data, edges=rewiring.edges) if rewiring else self.data
        try:
            spec.learner(data).memory(data, self.device)
        except InputError:
            return False
        return True

    def train(self, spec: ModelSpec, rewiring: Rewiring | None = None) -> Experiment:
        """A model that was trained before is not trained again."""
        for earlier in self.experiments:
            if earlier.spec == spec and earlier.rewiring is rewiring:
                return earlier
        suffix = f" {rewiring.name}" if rewiring else ""
        say(f"Training {spec}{suffix}.")
        origin, runs = self.problem.origin, []
        for seed in self.seeds:
            trained = self._train_once(spec, rewiring, seed)
            if trained.run.status == "interrupted":  # Half a training is evidence of nothing.
                raise KeyboardInterrupt
            runs.append(replace(trained.run, data=self.data.name + suffix, split=origin.split, missing=origin.missing))
            if seed == origin.seed:
                first = trained
        self.experiments.append(replace(first, runs=runs, rewiring=rewiring))
        return self.experiments[-1]

    def _train_once(self, spec: ModelSpec, rewiring: Rewiring | None, seed: int) -> Experiment:
        learner, visible, split = spec.learner(self.data), self.problem.data, self.problem.split
        data = replace(visible, edges=rewiring.edges) if rewiring else visible
        if rewiring is self.no_edges and spec.model is None:
            data = _labelled_nodes(data, split)
            remedies = tuple(remedy for remedy in learner.settings.remedies if not remedy.needs_edges)
            learner = replace(learner, settings=replace(learner.settings, remedies=remedies)).changed({"partitions": 0})
        result = run(data, learner, seed, self.device, test=False)
        if isinstance(own := result.model, OwnModel):
            return Experiment(spec, [result.record], lambda: own.probe(visible, split), lambda: own.states(visible))
        if not isinstance(model := result.model, NetworkModel):
            return Experiment(spec, [result.record])
        return Experiment(
            spec, [result.record], lambda: probe_model(model, visible, split), lambda: layer_states(model, visible)
        )


def _labelled_nodes(data: Dataset, split: Split) -> Dataset:
    """Without edges the other nodes of a large graph reach no scored one, and they are often most of the work."""
    if not data.task.level.rows_are_nodes:
        return data
    nodes = np.union1d(split.train, split.val)
    return replace(
        data,
        x=data.x[nodes],
        unknown=None if data.unknown is None else data.unknown[nodes],
        edges=replace(data.edges, num_nodes=len(nodes)),
        y=data.y[nodes],
        public_splits=(Split(np.searchsorted(nodes, split.train), np.searchsorted(nodes, split.val), nodes[:0]),),
        groups=None,
        listing=None,
    )
