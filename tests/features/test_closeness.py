"""Measures of closeness, against dense matrices and NetworkX."""

import networkx as nx
import numpy as np
import pytest
from samples import random_edges

from unsmooth.features import closeness

NODES = 40
EDGES = random_edges(NODES, 0.08)
ADJACENCY = closeness.adjacency_of(EDGES, NODES)
PAIRS = np.stack(np.triu_indices(NODES, 1))
GRAPH = nx.from_scipy_sparse_array(ADJACENCY)
INVERSE = 1 / np.maximum(closeness.degrees(ADJACENCY), 1)


def test_resource_allocation():
    expected = [score for *_, score in nx.resource_allocation_index(GRAPH, PAIRS.T.tolist())]
    assert closeness.overlap(ADJACENCY, PAIRS, INVERSE, 2) == pytest.approx(expected)


def test_paths_of_three_hops():
    matrix, pairs = ADJACENCY.toarray(), PAIRS[::-1]
    expected = (matrix * INVERSE) @ (matrix * INVERSE) @ matrix
    assert closeness.overlap(ADJACENCY, pairs, INVERSE, 3) == pytest.approx(expected[*pairs], abs=1e-6)


def test_walks_are_powers_of_the_transition_matrix_until_they_are_cut():
    transition, starts = ADJACENCY.toarray() * INVERSE[:, None], np.arange(NODES)
    whole, cut = (closeness.random_walks(ADJACENCY, starts, 4, entries) for entries in (10**9, 10))
    for steps, walk in enumerate(whole, 1):
        assert walk.toarray() == pytest.approx(np.linalg.matrix_power(transition, steps), abs=1e-6)
    assert np.diff(cut[-1].indptr).max() <= 10 < np.diff(whole[-1].indptr).max()


def test_the_bounds_hold_the_distance():
    _, connected, lower, upper = closeness.distance_bounds(ADJACENCY, PAIRS).T
    hops = nx.floyd_warshall_numpy(GRAPH)[*PAIRS]
    bounded = ~np.isnan(lower)
    assert (connected == np.isfinite(hops)).all()
    assert bounded.mean() > 0.7
    assert ((lower <= hops) & (hops <= upper))[bounded].all()


@pytest.mark.parametrize("measure", [closeness.walk_meetings, closeness.spectral_closeness, closeness.distance_bounds])
def test_the_order_of_a_pair_does_not_matter(measure):
    np.testing.assert_allclose(measure(ADJACENCY, PAIRS), measure(ADJACENCY, PAIRS[::-1]), atol=1e-6)
