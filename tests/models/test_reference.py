from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from rdkit import Chem, DataStructs
from rdkit.Chem import rdFingerprintGenerator
from samples import graph_data, node_data
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

import unsmooth
from unsmooth.data.dataset import Split
from unsmooth.data.splits import make_split
from unsmooth.models import reference
from unsmooth.models.reference import remember
from unsmooth.models.row_keys import row_keys

SMILES = [ring + "C" * n + end for ring in ("", "c1ccccc1") for n in range(1, 8) for end in ("O", "N", "Cl")]
KNOWN = pd.DataFrame({"id": [f"m{n}" for n in range(42)], "smiles": SMILES, "heat": np.arange(42) / 7})


def test_the_nearest_molecules_are_rdkits_after_saving(tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "_BLOCK_ROWS", 2)
    unsmooth.train(KNOWN, target="heat", width=4, depth=1, epochs=1, progress=False, out=tmp_path)
    written = pd.read_csv(tmp_path / "predictions.csv")
    trained = KNOWN[written["split"] == "train"].set_index("smiles")
    assert list(written["similarity"] == 1) == list(written["split"] == "train")

    new = ["Fc1ccccc1CCO", "NCCCCCCCCCCCC", Chem.MolToSmiles(Chem.MolFromSmiles(trained.index[-1]), rootedAtAtom=3)]
    found = unsmooth.load_model(tmp_path).predict(new, explain=True)
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2**16)
    prints = {text: generator.GetCountFingerprint(Chem.MolFromSmiles(text)) for text in [*new, *trained.index]}
    for row in found.to_dict("records"):
        wanted = {text: DataStructs.TanimotoSimilarity(prints[row["smiles"]], prints[text]) for text in trained.index}
        assert row["similarity"] == row["nearest_1_similarity"]
        for rank, similarity in enumerate(sorted(wanted.values(), reverse=True)[:3], start=1):
            nearest = row[f"nearest_{rank}"]
            assert [row[f"nearest_{rank}_similarity"], wanted[nearest]] == pytest.approx([similarity] * 2, abs=1e-4)
            assert [row[f"nearest_{rank}_id"], row[f"nearest_{rank}_measured"]] == list(trained.loc[nearest])
    with pytest.warns(unsmooth.InputWarning, match="1 of 2 rows are unlike the training data"):
        unsmooth.load_model(tmp_path).predict(["[Pt]", "CCCO"])


def test_the_similarity_of_a_node_is_the_share_of_training_nodes_that_are_as_lonely():
    data = node_data(nodes=400)
    data = replace(data, x=data.x * np.float32([1, 1, 1, 1, 1, 1000]))
    data.x[-1, 0] += 10
    split = make_split(data, 0)
    scaled = data.x / data.x[split.train].std(0)
    neighbours = NearestNeighbors(n_neighbors=1).fit(scaled[split.train])
    spacings, distances = neighbours.kneighbors()[0][:, 0], neighbours.kneighbors(scaled)[0]
    similarity = remember(data, split).similarity(data)
    np.testing.assert_allclose(similarity, (spacings >= distances).mean(1), atol=0.011)
    assert (similarity[-1], similarity[split.val].mean()) == (0, pytest.approx(0.5, abs=0.1))


def test_a_reference_of_wide_data_is_bounded_and_still_finds_the_strange_row(monkeypatch):
    monkeypatch.setattr(reference, "MOST_POINTS", 50)
    x = np.random.default_rng(0).random((400, 3000)) < np.where(np.arange(400) == 399, 0.1, 0.01)[:, None]
    data = replace(node_data(nodes=400), x=sparse.csr_array(x, dtype=np.float32))
    found = remember(data, split := make_split(data, 0))
    assert found.points.shape == (50, reference.MOST_WIDTH)
    assert found.similarity(data)[-1] == 0 < np.median(found.similarity(data)[split.val])
    np.testing.assert_allclose(found.similarity(replace(data, x=x.astype(np.float32))), found.similarity(data))


def test_a_graph_is_known_in_any_order_of_its_nodes_and_not_with_other_edges():
    data = graph_data()
    order = np.concatenate([np.arange(a, b)[::-1] for a, b in zip(data.ptr, data.ptr[1:], strict=False)])
    turned = replace(data, x=data.x[order], edges=replace(data.edges, index=order[data.edges.index]))
    assert np.array_equal(row_keys(turned), row_keys(data))
    assert len(set(row_keys(data))) == 30
    last = data.graph_of_node[data.edges.index.max()]
    cut = replace(data, edges=data.edges.take(data.graph_of_node[data.edges.index[0]] != last))
    assert list(np.flatnonzero(row_keys(cut) != row_keys(data))) == [last]
    only = np.arange(1)
    assert remember(data, Split(only, only + 1, only + 2)).similarity(data).shape == (30,)
