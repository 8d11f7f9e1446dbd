import numpy as np
import pytest
import torch
from scipy import sparse
from torch_geometric.data import Batch, Data, HeteroData

from unsmooth.data.dispatch import load
from unsmooth.data.options import DataOptions
from unsmooth.data.pyg_objects import from_pyg, to_pyg
from unsmooth.errors import InputError, InputWarning

pytestmark = pytest.mark.filterwarnings("error::unsmooth.errors.InputWarning")
NAN = float("nan")


def graph(**changes):
    x, edges, y = torch.arange(12.0).view(6, 2), torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]), torch.arange(6) % 2
    return Data(**{"x": x, "edge_index": edges, "y": y} | changes)


def mask(*rows):
    return torch.isin(torch.arange(6), torch.tensor(rows))


def molecules(labels):
    bond = {"edge_index": torch.tensor([[0, 1], [1, 0]]), "edge_attr": torch.tensor([[2, 0], [2, 0]])}
    bonded = [Data(x=torch.tensor([[6], [8]]), y=torch.tensor(label), **bond) for label in labels[1:]]
    atom = {"edge_index": torch.empty((2, 0), dtype=torch.long), "edge_attr": torch.empty((0, 2), dtype=torch.long)}
    return [Data(x=torch.tensor([[11]]), y=torch.tensor(labels[0]), **atom), *bonded]


def test_a_round_trip_keeps_everything_and_shares_no_memory():
    weight, attr = torch.tensor([2.0, 2, 3, 3]), torch.tensor([[1.0], [1], [5], [5]])
    given = graph(edge_weight=weight, edge_attr=attr, train_mask=mask(0, 1), val_mask=mask(2), test_mask=mask(4, 5))
    data = from_pyg(given)
    back = to_pyg(data)
    assert set(back.keys()) == set(given.keys())
    assert all(torch.equal(back[key], value) and back[key].dtype == value.dtype for key, value in given)
    given.x.zero_(), back.x.zero_()
    assert data.x.sum() == 66


@pytest.mark.parametrize(
    ("y", "kind", "classes", "encoded"),
    [
        ([3, 7, 3, 7, 9, 9], "classification", ("3", "7", "9"), [0, 1, 0, 1, 2, 2]),
        ([-1, 1, 1, 1, -1, -1], "classification", ("-1", "1"), [0, 1, 1, 1, 0, 0]),
        ([0.0, 1, NAN, 1, 0, 0], "classification", ("0", "1"), [0, 1, NAN, 1, 0, 0]),
        ([[0, 1], [1, 0]] * 3, "classification", ("0", "1"), [1, 0] * 3),
        ([0.5, 1, 2, 3, NAN, -1], "regression", (), [0.5, 1, 2, 3, NAN, -1]),
        ([[0.5, 2]] * 6, "regression", (), [0.5, 2] * 6),
        ([[1, 1], [0, NAN]] * 3, "multilabel", (), [1, 1, 0, NAN] * 3),
    ],
)
def test_the_task_follows_from_the_labels(y, kind, classes, encoded):
    data = from_pyg(graph(y=torch.tensor(y)))
    assert (str(data.task), data.task.target.classes) == (f"node-{kind}", classes)
    np.testing.assert_array_equal(data.y.ravel(), encoded)


def test_a_placeholder_label_is_unknown():
    with pytest.warns(InputWarning, match="2 labels are -1"):
        data = from_pyg(graph(y=torch.tensor([0, -1, 1, -1, 0, 0])))
    assert data.labelled.tolist() == [0, 2, 4, 5]
    assert to_pyg(data).y.tolist() == [0, -1, 1, -1, 0, 0]


def test_directed_edges_are_made_undirected_with_a_warning():
    with pytest.warns(InputWarning, match="2 one-way.*1 repeated.*1 self-loops"):
        data = from_pyg(graph(edge_index=torch.tensor([[0, 0, 3, 4], [1, 1, 2, 4]])))
    assert data.edges.undirected.index.tolist() == [[0, 1, 2, 3], [1, 0, 3, 2]]


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor")
@pytest.mark.parametrize(
    "convert", [torch.clone, torch.Tensor.to_sparse, torch.Tensor.to_sparse_csr, torch.Tensor.bfloat16]
)
def test_wide_and_mostly_empty_features_become_sparse(convert):
    x = from_pyg(graph(x=convert(torch.eye(6, 200)))).x
    assert isinstance(x, sparse.csr_array) and x.dtype == np.float32
    assert np.array_equal(x.toarray(), np.eye(6, 200))


def test_without_features_structural_ones_are_made():
    with pytest.warns(InputWarning, match="structural"):
        data = from_pyg(graph(x=None))
    assert data.num_nodes == 6
    assert np.array_equal(data.x[0], data.x[2]) and not np.array_equal(data.x[0], data.x[1])


