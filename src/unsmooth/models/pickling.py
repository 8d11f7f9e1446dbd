"""Send a user's code to a process of ours. It is pickled by value, so it may be a lambda or come from a notebook."""

import io
import pickle
import re
import sys
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

_GENERATED = re.compile(r".+_propagate\.(propagate|collect)|.+_edge_updater\.(edge_updater|edge_collect)")


def dumps(value: Any) -> bytes:
    """Two pickles: the value, and the modules of its convolutions. `pickle.loads` reads the first alone."""
    stream = io.BytesIO()
    (pickler := _Pickler(stream)).dump(value)
    return stream.getvalue() + pickle.dumps(pickler.modules_of_convolutions)


def loads(pickled: bytes) -> Any:
    """The value, ready to run. PyG looks up the module of each convolution's class, so an absent one is made up."""
    stream = io.BytesIO(pickled)
    value = pickle.load(stream)
    for name in pickle.load(stream):
        sys.modules.setdefault(name, ModuleType(name))
    return value


class _Pickler(cloudpickle.Pickler):
    """PyG gives each convolution's class some methods from a generated module, which no other process can import."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.modules_of_convolutions: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and any(base.__name__ == "MessagePassing" for base in value.__mro__):
            self.modules_of_convolutions.add(value.__module__)
        if isinstance(value, FunctionType) and _GENERATED.fullmatch(f"{value.__module__}.{value.__name__}"):
            return _method_before_generation, (value.__name__,)
        return super().reducer_override(value)


def _method_before_generation(name: str) -> Any:
    from torch_geometric.nn import MessagePassing

    return getattr(MessagePassing, name, None)
