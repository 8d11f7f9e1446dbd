"""The numbering of pairs, against plain enumeration."""

from itertools import combinations, permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import random_edges

from unsmooth import links
from unsmooth.features.closeness import adjacency_of
from unsmooth.links import FOLDS, PairSpace, fold_of, row_products


@st.composite
def spaces(draw):
    """A space, and all its pairs in order."""
    kind, nodes = draw(st.sampled_from(["undirected", "directed", "two-sided"])), draw(st.integers(2, 9))
    if kind != "two-sided":
        return PairSpace(kind, nodes), list((combinations if kind == "undirected" else permutations)(range(nodes), 2))
    sides = np.array(draw(st.permutations([0, 1, *draw(st.lists(st.integers(-1, 1), max_size=7))])), np.int8)
    return PairSpace(kind, len(sides), sides), list(product(np.flatnonzero(sides == 0), np.flatnonzero(sides == 1)))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(spaces())
def test_every_pair_has_its_own_number(case):
    space, expected = case
    pairs = space.pairs(np.arange(space.size))
    assert list(map(tuple, pairs.T)) == expected
    assert space.numbers(pairs).tolist() == list(range(len(expected)))
    assert space.holds(pairs).all()
    if space.kind != "directed":
        assert space.numbers(pairs[::-1]).tolist() == list(range(len(expected)))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(spaces(), st.integers(0, 1000))
def test_a_sample_of_all_free_pairs_is_exactly_those(case, seed):
    space, random = case[0], np.random.default_rng(seed)
    barred = np.sort(random.choice(space.size, random.integers(space.size), replace=False))
    free = np.setdiff1d(np.arange(space.size), barred)
    assert sorted(space.numbers(space.sample(len(free), barred, random))) == list(free)
    assert np.isin(space.numbers(space.sample(3 * len(free), barred, random)), free).all()


def test_the_pairs_of_a_million_nodes_do_not_overflow():
    space = PairSpace("directed", 10**6)
    pairs = np.array([[999_999, 5], [999_998, 999_999]], np.int32)
    assert space.numbers(pairs)[0] == space.size - 1 == 10**6 * (10**6 - 1) - 1
    assert space.pairs(space.numbers(pairs)).tolist() == pairs.tolist()


def test_folds_are_even_and_ignore_direction():
    pairs = random_edges(200, 0.5)
    assert (fold_of(pairs) == fold_of(pairs[::-1])).all()
    assert np.bincount(fold_of(pairs)) / pairs.shape[1] == pytest.approx([1 / FOLDS] * FOLDS, abs=0.015)


def test_common_neighbours_in_several_blocks(monkeypatch):
    monkeypatch.setattr(links, "_ENTRIES_AT_A_TIME", 40)
    adjacency, pairs = adjacency_of(random_edges(30, 0.3), 30), np.random.default_rng(0).integers(30, size=(2, 50))
    matrix = adjacency.toarray()
    assert (row_products(adjacency, adjacency, pairs).toarray() == matrix[pairs[0]] * matrix[pairs[1]]).all()
