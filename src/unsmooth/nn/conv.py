"""PyG's most used convolutions on the fused kernels.

They are subclasses, so arguments, initialisation and `state_dict` are PyG's. Whatever the kernels do not cover runs
PyG's own forward pass, for which PyG reads the `propagate_type` comments.
"""

from collections.abc import Callable, Hashable
from typing import Any

import torch
import torch_geometric.nn as pyg
from torch import Tensor
from torch.nn import functional
from torch.utils.weak import WeakIdKeyDictionary
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.typing import OptPairTensor, OptTensor  # noqa: F401 (named in those comments)
from torch_geometric.utils import add_self_loops, remove_self_loops

from unsmooth.csr import Pattern, Sparse, edge_arrays
from unsmooth.kernels import gpu
from unsmooth.kernels.aggregate import aggregate
from unsmooth.kernels.attention import attend
from unsmooth.kernels.launch import fused
from unsmooth.kernels.linear import linear

_HOOKS = [
    f"_{step}_forward{when}_hooks"
    for step in ("propagate", "message", "aggregate", "edge_update")
    for when in ("", "_pre")
]
_prepared = WeakIdKeyDictionary()  # The matrices made from each edge_index, kept for as long as it lives.


class GCNConv(pyg.GCNConv):
    """X' = D̃^-1/2 (A + I) D̃^-1/2 X W + b (Kipf and Welling, 2017)."""

    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Tensor:
        if not _fusable(self, x, edge_index, edge_weight):
            # propagate_type: (x: Tensor, edge_weight: OptTensor)
            return super().forward(x, edge_index, edge_weight)
        matrix = _gcn_matrix(self, edge_index, edge_weight, len(x), self.improved)
        return aggregate(matrix, _project(self.lin, x), self.bias)


