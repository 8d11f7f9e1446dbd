import shutil

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from torch_geometric import datasets
from torch_geometric.utils import remove_self_loops, to_undirected

from unsmooth.data.dispatch import load


def test_digits_joins_each_image_to_its_five_nearest():
    data, (pixels, labels) = load("digits"), load_digits(return_X_y=True)
    pairs = set()
    for image in range(len(pixels)):
        nearest = np.argsort(((pixels - pixels[image]) ** 2).sum(axis=1), kind="stable")
        pairs |= {pair for other in nearest[nearest != image][:5] for pair in ((image, other), (other, image))}
    assert list(map(tuple, data.edges.undirected.index.T)) == sorted(pairs)
    assert np.array_equal(data.x, pixels / 16) and np.array_equal(data.y[:, 0], labels)
    (split,) = data.public_splits
    assert np.bincount(labels[split.train]).tolist() == [5] * 10
    assert (len(split.val), len(split.test)) == (500, 1247)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("folder", "reader", "unlabelled"),
    [
        ("Cora", datasets.Planetoid, 0),
        ("CiteSeer", datasets.Planetoid, 15),
        ("PubMed", datasets.Planetoid, 0),
        ("texas", datasets.WebKB, 0),
        ("wisconsin", datasets.WebKB, 0),
        ("tolokers", datasets.HeterophilousGraphDataset, 0),
        ("Photo", datasets.Amazon, 0),
    ],
)
def test_node_sets_equal_pygs(shared_data, tmp_path, folder, reader, unlabelled):
    shutil.copytree(shared_data / folder / "raw", tmp_path / folder / "raw")
    (tmp_path / folder).chmod(0o755)
    expected, data = reader(str(tmp_path), folder)[0], load(folder)
    assert np.array_equal(data.x.toarray() if sparse.issparse(data.x) else data.x, expected.x)
    assert np.array_equal(data.edges.undirected.index, to_undirected(remove_self_loops(expected.edge_index)[0]))
    assert np.array_equal(data.y[data.labelled, 0], expected.y[data.labelled])
    assert data.num_nodes - len(data.labelled) == unlabelled
    for part in ("train", "val", "test"):
        masks = expected[f"{part}_mask"].reshape(data.num_nodes, -1).T if "train_mask" in expected else []
        assert [getattr(split, part).tolist() for split in data.public_splits] == [
            np.flatnonzero(mask).tolist() for mask in masks
        ]


def test_enzymes_equals_pygs_by_name_and_by_path(shared_data, tmp_path):
    shutil.copytree(shared_data / "ENZYMES" / "raw", tmp_path / "ENZYMES" / "raw")
    expected = datasets.TUDataset(str(tmp_path), "ENZYMES", use_node_attr=True)
    data, by_path, from_pyg = load("enzymes"), load(tmp_path / "ENZYMES"), load(expected)
    assert np.array_equal(by_path.x, expected.x) and np.array_equal(data.x, expected.x[:, :18])
    assert np.array_equal(data.ptr, expected.slices["x"]) and np.array_equal(data.y[:, 0], expected.y)
    assert np.array_equal(data.edges.undirected.index, from_pyg.edges.undirected.index)
    assert len(data.edges.undirected) == 74_564


@pytest.mark.parametrize(
    ("name", "shape", "edges", "is_sparse", "classes"),
    [("computers", (13_752, 767), 491_722, False, 10), ("physics", (34_493, 8_415), 495_924, True, 5)],
)
def test_large_sets(shared_data, name, shape, edges, is_sparse, classes):
    data = load(name)
    assert (data.x.shape, data.edges.undirected.index.shape[1], len(data.task.target.classes)) == (
        shape,
        edges,
        classes,
    )
    assert isinstance(data.x, sparse.csr_array) == is_sparse and data.x.dtype == np.float32


def test_coras_class_names_are_those_of_the_original(shared_data):
    lines = (shared_data / "cora_linqs" / "cora.content").read_text().splitlines()
    names, data = [line.rpartition("\t")[2] for line in lines], load("cora")
    assert np.bincount(data.y[:, 0].astype(int)).tolist() == [names.count(name) for name in data.task.target.classes]


def test_tolokers_is_scored_by_roc_auc(shared_data):
    assert load("tolokers").task.metric == "roc_auc"
