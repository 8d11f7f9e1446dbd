"""From the candidates' logits on the validation rows to one calibrated prediction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from unsmooth.tasks.targets import Target

COVERAGE = 0.9
MOST_MEMBERS = 8
_BAGS, _PICKS = 20, 6
_LEAST_SHARE = 0.04
_MOST_CELLS = 10_000  # Members are chosen on at most this many validation logits, which takes about a second.
_SPREAD_OF_LOG_SCALE, _SPREAD_OF_BIAS = 1.5, 0.3  # Normal priors, so that a few labels cannot move either far.


@dataclass(frozen=True)
class Blend:
    """The members by their position among the candidates, heaviest first. The rest is as in `Ensemble`."""

    members: list[int]
    shares: list[float]
    scales: list[float]
    bias: list[float]
    margin: list[float | None]


class Blender:
    """Calibrates and combines models on the validation labels `y`. All logits are [validation rows, outputs]."""

    def __init__(self, target: Target, y: np.ndarray) -> None:
        ideal = target.ideal_predictions(target.scaled(y))
        self._kind, self._link = target.kind, target.link
        self._known, self._target = ~np.isnan(ideal), np.nan_to_num(ideal)

    def error(self, logits: np.ndarray) -> float:
        """The Brier score after calibration, or the mean squared error. On few labels it is steadier than accuracy."""
        scale, bias = self.calibration(logits)
        return float(self._errors(scale * logits + bias).mean())

    def calibration(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        """The most probable scale and bias: temperature scaling with a bias for each class (Alexandari et al. 2020)."""
        outputs = logits.shape[1]
        if self._kind == "regression":
            return 1.0, np.zeros(outputs)
        precision = np.array([_SPREAD_OF_LOG_SCALE] + [_SPREAD_OF_BIAS] * outputs) ** -2.0

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = math.exp(point[0]) * logits.astype(float)
            z = scaled + point[1:]
            total = special.logsumexp(z, 1) if self._kind == "classification" else np.logaddexp(0, z)[self._known]
            slope = (self._link(z) - self._target) * self._known
            value = total.sum() - (z * self._target).sum() + precision @ point**2 / 2
            return value, np.r_[(slope * scaled).sum(), slope.sum(0)] + precision * point

        bounds = [(-10, 10)] + [(None, None)] * outputs
        point = optimize.minimize(loss, np.zeros(1 + outputs), jac=True, method="L-BFGS-B", bounds=bounds).x
        return math.exp(point[0]), point[1:]

    def blend(self, logits: Sequence[np.ndarray]) -> Blend:
        scales, biases = (np.array(part) for part in zip(*map(self.calibration, logits), strict=True))
        calibrated = scales[:, None, None] * np.array(logits) + biases[:, None]
        shares = self._shares(calibrated)
        members = np.argsort(-shares, kind="stable")[:MOST_MEMBERS]
        members = members[shares[members] >= min(_LEAST_SHARE, shares.max())]
        shares = shares[members] / shares[members].sum()
        mean = np.tensordot(shares * scales[members], np.array(logits)[members], 1)
        scale, bias = self.calibration(mean)
        margin = self._margin(mean) if self._kind == "regression" else []
        return Blend(
            members.tolist(), shares.tolist(), (scale * shares * scales[members]).tolist(), bias.tolist(), margin
        )

    def _shares(self, logits: np.ndarray) -> np.ndarray:
        """Greedy selection with replacement (Caruana et al. 2004), averaged over resamples so that luck cancels."""
        random, picks, (_, rows, outputs) = np.random.default_rng(0), np.zeros(len(logits)), logits.shape
        for _ in range(_BAGS):
            bag = random.integers(rows, size=min(rows, max(_MOST_CELLS // outputs, 200)))
            drawn, total = logits[:, bag], 0
            for count in range(1, _PICKS + 1):
                best = self._errors((total + drawn) / count, bag).mean(1).argmin()
                total, picks[best] = total + drawn[best], picks[best] + 1
        return picks / picks.sum()

    def _margin(self, predicted: np.ndarray) -> list[float | None]:
        """Split conformal prediction: the ⌈(n + 1) · coverage⌉-th smallest of a target's n errors."""
        sizes = [
            np.sort(errors[known]) for errors, known in zip(abs(predicted - self._target).T, self._known.T, strict=True)
        ]
        ranks = [math.ceil((len(errors) + 1) * COVERAGE - 1e-9) for errors in sizes]
        return [float(e[rank - 1]) if rank <= len(e) else None for e, rank in zip(sizes, ranks, strict=True)]

    def _errors(self, logits: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.square((self._link(logits) - self._target[rows]) * self._known[rows]).sum(-1)