class GCN2Conv(pyg.GCN2Conv):
    """X' = ((1 − α) P X + α X₀) ((1 − β) I + β W), where P is the matrix of `GCNConv` (Chen et al., 2020)."""

    def forward(self, x: Tensor, x_0: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Tensor:
        if not (_fusable(self, x, edge_index, edge_weight) and fused(x_0)):
            # propagate_type: (x: Tensor, edge_weight: OptTensor)
            return super().forward(x, x_0, edge_index, edge_weight)
        matrix = _gcn_matrix(self, edge_index, edge_weight, len(x), improved=False)
        x, x_0 = aggregate(matrix, x), x_0[: len(x)]
        if self.weight2 is None:
            return linear(torch.lerp(x, x_0, self.alpha), self._with_identity(self.weight1))
        first, second = self._with_identity(self.weight1), self._with_identity(self.weight2)
        return linear(x, (1 - self.alpha) * first) + linear(x_0, self.alpha * second)

    def _with_identity(self, weight: Tensor) -> Tensor:
        return self.beta * weight + (1 - self.beta) * torch.eye(len(weight), dtype=weight.dtype)


class SAGEConv(pyg.SAGEConv):
    """x'_i = W₁ x_i + W₂ mean_j x_j + b, or the sum in place of the mean (Hamilton et al., 2017)."""

    def forward(self, x: Any, edge_index: Any, size: tuple[int, int] | None = None) -> Tensor:
        if size is not None or not _fusable(self, x, edge_index, None):
            # propagate_type: (x: OptPairTensor)
            return super().forward(x, edge_index, size)
        matrix = _neighbour_matrix(self, edge_index, len(x))
        sources = _project(self.lin, x).relu() if self.project else x
        if _is_plain(self.lin_l) and self.out_channels < x.size(1):  # The two maps commute, and narrow rows are faster.
            out = aggregate(matrix, linear(sources, self.lin_l.weight.T), self.lin_l.bias)
        else:
            out = _project(self.lin_l, aggregate(matrix, sources))
        if self.root_weight:
            out = out + _project(self.lin_r, x)
        return functional.normalize(out, dim=-1) if self.normalize else out


class GINConv(pyg.GINConv):
    """x'_i = h((1 + ε) x_i + Σ_j x_j), or the mean in place of the sum (Xu et al., 2019)."""

    def forward(self, x: Any, edge_index: Any, size: tuple[int, int] | None = None) -> Tensor:
        if size is not None or not _fusable(self, x, edge_index, None):
            # propagate_type: (x: OptPairTensor)
            return super().forward(x, edge_index, size)
        return self.nn(torch.addcmul(aggregate(_neighbour_matrix(self, edge_index, len(x)), x), 1 + self.eps, x))


class GATConv(pyg.GATConv):
    """Multi-head graph attention (Veličković et al., 2018). Its attention dropout draws another mask than PyG's."""

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        size: tuple[int, int] | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        uses_edges = edge_attr is not None and self.lin_edge is not None
        unsupported = uses_edges or size is not None or return_attention_weights is not None or self.lin is None
        if unsupported or self.dropout >= 1 or not _fusable(self, x, edge_index, None):
            # edge_updater_type: (alpha: OptPairTensor, edge_attr: OptTensor)
            # propagate_type: (x: OptPairTensor, alpha: Tensor)
            return super().forward(x, edge_index, edge_attr, size, return_attention_weights)
        matrix = _matrix(edge_index, None, len(x), ("gat", self.add_self_loops), self._with_loops)
        attention, dropout = torch.cat([self.att_src, self.att_dst]), self.dropout if self.training else 0.0
        bias = self.bias if self.concat else None
        out = attend(matrix, _project(self.lin, x), attention, bias, dropout=dropout, slope=self.negative_slope)
        if not self.concat:
            out = out.unflatten(1, (self.heads, -1)).mean(1) + (0 if self.bias is None else self.bias)
        return out if self.res is None else out + self.res(x)

    def _with_loops(self, edge_index: Tensor, _: Tensor | None, nodes: int) -> tuple[Tensor, None]:
        if not self.add_self_loops:
            return edge_index, None
        return add_self_loops(remove_self_loops(edge_index)[0], num_nodes=nodes)[0], None


def obstacle(conv: pyg.MessagePassing) -> str | None:
    """The setting of one of these convolutions that the kernels do not cover, if it has one."""
    if conv.aggr not in (("add", "sum", "mean") if isinstance(conv, SAGEConv | GINConv) else ("add", "sum")):
        return f"aggr={conv.aggr} has no kernel"
    if conv.flow != "source_to_target":
        return f"flow={conv.flow} has no kernel"
    if conv.explain or any(getattr(conv, hooks) for hooks in _HOOKS):
        return "an explainer or a hook reads its messages"
    return None


def _fusable(conv: Any, x: Any, edge_index: Any, weight: Tensor | None) -> bool:
    if isinstance(x, Tensor) and x.is_cuda and fused():
        gpu.decline("On a GPU, the convolutions of unsmooth.nn run PyG's own code.")
    if not (isinstance(x, Tensor) and isinstance(edge_index, Tensor) and x.ndim == 2 and fused(x, weight)):
        return False
    takes_sparse_features = isinstance(conv, GCNConv | GATConv)
    if edge_index.layout != torch.strided or not (x.layout == torch.strided or takes_sparse_features):
        return False
    transformed = torch.is_autocast_enabled("cpu") or torch._C._are_functorch_transforms_active()
    return not (obstacle(conv) or transformed or torch.jit.is_tracing())


def _is_plain(lin: Any) -> bool:
    """Lazy initialisation, pruning and the like work through hooks, so a layer that has any must be called itself."""
    return type(lin) is pyg.Linear and not lin._forward_pre_hooks and not lin._forward_hooks


def _project(lin: Any, x: Tensor) -> Tensor:
    return linear(x, lin.weight.T, lin.bias) if _is_plain(lin) and x.layout == torch.strided else lin(x)


def _gcn_matrix(conv: Any, edge_index: Tensor, edge_weight: Tensor | None, nodes: int, improved: bool) -> Sparse:
    def normalized(edges: Tensor, weight: Tensor | None, nodes: int) -> tuple[Tensor, Tensor | None]:
        return gcn_norm(edges, weight, nodes, improved, conv.add_self_loops, dtype=torch.float32)

    if not conv.normalize:
        return _matrix(edge_index, edge_weight, nodes, "as given", _as_given)
    if not conv.cached:
        return _matrix(edge_index, edge_weight, nodes, ("gcn", improved, conv.add_self_loops), normalized)
    if conv._cached_edge_index is None:
        conv._cached_edge_index = normalized(edge_index, edge_weight, nodes)
    edge_index, edge_weight = conv._cached_edge_index
    return _matrix(edge_index, edge_weight, nodes, "as given", _as_given)


def _neighbour_matrix(conv: Any, edge_index: Tensor, nodes: int) -> Sparse:
    if conv.aggr == "mean":
        return _matrix(edge_index, None, nodes, "mean", _averaging)
    return _matrix(edge_index, None, nodes, "as given", _as_given)


def _as_given(edges: Tensor, weight: Tensor | None, nodes: int) -> tuple[Tensor, Tensor | None]:
    return edges, weight


def _averaging(edges: Tensor, weight: Tensor | None, nodes: int) -> tuple[Tensor, Tensor]:
    return edges, 1 / edges[1].bincount(minlength=nodes)[edges[1]].float()


def _matrix(
    edge_index: Tensor,
    weight: Tensor | None,
    nodes: int,
    cache_key: Hashable,
    prepare: Callable[[Tensor, Tensor | None, int], tuple[Tensor, Tensor | None]],
) -> Sparse:
    """The CSR matrix, shared by all layers that see this `edge_index`. Content is compared, so it is never stale."""
    learned = weight is not None and weight.requires_grad
    known = _prepared.setdefault(edge_index, {})
    if not learned and (cache_key, nodes) in known:
        old_edges, old_weight, matrix = known[cache_key, nodes]
        if _same(old_edges, edge_index) and _same(old_weight, weight):
            return matrix
    with torch.inference_mode(False):  # What is cached during inference must also serve training.
        edges, values = _copy(edge_index), weight if learned else _copy(weight)
        Pattern.of(*edge_arrays(edges), (nodes, nodes))  # Refuses a bad index more clearly than PyG would.
        final, scaled = prepare(edges, values, nodes)
        scaled = torch.ones(final.shape[1], dtype=torch.float32) if scaled is None else scaled
        matrix = Sparse.from_edges(final, nodes, scaled)
    if not learned:
        known[cache_key, nodes] = edges, values, matrix
    return matrix


def _copy(tensor: Any) -> Any:
    return None if tensor is None else getattr(tensor, "as_tensor", tensor.detach)().clone()


def _same(a: Tensor | None, b: Tensor | None) -> bool:
    return a is b if a is None or b is None else a.dtype == b.dtype and torch.equal(a, b)
