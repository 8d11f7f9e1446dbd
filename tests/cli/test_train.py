import json

import pandas as pd
import pytest
from sklearn.datasets import load_digits

from unsmooth.remedies import REMEDIES

KEYS = {
    "method",
    "backbone",
    "depth",
    "seed",
    "metric",
    "train",
    "val",
    "test",
    "epochs",
    "seconds_per_epoch",
    "kernels",
}


def test_json_is_one_object_and_the_folder_holds_the_model_with_its_predictions(command, tmp_path):
    status, out, err = command(
        "train", "digits", "--method", "residual+tgcl", "--epochs", 25, "--json", "--out", tmp_path
    )
    run, table = json.loads(out), pd.read_csv(tmp_path / "predictions.csv")
    assert status == 0
    assert run.keys() >= KEYS
    assert (run["method"], run["epochs"], run["kernels"]) == ("tgcl+residual", 25, "fused")
    assert "exact sum" in err
    test = table["split"] == "test"
    assert run["test"] == pytest.approx((table["prediction"] == load_digits().target)[test].mean())
    assert run["test"] > 0.75
    assert "tgcl+residual" in (tmp_path / "report.html").read_text()


def test_flags_win_over_set_which_wins_over_the_file(command, tmp_path):
    config = tmp_path / "run.toml"
    config.write_text('method = "tgcl"\ndepth = 5\nlr = 0.3\nwidth = 8\n[tgcl]\nalpha = 0.5\ntau = 0.2\n', "utf-8-sig")
    words = "--config", config, "--set", "tgcl.tau=0.3", "--set", "depth=4", "--depth", 3, "--epochs", 1
    settings = json.loads(command("train", "digits", *words, "--json")[1])["settings"]
    assert [settings[name] for name in ("depth", "lr", "tgcl.alpha", "tgcl.tau")] == [3, 0.3, 0.5, 0.3]


@pytest.mark.parametrize(
    ("words", "mention"),
    [
        ("digts", "'digits'"),
        ("digits --method dsgn", "'dsgnn'"),
        ("digits --depth 0", "depth"),
        ("digits --depth two", "two"),
        ("digits --seed -1", "seed"),
        ("digits --split 0.5/0.6/0.1", "0.5/0.6/0.1"),
        ("digits --missing rows:2", "rows:2"),
        ("digits --set lr", "NAME=VALUE"),
        ("digits --set learning=1", "learning"),
        ("digits --config absent.toml", "absent.toml"),
        ("digits --set seed=3", "--seed"),
        ("", "which data"),
        ("digits --trim", "dsgnn"),
        ("digits --device gpu", "--device cpu"),
        ("digits --deptj 2", "--deptj"),
        ("digits --depth 4000 --width 60000", "needs about"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(command, words, mention):
    status, out, err = command("train", *words.split(), "--json")
    assert (status, out, err.count("Error:")) == (2, "", 1)
    assert mention in err


@pytest.mark.parametrize("name", ["predictions.csv", "report.html", "model.json", "runs", "figures"])
def test_a_users_file_in_out_stops_the_run_before_it_starts(command, tmp_path, name):
    (tmp_path / name).write_text("mine")
    status, _, err = command("train", "digits", "--out", tmp_path)
    assert (status, name in err, (tmp_path / name).read_text()) == (2, True, "mine")
    assert not (tmp_path / "study.json").exists()


def test_a_run_that_diverges_has_no_score_and_spares_the_earlier_model(command, tmp_path):
    command("train", "digits", "--epochs", 1, "--out", tmp_path)
    before = (tmp_path / "model.json").read_bytes()
    status, out, _ = command(
        "train", "digits", "--set", "optimizer=sgd", "--set", "lr=1e30", "--out", tmp_path, "--json"
    )
    assert (status, json.loads(out)["status"], json.loads(out)["test"]) == (1, "diverged", None)
    assert (tmp_path / "model.json").read_bytes() == before


def test_methods_lists_each_with_its_settings_and_source(command):
    listed = {method["name"]: method for method in json.loads(command("methods", "--json")[1])["methods"]}
    assert list(listed) == ["plain", *REMEDIES]
    assert listed["tgcl"]["settings"][0]["name"] == "tgcl.alpha"
    assert all(listed[name]["source"] for name in REMEDIES)
    assert "gcnii.strength=0.5" in command("methods")[1]
