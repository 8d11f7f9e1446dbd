import os
import pickle
import zipfile

import numpy as np
import pytest
from numpy.lib import format as npy

from unsmooth.data.dispatch import load, load_like
from unsmooth.data.formats import detect, npz
from unsmooth.data.formats.pickles import unpickle
from unsmooth.errors import InputError

X = np.arange(12).reshape(6, 2).tolist()
Y = [0, 1, 0, 1, 1, 0]
PATH = [[0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2]]


def content(data):
    return data.x.tolist(), data.edges.undirected.index.tolist(), data.y[:, 0].tolist()


def splits(data):
    return [(split.train.tolist(), split.val.tolist(), split.test.tolist()) for split in data.public_splits]


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_planetoid_puts_the_test_nodes_in_their_places(planetoid):
    data = load(planetoid)
    assert (data.name, data.x.tolist(), data.edges.undirected.index.tolist()) == ("toy", [*X[:4], [0, 0], X[5]], PATH)
    np.testing.assert_array_equal(data.y[:, 0], [0, 1, 0, 1, np.nan, 0])
    assert np.flatnonzero(data.unknown).tolist() == [4]
    assert splits(data) == [([0, 1], [2], [3, 5])]
    assert data.digest == load(planetoid.parent).digest == load(planetoid / "ind.toy.test.index").digest


@pytest.mark.parametrize("protocol", range(2, 6))
@pytest.mark.parametrize("array", [np.arange(6, dtype=">i4").reshape(2, 3), np.arange(6.0).reshape(2, 3).T])
def test_pickled_arrays(tmp_path, array, protocol):
    (tmp_path / "array").write_bytes(pickle.dumps(array, protocol))
    assert unpickle(tmp_path / "array").tolist() == array.tolist()


def test_a_pickle_runs_nothing(planetoid, tmp_path):
    (planetoid / "ind.toy.graph").write_bytes(pickle.dumps(MakesFolder(tmp_path / "ran")))
    with pytest.raises(InputError, match=r"ind\.toy\.graph: it asks to run \w+\.mkdir"):
        load(planetoid)
    assert not (tmp_path / "ran").exists()


def test_tu_gathers_each_graphs_nodes(tu):
    data = load(tu)
    x = [[0.5, 1, 1, 0], [2.5, 3, 0, 1], [1.5, 2, 1, 0], [3.5, 4, 0, 1], [4.5, 5, 1, 0]]
    assert content(data) == (x, [[0, 1, 3, 4], [1, 0, 4, 3]], [0, 1, 1])
    assert (data.ptr.tolist(), data.edges.undirected.attr.tolist()) == ([0, 2, 3, 5], [[1, 0], [1, 0], [0, 1], [0, 1]])
    assert (str(data.task), data.task.target.classes) == ("graph-classification", ("-1", "1"))


def test_tu_regression(tu):
    (tu / "TOY_graph_labels.txt").rename(tu / "TOY_graph_attributes.txt")
    assert (str(load(tu).task), load(tu).y[:, 0].tolist()) == ("graph-regression", [-1, 1, 1])


def test_tu_for_prediction_keeps_the_columns_of_training(tu):
    trained = load(tu)
    (tu / "TOY_graph_labels.txt").unlink()
    (tu / "TOY_node_labels.txt").write_text("9\n9\n9\n9\n8\n")
    assert load_like(tu, trained.task, trained.encoding).x[:, 2:].tolist() == [[0, 1]] * 4 + [[0, 0]]


def test_geom_gcn_orders_nodes_by_id_and_splits_by_number(geom_gcn):
    data = load(geom_gcn)
    assert (data.name, content(data)) == ("web", (X, PATH, Y))
    assert splits(data) == [([1, 4], [2, 5], [0, 3]), ([2, 5], [0, 3], [1, 4])]


