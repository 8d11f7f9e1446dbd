"""From a method, a backbone and settings, as users name them, to a learner."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from unsmooth.data.dataset import Dataset
from unsmooth.data.options import DataOptions
from unsmooth.errors import InputError, unknown
from unsmooth.fields import settings_of
from unsmooth.models.learner import Learner
from unsmooth.models.linear_model import Linear
from unsmooth.models.model_function import ModelFunction
from unsmooth.models.network import Network
from unsmooth.models.tabular.kernel import KernelMachine
from unsmooth.models.tabular.learner import TabularLearner
from unsmooth.models.tabular.overlap import OverlapLearner
from unsmooth.models.tabular.trees import TreeLearner
from unsmooth.nn.backbones import BACKBONES
from unsmooth.nn.backbones.adapter import PREFIX, Factory, PyG
from unsmooth.nn.component import Component
from unsmooth.remedies import REMEDIES, Remedy
from unsmooth.remedies.remedy import EXCLUSIVE_STAGES
from unsmooth.training.settings import Settings

# `--backbone` chooses one of these by the name of its `component`. Any other name gives a `Network`.
_OTHERS: tuple[type[Linear | TabularLearner], ...] = Linear, TreeLearner, KernelMachine, OverlapLearner
OTHER_LEARNERS = {learner.component.name: learner for learner in _OTHERS}
BACKBONE_CHOICES: dict[str, type[Component]] = {
    **BACKBONES,
    **{name: learner.component for name, learner in OTHER_LEARNERS.items()},
}


BackboneChoice = str | Factory | ModelFunction


def resolve(
    data: Dataset, method: str = "plain", backbone: BackboneChoice = "gcn", overrides: Mapping[str, Any] | None = None
) -> Learner:
    """The learner with its defaults for this data, and then the user's overrides. It is checked against the data."""
    learner = _named(method, backbone)
    given = {name.strip().lower(): value for name, value in (overrides or {}).items()}
    _require_known(learner, given)
    learner = learner.changed(learner.defaults(data) | given)
    learner.check(data)
    return learner


def assemble(method: str, backbone: BackboneChoice, values: Mapping[str, Any]) -> Learner:
    """The learner of a record or a saved model. A setting that is newer than those keeps its field's default."""
    learner = _named(method, backbone)
    _require_known(learner, values)
    return learner.changed(values)


def learner_kind(backbone: str) -> str:
    """`network`, `linear`, `trees` or `kernel`."""
    return OTHER_LEARNERS.get(backbone, Network).kind


def is_tabular(backbone: str) -> bool:
    return issubclass(OTHER_LEARNERS.get(backbone, Network), TabularLearner)


def setting_names(method: str, backbone: BackboneChoice) -> list[str]:
    """The settings that this method has on this backbone."""
    return list(_named(method, backbone).flat())


def _named(method: str, backbone: BackboneChoice) -> Learner:
    remedies, name = parse_method(method), str(backbone).strip()
    if isinstance(backbone, ModelFunction):
        from unsmooth.models.own_network import OwnNetwork  # PyG takes seconds to import.

        return OwnNetwork(Settings(backbone=BACKBONES["gcn"](), remedies=remedies), backbone)
    if callable(backbone) or name.startswith(PREFIX):
        return Network(
            Settings(backbone=PyG.of(backbone) if callable(backbone) else PyG.named(name), remedies=remedies)
        )
    if name.lower() in OTHER_LEARNERS:
        return OTHER_LEARNERS[name.lower()].with_remedies(remedies)
    if name.lower() not in BACKBONES:
        raise unknown("backbone", name, BACKBONE_CHOICES)
    return Network(Settings(backbone=BACKBONES[name.lower()](), remedies=remedies))


def parse_method(method: str) -> tuple[Remedy, ...]:
    """The remedies, in the one order that makes every spelling of a method the same."""
    names = [name.strip().lower() for name in str(method).split("+")]
    for name in names:
        if name in BACKBONE_CHOICES:
            raise InputError(f"{name} is a backbone, not a method. Use --backbone {name}.")
        if name != "plain" and name not in REMEDIES:
            raise unknown("method", name, ["plain", *REMEDIES])
    remedies = tuple(remedy() for name, remedy in REMEDIES.items() if name in names)
    for stage in EXCLUSIVE_STAGES:
        if len(rivals := [remedy.name for remedy in remedies if stage in remedy.stages()]) > 1:
            raise InputError(f"{' and '.join(rivals)} conflict: each would be the stack's {stage}. Keep one of them.")
    return remedies


def _require_known(learner: Learner, values: Mapping[str, Any]) -> None:
    own = learner.flat()
    if (name := next((name for name in values if name not in own), None)) is None:
        return
    if isinstance(learner, Network) and name in learner.settings.flat():
        raise InputError(f"{name} is a setting of our models. With model=, your function decides that.")
    components = *BACKBONE_CHOICES.values(), *REMEDIES.values()
    others = [f"{component.name}.{field}" for component in components for field in settings_of(component)]
    if name in others:
        owner = name.partition(".")[0]
        raise InputError(f"{name} is a setting of {owner}, which is no part of {learner.method} on {learner.backbone}.")
    if name in _named("plain", "gcn").flat():
        raise InputError(f"{name} is a setting of networks, which {learner.backbone} does not have.")
    if name in ("seed", *(field.name for field in dataclasses.fields(DataOptions))):
        raise InputError(f"{name} is an option and not a setting. Give it as --{name.replace('_', '-')}.")
    if owned := [full_name for full_name in others if full_name.endswith(f".{name}")]:
        raise InputError(f"Unknown setting {name!r}. Did you mean {' or '.join(owned)}?")
    raise unknown("setting", name, dict.fromkeys([*own, *others]))
