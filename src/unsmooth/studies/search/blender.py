"""Calibrating models and weighing them against each other, on labels that they did not learn from."""

import math

import numpy as np
from scipy import optimize, special

from unsmooth.tasks.targets import Target

_BAGS, _PICKS = 20, 6
_MOST_CELLS = 10_000  # Members are chosen on at most this many logits, which takes about a second.
_MOST_CELLS_TO_CALIBRATE = 100_000
_SPREAD_OF_LOG_SCALE, _SPREAD_OF_BIAS = 1.5, 0.3  # Normal priors, so that a few labels cannot move either far.


class Blender:
    """Calibrates and combines models on the labels `y`. All logits are [rows of `y`, outputs]."""

    def __init__(self, target: Target, y: np.ndarray) -> None:
        ideal = target.ideal_predictions(target.scaled(y))
        self._kind, self._link = target.kind, target.link
        self._known, self._target = ~np.isnan(ideal), np.nan_to_num(ideal)

    def error(self, logits: np.ndarray) -> float:
        """The Brier score after calibration, or the mean squared error. On few labels it is steadier than accuracy."""
        return float(self._calibrated_errors(logits).mean())

    def gain(self, logits: np.ndarray, rival: np.ndarray) -> tuple[float, float]:
        """How much lower its error is than the rival's, and the standard error of that."""
        gains = self._calibrated_errors(rival) - self._calibrated_errors(logits)
        return float(gains.mean()), float(gains.std() / math.sqrt(len(gains)))

    def calibration(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        """The most probable scale and bias: temperature scaling with a bias for each class (Alexandari et al. 2020)."""
        outputs = logits.shape[1]
        if self._kind == "regression":
            return 1.0, np.zeros(outputs)
        precision = np.array([_SPREAD_OF_LOG_SCALE] + [_SPREAD_OF_BIAS] * outputs) ** -2.0
        rows = slice(None, None, math.ceil(logits.size / _MOST_CELLS_TO_CALIBRATE))
        logits, known, target = logits[rows].astype(float), self._known[rows], self._target[rows]

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = math.exp(point[0]) * logits
            z = scaled + point[1:]
            total = special.logsumexp(z, 1) if self._kind == "classification" else np.logaddexp(0, z)[known]
            slope = (self._link(z) - target) * known
            value = total.sum() - (z * target).sum() + precision @ point**2 / 2
            return value, np.r_[(slope * scaled).sum(), slope.sum(0)] + precision * point

        bounds = [(-10, 10)] + [(None, None)] * outputs
        point = optimize.minimize(loss, np.zeros(1 + outputs), jac=True, method="L-BFGS-B", bounds=bounds).x
        return math.exp(point[0]), point[1:]

    def shares(self, logits: np.ndarray, handicaps: np.ndarray) -> np.ndarray:
        """Greedy selection with replacement (Caruana et al. 2004), averaged over resamples so that luck cancels.

        `logits` are calibrated, with one model on the first axis. A model's handicap is added to its error.
        """
        random, picks, (_, rows, outputs) = np.random.default_rng(0), np.zeros(len(logits)), logits.shape
        for _ in range(_BAGS):
            bag = random.integers(rows, size=min(rows, max(_MOST_CELLS // outputs, 200)))
            drawn, total = logits[:, bag], 0
            for count in range(1, _PICKS + 1):
                best = (self._errors((total + drawn) / count, bag).mean(1) + handicaps / count).argmin()
                total, picks[best] = total + drawn[best], picks[best] + 1
        return picks / picks.sum()

    def _calibrated_errors(self, logits: np.ndarray) -> np.ndarray:
        scale, bias = self.calibration(logits)
        return self._errors(scale * logits + bias)

    def _errors(self, logits: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.square((self._link(logits) - self._target[rows]) * self._known[rows]).sum(-1)
