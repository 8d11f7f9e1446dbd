"""Messages that depend on an edge's features as well as on its source."""

from torch import Tensor, nn

from unsmooth.graph import Graph, Operator, Sparse
from unsmooth.kernels.activation import activate
from unsmooth.nn.component import Footprint


def edge_messages(x: Tensor, graph: Graph, edge_map: nn.Module, operator: Operator) -> tuple[Sparse, Tensor]:
    """The matrix [nodes, edges] that gathers messages as the operator does, and the messages ReLU(x_j + map(e_ij))."""
    messages = activate(x.index_select(0, graph.edge_index[0]) + edge_map(graph.edge_attr), None, "relu")
    matrix = graph.operator(operator)
    return Sparse(matrix.pattern.spread(graph.device), matrix.values), messages


def messages_footprint(width: int) -> Footprint:
    return Footprint(edge_floats=width, working_edge_floats=3 * width, edge_passes=12)
