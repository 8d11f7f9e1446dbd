"""Read a user's tables in one direction: source, tables, layout, schema, `Dataset`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pyarrow.compute as pc

from unsmooth.data.dataset import ColumnRole, Dataset, SourceFacts, SparseFacts
from unsmooth.data.edges import Edges
from unsmooth.data.link_tasks import link_task, with_links
from unsmooth.data.options import DataOptions
from unsmooth.data.schema import KeyColumns, TableSchema
from unsmooth.data.tables import applicable, cautions, leaks, link_tables, names, strings
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.encoding import encode_columns
from unsmooth.data.tables.kept import with_kept_columns
from unsmooth.data.tables.kinds import EXCLUDED, feature_kind, fit_encoders
from unsmooth.data.tables.layout import Layout, arrange
from unsmooth.data.tables.messages import count, quote, some
from unsmooth.data.tables.sources import Tables, open_tables
from unsmooth.data.tables.sparse_features import SparseFeatures
from unsmooth.data.tables.split_column import GivenSplit, find_split, followed_column, following, public_splits
from unsmooth.data.tables.target_columns import choose_targets, infer_task, read_labels
from unsmooth.errors import InputError, warn
from unsmooth.features.blocks import Block, stack, stack_dense
from unsmooth.features.encoders import Encoder, SparseEncoder
from unsmooth.features.structure import identity_features, role_features, structural_features
from unsmooth.tasks.levels import GRAPH, NODE
from unsmooth.tasks.task import Task


def read(source: Any, options: DataOptions, saved: TableSchema | None = None, keep: Sequence[str] = ()) -> Dataset:
    """Read a file or folder, a networkx graph, a DataFrame of molecules, or (nodes, edges[, graphs]) DataFrames.

    `source` may be None if the options name the files. With the `saved` schema of a model, the task and the features
    are that model's, and labels are optional. The columns in `keep` come back in the listing.
    """
    options = options if saved is None else as_in_training(options, saved)
    tables = open_tables(source, options, saved)
    if saved is None:
        applicable.check(tables, options)
        if tables.lists_links and options.task is None:
            warn(f"{tables.name} has nothing else to predict, so the task is to predict its links.")
            options = replace(options, task="link")
        options = _using_added_features(tables, options)
    else:
        applicable.mention(tables, options)
    layout = with_kept_columns(arrange(tables, options, saved), tables, options, keep)
    if saved is not None:
        data = build_dataset(tables, layout, saved, GivenSplit(), options)
        for name, labels in zip(saved.task.target.names, data.y.T, strict=True):
            if data.links is None and (column := layout.rows.find(name)) is not None:
                column.mention(column.filled & np.isnan(labels), "read as unlabelled")
        return data

    if tables.lists_links:
        return _read_links(tables, layout, options)

    followed = followed_column(layout.rows, layout.graph, options)
    split = find_split(layout.rows.without(followed), options)
    if followed is not None and followed not in (layout.graph, *layout.rows.named(*options.use, *options.categorical)):
        split = replace(split, used=(*split.used, followed))
    layout = layout.without(*split.used, *split.unused)
    schema = infer_schema(layout, options)
    data = build_dataset(tables, layout, schema, split, options)
    if layout.input == "molecules":
        from unsmooth.features.chirality import isomer_groups  # Only molecules need RDKit.

        cautions.other_smiles(layout.graphs, options)
        data = replace(data, groups=isomer_groups(layout.row_ids.to_pylist()))
    leaks.check(layout.graphs, schema.graph_features, schema.task.target, data.y)
    node_labels = data.y if layout.graph_of is None else data.y[layout.graph_of]
    leaks.check(layout.nodes, schema.node_features, schema.task.target, node_labels)
    return following(data, followed, options.split) if followed and options.split else data


def _read_links(tables: Tables, layout: Layout, options: DataOptions) -> Dataset:
    """The edges give the split. A column that splits the nodes is no feature either."""
    split = link_tables.split_of_edges(layout.edges, options)
    of_nodes = find_split(layout.rows, replace(options, split_column="none")).unused
    roles = GivenSplit(used=split.used, unused=(*split.unused, *of_nodes))
    layout = layout.without(*roles.used, *roles.unused)
    edges = Edges(index=layout.edge_index, num_nodes=len(layout.row_ids)).with_reverses(layout.undirected)
    task = link_task(edges, options.directed, has_two_kinds=bool(layout.other_kinds))
    data = build_dataset(tables, layout, _schema_for(task, layout, options), roles, options)
    return link_tables.split_links(data, split, options.split)


def _using_added_features(tables: Tables, options: DataOptions) -> DataOptions:
    """The columns of `--features` are features of the molecules without `--use`, unless they are ids or constant."""
    if tables.molecules is None or not tables.added_features:
        return options
    table = tables.molecules
    added = table.named(*tables.added_features) - table.named(*options.target, *options.ignore, *options.use)
    usable = [column.name for column in table if column in added and feature_kind(column) not in EXCLUDED]
    if left_out := [quote(column.name) for column in table if column in added and column.name not in usable]:
        warn(f"Of --features, these columns are constant or ids, and were not used: {some(left_out)}. See --use.")
    return replace(options, use=(*options.use, *usable))


def as_in_training(options: DataOptions, saved: TableSchema) -> DataOptions:
    """`--na` and `--bounds` keep their meaning for new data."""
    return replace(options, na=tuple(dict.fromkeys((*saved.na, *options.na))), bounds=options.bounds or saved.bounds)


def infer_schema(layout: Layout, options: DataOptions) -> TableSchema:
    """Choose the targets and the features of training data, and fit their encoders."""
    level = NODE if layout.graph_of is None else GRAPH
    targets = choose_targets(layout.rows, options, allow_flags=level.many_graphs)
    exact_labels = bool(layout.rows.named(*options.categorical) & set(targets))
    task = infer_task(layout.rows, targets, level, options, exact_labels)
    return _schema_for(task, layout.without(*targets), options, exact_labels)


def _schema_for(task: Task, layout: Layout, options: DataOptions, exact_labels: bool = False) -> TableSchema:
    """`layout` has only those columns left that may become features."""
    sparse, node_features = layout.sparse, fit_encoders(layout.nodes, options)
    if sparse is not None and not sparse.names:
        raise InputError(f"{sparse.file} lists no features.")
    structural = layout.atoms is None and not node_features and sparse is None
    if structural and task.level.name != "link":
        warn("The nodes have no features, so features were made from the structure of the graph.")
    first_of_each_role = {role: column.name for role, column in reversed(layout.keys)}
    return TableSchema(
        input=layout.input,
        columns=msgspec.convert(first_of_each_role, KeyColumns),
        task=task,
        exact_labels=exact_labels,
        na=options.na,
        bounds=options.bounds,
        node_features=node_features,
        edge_features=fit_encoders(layout.edges, options, on_request=True),
        graph_features=fit_encoders(layout.graphs, options, on_request=True),
        listing=None if sparse is None else SparseEncoder.fit(sparse.names, sparse.entries),
        structural=structural,
        edge_types=layout.type_names,
        other_kinds=layout.other_kinds,
    )


def build_dataset(
    tables: Tables, layout: Layout, schema: TableSchema, split: GivenSplit, options: DataOptions
) -> Dataset:
    """Apply a schema to the tables. Training and prediction both end here."""
    is_link_task = schema.task.level.name == "link"
    labelled = Table("", (), layout.rows.rows) if is_link_task else layout.rows
    y = read_labels(labelled, schema)
    targets = [labelled.find(name) for name in schema.task.target.names]
    rest, graph_of = layout.without(*filter(None, targets)), layout.graph_of
    of_nodes = encode_columns(rest.nodes, schema.node_features)
    of_edges = encode_columns(rest.edges, schema.edge_features)
    of_graphs = encode_columns(rest.graphs, schema.graph_features)
    edges = Edges(
        index=layout.edge_index,
        num_nodes=len(y) if graph_of is None else len(graph_of),
        weight=layout.edge_weight,
        type=layout.edge_type,
        type_names=layout.type_names,
        attr=stack_dense(of_edges) if of_edges else layout.bonds,
    )

    blocks = list(of_nodes)
    if schema.listing is not None:
        blocks.append(_encode_sparse(layout.sparse, schema.listing))
    if layout.atoms is not None:
        blocks.append(Block.complete(layout.atoms))
    if schema.structural:
        blocks.append(Block.complete(_structural_features(layout, edges, is_link_task)))
    if graph_of is not None:
        blocks += [block.take(graph_of) for block in of_graphs]
    x, missing = stack(blocks)

    roles = [
        *(_role(column, role) for role, column in layout.keys),
        *(_role(column, "split") for column in split.used),
        *(_role(column, "unused") for column in split.unused),
        *(_role(column, "target", np.isnan(labels)) for column, labels in zip(targets, y.T, strict=True) if column),
        *_feature_roles(rest.nodes, schema.node_features, of_nodes, options),
        *_feature_roles(rest.edges, schema.edge_features, of_edges, options, on_request=True),
        *_feature_roles(rest.graphs, schema.graph_features, of_graphs, options, on_request=True),
    ]
    data = Dataset(
        name=tables.name,
        task=schema.task,
        x=x,
        unknown=missing,
        edges=edges.with_reverses(layout.undirected) if np.any(layout.undirected) else edges,
        ptr=None if graph_of is None else np.append(0, np.cumsum(np.bincount(graph_of))),
        y=y,
        public_splits=public_splits(split.parts, y, layout.row_ids),
        smiles=layout.smiles,
        split=options.split,
        missing=options.missing,
        listing=layout.listing,
        encoding=schema,
        facts=_facts(layout, schema, edges, tuple(roles)),
    )
    return with_links(data, _of_other_kind(layout)) if is_link_task else data


def _of_other_kind(layout: Layout) -> np.ndarray | None:
    """bool [nodes], or None if the ids do not show it."""
    if len(layout.other_kinds) != 1:
        return None
    return strings.mask(pc.starts_with(layout.row_ids, f"{layout.other_kinds[0]}:"))


def _encode_sparse(sparse: SparseFeatures | None, encoder: SparseEncoder) -> Block:
    """A node that the file does not list has missing features."""
    if sparse is None:
        raise InputError("The model was trained with a sparse feature listing. Name the new one with --features.")
    if unseen := sorted(set(sparse.names) - set(encoder.vocabulary), key=names.natural):
        warn(f"{sparse.file}: left out {count(len(unseen), 'feature')} new to the model: {some(map(quote, unseen))}.")
    return Block(encoder.encode(sparse.names, sparse.entries), strings.mask(sparse.ids.is_null()))


def _structural_features(layout: Layout, edges: Edges, is_link_task: bool) -> np.ndarray:
    """A node's position means something only within one graph, so sets of graphs get the role features alone."""
    if layout.graph_of is not None:
        return role_features(edges.undirected.index, edges.num_nodes)
    node_ids = strings.without_point(layout.row_ids).to_pylist()
    if is_link_task:
        return identity_features(node_ids)
    return structural_features(edges.undirected.index, edges.num_nodes, node_ids)


