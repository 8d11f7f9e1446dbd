"""Keep two kinds of node apart where their ids overlap, as those of users and items do."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import edge_columns, names, strings
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.messages import count, quote
from unsmooth.errors import warn

# Words in one line may name the same nodes, and words in different lines cannot.
_KINDS = (
    "user customer client member person people author actor student patient buyer reviewer viewer employee player",
    "item product movie film book song track album article paper course business restaurant venue video game sku",
    "tag genre keyword topic",
    "drug compound ligand",
    "gene protein",
    "disease",
)


def other_kinds(table: Table, ends: tuple[Column, Column], nodes: Sequence[Table], options: DataOptions) -> list[str]:
    """The names of the ends whose ids are not those of the first node table."""
    if options.bipartite:
        return [end.name for end in ends if end in table.named(*options.bipartite)]
    source, target = ends
    kinds = [_kind(end.name) for end in ends]
    differ = None not in kinds and kinds[0] != kinds[1]
    if not differ and (not table.has_header or options.edge_from or edge_columns.named_ends(table)):
        return []
    shared = pc.is_in(source.text.drop_null().unique(), target.text.unique()).true_count
    if not differ:
        if shared and all(names.key(end.name).endswith("id") for end in ends):
            warn(
                f"{table.file}: {quote(source.name)} and {quote(target.name)} share {count(shared, 'id')}, which were "
                "read as the same nodes. If they are two kinds of node, name the second kind's column with --bipartite."
            )
        return []

    headings = [column.name for table in nodes[:1] for column in table if _is_id_of_a_kind(column, ends)]
    described = [_kind(name) for name in headings] or [_kind(table.file) for table in nodes[:1]]
    described = [kind for kind in described if kind in kinds]
    if not (shared or headings):  # The two kinds have one series of ids.
        return []
    main, other = (target, source) if described[:1] == kinds[1:] else ends
    warn(
        f"{table.file}: {quote(main.name)} and {quote(other.name)} were read as two kinds of node, and the ids of the "
        f"second are written as {other.name}:ID. If the node table describes the second, give --bipartite "
        f"{quote(main.name)}. If they are one kind, give --bipartite none."
    )
    return [other.name]


def names_a_node(name: str) -> bool:
    return _kind(name) is not None or names.key(name).endswith("id")


def _kind(name: str) -> int | None:
    words = {word.removesuffix("id").removesuffix("s") for word in names.words(name)} | set(names.words(name))
    found = [number for number, kind in enumerate(_KINDS) if words & set(kind.split())]
    return found[0] if len(found) == 1 else None


def _is_id_of_a_kind(column: Column, ends: tuple[Column, Column]) -> bool:
    is_named = any(names.key(column.name) == names.key(end.name) for end in ends)
    return is_named and not column.values.null_count and len(column.values.unique()) > len(column) / 2


def with_kind(column: Column, kinds: Sequence[str]) -> Column:
    """If the column is named like one of `kinds`, write its ids as `kind:id`."""
    kind = next((kind for kind in kinds if names.key(kind) == names.key(column.name)), None)
    if kind is None:
        return column
    parts = pa.scalar(kind, strings.TEXT), strings.without_point(column.text), pa.scalar(":", strings.TEXT)
    return replace(column, values=pc.binary_join_element_wise(*parts))
