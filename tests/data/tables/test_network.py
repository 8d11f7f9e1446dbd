"""Ids, edges, sparse listings and sets of graphs."""

import json

import networkx as nx
import numpy as np
import pytest

NODES = "id,size,label\n1,0.5,a\n2,1.5,b\n3,2.5,a\n"
PATH = "source,target\n1,2\n2,3\n"


@pytest.mark.parametrize(
    "edges",
    [
        "kind,To,From\nx,2,1\nx,3,2\n",
        "edge id,source_node,target_node\n7,1,2\n8,2,3\n",
        "year,protein1,protein2\n2001,1,2\n2002,2,3\n",
        ",0,1\n0,1,2\n1,2,3\n",
        ":START_ID,:END_ID,:TYPE\n1,2,KNOWS\n2,3,KNOWS\n",
        "# Directed graph\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n",
        "1.000000000000000000e+00 2.000000000000000000e+00\n2.000000000000000000e+00 3.000000000000000000e+00\n",
        "source,target\n1,2.0\n2.00,1\n3,3\n3,2\n2,\n",
    ],
)
def test_edge_tables_of_other_tools(reader, edges):
    data = reader({"nodes.csv": NODES, "edges.csv": edges})
    assert (reader.pairs(data), data.num_nodes, data.edges.undirected.weight) == ([("1", "2"), ("2", "3")], 3, None)


def test_edges_stay_as_they_are_listed(reader):
    edges = reader({"nodes.csv": NODES, "edges.csv": "source,target,weight\n3,1,1\n3,1,2\n2,2,3\n1,3,4\n"}).edges
    assert (edges.index.tolist(), edges.weight.tolist()) == ([[2, 2, 1, 0], [0, 0, 1, 2]], [1, 2, 3, 4])


@pytest.mark.parametrize(("kind", "expected"), [(nx.DiGraph, [[0, 1], [1, 1]]), (nx.Graph, [[0, 1, 1], [1, 1, 0]])])
def test_an_undirected_source_gives_both_directions(reader, kind, expected):
    graph = kind([(0, 1), (1, 1)])
    nx.set_node_attributes(graph, {0: "a", 1: "b"}, "label")
    data = reader(graph)
    assert (data.edges.index.tolist(), data.facts.repeated_edges) == (expected, 0)


def test_ids_are_never_numbers(reader):
    ids = ["7", "007", "7.0", "NA", "9007199254740993", "9007199254740992"]
    nodes = "id,label\n" + "".join(f"{name},{'ab'[at % 2]}\n" for at, name in enumerate(ids))
    data = reader({"nodes.csv": nodes, "edges.csv": "source,target\n007,7.0\nNA,9007199254740993\n07,7\n"})
    assert reader.pairs(data) == [("007", "7.0"), ("07", "7"), ("9007199254740993", "NA")]
    assert "'07' is not '7'" in reader.said


def test_the_listing_follows_the_input_rows(reader):
    nodes = "id,size,label\n2,1.5,b\n,9,a\n1,0.5,a\n2,1.50,b\n"
    data = reader({"nodes.csv": nodes, "edges.csv": "source,target\n1,9.0\n8,2\n9,2\n"})
    assert (list(data.listing.ids), data.listing.rows.tolist()) == (["2", "", "1", "2", "8", "9"], [0, -1, 1, 0, 2, 3])
    assert (data.listing.reasons, data.facts.skipped) == ({1: "no id"}, 1)
    assert (data.x[:, 0].tolist(), data.unknown[:, 0].tolist()) == ([1, -1, 0, 0], [False, False, True, True])


def test_the_id_column_is_the_one_that_the_edges_use(reader):
    nodes = ",code,label\n0,2,a\n1,1,b\n2,0,a\n"
    assert reader({"nodes.csv": nodes, "edges.csv": "source,target\n2,1\n"}).edges.undirected.index.tolist() == [
        [0, 1],
        [1, 0],
    ]
    nodes = "id,gene,label\n1,TP53,a\n2,MYC,b\n"
    assert reader({"nodes.csv": nodes, "edges.csv": "source,target\nMYC,TP53\n"}).listing.id_name == "gene"
    data = reader({"nodes.csv": "size,label\n0.5,1\n1.5,2\n2.5,1\n", "edges.csv": PATH})
    assert (list(data.listing.ids), data.x.shape) == (["1", "2", "3"], (3, 1))
    assert "counted from 1" in reader.said


def test_weights_and_edge_features(reader):
    files = {"nodes.csv": NODES, "edges.csv": "source,target,calls,kind\n1,2,1,x\n2,1,3,x\n2,3,,y\n"}
    assert reader(files).edges.undirected.weight is None
    assert "not used: 'calls'." in reader.said
    data = reader(files, weight_column="calls", use="kind")
    assert (data.edges.undirected.weight.tolist(), data.edges.undirected.attr.tolist()) == (
        [2, 2, 1, 1],
        [[1, 0], [1, 0], [0, 1], [0, 1]],
    )


