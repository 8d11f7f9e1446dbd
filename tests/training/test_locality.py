from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import graph_of, node_data, with_edges
from scipy import sparse
from torch_geometric.data import Data

import unsmooth
from unsmooth.batches import Inputs
from unsmooth.training import locality

NODES, SIZE = 600, 30


@pytest.fixture
def small_cache(monkeypatch):
    monkeypatch.setattr(locality, "LEAST_NODES", NODES)
    monkeypatch.setattr(locality, "_NEAR", SIZE)


def with_communities(ids):
    """Nine edges in ten stay within a community. The edges are one-way, with weights and features."""
    random = np.random.default_rng(0)
    source = random.integers(NODES, size=6 * NODES)
    inside = source // SIZE * SIZE + random.integers(SIZE, size=len(source))
    target = np.where(random.random(len(source)) < 0.9, inside, random.integers(NODES, size=len(source)))
    weight, attr = random.uniform(0.5, 2, len(source)).astype("f4"), random.normal(size=(len(source), 2)).astype("f4")
    return with_edges(node_data(nodes=NODES), ids[np.stack([source, target])], weight=weight, attr=attr)


SHUFFLED = with_communities(np.random.default_rng(1).permutation(NODES))


def test_neighbours_are_brought_together_unless_they_already_are(small_cache):
    def share_near(inputs):
        source, target = inputs.graph.edge_index
        return ((source - target).abs() < SIZE).float().mean()

    shuffled, ordered = (
        Inputs(torch.ones(NODES, 1), graph_of(d)) for d in (SHUFFLED, with_communities(np.arange(NODES)))
    )
    assert share_near(shuffled) < 0.15
    assert share_near(locality.localised(shuffled)) > 0.75
    assert locality.localised(ordered) is ordered


@pytest.mark.parametrize(
    ("data", "method", "backbone", "settings"),
    [
        (SHUFFLED, "labels+dsgnn+tgcl", "gin", {"direction": "keep"}),
        (replace(SHUFFLED, x=sparse.csr_array(SHUFFLED.x.clip(min=0.7) - 0.7)), "consistency", "gcn", {}),
    ],
)
def test_renumbering_changes_no_result(data, method, backbone, settings, request, monkeypatch):
    def train():
        return unsmooth.train(data, method=method, backbone=backbone, dropout=0, epochs=3, progress=False, **settings)

    plain, orders, find = train(), [], locality._by_community
    request.getfixturevalue("small_cache")
    monkeypatch.setattr(locality, "_by_community", lambda pattern: orders.append(find(pattern)) or orders[0])
    renumbered = train()
    assert len(orders) == 1
    for loss in ("train_loss", "val_loss"):
        assert renumbered.history[loss] == pytest.approx(plain.history[loss], rel=1e-3)
    np.testing.assert_allclose(renumbered.model.logits(data), plain.model.logits(data), atol=0.02)


@pytest.mark.filterwarnings("ignore::unsmooth.InputWarning")
def test_a_link_task_keeps_the_numbers_that_its_pairs_name(request):
    data = unsmooth.load(Data(x=torch.tensor(SHUFFLED.x), edge_index=torch.tensor(SHUFFLED.edges.index)), task="link")
    plain = unsmooth.train(data, epochs=2, progress=False)
    request.getfixturevalue("small_cache")
    assert unsmooth.train(data, epochs=2, progress=False).history == plain.history
