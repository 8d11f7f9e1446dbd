import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import node_data
from sklearn import metrics

import unsmooth

SMILES = [ring + "C" * n + end for ring in ("", "c1ccccc1") for n in range(1, 8) for end in ("O", "N", "Cl")]
KNOWN = pd.DataFrame({"smiles": SMILES, "logD": np.arange(42) / 7, "clearance": 500.5 + np.arange(42) % 7 * 30})


def test_each_target_of_new_molecules_is_scored(tmp_path, command):
    model = unsmooth.train(KNOWN, target=["logD", "clearance"], width=8, epochs=3, progress=False, out=tmp_path).model
    new = KNOWN.assign(smiles="F" + KNOWN["smiles"], clearance=KNOWN["clearance"].where(KNOWN.index > 9))
    new.to_csv(tmp_path / "new.csv", index=False)
    status, out, err = command("evaluate", tmp_path, tmp_path / "new.csv", "--metric", "r2", "--json")
    found, predicted = json.loads(out), model.predict(new)
    wanted = [
        metrics.r2_score(new[name][at:], predicted[f"prediction_{name}"][at:])
        for name, at in (("logD", 0), ("clearance", 10))
    ]
    assert (status, "Warning" in err, found["metric"], found["rows"], found["seen"]) == (0, False, "r2", 42, 0)
    assert [scores["r2"] for scores in found["targets"].values()] == pytest.approx(wanted, 1e-4)
    assert found["score"] == pytest.approx(np.mean(wanted), 1e-4)
    assert "constant guess" in command("evaluate", tmp_path, tmp_path / "new.csv")[1]

    with pytest.raises(unsmooth.InputError, match=r"no labels to score against.*'logD', 'clearance'"):
        unsmooth.evaluate(tmp_path, new[["smiles"]])
    with pytest.raises(unsmooth.InputError, match="f1 does not fit"):
        unsmooth.evaluate(model, new, metric="f1")
    with pytest.warns(unsmooth.InputWarning, match=r"38 of the 42 labelled rows .* were training or validation rows"):
        unsmooth.evaluate(model, KNOWN[::-1])


@pytest.mark.parametrize("method", ["plain", "labels"])
def test_on_its_training_graph_the_unseen_rows_have_the_test_score(method):
    result = unsmooth.train(node_data(), method=method, metric="roc_auc", epochs=3, progress=False)
    with pytest.warns(unsmooth.InputWarning, match="45 of the 60"):
        found = unsmooth.evaluate(result.model, node_data())
    assert (found.metric, found.unseen_score) == ("roc_auc", pytest.approx(result.test))


def test_on_another_graph_predict_takes_its_labels_as_inputs_and_evaluate_does_not():
    model = unsmooth.train(unsmooth.to_pyg(node_data()), method="labels", epochs=1, progress=False).model
    other = unsmooth.to_pyg(node_data(seed=1))
    with pytest.warns(unsmooth.InputWarning, match="the 60 labels given with it"):
        model.predict(other)
    with pytest.warns(unsmooth.InputWarning, match="It uses none"):
        unsmooth.evaluate(model, other)
    del other.y
    with pytest.warns(unsmooth.InputWarning, match="It uses none"):
        model.predict(other)


@pytest.mark.filterwarnings("ignore::unsmooth.InputWarning")
def test_classes_are_matched_by_name_when_new_data_lacks_one_or_has_another():
    model = unsmooth.train(unsmooth.to_pyg(node_data()), epochs=20, progress=False).model
    graph = unsmooth.to_pyg(node_data(seed=1))
    graph.y[graph.y == 0] = 7
    known = (graph.y != 7).numpy()
    right = (model.predict(graph)["prediction"] == graph.y.numpy())[known]
    found = unsmooth.evaluate(model, graph)
    assert (found.rows, found.score, found.seen) == (40, pytest.approx(right.mean()), 0)
    assert found.score > 0.7
    assert unsmooth.evaluate(replace(model, reference=None), graph).seen is None
