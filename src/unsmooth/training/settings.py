"""Everything that decides how a network is built and trained, in groups by what it sets.

Outside the package each setting has one flat name, such as `lr` or `tgcl.alpha`. `flat` and `changed` translate.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from scipy import sparse

from unsmooth.data.dataset import Dataset, has_stereoisomers
from unsmooth.data.schema import TableSchema
from unsmooth.errors import InputError
from unsmooth.fields import values_of, with_values
from unsmooth.nn.architecture import Architecture, Site
from unsmooth.nn.backbones import Backbone
from unsmooth.nn.component import Component
from unsmooth.remedies import Remedy
from unsmooth.tasks.levels import Batching
from unsmooth.tasks.targets import LossSettings
from unsmooth.training.optimization import Optimization
from unsmooth.training.own_functions import OwnFunctions
from unsmooth.training.preparation import Preparation
from unsmooth.training.selection import Selection
from unsmooth.training.wiring import Wiring

GROUPS = "architecture", "wiring", "preparation", "optimization", "loss", "selection", "batching"
_CLASHING_STAGES = (
    ("block", "step", "each would be the stack's layer"),
    ("block", "skip", "a block has its own skip connection"),
    ("labels", "rewire", "a node's label would decide its own edges"),
)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The groups' own defaults are those of a plain node-level GCN."""

    backbone: Backbone
    remedies: tuple[Remedy, ...] = ()
    architecture: Architecture = Architecture()
    wiring: Wiring = Wiring()
    preparation: Preparation = Preparation()
    optimization: Optimization = Optimization()
    loss: LossSettings = LossSettings()
    selection: Selection = Selection()
    batching: Batching = Batching()
    own: OwnFunctions = OwnFunctions()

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
        values = {name: value for part in parts for name, value in part.items()}
        return values if self.own.loss is None else values | {"loss": self.own.loss_name}

    def changed(self, values: Mapping[str, Any]) -> Self:
        """A copy with these values, which have flat names. A name that it does not have is passed over."""
        groups = {group: with_values(getattr(self, group), values) for group in GROUPS}
        remedies = tuple(remedy.changed(values) for remedy in self.remedies)
        return replace(self, backbone=self.backbone.changed(values), remedies=remedies, **groups)

    def hidden_layer(self, data: Dataset) -> Site:
        return Site(
            architecture=self.architecture,
            level=data.task.level,
            inputs=self.architecture.width,
            outputs=self.architecture.width,
            edge_features=data.edges.num_features,
            relations=self.wiring.count_relations(len(data.edges.type_names)),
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
        if data.edges.num_features and data.smiles is None:
            values["return_features"] = "own"
        if _edge_columns(data):
            values[self._edge_feature_setting] = True
        return values

    def notes(self, data: Dataset) -> list[str]:
        """What the user should know about what it reads of this data, and what it does not."""
        notes = self.wiring.notes(data.edges)
        if data.edges.num_features and data.smiles is None and not self.backbone.reads_edge_features:
            features = f"edge columns {', '.join(columns)}" if (columns := _edge_columns(data)) else "edges' features"
            setting = self._edge_feature_setting
            advice = f"Add --set {setting}=true." if setting in self.flat() else "The backbones sage, gat and gin can."
            notes.append(f"This model does not read the {features}. {advice}")
        if not self.preparation.chirality and has_stereoisomers(data):
            notes.append(
                "Some molecules differ only in their stereocentres, which this model does not see. "
                "Add --set chirality=true."
            )
        return notes

    @property
    def _edge_feature_setting(self) -> str:
        """Only the backbones that can do either have it."""
        return f"{self.backbone.name}.edge_features"

    def check(self, data: Dataset, backbone_name: str) -> None:
        """Raise an `InputError` for the first setting that does not fit the data or another setting."""
        task = data.task
        for remedy in self.remedies:
            if objection := remedy.objection(task, self.backbone, self.architecture):
                raise InputError(f"{remedy.name} does not fit {task} on {backbone_name}: {objection}.")
        task.require_metric(self.selection.metric)
        if objection := task.target.objection(self.loss):
            raise InputError(f"{objection}, and this is {task}.")
        if objection := self._objection_to_trimming() or task.level.objection(self.flat()):
            raise InputError(objection)
        if objection := self._objection_to_stages() or self._objection_to_wiring(data, backbone_name):
            raise InputError(objection)
        needs_state = self.backbone.weightless or any(self.at(stage) for stage in ("step", "labels", "relay"))
        if self.architecture.encoder == "none" and needs_state:
            raise InputError(f"{self.method} on {backbone_name} needs an encoder before it can propagate.")
        for name in ("descriptors", "atom_descriptors", "chirality"):
            if getattr(self.preparation, name) and data.smiles is None:
                raise InputError(f"{name} needs molecules, and {data.name} has none.")
        self.backbone.check(self.hidden_layer(data))

    def _objection_to_stages(self) -> str | None:
        for one, other, why in _CLASHING_STAGES:
            if self.at(one) and self.at(other):
                return f"{self.at(one)[0].name} and {self.at(other)[0].name} conflict: {why}. Keep one of them."
        return None

    def _objection_to_wiring(self, data: Dataset, backbone_name: str) -> str | None:
        if self.flat().get(self._edge_feature_setting) and not data.edges.num_features:
            return f"{self._edge_feature_setting} needs edge features, and {data.name} has none. Name them with --use."
        if not (kept := " and ".join(self.wiring.kept)):
            return None
        if self.backbone.weightless or self.backbone.aggregation is None:
            return f"{backbone_name} has no weights on the edges for {kept} to separate. Use gcn, sage, gat or gin."
        for remedy in self.at("step"):
            return f"{remedy.name} propagates over all edges alike, so it does not fit {kept}. Use prenorm instead."
        for remedy in self.at("rewire"):
            return f"{remedy.name} adds edges without a direction or a type, so it does not fit {kept}."
        if self.wiring.edge_types == "keep" and data.edges.type is None:
            return f"edge_types=keep needs types of edges, and {data.name} has none. Name them with --type-column."
        return None

    def _objection_to_trimming(self) -> str | None:
        if self.selection.trim is None:
            return None
        if not any(remedy.head_per_layer for remedy in self.remedies):
            return f"--trim needs a head on every layer, and {self.method} has none. Add dsgnn to the method."
        if any(remedy.layers_without_head(self.architecture.depth) for remedy in self.remedies):
            return "--trim needs a head on every layer, and here only the deeper layers have one."
        if rewiring := self.at("rewire"):
            return f"--trim does not fit {rewiring[0].name}, whose earlier rounds keep their depth."
        return None


def _edge_columns(data: Dataset) -> list[str]:
    """The columns of the edges that the user asked for. No other edge column becomes a feature."""
    return [encoder.column for encoder in data.encoding.edge_features] if isinstance(data.encoding, TableSchema) else []


def _is_bag_of_words(data: Dataset) -> bool:
    return isinstance(data.x, sparse.csr_array) and data.x.data.min(initial=0) >= 0
