"""A model as the user names it, and the command that names it again."""

import dataclasses
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from torch_geometric.data import Data

from unsmooth.data.dataset import Dataset
from unsmooth.data.options import DataOptions, InMemory
from unsmooth.data.pyg_objects import is_pyg
from unsmooth.errors import InputError
from unsmooth.models.model_function import Maker, ModelFunction
from unsmooth.models.network import Network
from unsmooth.models.registry import parse_method, resolve
from unsmooth.nn.backbones.adapter import Factory
from unsmooth.nn.calling import ArgumentsOf
from unsmooth.nn.states import Layers

_SETTINGS_WITH_FLAGS = "depth", "width", "epochs", "metric"


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """Only what the user said, so that a remedy which joins the method brings its own defaults.

    Attributes:
        overrides: Settings as for `--set`, `depth` among them.
        model: Builds the user's own model, in place of the backbone. Its method is `plain`, or `dsgnn` for
            `DeepSupervision` around it.
        layers: Of that model, as for `DeepSupervision`.
        inputs: From the PyG `Data` to that model's arguments.
    """

    method: str = "plain"
    backbone: str | Factory = "gcn"
    overrides: Mapping[str, Any]
    model: Maker | None = None
    layers: Layers = None
    inputs: ArgumentsOf | None = None

    def __str__(self) -> str:
        """A noun phrase, such as "prenorm at depth 8 with direction=keep"."""
        name = f"the {self.method_name} model" if self.method == "plain" else self.method_name
        if isinstance(self.backbone, str) and self.backbone != "gcn":
            name += f" on {self.backbone}"
        width = f" and width {self.overrides['width']}" if "width" in self.overrides else ""
        kept = " and ".join(f"{setting}=keep" for setting in self.kept_of_edges)
        return f"{name} at depth {self.overrides['depth']}{width}" + (f" with {kept}" if kept else "")

    @property
    def method_name(self) -> str:
        return "DeepSupervision" if self.model is not None and self.method != "plain" else self.method

    @property
    def kept_of_edges(self) -> dict[str, str]:
        """Its settings that keep the direction or the types of the edges."""
        return {name: "keep" for name in ("direction", "edge_types") if self.overrides.get(name) == "keep"}

    def takes(self, remedy: str) -> bool:
        """Whether this remedy is new to it and, for the user's own model, can wrap that model."""
        return remedy not in self._remedies and (self.model is None or remedy == "dsgnn")

    def with_remedy(self, remedy: str) -> Self:
        return self if remedy in self._remedies else replace(self, method="+".join([*self._remedies, remedy]))

    @property
    def _remedies(self) -> list[str]:
        return [remedy.name for remedy in parse_method(self.method)]

    def with_settings(self, **changes: Any) -> Self:
        return replace(self, overrides={**self.overrides, **changes})

    def learner(self, data: Dataset) -> Network:
        built_from = self.backbone if self.model is None else ModelFunction(self.model, self.layers, self.inputs)
        learner = resolve(data, self.method, built_from, self.overrides)
        if not isinstance(learner, Network):
            raise InputError(f"{learner.backbone} has no layers to diagnose. Choose another --backbone.")
        return learner


@dataclass(frozen=True, kw_only=True)
class Invocation:
    """The part of the user's call that every advised command repeats."""

    source: Any
    options: DataOptions = DataOptions()
    seed: int = 0
    seeds: int = 1
    device: str = "cpu"

    def command(self, verb: str, spec: ModelSpec, outputs: int) -> str:
        """A shell command, or a line of Python where the data or the model is an object, then named `data`."""
        if spec.model is not None and verb == "train":
            return self._own_model(spec, outputs)
        keywords = self._keywords(spec)
        if verb == "diagnose" and self.seeds > 1:
            keywords["seeds"] = self.seeds
        has_objects = any(isinstance(value, InMemory) for value in keywords.values())
        if self._is_text and not has_objects and spec.model is None and isinstance(spec.backbone, str):
            return self._shell(verb, keywords)
        return self._call(verb, keywords)

    @property
    def _is_text(self) -> bool:
        return self.source is None or isinstance(self.source, str | os.PathLike)

    @property
    def _path(self) -> str:
        """A bare word could be taken for the name of a data set, or for a flag."""
        text = os.fspath(self.source)
        return f"./{text}" if text.startswith("-") or (text != self.source and text.isalnum()) else text

    def _data_options(self) -> dict[str, Any]:
        values = dataclasses.asdict(self.options)
        return {name: value for name, value in values.items() if value != getattr(DataOptions, name)}

    def _keywords(self, spec: ModelSpec) -> dict[str, Any]:
        keywords: dict[str, Any] = {"method": spec.method, "backbone": spec.backbone}
        if spec.model is not None:
            keywords = {"model": spec.model, "layers": spec.layers, "inputs": spec.inputs}
            keywords = {name: value for name, value in keywords.items() if value is not None}
        settings = dict(spec.overrides)
        keywords |= {name: settings.pop(name) for name in _SETTINGS_WITH_FLAGS if name in settings}
        keywords |= self._data_options() | {"seed": self.seed, "device": self.device, "settings": settings}
        defaults = {"backbone": "gcn", "seed": 0, "device": "cpu", "settings": {}}
        return {name: value for name, value in keywords.items() if name not in defaults or value != defaults[name]}

    def _shell(self, verb: str, keywords: dict[str, Any]) -> str:
        keywords["set"] = tuple(f"{name}={value}" for name, value in keywords.pop("settings", {}).items())
        words = ["unsmooth", verb] + ([] if self.source is None else [self._path])
        for name, values in keywords.items():
            flag = f"--{name.replace('_', '-')}"
            for value in values if isinstance(values, tuple) else [values]:
                if value is True:
                    words.append(flag)
                else:
                    words += [f"{flag}={value}"] if str(value).startswith("-") else [flag, value]
        return shlex.join(map(str, words))

    def _call(self, function: str, keywords: Mapping[str, Any]) -> str:
        source = [] if self.source is None else [repr(self._path) if self._is_text else "data"]
        arguments = [f"{name}={_spelled(value, name)}" for name, value in keywords.items()]
        return f"unsmooth.{function}({', '.join(source + arguments)})"

    def _own_model(self, spec: ModelSpec, outputs: int) -> str:
        model = f"{_spelled(spec.model, 'model')}({spec.overrides['depth']})"
        if spec.method == "plain":
            return model
        layers = "" if spec.layers is None else f", layers={_spelled(spec.layers, 'layers')}"
        example = f"unsmooth.to_pyg({self._call('load', self._data_options())})"
        if is_pyg(self.source):  # The model was given these objects as they are.
            example = "data" if isinstance(self.source, Data) else "data[0]"
        if spec.inputs is not None:
            example = f"{_spelled(spec.inputs, 'inputs')}({example})"
        return f"unsmooth.DeepSupervision({model}, {outputs}, example={example}{layers})"


def _spelled(value: Any, keyword: str) -> str:
    """A function or class goes by its name, or else by that of the keyword which it was given as."""
    if not callable(value):
        return repr(value)
    name = getattr(value, "__name__", "")
    return name if name.isidentifier() else keyword
