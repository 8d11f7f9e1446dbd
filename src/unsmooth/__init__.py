"""Find out why a deep graph neural network fails, fix it, and train it fast.

The names in `__all__` are the public interface. Each is imported on first use, so that `--help` needs no PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unsmooth import measures, nn
    from unsmooth.api.diagnose import diagnose
    from unsmooth.api.evaluate import evaluate
    from unsmooth.api.fit import fit
    from unsmooth.api.load import load
    from unsmooth.api.probe import probe
    from unsmooth.api.sweep import sweep
    from unsmooth.api.train import train
    from unsmooth.data.pyg_objects import to_pyg
    from unsmooth.errors import InputError, InputWarning
    from unsmooth.graph import Graph
    from unsmooth.models.loading import load_model
    from unsmooth.nn.acceleration import accelerate
    from unsmooth.nn.architecture import Site
    from unsmooth.nn.readout import Readout, Scope
    from unsmooth.nn.supervision import DeepSupervision
    from unsmooth.remedies.registration import register
    from unsmooth.remedies.remedy import Remedy
    from unsmooth.remedies.tgcl import TGCLLoss

__version__ = "0.2.0.dev0"
__all__ = [
    "DeepSupervision",
    "Graph",
    "InputError",
    "InputWarning",
    "Readout",
    "Remedy",
    "Scope",
    "Site",
    "TGCLLoss",
    "accelerate",
    "diagnose",
    "evaluate",
    "fit",
    "load",
    "load_model",
    "measures",
    "nn",
    "probe",
    "register",
    "sweep",
    "to_pyg",
    "train",
]

_HOMES = {
    "DeepSupervision": "nn.supervision",
    "Graph": "graph",
    "InputError": "errors",
    "InputWarning": "errors",
    "Readout": "nn.readout",
    "Remedy": "remedies.remedy",
    "Scope": "nn.readout",
    "Site": "nn.architecture",
    "TGCLLoss": "remedies.tgcl",
    "accelerate": "nn.acceleration",
    "load_model": "models.loading",
    "register": "remedies.registration",
    "to_pyg": "data.pyg_objects",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in ("measures", "nn"):
        return import_module(f"unsmooth.{name}")
    return getattr(import_module(f"unsmooth.{_HOMES.get(name, f'api.{name}')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
