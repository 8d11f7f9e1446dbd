"""Messages that depend on an edge's features as well as on its source."""

from torch import Tensor, nn

from unsmooth.csr import Sparse
from unsmooth.graph import Graph, Operator
from unsmooth.index import is_host
from unsmooth.kernels.activation import activate
from unsmooth.kernels.aggregate import aggregate
from unsmooth.nn.component import Footprint


def edge_messages(x: Tensor, graph: Graph, edge_map: nn.Module, operator: Operator) -> tuple[Sparse, Tensor]:
    """The matrix [nodes, edges] that gathers messages as the operator does, and the messages ReLU(x_j + map(e_ij))."""
    matrix, mapped = graph.operator(operator), edge_map(graph.edge_attr)
    if is_host(graph.device):  # One kernel gathers, adds and activates. A GPU would have to be sent its indices.
        messages = aggregate(Sparse(matrix.pattern.sources, matrix.values.new_ones(len(mapped))), x, mapped, "relu")
    else:
        messages = activate(x.index_select(0, graph.edge_index[0]) + mapped, None, "relu")
    return Sparse(matrix.pattern.spread(graph.device), matrix.values), messages


def messages_footprint(width: int) -> Footprint:
    return Footprint(edge_floats=width, working_edge_floats=3 * width, edge_passes=12)
