"""Every kernel against its PyTorch twin in float64, and every twin against its formula written out densely."""

from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import random_edges
from torch.nn import functional

from unsmooth.csr import Pattern, Sparse
from unsmooth.graph import Graph
from unsmooth.index import offsets
from unsmooth.kernels.activation import activate
from unsmooth.kernels.aggregate import aggregate, aggregate_with_own, edge_dot
from unsmooth.kernels.attention import attend
from unsmooth.kernels.batchnorm import Standardisation, batch_norm
from unsmooth.kernels.contrast import negative_sum
from unsmooth.kernels.convolution import convolve
from unsmooth.kernels.diffusion import diffuse
from unsmooth.kernels.linear import add_linear, linear
from unsmooth.kernels.maximum import segment_max
from unsmooth.kernels.norm import layer_norm

quick = settings(max_examples=30, deadline=None, derandomize=True, database=None)
rows, widths = st.sampled_from([1, 2, 7, 50, 300]), st.sampled_from([1, 3, 8, 17, 32, 33, 64, 65, 130])
activations, rates = st.sampled_from(["none", "relu", "elu"]), st.sampled_from([0.0, 0.3])
all_activations = st.sampled_from(["none", "relu", "elu", "gelu"])
seeds = st.integers(0, 1000)


def directed(nodes, columns, seed):
    """A pattern with repeats, loops and empty rows, and weights for it."""
    random = np.random.default_rng(seed)
    count = random.integers(3 * nodes)
    pattern, _ = Pattern.of(random.integers(nodes, size=count), random.integers(columns, size=count), (nodes, columns))
    torch.manual_seed(seed)
    return pattern, torch.rand(count) + 0.1


def with_gradients(function, tensors, dtype):
    leaves = [tensor.detach().to(dtype).requires_grad_() for tensor in tensors]
    torch.manual_seed(0)
    out = function(*leaves)
    direction = torch.cos(torch.arange(out.numel())).view(out.shape).to(dtype)
    return [out, *torch.autograd.grad(out, leaves, direction)]


def assert_agrees(function, *tensors):
    """float32 takes the kernel, and float64 the twin."""
    ours, twins = (with_gradients(function, tensors, dtype) for dtype in (torch.float32, torch.float64))
    for got, wanted in zip(ours, twins, strict=True):
        torch.testing.assert_close(got.double(), wanted, rtol=1e-4, atol=1e-4)


@quick
@given(rows, widths, activations, rates, seeds)
def test_activate(rows, width, activation, rate, seed):
    torch.manual_seed(seed)
    assert_agrees(lambda x, b: activate(x, b, activation, rate), 3 * torch.randn(rows, width), torch.randn(width))


@quick
@given(st.sampled_from([0, 1, 7, 50, 300]), widths, widths, activations, rates, seeds)
def test_linear(rows, inputs, outputs, activation, rate, seed):
    torch.manual_seed(seed)
    tensors = torch.randn(inputs, rows).T, torch.randn(inputs, outputs) / inputs**0.5, torch.randn(outputs)
    assert_agrees(lambda x, w, b: linear(x, w, b, activation, rate), *tensors)
    assert_agrees(lambda h, x, w, b: add_linear(h, x, w, b, rate), torch.randn(rows, outputs), *tensors)


@quick
@given(rows, rows, widths, seeds)
def test_aggregate_with_own(rows, columns, width, seed):
    square, oblong = (Sparse(*directed(rows, count, seed)) for count in (rows, columns))
    x, epsilon = torch.randn(width, rows).T, torch.tensor(0.3)
    assert_agrees(lambda x, epsilon: aggregate_with_own(square, x, x, epsilon), x, epsilon)
    assert_agrees(partial(aggregate_with_own, oblong), torch.randn(columns, width), x, epsilon)


def assert_agrees_with_a_norm(function, learns, width, *tensors):
    """`function(norm, *tensors)` agrees also without gradients, and leaves the same running statistics."""
    running, left = torch.rand(2, width) + 0.5, []

    def normed(scale, shift, *tensors):
        left.append(running.to(scale.dtype, copy=True))
        return function(Standardisation(scale, shift, *left[-1], learns), *tensors)

    tensors = torch.randn(width), torch.randn(width), *tensors
    assert_agrees(normed, *tensors)
    assert_agrees_without_gradients(normed, *tensors)
    torch.testing.assert_close(left[0], left[1].float())
    assert torch.equal(left[0], running) != learns


