"""Graphs in other forms than two plain tables, and tables that could give the wrong graph."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

GRAPH = nx.Graph([(0, 1), (1, 2), (0, 3), (2, 3), (1, 4)])
GRAPH.add_node(5)
SIZES, LABELS = np.arange(6) / 4, list("ababab")


def pairs_of(ids):
    return sorted(tuple(sorted((str(ids[u]), str(ids[v])))) for u, v in GRAPH.edges)


def node_table(ids):
    return pd.DataFrame(({} if ids is None else {"id": ids}) | {"size": SIZES, "label": LABELS}).to_csv(index=False)


def written(write, *arguments, **keywords):
    stream = io.BytesIO()
    write(*arguments, stream, **keywords)
    return stream.getvalue()


@pytest.mark.parametrize(("write", "name"), [(nx.write_gexf, "g.gexf"), (nx.write_gml, "g.gml")])
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_gexf_and_gml(reader, write, name, kind):
    graph, ids = kind(), ["Zoë", "b", "c", "d", "e", "f"]
    graph.add_nodes_from((ids[at], {"size": float(SIZES[at]), "team": LABELS[at]}) for at in GRAPH)
    graph.add_weighted_edges_from((ids[u], ids[v], 2.5) for u, v in GRAPH.edges)
    data = reader({name: written(write, graph)}, target="team")
    assert (reader.pairs(data), data.x.shape, data.y[:, 0].tolist()) == (pairs_of(ids), (6, 1), [0, 1] * 3)
    assert data.edges.weight.tolist() == [2.5] * (5 if graph.is_directed() else 10)
    assert "is not valid G" in reader.refusal({name: written(write, graph)[:-30]})


@pytest.mark.parametrize("ids", [range(1, 7), range(6), list("fedcba"), range(10, 70, 10), None])
@pytest.mark.parametrize("symmetry", ["symmetric", "general"])
def test_matrix_market(reader, ids, symmetry):
    matrix = written(lambda stream: mmwrite(stream, 3 * nx.to_scipy_sparse_array(GRAPH), symmetry=symmetry))
    data = reader({"nodes.csv": node_table(ids), "adjacency.mtx": matrix})
    assert (reader.pairs(data), data.num_nodes) == (pairs_of(ids or range(6)), 6)
    assert data.edges.weight.tolist() == [3] * 10


def test_a_matrix_that_is_no_adjacency_is_refused(reader):
    matrix = written(lambda stream: mmwrite(stream, sparse.eye_array(6, 4)))
    assert "6 by 4" in reader.refusal({"nodes.csv": node_table(range(6)), "edges.mtx": matrix})


def test_a_neo4j_export(reader):
    nodes = pd.DataFrame({"_id": range(6), "_labels": ":Site", "id": list("uvwxyz"), "size": SIZES, "type": LABELS})
    edges = pd.DataFrame(list(GRAPH.edges), columns=["_start", "_end"]).assign(_type=["A", "B", "A", "A", "B"])
    data = reader({"all.csv": pd.concat([nodes, edges]).convert_dtypes().to_csv(index=False)}, target="type")
    assert (reader.pairs(data), data.x.shape, data.edges.type.tolist()) == (pairs_of(range(6)), (6, 1), [0, 1, 0, 0, 1])


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(1, 7), pd.RangeIndex(6, 0, -1, name="person"), pd.Index([5, 0, 3, 1, 2, 4])]
)
def test_a_pandas_index_in_parquet_is_the_id(reader, index):
    nodes = pd.DataFrame({"size": SIZES, "label": LABELS}, index=index)
    edges = pd.DataFrame([(index[u], index[v]) for u, v in GRAPH.edges], columns=["source", "target"])
    data = reader({"nodes.parquet": nodes.to_parquet(), "edges.parquet": edges.to_parquet()})
    assert (reader.pairs(data), data.listing.ids.tolist()) == (pairs_of(index), list(map(str, index)))
    np.testing.assert_array_equal(data.edges.index, reader((nodes, edges)).edges.index)


def test_users_and_items_with_the_same_numbers_stay_apart(reader):
    files = {"nodes.csv": node_table(range(6)).replace("id,", "user_id,"), "edges.csv": "item_id,user_id\n1,1\n1,2\n"}
    data = reader(files)
    assert reader.pairs(data) == reader.pairs(reader(files, like=data)) == [("1", "item_id:1"), ("2", "item_id:1")]
    assert reader.pairs(reader(files, bipartite="none")) == [("1", "2")]
    priced = reader(files | {"features.csv": "item_id,price,stock,age\n1,9.5,3,1\n2,4.5,7,2\n"})
    assert (priced.listing.ids[6:].tolist(), priced.x.shape[1]) == (["item_id:1", "item_id:2"], 4)


def test_ends_that_may_be_two_kinds_get_a_warning(reader):
    files = {"nodes.csv": node_table(range(6)), "edges.csv": "nurse_id,ward_id\n1,2\n2,3\n"}
    assert reader.pairs(reader(files)) == [("1", "2"), ("2", "3")]
    assert "--bipartite" in reader.said
    assert reader.pairs(reader(files, bipartite="ward_id")) == [("1", "ward_id:2"), ("2", "ward_id:3")]


def test_users_and_items_with_one_series_of_ids_keep_them(reader):
    files = {"nodes.csv": node_table(range(6)), "edges.csv": "user,item\n0,4\n1,5\n"}
    assert reader.pairs(reader(files)) == [("0", "4"), ("1", "5")]


def test_a_second_node_table_fills_the_blanks_of_the_first(reader):
    files = {"nodes.csv": "id,label\n1,a\n2,\n", "labels.csv": "id,label\n1,a\n2,b\n3,a\n", "edges.csv": "u,v\n1,2\n"}
    assert reader(files).y[:, 0].tolist() == [0, 1, 0]


def test_one_row_for_each_label(reader):
    files = {"labels.csv": 'id,topic\n1,b\n2,a\n1,"c, d"\n3,\n1,b\n', "edges.csv": "source,target\n1,2\n2,3\n"}
    data = reader(files, target="topic", task="multilabel")
    assert data.task.target.names == ("topic=a", "topic=b", "topic=c, d")
    np.testing.assert_array_equal(data.y, [[0, 1, 1], [1, 0, 0], [np.nan] * 3])
    np.testing.assert_array_equal(reader(files, like=data).y, data.y)
    assert "--task multilabel" in reader.refusal(files, target="topic")


def test_a_file_of_a_whole_graph_gives_the_edges_unless_there_is_an_edge_table(reader):
    files = {"nodes.csv": node_table(range(6)), "network.gexf": written(nx.write_gexf, GRAPH)}
    data = reader(files)
    assert (reader.pairs(data), data.edges.is_directed) == (pairs_of(range(6)), False)
    assert reader.pairs(reader(files | {"edges.csv": "source,target\n0,5\n"})) == [("0", "5")]
    assert "network.gexf" in reader.said


def test_directed_and_undirected_edges_in_one_table(reader):
    edges = "Source,Target,Type\n0,1,Undirected\n1,2,Directed\n"
    data = reader({"nodes.csv": node_table(range(6)), "edges.csv": edges})
    assert data.edges.index.T.tolist() == [[0, 1], [1, 2], [1, 0]]
