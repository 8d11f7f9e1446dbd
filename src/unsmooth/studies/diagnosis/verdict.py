"""The verdict in words: how the model scores, what it predicts, and why it falls short."""

import numpy as np

from unsmooth.models.problem import Problem
from unsmooth.records import Run
from unsmooth.studies.diagnosis import symptoms
from unsmooth.studies.diagnosis.controls import Controls

_REASONS = {
    "over-smoothing": "repeated aggregation erases what tells the labels apart",
    "untrainable": "it does not train",
    "overfitting": "it fits its training labels and not the others",
    "too-shallow": "it has too few layers",
    "over-squashing": "a signal within its reach is squeezed out on the way",
}
_ENDINGS = {
    "graph-unhelpful": "The graph does not help it.",
    "none": "Depth does it no harm.",
    "inconclusive": "The evidence supports no verdict.",
}


def summarise(controls: Controls, causes: list[str]) -> str:
    sentences = [f"At depth {controls.deep.depth} the model {_outcome(controls)}."]
    if reasons := [_REASONS[cause] for cause in causes if cause in _REASONS]:
        sentences.append(f"It falls short because {', and because '.join(reasons)}.")
    if symptoms.direction_helps(controls) and "graph-unhelpful" not in causes:
        return " ".join([*sentences, "It does better when it keeps the direction or the types of the edges."])
    return " ".join(sentences + [_ENDINGS[cause] for cause in causes if cause in _ENDINGS])


def only_class(runs: list[Run], problem: Problem) -> str | None:
    """The class that all these runs predict for every validation row, if there is one."""
    if problem.task.target.kind != "classification" or not all("confusion" in run.details for run in runs):
        return None
    predicted = np.flatnonzero(np.sum([run.details["confusion"]["counts"] for run in runs], axis=(0, 1)))
    return problem.task.target.classes[predicted[0]] if len(predicted) == 1 else None


def name_only_class(name: str, problem: Problem) -> str:
    classes = problem.task.target.classes
    counts = np.bincount(problem.data.y[problem.split.train, 0].astype(int), minlength=len(classes))
    kind = "the majority class" if counts[classes.index(name)] > np.sort(counts)[-2] else "one class"
    return f"It predicts only {kind}, {name!r}, on the validation rows."


def _outcome(controls: Controls) -> str:
    deep, shallow, val = controls.deep, controls.shallow, controls.val
    if deep.diverged:
        outcome = "diverges"
    elif deep.val.is_missing:
        outcome = f"has no validation {val.metric.title}"
    else:
        outcome = f"has a validation {val.metric.title} of {val.say(deep.val)}"
    if shallow.depth < deep.depth and not shallow.val.is_missing:
        outcome += f", against {val.say(shallow.val)} at depth {shallow.depth}"
    return outcome