@torch.no_grad()
def assert_agrees_without_gradients(function, *tensors):
    outputs = []
    for dtype in (torch.float32, torch.float64):
        torch.manual_seed(0)
        outputs.append(function(*(tensor.to(dtype) for tensor in tensors)).double())
    torch.testing.assert_close(*outputs, rtol=1e-4, atol=1e-4)


@quick
@given(st.sampled_from([7, 50, 601]), widths, all_activations, st.booleans(), seeds)
def test_batch_norm(rows, width, activation, learns, seed):
    torch.manual_seed(seed)
    x, skip = 3 * torch.randn(width, rows).T + 2, torch.randn(rows, width)
    assert_agrees_with_a_norm(lambda norm, x: batch_norm(x, norm, activation), learns, width, x)
    assert_agrees_with_a_norm(lambda norm, x, h: batch_norm(x, norm, activation, h), learns, width, x, skip)


def test_batch_norm_finds_a_small_variance_beside_a_large_mean():
    torch.manual_seed(0)
    x, norm = 1000 + torch.randn(5000, 3) / 10, Standardisation(*torch.ones(4, 3), True)
    torch.testing.assert_close(batch_norm(x, norm).std(0), torch.ones(3), atol=2e-3, rtol=0)


@settings(quick, max_examples=80)
@given(st.sampled_from([7, 50, 601]), widths, all_activations, rates, st.booleans(), st.data())
def test_convolve(rows, inputs, activation, rate, has_own, data):
    residual, outputs = data.draw(st.sampled_from([(True, inputs), (False, inputs), (False, inputs + 30)]))
    pattern, values = directed(rows, rows, data.draw(seeds))
    weights = torch.randn(1 + has_own, inputs, outputs) / inputs**0.5
    tensors = torch.randn(inputs, rows).T, torch.randn(outputs), *weights

    def layer(norm, x, bias, weight, own=None):
        return convolve(Sparse(pattern, values), x, weight, own, bias, rate, activation, norm, residual)

    if (learns := data.draw(st.sampled_from([None, False, True]))) is None:
        assert_agrees(partial(layer, None), *tensors)
        assert_agrees_without_gradients(partial(layer, None), *tensors)
    else:
        assert_agrees_with_a_norm(layer, learns, outputs, *tensors)


@quick
@given(st.sampled_from([0, 1, 7, 50, 300]), st.sampled_from([1, 8, 17, 64, 65, 130]), seeds)
def test_layer_norm(rows, width, seed):
    torch.manual_seed(seed)
    assert_agrees(layer_norm, 3 * torch.randn(width, rows).T + 5, torch.randn(width), torch.randn(width))


@quick
@given(rows, rows, widths, activations, seeds)
def test_aggregation_with_a_whole_matrix_to_add(rows, columns, width, activation, seed):
    pattern, values = directed(rows, columns, seed)
    tensors = values, torch.randn(columns, width), torch.randn(rows, width)
    assert_agrees(lambda v, x, b: aggregate(Sparse(pattern, v), x, b, activation), *tensors)


def test_linear_with_a_weight_for_blas():
    torch.manual_seed(0)
    assert_agrees(lambda x, w: linear(x, w, None, "elu", 0.5), torch.randn(5, 600), torch.randn(600, 500) / 25)


@quick
@given(rows, rows, widths, activations, rates, seeds)
def test_sparse_features_and_aggregation(rows, columns, width, activation, rate, seed):
    pattern, values = directed(rows, columns, seed)
    tensors = values, torch.randn(columns, width), torch.randn(width)
    assert_agrees(lambda v, w, b: linear(Sparse(pattern, v), w, b, activation, rate), *tensors)
    x = tensors[1].double()
    torch.testing.assert_close(aggregate(Sparse(pattern, values), x), Sparse(pattern, values.double()).to_dense() @ x)


@quick
@given(rows, widths, st.sampled_from([0, 0.2, 1]), activations, rates, seeds)
def test_diffuse(rows, width, alpha, activation, rate, seed):
    matrix, states = Sparse(*directed(rows, rows, seed)), torch.randn(2, rows, width)
    assert_agrees(lambda x, x0: diffuse(matrix, x, x0, alpha, rate), *states)
    weight = torch.randn(width, width) / width**0.5
    assert_agrees(lambda x, x0, w: diffuse(matrix, x, x0, alpha, rate, w, 0.3, activation), *states, weight)


@quick
@given(rows, widths, seeds)
def test_edge_dot(rows, width, seed):
    pattern, _ = directed(rows, 9, seed)
    assert_agrees(lambda a, b: edge_dot(pattern, a, b), torch.randn(rows, width), torch.randn(9, width))


