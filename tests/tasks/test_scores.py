import json

import numpy as np
import pytest
from samples import node_data
from scipy.stats import spearmanr
from sklearn import metrics

import unsmooth
from unsmooth.tasks.metrics import METRICS
from unsmooth.tasks.scores import scores_by_target
from unsmooth.tasks.targets import Classes, Flags, Numbers


def test_each_measurement_is_scored_on_its_own_rows():
    random = np.random.default_rng(0)
    y = random.exponential(size=(50, 3)) * [1, 1000, np.nan]
    predicted = np.nan_to_num(y) + random.normal(size=y.shape)
    y[:20, 1] = np.nan
    found = scores_by_target(Numbers(names=("a", "b", "c")), predicted, y)
    labels, guess = y[20:, 1], predicted[20:, 1]
    assert found["b"].pop("constant") == pytest.approx(
        {"rmse": labels.std(), "mae": abs(labels - np.median(labels)).mean(), "r2": 0, "spearman": 0}
    )
    assert found["b"] == pytest.approx(
        {
            "rows": 30,
            "rmse": metrics.root_mean_squared_error(labels, guess),
            "mae": metrics.mean_absolute_error(labels, guess),
            "r2": metrics.r2_score(labels, guess),
            "spearman": spearmanr(labels, guess).statistic,
        }
    )
    assert (found["c"]["rows"], found["c"]["r2"], found["c"]["constant"]["mae"]) == (0, None, None)


@pytest.mark.parametrize("target", [Flags(names=("a",)), Classes(names=("a",), classes=("no", "yes"))])
def test_two_classes_are_scored_for_the_positive_one(target):
    p = np.random.default_rng(0).random(40)
    y = np.arange(40) % 4 == 0
    found = scores_by_target(target, np.c_[1 - p, p][:, -target.outputs :], 1.0 * y[:, None])["a"]
    assert found.pop("constant") == pytest.approx(
        {"accuracy": 0.75, "roc_auc": 0.5, "average_precision": 0.25, "f1": metrics.f1_score(y, np.ones(40))}
    )
    assert found == pytest.approx(
        {
            "rows": 40,
            "accuracy": metrics.accuracy_score(y, p > 0.5),
            "roc_auc": metrics.roc_auc_score(y, p),
            "average_precision": metrics.average_precision_score(y, p),
            "f1": metrics.f1_score(y, p > 0.5),
        }
    )


@pytest.mark.parametrize("name", ["average_precision", "f1", "r2", "spearman"])
def test_a_standard_error_is_near_the_spread_over_samples(name):
    metric, random = METRICS[name], np.random.default_rng(0)
    y = random.normal(size=(100, 300))
    predicted = 0.7 * y + 0.5 * random.normal(size=y.shape)
    if "regression" not in metric.kinds:
        y, predicted = 1.0 * (y > 0.5), predicted > 0.4 if metric.scores_decisions else predicted
    scores = list(map(metric.function, y, predicted))
    assert metric.standard_error(np.mean(scores), y[:1].T) == pytest.approx(np.std(scores), rel=0.35)


@pytest.mark.parametrize(("kind", "metric"), [("regression", "spearman"), ("multilabel", "f1")])
def test_train_chooses_by_a_metric_and_reports_each_target(kind, metric, tmp_path):
    result = unsmooth.train(node_data(kind), metric=metric, epochs=8, progress=False, out=tmp_path)
    targets = json.loads(json.dumps(result.summary()))["targets"]
    assert result.test == pytest.approx(np.mean([scores[metric] for scores in targets.values()]))
    assert result.val == pytest.approx(max(result.history["val"]))
    assert all(f"<span>{name}</span>" in (tmp_path / "report.html").read_text("utf-8") for name in targets)
