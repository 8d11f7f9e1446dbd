"""Send a user's code to a process of ours. It is pickled by value, so it may be a lambda or come from a notebook."""

import io
import re
from types import FunctionType
from typing import Any

import cloudpickle

_GENERATED = re.compile(r".+_propagate\.(propagate|collect)|.+_edge_updater\.(edge_updater|edge_collect)")


def dumps(value: Any) -> bytes:
    """What `pickle.loads` reads in the other process."""
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return stream.getvalue()


class _Pickler(cloudpickle.Pickler):
    """PyG gives each convolution's class some methods from a generated module, which no other process can import."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType) and _GENERATED.fullmatch(f"{value.__module__}.{value.__name__}"):
            return _method_before_generation, (value.__name__,)
        return super().reducer_override(value)


def _method_before_generation(name: str) -> Any:
    from torch_geometric.nn import MessagePassing

    return getattr(MessagePassing, name, None)