def test_geom_gcn_with_feature_indices(geom_gcn):
    rows = "".join(f"{node}\t{listed}\t{Y[node]}\n" for node, listed in enumerate(["0,2", "1", "", "2", "0", "1,1"]))
    (geom_gcn / "out1_node_feature_label.txt").write_text("node_id\tfeature(feature_amount:2)\tlabel\n" + rows)
    assert load(geom_gcn).x.tolist() == [[1, 0, 1], [0, 1, 0], [0, 0, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize("kind", ["tu", "geom_gcn"])
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode("utf-16"),
        lambda text: ("\n" + text.replace("\n", " \n\n").replace("\t", "  ").replace(",", ";")).encode(),
        lambda text: text.replace(",", ";").replace(".", ",").encode(),
    ],
)
def test_text_as_editors_save_it(request, kind, resave):
    folder = request.getfixturevalue(kind)
    clean = load(folder).digest
    for file in folder.glob("*.txt"):
        file.write_bytes(resave(file.read_text()))
    assert load(folder).digest == clean


@pytest.mark.parametrize(
    ("kind", "name", "damaged", "message"),
    [
        ("planetoid", "ind.toy.tx", None, "ind.toy.tx: No such file"),
        ("planetoid", "ind.toy.ty", pickle.dumps(np.eye(2))[:-20], "Cannot read .*ind.toy.ty"),
        ("planetoid", "ind.toy.ty", pickle.dumps(np.eye(3)), "disagree in size"),
        ("planetoid", "ind.toy.ty", pickle.dumps(np.array([[None]])), "other than numbers"),
        ("planetoid", "ind.toy.ty", b"\x80\x02Nr\xff\xff\xff\x7f.", "damaged"),
        ("planetoid", "ind.toy.tx", pickle.dumps(np.full((2, 2), np.nan)), "x holds nan"),
        ("planetoid", "ind.toy.graph", pickle.dumps({node: [node + 1] for node in range(6)}), "names node 6"),
        ("planetoid", "ind.toy.graph", pickle.dumps({0: "1"}), "list of neighbours"),
        ("planetoid", "ind.toy.test.index", b"3\n3\n", "different nodes from 3 to 5"),
        ("tu", "TOY_A.txt", b"1, 3\n\n3, x\n1, 3", "line 3: expected 2 whole numbers, and found '3, x'"),
        ("tu", "TOY_A.txt", b"0, 1\n", "names node 0, and the nodes are 1 to 5"),
        ("tu", "TOY_A.txt", b"1, 2\n" * 4, "joins two different graphs"),
        ("tu", "TOY_graph_indicator.txt", b"1\n1\n3\n3\n3\n", "without gaps"),
        ("tu", "TOY_graph_labels.txt", b"1\n2\n", "has 2 rows, and the other files call for 3"),
        ("tu", "TOY_node_attributes.txt", b"1,2\n1,2\n1\n", "line 3: expected 2 numbers"),
        ("tu", "TOY_node_attributes.txt", b"0,5\t1,5\n" * 5, "line 1: expected 3 numbers"),
        ("tu", "TOY_node_attributes.txt", b"1,,2\n" * 5, "line 1: expected 3 numbers"),
        ("geom_gcn", "out1_node_feature_label.txt", b"0\t1\t0\n0\t1\t1\n", "nodes 0 to 1 once"),
        ("geom_gcn", "out1_graph_edges.txt", b"a\tb\n0\t1\t2\n", "line 2"),
        ("geom_gcn", "web_split_0.6_0.2_2.npz", b"PK", "as an npz archive"),
    ],
)
def test_damage_is_named(request, kind, name, damaged, message):
    folder = request.getfixturevalue(kind)
    (folder / name).unlink() if damaged is None else (folder / name).write_bytes(damaged)
    with pytest.raises(InputError, match=message):
        load(folder)


