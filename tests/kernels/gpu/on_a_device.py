"""The Triton kernels against the twins on the CPU, in float64. `test_triton.py` runs this in a process of its own.

With TRITON_INTERPRET=1 the kernels run in Triton's interpreter, and otherwise on the GPU.
"""

import os
import sys

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from samples import graph_data, node_data, random_edges
from torch.utils.checkpoint import checkpoint

import unsmooth
from unsmooth.csr import Pattern, Sparse
from unsmooth.graph import Graph
from unsmooth.index import offsets
from unsmooth.kernels import gpu
from unsmooth.kernels.aggregate import aggregate, edge_dot
from unsmooth.kernels.attention import attend
from unsmooth.kernels.contrast import negative_sum
from unsmooth.kernels.diffusion import diffuse
from unsmooth.kernels.gpu import aggregate as products
from unsmooth.kernels.gpu import check, contrast
from unsmooth.kernels.gpu.launch import transposed
from unsmooth.kernels.launch import reference

CPU = torch.device("cpu")
DEVICE = CPU if os.environ.get("TRITON_INTERPRET") == "1" else torch.device("cuda")
SCALE = 1 if DEVICE == CPU else 60  # A race shows only among many programs.
RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def switched_on(monkeypatch):
    monkeypatch.setenv(gpu.SWITCH, "1")


@pytest.fixture
def first_use(monkeypatch):
    """Forget for one test what has been checked and said."""
    for name in ("_checked", "_say"):
        monkeypatch.setattr(gpu, name, gpu.cache(getattr(gpu, name).__wrapped__))


def normal(*shape):
    return RANDOM.normal(size=shape)


def directed(rows, columns, edges):
    """A pattern with repeats and loops, whose first row and column are crowded and whose last are empty."""
    ends = [RANDOM.integers(size - 1, size=edges) * (RANDOM.random(edges) < 0.5) for size in (rows, columns)]
    return Pattern.of(*ends, (rows, columns))[0], RANDOM.uniform(0.1, 1, edges)


def kernels_behind(tensor):
    steps, found = [tensor.grad_fn], set()
    while steps:
        if (step := steps.pop()) is not None:
            found.add(getattr(step, "_forward_cls", type(None)).__module__)
            steps += [following for following, _ in step.next_functions]
    return {module for module in found if module.startswith("unsmooth.kernels.gpu")}


def assert_agrees(function, *arrays, tolerance=1e-4):
    def on_kernels(*tensors):
        out = function(*tensors)
        assert kernels_behind(out)
        return out

    ours = check.with_gradients(on_kernels, arrays, DEVICE, torch.float32)
    with reference():
        twins = check.with_gradients(function, arrays, CPU, torch.float64)
    for got, wanted in zip(ours, twins, strict=True):
        bound = tolerance * np.abs(wanted.numpy()).max(initial=1)
        torch.testing.assert_close(got.cpu().double(), wanted, rtol=0, atol=bound)


def test_the_first_use_passes_inside_a_checkpoint_and_draws_no_random_number(first_use, capsys):
    pattern, values = directed(3, 3, 4)
    matrix, state = Sparse(pattern, torch.tensor(values).float().to(DEVICE)), torch.get_rng_state()
    x = torch.ones(3, 2, device=DEVICE, requires_grad=True)
    out = checkpoint(aggregate, matrix, x, use_reentrant=False)
    assert capsys.readouterr().err == ""
    assert kernels_behind(out)
    out.sum().backward()
    torch.testing.assert_close(x.grad[:, 0], matrix.to_dense().sum(0))
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("width", "activation", "edges", "whole_addend"),
    [(1, "elu", 90, False), (7, "gelu", 9, True), (133, "relu", 30, True), (16, "none", 0, False)],
)
def test_aggregate(width, activation, edges, whole_addend):
    pattern, values = directed(rows := 4 * SCALE, columns := 3 * SCALE, edges * SCALE)
    arrays = values, normal(width, columns), normal(width, rows) if whole_addend else normal(width)
    assert_agrees(lambda v, x, b: aggregate(Sparse(pattern, v), x.T, b.t(), activation), *arrays)


def test_edge_dot_and_diffuse():
    pattern, values = directed(nodes := 3 * SCALE, nodes, 11 * SCALE)
    assert_agrees(lambda a, b: edge_dot(pattern, a, b), normal(nodes, 131), normal(nodes, 131))
    arrays = values, normal(nodes, 5), normal(nodes, 5), normal(5, 5)
    assert_agrees(lambda v, x, x0, w: diffuse(Sparse(pattern, v), x, x0, 0.2, 0.0, w, 0.3, "relu"), *arrays)


@pytest.mark.parametrize(
    ("heads", "channels", "activation", "rate", "edges", "size"),
    [
        (8, 8, "relu", 0.6, 40, 0.3),
        (1, 1, "none", 0.0, 9, 1),
        (3, 37, "gelu", 0.3, 20, 0.1),  # Two programs share a node.
        (1, 260, "elu", 0.0, 9, 0.1),
        (2, 3, "none", 0.0, 80, 100),  # These logits overflow a softmax that is not shifted.
        (2, 3, "elu", 0.3, 0, 1),
    ],
)
def test_attend(heads, channels, activation, rate, edges, size):
    pattern, weights = directed(nodes := 3 * SCALE, nodes, edges * SCALE)

    def function(z, attention, bias):
        return attend(Sparse(pattern, torch.tensor(weights).to(z)), z, attention, bias, activation, rate)

    arrays = normal(nodes, heads * channels), size * normal(2, heads, channels), normal(heads * channels)
    assert_agrees(function, *arrays, tolerance=1e-4 if size < 10 else 1e-2)


