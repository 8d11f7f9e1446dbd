"""The state of one reading: what was decided, for the saved model, and what was found, for `inspect`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from unsmooth.data.options import DataOptions
from unsmooth.data.tables.column import Column
from unsmooth.data.tables.table import Table
from unsmooth.errors import InputError, unknown

T = TypeVar("T")

VERSION = 1


class Reading:
    """With a `saved` encoding, each decision is looked up instead of made.

    The keys of an encoding, besides `reader` and `version`:

        input           molecules, graph or graphs
        task            the fields of `Task`
        na, bounds      those options, which keep their meaning for new data
        exact_labels    whether class names are compared as they are spelled
        columns         role -> name, for id, from, to, weight, graph and smiles
        node_features, edge_features, graph_features      lists of encoders, in the order of the features
        listing         the sparse features' {"vocabulary": [...], "scales": [...]}, or null
        structural      whether the features are made from the graph
    """

    LISTS = ("use", "ignore", "categorical")

    def __init__(self, options: DataOptions, saved: dict[str, Any] | None) -> None:
        if saved is not None:
            if saved.get("reader") != "tables" or saved.get("version") != VERSION:
                raise InputError("This model's description of its input is of another kind or version of unsmooth.")
            na = tuple(dict.fromkeys((*saved["na"], *options.na)))
            options = replace(options, na=na, bounds=options.bounds or saved["bounds"])
        self.options, self.saved = options, saved
        self.encoding: dict[str, Any] = {"reader": "tables", "version": VERSION, "columns": {}}
        self.encoding |= {"na": list(options.na), "bounds": options.bounds}
        self.facts: dict[str, Any] = {"skipped": 0}
        self._roles: dict[tuple[str, str], dict[str, Any]] = {}
        self._found: set[str] = set()

    def decide(self, key: str, make: Callable[[], T]) -> T:
        self.encoding[key] = make() if self.saved is None else self.saved[key]
        return self.encoding[key]

    def remembered(self, role: str) -> str | None:
        """The column that had this role in training."""
        return None if self.saved is None else self.saved["columns"].get(role)

    def remembered_heading(self, role: str) -> str | None:
        """Likewise, unless it was known by its position only, where a new table may have something else."""
        name = self.remembered(role)
        return None if re.fullmatch(r"column \d+", name or "") else name

    def assign(self, column: Column | None, role: str) -> None:
        if column is not None:
            self.encoding["columns"].setdefault(role, column.name)
            self.note(column, role)

    def note(self, column: Column, role: str, missing: np.ndarray | None = None, keep: bool = False) -> None:
        """Record a column's role. With `keep`, an earlier record stands."""
        if not (keep and (column.file, column.name) in self._roles):
            share = float(np.mean(~column.filled if missing is None else missing))
            entry = {"file": column.file, "name": column.name, "role": role, "missing": round(share, 6)}
            self._roles[column.file, column.name] = entry

    def named(self, table: Table, wanted: Iterable[str]) -> set[Column]:
        """The columns of this table among those that an option names. The others may be in another table."""
        found = {name: column for name in wanted if (column := table.find(name)) is not None}
        self._found |= found.keys()
        return set(found.values())

    def finish(self) -> dict[str, Any]:
        """The fields that every `Dataset` from tables has in common."""
        known = [name for _, name in self._roles]
        for option in self.LISTS if self.saved is None else ():
            for name in set(getattr(self.options, option)) - self._found - set(known):
                raise InputError(f"--{option}: {unknown('column', name, known)}")
        return {
            "encoding": self.encoding if self.saved is None else self.saved,
            "facts": self.facts | {"columns": list(self._roles.values())},
            "split": self.options.split,
            "missing": self.options.missing,
        }