def test_npz_in_three_layouts(npz, tmp_path):
    masks = {f"{part}_masks": [np.arange(6) // 2 == index] for index, part in enumerate(("train", "val", "test"))}
    np.savez(tmp_path / "a.npz", node_features=X, node_labels=Y, edges=[[0, 1], [1, 2], [2, 3]], **masks)
    np.savez(tmp_path / "b.npz", x=X, y=np.array(["cake", "tea"])[Y], edge_index=PATH, notes={"never": "opened"})
    csr, listed, plain = load(npz), load(tmp_path / "a.npz"), load(tmp_path / "b.npz")
    assert content(csr) == content(listed) == content(plain) == (X, PATH, Y)
    assert (csr.task.target.classes, plain.task.target.classes) == (("tea", "cake"), ("cake", "tea"))
    assert splits(listed) == [([0, 1], [2, 3], [4, 5])]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"adj_indices": [1, 2, 6]}, "names column 6"),
        ({"attr_indptr": [0, 9, 3, 5, 7, 9, 11]}, "row offsets"),
        ({"attr_shape": [6, 10**12]}, "the limit is 10,000,000"),
        ({"attr_data": [np.inf] * 11}, "x holds inf"),
        ({"adj_data": [1, -1, 1]}, "negative"),
        ({"labels": Y[:5]}, "each of the 6 nodes"),
    ],
)
def test_bad_npz(tmp_path, csr_parts, change, message):
    np.savez(tmp_path / "bad.npz", **csr_parts | change)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "bad.npz")


def test_an_npz_that_holds_a_pickle(tmp_path, csr_parts):
    np.savez(tmp_path / "bad.npz", **csr_parts | {"labels": np.array([MakesFolder(tmp_path / "ran")])})
    with pytest.raises(InputError, match=r"labels\.npy is a pickle"):
        load(tmp_path / "bad.npz")
    assert not (tmp_path / "ran").exists()


def test_a_zip_bomb(tmp_path, monkeypatch):
    monkeypatch.setattr(npz, "FREE_BYTES", 10**6)
    np.savez_compressed(tmp_path / "bomb.npz", x=np.zeros(10**6))
    with pytest.raises(InputError, match="unpacks to 8 MB"):
        load(tmp_path / "bomb.npz")


def test_a_header_that_claims_terabytes(tmp_path):
    with zipfile.ZipFile(tmp_path / "liar.npz", "w") as packed, packed.open("x.npy", "w") as member:
        npy.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    with pytest.raises(InputError, match="shorter than its header says"):
        load(tmp_path / "liar.npz")


def test_a_folder_of_two_sets_is_ambiguous(npz):
    (npz / "other.npz").write_bytes(b"")
    with pytest.raises(InputError, match=r"holds 2 data sets.*other\.npz, shop\.npz"):
        load(npz)


@pytest.mark.parametrize("stray", ["embeddings.npz", "my_node_labels.txt"])
def test_a_folder_of_tables_is_left_to_the_table_reader(tmp_path, stray):
    (tmp_path / "edges.csv").touch()
    (tmp_path / stray).touch()
    assert detect.read(tmp_path, None) is None


def test_class_names_that_are_a_pickle_are_skipped_unread(tmp_path):
    class Trap:
        def __reduce__(self):
            return pytest.fail, ("The member was unpickled.",)

    np.savez(tmp_path / "a.npz", x=X, y=Y, edge_index=[[0], [1]], class_names=np.array([Trap(), Trap()]))
    np.savez(tmp_path / "b.npz", x=X, y=Y, edge_index=[[0], [1]])
    assert load(tmp_path / "a.npz").task == load(tmp_path / "b.npz").task


def test_an_archive_that_exceeds_the_memory_limit_is_refused(tmp_path, monkeypatch):
    np.savez(tmp_path / "a.npz", x=np.zeros((6, 2**19)), y=Y, edge_index=[[0], [1]])
    monkeypatch.setenv("UNSMOOTH_MEMORY", "40MB")
    with pytest.raises(InputError, match=r"Reading a\.npz needs about"):
        load(tmp_path / "a.npz")
