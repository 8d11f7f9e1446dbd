"""PyG's `GCNConv` and `GATConv` on the fused kernels.

They are subclasses, so arguments, initialisation and `state_dict` are PyG's. Whatever the kernels do not cover runs
PyG's own forward pass, for which PyG reads the `propagate_type` comments.
"""

from collections.abc import Callable, Hashable
from typing import Any

import torch
import torch_geometric.nn as pyg
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.typing import OptPairTensor, OptTensor  # noqa: F401 (named in those comments)
from torch_geometric.utils import add_self_loops, remove_self_loops

from unsmooth.graph import Pattern, Sparse, edge_arrays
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
        if self.cached and self.normalize:
            if self._cached_edge_index is None:  # type: ignore[has-type]
                self._cached_edge_index = self._normalized(edge_index, edge_weight, len(x))
            matrix = _matrix(*self._cached_edge_index, len(x), "as given", lambda *edges: edges[:2])
        else:
            cache_key = "gcn", self.normalize, self.improved, self.add_self_loops
            matrix = _matrix(edge_index, edge_weight, len(x), cache_key, self._normalized)
        return aggregate(matrix, _project(self.lin, x), self.bias)

    def _normalized(self, edge_index: Tensor, weight: Tensor | None, nodes: int) -> tuple[Tensor, Tensor | None]:
        if not self.normalize:
            return edge_index, weight
        return gcn_norm(edge_index, weight, nodes, self.improved, self.add_self_loops, dtype=torch.float32)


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


def _fusable(conv: Any, x: Any, edge_index: Any, weight: Tensor | None) -> bool:
    dense = isinstance(x, Tensor) and x.ndim == 2 and isinstance(edge_index, Tensor) and not edge_index.is_sparse
    if not (dense and fused(x, weight) and edge_index.layout == torch.strided) or torch.jit.is_tracing():
        return False
    has_hooks = conv.explain or any(getattr(conv, hooks) for hooks in _HOOKS)
    transformed = torch.is_autocast_enabled("cpu") or torch._C._are_functorch_transforms_active()
    return conv.aggr in ("add", "sum") and conv.flow == "source_to_target" and not has_hooks and not transformed


def _project(lin: Any, x: Tensor) -> Tensor:
    """Lazy initialisation, pruning and the like work through hooks, so a layer that has any is called itself."""
    if lin._forward_pre_hooks or lin._forward_hooks or x.layout != torch.strided or type(lin) is not pyg.Linear:
        return lin(x)
    return linear(x, lin.weight.T)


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
