"""How the training data became features. A model saves this, so that new data gets the same features."""

from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from unsmooth.errors import InputError
from unsmooth.features.blocks import WIDE
from unsmooth.features.encoders import Encoder, SparseEncoder
from unsmooth.tasks.task import Task

InputKind = Literal["molecules", "graph", "graphs"]
Vocabulary = dict[str, list[int]]


class KeyColumns(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The names of the columns that defined the graphs in training."""

    source: str | None = msgspec.field(default=None, name="from")
    target: str | None = msgspec.field(default=None, name="to")
    weight: str | None = None
    type: str | None = None
    graph: str | None = None
    id: str | None = None
    smiles: str | None = None


class TableSchema(msgspec.Struct, frozen=True, kw_only=True, tag_field="reader", tag="tables"):
    """The role of each column of a user's tables.

    Attributes:
        input: Whether the tables hold molecules, one graph, or a set of graphs.
        exact_labels: Whether class names are compared as they are spelled, with their letter case.
        na: The option `--na`, which keeps its meaning for new data. So does `bounds`.
        node_features: One encoder for each feature column, in the order of the features.
        listing: The encoder of the sparse features, if there are any.
        structural: Whether the nodes have no features but those made from the structure of the graph.
        edge_types: The names of the types of edges, in the order of their numbers.
        other_kinds: The columns of edge ends that hold another kind of node, such as items beside users.
    """

    version: Literal[1] = 1
    input: InputKind
    columns: KeyColumns
    task: Task
    exact_labels: bool
    na: tuple[str, ...]
    bounds: Literal["value", "unknown"] | None
    node_features: tuple[Encoder, ...] = ()
    edge_features: tuple[Encoder, ...] = ()
    graph_features: tuple[Encoder, ...] = ()
    listing: SparseEncoder | None = None
    structural: bool = False
    edge_types: tuple[str, ...] = ()
    other_kinds: tuple[str, ...] = ()


class ArraySchema(msgspec.Struct, frozen=True, kw_only=True, tag_field="reader", tag="arrays"):
    """The shape of features that came as a matrix without column names, as in an npz file or a PyG object.

    Attributes:
        features: The number of node features.
        vocabulary: The values behind the one-hot columns of the TU format.
    """

    features: int = 0
    edge_features: int = 0
    weighted: bool = False
    structural: bool = False
    vocabulary: Vocabulary = {}
    edge_types: tuple[str, ...] = ()


Encoding = TableSchema | ArraySchema


@dataclass(frozen=True)
class FeatureSpan:
    """The columns of `Dataset.x` that come from one input column.

    Attributes:
        kind: number, date, category, text, or listing for a file of sparse features.
        features: The columns, as in `data.x[:, span.features]`.
        wide: Whether they are many and nearly all zero: a text, over 100 categories, or a large listing.
    """

    column: str
    kind: str
    features: slice
    wide: bool


def feature_spans(encoding: Encoding, width: int) -> list[FeatureSpan]:
    """Where each input column is among the `width` features that the reader made.

    Features of atoms or of the graph's structure, and those of a matrix without column names, are in no span.
    """
    if not isinstance(encoding, TableSchema):
        return []
    spans, start = [], 0
    for encoder in encoding.node_features:
        spans.append(FeatureSpan(encoder.column, encoder.kind, slice(start, start + encoder.width), encoder.wide))
        start += encoder.width
    if encoding.listing is not None:
        size = len(encoding.listing.vocabulary)
        spans.append(FeatureSpan("features", "listing", slice(start, start + size), size >= WIDE))
    start = width - sum(encoder.width for encoder in encoding.graph_features)
    for encoder in encoding.graph_features:
        spans.append(FeatureSpan(encoder.column, encoder.kind, slice(start, start + encoder.width), encoder.wide))
        start += encoder.width
    return spans


def same_features(first: Encoding, second: Encoding) -> bool:
    """Whether two encodings make the same features. The types of edges may differ, since they can be renumbered."""

    def without_types(encoding: Encoding) -> Encoding:
        if isinstance(encoding, TableSchema):
            encoding = msgspec.structs.replace(encoding, columns=msgspec.structs.replace(encoding.columns, type=None))
        return msgspec.structs.replace(encoding, edge_types=())

    return without_types(first) == without_types(second)


def encoding_to_json(encoding: Encoding) -> dict[str, Any]:
    fields = msgspec.structs.asdict(encoding)
    if isinstance(encoding, TableSchema):
        fields["task"] = encoding.task.to_json()
    return msgspec.json.decode(msgspec.json.encode({"reader": encoding.__struct_config__.tag} | fields))


def encoding_from_json(saved: dict[str, Any]) -> Encoding:
    try:
        task = {"task": Task.of(**saved["task"])} if "task" in saved else {}
        return msgspec.convert(saved | task, Encoding)
    except (msgspec.ValidationError, KeyError, TypeError) as error:
        raise InputError(
            f"This model's description of its input is from another version of unsmooth ({error}). Upgrade unsmooth."
        ) from error
