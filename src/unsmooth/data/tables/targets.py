"""Infer the task from the target columns, and turn them into `y`."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from unsmooth.data.tables import cells, encoders, limits, names, target_choice
from unsmooth.data.tables.column import Column, fold
from unsmooth.data.tables.messages import quote, some
from unsmooth.data.tables.numbers import MISSING
from unsmooth.data.tables.reading import Reading
from unsmooth.data.tables.table import Table
from unsmooth.errors import InputError, unknown, warn
from unsmooth.tasks.task import Task

_KINDS = ("classification", "regression", "multilabel")
_UNLABELLED = (*MISSING, "unknown", "unlabelled", "unlabeled")
_CLASS_WORDS = {"label", "class", "category", "community", "cluster", "type", "group"}
_ANSWERS = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("-", "+")]
_ANSWERS += [("inactive", "active"), ("not active", "active"), ("negative", "positive"), ("neg", "pos")]
_MEANING = {answer: float(at) for pair in _ANSWERS for at, answer in enumerate(pair)}
_FEW = 20


def read_targets(table: Table, reading: Reading, level: str) -> tuple[Task, np.ndarray, Table]:
    """The task, `y`, and the table without the target columns."""
    columns: Sequence[Column | None]
    if reading.saved is None:
        columns = chosen = target_choice.choose(table, reading, level)
        exact = bool(reading.named(table, reading.options.categorical) & set(chosen))
        task, y = _fit(chosen, reading, level, exact)
        fields = task.to_json()
        reading.encoding |= {"task": fields, "exact_labels": exact}
        if task.target.kind == "regression" and (relation := table.find("standard_relation", "relation", "qualifier")):
            bounds = cells.matches(relation.text, "'?[<>≤≥]=?'?")  # As ChEMBL exports them, beside the number.
            relation.mention(bounds, "marked as a bound, but fitted as a measurement")
    else:
        fields = reading.saved["task"]
        task = Task.of(**fields)
        columns = [table.find(name) for name in task.target.names]
        y = np.column_stack([_apply(task, column, table.rows, reading.saved["exact_labels"]) for column in columns])
    for column, values in zip(columns, y.T, strict=True):
        if column is not None:
            reading.note(column, "target", missing=np.isnan(values))
    return task, y, table.without(*columns)


def _fit(columns: list[Column], reading: Reading, level: Any, exact: bool) -> tuple[Task, np.ndarray]:
    options = reading.options
    kind: Any = _given_kind(options.task, level) or _inferred_kind(columns, exact)
    if options.log_target and kind != "regression":
        raise InputError(f"--log-target is for regression, and this task is {kind}. Add --task regression, or drop it.")
    classes: tuple[str, ...] = ()
    if kind == "regression":
        y, metric = np.column_stack([_measurements(column, options.log_target) for column in columns]), "rmse"
    elif kind == "multilabel":
        classes, y = _answers(columns)
        metric = "roc_auc"
    elif len(columns) > 1:
        raise InputError("Classification takes one --target. Several must all be yes or no, or all be measurements.")
    else:
        classes, y = _classes(columns[0], exact)
        lopsided = abs(np.nanmean(y) - 0.5) > 0.25 if len(classes) == 2 else False
        metric = "roc_auc" if len(classes) == 2 and (level == "graph" or lopsided) else "accuracy"
    for column, values in zip(columns, y.T, strict=True):
        if np.isnan(values).all():
            raise InputError(f"{column.file}, column {quote(column.name)} has no values. Choose another --target.")
    targets = tuple(column.name for column in columns)
    return Task.of(
        level=level, kind=kind, targets=targets, classes=classes, metric=metric, log_scale=options.log_target
    ), y


def _given_kind(task: str | None, level: str) -> str | None:
    if task is None:
        return None
    kind = names.key(task).removeprefix(level)
    if kind not in _KINDS:
        raise InputError(f"--task, for this {level}-level data: {unknown('task', task, _KINDS)}")
    return kind


def _inferred_kind(columns: list[Column], exact: bool) -> str:
    if len(columns) > 1:
        if all(map(_mostly_answers, columns)):
            return "multilabel"
        return "regression" if all(column.numbers.other.mean() < 0.5 for column in columns) else "classification"
    (column,) = columns
    parsed = column.numbers
    known = parsed.values[~np.isnan(parsed.values) & ~parsed.bounds]
    if exact or len(known) <= parsed.other.sum():
        return "classification"
    distinct = len(np.unique(known))
    if parsed.bounds.any() or column.options.log_target or ((known % 1).any() and distinct > 2):
        return "regression"
    called_class = bool(_CLASS_WORDS & set(names.words(column.name)))
    few = distinct <= 2 or (distinct <= _FEW and 2 * distinct <= len(known))
    named = called_class and (distinct <= _FEW or 3 * distinct <= len(known)) and distinct <= limits.MAX_CLASSES
    kind, other = _KINDS[:2] if few or named else _KINDS[1::-1]
    if not called_class and 5 < distinct <= 5 * _FEW:
        warn(
            f"{quote(column.name)} holds {distinct} different whole numbers, so the task is {kind}. See --task {other}."
        )
    return kind


def _mostly_answers(column: Column) -> bool:
    """A stray word among them is then refused with its line, where another number makes it a measurement."""
    spellings, codes = column.spellings(_UNLABELLED)
    answers = np.isin(codes, [at for at, text in enumerate(spellings) if fold(text) in _MEANING])
    others = (codes >= 0) & ~answers
    return bool(others.sum() <= 0.1 * answers.sum() and np.isnan(column.numbers.values[others]).all())


def _measurements(column: Column, log: bool) -> np.ndarray:
    values = column.strict_numbers("If the values are classes, give --task classification.")
    known = values[~np.isnan(values)]
    column.mention(column.filled & np.isnan(values) & ~column.numbers.bounds, "read as unlabelled")
    if log:
        column.refuse(values <= 0, "has no logarithm. Drop --log-target, or declare the value missing with --na.")
    elif len(known) and known.min() > 0 and known.max() > 20 * np.median(known) and encoders.is_skewed(known):
        warn(
            f"{quote(column.name)} is heavily skewed: its median is {np.median(known):g} and its maximum "
            f"{known.max():g}. --log-target would probably fit it better."
        )
    return values


def _labels(column: Column, exact: bool) -> tuple[list[str], np.ndarray]:
    """As `Column.spellings`, without the usual marks of an unlabelled row."""
    if exact:
        return column.spellings(())
    spellings, codes = column.spellings(_UNLABELLED)
    folded = set(map(fold, spellings[: limits.MAX_CLASSES + 1]))
    numbered = all(name.isdigit() for name in folded - {"-1"})
    if "-1" in folded and (
        (numbered and folded != {"-1", "1"}) or not any(name[-1].isdigit() for name in folded - {"-1"})
    ):
        spellings, codes = column.spellings((*_UNLABELLED, *(text for text in spellings if fold(text) == "-1")))
    if (marked := column.filled & (codes < 0)).any():
        marks = some(map(quote, sorted(column.text.filter(marked).unique().to_pylist())))
        warn(
            f"{column.file}, column {quote(column.name)}: {marks} was read as unlabelled in {marked.sum():,} of the "
            "rows. If it is a class, give --categorical with the column's name."
        )
    return spellings, codes


def _classes(column: Column, exact: bool) -> tuple[tuple[str, ...], np.ndarray]:
    spellings, codes = _labels(column, exact)
    place = f"{column.file}, column {quote(column.name)}"
    if len(spellings) > limits.MAX_CLASSES or (not exact and len(spellings) > max(_FEW, 0.7 * (codes >= 0).sum())):
        raise InputError(
            f"{place} has {len(spellings):,} different values, such as {quote(spellings[0])}, which is too many for "
            "classes. Choose another --target, or give --task regression."
        )
    same = _comparison(exact)
    counts = Counter(dict(zip(spellings, np.bincount(codes[codes >= 0]).tolist(), strict=True)))
    name_of: dict[str, str] = {}
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], spelling)):
        first = name_of.setdefault(same(spelling), same(spelling) if same(spelling).lstrip("-").isdigit() else spelling)
        if spelling != first and not first.lstrip("-").isdigit():
            warn(f"{place}: {quote(spelling)} was read as {quote(first)}. --categorical keeps them apart.")
    if len(name_of) == 1:
        raise InputError(f"{place} has the one class {quote(spellings[0])}, and a blank is unknown. Label a second.")
    answers = next((pair for pair in _ANSWERS if set(pair) == name_of.keys()), None)
    classes = tuple(name_of[key] for key in answers or sorted(name_of, key=_class_order))
    return classes, _indices(spellings, codes, classes, same)[:, None]


def _class_order(name: str) -> tuple:
    number = name.removeprefix("-").replace(".", "", 1).isdecimal()
    return not number, float(name) if number else 0, names.natural(name)


def _answers(columns: list[Column]) -> tuple[tuple[str, ...], np.ndarray]:
    labels = [_labels(column, False) for column in columns]
    for column, (spellings, codes) in zip(columns, labels, strict=True):
        pair = max(_ANSWERS, key=lambda pair: len(set(pair) & set(map(fold, spellings))))
        others = [at for at, spelling in enumerate(spellings) if fold(spelling) not in pair]
        column.refuse(
            np.isin(codes, others), "is neither yes nor no, as multi-label targets must be. See --task and --na."
        )
    used = {fold(spelling): spelling for spellings, _ in labels for spelling in sorted(spellings)}
    classes = next((tuple(used[a] for a in pair) for pair in _ANSWERS[1:] if set(pair) == used.keys()), ())
    return classes, np.column_stack([_yes_or_no(*label, classes) for label in labels])


def _yes_or_no(spellings: list[str], codes: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    meaning = _MEANING | {"-1": np.nan} if "0" in map(fold, spellings) and not classes else _MEANING
    return np.array([*(meaning.get(fold(spelling), np.nan) for spelling in spellings), np.nan])[codes]


def _comparison(exact: bool) -> Callable[[str], str]:
    return str if exact else fold


def _indices(spellings: list[str], codes: np.ndarray, classes: Sequence[str], same: Callable[[str], str]) -> np.ndarray:
    index = {same(name): float(at) for at, name in enumerate(classes)}
    return np.array([*(index.get(same(spelling), np.nan) for spelling in spellings), np.nan])[codes]


def _apply(task: Task, column: Column | None, rows: int, exact: bool) -> np.ndarray:
    """Prediction needs no labels, so one that cannot be read is unknown and no reason to stop."""
    if column is None:
        return np.full(rows, np.nan)
    if task.target.kind == "regression":
        parsed = column.numbers
        values = np.where(
            parsed.ambiguous | (parsed.bounds & (column.options.bounds != "value")), np.nan, parsed.values
        )
    elif task.target.kind == "multilabel":
        values = _yes_or_no(*column.spellings(()), task.target.classes)
    else:
        values = _indices(*column.spellings(()), task.target.classes, _comparison(exact))
    column.mention(column.filled & np.isnan(values), "read as unlabelled")
    return values
