"""Every metric, with its direction, its formula, its standard error and the way it is written."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

PARTS = {"test": "test", "val": "validation", "train": "training"}
NO_VALUE = "–"
LOWER_IS_BETTER = " (lower is better)"


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A score in the user's units. With several targets, it is the mean over those for which it is defined.

    Attributes:
        title: Its name in a sentence.
        kinds: The kinds of target that it can score.
        function: The score of one column, from its labels and predictions. It returns NaN where it is not defined.
        variance: The sampling variance of one column's score, from that score and the labels.
        scores_decisions: It compares predicted classes with the labels. Other metrics get probabilities or values.
        scores_each_class: It scores each class against the rest, or only the second of two classes.
        best_constant: The statistic of the labels that scores best as a prediction for all rows.
        factor: 100 for a score that is shown in per cent.
    """

    name: str
    title: str
    kinds: tuple[str, ...]
    higher_is_better: bool
    function: Callable[[np.ndarray, np.ndarray], float]
    variance: Callable[[float, np.ndarray], float]
    scores_decisions: bool = False
    scores_each_class: bool = True
    best_constant: Callable[[np.ndarray], float] = np.mean
    factor: int = 1

    @property
    def sign(self) -> int:
        """A score times this is higher when it is better."""
        return 1 if self.higher_is_better else -1

    @property
    def heading(self) -> str:
        """Its name over a column of a table."""
        return self.title[0].upper() + self.title[1:] + (" (%)" if self.factor == 100 else "")

    def of_columns(self, y: np.ndarray, predicted: np.ndarray) -> float:
        """The mean score of the columns of `y`, in which NaN is an unknown label."""
        known = ~np.isnan(y)
        scores = [self.function(y[rows, j], predicted[rows, j]) for j, rows in enumerate(known.T) if rows.any()]
        defined = [score for score in scores if not math.isnan(score)]
        return float(np.mean(defined)) if defined else math.nan

    def standard_error(self, score: float, y: np.ndarray) -> float:
        """The sampling error of a mean score over the columns of `y`."""
        columns = [column[~np.isnan(column)] for column in y.T]
        variances = [self.variance(score, labels) for labels in columns if len(labels)]
        defined = [variance for variance in variances if not math.isnan(variance)]
        return math.sqrt(sum(defined)) / len(defined) if defined else math.nan

    def label(self, part: str = "") -> str:
        """An axis label, such as `Test accuracy (%)`."""
        text = f"{PARTS.get(part, part)} {self.title}".strip()
        if self.factor == 100:
            text += " (%)"
        if not self.higher_is_better:
            text += LOWER_IS_BETTER
        return text[0].upper() + text[1:]

    def digits(self, value: float | None, like: float | None = None) -> str:
        """The bare number, with the decimals that suit `like`, or else the number itself."""
        if value is None:
            return NO_VALUE
        if self.factor == 100:
            return f"{100 * value:.1f}"
        exponent = math.floor(math.log10(abs(like or value or 1)))
        decimals = 2 - exponent if exponent < 0 else max(0, 3 - exponent)
        return f"{value:.{decimals}f}" if -6 < exponent < 7 else f"{value:.2e}"

    def score(self, value: float, space: str = "\N{NO-BREAK SPACE}") -> str:
        return self.digits(value) + (f"{space}%" if self.factor == 100 else "")

    def gap(self, a: float, b: float) -> str:
        return self.digits(abs(a - b), like=a) + (" points" if self.factor == 100 else "")


def _roc_auc(y: np.ndarray, predicted: np.ndarray) -> float:
    """The share of the pairs of a positive and a negative row that are in the right order. A tie counts half."""
    if y.min() == y.max():
        return math.nan
    positives, negatives = np.sort(predicted[y == y.max()]), np.sort(predicted[y < y.max()])
    below, not_above = negatives.searchsorted(positives, "left"), negatives.searchsorted(positives, "right")
    return float((below + not_above).mean() / (2 * len(negatives)))


def _average_precision(y: np.ndarray, predicted: np.ndarray) -> float:
    from sklearn.metrics import average_precision_score  # It takes a second to import, which most runs need not pay.

    return average_precision_score(y, predicted) if y.min() < y.max() else math.nan


def _f1(y: np.ndarray, decided: np.ndarray) -> float:
    """2 TP / (2 TP + FP + FN)."""
    total = y.sum() + decided.sum()
    return 2 * (y * decided).sum() / total if total else math.nan


def _r2(y: np.ndarray, predicted: np.ndarray) -> float:
    return 1 - np.sum((predicted - y) ** 2) / np.sum((y - y.mean()) ** 2) if y.min() < y.max() else math.nan


def _spearman(y: np.ndarray, predicted: np.ndarray) -> float:
    """Predictions that are all alike rank nothing, and score 0."""
    from scipy.stats import spearmanr

    if y.min() == y.max():
        return math.nan
    return spearmanr(y, predicted).statistic if predicted.min() < predicted.max() else 0.0