@quick
@given(rows, st.sampled_from([1, 3, 8, 11]), st.sampled_from([1, 5, 8, 24, 72]), activations, rates, seeds)
def test_attend(rows, heads, channels, activation, rate, seed):
    matrix = Sparse(*directed(rows, rows, seed))
    tensors = torch.randn(rows, heads * channels), torch.randn(2, heads, channels) / 4, torch.randn(heads * channels)
    assert_agrees(lambda z, a, b: attend(matrix, z, a, b, activation, rate), *tensors)


@pytest.mark.parametrize("size", [1, 300])  # Logits of 300 overflow a softmax that is not shifted.
def test_attention_is_a_weighted_softmax(size, device):
    pattern, weights = directed(20, 20, 1)
    z, a, w = torch.randn(20, 2, 8), size * torch.randn(2, 2, 8), Sparse(pattern, weights).to_dense()
    logits = functional.leaky_relu((z * a[1]).sum(2).T[:, :, None] + (z * a[0]).sum(2).T[:, None], 0.2)
    wanted = torch.einsum("hij,jhc->ihc", (logits + w.log()).softmax(2).nan_to_num(), z).flatten(1)
    got = attend(Sparse(pattern, weights.to(device)), z.flatten(1).to(device), a.to(device))
    torch.testing.assert_close(got.cpu(), wanted, atol=1e-3, rtol=1e-3)


@quick
@given(st.lists(st.integers(1, 9), min_size=1, max_size=9), widths, seeds)
def test_segment_max_with_ties(sizes, width, seed):
    torch.manual_seed(seed)
    members, x = Pattern(offsets(np.array(sizes)), np.arange(sum(sizes)), sum(sizes)), torch.randn(sum(sizes), width)
    assert_agrees(lambda x: segment_max(members, x), x.round())
    assert torch.equal(segment_max(members, x), torch.stack([part.amax(0) for part in x.split(sizes)]))


@settings(quick, max_examples=15)
@given(st.sampled_from([(1,), (9, 1, 100), (620,)]), widths, st.booleans(), st.booleans(), seeds)
def test_negative_sum(sizes, width, topology, sampled, seed):
    torch.manual_seed(seed)
    ptr = offsets(np.array(sizes))
    edges = np.hstack([random_edges(size, 0.05, seed) + start for size, start in zip(sizes, ptr, strict=False)])
    pattern, chosen = Graph.from_edges(edges, ptr[-1]).adjacency.pattern, np.arange(0, ptr[-1], 3) if sampled else None
    u = functional.normalize(torch.randn(ptr[-1], width))
    assert_agrees(lambda u: negative_sum(pattern, ptr, u, 0.5, topology, chosen) / 100, u)


def test_dropout_keeps_its_rate_and_its_masks_are_unrelated():
    torch.manual_seed(0)
    first, second = (activate(torch.ones(2000, 64), dropout=0.3) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert (first == 0).float().mean() == pytest.approx(0.3, abs=0.005)
    for other in (second, first.roll(1, 0), first.roll(1, 1)):
        assert abs(np.corrcoef(first.flatten(), other.flatten())[0, 1]) < 0.01


def test_elu_is_exact_on_a_vanishing_signal():
    x = -torch.logspace(-30, 2, 200)[None]
    torch.testing.assert_close(activate(x, None, "elu"), torch.expm1(x), rtol=1e-6, atol=0)


@pytest.mark.parametrize("activation", ["relu", "elu"])
def test_nan_is_never_hidden(activation):
    x = torch.tensor([[1.0], [torch.nan], [2.0]])
    assert activate(x, None, activation)[1].isnan()
    assert segment_max(Pattern(np.array([0, 3]), np.arange(3), 3), x).isnan()


def test_an_incoming_gradient_may_have_stride_0_and_is_not_written_to():
    x, grad = torch.randn(5, 4, requires_grad=True), torch.ones(1, 1)
    activate(x, None, "relu").backward(grad.expand(5, 4))
    assert torch.equal(x.grad, (x > 0).float())
    assert grad == 1


def test_a_matrix_of_the_wrong_height_never_reaches_a_kernel():
    matrix = Sparse(*directed(10, 10, 1))
    for call in (lambda x: aggregate(matrix, x), lambda x: attend(matrix, x, torch.ones(2, 1, 8))):
        with pytest.raises(ValueError, match="10 rows"):
            call(torch.ones(9, 8))


def test_a_second_derivative_is_refused_rather_than_wrong():
    x = torch.randn(3, 2, requires_grad=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.functional.jvp(lambda x: activate(x, None, "elu"), x, x)
    assert torch.autograd.gradgradcheck(lambda x: activate(x, None, "elu"), x.double())
