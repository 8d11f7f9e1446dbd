import html
import json
import re
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from unsmooth.cli.report import report
from unsmooth.errors import InputError
from unsmooth.folder import Folder
from unsmooth.records import Study, study_json, write_run
from unsmooth.report.page import FILES, claim_report, write_report

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

SVG = "{http://www.w3.org/2000/svg}"


def files(folder):
    return {name: (folder / name).read_bytes() for name in FILES if (folder / name).exists()}


def conclusion(folder):
    section = re.search('<section id="conclusion">(.*?)</section>', (folder / "report.html").read_text(), re.DOTALL)
    return " ".join(html.unescape(re.sub("<.*?>", "", section[1])).split())


def curves(file, colour):
    """The vertices of each line of this colour, in data units: the tick marks and their labels give the scale."""
    root = ElementTree.parse(file).getroot()
    ticks = {"middle": [], "end": []}
    for group in root.iter(f"{SVG}g"):
        mark, label = group.find(f"./{SVG}g/{SVG}g/{SVG}use"), group.find(f"./{SVG}g/{SVG}text")
        if mark is not None and label is not None and re.fullmatch(r"[\d.]+", label.text):
            anchor = re.search(r"text-anchor: (\w+)", label.get("style"))[1]
            ticks[anchor].append((float(mark.get("x" if anchor == "middle" else "y")), float(label.text)))
    x, y = (np.poly1d(np.polyfit(*zip(*pairs, strict=True), 1)) for pairs in ticks.values())
    paths = (p for p in root.iter(f"{SVG}path") if f"stroke: {colour}; stroke-width: 1.4" in p.get("style", ""))
    vertices = (np.array(re.findall(r"[\d.]+", path.get("d")), float).reshape(-1, 2) for path in paths)
    return [np.c_[x(points[:, 0]), y(points[:, 1])] for points in vertices]


@pytest.fixture
def draw(tmp_path):
    return lambda runs, kind="sweep": write_report(Study(kind=kind, runs=runs), Folder(tmp_path)).parent


@pytest.mark.parametrize(
    ("study", "figures"),
    [
        ("sweep", "diffs-by-layer score-by-depth time-by-depth tsne"),
        ("grid", "score-by-backbone score-by-depth score-by-missing time-by-depth"),
        ("one-depth", "diffs-by-layer score-by-method tsne"),
        ("classifier", "confusion heads training"),
        ("regressor", "predicted"),
        ("diagnosis", "controls hops measures-by-layer tsne"),
    ],
)
def test_the_figures_are_those_that_the_runs_support(reports, study, figures):
    for suffix in ("svg", "pdf"):
        assert sorted(file.stem for file in reports[study].glob(f"figures/*.{suffix}")) == figures.split()


def test_every_file_that_a_page_names_exists_and_is_well_formed(reports):
    for folder in reports.values():
        page = (folder / "report.html").read_text()
        for name in re.findall(r'class="files">([\w/.-]+)', page):
            assert (folder / name).is_file()
        for file in folder.glob("figures/*.svg"):
            assert (svg := ElementTree.parse(file).getroot()).tag == f"{SVG}svg"
            (page_size,) = re.findall(rb"/MediaBox \[ 0 0 (\S+) (\S+) \]", file.with_suffix(".pdf").read_bytes())
            assert list(map(float, page_size)) == pytest.approx(list(map(float, svg.get("viewBox").split()[2:])), 0.01)
        ids = re.findall(r' id="([^"]+)"', page)
        assert len(ids) == len(set(ids))
        assert set(re.findall(r'(?:href="|url\()#([\w-]+)', page)) <= set(ids)


def test_the_curve_passes_through_the_mean_scores(run, draw):
    tests = {2: [0.7, 0.9], 4: [0.4, 0.5], 6: [0.6, 0.7]}
    runs = [run(depth=depth, seed=i, test=t) for depth, pair in tests.items() for i, t in enumerate(pair)]
    (curve,) = curves(draw([*runs, run(seed=2, status="diverged")]) / "figures/score-by-depth.svg", "#222222")
    np.testing.assert_allclose(curve, [[2, 80], [4, 45], [6, 65]], atol=1e-3)


def test_nothing_missing_is_share_zero_and_depth_is_chosen_at_each_share(run, draw):
    runs = [run(val=0.9, test=0.8), run(missing="rows:0.5", val=0.1, test=0.9)]
    runs += [run(missing="rows:0.5", depth=8, val=0.2, test=0.3), run(missing="rows:1.0", val=0.5, test=0.4)]
    (curve,) = curves(draw(runs) / "figures/score-by-missing.svg", "#222222")
    np.testing.assert_allclose(curve, [[0, 80], [50, 30], [100, 40]], atol=1e-3)


def test_time_is_the_median_in_milliseconds(run, draw):
    runs = [
        run(depth=d, seed=i, test=0.5, seconds_per_epoch=d * t) for d in (2, 8) for i, t in enumerate([0.01, 0.02, 1])
    ]
    (curve,) = curves(draw(runs) / "figures/time-by-depth.svg", "#222222")
    np.testing.assert_allclose(curve, [[2, 40], [8, 160]], atol=1e-3)


