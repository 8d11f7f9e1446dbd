"""Saved models and run records of every release open whole, and predict as they did."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import unsmooth
from unsmooth import folder
from unsmooth.records import read_study

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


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


@pytest.mark.parametrize(("name", "source"), [("nodes", "."), ("molecules", "molecules.csv")])
def test_an_ensemble_of_format_2_opens_and_predicts_as_it_did(name, source):
    """Between them they have every learner, text, known labels, edge types, and intervals that vary."""
    place = FORMAT_1.with_name("format-2") / name
    wanted = pd.read_csv(place / "predictions.csv").select_dtypes("number").dropna(axis=1)
    got = unsmooth.load_model(place).predict(place / "input" / source)
    assert "similarity" in wanted
    np.testing.assert_allclose(got[wanted.columns], wanted, atol=1e-4)
