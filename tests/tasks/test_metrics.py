from dataclasses import replace

import numpy as np
import pytest
from samples import node_data
from scipy.stats import spearmanr
from sklearn import metrics

from unsmooth.tasks.metrics import METRICS


def test_scores_are_scikit_learns():
    random = np.random.default_rng(0)
    classes, values, labels = (node_data(kind) for kind in ("classification", "regression", "multilabel"))
    p, guess, y = random.dirichlet([1, 1, 1], 60), values.y + random.normal(size=(60, 2)), classes.y[:, 0]
    known = ~np.isnan(labels.y[:, 0])
    aucs = metrics.roc_auc_score(labels.y[known, 0], p[known, 0]), metrics.roc_auc_score(labels.y[:, 1], p[:, 1])
    for metric, data, predicted, wanted in [
        ("accuracy", classes, p, metrics.accuracy_score(y, p.argmax(1))),
        ("roc_auc", classes, p, metrics.roc_auc_score(y, p, multi_class="ovr")),
        ("rmse", values, guess, metrics.root_mean_squared_error(values.y, guess)),
        ("mae", values, guess, metrics.mean_absolute_error(values.y, guess)),
        ("roc_auc", labels, p[:, :2], np.mean(aucs)),
        ("f1", classes, p, metrics.f1_score(y, p.argmax(1), average="macro")),
        ("average_precision", classes, p, metrics.average_precision_score(np.eye(3)[y.astype(int)], p)),
        ("r2", values, guess, metrics.r2_score(values.y, guess)),
        ("spearman", values, guess, np.mean([spearmanr(values.y[:, j], guess[:, j])[0] for j in (0, 1)])),
    ]:
        assert data.task.target.score(METRICS[metric], predicted, data.y) == pytest.approx(wanted)
    assert np.isnan(classes.task.target.score(METRICS["roc_auc"], p, np.zeros((60, 1))))


@pytest.mark.parametrize("log_scale", [False, True])
def test_decoding_gives_the_users_units_back(log_scale):
    data = node_data("regression")
    target = replace(data.task.target, log_scale=log_scale).fitted(data.y)
    assert target.scaled(data.y).std(0).tolist() == pytest.approx([1, 1])
    np.testing.assert_allclose(target.decode(target.scaled(data.y)), data.y, rtol=1e-6)


def test_a_link_is_ranked_among_all_the_pairs_without_one():
    random = np.random.default_rng(0)
    y = np.repeat([1.0, 0.0], [40, 150])
    predicted = (random.normal(size=190) + y).round(1)  # Rounding makes ties.
    links, others = predicted[:40, None], predicted[40:]
    for most in (10, 20, 50, 100):
        assert METRICS[f"hits@{most}"].function(y, predicted) == pytest.approx(np.mean(links > np.sort(others)[-most]))
    ranks = 1 + (others > links).sum(1) + (others == links).sum(1) / 2
    assert METRICS["mrr"].function(y, predicted) == pytest.approx(np.mean(1 / ranks))


def test_roc_auc_counts_a_tie_as_half():
    y, predicted = np.random.default_rng(0).integers([2, 4], size=(200, 2)).T.astype(float)
    assert METRICS["roc_auc"].function(y, predicted + y) == pytest.approx(metrics.roc_auc_score(y, predicted + y))
