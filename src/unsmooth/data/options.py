"""How to read the data. The command line makes a flag of each field, so this module imports nothing heavy."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

from unsmooth.errors import InputError, unknown

_CHOICES = {"decimal": (".", ","), "bounds": ("value", "unknown"), "header": ("yes", "no")}


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """What to predict, how to split, and the answers to anything that the files leave open.

    Attributes:
        target: The column to predict. Repeat it for several.
        task: classification, regression or multilabel. By default it follows from the target's values.
        log_target: Fit the logarithm of a skewed target. Predictions and scores stay in its units.
        split: public, stratified, scaffold, 10-fold, or the train/validation/test shares, such as 0.6/0.2/0.2.
        missing: Blank some features on purpose: held-out:P, unlabelled:P, rows:P or cells:P.
        nodes: The node table.
        edges: The edge table.
        features: A sparse feature listing: JSON of id to feature ids, or rows of id, feature and value.
        graphs: For a set of graphs, the table with one row for each graph.
        id_column: The column of node ids.
        edge_from: The column of the edge table that holds one end.
        edge_to: The column of the edge table that holds the other end.
        weight_column: The column of edge weights, or none.
        smiles_column: The column of SMILES.
        split_column: The column that says train, valid or test, or none.
        graph_column: For a set of graphs, the column of graph ids, or none.
        use: Make this column a feature although it would be left out. Repeat it for several.
        ignore: Leave this column out. Repeat it for several.
        categorical: Treat this column's values as categories. Repeat it for several.
        na: A further spelling of a missing value, such as -999. Repeat it for several.
        bounds: What a bound such as <0.5 stands for: its value, or unknown.
        delimiter: The character between cells, or tab or space.
        text_encoding: The encoding of text files, such as cp1251.
        decimal: The decimal mark, a point or a comma.
        header: Whether the first row of each table names its columns.
        sheet: The worksheet of an xlsx file.
    """

    target: tuple[str, ...] = ()
    task: str | None = None
    log_target: bool = False
    split: str | None = None
    missing: str | None = None
    nodes: str | None = None
    edges: str | None = None
    features: str | None = None
    graphs: str | None = None
    id_column: str | None = None
    edge_from: str | None = None
    edge_to: str | None = None
    weight_column: str | None = None
    smiles_column: str | None = None
    split_column: str | None = None
    graph_column: str | None = None
    use: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    na: tuple[str, ...] = ()
    bounds: Literal["value", "unknown"] | None = None
    delimiter: str | None = None
    text_encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    header: Literal["yes", "no"] | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) is not None and value not in choices:
                raise InputError(f"--{name} is {' or '.join(map(repr, choices))}, not {value!r}.")

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Build the options from Python keywords, where one name may stand for a list and a path for its text."""
        defaults = {field.name: field.default for field in fields(cls)}
        for name in keywords.keys() - defaults.keys():
            raise unknown("data option", name, defaults)
        given = {name: value for name, value in keywords.items() if value is not None}
        return cls(**{name: _coerce(name, value, defaults[name]) for name, value in given.items()})


def _coerce(name: str, value: Any, default: Any) -> Any:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    if isinstance(default, tuple):
        return tuple(map(str, value)) if several else (str(value),)
    if name == "header" and isinstance(value, bool):
        return "yes" if value else "no"
    if name == "log_target":
        return bool(value)
    if name == "split" and several:
        return "/".join(map(str, value))
    if several:
        raise InputError(f"The option {name} takes one name or path, not a {type(value).__name__}.")
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
