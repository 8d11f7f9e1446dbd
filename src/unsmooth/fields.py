"""Settings as dataclass fields that carry their own help and range, and are read from what people type."""

import dataclasses
import math
import numbers
import typing
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from types import NoneType
from typing import Any, Literal, TypeVar

from unsmooth.errors import InputError

T = TypeVar("T")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Range:
    """The numbers from `least` to `most` that are under `below`. 0 is among them only if `zero`."""

    least: float = 0
    most: float = math.inf
    below: float = math.inf
    zero: bool = True

    def __contains__(self, number: float) -> bool:
        return self.least <= number <= self.most and number < self.below and (self.zero or number != 0)

    def __str__(self) -> str:
        start = f"from {self.least:g}" if self.zero or self.least else "above 0"
        if self.most < math.inf:
            return f"{start} to {self.most:g}"
        return f"{start} and below {self.below:g}" if self.below < math.inf else start


def setting(default: T, help: str, *, choices: Collection[str] = (), **limits: Any) -> T:
    """A field that users can set. `limits` are those of `Range`, and `choices` are the words that a `str` may be."""
    return dataclasses.field(default=default, metadata={"help": help, "range": Range(**limits), "choices": choices})


def settings_of(owner: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(owner) if "help" in field.metadata}


def values_of(owner: Any, prefix: str = "") -> dict[str, Any]:
    return {prefix + name: getattr(owner, name) for name in settings_of(owner)}


def with_values(owner: Any, values: Mapping[str, Any], prefix: str = "") -> Any:
    """A copy of `owner` with those of `values` that name its settings. Each may be text or a Python value."""
    given = {name: field for name, field in settings_of(owner).items() if prefix + name in values}
    parsed = {name: _parse(field, values[prefix + name], prefix + name) for name, field in given.items()}
    return dataclasses.replace(owner, **parsed)


def allowed(field: dataclasses.Field[Any]) -> str:
    """What the field accepts, in words."""
    span = field.metadata["range"]
    words = {int: f"a whole number {span}", float: f"a number {span}", bool: "true or false", NoneType: "none"}
    return " or ".join(words.get(option, option) for option in _options(field))


def _options(field: dataclasses.Field[Any]) -> list[Any]:
    """The types and the literal words that the field accepts."""
    return list(field.metadata["choices"]) or _alternatives(field.type)


def _alternatives(annotation: Any) -> list[Any]:
    if typing.get_origin(annotation) is Literal:
        return list(typing.get_args(annotation))
    return [option for part in typing.get_args(annotation) for option in _alternatives(part)] or [annotation]


def _parse(field: dataclasses.Field[Any], value: Any, name: str) -> Any:
    options, word, number = _options(field), str(value).strip().lower(), _number(value)
    if word in options:
        return word
    if NoneType in options and word == "none":
        return None
    if bool in options and word in _BOOLEANS:
        return _BOOLEANS[word]
    if number in field.metadata["range"]:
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
