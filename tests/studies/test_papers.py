import csv
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from samples import graph_data, graph_of

from unsmooth.batches import Inputs
from unsmooth.models.registry import resolve
from unsmooth.records import Run
from unsmooth.studies.papers.plans import plans
from unsmooth.studies.papers.reproduction import Reproduction
from unsmooth.training.build import build_stack
from unsmooth.training.loop import Trainer

FULL, REDUCED = plans("full"), plans("reduced")


def values(cell, name):
    return {({**cell.settings, **candidate})[name] for candidate in cell.candidates()}


def test_the_tables_hold_every_published_cell(shared_data):
    with (shared_data.parent / "papers" / "published.csv").open() as stream:
        published = {
            (
                f"{r['paper']}-table-{r['table']}",
                r["data"],
                r["method"],
                r["missing"],
                int(r["layers"]),
                float(r["mean"]),
                float(r["std"]),
            )
            for r in csv.DictReader(stream)
        }
    ours = {
        (name, cell.data, cell.method, (cell.missing or "").removeprefix("cells:"), *cell.published)
        for name, cells in REDUCED.items()
        for cell in cells
        if cell.published
    }
    assert ours == published
    assert len(ours) == 129


@pytest.mark.parametrize("name", ["dsgnn-table-2", "dsgnn-table-3"])
def test_the_full_node_protocol_is_the_papers(name):
    for cell in FULL[name]:
        linear_output = cell.method in ("jknet", "dsgnn", "dsgnn+pairnorm")
        assert values(cell, "depth") == {k - linear_output for k in (2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 15, 20, 25)}
        assert values(cell, "head") == {"linear" if linear_output else "none"}
        assert [values(cell, n) for n in ("lr", "weight_decay", "dropout")] == [
            {0.01, 0.002, 0.005},
            {0, 0.005, 0.0005},
            {0.2, 0.5},
        ]
        assert {(c["gat.combine"], c["width"]) for c in cell.candidates()} == {("join", 64), ("mean", 8)}
        fixed = {"gat.heads": 8, "activation": "elu", "optimizer": "adam", "epochs": 1000, "halve_every": 250}
        assert cell.settings.items() >= (fixed | {"schedule": "halve", "patience": 0}).items()
        assert (cell.split, cell.repeats, cell.runs) == ("public", 20, 14 * 36 * 20 + 20)


def test_the_full_graph_protocol_is_the_papers():
    for cell in FULL["dsgnn-table-1"]:
        assert list(cell.layers) == list(range(2, 21, 2))
        assert [values(cell, name) for name in ("lr", "weight_decay")] == [{0.01, 0.001, 0.0001}, {0.001, 0.0001}]
        assert {(c["gat.combine"], c["width"]) for c in cell.candidates()} == {("join", 2048), ("mean", 512)}
        fixed = {"gat.heads": 4, "activation": "relu", "pooling": "max", "optimizer": "sgd", "momentum": 0.9}
        assert cell.settings.items() >= (fixed | {"batch_size": 64, "epochs": 500, "loss": "rmse"}).items()
        assert (cell.split, cell.repeats) == ("10-fold", 100)


def test_the_full_tgcl_protocol_is_the_papers():
    for name, layers, repeats in (
        ("tgcl-table-2", [10], 5),
        ("tgcl-table-3", [*range(2, 16), 20, 25, 30, 40, 50, 60], 3),
    ):
        for cell in FULL[name]:
            assert (list(cell.layers), cell.uncounted, cell.repeats, cell.split) == (
                layers,
                0,
                repeats,
                "0.03/0.10/0.87",
            )
            assert cell.settings.items() >= {"width": 50, "lr": 0.0005, "optimizer": "adam", "head": "linear"}.items()
            assert cell.settings.get("tgcl.negatives", "all") == "all"


def test_the_reduced_profile_gives_each_method_the_same_effort_at_the_papers_depth():
    for cells in REDUCED.values():
        assert len({repr(cell.grid) for cell in cells}) == 1
        assert all(cell.repeats >= 3 for cell in cells)
        assert all(list(cell.layers) == [cell.published[0]] for cell in cells if cell.published)


def test_one_step_of_the_largest_model(device):
    cell = next(cell for cell in FULL["dsgnn-table-1"] if cell.method == "plain")
    data, largest = graph_data(), max(cell.candidates(), key=lambda c: (c["depth"], c["width"]))
    settings = resolve(data, cell.method, cell.backbone, {**cell.settings, **largest}).settings
    stack = build_stack(settings, data.task, 6, 2).to(device)
    first, inputs = (
        stack.layers[0].conv.dense.weight,
        Inputs(torch.from_numpy(data.x).to(device), graph_of(data, device)),
    )
    before = first.detach().clone()
    loss = Trainer(
        stack, inputs, data.y, data.public_splits[0], data.task.fitted(data.y, "rmse"), settings, 0
    ).train_pass()
    assert (len(stack.layers), stack.layers[19].conv.attention.shape) == (20, (2, 4, 512))
    assert 0 < loss < 1e3
    assert (first - before).abs().max() > 1e-6


