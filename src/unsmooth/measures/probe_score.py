"""The linear probe: how much of the target a linear model can still read from a state."""

import math
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV

from unsmooth.data.dataset import Dataset, Split
from unsmooth.measures.matrix import centred, check_rows, divided, measure, sample
from unsmooth.tasks.metrics import METRICS
from unsmooth.tasks.targets import Classes

MOST_ROWS = 10_000
ROUNDING = 1e-6
ROW_LENGTH = 8
RIDGE_PENALTIES = np.logspace(-3, 4, 8)


@measure
def linear_probe(h: np.ndarray, data: Dataset, split: Split) -> float:
    """The validation score, in the task's metric, of a linear model fitted to the training rows of a node state.

    Graph tasks use the mean over each graph. Classification fits a logistic regression. Other tasks fit one ridge
    regression per target, with the penalty chosen by leave-one-out, and average the scores. NaN without rows to score.
    """
    check_rows(h, data.num_nodes, "nodes")
    return score_of_rows(data.task.level.mean_by_row(data, h), data, split)


def score_of_rows(features: np.ndarray, data: Dataset, split: Split) -> float:
    """The score of the probe on features that have one row for each row of the labels."""
    x, target, metric = _standardised(features), data.task.target, METRICS[data.task.metric]
    predicted, labels = np.zeros((len(split.val), target.outputs)), data.y[split.val]
    for column, y in enumerate(data.y.T):
        train = split.train[~np.isnan(y[split.train])]
        train = train[sample(len(train), MOST_ROWS)]
        if len(train) < 2 or not len(split.val):
            labels[:, column] = np.nan
        elif isinstance(target, Classes):
            predicted[:, np.unique(y[train]).astype(int)] = _class_probabilities(x[train], y[train], x[split.val])
        else:
            ridge = RidgeCV(alphas=RIDGE_PENALTIES).fit(x[train], np.log(y[train]) if target.log_scale else y[train])
            predicted[:, column] = ridge.predict(x[split.val])
    if np.isnan(labels).all():
        return math.nan
    return target.score(metric, np.exp(predicted) if target.log_scale else predicted, labels)


def _standardised(x: np.ndarray) -> np.ndarray:
    """One scale serves all columns, or a unit that seldom fires would outweigh the rest."""
    deviations = centred(x)
    deviations[:, deviations.std(axis=0) <= ROUNDING * np.abs(x.mean(axis=0))] = 0  # That is float32's rounding.
    return divided(deviations, math.sqrt(np.square(deviations).sum(axis=1).mean()) / ROW_LENGTH)


def _class_probabilities(x: np.ndarray, y: np.ndarray, x_val: np.ndarray) -> np.ndarray:
    """One column for each class in `y`."""
    if y.min() == y.max():
        return np.ones((len(x_val), 1))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LogisticRegression(max_iter=200).fit(x, y.astype(int)).predict_proba(x_val)
