"""Features of the latest list of molecules, which every run of a search and every member of an ensemble asks for."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

T = TypeVar("T")
Smiles = tuple[str, ...]

_latest: tuple[Smiles, dict[str, Any]] = (), {}


def computed(smiles: Smiles) -> dict[str, Any]:
    """The tables that are known for these molecules, by the name of their function. Those of others are dropped."""
    global _latest
    latest = _latest
    if latest[0] != smiles:
        latest = _latest = smiles, {}
    return latest[1]


def cached(function: Callable[[Smiles], T]) -> Callable[[Smiles], T]:
    @wraps(function)
    def lookup(smiles: Smiles) -> T:
        tables = computed(smiles)
        if function.__name__ not in tables:
            tables[function.__name__] = function(smiles)
        return tables[function.__name__]

    return lookup
