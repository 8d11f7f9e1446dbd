"""Sparse features: JSON of id to feature ids, or a table of id, feature and value."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import cells, limits, names
from unsmooth.data.tables.content import read_bytes, text_encoding
from unsmooth.data.tables.features import Block
from unsmooth.data.tables.messages import count, quote, some
from unsmooth.data.tables.reading import Reading
from unsmooth.data.tables.table import Table
from unsmooth.errors import InputError, warn


@dataclass(frozen=True, eq=False)
class SparseListing:
    """Entry e says that node `ids[owners[e]]` has `values[e]` of `features[e]`."""

    file: str
    ids: pa.Array
    owners: np.ndarray
    features: pa.Array
    values: np.ndarray

    @classmethod
    def from_json(cls, path: Path, options: DataOptions) -> Self:
        content = read_bytes(path)
        limits.check_memory(40 * len(content), f"Reading {path.name}")
        text = content.decode(text_encoding(content, path.name, options.text_encoding))
        try:
            listing = json.loads(text, object_pairs_hook=_without_conflicts)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path.name} is not a valid listing in JSON: {error}.") from error
        if not (isinstance(listing, dict) and listing):
            raise InputError(f'{path.name} must map each node id to its features, as in {{"17": [3, 40]}}.')
        listing = {node: entry for node, entry in listing.items() if entry is not None}
        vectors = _are_vectors(list(listing.values()))
        entries = [_entries(entry, vectors, f"{path.name}, id {quote(node)}") for node, entry in listing.items()]
        return cls(
            path.name,
            cells.clean(cells.texts(list(listing))).fill_null(""),
            np.repeat(np.arange(len(entries)), np.array([len(entry) for entry in entries], dtype=np.int64)),
            cells.texts([cells.tidy(str(feature)) for entry in entries for feature in entry]),
            np.array([value for entry in entries for value in entry.values()], dtype=np.float64),
        )

    @classmethod
    def from_table(cls, table: Table) -> Self | None:
        """None if the table has one row for each node and a column for each feature."""
        node = table.find(*names.ID) or table.columns[0]
        rest = table.without(node)
        feature = rest.find(*names.FEATURE)
        ids, owners = cells.factorise(node.text)
        narrow, repeats = len(rest.columns) in (1, 2), table.rows >= 1.2 * len(ids)
        if bool(feature) + narrow + repeats < 2 or not rest.columns:
            return None
        feature = feature or rest.columns[0]
        value = next(iter(rest.without(feature)), None) if narrow else rest.find("value", "weight", "count")
        if unused := rest.without(feature, value).listed():
            warn(f"{table.file} is a listing of id, feature and value. Not used: {unused}.")
        values = np.ones(table.rows) if value is None else value.strict_numbers("")
        whole = node.filled & feature.filled & ~np.isnan(values)
        feature.mention(~whole, "skipped for want of an id, a feature or a value")
        return cls(table.file, ids, owners[whole], feature.text.filter(whole), values[whole])

    def block(self, rows: np.ndarray, num_nodes: int, reading: Reading) -> Block:
        """`rows` is the node of each of `ids`. A node that is not listed has missing features."""
        distinct, codes = cells.factorise(cells.without_point(self.features))
        encoder = reading.decide("listing", lambda: self._fit(distinct.to_pylist(), codes))
        width = len(encoder["vocabulary"])
        columns = cells.positions(distinct, cells.texts(encoder["vocabulary"]))
        if unseen := distinct.filter(columns < 0).to_pylist():
            warn(f"{self.file}: left out {count(len(unseen), 'feature')} new to the model: {some(map(quote, unseen))}.")
        seen = columns[codes] >= 0
        values = self.values[seen]
        keys, first, again = np.unique(
            rows[self.owners[seen]] * width + columns[codes[seen]], return_index=True, return_inverse=True
        )
        for entry in np.flatnonzero(seen)[values != values[first][again]][:1]:
            node, feature = self.ids[int(self.owners[entry])].as_py(), self.features[int(entry)].as_py()
            raise InputError(f"{self.file} gives {quote(node)} two values of the feature {quote(feature)}. Keep one.")
        nodes, features = np.divmod(keys, width)
        scaled = np.clip(values[first] / np.array(encoder["scales"])[features], -1e4, 1e4).astype(np.float32)
        reading.facts["listing"] = {"file": self.file, "features": width}
        missing = np.bincount(rows, minlength=num_nodes) == 0
        return sparse.csr_array((scaled, (nodes, features)), shape=(num_nodes, width)), missing

    def _fit(self, distinct: list[str], codes: np.ndarray) -> dict[str, Any]:
        """Each feature is divided by its largest size, which keeps the zeros."""
        if not distinct:
            raise InputError(f"{self.file} lists no features.")
        sizes = np.zeros(len(distinct))
        np.maximum.at(sizes, codes, np.abs(self.values))
        order = sorted(range(len(distinct)), key=lambda at: names.natural(distinct[at]))
        return {
            "vocabulary": [distinct[at] for at in order],
            "scales": np.where(sizes > 1e-30, sizes, 1)[order].tolist(),
        }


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