@pytest.mark.parametrize(
    ("files", "mentions"),
    [
        ({"nodes.csv": NODES + "2,1.5,a\n"}, ["nodes.csv", "lines 3 and 5", "'label'"]),
        ({"edges.csv": "source,target\n01,02\n"}, ["edges.csv", "nodes.csv", "'01' is not '1'"]),
        ({"edges.csv": "1 2 0.5\n2 3 -1\n"}, ["edges.csv", "line 2", "'-1'", "--weight-column"]),
        ({"edges.csv": "0,1,0,0,1\n" * 5}, ["adjacency matrix"]),
        ({"more_nodes.csv": NODES}, ["more_nodes.csv", "--nodes"]),
        ({"labels.csv": "id,label\n1,b\n"}, ["labels.csv", "line 2", "disagrees"]),
        ({"features.json": '{"x": [1]}'}, ["features.json", "'x'"]),
        ({"features.json": '{"1": [1], "1": [2]}'}, ["features.json", "twice"]),
        ({"features.csv": "id,feature,value\n1,w,1\n1,w,2\n"}, ["features.csv", "two values"]),
    ],
)
def test_refusals(reader, files, mentions):
    message = reader.refusal({"nodes.csv": NODES, "edges.csv": PATH} | files)
    assert [word for word in mentions if word not in message] == []


@pytest.mark.parametrize(
    ("name", "content", "x"),
    [
        ("features.json", json.dumps({"2": [10], "1": [2, 10, 2]}), [[1, 1], [0, 1]]),
        ("features.json", json.dumps({"1": {"a": 2, "b": -1}, "2": {"b": 4}}), [[1, -0.25], [0, 1]]),
        ("features.json", json.dumps({"1": [0.5, 1], "2": [0.25, 0]}), [[1, 1], [0.5, 0]]),
        ("features.csv", "node_id,feature_id,value\n2,b,4\n1,a,2\n1,b,1\n", [[1, 0.25], [0, 1]]),
        ("features.txt", "1 5\n1 6\n2 6\n", [[1, 1], [0, 1]]),
        ("features.csv", "id,p,q\n2,0,1\n1,1,1\n", [[1, 1], [0, 1]]),
    ],
)
def test_features_in_a_file_of_their_own(reader, name, content, x):
    data = reader({"labels.csv": "id,label\n1,a\n2,b\n3,a\n", "edges.csv": PATH, name: content})
    assert (data.x.tolist(), data.unknown.tolist()) == ([*x, [0, 0]], [[False], [False], [True]])


def test_labels_in_a_file_of_their_own(reader):
    data = reader({"nodes.csv": "id,size\n1,1\n2,2\n3,4\n", "labels.csv": "node,y\n3,b\n1,a\n", "edges.csv": PATH})
    np.testing.assert_array_equal(data.y[:, 0], [0, np.nan, 1])


GRAPH_SETS = {
    "ids within each graph": {
        "nodes.csv": "graph,id,on\ng1,0,1\ng2,0,0\ng1,1,0\ng2,1,1\ng2,2,1\n",
        "edges.csv": "graph,source,target\ng2,0,2\ng1,0,1\n",
        "graphs.csv": "id,label\ng1,b\ng2,a\n",
    },
    "labels on the nodes": {
        "nodes.csv": "graph_id,id,on,label\ng1,p,1,b\ng2,r,0,a\ng1,q,0,\ng2,s,1,a\ng2,t,1,a\n",
        "edges.csv": "source,target\nr,t\np,q\n",
    },
}


@pytest.mark.parametrize("layout", GRAPH_SETS)
def test_sets_of_graphs(reader, layout):
    files = GRAPH_SETS[layout]
    data = reader(files)
    assert (str(data.task), data.ptr.tolist(), data.y.tolist()) == ("graph-classification", [0, 2, 5], [[1], [0]])
    assert (data.x[:, 0].tolist(), data.edges.undirected.index.tolist()) == (
        [1, 0, 0, 1, 1],
        [[0, 1, 2, 4], [1, 0, 4, 2]],
    )
    again = reader({name: files[name] for name in ("nodes.csv", "edges.csv")}, like=data)
    assert (again.x.tolist(), list(again.listing.ids)) == (data.x.tolist(), ["g1", "g2"])


def test_graphs_without_nodes_and_nodes_without_rows(reader):
    files = {"graphs.csv": "id,label\ng2,a\ng9,a\ng1,b\n", "edges.csv": "graph,source,target\ng1,0,5\ng2,0,1\n"}
    data = reader(GRAPH_SETS["ids within each graph"] | files)
    assert (data.ptr.tolist(), data.listing.rows.tolist()) == ([0, 3, 6], [1, -1, 0])
    assert (data.listing.reasons, np.flatnonzero(data.unknown).tolist()) == ({1: "no nodes"}, [2])


def test_sparse_features_follow_their_nodes_into_graphs(reader):
    data = reader(GRAPH_SETS["labels on the nodes"] | {"features.json": '{"r": {"w": 2}, "q": {"w": 4}}'})
    assert (data.x[:, 1].tolist(), data.unknown[:, 1].tolist()) == ([0, 1, 0.5, 0, 0], [True, False, False, True, True])


def test_an_edge_between_graphs_is_refused(reader):
    assert "line 2" in reader.refusal(GRAPH_SETS["labels on the nodes"] | {"edges.csv": "source,target\np,r\n"})


def test_labels_that_vary_within_a_graph_make_a_node_task(reader):
    files = {"nodes.csv": "graph,id,label\ng,0,a\ng,1,b\nh,0,a\nh,1,a\n", "edges.csv": "graph,u,v\ng,0,1\nh,0,1\n"}
    data = reader(files)
    assert (data.task.level.name, reader.pairs(data)) == ("node", [("g / 0", "g / 1"), ("h / 0", "h / 1")])
