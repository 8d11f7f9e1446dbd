"""The same labels give the same task and metric from a table, an npz file and a PyG object."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import unsmooth
from unsmooth.errors import InputWarning
from unsmooth.tasks.inference import infer_kind

pytestmark = pytest.mark.filterwarnings("ignore::unsmooth.errors.InputWarning")
ROWS = np.arange(600)
COUNTS = np.random.default_rng(0).geometric(0.07, len(ROWS)) - 1
UNEVEN_CLASSES = np.random.default_rng(0).permutation(40)[np.minimum(COUNTS, 39)]


@pytest.mark.parametrize(
    ("y", "kind", "metric"),
    [
        (COUNTS, "regression", "rmse"),
        (np.r_[ROWS[:56], np.minimum(COUNTS[56:], 55)], "regression", "rmse"),
        (np.random.default_rng(0).poisson(6, len(ROWS)), "regression", "rmse"),
        (np.r_[ROWS[:40], UNEVEN_CLASSES[40:]], "classification", "accuracy"),
        (ROWS % 40 + 1, "classification", "accuracy"),
        (ROWS, "regression", "rmse"),
        (ROWS / 7, "regression", "rmse"),
        (ROWS % 70, "classification", "accuracy"),
        (ROWS % 41 - 1, "classification", "accuracy"),
        (ROWS % 5 * 10.0, "classification", "accuracy"),
        (ROWS % 2, "classification", "accuracy"),
        (ROWS % 2 + 0.5, "classification", "accuracy"),
        ((ROWS % 30 == 0).astype(int), "classification", "roc_auc"),
    ],
)
def test_the_source_does_not_change_the_task(tmp_path, y, kind, metric):
    x, edge_index = np.sin(ROWS)[:, None], np.stack([ROWS[:-1], ROWS[1:]])
    np.savez(tmp_path / "path.npz", x=x, y=y, edge_index=edge_index)
    tables = pd.DataFrame({"id": ROWS, "size": x[:, 0], "y": y}), pd.DataFrame(edge_index.T, columns=["from", "to"])
    pyg = Data(x=torch.tensor(x), y=torch.tensor(y), edge_index=torch.tensor(edge_index))
    first, others = unsmooth.load(tables, target="y"), map(unsmooth.load, (tmp_path / "path.npz", pyg))
    assert (first.task.target.kind, first.task.metric) == (kind, metric)
    for other in others:
        assert other.task == first.task
        np.testing.assert_array_equal(other.y, first.y)


def test_a_named_count_without_gaps_is_a_measurement():
    nodes = pd.DataFrame({"id": ROWS, "age": ROWS % 70})
    data = unsmooth.load((nodes, pd.DataFrame({"from": [0], "to": [1]})), target="age")
    assert data.task.target.kind == "regression"


@pytest.mark.parametrize(
    ("y", "name", "option"),
    [(COUNTS, None, "classification"), (ROWS % 40, None, "regression"), (COUNTS, "label", "regression")],
)
def test_a_guess_names_the_option_that_overrules_it(y, name, option):
    with pytest.warns(InputWarning, match=f"--task {option}"):
        assert infer_kind(y[:, None].astype(float), name) != option


def test_two_fractions_that_do_not_repeat_are_measurements():
    assert infer_kind(np.array([[0.3], [1.7]])) == "regression"
