import itertools

import numpy as np
import pytest
import torch
from samples import dense, random_edges
from torch.nn import functional

import unsmooth
from unsmooth.errors import InputError
from unsmooth.graph import Graph
from unsmooth.remedies import REMEDIES


def negative_sums(a, z, tau, topology=True):
    n, f = len(a), (functional.cosine_similarity(z[:, None], z[None], dim=2) / tau).exp()
    hamming = torch.cdist(a, a, p=1) * topology
    return ((1 + hamming / n) * f * (1 - a - torch.eye(n))).sum(1), (1 - hamming / n) * f


def node_losses(a, z, tau, topology=True):
    """Equation 5, for each node that has a neighbour."""
    sums, positive = negative_sums(a, z, tau, topology)
    each = -(positive / (positive + sums[:, None])).where(a > 0, 1).log()
    return each.sum(1)[a.sum(1) > 0] / a.sum(1)[a.sum(1) > 0]


def assert_matches(loss, oracle, z):
    ours, exact = z.clone().requires_grad_(), z.cpu().double().requires_grad_()
    got, wanted = loss(ours), oracle(exact)
    (got + wanted.to(got.device)).backward()
    assert got.item() == pytest.approx(wanted.item(), abs=1e-4)
    assert (ours.grad.cpu() - exact.grad).abs().max() < 1e-4 * exact.grad.abs().max()


@pytest.mark.parametrize("tau", [1.0, 0.5, 0.1, 0.01])
@pytest.mark.parametrize("topology", [True, False])
def test_equation_5_on_a_dense_graph(tau, topology, device):
    torch.manual_seed(0)
    edges, z = random_edges(148, 0.3), torch.randn(150, 20)
    a, loss = dense(edges, 150), unsmooth.TGCLLoss(torch.tensor(edges, device=device), 150, tau, topology=topology)
    assert_matches(loss, lambda z: node_losses(a, z, tau, topology).mean(), z.to(device))
    assert abs(node_losses(a, z.double(), tau, True).mean() - node_losses(a, z.double(), tau, False).mean()) > 0.5


def test_it_is_precise_where_neighbours_dwarf_the_negatives():
    torch.manual_seed(0)
    block = torch.arange(40) % 2
    a = (block[:, None] == block).double().fill_diagonal_(0)
    z = (2.0 * block[:, None] - 1) + 0.1 * torch.randn(40, 8)
    got = unsmooth.TGCLLoss(a.nonzero().T, 40, 0.1)(z)
    assert got.item() == pytest.approx(node_losses(a, z.double(), 0.1).mean().item(), rel=1e-3)


def test_direction_repeats_and_loops_are_ignored():
    edges, z = torch.from_numpy(random_edges(20, 0.3)), torch.randn(20, 5)
    one_way = edges[:, edges[0] < edges[1]]
    messy = torch.cat([one_way, one_way[:, :5], torch.tensor([[3], [3]])], 1)
    assert unsmooth.TGCLLoss(messy, 20)(z) == unsmooth.TGCLLoss(edges, 20)(z)


@pytest.mark.parametrize("shuffled", [False, True])
def test_each_graph_of_a_batch_has_its_own_size_and_negatives(shuffled, device):
    torch.manual_seed(0)
    sizes = 30, 1, 110, 25
    a = torch.block_diag(*(dense(random_edges(size, 0.2), size) for size in sizes))
    batch = torch.arange(4).repeat_interleave(torch.tensor(sizes))
    order = torch.randperm(len(a)) if shuffled else torch.arange(len(a))
    a, batch, z = a[order][:, order], batch[order], torch.randn(len(a), 6)

    def oracle(z):
        return torch.cat([node_losses(a[batch == g][:, batch == g], z[batch == g], 0.5) for g in range(4)]).mean()

    assert_matches(unsmooth.TGCLLoss(a.nonzero().T.to(device), len(a), batch=batch.to(device)), oracle, z.to(device))


