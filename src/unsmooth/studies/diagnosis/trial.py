"""One trained model of a diagnosis, ours or the user's, with or without the edges."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.missing import blank
from unsmooth.data.splits import make_split, split_name
from unsmooth.records import Run
from unsmooth.studies.diagnosis.own_model import train_own
from unsmooth.studies.diagnosis.recipe import Recipe
from unsmooth.training.probing import layer_states, probe_model
from unsmooth.training.run import run, without_test_labels


@dataclass(frozen=True)
class Trial:
    """A run's record, with ways to look inside its model unless it diverged."""

    recipe: Recipe
    run: Run
    probe: Callable[[], pd.DataFrame] | None = None
    states: Callable[[], list[Tensor]] | None = None


class Bench:
    """Trains every model of one diagnosis on the same split, seed and device.

    Attributes:
        visible: The data as this seed sees it: its one split, its blanked features, and no test label.
    """

    def __init__(self, data: Dataset, seed: int, device: torch.device) -> None:
        self.data, self.seed, self.device = data, seed, device
        split = make_split(data, seed)
        self.split = Split(split.train, split.val, split.test[:0])
        self.visible = replace(
            blank(data, split, seed),
            y=without_test_labels(data.y, split),
            public_splits=(self.split,),
            split=None,
            missing=None,
        )

    def train(self, recipe: Recipe, edges: bool = True) -> Trial:
        trial = self._ours(recipe, edges) if recipe.model is None else self._theirs(recipe, edges)
        if trial.run.status == "interrupted":  # Half a training is evidence of nothing.
            raise KeyboardInterrupt
        name = self.data.name + ("" if edges else " without edges")
        return replace(trial, run=replace(trial.run, data=name, split=split_name(self.data), missing=self.data.missing))

    def _ours(self, recipe: Recipe, edges: bool) -> Trial:
        data, settings = self.data, recipe.settings(self.data)
        if not edges:
            data = _labelled_nodes(_without_edges(self.visible), self.split)
            settings = replace(
                settings, partitions=0, remedies=tuple(r for r in settings.remedies if not r.needs_edges)
            )
        result = run(data, settings, self.seed, self.device, test=False)
        if (model := result.model) is None:
            return Trial(recipe, result.record)
        visible, split = self.visible, self.split
        return Trial(
            recipe, result.record, lambda: probe_model(model, visible, split), lambda: layer_states(model, visible)
        )

    def _theirs(self, recipe: Recipe, edges: bool) -> Trial:
        data = self.visible if edges else _without_edges(self.visible)
        record, model = train_own(data, recipe, self.seed, self.device)
        return Trial(recipe, record) if model is None else Trial(recipe, record, model.probe, model.states)


def _without_edges(data: Dataset) -> Dataset:
    weight, attr = (None if values is None else values[:0] for values in (data.edge_weight, data.edge_attr))
    return replace(data, edge_index=data.edge_index[:, :0], edge_weight=weight, edge_attr=attr)


def _labelled_nodes(data: Dataset, split: Split) -> Dataset:
    """Without edges the other nodes reach no scored one, and they are often most of the work."""
    if data.task.level == "graph":
        return data
    nodes = np.union1d(split.train, split.val)
    return replace(
        data,
        x=data.x[nodes],
        unknown=None if data.unknown is None else data.unknown[nodes],
        y=data.y[nodes],
        public_splits=(Split(np.searchsorted(nodes, split.train), np.searchsorted(nodes, split.val), split.test),),
        groups=None,
        listing=None,
    )