def _negatives_ahead(y: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each positive row, how many negative ones score higher, and how many score higher or the same."""
    negatives, positives = np.sort(-predicted[y == 0]), -predicted[y == 1]
    return np.searchsorted(negatives, positives), np.searchsorted(negatives, positives, side="right")


def _hits(most: int, y: np.ndarray, predicted: np.ndarray) -> float:
    """The share of the positive rows that score above the `most`-th best negative one, as in the OGB."""
    return float(np.mean(_negatives_ahead(y, predicted)[1] < most)) if y.min() < y.max() else math.nan


def _mrr(y: np.ndarray, predicted: np.ndarray) -> float:
    """Each positive row is ranked among all the negative ones. A tie counts as half."""
    return np.mean(1 / (1 + np.mean(_negatives_ahead(y, predicted), axis=0))) if y.min() < y.max() else math.nan


def _adjusted_share(share: float, count: int) -> float:
    """Two successes and two failures are added, or a perfect score on few rows would seem certain."""
    return (share * count + 2) / (count + 4)


def _variance_of_share(share: float, y: np.ndarray) -> float:
    p = _adjusted_share(share, len(y))
    return p * (1 - p) / (len(y) + 4)


def _variance_of_area(area: float, y: np.ndarray) -> float:
    """The formula of Hanley and McNeil (1982)."""
    p, positives, negatives = _adjusted_share(area, len(y)), int(y.sum()), int(len(y) - y.sum())
    spread = p * (1 - p) + (positives - 1) * (p / (2 - p) - p * p) + (negatives - 1) * (2 * p * p / (1 + p) - p * p)
    return spread / (positives * negatives) if positives and negatives else math.nan


def _variance_of_precision(precision: float, y: np.ndarray) -> float:
    """The binomial formula of Boyd, Eng and Page (2013), which counts the positive rows."""
    return _variance_of_share(precision, y[y == 1]) if y.any() else math.nan


def _variance_of_f1(f1: float, y: np.ndarray) -> float:
    """By the delta method, if as many rows are predicted positive as are positive."""
    return _variance_of_precision(f1, y) * (2 - f1) / 2


def _variance_of_rank_correlation(rho: float, y: np.ndarray) -> float:
    """The formula of Bonett and Wright (2000)."""
    return (1 + rho**2 / 2) * (1 - rho**2) ** 2 / (len(y) - 3) if len(y) > 3 else math.nan


_ALL = (
    Metric(
        name="accuracy",
        title="accuracy",
        kinds=("classification", "multilabel"),
        higher_is_better=True,
        function=lambda y, predicted: np.mean(predicted == y),
        variance=_variance_of_share,
        scores_decisions=True,
        scores_each_class=False,
        factor=100,
    ),
    Metric(
        name="roc_auc",
        title="ROC AUC",
        kinds=("classification", "multilabel", "links"),
        higher_is_better=True,
        function=_roc_auc,
        variance=_variance_of_area,
    ),
    Metric(
        name="average_precision",
        title="average precision",
        kinds=("classification", "multilabel", "links"),
        higher_is_better=True,
        function=_average_precision,
        variance=_variance_of_precision,
    ),
    Metric(
        name="f1",
        title="F1",
        kinds=("classification", "multilabel"),
        higher_is_better=True,
        function=_f1,
        variance=_variance_of_f1,
        scores_decisions=True,
        best_constant=lambda y: 1.0,
    ),
    Metric(
        name="rmse",
        title="RMSE",
        kinds=("regression",),
        higher_is_better=False,
        function=lambda y, predicted: np.sqrt(np.mean((predicted - y) ** 2)),
        variance=lambda rmse, y: rmse * rmse / (2 * len(y)),  # This and the next two assume normal errors.
    ),
    Metric(
        name="mae",
        title="MAE",
        kinds=("regression",),
        higher_is_better=False,
        function=lambda y, predicted: np.mean(np.abs(predicted - y)),
        variance=lambda mae, y: (math.pi / 2 - 1) * mae * mae / len(y),
        best_constant=np.median,
    ),
    Metric(
        name="r2",
        title="R²",
        kinds=("regression",),
        higher_is_better=True,
        function=_r2,
        variance=lambda r2, y: 2 * (1 - r2) ** 2 / len(y),
    ),
    Metric(
        name="spearman",
        title="Spearman's ρ",
        kinds=("regression",),
        higher_is_better=True,
        function=_spearman,
        variance=_variance_of_rank_correlation,
    ),
    *(
        Metric(
            name=f"hits@{most}",
            title=f"Hits@{most}",
            kinds=("links",),
            higher_is_better=True,
            function=partial(_hits, most),
            variance=_variance_of_precision,
            factor=100,
        )
        for most in (10, 20, 50, 100)
    ),
    Metric(
        name="mrr",
        title="MRR",
        kinds=("links",),
        higher_is_better=True,
        function=_mrr,
        variance=_variance_of_precision,
    ),
)


class _Metrics(dict[str, Metric]):
    def __missing__(self, name: str) -> Metric:
        """A user's own metric, as far as a report needs it. A record has its name, which says its direction."""
        return Metric(
            name=name,
            title=name.removesuffix(LOWER_IS_BETTER),
            kinds=(),
            higher_is_better=not name.endswith(LOWER_IS_BETTER),
            function=lambda y, predicted: math.nan,
            variance=lambda score, y: math.nan,
        )


METRICS = _Metrics((metric.name, metric) for metric in _ALL)
