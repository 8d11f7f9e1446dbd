"""Read sparse features: JSON that maps ids to features, or a table of id, feature and value."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import names, strings
from unsmooth.data.tables.columns import Table
from unsmooth.data.tables.files import read_bytes, text_of
from unsmooth.data.tables.messages import quote
from unsmooth.errors import InputError, warn
from unsmooth.memory import check_memory


@dataclass(frozen=True, eq=False)
class SparseFeatures:
    """A sparse matrix with named rows and columns.

    Attributes:
        ids: The node id of each row. It is null for a node that the file does not list.
        names: The sorted names of the features.
    """

    file: str
    ids: pa.Array
    names: tuple[str, ...]
    entries: sparse.coo_array

    @classmethod
    def of(cls, file: str, ids: pa.Array, rows: np.ndarray, features: pa.Array, values: np.ndarray) -> Self:
        """Entry e says that the node `ids[rows[e]]` has `values[e]` of `features[e]`."""
        features = strings.without_point(features)
        distinct = sorted(features.unique().to_pylist(), key=names.natural)
        columns = strings.positions(features, strings.texts(distinct))
        entries = sparse.coo_array((values, (rows, columns)), shape=(len(ids), len(distinct)))
        return cls(file, ids, tuple(distinct), entries)

    def on_nodes(self, nodes: np.ndarray, num_nodes: int) -> Self:
        """Move each row to its place in `nodes`. An entry that is listed twice must have one value."""
        rows, columns, values = nodes[self.entries.row], self.entries.col, self.entries.data
        _, first, same = np.unique(rows * len(self.names) + columns, return_index=True, return_inverse=True)
        if (conflicts := values != values[first][same]).any():
            entry = conflicts.argmax()
            node, feature = self.ids[int(self.entries.row[entry])].as_py(), self.names[columns[entry]]
            raise InputError(f"{self.file} gives {quote(node)} two values of the feature {quote(feature)}. Keep one.")
        listed = np.full(num_nodes, -1)
        listed[nodes] = np.arange(len(nodes))
        entries = sparse.coo_array((values[first], (rows[first], columns[first])), shape=(num_nodes, len(self.names)))
        return replace(self, ids=strings.take(self.ids, listed), entries=entries)


def from_json(path: Path, options: DataOptions) -> SparseFeatures:
    content = read_bytes(path)
    check_memory(40 * len(content), f"Reading {path.name}")
    text = text_of(content, path.name, options)
    try:
        listing = json.loads(text, object_pairs_hook=_without_conflicts)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not a valid listing in JSON: {error}.") from error
    if not (isinstance(listing, dict) and listing):
        raise InputError(f'{path.name} must map each node id to its features, as in {{"17": [3, 40]}}.')
    listing = {node: entry for node, entry in listing.items() if entry is not None}
    vectors = _are_vectors(list(listing.values()))
    entries = [_entries(entry, vectors, f"{path.name}, id {quote(node)}") for node, entry in listing.items()]
    return SparseFeatures.of(
        path.name,
        ids=strings.clean(strings.texts(list(listing))).fill_null(""),
        rows=np.repeat(np.arange(len(entries)), np.array([len(entry) for entry in entries], dtype=np.int64)),
        features=strings.texts([strings.tidy(str(feature)) for entry in entries for feature in entry]),
        values=np.array([value for entry in entries for value in entry.values()], dtype=np.float64),
    )


def from_table(table: Table) -> SparseFeatures | None:
    """Return None for an ordinary table, which has one row for each node and one column for each feature."""
    node = table.find(*names.ID) or table.columns[0]
    rest = table.without(node)
    feature = rest.find(*names.FEATURE)
    ids, rows = strings.factorise(node.text)
    narrow, ids_repeat = len(rest.columns) in (1, 2), table.rows >= 1.2 * len(ids)
    if [feature is not None, narrow, ids_repeat].count(True) < 2 or not rest.columns or table.find(*names.GRAPH):
        return None
    feature = feature or rest.columns[0]
    value = next(iter(rest.without(feature)), None) if narrow else rest.find("value", "weight", "count")
    if unused := rest.without(feature, value).listed():
        warn(f"{table.file} is a listing of id, feature and value. Not used: {unused}.")
    values = np.ones(table.rows) if value is None else value.strict_numbers("")
    whole = node.filled & feature.filled & ~np.isnan(values)
    feature.mention(~whole, "skipped for want of an id, a feature or a value")
    return SparseFeatures.of(table.file, ids, rows[whole], feature.text.filter(whole), values[whole])


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    for key, value in pairs if len(mapping) < len(pairs) else ():
        if mapping[key] != value:
            raise ValueError(f"{quote(key)} occurs twice with different values")
    return mapping


def _are_vectors(entries: list[Any]) -> bool:
    """Lists of one length hold values, not feature ids, if they have fractions or mostly repeat a number."""
    if not all(isinstance(entry, list) and len(entry) == len(entries[0]) for entry in entries):
        return False
    if not all(isinstance(item, int | float) for entry in entries for item in entry):
        return False
    fractions = any(isinstance(item, float) and not item.is_integer() for entry in entries for item in entry)
    return fractions or 2 * sum(len(set(entry)) < len(entry) for entry in entries) > len(entries)


def _entries(entry: Any, vectors: bool, place: str) -> dict[Any, float]:
    entry = dict(enumerate(entry)) if vectors else entry
    if isinstance(entry, list) and all(isinstance(item, int | str) or _is_whole(item) for item in entry):
        return dict.fromkeys(entry, 1.0)
    if isinstance(entry, dict) and all(isinstance(v, int | float) and abs(v) < 1e38 for v in entry.values()):
        return entry
    raise InputError(f"{place}: {quote(entry)} is neither a list of feature ids nor a map of them to finite numbers.")


def _is_whole(item: Any) -> bool:
    return isinstance(item, float) and item.is_integer()
