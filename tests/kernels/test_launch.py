import os
import subprocess
import sys

import pytest

RELU = """
import torch
from unsmooth.kernels.activation import activate
assert activate(torch.tensor([[-1.0, 2.0]]), None, "relu").tolist() == [[0, 2]]
"""

THREADS = """
import numba, torch, unsmooth
from samples import node_data
data, weights = node_data(nodes=1200), []
for threads in (1, 2):
    torch.set_num_threads(threads)
    result = unsmooth.train(data, method="dsgnn+tgcl", backbone="gat", epochs=2, progress=False)
    assert torch.get_num_threads() == threads
    weights.append(torch.cat([p.flatten() for p in result.model.stacks[0].parameters()]))
assert numba.threading_layer() in ("omp", "tbb")
torch.testing.assert_close(*weights, atol=1e-4, rtol=0)
"""


def python(code, **environment):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_kernels_compile_once_with_a_message_and_outside_the_package(tmp_path):
    assert "Compiling kernels" in python(RELU, UNSMOOTH_CACHE=str(tmp_path))
    stamps = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.nbc")}
    assert stamps
    assert python(RELU, UNSMOOTH_CACHE=str(tmp_path)) == ""
    assert stamps == {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.nbc")}


def test_kernels_run_where_nothing_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert "Set UNSMOOTH_CACHE" in python(RELU, UNSMOOTH_CACHE=str(tmp_path / "file" / "cache"))


@pytest.mark.skipif(sys.platform != "linux", reason="kernels use threads only on Linux")
def test_threads_change_neither_the_result_nor_pytorchs_count():
    python(THREADS, NUMBA_NUM_THREADS="3", GOMP_SPINCOUNT="0")


def test_importing_changes_no_process_wide_state_and_help_needs_no_torch():
    python("""
import sys
from unsmooth.cli.main import main
main(["train", "--help"])
assert not {"torch", "numpy"} & set(sys.modules)

import numba, pandas, scipy.sparse, sklearn, torch, torch_geometric, unsmooth
def state():
    denormal = float(torch.tensor(1e-40) * 1)
    return torch.get_num_threads(), torch.get_rng_state().tolist(), numba.config.CACHE_DIR, denormal
before = state()
for name in unsmooth.__all__:
    getattr(unsmooth, name)
unsmooth.nn.GCNConv
assert state() == before
""")
