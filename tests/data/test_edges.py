from collections import defaultdict

import numpy as np

from unsmooth.data.edges import Edges


def test_against_a_dictionary_of_pairs():
    rng = np.random.default_rng(0)
    (source, target), weight = rng.integers(12, size=(2, 100)), rng.random(100)
    listed = defaultdict(list)
    for u, v, w in zip(source, target, weight, strict=True):
        if u != v:
            listed[u, v].append(w)
            listed[v, u].append(w)
    means = np.array([np.mean(listed[pair]) for pair in sorted(listed)])

    edges = Edges(
        index=np.stack([source, target]), num_nodes=12, weight=weight, attr=np.column_stack([weight, -weight])
    )
    assert list(map(tuple, edges.undirected.index.T)) == sorted(listed)
    np.testing.assert_allclose(edges.undirected.weight, means, rtol=1e-6)
    np.testing.assert_allclose(edges.undirected.attr, np.column_stack([means, -means]), rtol=1e-6)
    assert (edges.loops, edges.repeats) == (sum(source == target), sum(source != target) - len(listed) // 2)


def test_no_edges():
    edges = Edges(index=np.array([[1], [1]]), num_nodes=2, weight=np.array([3.0]))
    assert (edges.undirected.index.shape, edges.undirected.weight.shape, edges.loops) == ((2, 0), (0,), 1)
