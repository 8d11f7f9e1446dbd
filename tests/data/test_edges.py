from collections import defaultdict

import numpy as np

from unsmooth.data.edges import undirected


def test_against_a_dictionary_of_pairs():
    rng = np.random.default_rng(0)
    (source, target), weight = rng.integers(12, size=(2, 100)), rng.random(100)
    listed = defaultdict(list)
    for u, v, w in zip(source, target, weight, strict=True):
        if u != v:
            listed[u, v].append(w)
            listed[v, u].append(w)
    means = np.array([np.mean(listed[pair]) for pair in sorted(listed)])

    edges = undirected(source, target, 12, weight, attr=np.column_stack([weight, -weight]))
    assert list(map(tuple, edges.edge_index.T)) == sorted(listed)
    np.testing.assert_allclose(edges.weight, means, rtol=1e-6)
    np.testing.assert_allclose(edges.attr, np.column_stack([means, -means]), rtol=1e-6)
    assert (edges.loops, edges.repeats) == (sum(source == target), sum(source != target) - len(listed) // 2)


def test_no_edges():
    edges = undirected([1], [1], 2, weight=[3.0])
    assert (edges.edge_index.shape, edges.weight.shape, edges.loops) == ((2, 0), (0,), 1)
