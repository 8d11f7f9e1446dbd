import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import node_data

import unsmooth
from unsmooth import folder
from unsmooth.errors import InputError
from unsmooth.records import read_study

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
DATA = node_data()


def model(seed=0):
    return unsmooth.train(DATA, epochs=2, width=8, seed=seed, progress=False).model


@pytest.mark.parametrize(("name", "source"), [("nodes", "."), ("molecules", "molecules.csv"), ("fit", "molecules.csv")])
def test_a_model_of_format_1_opens_and_predicts_as_it_did(name, source):
    got = unsmooth.load_model(FORMAT_1 / name).predict(FORMAT_1 / name / "input" / source).select_dtypes("number")
    wanted = pd.read_csv(FORMAT_1 / name / "predictions.csv")[got.columns]
    assert got.size
    np.testing.assert_allclose(got, wanted, atol=1e-4)


def test_a_record_of_format_1_opens_whole(tmp_path, command):
    (run,) = read_study(folder.Folder(FORMAT_1 / "nodes")).runs
    assert {"format": 1, **run.stored()} == json.loads(next((FORMAT_1 / "nodes" / "runs").iterdir()).read_text())
    assert command("report", shutil.copytree(FORMAT_1 / "nodes", tmp_path / "copy"))[0] == 0


@pytest.mark.parametrize("survived", [0, 1, 2])
def test_a_kill_after_any_write_leaves_a_whole_model_and_the_next_save_tidies_up(survived, tmp_path, monkeypatch):
    old, new, write, writes = model(0), model(1), folder.write_atomically, []
    old.save(tmp_path)

    def dying(file, content):
        if len(writes) < survived:
            writes.append(write(file, content))
        if len(writes) == survived:
            raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(folder, "write_atomically", dying)
        new.save(tmp_path)
    assert np.array_equal(unsmooth.load_model(tmp_path).outputs(DATA), (new if survived == 2 else old).outputs(DATA))
    new.save(tmp_path)
    assert len(list(tmp_path.glob("*.safetensors"))) == 1


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        ("*.safetensors", lambda content: content[:-1] + b"\xff", "missing or damaged"),
        ("*.safetensors", None, "missing or damaged"),
        ("model.json", None, "There is no"),
        ("model.json", lambda content: content[:200], "damaged"),
        ("model.json", lambda content: b"[]", "damaged"),
        ("model.json", lambda content: b"\x80\x04pickle", "damaged"),
        ("model.json", lambda content: content.replace(b'["a", "b"', b'["b", "a"'), "was edited"),
        ("model.json", lambda content: b'{"format": 2}', "format 2.*Upgrade"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(file, change, words, tmp_path):
    model().save(tmp_path)
    (path,) = tmp_path.glob(file)
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(InputError, match=words):
        unsmooth.load_model(tmp_path)
