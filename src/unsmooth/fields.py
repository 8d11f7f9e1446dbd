"""Settings as dataclass fields that carry their own help and range, and are read from what people type."""

import dataclasses
import math
import numbers
import typing
from collections.abc import Mapping
from types import NoneType
from typing import Any, Literal, TypeVar

from unsmooth.errors import InputError

T = TypeVar("T")
_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def setting(
    default: T, help: str, *, least: float = 0, most: float = math.inf, below: float = math.inf, zero: bool = True
) -> T:
    """A field whose numbers lie between `least` and `most`, stay under `below`, and may be 0 only if `zero`."""
    return dataclasses.field(default=default, metadata={"help": help, "range": (least, most, below, zero)})


def settings_of(owner: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(owner) if "help" in field.metadata}


def parse(owner: Any, values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Each value, from text or from Python, as the type of `owner`'s field of that name."""
    fields = settings_of(owner)
    return {name: _parse(fields[name], value, prefix + name) for name, value in values.items()}


def allowed(field: dataclasses.Field[Any]) -> str:
    """What the field accepts, in words."""
    least, most, below, zero = field.metadata["range"]
    span = f"from {least:g}" if zero or least else "above 0"
    span += f" to {most:g}" if most < math.inf else f" and below {below:g}" if below < math.inf else ""
    words = {int: f"a whole number {span}", float: f"a number {span}", bool: "true or false", NoneType: "none"}
    return " or ".join(words.get(option, option) for option in _options(field.type))


def _options(kind: Any) -> list[Any]:
    """The types and the literal words in an annotation."""
    if typing.get_origin(kind) is Literal:
        return list(typing.get_args(kind))
    return [option for part in typing.get_args(kind) for option in _options(part)] or [kind]


def _parse(field: dataclasses.Field[Any], value: Any, name: str) -> Any:
    options, word = _options(field.type), str(value).strip().lower()
    if word in options:
        return word
    if NoneType in options and word == "none":
        return None
    if bool in options and word in _WORDS:
        return _WORDS[word]
    least, most, below, zero = field.metadata["range"]
    number = _number(value)
    if least <= number <= most and number < below and (zero or number):
        if int in options and number.is_integer():
            return int(number)
        if float in options:
            return number
    raise InputError(f"{name} must be {allowed(field)}, not {value!r}.")


def _number(value: Any) -> float:
    try:
        return float(value) if isinstance(value, str | numbers.Real) and not isinstance(value, bool) else math.nan
    except (ValueError, OverflowError):
        return math.nan
