import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from unsmooth.studies.diagnosis.controls import Controls, Scores
from unsmooth.studies.diagnosis.rules import judge
from unsmooth.studies.diagnosis.standard_error import Score, StandardError
from unsmooth.studies.diagnosis.verdict import summarise
from unsmooth.tasks.metrics import METRICS

FAILED, NOTHING = (0.35, 0.34), (math.nan, math.nan, True)
HOLDS, FADES = {0: 0.6, 2: 0.85, 32: 0.83}, {0: 0.6, 2: 0.85, 32: 0.36}


def scores(name, depth, train, val, diverged=False):
    val = val if isinstance(val, Score) else Score(val)
    return Scores(name=name, description=name, depth=depth, train=Score(train), val=val, diverged=diverged)


def further(**vals):
    """More controls, by their validation scores."""
    return {name: scores(name, 64, 0.9, val) for name, val in vals.items()}


def controls(deep, shallow=(0.95, 0.85), edgeless=(0.8, 0.6), mlp=(0.8, 0.6), hops=HOLDS, rows=500, **changes):
    error = changes.pop("error", StandardError(METRICS["accuracy"], np.zeros((rows, 1)), Score(1 / 3)))
    usual = {"layers": pd.DataFrame(columns=["signal", "gradient_norm"]), "has_edges": True}
    return Controls(
        deep=scores("deep", 32, *deep),
        shallow=scores("shallow", 2, *shallow),
        deep_edgeless=scores("deep without edges", 32, *edgeless),
        shallow_edgeless=scores("shallow without edges", 2, *mlp),
        hops={hop: Score(score) for hop, score in hops.items()},
        train=error,
        val=error,
        **usual | changes,
    )


def with_hint(hops=None, **vals):
    """A local hint gives every basic control 70 %, with or without the edges."""
    hint = 0.72, 0.7
    return controls(hint, hint, hint, hint, {0: 0.7, 32: 0.7, 64: 0.7} | (hops or {}), **further(**vals))


