"""What `diagnose` and `fit` conclude, as typed values.

The field names are the keys of `--json` and of `findings` in `study.json`, so they must not change. A field that is
added later needs a default, so that earlier studies still open. A score that was not taken is None.
"""

import json
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, Struct, UnsetType

from unsmooth.errors import InputError
from unsmooth.records import Run, to_json

T = TypeVar("T")


class Evidence(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The case for one cause: a sentence, and the numbers in it. The JSON holds only the numbers that are given."""

    cause: str
    sentence: str
    train: float | None = None
    val: float | None = None
    shallow_train: float | None = None
    shallow_val: float | None = None
    edgeless_train: float | None = None
    edgeless: float | None = None
    with_edges: float | None = None
    peak: float | None = None
    peak_hops: int | None = None
    weightless: float | None = None
    deeper: float | None = None
    deeper_depth: int | None = None
    within_reach: float | None = None
    shortcut: float | None = None
    wider: float | None = None
    best: float | None = None
    guess: float | None = None
    noise: float | None = None
    diverged: bool | None = None
    edges: int | None = None
    validation_rows: int | None = None


class Control(Struct, frozen=True, kw_only=True):
    """The scores of the deep model, or of a model that differs from it in one respect.

    With several seeds the scores are means, and `val_spread` is the standard deviation of the validation scores.
    """

    name: str
    description: str
    train: float | None
    val: float | None
    val_spread: float | None = None


class HopScore(Struct, frozen=True, kw_only=True):
    """The validation score of a linear model, after this many hops of aggregation without weights."""

    hops: int
    val: float | None


class Advice(Struct, frozen=True, kw_only=True):
    """What to run next. `method`, `depth`, `val` and `gain` describe the model that the command trains."""

    sentence: str
    command: str
    method: str
    depth: int
    val: float | None = None
    gain: float | None = None


class DiagnosisFindings(Struct, frozen=True, kw_only=True):
    """All that `diagnose` concludes.

    Attributes:
        layers: The rows of `unsmooth.probe` for the deep model. Empty if it diverged.
        only_class: The class that the deep model predicts for every validation row, if there is one.
        range: The deep model's influence-weighted mean distance, in hops. None if no feature moves its outputs.
        influence: The share of that influence that comes from 0, 1, 2, ... hops away.
    """

    data: str
    method: str
    backbone: str
    depth: int
    metric: str
    causes: list[str]
    summary: str
    evidence: list[Evidence]
    controls: list[Control]
    hops: list[HopScore]
    advice: Advice
    layers: list[dict[str, Any]]
    seeds: int = 1
    only_class: str | None = None
    range: float | None = None
    influence: list[float] = []


class SearchEntry(Struct, frozen=True, kw_only=True):
    """A run's place in a search. It is stored under `search` in the run's `details`.

    Attributes:
        number: Runs are numbered from 0, in the order in which they started.
        role: Why the search ran it, such as `baseline`, `control`, `deep`, `portfolio` or `refinement`.
        variant: Which of the recipe's variants was run.
        error: The validation error by which the search ranks runs. None if the run left no model.
        fold_error: The same over the training rows too, for a run that is cross-validated.
    """

    number: int
    role: str
    recipe: str
    variant: int = 0
    error: float | None = None
    fold_error: float | None = None
    seconds: float = 0.0


class SearchProgress(Struct, frozen=True, kw_only=True):
    """What `fit` needs to resume: the key of the problem, and the seconds spent so far.

    These are the only findings of an unfinished search. A finished one stores them beside its `FitFindings`.
    """

    search: str
    seconds: float


class ScoredRun(Struct, frozen=True, kw_only=True):
    """One run of a search, with its own scores. `depth` counts message-passing steps, as `Run.steps` does.

    Attributes:
        learner: `network`, `trees`, `kernel` or `linear`.
        out_of_fold: It learned from the validation rows too, so its `val` is out of fold.
    """

    recipe: str
    method: str
    backbone: str
    depth: int
    status: str
    key: str
    train: float | None
    val: float | None
    test: float | None
    learner: str = "network"
    out_of_fold: bool = False


class Member(ScoredRun, frozen=True, kw_only=True):
    """A member of the ensemble, with its share of the weight."""

    share: float


class Baseline(ScoredRun, frozen=True, kw_only=True):
    """A baseline, with the ensemble's gain over it. A positive gain is better, and `noise` is its standard error."""

    gain: float | None
    noise: float | None


class DepthComparison(Struct, frozen=True, kw_only=True):
    """One recipe at a large depth against depth 2. If the search lacks either, the JSON has no `gain`."""

    answer: Literal["yes", "no", "unclear", "unknown"]
    deep: ScoredRun | UnsetType = UNSET
    shallow: ScoredRun | UnsetType = UNSET
    gain: float | UnsetType | None = UNSET
    noise: float | UnsetType | None = UNSET


class Reliability(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The `calibration_error` of probabilities, or the `coverage` of intervals beside their nominal `level`."""

    calibration_error: float | None = None
    level: float | None = None
    coverage: float | None = None


class FitFindings(Struct, frozen=True, kw_only=True):
    """All that a finished `fit` concludes. Its JSON also holds the other fields of the heaviest member's `Run`.

    Attributes:
        train: With `val` and `test`, the scores of the ensemble.
        judged_on: The labels behind `baselines`, `depth_helped` and `reliability`: `val` if there are no test labels.
        trials: How many runs the search made. `reused` of them came from an earlier call.
        seconds: The time that all calls spent, out of `budget`.
        better_budget: If time held the search back, the seconds that would lift that limit.
        details: The ensemble's `confusion` or `scatter`, as in `Run.details`.
    """

    data: str
    metric: str
    status: str
    train: float | None
    val: float | None
    test: float | None
    members: list[Member]
    baselines: list[Baseline]
    depth_helped: DepthComparison
    reliability: Reliability
    judged_on: Literal["test", "val"]
    trials: int
    reused: int
    budget: float
    seconds: float
    better_budget: float | None = None
    details: dict[str, Any] = {}


def encode(value: Any) -> Any:
    """Plain dictionaries and lists, as JSON holds them: a number that is not finite becomes None."""
    return json.loads(to_json(msgspec.to_builtins(value, enc_hook=lambda numpy_scalar: numpy_scalar.item())))


def decode(stored: Any, kind: type[T]) -> T:
    """The typed value of what `encode` or a study file gives. Keys that `kind` does not have are ignored."""
    try:
        return msgspec.convert(encode(stored), kind)
    except msgspec.ValidationError as error:
        raise InputError(f"The stored results are damaged: {error}. Repeat the command with a new --out.") from None


def search_entry(run: Run) -> SearchEntry:
    return decode(run.details.get("search"), SearchEntry)
