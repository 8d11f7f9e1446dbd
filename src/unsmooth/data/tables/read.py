"""From a user's files or tables to a `Dataset`."""

from typing import Any

from unsmooth.data.dataset import Dataset
from unsmooth.data.options import DataOptions
from unsmooth.data.tables.graph_set import read_graph_set, targets_are_per_graph
from unsmooth.data.tables.network import Network
from unsmooth.data.tables.one_graph import read_one_graph
from unsmooth.data.tables.opening import open_table
from unsmooth.data.tables.reading import Reading
from unsmooth.data.tables.sources import Sources, locate
from unsmooth.errors import InputError


def read(source: Any, options: DataOptions, encoding: dict[str, Any] | None = None) -> Dataset:
    """Read a file or folder, a networkx graph, a DataFrame of molecules, or (nodes, edges[, graphs]) DataFrames.

    `source` may be None if the options name the files. With the `encoding` of an earlier data set, the task and the
    features are that one's, and labels are optional.
    """
    reading = Reading(options, encoding)
    sources = locate(source, reading.options)
    expected = encoding and encoding["input"]
    if sources.lone is not None and expected in (None, "molecules"):
        return _read_molecules(sources, reading)
    if expected == "molecules":
        raise InputError("This model is for molecules. Give one table with a column of SMILES, or an SDF file.")
    if sources.lone is not None:
        if encoding and (encoding["node_features"] or expected == "graphs"):
            raise InputError(
                "This model needs a node table and an edge table. Give their folder, or --nodes and --edges."
            )
        sources.edges = sources.lone

    graph_table = sources.graphs and open_table(sources.graphs, reading.options)
    network = Network.of(sources, reading)
    kind = reading.decide(
        "input", lambda: "graphs" if graph_table or targets_are_per_graph(network, reading) else "graph"
    )
    if kind == "graphs":
        return read_graph_set(sources.name, network, graph_table, reading)
    return read_one_graph(sources.name, network, reading)


def _read_molecules(sources: Sources, reading: Reading) -> Dataset:
    from unsmooth.data.tables import compounds  # Only molecules need RDKit.

    table = open_table(sources.lone, reading.options, compounds.is_smiles)
    if (smiles := compounds.find_smiles(table, reading)) is None:
        raise InputError(
            f"{table.file} has no column of SMILES among {table.listed()}. For molecules, name it with "
            "--smiles-column. For a graph, give the folder of the node and edge tables, or --nodes and --edges."
        )
    reading.encoding["input"] = "molecules"
    return compounds.read_compounds(sources.name, table, smiles, reading)