VERDICTS = {
    "only the hint": (with_hint(deeper=0.71, shortcut=0.7, wider=0.72), ["graph-unhelpful"]),
    "a deeper model wins": (with_hint(deeper=0.95), ["too-shallow"]),
    "a deeper model wins with some seeds": (with_hint(deeper=Score.of([0.7, 0.7, 0.95])), ["none"]),
    "a deeper model wins with all seeds": (with_hint(deeper=Score.of([0.78, 0.78, 0.79])), ["too-shallow"]),
    "more hops win": (with_hint({64: 0.95}, deeper=0.4), ["too-shallow"]),
    "the probe wins at any reach": (with_hint({32: 0.94, 64: 0.95}), ["inconclusive"]),
    "depth wins with a remedy": (with_hint(remedied_deeper=0.95, remedied=0.8), ["too-shallow"]),
    "the remedy wins at any depth": (with_hint(remedied_deeper=0.95, remedied=0.94), ["inconclusive"]),
    "the remedy wins without edges": (
        with_hint(remedied_deeper=0.95, remedied=0.94, improved_edgeless=0.95),
        ["graph-unhelpful"],
    ),
    "shortcuts win": (with_hint({64: 0.9}, deeper=0.72, shortcut=0.95, deep_shortcut=0.9), ["over-squashing"]),
    "shortcuts win no more than depth": (with_hint(deeper=0.94, shortcut=0.95, deep_shortcut=0.9), ["too-shallow"]),
    "only the fewer layers win": (with_hint(deeper=0.7, shortcut=0.95, deep_shortcut=0.7), ["inconclusive"]),
    "width wins": (with_hint(deeper=0.7, wider=0.95, wider_shallow=0.7), ["over-squashing"]),
    "width wins at any depth": (with_hint(deeper=0.7, wider=0.95, wider_shallow=0.95), ["inconclusive"]),
    "direction wins": (with_hint(directed=0.95), ["inconclusive"]),
    "the hops keep the signal": (controls(FAILED, edgeless=FAILED), ["untrainable"]),
    "it trains without edges only": (controls(FAILED), ["untrainable"]),
    "the hops lose the signal": (controls(FAILED, hops=FADES), ["over-smoothing"]),
    "both": (controls(FAILED, hops=FADES, edgeless=FAILED), ["over-smoothing", "untrainable"]),
    "the hops lose too little to explain it": (controls(FAILED, hops=HOLDS | {32: 0.75}), ["untrainable"]),
    "a mild loss, all from the hops": (controls((0.83, 0.74), hops=HOLDS | {32: 0.75}), ["over-smoothing"]),
    "the model withstands the hops": (controls((0.95, 0.84), hops=FADES), ["none"]),
    "it memorises": (controls((1.0, 0.7), hops=FADES), ["overfitting"]),
    "it diverges": (controls(NOTHING), ["untrainable"]),
    "only many hops find the signal": (
        controls(FAILED, FAILED, FAILED, FAILED, {0: 0.34, 32: 0.9}),
        ["untrainable"],
    ),
    "features suffice": (controls((0.95, 0.84), mlp=(0.95, 0.86)), ["graph-unhelpful"]),
    "no edges": (controls((0.95, 0.85), hops={}, has_edges=False), ["graph-unhelpful"]),
    "a backbone that reads no edges": (controls((0.95, 0.85), mlp=(0.95, 0.85), hops={}), ["none"]),
    "nothing learns": (controls(FAILED, FAILED, FAILED, FAILED, {0: 0.35, 32: 0.3}), ["inconclusive"]),
    "equal scores on few rows": (controls((0.95, 0.85), mlp=(0.95, 0.85), rows=12), ["inconclusive"]),
    "a majority class": (
        controls((0.9, 0.9), (0.92, 0.91), error=StandardError(METRICS["accuracy"], np.zeros((500, 1)), Score(0.9))),
        ["inconclusive"],
    ),
    "lower is better": (
        controls(
            (1, 1),
            (0.3, 0.4),
            (0.7, 0.8),
            (0.7, 0.8),
            {2: 0.5, 32: 1},
            error=StandardError(METRICS["rmse"], np.ones((99, 1)), Score(1)),
        ),
        ["over-smoothing"],
    ),
}


@pytest.mark.parametrize("case", VERDICTS)
def test_verdict(case):
    scores, causes = VERDICTS[case]
    evidence = judge(scores)
    assert [item.cause for item in evidence] == causes
    assert not any("nan" in text for text in [summarise(scores, causes), *(item.sentence for item in evidence)])


def test_a_sentence_holds_its_numbers():
    layers = pd.DataFrame({"signal": [1.0, 0.5], "gradient_norm": [3e-12, 0.2]})
    (item,) = judge(controls(FAILED, edgeless=(0.33, 0.3), layers=layers))
    assert (item.train, item.edgeless_train, item.weightless) == (0.35, 0.33, 0.83)
    assert all(number in item.sentence for number in ("35.0 %", "95.0 %", "33.0 %", "83.0 %", "3e-12"))
    assert "size of the state" not in item.sentence


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "rmse", "mae"])
def test_the_noise_is_two_standard_errors_of_a_difference(metric):
    y, errors = np.arange(200) % 4 == 0, np.random.default_rng(0).normal(size=(300, 200))
    scores = {
        "accuracy": lambda: (errors < 0.8).mean(1),
        "roc_auc": lambda: np.array([roc_auc_score(y, y + row) for row in errors]),
        "rmse": lambda: np.sqrt(np.square(errors).mean(1)),
        "mae": lambda: np.abs(errors).mean(1),
    }[metric]()
    mean = Score(scores.mean())
    noise = StandardError(METRICS[metric], y[:, None].astype(float), Score()).noise(mean, mean)
    assert noise == pytest.approx(2 * math.sqrt(2) * scores.std(), rel=0.15)
