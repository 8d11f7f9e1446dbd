"""Growing boosted and extremely randomised trees with scikit-learn, within a time limit.

Labels are those of `Target.ideal_predictions`: [rows, outputs], scaled, with NaN for unknown.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from unsmooth.models.tabular.forest import Forest, Tree

BINS = 63
_FIRST_ROUNDS = 12
_ABSENT = -12.0  # The logit of an answer that no training row has.
_MOST_LEAF_VALUES = 2_000_000  # Of a whole forest of extra trees, which keeps a saved model to some tens of megabytes.


class Examples(NamedTuple):
    x: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def of_output(self, output: int) -> "Examples":
        known = ~np.isnan(self.labels[:, output])
        return Examples(self.x[known], self.labels[known, output, None], self.weights[known])


class Grown(NamedTuple):
    """`rounds` is the most that any output kept. `in_time` is false if the deadline ended the growth."""

    forest: Forest
    rounds: int
    in_time: bool


@dataclass(frozen=True, kw_only=True)
class Growth:
    """How to grow trees for a `kind` of target. The other fields are the settings of `Trees`."""

    kind: str
    rounds: int
    rate: float
    leaves: int
    leaf_size: int
    columns: float
    seed: int

    def boosted(self, train: Examples, held_out: Examples | None, deadline: float) -> Grown:
        """With `held_out` rows, it stops when their loss no longer falls, and keeps the best number of rounds."""
        outputs = train.labels.shape[1]
        if self.kind == "classification":
            parts = [(np.arange(outputs), train, held_out)]
        else:
            parts = [(np.array([j]), train.of_output(j), held_out and held_out.of_output(j)) for j in range(outputs)]
        trees, base, most_rounds, in_time = list[Tree](), np.zeros(outputs), 0, True
        for done, (columns, own, own_held_out) in enumerate(parts):
            y = own.labels.argmax(1) if self.kind == "classification" else own.labels[:, 0]
            if len(answers := np.unique(y)) < 2:
                base[columns] = self._constant(own.labels)
                continue
            own_deadline = time.monotonic() + (deadline - time.monotonic()) / (len(parts) - done)
            booster, rounds, finished = self._boost(own, y, own_held_out, own_deadline)
            if self.kind == "classification":
                base[np.setdiff1d(columns, answers)] = _ABSENT
                columns = answers[1:] if len(answers) == 2 else answers  # Of two classes, the first has the logit 0.
            base[columns] = booster._baseline_prediction[0]
            for predictors in booster._predictors[:rounds]:
                trees += map(Tree.of_boosting, predictors, columns.tolist())
            most_rounds, in_time = max(most_rounds, rounds), in_time and finished
        return Grown(Forest.of(trees, base), most_rounds, in_time)

    def extra(self, train: Examples, deadline: float) -> Grown:
        """Extremely randomised trees (Geurts et al. 2006). Their outputs are means of labels, and not logits."""
        from sklearn.tree import ExtraTreeRegressor

        outputs, random = train.labels.shape[1], np.random.RandomState(self.seed)
        has_gaps = np.isnan(train.labels).any()
        parts = {j: train.of_output(j) for j in range(outputs)} if has_gaps else {0: train}
        most_leaves = max(_MOST_LEAF_VALUES // (self.rounds * (outputs + 6 * len(parts))), 32)
        rounds: list[dict[int, Any]] = []
        while len(rounds) < self.rounds and (len(rounds) < _FIRST_ROUNDS or time.monotonic() < deadline):
            rounds.append({})
            for output, own in parts.items():
                if len(own.x):
                    tree = ExtraTreeRegressor(
                        max_features=self.columns,
                        min_samples_leaf=self.leaf_size,
                        max_leaf_nodes=most_leaves,
                        random_state=random,
                    )
                    rounds[-1][output] = tree.fit(own.x, own.labels, own.weights)
        trees = [Tree.of_regressor(tree, 1 / len(rounds), output) for each in rounds for output, tree in each.items()]
        return Grown(Forest.of(trees, np.zeros(outputs)), len(rounds), len(rounds) == self.rounds)

    def _boost(
        self, train: Examples, y: np.ndarray, held_out: Examples | None, deadline: float
    ) -> tuple[Any, int, bool]:
        """The booster, the rounds to keep, and whether it had time. It grows in stages, which look at the clock."""
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        booster = (HistGradientBoostingRegressor if self.kind == "regression" else HistGradientBoostingClassifier)(
            learning_rate=self.rate,
            max_leaf_nodes=self.leaves,
            min_samples_leaf=min(self.leaf_size, max(len(y) // 8, 1)),
            max_features=self.columns,
            l2_regularization=1.0,
            max_bins=BINS,
            early_stopping=False,
            warm_start=True,
            random_state=self.seed,
        )
        weights = train.weights if np.ptp(train.weights) else None  # Weights make the binning far slower.
        x = np.where(np.isnan(train.x).all(0), 0, train.x)  # scikit-learn cannot bin a column without any value.
        done, wanted = 0, min(_FIRST_ROUNDS, self.rounds)
        while True:
            start = time.monotonic()
            booster.set_params(max_iter=wanted).fit(x, y, weights)
            best = wanted
            if held_out is not None and len(held_out.x):
                best = 1 + int(np.argmin(list(self._losses(booster, held_out))))
            if wanted == self.rounds or wanted - best > max(best // 3, 2 / self.rate):
                return booster, best, True
            affordable = (deadline - time.monotonic()) / (time.monotonic() - start) * (wanted - done)
            if affordable < wanted / 8:
                return booster, best, False
            goal = self.rounds if held_out is None else min(max(2 * wanted, round(5 / self.rate)), self.rounds)
            done, wanted = wanted, int(np.ceil(min(goal, wanted + affordable)))

    def _losses(self, booster: Any, held_out: Examples) -> Iterator[float]:
        """The squared error of the values or the probabilities, after each round."""
        if self.kind == "regression":
            stages, labels = (values[:, None] for values in booster.staged_predict(held_out.x)), held_out.labels
        elif self.kind == "multilabel":
            stages, labels = (p[:, 1:] for p in booster.staged_predict_proba(held_out.x)), held_out.labels
        else:
            stages, labels = booster.staged_predict_proba(held_out.x), held_out.labels[:, booster.classes_]
        return (held_out.weights @ np.square(predicted - labels).sum(1) for predicted in stages)

    def _constant(self, labels: np.ndarray) -> np.ndarray:
        """The logits for labels that are all alike."""
        if not len(labels):
            return np.zeros(labels.shape[1])
        if self.kind == "regression":
            return labels[0]
        return np.clip(special.logit(labels[0]), _ABSENT, -_ABSENT)
