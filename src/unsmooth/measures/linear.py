"""The linear probe: how much of the target a linear model can still read from a state."""

import math
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import roc_auc_score

from unsmooth.data.dataset import Dataset, Split, Task
from unsmooth.measures.matrix import centred, check_rows, divided, measure, sample, task_rows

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
    x = _standardised(task_rows(h, data.ptr))
    fit_and_score = _classify if data.task.kind == "classification" else _regress
    scores = []
    for y in data.y.T:
        train, val = (rows[~np.isnan(y[rows])] for rows in (split.train, split.val))
        train = train[sample(len(train), MOST_ROWS)]
        if len(train) > 1 and len(val):
            scores.append(fit_and_score(x[train], y[train], x[val], y[val], data.task))
    return _mean(scores)


def _standardised(x: np.ndarray) -> np.ndarray:
    """One scale serves all columns, or a unit that seldom fires would outweigh the rest."""
    deviations = centred(x)
    deviations *= deviations.std(axis=0) > ROUNDING * np.abs(x.mean(axis=0))  # Less is float32's rounding.
    return divided(deviations, math.sqrt(np.square(deviations).sum(axis=1).mean()) / ROW_LENGTH)


def _classify(x: np.ndarray, y: np.ndarray, x_val: np.ndarray, y_val: np.ndarray, task: Task) -> float:
    classes = np.unique(y)
    chances = np.ones((len(x_val), 1))
    if len(classes) > 1:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            chances = LogisticRegression(max_iter=200).fit(x, y.astype(int)).predict_proba(x_val)
    if task.metric == "roc_auc":
        return _mean([_roc_auc(y_val == label, chance) for label, chance in zip(classes, chances.T, strict=True)])
    return np.mean(classes[chances.argmax(axis=1)] == y_val)


def _regress(x: np.ndarray, y: np.ndarray, x_val: np.ndarray, y_val: np.ndarray, task: Task) -> float:
    fitted = RidgeCV(alphas=RIDGE_PENALTIES).fit(x, np.log(y) if task.log_scale else y).predict(x_val)
    if task.kind == "multilabel":
        return _roc_auc(y_val == 1, fitted) if task.metric == "roc_auc" else np.mean((fitted > 0.5) == y_val)
    errors = (np.exp(fitted) if task.log_scale else fitted) - y_val
    return np.abs(errors).mean() if task.metric == "mae" else math.sqrt(np.square(errors).mean())


def _roc_auc(positive: np.ndarray, score: np.ndarray) -> float:
    return roc_auc_score(positive, score) if 0 < positive.sum() < len(positive) else math.nan


def _mean(scores: list[float]) -> float:
    defined = [score for score in scores if not math.isnan(score)]
    return sum(defined) / len(defined) if defined else math.nan