def _role(column: Column, role: str, missing: np.ndarray | None = None) -> ColumnRole:
    share = float(np.mean(~column.filled if missing is None else missing))
    return ColumnRole(file=column.file, name=column.name, role=role, missing=round(share, 6))


def _feature_roles(
    table: Table, encoders: Sequence[Encoder], blocks: list[Block], options: DataOptions, on_request: bool = False
) -> Iterator[ColumnRole]:
    """The columns that were left out come first, each with the reason as its role."""
    used, ignored = [table.get(encoder.column, "--use") for encoder in encoders], table.named(*options.ignore)
    for column in sorted(table.without(*used), key=lambda column: names.natural(column.name)):
        reason = "unused" if on_request or (kind := feature_kind(column)) not in EXCLUDED else kind
        yield _role(column, "ignored" if column in ignored else reason)
    for column, encoder, block in zip(used, encoders, blocks, strict=True):
        yield _role(column, encoder.kind, block.missing)


def _facts(layout: Layout, schema: TableSchema, edges: Edges, roles: tuple[ColumnRole, ...]) -> SourceFacts:
    """Count what was skipped or merged. Edges that a model merges by default also get a warning."""
    if schema.input == "molecules":
        copies = len(layout.row_ids) - len(layout.row_ids.unique())
        return SourceFacts(skipped=layout.skipped, columns=roles, copies=copies)
    if edges.loops or edges.repeats:
        warn(
            f"{layout.edges.file}: in the undirected graph that models use by default, "
            f"{count(edges.repeats, 'repeated edge')} will be merged and {count(edges.loops, 'self-loop')} dropped, "
            f"leaving {count(len(edges.undirected) // 2, 'edge')}. See the settings direction, edge_types and "
            "repeated_edges."
        )
    sparse, encoder = layout.sparse, schema.listing
    return SourceFacts(
        skipped=layout.skipped,
        columns=roles,
        merged_rows=layout.merged,
        edge_rows=len(edges),
        loops=edges.loops,
        repeated_edges=edges.repeats,
        structural=schema.structural,
        listing=SparseFacts(file=sparse.file, features=len(encoder.vocabulary)) if sparse and encoder else None,
    )
