"""One entry point for every kind of source: a name, a path, or an object in memory."""

import os
from collections.abc import Collection, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from unsmooth.data import column_splits, given_splits, link_splits, pyg_objects
from unsmooth.data.arrays import Arrays, Vocabulary, assemble, assemble_like
from unsmooth.data.dataset import Dataset
from unsmooth.data.download import locate
from unsmooth.data.edge_types import numbered_like
from unsmooth.data.formats import detect
from unsmooth.data.missing import parse_missing
from unsmooth.data.named import NAMED, NamedMolecules
from unsmooth.data.new_labels import labels_like, labels_of_arrays
from unsmooth.data.options import DataOptions, InMemory
from unsmooth.data.schema import ArraySchema, Encoding, TableSchema, same_features
from unsmooth.data.splits import mention_rare_classes, parse_split, split_column, split_name
from unsmooth.errors import InputError, unknown, warn
from unsmooth.tasks.inference import asks_for_links, parse_kind
from unsmooth.tasks.task import Task

_DEFAULTS = DataOptions()
_FOR_ANY_SOURCE = ("task", "log_target", "split", "missing", "directed")


def load(source: Any, options: DataOptions = _DEFAULTS) -> Dataset:
    """Read data to train on. An option that does not apply to the source is refused.

    `source` is a name, a path, a PyG `Data`, `Dataset` or list of `Data`, a `Dataset` of ours, or anything that the
    table reader takes. A name wins over a path that is spelled the same; `./cora` is the path.
    """
    if source is None and not (options.nodes or options.edges or options.graphs):
        raise InputError("Say which data to read: a name such as digits or cora, a folder or a file.")
    dictionary = options.split.value if isinstance(options.split, InMemory) else None
    split = "public" if dictionary is not None else None if options.split is None else parse_split(options.split)
    if (options.val or options.test) and (dictionary is not None or split not in (None, "public")):
        raise InputError("--val and --test give the split, so leave out --split.")
    missing = None if options.missing is None else parse_missing(options.missing)
    data = _read(source, replace(options, split=split, missing=missing))
    if data.links is None:
        _refuse(options, ["directed"], "it is for --task link. For a network, see --set direction=keep")
    elif dictionary is not None:
        raise InputError("split= as a dictionary names nodes or graphs. Give the held-out links as val= and test=.")
    elif not (split or data.split or data.public_splits):
        split = "/".join(map(str, data.task.level.split_shares))
    if dictionary is not None:
        data = given_splits.with_dictionary(data, dictionary, source)
    if (split or data.split, missing or data.missing) != (data.split, data.missing):
        data = replace(data, split=split or data.split, missing=missing or data.missing)
    split_name(data)
    if data is not source:
        mention_rare_classes(data)
    return data


def load_like(
    source: Any,
    task: Task,
    encoding: Encoding,
    options: DataOptions = _DEFAULTS,
    keep: Sequence[str] = (),
    labelled: bool = False,
) -> Dataset:
    """Read data to predict on, with the features of the data that had this task and encoding.

    It has no labels unless `labelled` is asked for. The columns of a table that `keep` names come back in its listing.
    """
    _refuse(options, ("target", "val", "test", *_FOR_ANY_SOURCE), "in prediction, the model settles that")
    if not encoding.edge_types and (options.type_column or "none").casefold() != "none":
        _refuse(options, ["type_column"], "the model was trained without types of edges")
    if isinstance(source, Dataset):
        _allow_only(options, (), "this data is already loaded")
        data = source
        if data.task.level != task.level or not same_features(data.encoding, encoding):
            raise InputError(
                f"The features of {data.name} were not made in the way that the model's were. "
                "Give the files or objects that it was loaded from."
            )
        if labelled:
            data = replace(data, y=labels_like(data, task))
    elif found := _arrays(source, options, (), encoding.vocabulary if isinstance(encoding, ArraySchema) else None):
        if isinstance(encoding, TableSchema):
            raise InputError(
                f"The model was trained on tables, and {found[0]} has no named columns to match with theirs. "
                "Give tables with the same columns."
            )
        data = assemble_like(*found, task, encoding)
        _require_same_widths(data, encoding)
        if labelled:
            data = replace(data, y=labels_of_arrays(*found, task, len(data.y)))
        if encoding.weighted and data.edges.weight is None:
            warn(f"The model was trained with edge weights, and {data.name} has none, so each edge counts as 1.")
    elif isinstance(encoding, ArraySchema):
        raise InputError(
            f"The model was trained on a matrix of {encoding.features:,} unnamed features, which columns of a table "
            "cannot be matched with. Give data in the format that it was trained on, an npz file, or a PyG Data."
        )
    else:
        data = _tables(source, options, encoding, keep)
    if keep and (isinstance(source, Dataset) or isinstance(encoding, ArraySchema)):
        raise InputError(f"Leave out --keep: {data.name} is not read from tables here, so it has no columns to copy.")
    y = data.y if labelled else np.full((len(data.y), len(task.target.names)), np.nan)
    edges = numbered_like(data.edges, encoding.edge_types, data.name)
    return replace(data, task=task, edges=edges, y=y, public_splits=(), split=None, missing=None)


