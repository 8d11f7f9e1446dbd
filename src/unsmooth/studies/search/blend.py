"""From the candidates' held-out logits to one calibrated prediction.

A network is judged on the validation rows. A cross-validated model has held-out logits for the training rows too, so
such models are weighed against each other on all the labels, and then meet the networks as one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unsmooth.models.ensemble import widening
from unsmooth.studies.search.blender import Blender
from unsmooth.tasks.targets import Target

COVERAGE = 0.9
MOST_MEMBERS = 8
_LEAST_SHARE = 0.04
_ENOUGH_LABELS = 200  # Fewer validation labels can neither overrule cross-validation nor set an interval alone.
_SPREAD_PER_ERROR = 0.5  # Members that disagree by half the typical error widen an interval by √2.


@dataclass(frozen=True)
class Blend:
    """The members by their position among the candidates, heaviest first. The rest is as in `Ensemble`."""

    members: list[int]
    shares: list[float]
    scales: list[float]
    bias: list[float]
    margin: list[float | None]
    spread: list[float]


def blend(target: Target, y: np.ndarray, held_out: Sequence[np.ndarray], validation_rows: int) -> Blend:
    """The validation rows come first in `y`. A candidate's `held_out` logits end there, or cover all the rows."""
    judges = {rows: Blender(target, y[:rows]) for rows in {validation_rows, len(y)}}
    scales, biases = zip(*(judges[len(each)].calibration(each) for each in held_out), strict=True)
    calibrated = [scale * each + bias for scale, each, bias in zip(scales, held_out, biases, strict=True)]
    shares = _shares(calibrated, judges, validation_rows)
    members = np.argsort(-shares, kind="stable")[:MOST_MEMBERS]
    members = members[shares[members] >= min(_LEAST_SHARE, shares.max())]
    shares = shares[members] / shares[members].sum()

    # On a training row the networks have no say, and the other members share their weight.
    rows = max(len(held_out[member]) for member in members)
    logits, weights = np.zeros((len(members), rows, target.outputs)), np.zeros((len(members), rows, 1))
    for position, member in enumerate(members):
        own = slice(len(held_out[member]))
        logits[position, own], weights[position, own] = scales[member] * held_out[member], shares[position]
    weights /= weights.sum(0)
    scale, bias = judges[rows].calibration((weights * logits).sum(0))
    margin, spread = list[float | None](), list[float]()
    if target.kind == "regression":
        margin, spread = _intervals(target.scaled(y[:rows]), logits, weights, validation_rows)
    member_scales = scale * shares * np.array(scales)[members]
    return Blend(members.tolist(), shares.tolist(), member_scales.tolist(), bias.tolist(), margin, spread)


def _shares(logits: list[np.ndarray], judges: dict[int, Blender], validation_rows: int) -> np.ndarray:
    """A network's validation error is too low, since those labels chose its epoch, and it among many.

    So against the cross-validated models, each network has a handicap of one standard error. On few labels, the
    networks together get at most half the weight.
    """
    judge, shares = judges[validation_rows], np.zeros(len(logits))
    is_crossed = np.array([len(each) > validation_rows for each in logits])
    crossed, others = ([logits[at] for at in np.flatnonzero(mask)] for mask in (is_crossed, ~is_crossed))
    if not (crossed and others):
        return judges[len(logits[0])].shares(np.array(logits), np.zeros(len(logits)))
    inner = judges[len(crossed[0])].shares(np.array(crossed), np.zeros(len(crossed)))
    together = np.tensordot(inner, np.array(crossed), 1)[:validation_rows]
    _, handicap = judge.gain(min(others, key=judge.error), together)
    outer = judge.shares(np.array([together, *others]), np.r_[0, np.full(len(others), handicap)])
    if validation_rows < _ENOUGH_LABELS and outer[0] < 0.5:
        outer = np.r_[0.5, 0.5 * outer[1:] / outer[1:].sum()]
    shares[is_crossed], shares[~is_crossed] = outer[0] * inner, outer[1:]
    return shares


def _intervals(
    y: np.ndarray, logits: np.ndarray, weights: np.ndarray, validation_rows: int
) -> tuple[list[float | None], list[float]]:
    """Each target's margin and spread, by split conformal prediction on errors that are divided by their widening."""
    margins, spreads = list[float | None](), list[float]()
    for column, labels in enumerate(y.T):
        rows = np.flatnonzero(~np.isnan(labels))
        if np.count_nonzero(rows < validation_rows) >= _ENOUGH_LABELS:
            rows = rows[rows < validation_rows]
        own_logits, own_weights = logits[:, rows, column], weights[:, rows, 0]
        errors = abs((own_weights * own_logits).sum(0) - labels[rows])
        spreads.append(_SPREAD_PER_ERROR * math.sqrt(np.square(errors).sum() / max(len(rows), 1)) or 1.0)
        sizes = np.sort(errors / widening(own_logits, own_weights, spreads[-1]))
        rank = math.ceil((len(rows) + 1) * COVERAGE - 1e-9)
        margins.append(float(sizes[rank - 1]) if rank <= len(rows) else None)
    return margins, spreads
