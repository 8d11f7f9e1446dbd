import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import node_data

import unsmooth
from unsmooth.errors import InputError, InputWarning
from unsmooth.models import loading

EXAMPLES = Path(__file__).parents[2] / "examples"
DATA = node_data()


def model(seed=0):
    return unsmooth.train(DATA, epochs=2, width=8, seed=seed, progress=False).model


def test_another_release_of_rdkit_is_mentioned_only_for_a_model_with_descriptors(tmp_path, monkeypatch):
    molecules = unsmooth.load(EXAMPLES / "molecules.csv", target="logp")
    for name, used in (("with", True), ("without", False)):
        unsmooth.train(molecules, epochs=1, width=8, atom_descriptors=used, progress=False).model.save(tmp_path / name)
    monkeypatch.setattr(loading, "version", lambda library: "2099.1.1")
    with pytest.warns(InputWarning, match="rdkit .* and 2099.1.1 is installed"):
        unsmooth.load_model(tmp_path / "with")
    with warnings.catch_warnings(action="error"):
        unsmooth.load_model(tmp_path / "without")


def test_predictions_keep_the_digits_of_a_large_target(tmp_path):
    data = node_data("regression")
    data = replace(data, y=data.y + 1e9)
    result = unsmooth.train(data, epochs=2, width=8, out=tmp_path, progress=False)
    written = pd.read_csv(tmp_path / "predictions.csv")[["prediction_large", "prediction_small"]]
    np.testing.assert_allclose(written, result.model.outputs(data), rtol=0, atol=1e-4)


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
        ("model.json", lambda content: b'{"format": 3}', "format 3.*Upgrade"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(file, change, words, tmp_path):
    model().save(tmp_path)
    (path,) = tmp_path.glob(file)
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(InputError, match=words):
        unsmooth.load_model(tmp_path)