def _read(source: Any, options: DataOptions) -> Dataset:
    if isinstance(source, Dataset):
        _allow_only(options, _FOR_ANY_SOURCE, "this data is already loaded")
        _refuse(options, ["directed"], "this data is already loaded")
        if options.task is not None and not _is_task_of(source, options.task):
            raise InputError(f"{source.name} is loaded as {source.task}. Give --task when it is first read.")
        if split_column(options.split) and options.split != source.split:
            raise InputError(f"{source.name} is already loaded. Give --split {options.split} when it is first read.")
        was_timed = (source.split or "").startswith("time:")
        data, is_resplit = source, options.split not in (None, source.split)
        if is_resplit and was_timed:
            data = replace(data, public_splits=())
        if is_resplit and data.links is not None and options.split != "public":
            data = replace(data, links=replace(data.links, withheld=None), public_splits=())
    elif found := _arrays(source, options, _FOR_ANY_SOURCE, None):
        name, arrays = found
        implied = "regression" if options.log_target and not (arrays.kind or arrays.classes) else None
        data = assemble(name, arrays, options.task or implied, options.directed)
        if by_column := split_column(options.split):
            (kind, column), splits = by_column, column_splits if data.links is None else link_splits
            values = column_splits.checked_array(data, kind, column, arrays.other(column))
            data = (splits.by_time if kind == "time" else splits.by_group)(data, values, column)
    else:
        data = _tables(source, options, None)
    if (known := _name(source)) and (metric := NAMED[known].metric) and not (options.task or options.target):
        data = replace(data, task=replace(data.task, metric=metric))
    return _on_log_scale(data) if options.log_target and not data.task.target.log_scale else data


def _is_task_of(data: Dataset, option: str) -> bool:
    if asks_for_links(option) or data.links is not None:
        return asks_for_links(option) and data.links is not None
    return parse_kind(option, data.task.level) == data.task.target.kind


def _name(source: Any) -> str | None:
    name = source.strip().casefold() if isinstance(source, str) else None
    return name if name in NAMED else None


def _arrays(
    source: Any, options: DataOptions, allowed: Collection[str], vocabulary: Vocabulary | None
) -> tuple[str, Arrays] | None:
    """The name and content of a source that is not made of tables."""
    if name := _name(source):
        if isinstance(entry := NAMED[name], NamedMolecules):
            return None
        _allow_only(options, allowed, f"{name} is not read from tables")
        return name, entry.read(vocabulary)
    found = None
    if pyg_objects.is_pyg(source):
        found = pyg_objects.read(source, _held_out_graphs(options))
        allowed = (*allowed, "val", "test")
    elif isinstance(source, str | os.PathLike):
        path = _existing(source)
        found = None if options.nodes or options.edges else detect.read(path, vocabulary)
    if found:
        _allow_only(options, allowed, f"{found[0]} is not read from tables")
    return found


def _held_out_graphs(options: DataOptions) -> dict[str, Any]:
    held_out = {}
    for part, given in (("val", options.val), ("test", options.test)):
        if isinstance(given, InMemory) and pyg_objects.is_pyg(given.value):
            held_out[part] = given.value
        elif given is not None:
            raise InputError(f"With PyG data, {part}= takes further graphs. Give the numbers of rows in split={{...}}.")
    return held_out


def _existing(source: str | os.PathLike[str]) -> Path:
    text = os.fspath(source)
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if text and os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        return path
    if isinstance(source, str) and not set(text) & set("./\\"):
        raise InputError(f"{unknown('data set', text, NAMED)} There is no file or folder of that name either.")
    raise InputError(f"There is no file or folder {text}.")


def _tables(source: Any, options: DataOptions, encoding: TableSchema | None, keep: Sequence[str] = ()) -> Dataset:
    from unsmooth.data.tables.reader import read  # It imports pyarrow, which the other sources do not need.

    if (name := _name(source)) and isinstance(entry := NAMED[name], NamedMolecules):
        _allow_only(options, ("target", "use", "features", *_FOR_ANY_SOURCE), f"the layout of {name} is known")
        options = replace(options, target=options.target or entry.targets) if encoding is None else options
        return replace(read(locate(entry.folder), options, encoding, keep), name=name)
    return read(source, options, encoding, keep)


def _on_log_scale(data: Dataset) -> Dataset:
    if data.task.target.kind != "regression":
        raise InputError(f"--log-target is for regression, and {data.name} is {data.task}.")
    if (lowest := np.nanmin(data.y)) <= 0:
        raise InputError(f"--log-target needs targets above 0, and {data.name} has {lowest:g}.")
    return replace(data, task=replace(data.task, target=replace(data.task.target, log_scale=True)))


def _allow_only(options: DataOptions, allowed: Collection[str], why: str) -> None:
    _refuse(options, [field.name for field in fields(options) if field.name not in allowed], why)


def _refuse(options: DataOptions, names: Collection[str], why: str) -> None:
    if given := [f"--{name.replace('_', '-')}" for name in names if getattr(options, name) != getattr(_DEFAULTS, name)]:
        raise InputError(f"Leave out {' and '.join(given)}: {why}.")


def _require_same_widths(data: Dataset, encoding: ArraySchema) -> None:
    for what, found, expected in (
        ("node features", data.x.shape[1], encoding.features),
        ("edge features", data.edges.num_features, encoding.edge_features),
    ):
        if found != expected:
            raise InputError(
                f"{data.name} has {found:,} {what}, and the model was trained on {expected:,}. "
                "Give data with the same features, in the same order."
            )
