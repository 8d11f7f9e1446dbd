"""The ends, weights and types of edges, from every source that has them."""

import numpy as np
import pytest

import unsmooth
from unsmooth.data.dispatch import load_like
from unsmooth.data.inspection import summary
from unsmooth.data.options import DataOptions
from unsmooth.errors import InputError, InputWarning

pytestmark = pytest.mark.filterwarnings("ignore::unsmooth.errors.InputWarning")

NODES = "id,size,label\n" + "".join(f"{i},{i % 5 / 2},{'ab'[i % 2]}\n" for i in range(12))
RING = [(str(i), str((i + 1) % 12), "mail" if i % 3 else "calls") for i in range(12)]


def lines(pattern, rows=RING):
    return "".join(pattern.format(u=u, v=v, kind=kind, at=at) + "\n" for at, (u, v, kind) in enumerate(rows))


def triples(data):
    ids, edges = data.listing.ids, data.edges
    return sorted((ids[u], ids[v], edges.type_names[t]) for u, v, t in zip(*edges.index, edges.type, strict=True))


def of_kind(kind):
    return [edge for edge in RING if edge[2] == kind]


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"edges.csv": "source,target,type\n" + lines("{u},{v},{kind}")}, {}),
        ({"edges.csv": "source,target,how\n" + lines("{u},{v},{kind}")}, {"type_column": "how"}),
        ({"edges.csv": "head,relation,tail\n" + lines("{u},{kind},{v}")}, {}),
        ({"edges.csv": "who,how,whom\n" + lines("{u},{kind},{v}")}, {}),
        ({"edges.tsv": lines("{u}\t{kind}\t{v}")}, {}),
        ({"edges.tsv": lines("{kind}\t{u}\t{v}")}, {}),
        ({"edges.tsv": lines("{u}\t{v}\t{kind}")}, {}),
        ({"edges.sif": lines("{u} {kind} {v}")}, {}),
        (
            {
                "edges_mail.csv": "source,target\n" + lines("{u},{v}", of_kind("mail")),
                "calls edges.tsv": "to\tfrom\n" + lines("{v}\t{u}", of_kind("calls")),
            },
            {},
        ),
        (
            {"mail.csv": lines("{u},{v}", of_kind("mail")), "calls.csv": lines("{u},{v}", of_kind("calls"))},
            {"edges": ["mail.csv", "calls.csv"]},
        ),
    ],
)
def test_each_layout_gives_the_same_typed_edges(reader, files, options):
    data = reader({"nodes.csv": NODES} | files, target="label", **options)
    assert triples(data) == sorted(RING)
    assert data.edges.type_names == ("calls", "mail")
    assert data.edges.weight is None
    assert (summary(data)["edge_types"], summary(data)["directed"]) == (2, True)
    assert reader({"nodes.csv": NODES} | files, target="label", **options | {"type_column": "none"}).edges.type is None


def test_a_numbered_relation_is_neither_an_end_nor_a_weight(reader):
    numbered = [(u, v, str(len(kind) - 4)) for u, v, kind in RING]
    data = reader({"nodes.csv": NODES, "edges.txt": lines("{u} {kind} {v}", numbered)}, target="label")
    assert triples(data) == sorted(numbered)
    assert data.edges.weight is None


@pytest.mark.parametrize("time", ["16000000{at:02}", "16000000{at:02}000", "202401{at:02}", "20{at:02}"])
def test_a_time_is_not_a_weight(reader, time):
    data = reader({"nodes.csv": NODES, "edges.csv": lines("{u},{v}," + time)}, target="label")
    assert data.edges.weight is None
    assert "not used: 'column 3'" in reader.said


def test_a_type_that_is_asked_for_as_a_feature_is_one(reader):
    files = {"nodes.csv": NODES, "edges.csv": "source,target,type\n" + lines("{u},{v},{kind}")}
    data = reader(files, target="label", use="type")
    assert data.edges.num_features == 2
    np.testing.assert_array_equal(reader(files, like=data).edges.attr, data.edges.attr)


def test_spellings_of_a_type_are_one_type(reader):
    edges = "source,target,type\n" + lines("{u},{v},{kind}").replace("mail", "Mail.", 2)
    assert triples(reader({"nodes.csv": NODES, "edges.csv": edges}, target="label")) == sorted(RING)
    assert "'Mail.' as 'mail'" in reader.said


def test_gephis_type_is_the_direction(reader):
    edges = "Source,Target,Type\n" + lines("{u},{v},Undirected")
    facts = summary(reader({"nodes.csv": NODES, "edges.csv": edges}, target="label"))
    assert (facts["edge_types"], facts["directed"], facts["edges"]) == (0, False, 12)


def test_new_data_keeps_the_numbers_of_the_types(reader):
    def folder(name, edges):
        return reader.folder({"nodes.csv": NODES, name: edges})

    trained = unsmooth.load(folder("edges.csv", "source,target,type\n" + lines("{u},{v},{kind}")), target="label")
    with pytest.warns(InputWarning, match="did not have: 'fax'"):
        new = load_like(folder("edges.csv", "source,target,type\n0,1,mail\n1,2,fax\n"), trained.task, trained.encoding)
    assert (new.edges.type.tolist(), new.edges.type_names) == ([1, 2], ("calls", "mail", "fax"))
    by_file = load_like(folder("edges_mail.csv", "source,target\n0,1\n"), trained.task, trained.encoding)
    assert by_file.edges.type.tolist() == [1]

    plain = folder("edges.csv", "source,target\n" + lines("{u},{v}"))
    assert load_like(plain, trained.task, trained.encoding).edges.type is None
    untyped = unsmooth.load(plain, target="label")
    assert load_like(trained, untyped.task, untyped.encoding).edges.type is None
    with pytest.raises(InputError, match="trained without types"):
        load_like(plain, untyped.task, untyped.encoding, DataOptions(type_column="type"))


def test_arrays_have_types_too(tmp_path):
    import torch
    from torch_geometric.data import Data

    arrays = {"x": np.eye(4), "y": np.arange(4) % 2, "edge_index": np.array([[0, 1, 2], [1, 2, 3]])}
    arrays["edge_type"] = np.array([10, 2, 10])
    np.savez(tmp_path / "graph.npz", **arrays)
    graph = Data(**{key: torch.tensor(array) for key, array in arrays.items()})
    for source in (tmp_path / "graph.npz", graph):
        data = unsmooth.load(source)
        assert (data.edges.type.tolist(), data.edges.type_names) == ([1, 0, 1], ("2", "10"))
    graph.edge_type = torch.tensor([10, 10, 10])
    assert load_like(graph, data.task, data.encoding).edges.type.tolist() == [1, 1, 1]
