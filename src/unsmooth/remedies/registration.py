"""Add a remedy from outside the package."""

import dataclasses
import math
import re
import typing
from types import MappingProxyType, NoneType, UnionType
from typing import Any, Literal, TypeVar

from unsmooth.errors import InputError
from unsmooth.fields import Range
from unsmooth.nn.backbones import BACKBONES
from unsmooth.remedies import REMEDIES
from unsmooth.remedies.remedy import STAGES, Remedy

Kind = TypeVar("Kind", bound=type[Remedy])
BUILT_IN = dict(REMEDIES)
_OTHER_NAMES = "plain", "trees", "kernel", "pyg", *BACKBONES


def register(remedy: Kind) -> Kind:
    """Make a subclass of `Remedy` a method, under its `name`, in this process and on its workers.

    Its dataclass fields become settings, such as `mine.strength`. Each needs a default, and is an int, a float, a bool
    or a `Literal` of words, or None. Registering a name again replaces the earlier class, as a notebook needs.
    """
    if not (isinstance(remedy, type) and issubclass(remedy, Remedy)):
        raise InputError(f"register takes a subclass of unsmooth.Remedy, not {remedy!r}.")
    name = getattr(remedy, "name", None)
    if not isinstance(name, str) or not re.fullmatch("[a-z][a-z0-9_]*", name):
        raise InputError(f'{remedy.__name__} needs a name of small letters, digits and _, as in name = "mine".')
    if name in (*BUILT_IN, *_OTHER_NAMES):
        raise InputError(f"The name {name!r} is taken by a method or a backbone of ours. Choose another.")
    if not remedy.stages():
        raise InputError(f"{remedy.__name__} would do nothing: it overrides none of the stages {', '.join(STAGES)}.")
    _make_settings(remedy)
    remedy.source = getattr(remedy, "source", "")
    # A method lists its remedies in this order, so the order of registering must not matter.
    own = {key: REMEDIES.pop(key) for key in REMEDIES.keys() - BUILT_IN.keys()} | {name: remedy}
    REMEDIES.update(sorted(own.items()))
    return remedy


def _make_settings(remedy: type[Remedy]) -> None:
    """Give each plain field the help and the range that `fields.setting` gives ours."""
    fields, types = {field.name: field for field in dataclasses.fields(remedy)}, typing.get_type_hints(remedy)
    if any(name not in fields and typing.get_origin(kind) is not typing.ClassVar for name, kind in types.items()):
        raise InputError(f"{remedy.__name__} needs @dataclass(frozen=True, kw_only=True) below @unsmooth.register.")
    for name, field in fields.items():
        if "help" in field.metadata:
            continue
        if hasattr(Remedy, name) or name in ("name", "source"):
            raise InputError(f"{remedy.__name__}.{name} is no setting. Leave out its type, or give it another name.")
        if field.default is dataclasses.MISSING or not name.islower() or not _can_be_typed(types[name]):
            raise InputError(
                f"The setting {remedy.name}.{name} needs a name in small letters, a default, and a type that can be "
                "typed and saved: int, float, bool, a Literal of words in small letters, or one of those or None."
            )
        field.type = types[name]
        field.metadata = MappingProxyType({"help": "", "range": Range(least=-math.inf), "choices": ()})


def _can_be_typed(kind: Any) -> bool:
    if typing.get_origin(kind) is Literal:
        return all(isinstance(word, str) and word == word.lower() for word in typing.get_args(kind))
    if typing.get_origin(kind) in (typing.Union, UnionType):
        return all(map(_can_be_typed, typing.get_args(kind)))
    return kind in (int, float, bool, NoneType)
