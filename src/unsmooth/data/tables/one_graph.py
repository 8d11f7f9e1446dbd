"""A task on the nodes of one graph."""

from unsmooth.data.dataset import Dataset
from unsmooth.data.tables import features, leaks, split_column
from unsmooth.data.tables.network import Network
from unsmooth.data.tables.reading import Reading
from unsmooth.data.tables.targets import read_targets


def read_one_graph(name: str, network: Network, reading: Reading) -> Dataset:
    table = network.nodes.table
    parts, rest = split_column.find(table.without(table.find(network.graph_name)), reading)
    task, y, rest = read_targets(rest, reading, "node")
    blocks = network.blocks(rest, reading)
    if reading.saved is None:
        leaks.check(rest, reading.encoding["node_features"], task, y)
    edges = network.given_edges(reading)
    x, unknown = features.assemble(blocks or [network.structural_block(edges.undirected.index)])
    listing = network.nodes.listing()
    return Dataset(
        name=name,
        task=task,
        x=x,
        unknown=unknown,
        edges=edges,
        y=y,
        public_splits=() if parts is None else split_column.splits(parts, y, network.nodes.ids.to_pylist()),
        listing=listing,
        **reading.finish(),
    )
