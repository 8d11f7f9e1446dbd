"""The contract that every remedy keeps, for the author of a new one to run in their own tests."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from unsmooth.api.train import train
from unsmooth.data.dataset import Dataset, Listing, Split
from unsmooth.data.edges import Edges
from unsmooth.data.schema import ArraySchema
from unsmooth.errors import InputError
from unsmooth.models.loading import load_model
from unsmooth.models.model import Model
from unsmooth.models.registry import assemble, resolve
from unsmooth.remedies import REMEDIES, Remedy
from unsmooth.tasks.task import Task

__all__ = ["check_remedy"]
_SMALL = {"depth": 4, "width": 16, "epochs": 3, "batch_size": 7}  # The last batch of 15 graphs holds one.


def check_remedy(remedy: type[Remedy] | str, backbone: str = "gcn", **settings: Any) -> None:
    """Train tiny models with a registered remedy, and raise an `AssertionError` that names the rule that it breaks.

    It tries a node task and a graph task, but for one that the remedy's `objection` rules out.

    Args:
        remedy: Its class, or a method such as `"mine+dsgnn"`.
        settings: Further settings for each training.
    """
    if not isinstance(remedy, str) and REMEDIES.get(getattr(remedy, "name", "")) is not remedy:
        raise InputError(f"{remedy!r} is not registered. Put @unsmooth.register above it.")
    method, settings, objections = remedy if isinstance(remedy, str) else remedy.name, _SMALL | settings, []
    for data in (_sample("node"), _sample("graph")):
        try:
            learner = resolve(data, method, backbone, settings)
        except InputError as objection:
            objections.append(objection)
            continue
        as_text = {name: str(value) for name, value in learner.flat().items()}
        _require(assemble(method, backbone, as_text) == learner, "Its settings must survive being written as text.")
        _check_on(data, method, backbone, settings)
    if len(objections) == 2:
        raise objections[0]


def _check_on(data: Dataset, method: str, backbone: str, settings: dict[str, Any]) -> None:
    def trained(data: Dataset = data, **changes: Any) -> Model:
        with_gaps = replace(data, missing="cells:0.2")
        result = train(with_gaps, method=method, backbone=backbone, settings=settings | changes, progress=False)
        _require(result.model is not None, f"Its loss and its gradients must be finite, on {data.name}.")
        assert result.model is not None
        return result.model

    model, y = trained(recompute=False), data.y.copy()
    y[data.public_splits[0].test] = 0
    outputs = model.outputs(data)
    rules: dict[str, Callable[[], bool]] = {
        "Evaluation must give the same result each time": lambda: np.array_equal(model.outputs(data), outputs),
        "The seed must decide the weights, so draw random numbers from PyTorch only": lambda: _have_same_weights(
            model, trained(replace(data, y=y), recompute=False)
        ),
        "Recomputing the states must not change the training": lambda: _have_same_weights(
            model, trained(recompute=True)
        ),
        "Reloading must keep the predictions, so keep all state in parameters and buffers": lambda: np.array_equal(
            _reloaded(model).outputs(data), outputs
        ),
        "Renumbering the nodes must only reorder the predictions": lambda: _is_equivariant(model, data, outputs),
        "A graph's prediction must not depend on the other graphs of its batch": lambda: (
            data.ptr is None or _are_close(model.outputs(_first_graphs(data, 4)), outputs[:4])
        ),
    }
    for rule, holds in rules.items():
        _require(holds(), f"{rule}. That fails for {method} on {data.name}.")


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise AssertionError(message)


def _are_close(found: np.ndarray, expected: np.ndarray) -> bool:
    return np.allclose(found, expected, rtol=1e-3, atol=1e-4)


def _have_same_weights(model: Model, other: Model) -> bool:
    pairs = zip(model.tensors().values(), other.tensors().values(), strict=True)
    return all(torch.allclose(one, two, atol=1e-5, equal_nan=True) for one, two in pairs)


def _reloaded(model: Model) -> Model:
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        return load_model(folder)


def _is_equivariant(model: Model, data: Dataset, outputs: np.ndarray) -> bool:
    order = np.lexsort((np.random.default_rng(0).random(data.num_nodes), data.graph_of_node))
    moved = replace(data, x=data.x[order], edges=replace(data.edges, index=np.argsort(order)[data.edges.index]))
    if data.ptr is not None:
        return _are_close(model.outputs(moved), outputs)
    listing = Listing(id_name="id", ids=order.astype(str), rows=np.arange(data.num_nodes))  # Known labels follow ids.
    return _are_close(model.outputs(replace(moved, listing=listing)), outputs[order])


def _first_graphs(data: Dataset, count: int) -> Dataset:
    nodes = data.offsets[count]
    edges = replace(data.edges.take(np.flatnonzero(data.edges.index[0] < nodes)), num_nodes=nodes)
    return replace(data, x=data.x[:nodes], edges=edges, ptr=data.offsets[: count + 1], y=data.y[:count])


def _sample(level: str) -> Dataset:
    """Three classes, on one graph with an isolated node, or on graphs of which one is a single node."""
    random = np.random.default_rng(0)
    sizes = np.r_[1, random.integers(2, 9, 29)] if level == "graph" else np.array([59, 1])
    owner = np.repeat(np.arange(len(sizes)), sizes)
    y = np.arange(len(sizes) if level == "graph" else len(owner)) % 3
    joined = np.triu((owner[:, None] == owner) & (random.random((len(owner), len(owner))) < 2.5 / sizes[owner]), 1)
    return Dataset(
        name=f"a {level} task",
        task=Task.of(level=level, kind="classification", targets=("class",), classes="abc", metric="accuracy"),
        x=random.normal(np.eye(3, 6)[y[owner] if level == "graph" else y], 0.4).astype(np.float32),
        edges=Edges(index=np.stack(np.nonzero(joined | joined.T)), num_nodes=len(owner)),
        ptr=np.r_[0, sizes.cumsum()] if level == "graph" else None,
        y=y[:, None].astype(float),
        public_splits=(Split(*np.split(np.arange(len(y)), [len(y) // 2, len(y) * 3 // 4])),),
        encoding=ArraySchema(features=6),
    )
