"""Everything that decides a run but the data and the seed, and how it is put together from defaults and overrides."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from scipy import sparse

from unsmooth.data.dataset import Dataset, Task
from unsmooth.data.options import DataOptions
from unsmooth.errors import InputError, unknown
from unsmooth.fields import parse, setting, settings_of
from unsmooth.nn.architecture import Architecture, Component
from unsmooth.nn.backbones import BACKBONES, GAT, Backbone
from unsmooth.nn.backbones.pyg import PREFIX, Factory, PyG
from unsmooth.remedies import REMEDIES, Remedy
from unsmooth.remedies.base import EXCLUSIVE_STAGES

Metric = Literal["accuracy", "roc_auc", "rmse", "mae"]
METRICS = {
    "classification": ("accuracy", "roc_auc"),
    "multilabel": ("roc_auc", "accuracy"),
    "regression": ("rmse", "mae"),
}

GRAPH_DEFAULTS = {
    "depth": 4,
    "width": 128,
    "dropout": 0.0,
    "lr": 0.001,
    "weight_decay": 0.0,
    "epochs": 200,
    "patience": 60,
    "schedule": "cosine",
}


@dataclass(frozen=True, kw_only=True)
class Settings(Architecture):
    """The defaults here are those of a plain node-level GCN."""

    backbone: Backbone
    remedies: tuple[Remedy, ...] = ()

    scaling: Literal["none", "rows", "unit", "standard"] = setting(
        "none",
        "Of the features: each row to sum 1, each row to length 1, or each column that is not 0/1 to variance 1.",
    )
    descriptors: bool = setting(False, "Molecules: add RDKit's descriptors of the whole molecule to each atom.")
    atom_descriptors: bool = setting(
        False,
        "Molecules: add each atom's share of logP, refractivity and polar surface, its charge, E-state and rings.",
    )
    optimizer: Literal["adam", "sgd"] = setting("adam", "Both add the decay to the gradient.")
    lr: float = setting(0.01, "The initial learning rate.", zero=False)
    momentum: float = setting(0.9, "Of sgd.", below=1)
    weight_decay: float = setting(0.0005, "L2 decay.")
    layer_decay: float | Literal["same"] = setting("same", "In its place, for the message-passing layers.")
    schedule: Literal["constant", "halve", "cosine"] = setting("constant", "Of the learning rate.")
    halve_every: int = setting(250, "Epochs, for the schedule halve.", least=1)
    epochs: int = setting(500, "The most that are run.", least=1)
    patience: int = setting(100, "Stop after so many epochs without a better validation score or loss; 0 never stops.")
    select: Literal["score", "loss", "last"] = setting(
        "score", "The epoch that is kept: the best by a validation figure, or the last."
    )
    metric: Metric = setting("accuracy", "By default, the customary one for the data.")
    loss: Literal["mse", "rmse"] = setting("mse", "For regression.")
    class_weights: Literal["none", "balanced"] = setting(
        "none", "With balanced, every class weighs the same in the loss."
    )
    label_smoothing: float = setting(0.0, "The share of each training label that is spread over all classes.", below=1)
    batch_size: int = setting(64, "Graphs in a mini-batch, over all processes.", least=1)
    partitions: int = setting(0, "Node tasks: cut the graph into so many parts, and train on a few at a time.")
    partitions_per_batch: int = setting(4, "Parts in a mini-batch.", least=1)
    recompute: bool | Literal["auto"] = setting("auto", "Hold √depth states, and compute the rest again going back.")
    trim: float | None = setting(None, "Under dsgnn, keep the shallowest prefix of heads this near to the best one.")

    @property
    def method(self) -> str:
        return "+".join(remedy.name for remedy in self.remedies) or "plain"

    @property
    def backbone_name(self) -> str:
        return self.backbone.label if isinstance(self.backbone, PyG) else self.backbone.name

    def at(self, stage: str) -> list[Remedy]:
        return [remedy for remedy in self.remedies if stage in remedy.stages()]

    def flat(self) -> dict[str, Any]:
        """Every setting, under the name that `--set` takes."""
        own = {f"{c.name}.{name}": getattr(c, name) for c in (self.backbone, *self.remedies) for name in settings_of(c)}
        return {name: getattr(self, name) for name in settings_of(self)} | own


def resolve(
    data: Dataset, method: str = "plain", backbone: str | Factory = "gcn", overrides: Mapping[str, Any] | None = None
) -> Settings:
    """The defaults of the data, the backbone and the remedies, in rising priority, and then the user's overrides."""
    base, kinds, level = parse_backbone(backbone), parse_method(method), data.task.level
    values: dict[str, Any] = {"metric": data.task.metric, **(GRAPH_DEFAULTS if level == "graph" else {})}
    if level == "node" and not any(kind.needs_head for kind in kinds):
        values["head"] = "none"
    if data.task.log_scale:
        values["select"] = "loss"  # In the user's units, a few large values would decide.
    values |= base.defaults_at(level)
    for kind in reversed(kinds):
        values |= kind.defaults_at(level)
    values = {name: value for name, value in values.items() if name in _names(type(base), *kinds)}
    if not _is_bag_of_words(data):  # Recipes scale rows for word counts. That would wreck signed measurements.
        values["scaling"] = "standard" if max(data.x.max(), -data.x.min()) > 10 else "none"
    settings = assemble(method, backbone, values | {name.strip().lower(): v for name, v in (overrides or {}).items()})
    _check_fit(settings, data.task)
    for name in ("descriptors", "atom_descriptors"):
        if getattr(settings, name) and data.smiles is None:
            raise InputError(f"{name} needs molecules, and {data.name} has none.")
    return settings


