from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import node_data
from torch.nn import functional

from unsmooth.tasks.targets import LossSettings
from unsmooth.training.loss import Loss

CPU = torch.device("cpu")


def loss_of(data, logits, **settings):
    rows = np.arange(len(data.y))
    return Loss(data.task.target.fitted(data.y), data.y, LossSettings(**settings), rows, CPU)(logits, rows)


def test_the_loss_is_the_plain_mean_of_the_heads_losses():
    data, logits = node_data(), torch.randn(4, 60, 3)
    wanted = torch.stack([functional.cross_entropy(head, torch.tensor(data.y[:, 0]).long()) for head in logits]).mean()
    torch.testing.assert_close(loss_of(data, logits), wanted)


def test_the_rmse_loss_takes_each_heads_root():
    data, logits = node_data("regression"), torch.randn(2, 60, 2) * torch.tensor([1, 5])[:, None, None]
    standard = torch.tensor((data.y - data.y.mean(0)) / data.y.std(0)).float()
    torch.testing.assert_close(
        loss_of(data, logits, loss="rmse"), (logits - standard).square().mean((1, 2)).sqrt().mean()
    )


def test_the_mae_loss():
    data, logits = node_data("regression"), torch.randn(1, 60, 2)
    standard = torch.tensor((data.y - data.y.mean(0)) / data.y.std(0)).float()
    torch.testing.assert_close(loss_of(data, logits, loss="mae"), functional.l1_loss(logits[0], standard))


def test_a_missing_label_adds_no_loss_and_no_gradient():
    data, logits = node_data("multilabel"), torch.randn(1, 60, 2, requires_grad=True)
    y = torch.tensor(data.y).float()
    (loss := loss_of(data, logits)).backward()
    torch.testing.assert_close(loss, functional.binary_cross_entropy_with_logits(logits[0][~y.isnan()], y[~y.isnan()]))
    assert torch.equal(logits.grad[0] == 0, y.isnan())


def test_balanced_classes_and_smoothed_labels_against_scikit_learn():
    from sklearn.utils.class_weight import compute_sample_weight

    y = np.array([[0.0], [0], [0], [2]])
    logits = torch.arange(12.0).sin().view(1, 4, 3)
    labels = torch.tensor(0.8 * np.eye(3)[[0, 0, 0, 2]] + 0.2 / 3)
    wanted = np.average(-(labels * logits[0].log_softmax(1)).sum(1), weights=compute_sample_weight("balanced", y[:, 0]))
    got = loss_of(replace(node_data(), y=y), logits, class_weights="balanced", label_smoothing=0.2)
    assert got.item() == pytest.approx(wanted)
