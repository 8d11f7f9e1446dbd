"""Any damage gives a sound data set or an `InputError`."""

import os

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse

from unsmooth.data.dispatch import load
from unsmooth.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore", "error::RuntimeWarning")
quickly = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 60)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
WORDS = [b"-1", b"0", b"nan", b"1e999", b"9" * 30, b"\n", b",", b"\t", b"\x00", b"\xff\xff\xff\x7f"]
KEYS = ["x", "y", "edges", "edge_index", "edge_weight", "edge_attr", "train_mask", "val_masks", "class_names"]
SHAPES = st.sampled_from([(), (0,), (2,), (3,), (6,), (7,), (11,), (6, 0), (6, 2), (2, 3), (1, 6), (6, 1, 1)])


def check(path):
    try:
        data = load(path)
    except InputError:
        return
    assert data.x.dtype == np.float32 and np.isfinite(data.x.data if sparse.issparse(data.x) else data.x).all()
    assert ((data.edges.undirected.index >= 0) & (data.edges.undirected.index < data.num_nodes)).all()
    assert data.y.shape == (data.num_nodes if data.ptr is None else len(data.ptr) - 1, len(data.task.target.names))


@pytest.fixture(params=["planetoid", "tu", "geom_gcn", "npz"])
def folder(request):
    return request.getfixturevalue(request.param)


@quickly
@given(draw=st.data(), new=st.binary(max_size=4) | st.sampled_from(WORDS), cut=st.sampled_from([0, 1, 1, 4, 10**6]))
def test_damaged_bytes(folder, draw, new, cut):
    file = draw.draw(st.sampled_from(sorted(folder.iterdir())))
    whole = file.read_bytes()
    start = draw.draw(st.integers(0, len(whole)))
    file.write_bytes(whole[:start] + new + whole[start + cut :])
    try:
        check(folder)
    finally:
        file.write_bytes(whole)


@quickly
@given(draw=st.data())
def test_any_arrays_in_an_npz(tmp_path, csr_parts, draw):
    small = arrays.arrays(np.int64, SHAPES, elements=st.integers(-1, 6))
    values = small | arrays.arrays(arrays.scalar_dtypes() | arrays.unicode_string_dtypes(max_len=2), SHAPES)
    changes = draw.draw(st.dictionaries(st.sampled_from([*csr_parts, *KEYS]), values, min_size=1, max_size=2))
    np.savez(tmp_path / "any.npz", **csr_parts | changes)
    check(tmp_path / "any.npz")
