import math
import tracemalloc

import networkx as nx
import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from unsmooth import measures as m
from unsmooth.errors import InputError
from unsmooth.measures import cosine, euclidean

NODES = 300
GRAPH = nx.disjoint_union(nx.watts_strogatz_graph(NODES - 10, 4, 0.05, seed=0), nx.path_graph(10))
EDGES = torch.tensor(list(GRAPH.to_directed().edges)).T
HOPS = nx.floyd_warshall_numpy(GRAPH)
LABELS = np.arange(NODES) // 110
DISTINCT = ~np.eye(NODES, dtype=bool)
SCALE_FREE = {
    "col_diff": m.col_diff,
    "mad": m.mad,
    "mad_gap": lambda h: m.mad_gap(h, EDGES),
    "symmetric": lambda h: m.dirichlet_energy(h, EDGES),
    "plain": lambda h: m.dirichlet_energy(h, EDGES, kind="plain"),
    "effective_rank": m.effective_rank,
    "group_distance_ratio": lambda h: m.group_distance_ratio(h, LABELS),
    "dead_units": m.dead_units,
}
EVERY = {**SCALE_FREE, "row_diff": m.row_diff, "signal": m.signal}


@pytest.fixture
def h():
    state = np.random.default_rng(0).normal(size=(NODES, 8)) + np.linspace(0, 3, NODES)[:, None]
    state[:, 2] = 0
    return state


def test_euclidean_measures(h):
    distances, same = cdist(h, h), LABELS[:, None] == LABELS
    columns = h.T / np.maximum(np.abs(h).sum(0), 1e-300)[:, None]
    assert m.row_diff(h) == pytest.approx(distances.mean(), rel=1e-12)
    assert m.row_diff(h * 1e-6 + 100) == pytest.approx(distances.mean() * 1e-6)
    assert m.col_diff(h) == pytest.approx(cdist(columns, columns).mean(), rel=1e-12)
    assert m.group_distance_ratio(h, LABELS) == pytest.approx(
        distances[~same].mean() / distances[same & DISTINCT].mean()
    )


def test_group_distance_ratio_at_its_landmarks(h):
    noise = np.random.default_rng(1).normal(size=(NODES, 16))
    assert m.group_distance_ratio(noise, LABELS) == pytest.approx(1, abs=0.01)
    assert m.group_distance_ratio(np.eye(3)[LABELS], LABELS) == pytest.approx(1e6)
    assert m.group_distance_ratio(h, np.where(LABELS == 2, -1, LABELS)) == m.group_distance_ratio(h[:220], LABELS[:220])
    assert math.isnan(m.group_distance_ratio(h, np.zeros(NODES)))


