"""The memory and the time that a network's training takes, from the footprints of its components."""

from collections.abc import Sequence
from math import isqrt
from typing import NamedTuple

import torch
from scipy import sparse

from unsmooth import memory
from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.nn.component import Component
from unsmooth.training.settings import Settings

_WORKING_STATES = 8  # Gradients and temporaries that are alive beside the stored states.
_SHARE_NOT_REUSED = 0.4  # Of a layer's temporaries on the edges. They leave holes in the heap that others do not fit.
_WORTH_RECOMPUTING = 2**30  # Recomputing costs a third more time, which is not worth paying to save fewer bytes.


class MemoryPlan(NamedTuple):
    recompute: bool
    needed: int


class Estimate:
    """Sizes are those of the fused kernels. Times are for one core, and may be out by a factor of two or three."""

    def __init__(self, data: Dataset, settings: Settings, others: Sequence[Component] = ()) -> None:
        site, components = settings.hidden_layer(data), (*settings.components, *others)
        self.data, self.settings, self.others, self.relations = data, settings, others, site.relations
        backbone = settings.backbone.relational_footprint(site) if site.relations else settings.backbone.footprint(site)
        self.footprint = sum((component.footprint(site) for component in (*settings.remedies, *others)), backbone)
        self.is_sparse = isinstance(data.x, sparse.csr_array) and not any(c.dense_features for c in components)
        self.nodes, self.edges, self.rows = data.num_nodes, len(data.edges.undirected), len(data.labelled)
        self.passes = data.task.level.passes_per_epoch(settings.batching)
        if data.links is not None:  # A step scores its share of the links, and as many negatives.
            self.rows = self.edges // self.passes
        self.width, self.depth = settings.architecture.width, settings.architecture.depth

    def plan(self, device: torch.device | None = None) -> MemoryPlan:
        """Whether to recompute states, and the bytes needed then. A run that cannot fit is refused."""
        free, whole, lean = memory.available(device), self.bytes(recompute=False), self.bytes(recompute=True)
        recompute = self.settings.batching.recompute
        if recompute == "auto":
            worthwhile = free / 2 if device is not None and device.type == "cuda" else _WORTH_RECOMPUTING
            recompute = lean < whole and (whole - lean > worthwhile or whole > free / 2)
        if (needed := lean if recompute else whole) > free:
            raise InputError(
                f"{self.settings.method} at depth {self.depth} and width {self.width} needs about "
                f"{memory.size(needed)}, and {memory.size(free)} is free. {self._advice(free)}"
            )
        return MemoryPlan(recompute, needed)

    def _advice(self, free: int) -> str:
        """The mildest change of one setting that makes the run fit."""
        smaller_batches = self.data.task.level.smaller_batches(self.data, self.settings.batching)
        narrower = [("width", self.width >> power) for power in range(1, self.width.bit_length())]
        for name, value in (("recompute", "true"), *smaller_batches, *narrower):
            needed = Estimate(self.data, self.settings.changed({name: value}), self.others).bytes(recompute=True)
            if needed <= free:
                return f"With --set {name}={value} it needs {memory.size(needed)}."
        return "The prepared data alone is too large: use a machine with more memory."

    def bytes(self, recompute: bool) -> int:
        """The memory that training adds to the loaded data."""
        level, added = self.data.task.level, self.settings.preparation.added_features
        features = self.data.x.shape[1] + added
        if self.is_sparse and not added:
            feature_bytes = 32 * self.data.x.size
        else:
            copies = 4 if added or self.settings.backbone.rowwise else 2
            feature_bytes = 4 * copies * self.nodes * features
        graph_bytes = 48 * (self.nodes + self.edges) + 8 * self.edges * self.data.edges.num_features
        if self.relations:  # Each relation is a graph of its own, and sorting the edges into them takes as much again.
            graph_bytes += 2 * graph_bytes + 48 * self.nodes * self.relations
        # Each weight has a gradient, two moments and its best copy beside it.
        weight_bytes = 4 * 5 * self.width * (features + self.depth * self.width * max(self.footprint.dense_products, 1))
        step_bytes = level.batch_share(self.data, self.settings.batching) * self._step_bytes(recompute)
        inference_bytes = 0 if level.many_graphs else 4 * 4 * self.nodes * self.width + self._working_edge_bytes()
        return int(feature_bytes + graph_bytes + weight_bytes + max(step_bytes, inference_bytes))

    def _step_bytes(self, recompute: bool) -> float:
        """The memory of one step on all the data at once."""
        footprint, depth, state = self.footprint, self.depth, 4 * self.nodes * self.width
        layer = 4 * (self.nodes * footprint.node_floats + self.edges * footprint.edge_floats)
        layer += _SHARE_NOT_REUSED * self._working_edge_bytes()
        if self.settings.architecture.activation == "gelu":  # It keeps its input as well as its output.
            layer += state
        if recompute and depth > 3:
            held = 2 * isqrt(depth)
            states = isqrt(depth) * layer + (isqrt(depth) + 1) * state
        else:
            held, states = depth, depth * layer
        states += 4 * self.rows * (held * footprint.row_floats + depth * footprint.lasting_row_floats)
        states += 4 * self.rows * self.width * self.data.task.level.row_floats * self._row_state_passes()
        states += (
            _WORKING_STATES * state + self._working_edge_bytes() + 64 * self.edges * len(self.settings.at("penalty"))
        )
        loss = 5 * 4 * self.rows * self.data.task.target.outputs * (1 + footprint.extra_heads)
        return max(states, loss) if recompute else states + loss  # The loss is freed before any layer is recomputed.

    def _row_state_passes(self) -> int:
        """A readout that keeps something of every layer may turn each of them into rows."""
        return self.depth if self.footprint.row_floats or self.footprint.lasting_row_floats else 1

    def _working_edge_bytes(self) -> float:
        return 4 * self.edges * self.footprint.working_edge_floats

    def seconds_to_prepare(self) -> float:
        preparation = self.settings.preparation
        hop = 3e-10 * self.data.x.shape[1] * (self.edges + 4 * self.nodes)
        per_molecule = (2e-3 if preparation.descriptors else 0) + (6e-4 if preparation.atom_descriptors else 0)
        return self.footprint.feature_hops * hop + len(self.data.y) * per_molecule

    def seconds_per_epoch(self) -> float:
        data, settings, footprint, nodes = self.data, self.settings, self.footprint, self.nodes
        weightless = any(component.weightless for component in settings.components)
        channels = max(
            data.task.target.outputs if weightless and settings.architecture.head == "none" else self.width, 16
        )
        encoded = self.rows if settings.backbone.rowwise and data.task.level.rows_are_nodes else nodes
        feature_cells = 8 * data.x.size if self.is_sparse else encoded * data.x.shape[1]
        encoder = 4e-11 * feature_cells * max(self.width, 64) + 3e-9 * nodes * self.width
        layer = channels * (3e-9 * nodes * footprint.node_passes + 3e-10 * self.edges * footprint.edge_passes)
        if not weightless:
            layer += 8e-11 * nodes * self.width**2 * footprint.dense_products
        layers = 0 if settings.backbone.rowwise else self.depth + footprint.extra_layers
        steps = 1 + len(data.y) / settings.batching.batch_size if data.task.level.many_graphs else 1
        one_pass = encoder + layers * layer + steps * (1e-3 + 1.5e-4 * layers)
        if row_floats := data.task.level.row_floats:  # The graph is built anew for each step, and the pairs are scored.
            row = row_floats * self.width * (2e-9 + 3e-11 * self.width)
            one_pass += 2e-3 + 3e-7 * self.edges + self._row_state_passes() * (4e-4 + self.rows * row)
        return self.passes * one_pass
