"""networkx graphs and GraphML files, as a node table and an edge table."""

import io
import warnings
from typing import Any

from unsmooth.data.options import DataOptions
from unsmooth.data.tables import names, typed
from unsmooth.data.tables.table import Table
from unsmooth.errors import InputError


def from_networkx(graph: Any, file: str, options: DataOptions) -> tuple[Table, Table]:
    if not graph.number_of_edges():
        raise InputError(f"{file} has no edges.")
    if len(set(map(str, graph))) < len(graph):
        raise InputError(f"{file} has different nodes that are written alike, such as 1 and '1'. Relabel them.")
    node_default, edge_default = (graph.graph.get(f"{kind}_default", {}) for kind in ("node", "edge"))
    nodes = [_record({"id": node}, node_default | data) for node, data in graph.nodes(data=True)]
    edges = [_record({"source": u, "target": v}, edge_default | data) for u, v, data in graph.edges(data=True)]
    return typed.from_records(nodes, f"{file} (nodes)", options), typed.from_records(edges, f"{file} (edges)", options)


def parse_graphml(content: bytes, file: str) -> Any:
    import networkx

    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise InputError(f"{file} defines XML entities, which can expand without limit. Save it without them.")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="networkx")  # About ports, and keys without a type.
            return networkx.read_graphml(io.BytesIO(content))
    except Exception as error:  # networkx passes on whatever its XML parser and its type conversions raise.
        raise InputError(f"{file} is not valid GraphML: {error}.") from error


def _record(ids: dict[str, Any], attributes: dict[Any, Any]) -> dict[str, Any]:
    """An attribute that has the name of an id column gives way to it."""
    renamed = {f"{key} attribute" if names.key(str(key)) in ids else key: value for key, value in attributes.items()}
    return {name: str(value) for name, value in ids.items()} | renamed