def test_conclusion_of_a_sweep(run, draw):
    means = {("plain", 2): 0.78, ("plain", 32): 0.3, ("dsgnn", 2): 0.7, ("dsgnn", 32): 0.79}
    runs = [
        run(method=method, depth=depth, seed=seed, val=mean, test=mean + seed / 50)
        for (method, depth), mean in means.items()
        for seed in (-1, 0, 1)
    ]
    assert conclusion(draw([*runs, run(depth=64, status="diverged")])) == (
        "Conclusion On cora, dsgnn scores best, with test accuracy 79.0 % at depth 32. "
        "Its lead of 1.0 points over plain (depth 2) is within the seeds' noise. "
        "From depth 2 to 32, plain falls from 78.0 % to 30.0 %; dsgnn improves from 70.0 % to 79.0 %. "
        "Of 13 runs, 1 diverged. No mean includes such a run. No seed gave a score for plain at depth 64."
    )


def test_conclusion_with_an_error_metric_and_no_test_labels(run, draw):
    text = conclusion(draw([run(metric="rmse", val=0.6), run(metric="rmse", depth=8, val=4e4)]))
    assert "plain reaches validation RMSE 0.600 at depth 2" in text
    assert "plain worsens from 0.600 to 40000. Depth does not help here" in text
    assert "so validation scores are shown" in text


def test_conclusions_of_the_other_studies(reports):
    assert "4 conditions, and tgcl scores best in all of them" in conclusion(reports["grid"])
    assert "test accuracy 81.5 %" in conclusion(reports["classifier"])
    assert "the first 3 heads do as well as all 4" in conclusion(reports["classifier"])
    assert "take “class 0” for “class 1”: 9 of" in conclusion(reports["many-classes"])
    assert "There is no test score" in conclusion(reports["regressor"])
    assert "does not train. Verdict: untrainable." in conclusion(reports["diagnosis"])
    assert conclusion(reports["diagnosis"]).endswith("unsmooth train cora --method dsgnn --depth 32")


@pytest.mark.parametrize("kind", ["train", "sweep", "diagnose"])
def test_a_study_without_runs_says_so(draw, kind):
    folder = draw([], kind)
    assert "finished" in conclusion(folder)
    assert list(files(folder)) == ["report.html"]


@pytest.mark.parametrize(("kind", "words"), [("train", "its training diverged"), ("sweep", "No run gave a score")])
def test_a_diverged_run_has_no_score(run, draw, kind, words):
    history = {"train_loss": [2.0, 1e30, None], "val_loss": [None] * 3, "val": [0.3, 0.1, float("nan")]}
    text = conclusion(draw([run(status="diverged", test=0.123, history=history)], kind))
    assert words in text
    assert "12.3" not in text


def test_a_very_deep_and_collapsed_model(run, draw):
    rows = [{"layer": i, "row_diff": 0.4**i, "mad": 0.0, "signal": None} for i in range(1, 1025)]
    tsne = {"classes": [], "labels": [0.5, None, -2.0], "layers": {"1024": [[0, 0]] * 3}}
    model = run(depth=1024, val=0.3, heads=[0.3] * 1024, history={"val": [0.3]}, details={"layers": rows, "tsne": tsne})
    lines = (draw([model], "train") / "tables/layers.csv").read_text().splitlines()
    assert (len(lines), lines[0], lines[1]) == (1025, "layer,row_diff,mad", "1,0.4,0.0")


def test_drawing_again_gives_the_same_bytes_whatever_the_users_style(studies, reports, tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "lines.linewidth": 9}):
        before = repr(matplotlib.rcParams.find_all("^[c-z]"))
        write_report(studies["sweep"], Folder(tmp_path))
        assert repr(matplotlib.rcParams.find_all("^[c-z]")) == before
    assert files(tmp_path) == files(reports["sweep"])


def test_stale_files_go_and_the_users_stay(run, draw):
    folder = draw([run(test=0.5), run(depth=4, test=0.6)])
    (folder / "figures/mine.svg").write_text("mine")
    draw([run(test=0.5)])
    assert [file.name for file in (folder / "figures").iterdir()] == ["mine.svg"]


@pytest.mark.parametrize("name", ["report.html", "figures/tsne.svg", "tables/best.tex", "figures"])
def test_someone_elses_file_is_refused_before_anything_is_written(run, draw, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="another --out"):
        claim_report(Folder(tmp_path))
    with pytest.raises(InputError, match=name):
        draw([run(test=0.5)])
    assert [file.read_text() for file in tmp_path.rglob("*") if file.is_file()] == ["mine"]


def test_the_command_draws_the_same_report_from_the_stored_records(studies, reports, tmp_path, capsys):
    write_run(Folder(tmp_path), replace(studies["classifier"].runs[0], key="done"))
    Folder(tmp_path).write("study.json", study_json("train", ["done", "pending"]))
    report(tmp_path, json=True)
    assert json.loads(capsys.readouterr().out) == {"report": str(tmp_path / "report.html"), "kind": "train", "runs": 1}
    assert files(tmp_path) == files(reports["classifier"])


def test_the_command_refuses_a_folder_without_a_study(tmp_path):
    with pytest.raises(InputError, match=r"holds no study\.json"):
        report(tmp_path)


def test_reports_need_neither_torch_nor_pyplot_and_tables_no_matplotlib():
    code = """
import sys, unsmooth.report.sweep_tables
assert "matplotlib" not in sys.modules
import unsmooth.report.page
assert not {"torch", "matplotlib.pyplot"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_method_one_layer_deeper_than_the_others_is_shown_beside_them(run):
    from unsmooth.report.layer_figures import side_by_side

    models = [("plain", 2), ("plain", 25), ("jknet", 24), ("dsgnn", 24)]
    runs = [run(method=method, depth=depth, val=0.5, details={"layers": [{"layer": 1}]}) for method, depth in models]
    (shown,) = side_by_side(runs, "layers").values()
    assert {(run.method, run.depth) for run in shown} == set(models[1:])
