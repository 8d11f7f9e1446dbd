"""How to read the data. The command line makes a flag of each field, so this module imports nothing heavy."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

from unsmooth.errors import InputError, unknown

_CHOICES = {
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy"),
    "bounds": ("value", "unknown"),
    "header": ("yes", "no"),
    "directed": ("yes", "no"),
}


class InMemory(str):
    """A Python object in the place of an option's text, such as a DataFrame for `test`. It shows as the keyword."""

    value: Any

    def __repr__(self) -> str:
        return str(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """What to predict, how to split, and the answers to anything that the files leave open.

    Attributes:
        target: The column to predict. Repeat the option to predict several columns.
        task: The kind of task: classification, regression, multilabel, or link to predict the edges themselves. By
            default, it is inferred from the target, and a graph with nothing else to predict is a link task.
        log_target: Fit the logarithm of a skewed regression target. Predictions and scores stay in the target's units.
        split: How to split the labelled rows: public, stratified, scaffold, 10-fold, time:COLUMN (the oldest rows
            train), group:COLUMN (the rows of a group stay together), or the training, validation and test shares, such
            as 0.6/0.2/0.2. By default, the data's own split, or else a stratified one.
        val: A file of the validation rows: further molecules, nodes or links, or the ids of nodes or graphs.
        test: A file of the test rows, in the same form. The rows that neither file lists train.
        missing: Remove a share P of the features, to test a model without them: held-out:P (of validation and test
            nodes), unlabelled:P (of nodes outside training), rows:P (of all nodes) or cells:P (single values).
        nodes: The file with one row for each node, if it is not found by its name.
        edges: The file with one row for each edge, if it is not found by its name. Repeat the option for several
            files, each of which is one type of edge.
        features: A file of sparse node features: JSON that maps ids to features, or rows of id, feature and value.
            For molecules, a table of further features, with their SMILES or their ids.
        graphs: For a set of graphs, the file with one row for each graph.
        id_column: The column of the node table that holds the ids which the edges use.
        edge_from: The column of the edge table that holds each edge's source node. Give it with --edge-to.
        edge_to: The column of the edge table that holds each edge's target node. Give it with --edge-from.
        weight_column: The column of the edge table that holds the weights. Give none to use no weights.
        type_column: The column of the edge table that holds each edge's type. Give none to use no types.
        bipartite: A column of edge ends whose ids are another kind of node than those of the node table, such as items
            beside users. Give none to read both ends as one kind. By default, the names of the columns decide.
        directed: For a link task, whether a link has a direction. By default it has one if some edges have a return
            edge and others have none.
        smiles_column: The column that holds the molecules as SMILES.
        split_column: The column that says train, valid or test for each row. Give none to use no such column.
        graph_column: The column that says which graph each node is in. Give none to read the tables as one graph.
        use: A column to use as a feature although it would be left out. Repeat the option for several.
        ignore: A column to leave out of the features. Repeat the option for several.
        categorical: A column whose values are categories, even if they are numbers. Repeat the option for several.
        text: A column to read as text, whose words and parts of words become features. Repeat the option for several.
        na: A cell value that means missing, such as -999, besides blank and NA. Repeat the option for several.
        bounds: How to read a bound such as <0.5: as its value, or as unknown. By default, bounds are refused.
        delimiter: The character between the cells of a text file, or the word tab or space. By default, it is detected.
        text_encoding: The encoding of text files, such as cp1251. UTF-8, UTF-16 and Windows-1252 are detected.
        decimal: The decimal mark of numbers, a point or a comma. By default, it is detected.
        date_order: Whether the day (dmy) or the month (mdy) comes first in dates such as 01/02/2024. By default, it is
            detected.
        header: Whether the first row of each table names its columns. By default, it is detected.
        sheet: The name of the worksheet to read from an xlsx file. By default, the largest one.
    """

    target: tuple[str, ...] = ()
    task: str | None = None
    log_target: bool = False
    split: str | None = None
    val: str | None = None
    test: str | None = None
    missing: str | None = None
    nodes: str | None = None
    edges: tuple[str, ...] = ()
    features: str | None = None
    graphs: str | None = None
    id_column: str | None = None
    edge_from: str | None = None
    edge_to: str | None = None
    weight_column: str | None = None
    type_column: str | None = None
    bipartite: tuple[str, ...] = ()
    directed: Literal["yes", "no"] | None = None
    smiles_column: str | None = None
    split_column: str | None = None
    graph_column: str | None = None
    use: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    na: tuple[str, ...] = ()
    bounds: Literal["value", "unknown"] | None = None
    delimiter: str | None = None
    text_encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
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
    is_rows = name in ("val", "test") and not isinstance(value, str | os.PathLike)
    if is_rows or (name == "split" and isinstance(value, Mapping)):
        given = InMemory(name)
        given.value = value
        return given
    several = isinstance(value, Iterable) and not isinstance(value, str)
    if isinstance(default, tuple):
        return tuple(map(str, value)) if several else (str(value),)
    if name in ("header", "directed") and isinstance(value, bool):
        return "yes" if value else "no"
    if name == "log_target":
        return bool(value)
    if name == "split" and several:
        return "/".join(map(str, value))
    if several:
        raise InputError(f"The option {name} takes one name or path, not a {type(value).__name__}.")
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
