import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from unsmooth.cli.main import main
from unsmooth.folder import Folder
from unsmooth.records import read_study


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    """Dense blocks, under names that a shell would split or expand."""
    folder, rng = tmp_path_factory.mktemp("data") / "Ann's $graph", np.random.default_rng(0)
    folder.mkdir()
    y = np.arange(180) % 3
    x = rng.normal(size=(180, 3)) + np.eye(3)[y]
    rows = "".join(f"n{i},{a:.3f},{b:.3f},{c:.3f},{'xyz'[y[i]]}\n" for i, (a, b, c) in enumerate(x))
    (folder / "nodes.csv").write_text("id,a,b,c,the kind\n" + rows)
    linked = np.triu(rng.random((180, 180)) < np.where(y[:, None] == y, 0.4, 0.1), 1)
    (folder / "edges.csv").write_text("source,target\n" + "".join(f"n{i},n{j}\n" for i, j in np.argwhere(linked)))
    data = [str(folder), "--target", "the kind", "--na=-999", "--split", "0.4/0.4/0.2", "--seed", "1"]
    return ["diagnose", *data, "--depth", "24", "--width", "16", "--epochs", "40", "--set", "dropout=0.1"]


def test_json_report_and_advised_command(arguments, tmp_path, capsys):
    assert main([*arguments, "--json", "--out", str(tmp_path)]) == 0
    found, study = json.loads(capsys.readouterr().out), read_study(Folder(tmp_path))
    assert "over-smoothing" in found["causes"] and len(found["layers"]) == 24
    assert study.findings == found
    assert [(run.method, run.depth) for run in study.runs if "tsne" in run.details] == [("plain", 24), ("dsgnn", 24)]
    assert "Verdict: over-smoothing" in (tmp_path / "report.html").read_text()

    program, *advised = shlex.split(found["advice"]["command"])
    assert program == "unsmooth" and main([*advised, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["val"] == found["advice"]["val"]


def test_text_leads_with_the_conclusion_and_ends_with_the_command(arguments, capsys):
    assert main([*arguments, "--backbone", "sgc", "--set", "lr=0.1"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].endswith("plain on sgc: over-smoothing")
    assert lines[-1].startswith("  unsmooth train ")


def test_a_foreign_report_is_refused_before_training(arguments, tmp_path, capsys):
    (tmp_path / "report.html").write_text("mine")
    assert main([*arguments, "--out", str(tmp_path)]) == 2
    assert "Training" not in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_diagnosis_of_the_first_release_opens_and_reports(tmp_path, command):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format-1" / "diagnosis", tmp_path / "copy")
    assert len(read_study(Folder(folder)).runs) == 4
    assert command("report", folder)[0] == 0
    page = (folder / "report.html").read_text()
    assert "Verdict: none" in page and "Keep depth 3." in page and "Depth 3, every edge removed." in page
    assert "How far the model looks" not in page
