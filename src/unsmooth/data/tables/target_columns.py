"""Choose the columns to predict, check their values, and turn them into labels."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from unsmooth.data.options import DataOptions
from unsmooth.data.schema import TableSchema
from unsmooth.data.tables import cautions, names, strings
from unsmooth.data.tables.categories import fold
from unsmooth.data.tables.columns import Column, Table
from unsmooth.data.tables.kinds import EXCLUDED, kind_of
from unsmooth.data.tables.messages import count, quote, some
from unsmooth.data.tables.numbers import MISSING
from unsmooth.errors import InputError, warn
from unsmooth.features.encoders import is_skewed
from unsmooth.tasks.inference import FEW_CLASSES, MAX_CLASSES, default_metric, infer_kind, parse_kind
from unsmooth.tasks.levels import Level
from unsmooth.tasks.task import Task

_MEASURED = {"measured", "experimental", "exp", "expt", "observed"}
_COMPUTED = {"predicted", "prediction", "pred", "calculated", "calc"}
_UNLABELLED = (*MISSING, "unknown", "unlabelled", "unlabeled")
_ANSWERS = (
    *(("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("-", "+")),
    *(("inactive", "active"), ("not active", "active"), ("negative", "positive"), ("neg", "pos")),
)
_MEANING = {answer: float(at) for pair in _ANSWERS for at, answer in enumerate(pair)}


def choose_targets(table: Table, options: DataOptions, allow_flags: bool) -> list[Column]:
    """With `allow_flags`, several columns that all hold 0 and 1 are taken together, as in a table of assays."""
    if options.target:
        chosen = [column for name in options.target for column in table.all_of(name) or [table.get(name, "--target")]]
    else:
        free = table.without(*table.named(*options.use, *options.ignore, *options.text))
        chosen = _obvious_targets(free, options, allow_flags)
        warn(f"No --target was given, so the target is {some((quote(column.name) for column in chosen), 20)}.")
    whole = table.named(*options.categorical)
    return [part for column in dict.fromkeys(chosen) for part in _parts(column, options, column in whole) or [column]]


def _parts(column: Column, options: DataOptions, categorical: bool) -> list[Column]:
    """A vector gives a target for each position, and any other list gives one for each label in it."""
    if categorical or _asks_for(options, "classification") or not _holds_lists(column, options):
        return []
    members = column.lists.members[0]
    are_ids = _asks_for(options, "multilabel") and not all(fold(member) in _MEANING for member in members)
    if not are_ids and column.elements:
        parts, what = list(column.elements), "one for each position in its lists"
    elif len(members) > MAX_CLASSES:
        raise InputError(
            f"{column.file}, column {quote(column.name)} lists {len(members):,} different labels, and the limit is "
            f"{MAX_CLASSES:,}. Leave out the rarest."
        )
    else:
        parts, what = [column.member(item) for item in sorted(members, key=_class_order)], "one for each listed label"
    column.caution(f"read as {count(len(parts), 'target')}, {what}. --categorical makes each cell one class.")
    return parts


def _holds_lists(column: Column, options: DataOptions) -> bool:
    """Without brackets, `a|b` is a list only if the user asks for several labels."""
    separated = _asks_for(options, "multilabel") and strings.matches(column.text, ".*[,;|].*").any()
    return bool(separated or column.holds_lists)


def _asks_for(options: DataOptions, kind: str) -> bool:
    return names.key(options.task or "").endswith(kind)


def _obvious_targets(table: Table, options: DataOptions, allow_flags: bool) -> list[Column]:
    usual = [name for name in names.TARGET if name != "y" or table.find("x") is None]  # Beside x, y is a coordinate.
    named = [column for column in table if names.key(column.name) in usual]
    named = [column for column in named if kind_of(column) not in EXCLUDED or _holds_lists(column, options)]
    if len(named) == 1:
        return named
    if not named and len(vectors := [parts for name in usual if (parts := table.elements(name))]) == 1:
        return vectors[0]
    if not table.has_header and table.columns and kind_of(table.columns[-1]) not in EXCLUDED:
        return [table.columns[-1]]
    candidates = [column for column in table if kind_of(column) not in EXCLUDED]
    measured = [column for column in candidates if _MEASURED & set(names.words(column.name))]
    not_computed = [column for column in candidates if not _COMPUTED & set(names.words(column.name))]
    for shortlist in (candidates, measured, not_computed):
        if len(shortlist) == 1:
            return shortlist
    if allow_flags and candidates and all(map(_is_flag, candidates)):
        return candidates
    if not candidates:
        raise InputError(f"{table.file} has no column that could be predicted. Add one, and name it with --target.")
    listed = some((quote(column.name) for column in candidates), 20)
    raise InputError(f"{table.file}: name the column to predict with --target. The candidates are {listed}.")


def _is_flag(column: Column) -> bool:
    values = column.numbers.values
    return not column.numbers.other.any() and bool(np.isin(values[~np.isnan(values)], (0, 1)).all())


def infer_task(table: Table, columns: list[Column], level: Level, options: DataOptions, exact: bool) -> Task:
    """Infer the task from these columns of `table`, and refuse values that do not fit it.

    With `exact`, every spelling is a class of its own.
    """
    kind = _kind(columns, exact, options) if options.task is None else parse_kind(options.task, level)
    if options.log_target and kind != "regression":
        raise InputError(f"--log-target is for regression, and this task is {kind}. Add --task regression, or drop it.")
    classes: tuple[str, ...] = ()
    if kind == "regression":
        _check_measurements(table, columns, options.log_target)
    elif kind == "multilabel":
        classes = _answer_names(columns)
    elif len(columns) > 1:
        raise InputError("Classification takes one --target. Several must all be yes or no, or all be measurements.")
    else:
        classes = _class_names(columns[0], exact)
    y = np.column_stack([_labels(column, kind, classes, exact) for column in columns])
    for column, labels in zip(columns, y.T, strict=True):
        if np.isnan(labels).all():
            raise InputError(f"{column.file}, column {quote(column.name)} has no values. Choose another --target.")
    return Task.of(
        level=level.name,
        kind=kind,
        targets=[column.name for column in columns],
        classes=classes,
        metric=default_metric(level, kind, y),
        log_scale=options.log_target,
    )


def read_labels(table: Table, schema: TableSchema) -> np.ndarray:
    """float64 [rows, targets]. Prediction needs no labels, so one that is absent or cannot be read is NaN."""
    target = schema.task.target
    y = np.full((table.rows, len(target.names)), np.nan)
    for position, name in enumerate(target.names):
        if (column := table.find(name)) is not None:
            y[:, position] = _labels(column, target.kind, target.classes, schema.exact_labels)
    return y


def _labels(column: Column, kind: str, classes: tuple[str, ...], exact: bool) -> np.ndarray:
    if kind == "regression":
        parsed = column.numbers
        unusable = parsed.ambiguous if column.options.bounds == "value" else parsed.ambiguous | parsed.bounds
        return np.where(unusable, np.nan, parsed.values)
    spellings, codes = column.spellings(() if exact else _UNLABELLED)
    same = _comparison(exact)
    found = [same(spelling) for spelling in spellings]
    if kind == "classification":
        meaning = {same(name): float(at) for at, name in enumerate(classes)}
    elif {"-1", "1"} in (set(found), set(map(fold, classes))):
        meaning = _MEANING
    else:
        meaning = _MEANING | {"-1": np.nan}
    return np.array([*(meaning.get(name, np.nan) for name in found), np.nan])[codes]


def _kind(columns: list[Column], exact: bool, options: DataOptions) -> str:
    """Words, bounds and options settle the kind here. Plain numbers follow the rules that all readers share."""
    parsed = [column.numbers for column in columns]
    if len(columns) > 1:
        if all(map(_mostly_answers, columns)):
            return "multilabel"
        if any(numbers.other.mean() >= 0.5 for numbers in parsed):
            return "classification"
    elif exact or np.count_nonzero(~np.isnan(parsed[0].values) & ~parsed[0].bounds) <= parsed[0].other.sum():
        return "classification"
    if options.log_target or any(numbers.bounds.any() for numbers in parsed):
        return "regression"
    return infer_kind(np.column_stack([numbers.values for numbers in parsed]), columns[0].name)


def _mostly_answers(column: Column) -> bool:
    """Whether the cells say yes or no. A few other words are allowed, to be refused later with their lines."""
    spellings, codes = column.spellings(_UNLABELLED)
    answers = np.isin(codes, [at for at, text in enumerate(spellings) if fold(text) in _MEANING])
    others = (codes >= 0) & ~answers
    return bool(others.sum() <= 0.1 * answers.sum() and np.isnan(column.numbers.values[others]).all())


def _check_measurements(table: Table, columns: list[Column], log_scale: bool) -> None:
    for column in columns:
        values = column.strict_numbers("If the values are classes, give --task classification.")
        known = values[~np.isnan(values)]
        _check_units(table, column)
        if len(columns) > 1 and len(known) and _is_flag(column):
            column.caution(
                "holds only yes and no, but beside measurements it is fitted and scored as a number. "
                "For a classifier, train on it without them."
            )
        column.mention(column.filled & np.isnan(values) & ~column.numbers.bounds, "read as unlabelled")
        if log_scale:
            column.refuse(values <= 0, "has no logarithm. Drop --log-target, or declare the value missing with --na.")
        elif len(known) and known.min() > 0 and known.max() > 20 * np.median(known) and is_skewed(known):
            warn(
                f"{quote(column.name)} is heavily skewed: its median is {np.median(known):g} and its maximum "
                f"{known.max():g}. --log-target would probably fit it better."
            )
    if relation := table.find("standard_relation", "relation", "qualifier"):
        bounds = strings.matches(relation.text, "'?[<>≤≥]=?'?")  # ChEMBL exports them beside the number.
        relation.mention(bounds, "marked as a bound, but fitted as a measurement")


def _check_units(table: Table, column: Column) -> None:
    signs, codes = column.currencies
    if len(signs) > 1:
        usual = np.bincount(codes[codes >= 0]).argmax()
        problem = f"is not in {signs[usual]}, as other rows are. Convert the target to one currency."
        column.refuse((codes >= 0) & (codes != usual), problem)
    cautions.mixed_percentages(column)
    cautions.mixed_units(table, column, is_target=True)


def _labelled_spellings(column: Column, exact: bool) -> tuple[list[str], np.ndarray]:
    """Like `Column.spellings`, but the usual marks of an unlabelled row count as missing, with a warning."""
    if exact:
        return column.spellings(())
    spellings, codes = column.spellings(_UNLABELLED)
    folded = set(map(fold, spellings[: MAX_CLASSES + 1]))
    others = folded - {"-1"}
    beside_class_numbers = all(name.isdigit() for name in others) and others != {"1"}
    beside_words = not any(name[-1].isdigit() for name in others)
    if "-1" in folded and (beside_class_numbers or beside_words):
        spellings, codes = column.spellings((*_UNLABELLED, *(text for text in spellings if fold(text) == "-1")))
    if (marked := column.filled & (codes < 0)).any():
        marks = some(map(quote, sorted(column.text.filter(marked).unique().to_pylist())))
        warn(
            f"{column.file}, column {quote(column.name)}: {marks} was read as unlabelled in {marked.sum():,} of the "
            "rows. If it is a class, give --categorical with the column's name."
        )
    return spellings, codes


def _class_names(column: Column, exact: bool) -> tuple[str, ...]:
    """Spellings of one class are merged under the commonest of them."""
    spellings, codes = _labelled_spellings(column, exact)
    place = f"{column.file}, column {quote(column.name)}"
    if len(spellings) > MAX_CLASSES or (not exact and len(spellings) > max(FEW_CLASSES, 0.7 * (codes >= 0).sum())):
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
    return tuple(name_of[key] for key in answers or sorted(name_of, key=_class_order))


def _class_order(name: str) -> tuple:
    number = name.removeprefix("-").replace(".", "", 1).isdecimal()
    return not number, float(name) if number else 0, names.natural(name)


def _comparison(exact: bool) -> Callable[[str], str]:
    return str if exact else fold


def _answer_names(columns: list[Column]) -> tuple[str, ...]:
    """Return the words for no and yes if all columns use the same ones, and nothing if those are 0 and 1."""
    used: dict[str, str] = {}
    for column in columns:
        spellings, codes = _labelled_spellings(column, exact=False)
        pair = max(_ANSWERS, key=lambda pair: len(set(pair) & set(map(fold, spellings))))
        others = [at for at, spelling in enumerate(spellings) if fold(spelling) not in pair]
        problem = "is neither yes nor no, as multi-label targets must be. See --task and --na."
        column.refuse(np.isin(codes, others), problem)
        used |= {fold(spelling): spelling for spelling in sorted(spellings)}
    return next((tuple(used[answer] for answer in pair) for pair in _ANSWERS[1:] if set(pair) == used.keys()), ())
