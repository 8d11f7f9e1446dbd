"""The examples run as they are, but for fewer epochs and seeds."""

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.nn.functional import conv2d


@pytest.mark.usefixtures("own_remedies")
def test_a_registered_remedy_is_swept_against_the_papers_methods(run_example):
    result = run_example("own_remedy.py", epochs=3, seeds=1, workers=1)["result"]
    assert (set(result.table.status), len(result.runs)) == ({"done"}, 8)
    assert result.best.method.tolist() == ["sharpen", "dsgnn", "tgcl"]
    weak, strong = (run.history["train_loss"][0] for run in result.runs if (run.method, run.depth) == ("sharpen", 2))
    assert strong > weak + 0.5  # So the worker ran the penalty, with its setting.
    assert all(word in result.report.read_text() for word in ("sharpen.strength=", "dsgnn", "tgcl"))


def test_a_24_layer_model_is_swept_with_and_without_the_remedies_and_resumes(run_example):
    result = run_example("own_model.py", epochs=8, seeds=1, workers=1)["result"]
    plain, remedied = result.runs
    assert (plain.depth, plain.heads, remedied.method, len(remedied.heads)) == (24, [], "dsgnn+tgcl", 24)
    assert remedied.val > plain.val + 0.2
    assert "dsgnn+tgcl scores best" in result.report.read_text()
    assert run_example("own_model.py", epochs=8, seeds=1)["result"].reused == 2


def test_tensorboard_gets_every_epoch(run_example):
    result = run_example("tensorboard_log.py")["result"]
    logged = EventAccumulator("out/tensorboard").Reload().Scalars("macro_f1/validation")
    assert [event.value for event in logged] == pytest.approx(result.history["val"])


def test_the_clues_of_the_minefield_count_the_neighbouring_mines(run_example):
    names = run_example("depth_pays.py", epochs=2, seeds=1, depths=[1], workers=1)
    mines = names["is_mine"].view(1, 1, 60, 60).float()
    assert names["clue"].tolist() == (conv2d(mines, torch.ones(1, 1, 3, 3), padding=1) - mines).flatten().tolist()
    assert names["result"].table["metric"].tolist() == ["roc_auc"]
