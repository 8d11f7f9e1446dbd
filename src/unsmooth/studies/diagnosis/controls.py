"""The deep model and its controls, each of which takes away the depth, the edges or the weights."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import pandas as pd

from unsmooth.findings import Control
from unsmooth.measures.layers import MEASURES
from unsmooth.progress import say
from unsmooth.records import Run
from unsmooth.studies.diagnosis.experiments import Experiment, Experimenter
from unsmooth.studies.diagnosis.model_spec import ModelSpec
from unsmooth.studies.diagnosis.standard_error import StandardError
from unsmooth.studies.diagnosis.weightless import operator_of, scores_by_hops

SHALLOW_DEPTH = 2


class Scores(NamedTuple):
    """NaN stands for a score that the run does not have."""

    depth: int
    train: float
    val: float
    diverged: bool = False

    @classmethod
    def of(cls, run: Run) -> Self:
        train, val = (math.nan if value is None else value for value in (run.train, run.val))
        return cls(run.depth, train, val, run.status == "diverged")


@dataclass(frozen=True, kw_only=True, eq=False)
class Controls:
    """All that a verdict rests on. Where a control would change nothing, it repeats the model that it controls.

    Attributes:
        hops: The validation score of a linear model after each number of weightless hops. Empty if none is taken.
        layers: The deep model's layer measures. Empty if it diverged.
    """

    deep: Scores
    shallow: Scores
    deep_edgeless: Scores
    shallow_edgeless: Scores
    hops: dict[int, float]
    layers: pd.DataFrame
    has_edges: bool
    train: StandardError
    val: StandardError

    @property
    def weightless(self) -> float:
        return self.hops.get(self.deep.depth, math.nan)

    @property
    def best_with_edges(self) -> float:
        return self.val.best(self.deep.val, self.shallow.val, *(score for hops, score in self.hops.items() if hops))

    @property
    def best_edgeless(self) -> float:
        return self.val.best(self.deep_edgeless.val, self.shallow_edgeless.val)

    def rows(self) -> list[Control]:
        deep, shallow = self.deep.depth, self.shallow.depth
        rows = [control_row("deep", f"The model as given, at depth {deep}.", self.deep)]
        if shallow < deep:
            rows += [control_row("shallow", f"The same model at depth {shallow}.", self.shallow)]
        if self.hops:
            rows += [control_row("deep without edges", f"Depth {deep}, every edge removed.", self.deep_edgeless)]
        if self.hops and shallow < deep:
            rows += [
                control_row("shallow without edges", f"Depth {shallow}, every edge removed.", self.shallow_edgeless)
            ]
        if self.hops:
            scores = Scores(deep, math.nan, self.weightless)
            rows += [control_row("weightless", f"A linear model on the features after hop {deep}.", scores)]
        scores = Scores(0, self.train.guess, self.val.guess)
        return [*rows, control_row("constant guess", "The best single prediction for all rows.", scores)]


def control_row(name: str, description: str, scores: Scores) -> Control:
    train, val = (None if math.isnan(value) else value for value in (scores.train, scores.val))
    if scores.diverged:
        description += " It diverged."
    return Control(name=name, description=description, train=train, val=val)


def train_controls(experimenter: Experimenter, spec: ModelSpec) -> tuple[Controls, list[Experiment]]:
    """The scores, and the distinct models that were trained, the deep one first."""
    learner, problem = spec.learner(experimenter.data), experimenter.problem
    has_edges = len(problem.data.edges.undirected) > 0
    operator = operator_of(spec, learner) if has_edges else None
    experiments: dict[tuple[int, bool], Experiment] = {}

    def scores(depth: int, edges: bool) -> Scores:
        edges = edges or operator is None
        if (depth, edges) not in experiments:
            say(f"Training at depth {depth}{'' if edges else ' without edges'}.")
            experiments[depth, edges] = experimenter.train(spec.with_settings(depth=depth), edges)
        return Scores.of(experiments[depth, edges].run)

    deep, shallow = learner.depth, max(1, min(SHALLOW_DEPTH, learner.depth - 1))
    controls = Controls(
        deep=scores(deep, edges=True),
        shallow=scores(shallow, edges=True),
        deep_edgeless=scores(deep, edges=False),
        shallow_edgeless=scores(shallow, edges=False),
        hops=scores_by_hops(problem, learner.settings, operator) if operator else {},
        layers=probe() if (probe := experiments[deep, True].probe) else pd.DataFrame(columns=["layer", *MEASURES]),
        has_edges=has_edges,
        train=StandardError.of(problem.task, problem.data.y[problem.split.train]),
        val=StandardError.of(problem.task, problem.data.y[problem.split.val]),
    )
    return controls, list(experiments.values())
