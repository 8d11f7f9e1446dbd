import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from scipy.special import gammaln
from torch import Tensor, nn
from torch.nn import functional

from unsmooth.batches import Penalty
from unsmooth.csr import Pattern, edge_arrays
from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.fields import setting
from unsmooth.graph import Graph
from unsmooth.index import offsets, ranges, take, upload
from unsmooth.kernels.aggregate import edge_dot
from unsmooth.kernels.contrast import common_neighbours, negative_sum
from unsmooth.remedies.remedy import Remedy

LARGEST_EXACT, SAMPLES = 4096, 256
_LEAST_TAU, _LEAST_SINGLE_TAU = 0.002, 0.02  # exp(1 / τ) must fit a float64, or a float32.


@dataclass(frozen=True, kw_only=True)
class TGCL(Remedy):
    """Topology-guided contrastive loss: draw neighbours' last states together, and push all others apart.

    The loss is the task's plus α times `TGCLLoss`. The paper gives neither α nor τ.
    """

    name = "tgcl"
    source = "Tackling Oversmoothing of GNNs with Contrastive Learning"
    # A cosine's gradient grows as the state shrinks. Without this gain, it drowns the task's in a deep stack.
    node_defaults = {"gain": math.sqrt(2), "lr": 0.005, "dropout": 0.3, "weight_decay": 0.0}

    alpha: float = setting(0.1, "The weight α of the contrastive loss.")
    tau: float = setting(0.5, "The temperature τ of the contrastive loss.", least=_LEAST_TAU)
    negatives: int | Literal["auto", "all"] = setting(
        "auto",
        f"The number of sampled negatives. auto takes all up to {LARGEST_EXACT:,} nodes, and {SAMPLES} beyond.",
        least=1,
    )
    topology: bool = setting(True, "Weigh pairs by their Hamming distance. With false, σ = γ = 1.")

    def notes(self, data: Dataset, graph: Graph) -> list[str]:
        samples = self._samples(graph)
        return [f"tgcl estimates its sum from {samples} sampled negatives." if samples else "tgcl uses its exact sum."]

    def penalty(self, graph: Graph) -> Penalty:
        contrast = Contrast(graph.adjacency.pattern, graph.ptr, self.topology)
        return lambda state: self.alpha * contrast(state, self.tau, self._samples(graph))

    def _samples(self, graph: Graph) -> int | None:
        if self.negatives == "auto":
            return SAMPLES if np.diff(graph.ptr).max() > LARGEST_EXACT else None
        return None if self.negatives == "all" else self.negatives


class TGCLLoss(nn.Module):
    """Equation 5 of "Tackling Oversmoothing of GNNs with Contrastive Learning", in memory linear in nodes and edges.

    With degrees d, c_ik common neighbours and the Hamming distance h_ik = d_i + d_k − 2 c_ik:

        σ_ij = 1 − h_ij / n        γ_ik = 1 + h_ik / n        f_ik = exp(cos(z_i, z_k) / τ)
        S_i = Σ γ_ik f_ik   over every k ≠ i that is not a neighbour of i
        L = mean over nodes i with a neighbour of (mean over its neighbours j of −log(σ_ij f_ij / (σ_ij f_ij + S_i)))

    A σ of 0, which would make L infinite, counts as 1 / 2n. An edgeless or complete graph gives 0.

    Args:
        edge_index: [2, edges]. Direction, repeats and loops are ignored.
        num_nodes: The rows of `z`.
        tau: τ.
        negatives: None for the exact S. An int draws that many nodes of each graph at every call, for an unbiased
            estimate of S.
        batch: [nodes], the graph of each node. n and the negatives are then each graph's own.
        topology: With False, σ = γ = 1.
    """

    def __init__(
        self,
        edge_index: Tensor,
        num_nodes: int,
        tau: float = 0.5,
        negatives: int | None = None,
        batch: Tensor | None = None,
        *,
        topology: bool = True,
    ) -> None:
        super().__init__()
        if not tau >= _LEAST_TAU:
            raise InputError(f"tau must be at least {_LEAST_TAU}, not {tau}.")
        if negatives is not None and negatives < 1:
            raise InputError(f"negatives must be at least 1, or None for the exact loss, not {negatives}.")
        num_nodes, negatives = int(num_nodes), negatives and int(negatives)
        owner = np.zeros(num_nodes, int) if batch is None else torch.as_tensor(batch).cpu().numpy()
        if owner.shape != (num_nodes,):
            raise InputError(
                f"batch must name a graph for each of {num_nodes} nodes; its shape is {list(owner.shape)}."
            )
        given, _ = Pattern.of(*edge_arrays(edge_index), (num_nodes, num_nodes))
        if (owner[given.rows] != owner[given.indices]).any():
            raise InputError("An edge joins nodes that batch puts in different graphs.")
        self.tau, self.negatives, self.num_nodes = tau, negatives, num_nodes
        self._order = np.argsort(owner, kind="stable") if (np.diff(owner) < 0).any() else None
        ptr = offsets(np.unique(owner, return_counts=True)[1])
        self._contrast = Contrast(_undirected(given, self._order), ptr, topology)

    def forward(self, z: Tensor) -> Tensor:
        """The loss, a scalar, of the states `z` [nodes, width]."""
        if z.ndim != 2 or len(z) != self.num_nodes:
            raise InputError(f"z must have shape [{self.num_nodes}, width], and it has {list(z.shape)}.")
        return self._contrast(z if self._order is None else take(z, self._order), self.tau, self.negatives)


