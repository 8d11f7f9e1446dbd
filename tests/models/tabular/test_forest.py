import math
import time
from dataclasses import replace

import numpy as np
import pytest
from scipy import special
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.tree import ExtraTreeRegressor

from unsmooth.errors import InputError
from unsmooth.models.tabular.forest import Forest, Tree
from unsmooth.models.tabular.growing import BINS, Examples, Growth

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(2, 200, 5)).astype(np.float32)
VALUE = X[:, 0] + X[:, 1] * X[:, 2]
X[::7, 0] = NEW[::5, 0] = NEW[::3, 1] = np.nan
SHAPE = {"rounds": 10, "rate": 0.2, "leaves": 8, "leaf_size": 5, "columns": 1.0, "seed": 0}
ORACLE = {"max_iter": 10, "learning_rate": 0.2, "max_leaf_nodes": 8, "min_samples_leaf": 5, "max_bins": BINS}


def boosted(kind, labels, held_out=None, deadline=math.inf, **changes):
    return Growth(kind=kind, **SHAPE | changes).boosted(Examples(X, labels, np.ones(200)), held_out, deadline)


def test_boosted_values_are_those_of_scikit_learn_for_each_target_with_its_own_gaps():
    labels = np.column_stack([VALUE, np.where(np.arange(200) < 120, -VALUE, np.nan)])
    found = boosted("regression", labels).forest(NEW)
    for column, rows in enumerate((200, 120)):
        oracle = HistGradientBoostingRegressor(l2_regularization=1, **ORACLE).fit(X[:rows], labels[:rows, column])
        assert np.allclose(found[:, column], oracle.predict(NEW), atol=1e-5)


@pytest.mark.parametrize("present", [[0, 1, 2, 3], [1, 3]])
def test_boosted_probabilities_are_those_of_scikit_learn_and_an_absent_class_gets_none(present):
    y = np.array(present)[np.argsort(np.argsort(VALUE)) * len(present) // 200]
    found = special.softmax(boosted("classification", np.eye(5)[y]).forest(NEW), 1)
    oracle = HistGradientBoostingClassifier(l2_regularization=1, **ORACLE).fit(X, y)
    assert np.allclose(found[:, present], oracle.predict_proba(NEW), atol=1e-4)


def test_a_flag_that_never_varies_is_predicted_as_it_is():
    labels = np.column_stack([VALUE > 0, np.zeros(200), np.full(200, np.nan)])
    assert special.expit(boosted("multilabel", labels).forest(NEW)[:, 1:]) == pytest.approx(
        np.tile([0, 0.5], (200, 1)), abs=1e-4
    )


def test_held_out_rows_and_the_clock_each_end_the_growth():
    noise = Examples(NEW, RANDOM.normal(size=(200, 1)), np.ones(200))
    stopped, late = (
        boosted("regression", VALUE[:, None], noise, rounds=500),
        boosted("regression", VALUE[:, None], deadline=time.monotonic(), rounds=500),
    )
    assert (stopped.in_time, late.in_time) == (True, False)
    assert len(stopped.forest.trees) < 5 < len(late.forest.trees) < 20


def test_a_forest_of_regressors_gives_their_mean_and_refuses_damaged_indices():
    labels = np.column_stack([VALUE, VALUE**2])
    trees = [ExtraTreeRegressor(max_leaf_nodes=size, random_state=0).fit(X, labels) for size in (2, 30, None)]
    forest = Forest.of([Tree.of_regressor(tree, 1 / 3, 0) for tree in trees], np.zeros(2))
    assert np.allclose(forest(NEW), np.mean([tree.predict(NEW) for tree in trees], 0), atol=1e-5)
    for column, value in (0, 5), (1, 0), (2, -(10**6)):
        splits = forest.splits.copy()
        splits[0, column] = value
        with pytest.raises(InputError, match="damaged"):
            replace(forest, splits=splits)(NEW)