def test_under_the_tgcl_protocol_every_method_has_four_choices_of_its_own_settings():
    for cell in REDUCED["tgcl-table-2"]:
        remedy = cell.method.removesuffix("+residual")
        assert len(cell.own) == (1 if remedy in ("plain", "residual") else 4)
        assert all(name.startswith(f"{remedy}.") for choice in cell.own for name in choice)
    for profile in (FULL, REDUCED):
        for cell in (cell for cells in profile.values() for cell in cells if "tgcl" in cell.method):
            assert {(c["tgcl.alpha"], c["tgcl.tau"]) for c in cell.own} == {
                (0.1, 0.2),
                (0.1, 0.5),
                (0.3, 0.5),
                (1, 0.5),
            }


def run_with_scores(cell, validation_score):
    """The cell's row and its jobs, when a run validates as this function of its settings says and tests the reverse."""
    jobs = []

    def record(job):
        jobs.append(job)
        val = validation_score(job.learner.flat())
        test = 1 - val + job.seed / 100 if job.test else None
        names = dict.fromkeys(("key", "data", "task", "split", "method", "backbone"), "")
        return Run(**names, depth=2, seed=job.seed, metric="accuracy", val=val, test=test)

    pool = SimpleNamespace(run=lambda jobs, folder: ([record(job) for job in jobs], 0))
    (outcome,) = Reproduction().run([replace(cell, data="digits")], pool, None)
    return outcome.row(), jobs


def test_validation_chooses_and_only_the_chosen_candidate_reads_the_test_labels():
    cell = next(cell for cell in REDUCED["tgcl-table-2"] if cell.method == "tgcl")
    row, jobs = run_with_scores(cell, lambda s: 0.5 + s["dropout"] / 5 + s["tgcl.alpha"] / 5 - s["tgcl.tau"] / 5)
    assert row["chosen"] == "gain=1.414 dropout=0.5 tgcl.alpha=1 tgcl.tau=0.5"
    assert [row[name] for name in ("our_mean", "our_std", "runs", "our_val")] == [31, 1, 3, 70]
    tested = [job for job in jobs if job.test]
    assert [job.seed for job in tested] == [0, 1, 2]
    assert all(job.learner.flat() == tested[0].learner.flat() for job in tested)
    assert len({job.key() for job in jobs}) == cell.runs == 8


@pytest.mark.parametrize("better", [1, 2])
def test_validation_chooses_between_the_two_readings_of_two_layers(better):
    cell = next(cell for cell in REDUCED["dsgnn-figure-3"] if (cell.method, cell.layers) == ("dsgnn", [2]))
    row, _ = run_with_scores(cell, lambda settings: 0.8 if settings["depth"] == better else 0.7)
    assert (row["layers"], row["chosen"].split()[0]) == (2, f"depth={better}")
    assert replace(cell, layers=[2, 3, 10]).depths == {1: 2, 2: 3, 9: 10}


def test_a_sole_candidate_needs_no_trial():
    cell = replace(REDUCED["tgcl-table-2"][0], grid={})
    assert len(run_with_scores(cell, lambda settings: 0.5)[1]) == cell.runs == 3


def test_the_command_runs_a_plan_says_its_size_first_and_resumes(command, tmp_path, monkeypatch):
    cells = [
        replace(cell, data="digits", settings={**cell.settings, "epochs": 2}) for cell in REDUCED["dsgnn-table-2"][:4:3]
    ]
    monkeypatch.setattr("unsmooth.api.reproduce.plans", lambda profile: {"dsgnn-table-2": cells})
    words = "reproduce", "dsgnn-table-2", "--out", tmp_path, "--workers", 1
    status, out, err = command(*words, "--json")
    rows = json.loads(out)["plans"]["dsgnn-table-2"]
    assert status == 0
    assert err.startswith("This takes 10 runs for 2 cells,")
    assert [(row["method"], row["layers"], row["mean"], row["runs"]) for row in rows] == [
        ("plain", 2, 82.6, 3),
        ("jknet", 3, 81.4, 3),
    ]
    assert len(list((tmp_path / "runs").iterdir())) == 10
    _, out, err = command(*words)
    assert "Reusing 6 of 6" in err
    assert f"{rows[1]['our_mean']:g} ±" in out
    assert command(*words, "--layers", 3)[2].startswith("This takes 5 runs for 1 cell,")
    assert command("report", tmp_path / "dsgnn-table-2")[0] == 0


@pytest.mark.parametrize(
    ("words", "mention"),
    [("dsgnn-table-4", "'dsgnn-table-"), ("tgcl-table-2 --data esol", "cora"), ("tgcl-table-2 --layers 9", "9 layers")],
)
def test_an_unknown_name_or_data_set_is_refused(command, words, mention):
    status, _, err = command("reproduce", *words.split(), "--dry-run")
    assert (status, mention in err) == (2, True)
