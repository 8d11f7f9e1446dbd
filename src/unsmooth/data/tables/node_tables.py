"""Join the tables about nodes, and the files of a split, into one row for each node."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from unsmooth.data.options import DataOptions
from unsmooth.data.schema import TableSchema
from unsmooth.data.tables import ids, keys, label_rows, names, part_files, strings
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.edge_rows import EdgeRows, Roles
from unsmooth.data.tables.ids import Keyed
from unsmooth.data.tables.node_kinds import with_kind


def join(
    tables: Sequence[Table],
    edges: EdgeRows,
    ends: pa.Array,
    graph: Column | None,
    options: DataOptions,
    saved: TableSchema | None,
) -> tuple[Keyed, Roles]:
    """`ends` are the distinct ids that the edges use, and `graph` is the first table's column of graph ids."""
    used_ids = ends if edges.graph is None else edges.source.text.unique()
    nothing = strings.texts([])
    nodes = Keyed("id", nothing, Table(edges.source.file, (), 0), nothing, np.empty(0, dtype=np.int64))
    roles: list[tuple[str, Column]] = []
    for position, table in enumerate(tables):
        own_graph, part = graph and table.find(graph.name), table.find(part_files.COLUMN)
        free = table.without(own_graph, part)
        key = _known_key(free, nodes.id_name, edges, part is not None) if position else None
        key = key or keys.id_column(free, used_ids, options, saved.columns if saved else None, first=position == 0)
        ignored = table.named(*options.ignore) - {key, own_graph}
        roles += [("id", key), *(("ignored", column) for column in table if column in ignored)]
        full_key = ids.within(edges.graph and own_graph, with_kind(key, edges.other_kinds))
        keyed = Keyed.of(*label_rows.gathered(full_key, table.without(key, *ignored), options, saved))
        if position and (part is not None or key in table.named(*edges.other_kinds)):  # These may bring new nodes.
            known = pa.concat_arrays([nodes.ids, ends])
            ids.require_overlap(keyed.ids, table.file, known, f"{nodes.table.file} or {edges.source.file}")
            key.mention(key.filled & (ids.match(full_key.text, known) < 0), "with an id that no other file has")
        elif position:
            ids.require_overlap(keyed.ids, table.file, nodes.ids, nodes.table.file)
        nodes = nodes.joined(keyed) if position else keyed
    return nodes, tuple(roles)


def _known_key(table: Table, id_name: str, edges: EdgeRows, is_part: bool) -> Column | None:
    """A table that lists few of the nodes, or another kind of them, shows its id column by its name or its shape."""
    if is_part:
        return table.columns[0] if len(table.columns) == 1 else table.find(id_name, *names.ID)
    return None if table.find(id_name) else table.find(*edges.other_kinds)
