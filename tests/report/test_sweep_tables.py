import csv
import io
import re

import pytest
from rich.console import Console
from scipy import stats

from unsmooth.report.sweep_tables import best_table, score_table
from unsmooth.tasks.metrics import METRICS

TESTS = {"plain": [0.60, 0.61, 0.62], "dsgnn": [0.80, 0.82, 0.84], "tgcl": [0.78, 0.81, 0.83]}


def cells(table):
    return [[str(entry) for entry in row] for _, rows in table.groups for row in rows]


def csv_rows(table):
    return list(csv.DictReader(io.StringIO(table.csv())))


def printed(table, width=80):
    console = Console(file=io.StringIO(), width=width)
    console.print(table)
    return console.file.getvalue()


def three_methods(run, **fields):
    return [run(method=m, seed=i, val=0.5, test=t, **fields) for m, ts in TESTS.items() for i, t in enumerate(ts)]


def test_score_table(run):
    deep = [run(depth=8, test=0.3), run(depth=8, status="diverged"), run(method="tgcl", depth=8, status="failed")]
    table = score_table([*deep, *three_methods(run)])
    assert table.header == ["Method", "Depth 2", "Depth 8"]
    assert cells(table) == [
        ["plain", "61.0 ± 1.0", "30.0 (1 diverged)"],
        ["tgcl", "80.7 ± 2.5", "1 failed"],
        ["dsgnn", "82.0 ± 2.0", "–"],
    ]
    assert [(r["mean"], r["runs"], r["failed"]) for r in csv_rows(table)][3] == ("", "0", "1")


def test_best_table_ranks_and_tells_noise_from_a_lead(run):
    table = best_table([*three_methods(run), run(method="jknet", status="diverged")])
    assert cells(table) == [
        ["dsgnn", "2", "50.0 ± 0.0", "82.0 ± 2.0", "–"],
        ["tgcl", "2", "50.0 ± 0.0", "80.7 ± 2.5", "1.3 (within noise)"],
        ["plain", "2", "50.0 ± 0.0", "61.0 ± 1.0", "21.0 (beyond noise)"],
        ["jknet", "–", "–", "–", "no run gave a score"],
    ]
    expected = stats.ttest_ind(TESTS["tgcl"], TESTS["dsgnn"], equal_var=False).pvalue
    assert float(csv_rows(table)[1]["p_value"]) == pytest.approx(expected)
    assert re.findall(r"\\(textbf|underline)\{([\d.]+)", table.latex()) == [("textbf", "82.0"), ("underline", "80.7")]
    assert re.findall(r"<(b|u)>([\d.]+)", table.html()) == [("b", "82.0"), ("u", "80.7")]


def test_the_lowest_error_is_best(run):
    assert cells(best_table(three_methods(run, metric="rmse")))[0][::3] == ["plain", "0.610 ± 0.010"]


def test_settings_are_chosen_on_validation_and_one_seed_settles_nothing(run):
    grid = [run(val=0.7, test=0.5, settings={"lr": 0.1}), run(val=0.6, test=0.9, settings={"lr": 0.01})]
    rows = cells(best_table([*grid, run(method="tgcl", val=0.1, test=0.6)]))
    assert rows[1] == ["plain (lr=0.1)", "2", "70.0", "50.0", "10.0 (too few seeds)"]


def test_equal_scores_share_the_mark(run):
    table = best_table([run(method=method, val=0.5, test=0.5) for method in ("a", "b")])
    assert table.latex().count(r"\textbf{50.0}") == 2


def test_headings_name_what_differs_and_the_part_shown(run):
    table = score_table([run(test=0.5), run(backbone="gat", val=0.5)])
    headings = [heading for heading, _ in table.groups]
    assert headings == ["cora (GCN) · Test accuracy (%)", "cora (GAT) · Validation accuracy (%)"]


def test_names_stay_text_in_every_format(run):
    table = score_table([run(data="=1+1", method="[bold]<i>\\x_$&\x1b", test=0.5)])
    assert csv_rows(table)[0]["data"] == "'=1+1"
    assert r"{[}bold{]}\textless{}i\textgreater{}\textbackslash{}x\_\$\&  & 50.0 \\" in table.latex()
    assert "&lt;i&gt;" in table.html()
    assert "[bold]<i>\\x_$&" in printed(table)
    assert "\x1b" not in printed(table)


@pytest.mark.parametrize("width", [40, 80, 200])
def test_a_wide_table_folds_and_loses_no_number(run, width):
    table = score_table([run(depth=d, seed=s, test=(d + s) / 100) for d in range(10, 25) for s in (-1, 0, 1)])
    expected = [str(depth) for depth in range(10, 25)]
    assert re.findall(r"(\d+)\.0 ± 1\.0", printed(table, width)) == expected
    assert re.findall(r"(\d+)\.0 \$\\pm\$ 1\.0", table.latex()) == expected
    assert table.latex().count(r"\begin{tabular}{lrrrrr}") == 3


def test_tables_of_no_runs():
    for table in (score_table([]), best_table([])):
        assert csv_rows(table) == []
        assert table.title in printed(table)


@pytest.mark.parametrize(
    ("value", "text"), [(0, "0.000"), (0.5554, "0.555"), (0.0001234, "0.000123"), (12.345, "12.35"), (4e9, "4.00e+09")]
)
def test_errors_keep_their_digits_at_any_scale(value, text):
    assert METRICS["rmse"].digits(value) == text
