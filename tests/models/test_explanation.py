"""A model with a known formula shows whether the right causes are found."""

from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from samples import node_data
from scipy import sparse
from sklearn.metrics import root_mean_squared_error

import unsmooth
from unsmooth.findings import encode
from unsmooth.models import insights
from unsmooth.models.explanation import explanation
from unsmooth.models.model import Model
from unsmooth.models.problem import Origin
from unsmooth.report.insight_figures import insight_figures
from unsmooth.tasks.metrics import METRICS
from unsmooth.tasks.targets import Classes, Flags, Numbers

pytestmark = pytest.mark.filterwarnings("ignore::unsmooth.InputWarning")


@dataclass(frozen=True, eq=False, kw_only=True)
class Formula(Model):
    """x · weights, plus `pull` times the sum of the neighbours' first feature."""

    weights: np.ndarray
    pull: float
    calls: list
    embeddings = tensors = None

    def logits(self, data):
        self.calls.append(data)
        source, target = data.edges.undirected.index
        first = data.x @ np.eye(len(self.weights))[0]
        return (data.x @ self.weights + self.pull * np.bincount(target, first[source], data.num_nodes))[:, None]


def formula(data, weights, pull=0.0):
    task = replace(data.task, target=Numbers(names=("y",)), metric="rmse")
    origin = Origin("public", None, 0)
    return Formula(task=task, encoding=data.encoding, origin=origin, weights=np.array(weights), pull=pull, calls=[])


def test_the_columns_that_mattered_have_their_true_effects():
    data, weights = node_data(), [0, 3, 0, -1, 0, 0]
    found = explanation(formula(data, weights), data)
    wanted = (data.x - data.x.mean(0)) * weights
    best = abs(wanted).argmax(1)
    assert list(found["column_1"]) == [f"feature {column}" for column in best]
    np.testing.assert_allclose(found["column_1_effect"], wanted[np.arange(60), best], atol=1e-5)
    assert set(found["column_3"]) == set(found["neighbour_1"]) == {None}


def test_among_a_thousand_columns_the_one_that_matters_is_found_in_few_passes():
    x = np.random.default_rng(0).random((60, 1000)) < 0.1
    data = replace(node_data(), x=sparse.csr_array(x, dtype=np.float32))
    model = formula(data, np.eye(1000)[617])
    assert list(explanation(model, data)["column_1"]) == ["feature 617" if on else None for on in x[:, 617]]
    assert len(model.calls) <= 125


def test_the_neighbour_that_mattered_most_is_found():
    data = node_data(nodes=300)
    data.x[:, 0] = np.random.default_rng(0).normal(size=300) ** 3
    found = explanation(formula(data, np.zeros(6), pull=1), data)
    pulls = np.zeros((300, 300))
    pulls[*data.edges.index] = data.x[data.edges.index[1], 0]
    joined, best = pulls.any(1), abs(pulls).argmax(1)
    assert np.mean(found["neighbour_1"][joined] == best[joined]) > 0.95
    assert np.nanmedian((found["neighbour_1_effect"] / pulls[np.arange(300), best])[joined]) == pytest.approx(
        1, abs=0.1
    )
    assert set(found["neighbour_1"][~joined]) == {None}


def test_a_graph_without_edges_has_no_neighbours_to_name():
    data = node_data()
    data = replace(data, edges=data.edges.take(slice(0)))
    assert set(explanation(formula(data, np.ones(6), pull=1), data)["neighbour_1"]) == {None}


def test_tables_are_explained_in_their_own_names_and_ids(tmp_path, command):
    customers = Path(__file__).parents[2] / "examples" / "customers"
    unsmooth.train(customers, target="segment", method="labels", width=8, epochs=10, progress=False, out=tmp_path)
    nodes, edges = (pd.read_csv(customers / f"{name}.csv") for name in ("nodes", "edges"))
    words = "predict", tmp_path, customers, "--explain", "--keep", "segment", "--out", tmp_path / "p.csv"
    status, _, err = command(*words)
    assert (status, "Warning" in err) == (0, False)
    found, pairs = pd.read_csv(tmp_path / "p.csv"), set(map(frozenset, edges.iloc[:, :2].to_numpy()))
    assert found["segment"].equals(nodes["segment"])
    assert set(found["column_1"]) <= set(nodes.columns)
    named = found.dropna(subset="neighbour_1")
    assert len(named) > 100
    assert set(map(frozenset, zip(named.iloc[:, 0], named["neighbour_1"], strict=True))) <= pairs


def test_a_released_model_has_no_similarity_and_says_why_it_cannot_explain():
    model = unsmooth.load_model(Path(__file__).parents[1] / "fixtures" / "format-1" / "molecules")
    assert list(model.predict(["CCO"]))[-1] == "reason"
    with pytest.raises(unsmooth.InputError, match="Train it again"):
        model.predict(["CCO"], explain=True)


def test_reliance_is_the_loss_in_score_and_keeps_to_its_time(monkeypatch):
    data, rows = node_data(), np.arange(30, 60)
    model = formula(data, [0, 3, 0, -1, 0, 0], pull=0.1)
    y = model.logits(data)[rows]
    monkeypatch.setattr(insights.time, "monotonic", lambda: len(model.calls))
    found = insights.reliance(model, data, rows, y, seconds=100)
    assert [each.name for each in found[:4]] == ["all edges", "all features", "feature 1", "feature 3"]
    assert found[0].loss == pytest.approx(root_mean_squared_error(y, data.x[rows] @ model.weights))
    assert found[2].loss == pytest.approx(3 * np.sqrt(np.mean((data.x[rows, 1] - data.x[:, 1].mean()) ** 2)), 1e-5)
    for seconds, count in ((4, 2), (1, 0), (7, 5)):
        model.calls.clear()
        assert len(insights.reliance(model, data, rows, y, seconds)) == count
        assert len(model.calls) <= seconds
    figure = insight_figures({"insights": {"reliance": encode(found)}}, METRICS["rmse"], "test")[0]
    assert "Rise in test RMSE" in figure.svg()


@pytest.mark.parametrize(
    ("target", "logits", "y", "wanted"),
    [
        (Numbers(names=("a", "b"), scale=(1, 100)), [[1, 0], [0, 0], [0, 2]], [[0, 50], [0, np.nan], [0, 0]], "20"),
        (Classes(names=("a",), classes=("no", "yes")), [[0, 1], [0, 9], [3, 0]], [[0], [1], [1]], "20"),
        (Flags(names=("a", "b")), [[5, -1], [1, 9], [-2, -1]], [[0, 0], [1, np.nan], [1, 1]], "02"),
    ],
)
def test_the_worst_molecules_are_drawn_with_their_ids_as_text(target, logits, y, wanted):
    smiles = ["C" * n + "O" for n in range(1, 21)]
    data = unsmooth.load(pd.DataFrame({"smiles": smiles, "id": [f"<{n}&" for n in range(20)], "y": np.arange(20) / 3}))
    rows = np.array([10, 11, 12])
    found = insights.worst_molecules(target, data, rows, np.array(logits, float), np.array(y, float))
    assert [(each.smiles, each.id) for each in found] == [(smiles[10 + int(at)], f"<1{at}&") for at in wanted]
    figure = insight_figures({"insights": {"mistakes": encode(found)}}, METRICS["rmse"], "val")[1]
    assert "<12&" in ElementTree.fromstring(figure.svg().encode()).itertext()