def test_cosine_measures(h):
    h[1] = h[0]
    distances, near, far = cdist(h, h, "cosine"), (HOPS <= 3) & DISTINCT, HOPS >= 8
    assert m.mad(h) == pytest.approx(distances[DISTINCT].mean(), rel=1e-12)
    assert m.mad_gap(h, EDGES) == pytest.approx(distances[far].mean() - distances[near].mean())
    within = distances[far & np.isfinite(HOPS)].mean() - distances[near].mean()
    assert m.mad_gap(h, EDGES, torch.arange(NODES) // (NODES - 10)) == pytest.approx(within)
    assert math.isnan(m.mad_gap(h[:3], torch.tensor([[0, 1], [1, 2]])))
    assert m.mad(torch.tensor([[0.0, 0], [0, 0], [3, 4]])) == pytest.approx(2 / 3)


@pytest.mark.parametrize("weighted", [False, True])
def test_dirichlet_energy(h, weighted):
    weight = EDGES.sum(0) / 100.0 if weighted else None
    a = np.zeros((NODES, NODES))
    a[*EDGES] = weight if weighted else 1
    root = np.sqrt(a.sum(1) + 1)
    symmetric, plain = np.eye(NODES) - (a + np.eye(NODES)) / np.outer(root, root), np.diag(a.sum(1)) - a
    for kind, matrix in {"symmetric": symmetric, "plain": plain}.items():
        expected = np.trace(h.T @ matrix @ h) / (h**2).sum()
        assert m.dirichlet_energy(h, EDGES, weight, kind=kind) == pytest.approx(expected)
    assert m.dirichlet_energy(np.outer(root, h[0]), EDGES, weight) == pytest.approx(0, abs=1e-14)


def test_loops_repeats_and_direction_do_not_change_the_graph(h):
    untidy = torch.cat([EDGES[:, EDGES[0] < EDGES[1]].repeat(1, 2), torch.tensor([[5], [5]])], dim=1)
    assert m.dirichlet_energy(h, untidy) == pytest.approx(m.dirichlet_energy(h, EDGES))


def test_rank_signal_and_dead_units():
    state = torch.diag(torch.tensor([2.0, -1, 1, 0], dtype=torch.bfloat16))
    assert m.effective_rank(state) == pytest.approx(2**1.5)
    assert m.signal(state) == pytest.approx(math.sqrt(6 / 16))
    assert m.dead_units(state) == 0.25


def test_gradient_norm():
    first, unused = torch.tensor([[3.0, 4.0]], requires_grad=True), torch.ones(1, requires_grad=True)
    second = 1e-30 * first
    norms = m.gradient_norm((second * torch.tensor([6, 8])).sum(), [first, second, unused])
    assert norms == pytest.approx([1e-29, 10, 0], rel=1e-6, abs=0)
    assert first.grad is None


@pytest.mark.parametrize("name", SCALE_FREE)
def test_scale_changes_nothing(h, name):
    state = torch.from_numpy(h).float()
    for scale in (1e-6, 1e-30, 1e30):
        assert SCALE_FREE[name](state * scale) == pytest.approx(SCALE_FREE[name](state), rel=1e-5)


def test_collapsed_zero_and_overflowed_states(h):
    collapsed = {name: measure(np.tile(h[0], (NODES, 1))) for name, measure in EVERY.items()}
    zero = {name: measure(h * 0) for name, measure in EVERY.items()}
    assert np.isfinite(list(collapsed.values())).all()
    assert [collapsed[name] for name in ("row_diff", "mad", "mad_gap", "plain")] == pytest.approx([0] * 4, abs=1e-12)
    assert [collapsed["effective_rank"], collapsed["group_distance_ratio"]] == pytest.approx([1, 1])
    assert zero == pytest.approx(dict.fromkeys(EVERY, 0) | {"dead_units": 1, "group_distance_ratio": 1})
    h[0, 0] = math.inf
    assert np.isnan([measure(h) for measure in EVERY.values()]).all()


def test_samples_repeat_and_are_close(h, monkeypatch):
    names = ("row_diff", "mad_gap", "group_distance_ratio")
    exact = [EVERY[name](h) for name in names]
    monkeypatch.setattr(euclidean, "MOST_ROWS", 200)
    monkeypatch.setattr(cosine, "MOST_PAIRS", 200 * NODES)
    sampled = [EVERY[name](h) for name in names]
    assert sampled == [EVERY[name](h) for name in names] != exact
    assert sampled == pytest.approx(exact, rel=0.1)


def test_a_large_graph_needs_no_square_matrix():
    nodes = np.arange(100_000)
    angle = 2 * np.pi * nodes / len(nodes)
    circle, ring = np.column_stack([np.cos(angle), np.sin(angle)]), np.stack([nodes, np.roll(nodes, 1)])
    tracemalloc.start()
    found = m.row_diff(circle), m.mad(circle), m.mad_gap(circle, ring)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == pytest.approx((4 / np.pi, 1, 1), rel=0.01)
    assert peak < 100e6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda h: m.mad(h[0]), r"\[nodes, width\]"),
        (lambda h: m.row_diff(h[:0]), "at least one of each"),
        (lambda h: m.dirichlet_energy(h[:5], EDGES), "the state has 5 rows"),
        (lambda h: m.dirichlet_energy(h, EDGES.T), r"\[2, edges\]"),
        (lambda h: m.dirichlet_energy(h, EDGES, -EDGES[0]), "none negative"),
        (lambda h: m.dirichlet_energy(h, EDGES, kind="symetric"), "Did you mean 'symmetric'"),
        (lambda h: m.group_distance_ratio(h, LABELS[:7]), "7 labels"),
        (lambda h: m.mad_gap(h, EDGES, near=8), "near < far"),
    ],
)
def test_bad_input(h, call, message):
    with pytest.raises(InputError, match=message):
        call(h)