@pytest.mark.parametrize(
    ("sizes", "width", "topology", "sampled"),
    [((1,), 3, True, False), ((9, 1, 70, 55), 17, True, False), ((70, 30), 1, True, True), ((66,), 50, False, False)],
)
def test_negative_sum_over_several_panels(sizes, width, topology, sampled, monkeypatch):
    monkeypatch.setattr(contrast, "_BUDGET", 1)
    ptr = offsets(np.array(sizes))
    edges = np.hstack([random_edges(size, 0.05) + start for size, start in zip(sizes, ptr, strict=False)])
    pattern = Graph.from_edges(edges, ptr[-1]).adjacency.pattern
    chosen = np.flatnonzero(np.arange(ptr[-1]) % 4) if sampled else None
    u = normal(ptr[-1], width)
    u /= np.linalg.norm(u, axis=1, keepdims=True)
    assert_agrees(lambda u: negative_sum(pattern, ptr, u, 0.5, topology, chosen), u, tolerance=1e-5)


def test_an_incoming_gradient_may_have_stride_0_and_is_not_written_to():
    pattern = Graph.from_edges(np.array([[0, 1], [1, 0]]), 3).adjacency.pattern

    def gradient(function):
        x, grad = torch.arange(6.0, device=DEVICE).view(3, 2).cos().requires_grad_(), torch.ones((), device=DEVICE)
        (out := function(Sparse(pattern, x.new_ones(2)), x)).backward(grad.expand_as(out))
        assert grad == 1
        return x.grad

    for function in (
        aggregate,
        lambda matrix, x: edge_dot(pattern, x, x),
        lambda matrix, x: attend(matrix, x, x.new_ones(2, 1, 2)),
        lambda matrix, x: negative_sum(pattern, np.array([0, 3]), x, 0.5, True),
    ):
        with reference():
            wanted = gradient(function)
        torch.testing.assert_close(gradient(function), wanted, rtol=1e-4, atol=1e-5)


def test_elu_is_exact_on_a_vanishing_signal_and_no_activation_hides_nan():
    x = -torch.logspace(-30, 2, 100, device=DEVICE)[None]
    identity = Sparse(Pattern(np.arange(2), np.zeros(1), 1), x.new_ones(1))
    torch.testing.assert_close(aggregate(identity, x, None, "elu"), torch.expm1(x), rtol=2e-6, atol=0)
    for activation in ("relu", "elu"):
        assert aggregate(identity, x * torch.nan, None, activation).isnan().all()


@pytest.mark.parametrize(
    ("data", "backbone"), [(node_data(nodes=9), "gat"), (graph_data(graphs=4), "gin")], ids=["nodes", "graphs"]
)
def test_a_model_trains_as_on_the_twins_and_its_record_says_so(data, backbone, monkeypatch):
    def train():
        small = {"depth": 1, "width": 8, "epochs": 2, "dropout": 0.0, "optimizer": "sgd", "lr": 0.1}
        return unsmooth.train(data, method="tgcl", backbone=backbone, device=DEVICE, progress=False, **small)

    ours = train()
    monkeypatch.delenv(gpu.SWITCH)
    with reference():
        twins = train()
    assert (ours.kernels, twins.kernels) == ("triton", "reference")
    assert ours.key != twins.key
    assert ours.history["train_loss"] == pytest.approx(twins.history["train_loss"], rel=1e-4)


@triton.jit
def without_activation(x, code):
    return x


@triton.jit
def not_compilable(x, code):
    return x + tl.arange(0, 3)


def transposed_without_its_values(pattern, device):
    indptr, indices, order = transposed(pattern, device)
    return indptr, indices, order.flip(0)


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (without_activation, "the result of aggregate is off by"),
        (not_compilable, "power of 2"),
        ("transpose", "a gradient of aggregate is off by"),
        ("import", "Triton is not installed"),
    ],
    ids=["wrong result", "error", "wrong gradient", "no triton"],
)
def test_after_a_failed_check_the_twins_run_and_one_message_says_why(broken, cause, first_use, monkeypatch, capsys):
    if broken == "import":
        monkeypatch.setitem(sys.modules, "triton", None)
        for name in ("check", "operations", "aggregate"):
            monkeypatch.delitem(sys.modules, f"{gpu.__name__}.{name}")
            monkeypatch.delattr(gpu, name)
    elif broken == "transpose":
        monkeypatch.setattr(products, "transposed", transposed_without_its_values)
    else:
        monkeypatch.setattr(products, "activated", broken)
        monkeypatch.setattr(products, "_aggregate", triton.jit(products._aggregate.fn))
    pattern, values = directed(4, 4, 9)
    matrix, x = Sparse(pattern, torch.tensor(values).float().to(DEVICE)), torch.randn(4, 3, device=DEVICE)
    monkeypatch.setattr("unsmooth.kernels.aggregate.fused", lambda *tensors: False)  # As on a GPU.
    for _ in range(2):
        out = aggregate(matrix, x.requires_grad_(), None, "relu")
        torch.testing.assert_close(out, (matrix.to_dense() @ x).relu())
        assert not kernels_behind(out)
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert "plain PyTorch runs" in message
    assert not gpu.run_on(DEVICE)


def test_another_dtype_gets_the_twins_and_a_message(capsys):
    pattern, values = directed(4, 4, 9)
    x = torch.ones(4, 3, dtype=torch.float64, device=DEVICE, requires_grad=True)
    assert not kernels_behind(aggregate(Sparse(pattern, torch.tensor(values, device=DEVICE)), x))
    assert "not float32" in capsys.readouterr().err
