"""A hash of a user's code, so that a sweep reuses no run that was made before the code changed.

It reads byte code and not source, so it also works in a notebook and on a worker, and ignores comments and layout.
"""

import hashlib
import site
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import partial
from numbers import Number
from types import CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def fingerprint(*values: Any) -> str:
    """It follows functions, classes and modules into all that they refer to. A library's code counts by name only."""
    digest = hashlib.sha256()
    for part in _parts(values, {}):
        digest.update(part if isinstance(part, bytes) else part.encode(errors="replace"))
    return digest.hexdigest()


def is_from_library(code: Any) -> bool:
    name = getattr(code, "__module__", None) or ""
    if name.partition(".")[0] in ("unsmooth", "builtins", "torch_geometric"):
        return True
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    return name != "__main__" and file.startswith(_LIBRARY_FOLDERS)


def _parts(value: Any, seen: dict[int, Any]) -> Iterator[str | bytes]:
    if value is None or isinstance(value, str | bytes | Number | Enum):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        yield from sorted(map(fingerprint, value))
    elif isinstance(value, Tensor) and not is_lazy(value) and value.layout == torch.strided:
        yield from _parts(value.detach().cpu().double().numpy(), seen)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield repr(value.shape).encode() + value.tobytes()
    elif id(value) not in seen:
        if not isinstance(value, tuple):  # Equal tuples are one object or several, as it happens.
            seen[id(value)] = value
        yield f"{getattr(value, '__qualname__', type(value).__qualname__)}("
        for part in _contents(value):
            yield from _parts(part, seen)
        yield ")"


def _contents(value: Any) -> list[Any]:
    if isinstance(value, tuple | list):
        return list(value)
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod | property):
        return [value.fget if isinstance(value, property) else value.__func__]
    if isinstance(value, nn.Module):
        weights = dict(value.named_parameters(recurse=False)) | dict(value.named_buffers(recurse=False))
        is_initialised = not any(map(is_lazy, weights.values()))  # A lazy layer's bias holds whatever was in memory.
        return [type(value), _public(vars(value)), weights if is_initialised else None, value._modules]
    if isinstance(value, type | FunctionType) and is_from_library(value):
        return []
    if isinstance(value, type):
        return [value.__bases__, _public(vars(value))]
    if isinstance(value, FunctionType):
        used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used]
    if isinstance(value, Namespace | SimpleNamespace) or not is_from_library(type(value)):
        return [type(value), getattr(value, "__dict__", None)]
    return []


def _public(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes that are functions, or have no leading underscore. The others are caches and bookkeeping."""
    return {name: value for name, value in attributes.items() if name[0] != "_" or isinstance(value, FunctionType)}


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
