"""Predictions in parts. Molecules are read and predicted a chunk at a time, on a process for each core."""

import math
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from multiprocessing import current_process
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pandas as pd
import psutil
import torch

from unsmooth import memory, progress
from unsmooth.data.dataset import Dataset
from unsmooth.data.options import DataOptions
from unsmooth.data.schema import TableSchema
from unsmooth.data.tables import chunks
from unsmooth.data.tables.columns import Table
from unsmooth.data.tables.pairs import read_pairs
from unsmooth.errors import InputError, warn
from unsmooth.folder import Folder
from unsmooth.machine import cpu_count
from unsmooth.models.chunk_warnings import ChunkWarnings, recorded
from unsmooth.models.explanation import explanation
from unsmooth.models.link_predictions import scored_pairs, suggested_links
from unsmooth.models.model import Model
from unsmooth.models.pickling import dumps, loads
from unsmooth.models.predictions import embedding_table, prediction_table, to_csv
from unsmooth.training.process import tune

_LEAST_CHUNKS_FOR_WORKERS = 4  # A worker takes as long to start as a few chunks take.
_WORKER_BYTES = 700_000_000
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
_NOTABLE_SHARE = 0.25


@dataclass(frozen=True, kw_only=True)
class Request:
    """What is wanted for each row, and how to read the rows."""

    options: DataOptions
    predictions: bool = True
    embeddings: bool = False
    explain: bool = False
    keep: tuple[str, ...] = ()
    pairs: Any = None
    top: int | None = None


@dataclass(frozen=True, kw_only=True)
class Part:
    """The tables of some consecutive input rows.

    Attributes:
        tables: The predictions and then the embeddings, as far as they were requested.
        skipped: How many of its `rows` have no prediction, and `unlike` how many are unlike the training data.
    """

    tables: list[pd.DataFrame]
    rows: int
    skipped: int
    unlike: int
    warnings: tuple[Warning, ...] = ()


def predict_whole(model: Model, source: Any, request: Request, workers: int | None = None) -> pd.DataFrame:
    """The first table of the request, for all rows. A list or a Series holds SMILES."""
    index = None
    if _takes_molecules(model):
        if isinstance(source, pd.Series | pd.Index | np.ndarray | list | tuple):
            source = _frame_of_smiles(source)
        index = source.index if isinstance(source, pd.DataFrame) else None
    parts = predict_in_parts(model, source, request, workers)
    table = pd.concat([part.tables[0] for part in parts], ignore_index=True).infer_objects()
    if index is None:
        return table
    repeated = [name for name in index.names if name in table.columns[1:] and name not in source.columns]
    return table.drop(columns=repeated).set_axis(index)


def predict_to_files(
    model: Model, source: Any, request: Request, files: Sequence[Path], workers: int | None = None
) -> tuple[int, int]:
    """Write each table of the request to its CSV file, and return how many rows there were and were skipped.

    The parts are gathered in files without a name, so that however the process ends, no partial file is left.
    """
    rows = skipped = 0
    with ExitStack() as stack:
        folders = [Folder(file.parent) for file in files]
        for folder, file in zip(folders, files, strict=True):
            folder.claim(file.name)
        drafts = [stack.enter_context(TemporaryFile(dir=folder.path)) for folder in folders]
        for part in stack.enter_context(closing(predict_in_parts(model, source, request, workers))):
            for draft, table in zip(drafts, part.tables, strict=True):
                draft.write(to_csv(table, header=not rows).encode())
            rows, skipped = rows + part.rows, skipped + part.skipped
        for folder, file, draft in zip(folders, files, drafts, strict=True):
            with folder.lock():
                folder.write(file.name, draft)
    return rows, skipped


def _takes_molecules(model: Model) -> bool:
    return isinstance(model.encoding, TableSchema) and model.encoding.input == "molecules"


def _frame_of_smiles(smiles: Any) -> pd.DataFrame:
    for cell in smiles:
        if not (isinstance(cell, str) or pd.isna(cell) is True):
            raise InputError(f"A list of molecules holds SMILES as text, and not values of type {type(cell).__name__}.")
    return pd.DataFrame({"smiles": list(smiles)}, smiles.index if isinstance(smiles, pd.Series) else None)


def predict_in_parts(
    model: Model, source: Any, request: Request, workers: int | None = None
) -> Generator[Part, None, None]:
    """The parts in the order of the input. Anything but a table of molecules is one part."""
    if workers is not None and workers < 1:
        raise InputError(f"--workers is at least 1, not {workers}.")
    predicted = unlike = 0
    with closing(_parts(model, source, request, workers)) as parts:
        for part in parts:
            predicted, unlike = predicted + part.rows - part.skipped, unlike + part.unlike
            yield part
    if not predicted and _takes_molecules(model):
        raise InputError("No row has a valid SMILES. Name the column with --smiles-column.")
    if model.reference and unlike > _NOTABLE_SHARE * predicted:
        warn(
            f"{unlike:,} of {predicted:,} rows are unlike the training data: their similarity is below "
            f"{model.reference.unlike_below}. Trust their predictions less."
        )


