"""Pickled arrays, sparse matrices and lists, read without running any code that the file names.

NumPy's own classes would build an array of pointers from a file's bytes if asked. So the allow-list maps each name
to an inert stand-in, which only keeps what it is given, and the numbers are copied out of it afterwards.
"""

import io
import pickle
import pickletools
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from unsmooth.data.formats.csr import checked_csr
from unsmooth.errors import InputError


class _StandIn:
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Text(_StandIn):
    """Bytes, which the old protocols hold as Latin-1 text."""


class _Dtype(_StandIn):
    def build(self) -> np.dtype:
        code = self.arguments[0]
        if not isinstance(code, str) or np.dtype(code).kind not in "biuf":
            raise ValueError("it holds an array of something other than numbers")
        return np.dtype(code).newbyteorder(self.state[1])


class _Array(_StandIn):
    def build(self) -> np.ndarray:
        if self.state is None:  # Protocol 5.
            raw, dtype, shape, order = self.arguments
        else:
            _, shape, dtype, fortran, raw = self.state
            order = "F" if fortran else "C"
        raw = raw.arguments[0] if isinstance(raw, _Text) else raw
        raw = raw.encode("latin-1") if isinstance(raw, str) else raw
        return np.frombuffer(raw, _Dtype.build(dtype)).reshape(shape, order=order)


class _Matrix(_StandIn):
    def build(self) -> sparse.csr_array:
        data, indices, indptr = (_Array.build(self.state[key]) for key in ("data", "indices", "indptr"))
        rows, columns = map(int, self.state["_shape"])
        return checked_csr(data, indices, indptr, np.array([rows, columns]))


class _Mapping(dict[Any, Any]):
    def __init__(self, factory: Any = None) -> None:
        super().__init__()

    def __setstate__(self, state: Any) -> None:
        raise ValueError("it gives attributes to a dictionary")


_ALLOWED: dict[str, type] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy._core.multiarray._reconstruct": _Array,
    "numpy.core.numeric._frombuffer": _Array,
    "numpy._core.numeric._frombuffer": _Array,
    "scipy.sparse.csr.csr_matrix": _Matrix,
    "scipy.sparse._csr.csr_matrix": _Matrix,
    "scipy.sparse._csr.csr_array": _Matrix,
    "collections.defaultdict": _Mapping,
    "__builtin__.list": _StandIn,
    "builtins.list": _StandIn,
    "_codecs.encode": _Text,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if f"{module}.{name}" not in _ALLOWED:
            raise ValueError(f"it asks to run {module}.{name}, and only arrays, CSR matrices and lists are allowed")
        return _ALLOWED[f"{module}.{name}"]


def unpickle(file: Path) -> Any:
    """An array, a `csr_array`, or plain Python containers."""
    try:
        content = file.read_bytes()
        _check_sizes(content)
        value = _Unpickler(io.BytesIO(content), encoding="latin-1").load()
        return value.build() if isinstance(value, _Array | _Matrix) else value
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(f"Cannot read {file}: {error}. Replace it with a fresh copy.") from error


def _check_sizes(content: bytes) -> None:
    """The unpickler allocates whatever a length or a memo index says, so first see that the file is that long."""
    for opcode, argument, _ in pickletools.genops(content):
        if opcode.name in ("PUT", "LONG_BINPUT", "FRAME") and (argument or 0) > len(content):
            raise ValueError("it is damaged")
