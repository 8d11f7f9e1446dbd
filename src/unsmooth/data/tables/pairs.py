"""Read a table of the pairs of nodes that a link model is to score."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unsmooth.data.dataset import Dataset
from unsmooth.data.link_tasks import node_ids
from unsmooth.data.options import DataOptions
from unsmooth.data.schema import TableSchema
from unsmooth.data.tables import edge_columns, frames, ids, strings
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.files import open_table
from unsmooth.data.tables.node_kinds import with_kind
from unsmooth.errors import InputError


@dataclass(frozen=True, eq=False)
class GivenPairs:
    """The user's rows.

    Attributes:
        ends: The two columns of ids, by their headings. `kept` are the columns that come back too.
        nodes: int64 [2, rows], with −1 for an id that the graph does not have.
    """

    ends: dict[str, np.ndarray]
    kept: dict[str, np.ndarray]
    nodes: np.ndarray


def read_pairs(source: Any, data: Dataset, options: DataOptions, keep: Sequence[str] = ()) -> GivenPairs:
    """`source` is a file, a DataFrame, or a list of pairs. Its ends are found as those of an edge table are."""
    known = strings.texts([str(name) for name in node_ids(data)])
    schema = data.encoding if isinstance(data.encoding, TableSchema) else None
    table = _open(source, options, {*known.to_pylist()})
    if not all(map(table.find, (options.edge_from, options.edge_to))):  # They may name the graph's columns only.
        options = replace(options, edge_from=None, edge_to=None)
    ends = edge_columns.edge_ends(table, options, schema.columns if schema else None)
    nodes = np.stack([ids.match(end.text, known) for end in _with_kinds(ends, schema)])
    if (nodes < 0).any(0).all():
        raise InputError(
            f"No pair of {table.file} has both its ids in {data.name}, such as {ends[0].cell(0)} and "
            f"{ends[1].cell(0)}. {ids.near_miss(ends[0].text, known)}Save the ids as the graph has them."
        )
    headings = (end.name for end in ends) if table.has_header else ("source", "target")
    return GivenPairs(
        ends={
            name: end.text.fill_null("").to_numpy(zero_copy_only=False)
            for name, end in zip(headings, ends, strict=True)
        },
        kept={(column := table.get(name, "--keep")).name: np.array(column.values.to_pylist(), object) for name in keep},
        nodes=nodes,
    )


def _open(source: Any, options: DataOptions, known: set[str]) -> Table:
    if isinstance(source, str | os.PathLike):
        return open_table(Path(source).expanduser(), options, known.__contains__)
    if not isinstance(source, pd.DataFrame):
        pairs = np.array(source.tolist() if hasattr(source, "tolist") else list(source), object)
        if pairs.ndim != 2 or pairs.shape[1] != 2:
            raise InputError(f"pairs= takes a file, a DataFrame or a list of pairs, not the shape {list(pairs.shape)}.")
        source = pd.DataFrame(pairs.astype(str), columns=["source", "target"])
    return frames.from_frame(source, "the pairs", options)


def _with_kinds(ends: tuple[Column, Column], schema: TableSchema | None) -> list[Column]:
    """The ids of a second kind of node are known by their column's name in training, whatever it is called here."""
    if schema is None or not schema.other_kinds:
        return list(ends)
    trained = schema.columns.source, schema.columns.target
    named = (replace(end, name=name or end.name) for end, name in zip(ends, trained, strict=True))
    return [with_kind(end, schema.other_kinds) for end in named]
