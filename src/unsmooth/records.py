"""Results on disk: one JSON record per run under `runs/`, and a `study.json` that says which runs belong together."""

import dataclasses
import json
import math
from dataclasses import dataclass, field
from typing import Any, Literal

from unsmooth.errors import InputError, warn
from unsmooth.folder import Folder

FORMAT = 1
STUDY_FILE = "study.json"


@dataclass(frozen=True, kw_only=True)
class Run:
    """What one training left behind. Only a run whose status is not `diverged` or `failed` has scores.

    Attributes:
        key: Hash of the settings, the data's content and the seed.
        status: In a search, a run that lags is `cut`, and one that uses up its time is `timed-out`.
        split: The split as the user would type it, such as `public`.
        missing: The `--missing` option, such as `rows:0.5`, or None.
        test: None also when the test labels were not read, or there are none.
        epochs: How many were run. The weights are those of `best_epoch`, counted from 1.
        seconds_per_epoch: The median of one training pass plus one evaluation.
        history: One value per epoch under `train_loss`, `val_loss` and `val`.
        heads: Under deep supervision, the validation score of each head alone, shallowest first.
        prefixes: The validation score of the mean of the first 1, 2, ... heads.
        notes: Choices that training made by itself, and the reason for any status other than `done`.
        details: Further evidence for the report, each part optional.
            `confusion`: `{"part": "test", "classes": [name], "counts": [[measured][predicted]]}`.
            `scatter`: `{"part": "test", "targets": {name: {"measured": [...], "predicted": [...]}}}`.
            `targets`: `{name: {"rows": 20, "r2": 0.8, ..., "constant": {"r2": 0.0, ...}}}`, for the same part.
            `insights`: What the model relies on, and its worst molecules, as `tasks.insights.Insights`.
            `layers`: `[{"layer": 1, "row_diff": ..., ...}]`, the rows of `unsmooth.probe`.
            `tsne`: `{"classes": [name], "labels": [class index, value or None], "layers": {"5": [[x, y]]}}`.
            `search`: In a `fit`, the run's `SearchEntry`.
    """

    key: str
    data: str
    task: str
    split: str
    missing: str | None = None
    method: str
    backbone: str
    depth: int
    seed: int
    metric: str
    status: Literal["done", "interrupted", "diverged", "failed", "cut", "timed-out"] = "done"
    train: float | None = None
    val: float | None = None
    test: float | None = None
    epochs: int = 0
    best_epoch: int = 0
    seconds_per_epoch: float | None = None
    kernels: Literal["fused", "triton", "reference"] = "fused"
    settings: dict[str, Any] = field(default_factory=dict, repr=False)
    history: dict[str, list[float]] = field(default_factory=dict, repr=False)
    heads: list[float] = field(default_factory=list, repr=False)
    prefixes: list[float] = field(default_factory=list, repr=False)
    notes: list[str] = field(default_factory=list, repr=False)
    details: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def steps(self) -> int:
        """The number of message-passing steps. The `mlp` backbone has layers but no steps."""
        return 0 if self.backbone == "mlp" else self.depth

    @property
    def has_epochs(self) -> bool:
        """Trees and kernel machines are fitted in one go, which their records count as one epoch."""
        return self.epochs > 1 or "epochs" in self.settings

    @property
    def targets(self) -> dict[str, dict[str, Any]]:
        """Each target's scores and a constant guess's, on the test labels or, if there are none, on validation."""
        return self.details.get("targets", {})

    @property
    def held_out_part(self) -> str:
        """The part that `targets` scores."""
        return (self.details.get("confusion") or self.details.get("scatter") or {}).get("part", "test")

    def stored(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(Run)}

    def summary(self) -> dict[str, Any]:
        """The object that `--json` prints: everything but the bulky evidence."""
        brief = {name: value for name, value in self.stored().items() if name not in ("history", "details")}
        return brief | {"targets": self.targets}


@dataclass(frozen=True, kw_only=True)
class Study:
    """All that a report is drawn from.

    Attributes:
        findings: What the study concluded beyond its runs. For `diagnose` and `fit`, the object that `--json` prints.
    """

    kind: Literal["train", "sweep", "diagnose", "fit"]
    runs: list[Run]
    findings: dict[str, Any] = field(default_factory=dict)


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON, in which a number that is not finite becomes null."""
    return json.dumps(_finite(value), indent=indent, allow_nan=False)


def write_run(folder: Folder, run: Run) -> None:
    content = to_json({"format": FORMAT, **run.stored()})
    folder.write_without_receipt(f"runs/{run.key}.json", content.encode())


def read_run(folder: Folder, key: str) -> Run | None:
    """The stored run, or None if there is none. A damaged record counts as none, with a warning."""
    name = f"runs/{key}.json"
    try:
        stored = _read(folder, name)
        return Run(**{f.name: stored[f.name] for f in dataclasses.fields(Run) if f.name in stored})
    except FileNotFoundError:
        return None
    except InputError:
        raise
    except (ValueError, TypeError, KeyError):
        warn(f"{folder.path / name} is damaged and is left out.")
        return None


def study_json(kind: str, keys: list[str], findings: dict[str, Any] | None = None) -> str:
    """A study's file. Its runs need not have finished: a report shows those that have."""
    return to_json({"format": FORMAT, "kind": kind, "runs": keys, "findings": findings or {}}, 1)


def read_study(folder: Folder, name: str = STUDY_FILE) -> Study:
    try:
        stored = _read(folder, name)
        runs = [run for key in stored["runs"] if (run := read_run(folder, key))]
        return Study(kind=stored["kind"], runs=runs, findings=stored["findings"])
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder.path} holds no {name}. Give the --out folder of an earlier command.") from None
    except InputError:
        raise
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{folder.path / name} is damaged. Delete it and repeat the command.") from None


def _read(folder: Folder, name: str) -> dict[str, Any]:
    stored = json.loads((folder.path / name).read_bytes())
    if stored["format"] > FORMAT:
        raise InputError(
            f"{folder.path / name} has format {stored['format']}, and this release reads up to {FORMAT}. "
            "Upgrade unsmooth."
        )
    return stored


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
