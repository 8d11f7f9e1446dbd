"""Features removed on purpose, to see how well a model does without them."""

import re
from dataclasses import replace

import numpy as np
from scipy import sparse

from unsmooth.data.dataset import Dataset, Features, Removal, Split
from unsmooth.errors import InputError, unknown
from unsmooth.features.blocks import to_dense
from unsmooth.memory import check_memory

MODES = ("held-out", "unlabelled", "rows", "cells")
_SPELLINGS = {"heldout": "held-out", "unlabeled": "unlabelled", "row": "rows", "cell": "cells"}
_STREAM = 2  # Splits draw from streams 0 and 1 of the same seed.


def parse_missing(text: str) -> str:
    """One spelling for each mode, so that `rows:50%` and `rows:0.5` are the same run."""
    mode, share = _parse(text)
    return f"{mode}:{share}"


def blank(data: Dataset, split: Split, seed: int) -> Dataset:
    """`data` with the features that `data.missing` names set to 0 and marked as unknown.

    The modes `held-out` (validation and test), `unlabelled` (outside training) and `rows` (any) blank the share P of
    those nodes, rounded. For graph tasks they are the nodes of those graphs. `cells` blanks each cell with chance P.
    """
    if data.missing is None:
        return data
    mode, share = _parse(data.missing)
    stream, nodes = (seed % 2**64, _STREAM), None
    if mode != "cells":
        candidates, nodes = _candidates(data, split, mode), np.zeros(data.num_nodes, bool)
        nodes[np.random.default_rng(stream).choice(candidates, round(share * len(candidates)), replace=False)] = True
    removal = Removal(nodes=nodes, share=share, seed=stream)
    gone = removal.mask(*data.x.shape)
    if not gone.any():
        return data
    unknown_cells = gone
    if data.unknown is not None:
        check_memory(2 * data.num_nodes * data.unknown.shape[1], "Marking the cells of --missing")
        unknown_cells = gone | to_dense(data.unknown)
    return replace(data, x=_zeroed(data.x, gone), unknown=unknown_cells, removal=removal)


def _parse(text: str) -> tuple[str, float]:
    form = re.fullmatch(r"([a-z][a-z_ -]*?)[\s:=]*(-?[\d.,][\d.,e-]*)?\s*(%?)", str(text).strip().casefold())
    if form is None:
        raise InputError(f"--missing {text}: give a mode ({', '.join(MODES)}) and a share, as in rows:0.5.")
    word = re.sub(r"[_ -]", "", form[1])
    if (mode := _SPELLINGS.get(word, word)) not in MODES:
        raise unknown("--missing mode", form[1], MODES)
    try:
        share = float((form[2] or "").replace(",", ".")) / (100 if form[3] else 1)
    except ValueError:
        share = np.nan
    if not 0 <= share <= 1:
        raise InputError(f"--missing {text}: give a share from 0 to 1, as in {mode}:0.5 or {mode}:50%.")
    return mode, round(share, 12)


def _candidates(data: Dataset, split: Split, mode: str) -> np.ndarray:
    if data.links is not None:
        if mode != "rows":
            raise InputError(f"--missing {mode} is for labelled nodes or graphs. For links, use rows:P or cells:P.")
        return np.arange(data.num_nodes)
    eligible = np.full(len(data.y), mode != "held-out")
    eligible[split.val] = eligible[split.test] = True
    eligible[split.train] = mode == "rows"
    return data.task.level.nodes_of(data, np.flatnonzero(eligible))


def _zeroed(x: Features, gone: np.ndarray) -> Features:
    if not isinstance(x, sparse.csr_array):
        return np.where(gone, np.float32(0), x)
    x = x.copy()
    rows = np.repeat(np.arange(x.shape[0]), np.diff(x.indptr))
    x.data[np.broadcast_to(gone, x.shape)[rows, x.indices]] = 0
    x.eliminate_zeros()
    return x
