"""Small data sets in each format. All but the TU one are the path 0-1-2-3 and two isolated nodes."""

import pickle
from collections import defaultdict

import numpy as np
import pytest
from scipy import sparse

X = np.arange(12, dtype=np.float32).reshape(6, 2)
Y = np.array([0, 1, 0, 1, 1, 0])


def write(folder, files):
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@pytest.fixture
def planetoid(tmp_path):
    x, y = sparse.csr_matrix(X), np.eye(2, dtype=np.int32)[Y]
    graph = defaultdict(list, {0: [1], 1: [0, 2], 2: [1, 3, 3], 3: [2, 3], 4: [], 5: []})
    parts = {"allx": x[:3], "ally": y[:3], "y": y[:2], "tx": x[[5, 3]], "ty": y[[5, 3]], "graph": graph}
    files = {f"ind.toy.{part}": pickle.dumps(value, protocol=2) for part, value in parts.items()}
    return write(tmp_path / "Toy" / "raw", files | {"ind.toy.test.index": "5\n3\n"})


@pytest.fixture
def tu(tmp_path):
    parts = {
        "A": "1, 3\n3, 1\n4, 5\n5, 4\n",
        "graph_indicator": "1\n2\n1\n3\n3\n",
        "graph_labels": "-1\n1\n1\n",
        "node_attributes": "0.5, 1\n1.5, 2\n2.5, 3\n3.5, 4\n4.5, 5\n",
        "node_labels": "7\n7\n9\n9\n7\n",
        "edge_labels": "0\n0\n1\n1\n",
    }
    return write(tmp_path / "TOY", {f"TOY_{part}.txt": text for part, text in parts.items()})


@pytest.fixture
def geom_gcn(tmp_path):
    rows = "".join(f"{node}\t{2 * node},{2 * node + 1}\t{Y[node]}\n" for node in (3, 0, 1, 2, 4, 5))
    files = {
        "out1_node_feature_label.txt": "node_id\tfeature\tlabel\n" + rows,
        "out1_graph_edges.txt": "node_id\tnode_id\n0\t1\n2\t1\n2\t3\n3\t3\n",
    }
    folder = write(tmp_path / "web", files)
    for number in (2, 10):
        part = (np.arange(6) + number) % 3
        masks = {"train_mask": part == 0, "val_mask": part == 1, "test_mask": (part == 2).astype(np.uint8)}
        np.savez(folder / f"web_split_0.6_0.2_{number}.npz", **masks)
    return folder


@pytest.fixture
def csr_parts():
    matrices = {"adj": sparse.csr_array(([1.0] * 3, ([0, 1, 2], [1, 2, 3])), shape=(6, 6)), "attr": sparse.csr_array(X)}
    parts = ("data", "indices", "indptr", "shape")
    return {f"{name}_{part}": getattr(matrices[name], part) for name in matrices for part in parts} | {"labels": Y}


@pytest.fixture
def npz(tmp_path, csr_parts):
    np.savez_compressed(write(tmp_path / "shop", {}) / "shop.npz", **csr_parts, class_names=["tea", "cake"])
    return tmp_path / "shop"
