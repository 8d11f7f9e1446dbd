import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from unsmooth.data.dispatch import load, load_like
from unsmooth.data.options import DataOptions
from unsmooth.data.schema import encoding_from_json, encoding_to_json
from unsmooth.data.splits import make_split
from unsmooth.errors import InputError, InputWarning


@pytest.fixture
def write(tmp_path):
    def write(name="toy", **changes):
        arrays = {"x": np.eye(6, 3), "y": [1, 2, 1, 2, 1, 2], "edge_index": [[0, 1, 2], [1, 2, 3]]} | changes
        np.savez(tmp_path / f"{name}.npz", **{key: value for key, value in arrays.items() if value is not None})
        return tmp_path / f"{name}.npz"

    return write


def saved(data):
    return data.task, encoding_from_json(json.loads(json.dumps(encoding_to_json(data.encoding))))


def test_options_are_stored_in_one_spelling(write):
    data = load(write(), DataOptions(split="50/25/25", missing="Rows:50%"))
    assert (data.split, data.missing) == ("0.5/0.25/0.25", "rows:0.5")
    assert data.digest == load(str(write()), DataOptions(split=".5, .25, .25", missing="rows:0.5")).digest


def test_loaded_data_takes_further_options(write):
    data = load(write(), DataOptions(missing="rows:0.5", task="node-regression"))
    assert load(data) is data
    changed = load(data, DataOptions(split="2-fold", log_target=True))
    assert (changed.split, changed.missing, changed.task.target.log_scale) == ("2-fold", "rows:0.5", True)
    assert changed.y[:, 0].tolist() == [1, 2, 1, 2, 1, 2]
    with pytest.raises(InputError, match="loaded as node-regression"):
        load(data, DataOptions(task="classification"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "price", "id_column": "id"}, "Leave out --target and --id-column"),
        ({"header": False}, "Leave out --header"),
        ({"log_target": True, "task": "classification"}, "is for regression"),
        ({"task": "regresion"}, "Did you mean 'regression'"),
        ({"task": "multilabel"}, "0, 1 or NaN"),
        ({"split": "public"}, "no public split"),
        ({"split": "scaffold"}, "needs molecules"),
    ],
)
def test_options_that_do_not_apply(write, options, message):
    with pytest.raises(InputError, match=message):
        load(write(), DataOptions.of(**options))


def test_a_logarithm_needs_positive_targets(write):
    with pytest.raises(InputError, match=r"above 0, and toy has -0\.5"):
        load(write(y=np.arange(6) - 0.5), DataOptions(log_target=True))


@pytest.mark.parametrize(
    ("source", "message"),
    [("coar", "Did you mean 'cora'"), ("", "Choose from: digits"), ("no/such.csv", "no file or folder no/such.csv")],
)
def test_unknown_sources(source, message):
    with pytest.raises(InputError, match=message):
        load(source)


def test_a_bad_split_is_refused_before_anything_is_read():
    with pytest.raises(InputError, match="three shares"):
        load("no/such.csv", DataOptions(split="80/20"))


def test_reading_a_file_imports_neither_torch_nor_pandas(write):
    code = "import sys; from unsmooth.data.dispatch import load; load(sys.argv[1]); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code, write()], capture_output=True, text=True, check=True)
    assert not {"torch", "pandas", "pooch"} & set(imported.stdout.split())


def test_prediction_needs_no_labels(write):
    trained = load(write())
    new = load_like(write("new", x=np.ones((4, 3)), y=None), *saved(trained))
    assert (new.task, new.x.shape, new.y.shape, len(new.labelled)) == (trained.task, (4, 3), (4, 1), 0)
    assert np.array_equal(load_like(trained, *saved(trained)).x, trained.x)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": np.ones((6, 4))}, "has 4 node features, and the model was trained on 3"),
        ({"x": None}, "has no node features"),
        ({"edge_attr": np.ones((3, 2))}, "has 2 edge features"),
    ],
)
def test_prediction_refuses_other_features(write, changes, message):
    with pytest.raises(InputError, match=message):
        load_like(write("new", **changes), *saved(load(write())))


def test_prediction_refuses_what_the_model_has_settled(write):
    with pytest.raises(InputError, match="Leave out --missing"):
        load_like(write(), *saved(load(write())), DataOptions(missing="rows:1"))


def test_structural_features_are_made_again_for_prediction(write):
    with pytest.warns(InputWarning):
        trained = load(write(x=None))
        assert np.array_equal(load_like(write("new"), *saved(trained)).x, trained.x)


def test_tables_and_matrices_do_not_mix(write, tmp_path):
    task, encoding = saved(load(write()))
    (tmp_path / "edges.csv").write_text("source,target\n0,1\n")
    with pytest.raises(InputError, match="3 unnamed features"):
        load_like(tmp_path / "edges.csv", task, encoding)
    with pytest.raises(InputError, match="trained on tables"):
        load_like(write(), *saved(load(pd.DataFrame({"smiles": ["C", "O", "N"], "y": [0.5, 1.5, 2.5]}))))


def test_a_model_of_esol_reads_a_users_smiles(shared_data, tmp_path):
    esol = load("ESOL", DataOptions(split="scaffold"))
    assert (esol.name, str(esol.task), esol.y.shape, esol.y[0, 0]) == ("esol", "graph-regression", (1128, 1), -0.77)
    assert len(make_split(esol, 0).train) == pytest.approx(902, abs=15)
    (tmp_path / "new.csv").write_text("name,SMILES\nfenfuram,Cc1occc1C(=O)Nc2ccccc2\nwater,O\n")
    new = load_like(tmp_path / "new.csv", *saved(esol))
    assert new.ptr.tolist() == [0, 15, 16]
    assert np.array_equal(new.x[:15], esol.x[esol.ptr[1] : esol.ptr[2]])


@pytest.mark.filterwarnings("ignore::unsmooth.errors.InputWarning")
def test_bbbp_is_scored_by_roc_auc(shared_data):
    data = load("bbbp")
    assert (data.task.metric, len(data.y), data.y.sum()) == ("roc_auc", 2039, 1560)
