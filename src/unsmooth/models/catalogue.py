"""Every method, backbone and setting, as JSON. The command and the docs both print this."""

import inspect
from typing import Any

from unsmooth.fields import allowed, settings_of
from unsmooth.models.registry import BACKBONE_CHOICES
from unsmooth.nn.component import Component
from unsmooth.remedies import REMEDIES
from unsmooth.tasks.task import LEVELS
from unsmooth.training.settings import GROUPS, Settings


def catalogue() -> dict[str, Any]:
    plain = {"name": "plain", "summary": "No remedy.", "source": "", "settings": [], "stages": []}
    unchanged: dict[str, Any] = {"defaults": {name: {} for name in LEVELS}}
    remedies = [_entry(remedy) | {"stages": remedy.stages()} for remedy in REMEDIES.values()]
    return {
        "methods": [plain | unchanged, *remedies],
        "backbones": [_entry(backbone) for backbone in BACKBONE_CHOICES.values()],
        "settings": [entry for group in GROUPS for entry in _settings(getattr(Settings, group))],
        "graph_defaults": LEVELS["graph"].defaults,
        "link_defaults": LEVELS["link"].defaults,
    }


def changed_defaults(entry: dict[str, Any]) -> list[str]:
    """What a method or backbone does to the shared settings, in words."""
    node, graph = entry["defaults"]["node"], entry["defaults"]["graph"]
    both = {name: value for name, value in node.items() if graph.get(name) == value}
    groups = {"": both, "nodes: ": node.items() - both.items(), "graphs: ": graph.items() - both.items()}
    return [label + assignments(dict(values)) for label, values in groups.items() if values]


def assignments(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={as_typed(value)}" for name, value in sorted(values.items()))


def as_typed(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value).lower()


def _entry(component: type[Component]) -> dict[str, Any]:
    return {
        "name": component.name,
        "summary": (inspect.getdoc(component) or "").partition("\n")[0],
        "source": component.source,
        "settings": _settings(component, f"{component.name}."),
        "defaults": {name: component.defaults_at(level) for name, level in LEVELS.items()},
    }


def _settings(owner: Any, prefix: str = "") -> list[dict[str, Any]]:
    return [
        {"name": prefix + name, "default": field.default, "allowed": allowed(field), "help": field.metadata["help"]}
        for name, field in settings_of(owner).items()
    ]
