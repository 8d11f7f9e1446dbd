"""The scores of the model and of its controls, each of which changes its depth, its width, its edges or its weights."""

from dataclasses import dataclass, fields
from typing import Self

import pandas as pd

from unsmooth.findings import Control
from unsmooth.records import Run
from unsmooth.studies.diagnosis.experiments import Experiment
from unsmooth.studies.diagnosis.standard_error import Score, StandardError


@dataclass(frozen=True, kw_only=True)
class Scores:
    """The outcome of one control. The default stands for a control that was not run, which no score beats.

    Attributes:
        description: The control as a noun phrase, such as "the same model at depth 2".
        diverged: Every seed diverged.
        experiment: None if nothing was trained.
    """

    name: str = ""
    description: str = ""
    depth: int = 0
    train: Score = Score()
    val: Score = Score()
    diverged: bool = False
    experiment: Experiment | None = None

    @classmethod
    def of(cls, name: str, description: str, experiment: Experiment, train: StandardError, val: StandardError) -> Self:
        return cls(
            name=name,
            description=description,
            depth=experiment.run.depth,
            train=_over_seeds([run.train for run in experiment.runs], train.guess),
            val=_over_seeds([run.val for run in experiment.runs], val.guess),
            diverged=all(run.status == "diverged" for run in experiment.runs),
            experiment=experiment,
        )

    @property
    def runs(self) -> list[Run]:
        return self.experiment.runs if self.experiment else []

    def row(self) -> Control:
        description = f"{self.description[0].upper()}{self.description[1:]}."
        if self.diverged:
            description += " It diverged."
        elif diverged := sum(run.status == "diverged" for run in self.runs):
            description += f" It diverged with {diverged} of {len(self.runs)} seeds."
        return Control(
            name=self.name,
            description=description,
            train=None if self.train.is_missing else self.train.mean,
            val=None if self.val.is_missing else self.val.mean,
            val_spread=self.val.spread if self.val.seeds > 1 else None,
        )


def _over_seeds(scores: list[float | None], guess: Score) -> Score:
    """A seed without a score counts as a constant guess, unless no seed has a score."""
    if all(score is None for score in scores):
        return Score()
    return Score.of([guess.mean if score is None else score for score in scores])


@dataclass(frozen=True, kw_only=True, eq=False)
class Controls:
    """All that a verdict rests on. One of the first four that would change nothing repeats the model that it controls.

    Attributes:
        deep: The model as given.
        deeper: The same model at a greater depth.
        remedied_deeper: The model at a greater depth, with a remedy that lets it train there.
        remedied: The model with that remedy at its own depth, which tells the remedy's gain from that of depth.
        shortcut: The model on the graph with shortcuts, with so few layers that it reaches as far as before.
        deep_shortcut: The model on that graph at its own depth, which shows whether this depth trains.
        wider_shallow: The wider model at the shallow depth, which shows whether the gain comes from far nodes.
        directed: The better of `deep` and `shallow`, with the direction and the types of the edges kept.
        improved_edgeless: The best control without edges, which shows whether its gain comes from the graph.
        hops: The validation score of a linear model after each number of weightless hops. Empty if none is taken.
        layers: The deep model's layer measures. Empty if it diverged.
    """

    deep: Scores
    shallow: Scores
    deep_edgeless: Scores
    shallow_edgeless: Scores
    deeper: Scores = Scores()
    remedied_deeper: Scores = Scores()
    remedied: Scores = Scores()
    shortcut: Scores = Scores()
    deep_shortcut: Scores = Scores()
    wider: Scores = Scores()
    wider_shallow: Scores = Scores()
    directed: Scores = Scores()
    improved_edgeless: Scores = Scores()
    hops: dict[int, Score]
    layers: pd.DataFrame
    has_edges: bool
    train: StandardError
    val: StandardError

    @property
    def trained(self) -> list[Scores]:
        """The distinct controls that were trained, the deep model first."""
        values = [getattr(self, field.name) for field in fields(self)]
        return list({value.name: value for value in values if isinstance(value, Scores) and value.name}.values())

    @property
    def weightless(self) -> Scores:
        """The linear model after as many hops as the model has layers."""
        return self._after_hop("weightless", self.deep.depth) if self.hops else Scores()

    @property
    def weightless_peak(self) -> Scores:
        """The best linear model within the model's reach."""
        return self._best_of_hops("weightless peak", [hop for hop in self.hops if hop <= self.deep.depth])

    @property
    def weightless_farther(self) -> Scores:
        """The best linear model beyond the model's reach."""
        return self._best_of_hops("more hops", [hop for hop in self.hops if hop > self.deep.depth])

    @property
    def best_edgeless(self) -> Scores:
        return self.best(self.shallow_edgeless, self.deep_edgeless, self.improved_edgeless)

    @property
    def best_with_edges(self) -> Scores:
        edgeless = self.shallow_edgeless, self.deep_edgeless, self.improved_edgeless
        trained = [control for control in self.trained if control not in edgeless]
        return self.best(*trained, self._best_of_hops("weightless peak", [hop for hop in self.hops if hop > 0]))

    def best(self, *controls: Scores) -> Scores:
        """The first of those with the best validation score."""
        return max(controls, key=lambda control: self.val.merit(control.val), default=Scores())

    def rows(self) -> list[Control]:
        weightless = [self.weightless, self.weightless_farther] if self.hops else []
        description = "the best single prediction for all rows"
        guess = Scores(name="constant guess", description=description, train=self.train.guess, val=self.val.guess)
        return [control.row() for control in (*self.trained, *weightless, guess)]

    def _best_of_hops(self, name: str, hops: list[int]) -> Scores:
        return self.best(*(self._after_hop(name, hop) for hop in hops))

    def _after_hop(self, name: str, hop: int) -> Scores:
        description = "a linear model on the features " + (f"after hop {hop}" if hop else "themselves")
        return Scores(name=name, description=description, depth=hop, val=self.hops[hop])
