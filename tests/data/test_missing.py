from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.edges import Edges
from unsmooth.data.missing import blank, parse_missing
from unsmooth.errors import InputError
from unsmooth.tasks.levels import GRAPH
from unsmooth.tasks.task import Task

SPLIT = Split(np.arange(10), np.arange(10, 30), np.arange(30, 50))
DATA = Dataset(
    name="toy",
    task=Task.of(level="node", kind="regression", targets=("y",), metric="rmse"),
    x=np.arange(1, 5001, dtype=np.float32).reshape(100, 50),
    edges=Edges(index=np.empty((2, 0), np.int64), num_nodes=0),
    y=np.where(np.arange(100) < 50, 1.0, np.nan)[:, None],
)


@pytest.mark.parametrize(
    ("missing", "eligible", "count"),
    [
        ("held-out:1.0", range(10, 50), 40),
        ("held-out:0.25", range(10, 50), 10),
        ("unlabelled:1", range(10, 100), 90),
        ("unlabelled:0.5", range(10, 100), 45),
        ("rows:0.3", range(100), 30),
        ("rows:1", range(100), 100),
    ],
)
def test_whole_rows(missing, eligible, count):
    blanked = blank(replace(DATA, missing=missing), SPLIT, 0)
    gone = np.flatnonzero(blanked.unknown)
    assert blanked.unknown.shape == (100, 1)
    assert len(gone) == count and set(gone) <= set(eligible)
    assert np.array_equal(blanked.x, DATA.x * ~blanked.unknown) and blanked.x.dtype == np.float32
    assert DATA.x.all()


def test_cells_follow_the_seed_and_add_to_the_unknown():
    data = replace(DATA, missing="cells:0.25")
    first, again, other = (blank(data, SPLIT, seed) for seed in (0, 0, 1))
    assert first.unknown.mean() == pytest.approx(0.25, abs=0.02)
    assert np.array_equal(first.x == 0, first.unknown)
    assert np.array_equal(first.x, again.x) and not np.array_equal(first.x, other.x)
    both = blank(replace(first, missing="held-out:1"), SPLIT, 0)
    assert np.array_equal(both.x == 0, both.unknown) and both.unknown[10:50].all()


@pytest.mark.parametrize("missing", ["cells:0.5", "rows:0.5"])
def test_sparse_stays_sparse_and_equals_dense(missing):
    data = replace(DATA, missing=missing, x=sparse.csr_array(DATA.x))
    blanked, dense = blank(data, SPLIT, 5), blank(replace(DATA, missing=missing), SPLIT, 5)
    assert np.array_equal(blanked.x.toarray(), dense.x)
    assert blanked.x.nnz == np.count_nonzero(dense.x) < data.x.nnz == 5000


def test_graph_tasks_blank_the_nodes_of_held_out_graphs():
    task = replace(DATA.task, level=GRAPH)
    data = replace(DATA, task=task, ptr=np.array([0, 10, 30, 60, 100]), y=np.ones((4, 1)), missing="held-out:1")
    blanked = blank(data, Split(np.array([0, 2]), np.array([1]), np.array([3])), 0)
    assert np.flatnonzero(blanked.unknown).tolist() == [*range(10, 30), *range(60, 100)]


def test_nothing_to_blank():
    assert blank(DATA, SPLIT, 0) is DATA
    assert blank(replace(DATA, missing="rows:0"), SPLIT, 0).unknown is None


@pytest.mark.parametrize(
    ("text", "spec"),
    [("Held_Out: 100%", "held-out:1.0"), ("unlabeled=.5", "unlabelled:0.5"), ("cell 0,25", "cells:0.25")],
)
def test_spellings(text, spec):
    assert parse_missing(text) == spec == parse_missing(spec)


@pytest.mark.parametrize(
    ("text", "message"),
    [("rows:50", "0 to 1"), ("rows:-0.1", "0 to 1"), ("rows", "0 to 1"), ("0.5", "give a mode"), ("cels:1", "'cells'")],
)
def test_bad_specs(text, message):
    with pytest.raises(InputError, match=message):
        parse_missing(text)
