from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import node_data
from sklearn import metrics
from torch.nn import functional

from unsmooth.training.objective import Objective
from unsmooth.training.scores import score

CPU = torch.device("cpu")


def loss_of(data, logits, kind="mse"):
    objective = Objective.fit(data.task, data.y)
    return objective.loss(*objective.errors(logits, objective.encode(data.y, CPU)), kind)


def test_the_loss_is_the_plain_mean_of_the_heads_losses():
    data, logits = node_data(), torch.randn(4, 60, 3)
    wanted = torch.stack([functional.cross_entropy(head, torch.tensor(data.y[:, 0]).long()) for head in logits]).mean()
    torch.testing.assert_close(loss_of(data, logits), wanted)


def test_the_rmse_loss_takes_each_heads_root():
    data, logits = node_data("regression"), torch.randn(2, 60, 2) * torch.tensor([1, 5])[:, None, None]
    standard = torch.tensor((data.y - data.y.mean(0)) / data.y.std(0)).float()
    torch.testing.assert_close(loss_of(data, logits, "rmse"), (logits - standard).square().mean((1, 2)).sqrt().mean())


def test_a_missing_label_adds_no_loss_and_no_gradient():
    data, logits = node_data("multilabel"), torch.randn(1, 60, 2, requires_grad=True)
    y = torch.tensor(data.y).float()
    (loss := loss_of(data, logits)).backward()
    torch.testing.assert_close(loss, functional.binary_cross_entropy_with_logits(logits[0][~y.isnan()], y[~y.isnan()]))
    assert torch.equal(logits.grad[0] == 0, y.isnan())


@pytest.mark.parametrize("log_scale", [False, True])
def test_decoding_gives_the_users_units_back(log_scale):
    data = node_data("regression")
    objective = Objective.fit(replace(data.task, log_scale=log_scale), data.y)
    encoded = objective.encode(data.y, CPU)
    assert encoded.std(0, correction=0).tolist() == pytest.approx([1, 1])
    np.testing.assert_allclose(objective.decode(encoded), data.y, rtol=1e-6)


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
    ]:
        assert score(metric, data.task, predicted, data.y) == pytest.approx(wanted)
    assert np.isnan(score("roc_auc", classes.task, p, np.zeros((60, 1))))


def test_balanced_classes_and_smoothed_labels_against_scikit_learn():
    from sklearn.utils.class_weight import compute_sample_weight

    y, objective = np.array([[0.0], [0], [0], [2]]), Objective(node_data().task, np.zeros(1), np.ones(1))
    logits = torch.arange(12.0).sin().view(1, 4, 3)
    labels = torch.tensor(0.8 * np.eye(3)[[0, 0, 0, 2]] + 0.2 / 3)
    wanted = np.average(-(labels * logits[0].log_softmax(1)).sum(1), weights=compute_sample_weight("balanced", y[:, 0]))
    got = objective.loss(*objective.errors(logits, objective.encode(y, CPU), objective.balance(y, CPU), 0.2))
    assert got.item() == pytest.approx(wanted)
