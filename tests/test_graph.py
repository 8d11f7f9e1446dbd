import numpy as np
import pytest
import torch
from samples import dense, graph_data, graph_of, normalised, random_edges

from unsmooth.errors import InputError
from unsmooth.graph import Graph


def test_operators_on_a_weighted_directed_graph_with_isolated_nodes():
    edges = random_edges(12, 0.3)[:, ::3]
    weight = np.linspace(0.5, 2, edges.shape[1], dtype=np.float32)
    graph, a = Graph.from_edges(edges, 14, weight), torch.zeros(14, 14)
    a[edges[1], edges[0]] = torch.from_numpy(weight)
    looped = a + torch.eye(14)
    wanted = {"sum": a, "loops": looped, "symmetric": normalised(a), "row": looped / looped.sum(1, keepdim=True)}
    for kind, matrix in (wanted | {"mean": (a / a.sum(1, keepdim=True)).nan_to_num()}).items():
        torch.testing.assert_close(graph.operator(kind).to_dense(), matrix)


@pytest.mark.parametrize("kind", ["sum", "symmetric", "mean"])
def test_a_selection_is_those_blocks_with_a_right_transpose(kind):
    whole = graph_of(graph_data())
    part = whole.select(np.array([7, 0, 1, 20, 7]))
    matrix, blocks = part.operator(kind), [slice(*whole.ptr[g : g + 2]) for g in (7, 0, 1, 20, 7)]
    wanted = torch.block_diag(*(whole.operator(kind).to_dense()[block, block] for block in blocks))
    flipped, order = matrix.pattern.transposed
    assert torch.equal(matrix.to_dense(), wanted)
    assert np.array_equal(flipped.scipy(matrix.values.numpy()[order]).toarray(), wanted.T)
    assert np.allclose(part.edge_attr[:, 0], np.cos(part.nodes[part.edge_index].sum(0)))


def test_an_induced_subgraph_is_normalised_afresh():
    edges, nodes = random_edges(30, 0.2), np.array([1, 2, 5, 8, 13, 21, 29])
    got = Graph.from_edges(edges, 30).induced(nodes).operator("symmetric").to_dense()
    torch.testing.assert_close(got.double(), normalised(dense(edges, 30)[nodes][:, nodes]), atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    ("edges", "words"),
    [([[0], [3]], "node 3"), ([[-1], [0]], "node -1"), ([[0.0], [1.0]], "integers"), ([[0, 1]] * 3, "shape")],
)
def test_bad_edges_are_refused(edges, words):
    with pytest.raises(InputError, match=words):
        Graph.from_edges(np.array(edges), 3)
