"""Everything that decides how a network is built and trained, in groups by what it sets.

Outside the package each setting has one flat name, such as `lr` or `tgcl.alpha`. `flat` and `changed` translate.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from scipy import sparse

from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.fields import values_of, with_values
from unsmooth.nn.architecture import Architecture, Site
from unsmooth.nn.backbones import Backbone
from unsmooth.nn.component import Component
from unsmooth.remedies import Remedy
from unsmooth.tasks.levels import Batching
from unsmooth.tasks.metrics import METRICS
from unsmooth.tasks.targets import LossSettings
from unsmooth.training.optimization import Optimization
from unsmooth.training.preparation import Preparation
from unsmooth.training.selection import Selection

GROUPS = "architecture", "preparation", "optimization", "loss", "selection", "batching"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The groups' own defaults are those of a plain node-level GCN."""

    backbone: Backbone
    remedies: tuple[Remedy, ...] = ()
    architecture: Architecture = Architecture()
    preparation: Preparation = Preparation()
    optimization: Optimization = Optimization()
    loss: LossSettings = LossSettings()
    selection: Selection = Selection()
    batching: Batching = Batching()

    @property
    def method(self) -> str:
        return "+".join(remedy.name for remedy in self.remedies) or "plain"

    @property
    def components(self) -> tuple[Component, ...]:
        return self.backbone, *self.remedies

    def at(self, stage: str) -> list[Remedy]:
        return [remedy for remedy in self.remedies if stage in remedy.stages()]

    def flat(self) -> dict[str, Any]:
        """Every setting, under the name that `--set` takes."""
        parts = *(values_of(getattr(self, group)) for group in GROUPS), *(part.flat() for part in self.components)
        return {name: value for part in parts for name, value in part.items()}

    def changed(self, values: Mapping[str, Any]) -> Self:
        """A copy with these values, which have flat names. A name that it does not have is passed over."""
        groups = {group: with_values(getattr(self, group), values) for group in GROUPS}
        remedies = tuple(remedy.changed(values) for remedy in self.remedies)
        return replace(self, backbone=self.backbone.changed(values), remedies=remedies, **groups)

    def hidden_layer(self, data: Dataset) -> Site:
        width, edge_features = self.architecture.width, data.edges.num_features
        level = data.task.level
        return Site(
            architecture=self.architecture, level=level, inputs=width, outputs=width, edge_features=edge_features
        )

    def defaults(self, data: Dataset, others: Sequence[Component] = ()) -> dict[str, Any]:
        """The defaults of the level, the backbone, any `others` and the remedies, in rising priority."""
        values = {"metric": data.task.metric, **data.task.level.defaults}
        if any(remedy.needs_head for remedy in self.remedies):
            values["head"] = "linear"
        if data.task.target.log_scale:
            values["select"] = "loss"  # In the user's units, a few large values would decide.
        for component in (self.backbone, *others, *reversed(self.remedies)):
            values |= component.defaults_at(data.task.level)
        if not _is_bag_of_words(data):  # Recipes scale rows for word counts. That would wreck signed measurements.
            values["scaling"] = "standard" if max(data.x.max(), -data.x.min()) > 10 else "none"
        return values

    def check(self, data: Dataset, backbone_name: str) -> None:
        """Raise an `InputError` for the first setting that does not fit the data or another setting."""
        task = data.task
        for remedy in self.remedies:
            if objection := remedy.objection(task, self.backbone, self.architecture):
                raise InputError(f"{remedy.name} does not fit {task} on {backbone_name}: {objection}.")
        fitting = [name for name, metric in METRICS.items() if task.target.kind in metric.kinds]
        if self.selection.metric not in fitting:
            raise InputError(f"The metric {self.selection.metric} does not fit {task}. Use {' or '.join(fitting)}.")
        if objection := task.target.objection(self.loss):
            raise InputError(f"{objection}, and this is {task}.")
        if objection := self._objection_to_trimming() or task.level.objection(self.flat()):
            raise InputError(objection)
        if self.architecture.encoder == "none" and (self.backbone.weightless or self.at("step")):
            raise InputError(f"{self.method} on {backbone_name} needs an encoder before it can propagate.")
        for name in ("descriptors", "atom_descriptors"):
            if getattr(self.preparation, name) and data.smiles is None:
                raise InputError(f"{name} needs molecules, and {data.name} has none.")
        self.backbone.check(self.hidden_layer(data))

    def _objection_to_trimming(self) -> str | None:
        if self.selection.trim is None:
            return None
        if not any(remedy.head_per_layer for remedy in self.remedies):
            return f"--trim needs a head on every layer, and {self.method} has none. Add dsgnn to the method."
        if rewiring := self.at("rewire"):
            return f"--trim does not fit {rewiring[0].name}, whose earlier rounds keep their depth."
        return None


def _is_bag_of_words(data: Dataset) -> bool:
    return isinstance(data.x, sparse.csr_array) and data.x.data.min(initial=0) >= 0
