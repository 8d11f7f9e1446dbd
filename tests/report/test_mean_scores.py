import numpy as np
import pytest
from scipy import stats

from unsmooth.report.mean_scores import best_on_validation, p_value, scores_by_condition


def scores_of(runs):
    return [score for scores in scores_by_condition(runs).values() for score in scores]


@pytest.mark.parametrize(("m", "n", "shift", "scale"), [(2, 2, 1, 1), (3, 3, 0, 1), (3, 20, 2, 5), (9, 4, 1e-9, 1e-9)])
def test_the_noise_test_is_welchs(m, n, shift, scale):
    rng = np.random.default_rng(0)
    a, b = rng.normal(0, scale, m), rng.normal(shift, 2 * scale, n)
    assert p_value(a.tolist(), b.tolist()) == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue, rel=1e-9)


def test_the_noise_test_without_noise_or_repeats():
    assert p_value([0.1] * 3, [0.1] * 2) == 1
    assert p_value([0.1] * 3, [0.2] * 3) == 0
    assert p_value([0.1], [0.2, 0.3]) is None


@pytest.mark.parametrize(
    "other",
    [
        {"data": "citeseer"},
        {"split": "0.1/0.1/0.8"},
        {"missing": "cells:0.5"},
        {"backbone": "gat"},
        {"method": "tgcl"},
        {"depth": 4},
        {"settings": {"lr": 0.1}},
    ],
)
def test_unlike_runs_are_not_averaged(run, other):
    assert [score.mean() for score in scores_of([run(test=0.5), run(test=0.7, seed=1, **other)])] == [0.5, 0.7]


def test_seeds_among_the_settings_do_not_part_repeats(run):
    (score,) = scores_of([run(test=t, seed=i, settings={"seed": i, "split_seed": i}) for i, t in enumerate([0.5, 0.7])])
    assert (score.mean(), score.spread()) == pytest.approx((0.6, np.std([0.5, 0.7], ddof=1)))


def test_only_settings_that_vary_at_one_depth_name_a_variant(run):
    runs = [run(depth=d, test=0.5, settings={"lr": lr, "dropout": 1 / d}) for lr in (0.1, 0.01) for d in (2, 4)]
    assert [score.label for score in scores_of(runs)] == ["plain (lr=0.1)"] * 2 + ["plain (lr=0.01)"] * 2


def test_a_lost_run_never_counts_as_a_score(run):
    lost = [run(status="diverged", test=0.0), run(status="failed", test=0.0), run(test=float("nan"))]
    (score,) = scores_of([run(test=0.8), run(test=0.6, status="interrupted"), *lost])
    assert score.values() == [0.8, 0.6]
    assert score.status_note == "1 diverged, 1 failed, 1 interrupted"


def test_test_and_validation_scores_are_never_mixed(run):
    scores = scores_of([run(val=0.5, test=0.9), run(val=0.6, method="tgcl")])
    assert [(score.part, score.mean()) for score in scores] == [("val", 0.5), ("val", 0.6)]


@pytest.mark.parametrize(("metric", "depth"), [("accuracy", 4), ("rmse", 2)])
def test_depth_is_chosen_on_validation_and_the_shallower_wins_a_tie(run, metric, depth):
    results = {2: (0.5, 0.6), 4: (0.7, 0.5), 8: (0.6, 0.9), 16: (0.7, 0.1)}
    runs = [run(metric=metric, depth=d, val=val, test=test) for d, (val, test) in results.items()]
    assert best_on_validation(scores_of([run(metric=metric, depth=1, status="diverged"), *runs])).depth == depth
