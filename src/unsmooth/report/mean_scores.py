"""Mean scores over seeds. Only repeats of one experiment are averaged, and every choice is made on validation."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, TypeVar

from scipy.stats import ttest_ind_from_stats

from unsmooth.records import Run, to_json
from unsmooth.tasks.metrics import METRICS, NO_VALUE, PARTS, Metric

SIGNIFICANCE = 0.05
_RUN_FIELDS = {field.name for field in fields(Run)} - {"epochs"}  # The setting is a limit; the field is a count.

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


class Condition(NamedTuple):
    """What must be the same for a comparison of methods and depths to be fair."""

    data: str
    split: str
    missing: str | None
    backbone: str
    metric: str

    @classmethod
    def of(cls, run: Run) -> "Condition":
        return cls(run.data, run.split, run.missing, run.backbone, run.metric)

    def name(self, among: Iterable["Condition"] = (), without: str = "") -> str:
        """The data set, and whatever else sets this condition apart from those it is `among`."""
        words = {
            "backbone": self.backbone.upper(),
            "split": f"split {self.split}",
            "missing": f"missing {self.missing}" if self.missing else "nothing missing",
        }
        differing = {f for other in among for f in words if getattr(other, f) != getattr(self, f)} - {without}
        apart = ", ".join(word for field, word in words.items() if field in differing)
        return f"{self.data} ({apart})" if apart else self.data


@dataclass(frozen=True)
class MeanScore:
    """The repeats of one method at one depth, under one condition and one choice of settings.

    Attributes:
        variant: The settings that tell this score from others of the same method and depth, such as `lr=0.01`.
        part: The part that is reported: `test`, unless some run of the condition has no test score.
    """

    condition: Condition
    method: str
    variant: str
    depth: int
    part: str
    runs: Sequence[Run]

    @property
    def metric(self) -> Metric:
        return METRICS[self.condition.metric]

    @property
    def label(self) -> str:
        return f"{self.method} ({self.variant})" if self.variant else self.method

    @property
    def status_note(self) -> str:
        """The runs that did not end normally, such as `1 diverged, 2 failed`."""
        counts = Counter(run.status for run in self.runs if run.status != "done")
        return ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))

    def values(self, part: str = "") -> list[float]:
        return [value for run in self.runs if (value := value_of(run, part or self.part)) is not None]

    def mean(self, part: str = "") -> float:
        return statistics.fmean(self.values(part))

    def spread(self, part: str = "") -> float | None:
        """The sample standard deviation, which one run does not have."""
        values = self.values(part)
        return statistics.stdev(values) if len(values) > 1 else None

    def text(self, part: str = "") -> str:
        if not self.values(part):
            return NO_VALUE
        mean, spread = self.mean(part), self.spread(part)
        return self.metric.digits(mean) + ("" if spread is None else f" ± {self.metric.digits(spread, like=mean)}")


def scores_by_condition(runs: Sequence[Run]) -> dict[Condition, list[MeanScore]]:
    """Each condition's scores, with methods in the order of the runs and depths ascending."""
    gathered: dict[Condition, list[MeanScore]] = {}
    for condition, alike in grouped(runs, Condition.of).items():
        part = _reported_part(alike)
        gathered[condition] = [
            MeanScore(condition, method, variant, depth, part, repeats)
            for method, of_method in grouped(alike, lambda run: run.method).items()
            for variant, of_variant in _variants(of_method).items()
            for depth, repeats in sorted(grouped(of_variant, lambda run: run.depth).items())
        ]
    return gathered


def best_on_validation(scores: Sequence[MeanScore]) -> MeanScore:
    """The shallowest wins a tie, and also wins where there are no validation scores."""

    def preference(score: MeanScore) -> tuple[bool, float, int]:
        validation = score.metric.sign * score.mean("val") if score.values("val") else -math.inf
        return bool(score.values()), validation, -score.depth

    return max(scores, key=preference)


def best_per_method(scores: Sequence[MeanScore]) -> list[MeanScore]:
    return [best_on_validation(of_method) for of_method in grouped(scores, lambda score: score.method).values()]


def ranking(scores: Sequence[MeanScore]) -> list[MeanScore]:
    """Each method at its best on validation, ranked by the reported score. Methods without a score are left out."""
    scored = [score for score in best_per_method(scores) if score.values()]
    return sorted(scored, key=lambda score: -score.metric.sign * score.mean())


def by_depth(scores: Sequence[MeanScore]) -> dict[str, list[MeanScore]]:
    """For each method and each depth, shallowest first, the score of the settings that are best on validation."""
    return {
        method: [
            best_on_validation(variants)
            for _, variants in sorted(grouped(of_method, lambda score: score.depth).items())
        ]
        for method, of_method in grouped(scores, lambda score: score.method).items()
    }


def p_value(a: Sequence[float], b: Sequence[float]) -> float | None:
    """The p-value of Welch's two-sided t-test. None unless each side has two values or more."""
    if min(len(a), len(b)) < 2:
        return None
    mean_a, mean_b, std_a, std_b = statistics.mean(a), statistics.mean(b), statistics.stdev(a), statistics.stdev(b)
    if std_a == std_b == 0:  # SciPy would divide by zero.
        return 1.0 if mean_a == mean_b else 0.0
    return float(ttest_ind_from_stats(mean_a, std_a, len(a), mean_b, std_b, len(b), equal_var=False).pvalue)


def within_noise(a: MeanScore, b: MeanScore) -> bool | None:
    """Whether the seeds alone could explain the difference. None if there are too few to tell."""
    p = p_value(a.values(), b.values())
    return None if p is None else p >= SIGNIFICANCE


def value_of(run: Run, part: str) -> float | None:
    value = getattr(run, part)
    return value if run.status in ("done", "interrupted") and value is not None and math.isfinite(value) else None


def settings_of(run: Run) -> dict[str, str]:
    """The run's settings as text, without the seeds and without those that are also fields of `Run`."""
    own = {name: value for name, value in run.settings.items() if name not in _RUN_FIELDS and not name.endswith("seed")}
    return {name: _setting_text(value) for name, value in own.items()}


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _setting_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    if value is None:
        return "none"
    return value if isinstance(value, str) else to_json(value)


def _reported_part(runs: Sequence[Run]) -> str:
    scored = [run for run in runs if any(value_of(run, part) is not None for part in PARTS)]
    return max(PARTS, key=lambda part: sum(value_of(run, part) is not None for run in scored))


def _variants(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Split one method's runs by the settings that differ between runs of the same depth."""
    varied: set[str] = set()
    for at_depth in grouped(runs, lambda run: run.depth).values():
        first, *others = (settings_of(run).items() for run in at_depth)
        varied.update(name for other in others for name, _ in first ^ other)
    return grouped(runs, lambda run: ", ".join(f"{k}={v}" for k, v in sorted(settings_of(run).items()) if k in varied))
