import networkx as nx
import numpy as np
import pytest

from unsmooth.data.edges import Edges
from unsmooth.features.structure import role_features, structural_features


def edge_index(graph):
    return Edges(index=np.array(graph.edges).T, num_nodes=len(graph)).undirected.index


@pytest.mark.parametrize("named", [False, True])
def test_relabelling_nodes_relabels_the_features(named):
    edges, position = edge_index(nx.gnm_random_graph(50, 70, seed=0)), np.random.default_rng(0).permutation(50)
    names = np.arange(50).astype(str)
    x = structural_features(edges, 50, names if named else None)
    moved = structural_features(position[edges], 50, names[np.argsort(position)] if named else None)
    np.testing.assert_allclose(moved[position], x, atol=1e-4)
    assert (x.shape, x.dtype) == ((50, 64), np.float32)


def test_roles_in_a_star():
    hub, leaf = np.log(5) / 2, np.log(2) / 2
    x = role_features(edge_index(nx.star_graph(4)), 6)
    np.testing.assert_allclose(x[0, :7], [hub, leaf, 0, leaf, leaf, hub, np.log(5)], atol=1e-6)
    np.testing.assert_allclose(x[1, :7], [leaf, hub, 0, hub, hub, leaf, np.log(1.25)], atol=1e-6)
    assert x[5].tolist() == [0] * 7 + [1] + [0] * 8


def test_one_node_of_each_community_is_enough_to_find_the_rest():
    graph = nx.planted_partition_graph(4, 30, 0.4, 0.005, seed=0)
    x = structural_features(edge_index(graph), 120, map(str, range(120)))[:, 16:]
    assert np.mean((x @ x[::30].T).argmax(axis=1) == np.arange(120) // 30) > 0.95