def _parts(model: Model, source: Any, request: Request, workers: int | None) -> Generator[Part, None, None]:
    if model.task.level.name == "link":
        yield _predict_links(model, source, request)
        return
    if request.pairs is not None or request.top is not None:
        raise InputError(f"--pairs and --top are for a model that predicts links, and this one is for {model.task}.")
    said, found = ChunkWarnings(), None
    if isinstance(model.encoding, TableSchema) and _takes_molecules(model):
        with said.collected():
            found = chunks.open_chunks(source, request.options, model.encoding)
    if found is None:
        yield _predict(model, model.read(source, request.options, request.keep), request)
        return
    request, tables = replace(request, options=found.options), said.of_each(found.tables)
    if found.rows <= chunks.CHUNK_ROWS:
        yield _predict(model, model.read(next(tables), request.options, request.keep), request)
        return
    chunk_count, done = math.ceil(found.rows / chunks.CHUNK_ROWS), 0
    count = _worker_count(workers, chunk_count)
    parts = _on_workers(model, request, tables, count) if count > 1 else (_chunk(model, request, t) for t in tables)
    with closing(parts), progress.bar("Predicting chunks", chunk_count) as advance:
        for part in parts:
            said.say(part.warnings)
            done += part.rows
            advance(f"{done:,} molecules")
            yield part
    said.conclude()


def _predict(model: Model, data: Dataset, request: Request) -> Part:
    tables, unlike = [], 0
    if request.predictions:
        further = model.similarity(data)
        if model.reference:
            unlike = int((further["similarity"] < model.reference.unlike_below).sum())
        further |= explanation(model, data) if request.explain else {}
        tables.append(prediction_table(data, model.columns(data), further))
    if request.embeddings:
        tables.append(embedding_table(data, model.embeddings(data)))
    return Part(
        tables=tables, rows=len(tables[0]), skipped=len(data.listing.reasons if data.listing else ()), unlike=unlike
    )


def _predict_links(model: Model, source: Any, request: Request) -> Part:
    if request.predictions and (request.pairs is None) == (request.top is None):
        raise InputError("This model predicts links. Give either --pairs FILE to score some, or --top K to find some.")
    if request.explain:
        raise InputError("--explain is for models of nodes or graphs, and this one predicts links.")
    if request.keep and request.pairs is None:
        raise InputError("For a link model, --keep copies columns of --pairs, so it needs that option.")
    data, tables, skipped = model.read(source, request.options), [], 0
    if request.pairs is not None:
        tables.append(scored_pairs(model, data, read_pairs(request.pairs, data, request.options, request.keep)))
        skipped = int((tables[0]["reason"] != "").sum())
    elif request.top is not None:
        tables.append(suggested_links(model, data, request.top))
    if request.embeddings:
        tables.append(embedding_table(data, model.embeddings(data)))
    return Part(tables=tables, rows=len(tables[0]), skipped=skipped, unlike=0)


def _chunk(model: Model, request: Request, table: Table) -> Part:
    assert request.options.smiles_column is not None
    with recorded() as caught:
        readable = chunks.with_a_molecule(table, request.options.smiles_column)
        part = _predict(model, model.read(readable, request.options, request.keep), request)
    tables, unlike = [each[: table.rows] for each in part.tables], part.unlike if readable is table else 0
    return Part(tables=tables, rows=table.rows, skipped=part.skipped, unlike=unlike, warnings=tuple(caught))


def _worker_count(wanted: int | None, chunk_count: int) -> int:
    """A GPU is fed by the one process that has opened it."""
    if wanted is not None:
        return min(wanted, chunk_count)
    if chunk_count < _LEAST_CHUNKS_FOR_WORKERS or torch.cuda.is_initialized() or current_process().daemon:
        return 1
    return min(cpu_count(), chunk_count, memory.available() // _WORKER_BYTES)


def _on_workers(model: Model, request: Request, tables: Iterator[Table], count: int) -> Generator[Part, None, None]:
    """Only two chunks for each worker are under way at any time, so memory does not grow with the input."""
    import loky

    pool = loky.ProcessPoolExecutor(
        count, initializer=_start_worker, initargs=(dumps(model), request, os.getpid()), env=_ONE_THREAD
    )
    pending: deque[Future[Part]] = deque()
    try:
        for table in tables:
            pending.append(pool.submit(_chunk_in_worker, table))
            if len(pending) >= 2 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except loky.BrokenProcessPool as error:
        raise OSError("A worker died. If memory ran out, try fewer --workers.") from error
    finally:
        pool.shutdown(kill_workers=True)


_job: tuple[Model, Request]


def _start_worker(model: bytes, request: Request, parent: int) -> None:
    """The parent handles Ctrl-C, and a worker ends as soon as its parent does."""
    global _job
    _job = loads(model), request
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    tune(1)


def _exit_with(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):
        psutil.Process(parent).wait()
    os._exit(1)


def _chunk_in_worker(table: Table) -> Part:
    return _chunk(*_job, table)