def assemble(method: str, backbone: str | Factory, values: Mapping[str, Any]) -> Settings:
    """The settings that have exactly these values, and the fields' own defaults otherwise."""
    base, kinds = parse_backbone(backbone), parse_method(method)
    known = setting_names(method, backbone)
    for name in values:
        if name not in known:
            raise _unknown_setting(name, method, base)

    def own(component: Component | type[Component]) -> dict[str, Any]:
        prefix = f"{component.name}."
        return parse(component, {n.removeprefix(prefix): v for n, v in values.items() if n.startswith(prefix)}, prefix)

    return Settings(
        backbone=dataclasses.replace(base, **own(base)),
        remedies=tuple(kind(**own(kind)) for kind in kinds),
        **parse(Settings, {name: value for name, value in values.items() if "." not in name}),
    )


def setting_names(method: str, backbone: str | Factory) -> list[str]:
    """The settings that this method has on this backbone."""
    return _names(type(parse_backbone(backbone)), *parse_method(method))


def parse_method(method: str) -> list[type[Remedy]]:
    """The remedies, in the one order that makes every spelling of a method the same."""
    names = [name.strip().lower() for name in str(method).split("+")]
    for name in names:
        if name in BACKBONES:
            raise InputError(f"{name} is a backbone, not a method. Use --backbone {name}.")
        if name != "plain" and name not in REMEDIES:
            raise unknown("method", name, ["plain", *REMEDIES])
    kinds = [kind for name, kind in REMEDIES.items() if name in names]
    for stage in EXCLUSIVE_STAGES:
        if len(rivals := [kind.name for kind in kinds if stage in kind.stages()]) > 1:
            raise InputError(f"{' and '.join(rivals)} conflict: each would be the stack's {stage}. Keep one of them.")
    return kinds


def parse_backbone(backbone: str | Factory) -> Backbone:
    if callable(backbone):
        return PyG.of(backbone)
    name = str(backbone).strip()
    if name.startswith(PREFIX):
        return PyG.named(name)
    if name.lower() not in BACKBONES:
        raise unknown("backbone", name, BACKBONES)
    return BACKBONES[name.lower()]()


def _names(*components: type[Component]) -> list[str]:
    return [*settings_of(Settings), *(f"{kind.name}.{name}" for kind in components for name in settings_of(kind))]


def _unknown_setting(name: str, method: str, backbone: Backbone) -> InputError:
    everything = _names(*BACKBONES.values(), *REMEDIES.values())
    if name in everything:
        owner = name.partition(".")[0]
        return InputError(f"{name} is a setting of {owner}, which is no part of {method} on {backbone.name}.")
    if name in ("seed", *(field.name for field in dataclasses.fields(DataOptions))):
        return InputError(f"{name} is an option and not a setting. Give it as --{name.replace('_', '-')}.")
    if owned := [full for full in everything if full.endswith(f".{name}")]:
        return InputError(f"Unknown setting {name!r}. Did you mean {' or '.join(owned)}?")
    return unknown("setting", name, everything)


def _is_bag_of_words(data: Dataset) -> bool:
    return isinstance(data.x, sparse.csr_array) and data.x.data.min(initial=0) >= 0


def _check_fit(settings: Settings, task: Task) -> None:
    for remedy in settings.remedies:
        if objection := remedy.objection(task, settings.backbone):
            raise InputError(f"{remedy.name} does not fit {task} on {settings.backbone_name}: {objection}.")
    if settings.metric not in METRICS[task.kind]:
        raise InputError(f"The metric {settings.metric} does not fit {task}. Use {' or '.join(METRICS[task.kind])}.")
    if task.kind != "classification" and (settings.class_weights != "none" or settings.label_smoothing):
        raise InputError(f"class_weights and label_smoothing are for classification, and this is {task}.")
    if "consistency" in settings.method and settings.head != "none":
        raise InputError("consistency needs a stack that ends in the classes (head=none), as plain and appnp do.")
    if settings.trim is not None and "dsgnn" not in settings.method:
        raise InputError(
            f"--trim needs a head on every layer, and {settings.method} has none. Add dsgnn to the method."
        )
    if settings.trim is not None and settings.at("rewire"):
        raise InputError(f"--trim does not fit {settings.at('rewire')[0].name}, whose earlier rounds keep their depth.")
    if settings.partitions and task.level == "graph":
        raise InputError("partitions is for node tasks. A graph task already trains in batches; see batch_size.")
    if settings.head == "none" and task.level == "graph":
        raise InputError("head=none is for node tasks. A graph task needs a head after its pooling.")
    if settings.head == "none" and (names := [r.name for r in settings.at("readout") if r.needs_head]):
        raise InputError(f"{names[0]} puts heads on hidden states, so it does not fit head=none.")
    if settings.encoder == "none" and (settings.backbone.weightless or settings.at("step")):
        raise InputError(f"{settings.method} on {settings.backbone_name} needs an encoder before it can propagate.")
    if isinstance(settings.backbone, GAT):
        settings.backbone.count_heads(settings.width, task.level)
