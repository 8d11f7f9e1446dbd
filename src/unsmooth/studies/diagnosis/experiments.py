"""The trained models of a diagnosis, ours or the user's, with or without the edges."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from unsmooth.data.dataset import Dataset, Split
from unsmooth.models.network_model import NetworkModel
from unsmooth.models.probing import layer_states, probe_model
from unsmooth.models.problem import Problem
from unsmooth.models.run import run
from unsmooth.records import Run
from unsmooth.studies.diagnosis.model_spec import ModelSpec
from unsmooth.studies.diagnosis.own_model import train_own


@dataclass(frozen=True)
class Experiment:
    """A run's record, with ways to look inside its model unless it diverged."""

    spec: ModelSpec
    run: Run
    probe: Callable[[], pd.DataFrame] | None = None
    states: Callable[[], list[Tensor]] | None = None


class Experimenter:
    """Trains every model of one diagnosis on the same split, seed and device."""

    def __init__(self, data: Dataset, seed: int, metric: str, device: torch.device) -> None:
        self.data, self.problem, self.device = data, Problem.of(data, seed, metric), device

    def train(self, spec: ModelSpec, edges: bool = True) -> Experiment:
        experiment = self._train_ours(spec, edges) if spec.model is None else self._train_users(spec, edges)
        if experiment.run.status == "interrupted":  # Half a training is evidence of nothing.
            raise KeyboardInterrupt
        name, origin = self.data.name + ("" if edges else " without edges"), self.problem.origin
        return replace(experiment, run=replace(experiment.run, data=name, split=origin.split, missing=origin.missing))

    def _train_ours(self, spec: ModelSpec, edges: bool) -> Experiment:
        data, learner, visible, split = self.data, spec.learner(self.data), self.problem.data, self.problem.split
        if not edges:
            data = _labelled_nodes(_without_edges(visible), split)
            remedies = tuple(remedy for remedy in learner.settings.remedies if not remedy.needs_edges)
            learner = replace(learner, settings=replace(learner.settings, remedies=remedies)).changed({"partitions": 0})
        result = run(data, learner, self.problem.origin.seed, self.device, test=False)
        if not isinstance(model := result.model, NetworkModel):
            return Experiment(spec, result.record)
        return Experiment(
            spec, result.record, lambda: probe_model(model, visible, split), lambda: layer_states(model, visible)
        )

    def _train_users(self, spec: ModelSpec, edges: bool) -> Experiment:
        problem = self.problem if edges else replace(self.problem, data=_without_edges(self.problem.data))
        record, model = train_own(problem, spec, self.device)
        return Experiment(spec, record) if model is None else Experiment(spec, record, model.probe, model.states)


def _without_edges(data: Dataset) -> Dataset:
    return replace(data, edges=data.edges.take(slice(0)))


def _labelled_nodes(data: Dataset, split: Split) -> Dataset:
    """Without edges the other nodes of a large graph reach no scored one, and they are often most of the work."""
    if data.task.level.many_graphs:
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
