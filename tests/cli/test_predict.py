import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import node_data

import unsmooth

CLASSES = np.array(["=cmd()", "b, c", "007"])


def read(file):
    return pd.read_csv(file, dtype={"id": str, "prediction": str}, keep_default_na=False)


def write_graph(folder, nodes, edges):
    folder.mkdir()
    nodes.to_csv(folder / "nodes.csv", index=False)
    edges.to_csv(folder / "edges.csv", index=False)
    return folder


@pytest.fixture
def tables():
    data = node_data()
    ids, y = np.array([f"{node:04d}" for node in range(60)]), data.y[:, 0].astype(int)
    nodes = pd.DataFrame({"id": ids, "a": 100 * data.x[:, 0], "b": data.x[:, 1], "kind": CLASSES[y]})
    nodes["region"] = np.array(["north", "south"])[np.arange(60) % 2]
    nodes.loc[::9, "a"] = np.nan
    nodes.loc[::5, "kind"] = None
    return nodes, pd.DataFrame({"source": ids[data.edges.index[0]], "target": ids[data.edges.index[1]]})


def test_a_new_process_gives_each_id_the_same_prediction_in_any_row_and_column_order(tables, tmp_path, command):
    nodes, edges = tables
    command(
        "train",
        write_graph(tmp_path / "old", *tables),
        "--target",
        "kind",
        "--method",
        "propagate",
        "--epochs",
        20,
        "--out",
        tmp_path / "m",
    )
    shuffled = nodes.sample(frac=1, random_state=0)[["region", "b", "id", "a"]]
    new = write_graph(tmp_path / "new", shuffled, edges.sample(frac=1, random_state=0))
    subprocess.run(
        [sys.executable, "-m", "unsmooth", "predict", tmp_path / "m", new, "--out", tmp_path / "p.csv"], check=True
    )
    before, after = read(tmp_path / "m" / "predictions.csv"), read(tmp_path / "p.csv")
    assert list(before["id"]) == list(nodes["id"])
    assert list(after["id"]) == list(shuffled["id"])
    assert set(before["prediction"]) == {"'=cmd()", "b, c", "007"}
    assert list(before["split"] == "unlabelled") == list(nodes["kind"].isna())
    pd.testing.assert_frame_equal(after.sort_values("id", ignore_index=True), before.drop(columns="split"), atol=1e-5)


def test_a_grown_graph_with_an_unseen_category_and_embeddings(tables, tmp_path, command):
    nodes, edges = tables
    unsmooth.train(tables, target="kind", width=8, epochs=5, out=tmp_path / "m", progress=False)
    nodes = pd.concat([nodes, pd.DataFrame([{"id": "new", "a": 3.0, "b": 0.1, "region": "west"}])])
    grown = write_graph(
        tmp_path / "grown", nodes, pd.concat([edges, pd.DataFrame([{"source": "new", "target": "0003"}])])
    )
    status, out, _ = command(
        "predict", tmp_path / "m", grown, "--out", tmp_path / "p.csv", "--embeddings", tmp_path / "e.csv", "--json"
    )
    vectors = read(tmp_path / "e.csv")
    assert (status, json.loads(out)["rows"], vectors.shape) == (0, 61, (61, 9))
    assert list(vectors["id"]) == list(nodes["id"])
    assert read(tmp_path / "p.csv").filter(like="probability").sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-5)

    status, _, err = command("predict", tmp_path / "m", grown, "--out", grown / "nodes.csv")
    assert (status, "something else" in err) == (2, True)
    for name in ("m/model.json", "p.parquet", "m"):
        assert "not the name of a CSV" in command("predict", tmp_path / "m", grown, "--out", tmp_path / name)[2]
    with pytest.raises(unsmooth.InputError, match="'b'"):
        unsmooth.load_model(tmp_path / "m").predict((nodes.drop(columns="b"), edges))


@pytest.mark.filterwarnings("ignore::unsmooth.InputWarning")
@pytest.mark.parametrize("method", ["dsgnn", "batchnorm", "pairnorm", "dgn"])
def test_new_molecules_keep_their_rows_and_units_and_do_not_depend_on_each_other(method):
    chains = pd.DataFrame(
        [("C" * n + end, 500 + 10 * n, n % 2) for n in range(1, 16) for end in "ON"], columns=["smiles", "boils", "odd"]
    )
    model = unsmooth.train(
        chains, target=["boils", "odd"], method=method, backbone="gin", width=16, epochs=30, progress=False
    ).model
    new = ["CCO", "not a molecule", "C", "[Na+].[Cl-]", "c1ccccc1"]
    together = model.predict(pd.DataFrame({"smiles": new}))
    assert list(together) == ["smiles", "prediction_boils", "prediction_odd", "reason", "similarity"]
    assert list(together["smiles"]) == new
    assert (
        list(together["reason"] != "")
        == list(together["prediction_boils"].isna())
        == [False, True, False, False, False]
    )
    assert 400 < together["prediction_boils"][0] < 750
    for row in (0, 2, 3):
        alone = model.predict(pd.DataFrame({"smiles": [new[row]]}))
        assert alone["prediction_boils"][0] == pytest.approx(together["prediction_boils"][row], rel=1e-5)


def test_predicting_molecules_imports_no_library_that_it_does_not_use(tmp_path):
    model = Path(__file__).parents[1] / "fixtures" / "format-2" / "molecules"
    program = "import gc, sys, unsmooth.cli.main as c; assert not c.main() and gc.isenabled(); print(*sys.modules)"
    words = "predict", model, model / "input" / "molecules.csv", "--out", tmp_path / "out.csv"
    modules = subprocess.run([sys.executable, "-c", program, *words], check=True, capture_output=True, text=True).stdout
    assert {"torch", "torch._dynamo", "torch_geometric", "sklearn", "matplotlib"} & set(modules.split()) == {"torch"}