def test_the_mean_of_the_sampled_sum_over_every_sample_is_exact_even_at_a_hub(monkeypatch):
    edges = np.hstack([random_edges(7, 0.3, 1) + 1, [[0] * 6, range(1, 7)], [range(1, 7), [0] * 6]])
    u = functional.normalize(torch.randn(8, 4))
    contrast, estimates = unsmooth.TGCLLoss(torch.from_numpy(edges), 8)._contrast, []
    for sample in itertools.combinations(range(8), 3):
        monkeypatch.setattr(torch, "randperm", lambda _, sample=sample: torch.tensor(sample))
        estimates.append(contrast.negative_sums(u, 0.5, 3))
    torch.testing.assert_close(
        torch.stack(estimates).mean(0), negative_sums(dense(edges, 8), u.double(), 0.5)[0].float()
    )


def test_sampling_in_a_batch_stays_near_the_exact_loss(device):
    torch.manual_seed(0)
    edges = torch.from_numpy(np.hstack([random_edges(200, 0.05), random_edges(20, 0.2) + 200]))
    batch, z = (torch.arange(220) >= 200).long(), torch.randn(220, 16, device=device)
    sampled, exact = (unsmooth.TGCLLoss(edges, 220, negatives=count, batch=batch) for count in (64, None))
    draws = torch.stack([sampled(z) for _ in range(30)])
    assert draws.std() > 0
    assert draws.mean().item() == pytest.approx(exact(z).item(), abs=0.01)


@pytest.mark.parametrize("negatives", [None, 2])
@pytest.mark.parametrize("chance", [0, 1])
def test_an_edgeless_or_complete_graph_gives_0(chance, negatives):
    z = torch.randn(6, 3, requires_grad=True)
    loss = unsmooth.TGCLLoss(torch.from_numpy(random_edges(6, chance)), 6, negatives=negatives)(z)
    loss.backward()
    assert loss == 0
    assert not z.grad.any()


@pytest.mark.parametrize("value", [0.0, 1e-25, 1.0])
def test_collapsed_states_and_two_hubs_that_split_the_graph_stay_finite(value):
    z = torch.full((6, 3), value, requires_grad=True)
    loss = unsmooth.TGCLLoss(torch.tensor([[0, 0, 0, 1, 1], [1, 2, 3, 4, 5]]), 6, 0.1)(z)
    loss.backward()
    assert 0 < loss < 10
    assert z.grad.isfinite().all()


def test_training_says_which_sum_it_uses():
    small, large = (Graph.from_edges(np.zeros((2, 0), int), nodes) for nodes in (10, 5000))
    assert "exact" in REMEDIES["tgcl"]().notes(None, small)[0]
    assert "256 sampled" in REMEDIES["tgcl"]().notes(None, large)[0]


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"tau": 0}, "tau"),
        ({"negatives": 0}, "negatives"),
        ({"num_nodes": 2}, "node 2"),
        ({"batch": torch.tensor([0, 0, 1])}, "different graphs"),
        ({"batch": torch.tensor([0])}, "each of 3"),
        ({"num_nodes": 4}, r"\[4, width\]"),
    ],
)
def test_bad_arguments(keywords, words):
    with pytest.raises(InputError, match=words):
        unsmooth.TGCLLoss(torch.tensor([[0, 1], [1, 2]]), **{"num_nodes": 3} | keywords)(torch.ones(3, 2))


def test_a_first_call_during_inference_does_not_spoil_training(device):
    edges, z = torch.tensor([[0, 1], [1, 2]]), torch.eye(4, device=device).requires_grad_()
    loss = unsmooth.TGCLLoss(edges, edges.max() + 2, negatives=8.0, batch=np.zeros(4, int))
    with torch.inference_mode():
        before = loss(z).item()
    (after := loss(z)).backward()
    assert after.item() == pytest.approx(before)
    assert z.grad.any()