def test_masks_with_several_splits():
    train, val = torch.stack([mask(0, 1), mask(2, 3)], 1), torch.stack([mask(2), mask(0)], 1)
    data = from_pyg(graph(train_mask=train, val_mask=val, test_mask=torch.tensor([4, 5])))
    found = [(split.train.tolist(), split.val.tolist(), split.test.tolist()) for split in data.public_splits]
    assert found == [([0, 1], [2], [4, 5]), ([2, 3], [0], [4, 5])]


def test_a_lacking_validation_mask_never_takes_from_the_test():
    with pytest.warns(InputWarning, match="no labelled validation rows"):
        (split,) = from_pyg(graph(train_mask=mask(0, 1, 2, 3), test_mask=mask(4, 5))).public_splits
    assert (len(split.train), len(split.val), split.test.tolist()) == (3, 1, [4, 5])


@pytest.mark.parametrize("pack", [list, Batch.from_data_list, lambda graphs: to_pyg(from_pyg(graphs))])
def test_a_set_of_graphs(pack):
    data = load(pack(molecules([[[1.0, NAN]], [[0.0, 0.0]], [[1.0, 1.0]]])))
    assert str(data.task) == "graph-multilabel"
    assert (data.ptr.tolist(), data.x[:, 0].tolist()) == ([0, 1, 3, 5], [11, 6, 8, 6, 8])
    assert (data.edges.undirected.index.tolist(), data.edges.undirected.attr.tolist()) == (
        [[1, 2, 3, 4], [2, 1, 4, 3]],
        [[2, 0]] * 4,
    )
    np.testing.assert_array_equal(data.y, [[1, NAN], [0, 0], [1, 1]])
    assert to_pyg(data).batch.tolist() == [0, 1, 1, 2, 2]


def test_graphs_with_node_labels_are_one_node_task():
    data = from_pyg([graph(), graph()])
    assert (str(data.task), data.num_nodes, data.ptr) == ("node-classification", 12, None)
    assert data.edges.undirected.index[0].tolist() == [0, 1, 1, 2, 6, 7, 7, 8]


def test_one_graph_without_labels_is_a_link_task():
    with pytest.warns(InputWarning, match="no labels"):
        assert from_pyg(graph(y=None)).task.level.name == "link"


def test_to_pyg_blanks_what_is_missing():
    back = to_pyg(load(graph(x=torch.ones(6, 2)), DataOptions(missing="held-out:1")), seed=3)
    assert torch.equal(back.x.any(1), back.train_mask)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (graph(edge_index=torch.tensor([[0], [6]])), "node 6, and the nodes are 0 to 5"),
        (graph(edge_index=torch.tensor([[0], [-1]])), "node -1"),
        (graph(edge_index=torch.tensor([[0.0], [1.0]])), "must be integers"),
        (graph(edge_index=torch.zeros((3, 2), dtype=torch.long)), r"shape \[2, edges\]"),
        (graph(edge_index=None, adj_t=torch.eye(6).to_sparse()), "Give edge_index"),
        (graph(edge_weight=torch.tensor([1.0, 1, -2, -2])), "edge 2 has the weight -2"),
        (graph(edge_attr=torch.ones(3, 2)), "each of the 4 edges"),
        (graph(x=torch.full((6, 2), NAN)), "x holds nan"),
        (graph(x=torch.full((6, 2), 1e300, dtype=torch.float64)), "not finite in float32"),
        ([graph(y=None), graph(y=None)], "no labels"),
        (graph(y=torch.zeros(6, dtype=torch.long)), "needs two classes"),
        (graph(y=torch.tensor([0, 1])), "each of the 6 nodes"),
        (graph(train_mask=mask(0, 1), val_mask=mask(1), test_mask=mask(5)), "row 1 is in more than one"),
        (graph(train_mask=torch.ones(4, dtype=torch.bool)), "train_mask is bool"),
        (graph(batch=torch.tensor([0, 0, 1, 1, 1, 1]), y=torch.tensor([0, 1])), "joins two different graphs"),
        (graph(batch=torch.tensor([1, 1, 1, 0, 0, 0]), y=torch.tensor([0, 1])), "batch vector"),
        ([graph(y=0), graph(y=1, x=torch.ones(6, 3))], r"graph 1: x should have the shape \[6, 2\]"),
        ([graph(y=0, x=torch.ones(2, 2)), graph(y=1)], "graph 0: an edge names node 2"),
        ([graph(y=0), Data(x=torch.ones(0, 2), y=1)], "graph 1 has no nodes"),
        ([graph(), "text"], "Cannot use a str"),
        (HeteroData(), "to_homogeneous"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(InputError, match=message):
        load(source)