class Contrast:
    """The loss on a symmetric, sorted pattern without loops, whose graphs start at `ptr`."""

    def __init__(self, neighbours: Pattern, ptr: np.ndarray, topology: bool) -> None:
        self.neighbours, self.ptr, self.topology = neighbours, ptr, topology
        self.size = np.repeat(np.diff(ptr), np.diff(ptr))
        degree, rows = neighbours.counts, neighbours.rows
        self.shares = torch.from_numpy(1 / (degree[rows] * np.count_nonzero(degree)))
        hamming = degree[rows] + degree[neighbours.indices] - 2 * common_neighbours(neighbours) if topology else 0
        self.log_sigma = torch.from_numpy(np.log(np.maximum(self.size[rows] - hamming, 0.5) / self.size[rows]))

    def __call__(self, z: Tensor, tau: float, samples: int | None) -> Tensor:
        if not len(self.shares):
            return z.sum() * 0
        u = unit_rows(z.double() if tau < _LEAST_SINGLE_TAU else z if z.itemsize >= 4 else z.float())
        with torch.autocast(z.device.type, enabled=False):
            sums = self.negative_sums(u, tau, samples)
        with torch.inference_mode(False):
            self.shares, self.log_sigma = upload(self.shares, u.device), upload(self.log_sigma, u.device)
        empty = sums == 0
        log_sums = sums.masked_fill(empty, 1).log().masked_fill(empty, -torch.inf)
        rows = self.neighbours.tensors(u.device)[1]
        odds = log_sums.index_select(0, rows) - self.log_sigma.to(u) - edge_dot(self.neighbours, u, u) / tau
        return (functional.softplus(odds) * self.shares.to(u)).sum().to(z.dtype)

    def negative_sums(self, u: Tensor, tau: float, samples: int | None) -> Tensor:
        """S, or its estimate from one sample of each graph that all its nodes share, so that tiles still serve."""
        sizes = np.diff(self.ptr)
        if samples is None or samples >= sizes.max():
            return negative_sum(self.neighbours, self.ptr, u, tau, self.topology)
        shuffled = torch.randperm(len(u)).numpy()
        if len(sizes) > 1:
            shuffled = shuffled[np.argsort(np.searchsorted(self.ptr, shuffled, side="right"), kind="stable")]
        chosen = np.sort(shuffled[ranges(self.ptr[:-1], self.ptr[:-1] + np.minimum(sizes, samples))])
        sums = negative_sum(self.neighbours, self.ptr, u, tau, self.topology, chosen)
        return sums * upload(self._scale(chosen, samples), sums.device, sums.dtype)

    def _scale(self, chosen: np.ndarray, samples: int) -> np.ndarray:
        """Non-neighbours over sampled non-neighbours, and for a hub also over the chance that any is sampled."""
        pattern, drawn = self.neighbours, np.minimum(self.size, samples)
        barred = pattern.counts + 1
        beside = pattern.indices[ranges(pattern.indptr[chosen], pattern.indptr[chosen + 1])]
        usable = drawn - np.bincount(np.concatenate([chosen, beside]), minlength=len(drawn))
        scale = (self.size - barred) / np.maximum(usable, 1)
        hubs = (barred >= drawn) & (barred < self.size)
        b, n, m = barred[hubs], self.size[hubs], drawn[hubs]
        scale[hubs] /= -np.expm1(gammaln(b + 1) - gammaln(b - m + 1) - gammaln(n + 1) + gammaln(n - m + 1))
        return scale


def unit_rows(z: Tensor) -> Tensor:
    """A row of zeros has no direction: it stays zero and gets no gradient."""
    norms = torch.linalg.vector_norm(z, dim=1, keepdim=True)
    return z * (norms.sign() / norms.clamp_min(1e-12))


def _undirected(given: Pattern, order: np.ndarray | None) -> Pattern:
    links = given.scipy(np.ones(len(given.indices), bool))
    links = links if order is None else links[order][:, order]
    both = (links + links.T).tocoo()
    both.sum_duplicates()
    return Pattern.of(both.row[both.row != both.col], both.col[both.row != both.col], given.shape)[0]
