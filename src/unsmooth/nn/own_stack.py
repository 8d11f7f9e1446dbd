"""A user's own PyG model, called like a `Stack` so that our loop can train it."""

import copy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Batch, Data

from unsmooth.batches import Inputs
from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.graph import Graph
from unsmooth.nn.calling import ArgumentsOf, arguments, borrowed
from unsmooth.nn.pyg_graphs import graphs_of, is_rewired, with_pairs
from unsmooth.nn.stack import Output
from unsmooth.nn.states import Pass, StateFinder, require_gradients
from unsmooth.nn.supervision import DeepSupervision
from unsmooth.nn.tracing import tensors_in


class OwnStack(nn.Module):
    """The model on one data set. The loop's features are the numbers of the nodes, which say what is in a batch.

    Attributes:
        module: The user's model, or a `DeepSupervision` around it.
        inputs: What the loop cuts its batches from.
        finder: Set it to get the last layer's state in training.
        drops_edges: In training, the model gets only those of its edges that the loop's graph still has.
    """

    def __init__(self, module: nn.Module, data: Dataset, call: ArgumentsOf | None, device: torch.device) -> None:
        super().__init__()
        self.module, self.data, self.call = module, data, call
        self.finder: StateFinder | None = None
        self.drops_edges = False
        self._graphs = [graph.to(device) for graph in graphs_of(data)]
        graph = Graph.from_edges(data.edges.undirected.index, data.num_nodes, ptr=data.ptr, device=device)
        self.inputs = Inputs(torch.arange(data.num_nodes, device=device)[:, None], graph)

    @property
    def model(self) -> nn.Module:
        return self.module.model if isinstance(self.module, DeepSupervision) else self.module

    def forward(self, nodes: Tensor, graph: Graph, rows: Tensor | None = None) -> Output:
        args, kwargs = arguments(self.model, self.pyg_data(nodes, graph), self.call)
        if isinstance(self.module, DeepSupervision):
            logits, states = self.module(*args, return_states=True, **kwargs)
            last = states[-1]
        elif self.finder and self.training:
            found = self.finder.run(self.model, args, kwargs)
            require_gradients(found.states[-1:], [len(found.states)])
            logits, last = self._logits(found.output, graph), found.states[-1].value
        else:
            logits, last = self._logits(self.model(*args, **kwargs), graph), nodes
        if self.finder and self.training and len(last) != len(nodes):
            raise InputError(
                f"A loss on the last layer's state needs a row for each of {len(nodes):,} nodes, and that state has "
                f"{len(last):,}. Pass layers=[...] with the layers before the nodes are pooled."
            )
        return Output((logits if rows is None else logits[:, rows]).float(), last)

    def pyg_data(self, nodes: Tensor, graph: Graph) -> Data:
        """These nodes as the model gets them."""
        if self.data.ptr is None:
            given = copy.copy(self._graphs[0])
        else:
            rows = np.searchsorted(self.data.ptr, graph.nodes[graph.ptr[:-1]])
            given = Batch.from_data_list([self._graphs[row] for row in rows])
        is_changed = is_rewired(self.data) or (self.drops_edges and self.training)
        return with_pairs(given, graph.edge_index) if is_changed else given

    def example(self) -> Data:
        """One batch to try the model on. This checks the model's output, and sizes any lazy weights."""
        batch = next(self.data.task.level.inference_batches(self.inputs, np.arange(len(self.data.y))))
        assert isinstance(batch.x, Tensor)
        given = self.pyg_data(batch.x, batch.graph)
        with borrowed(self.model), torch.no_grad():
            args, kwargs = arguments(self.model, given.clone(), self.call)
            self._logits(self.model(*args, **kwargs), batch.graph)
        return given

    def whole(self) -> Data:
        assert isinstance(self.inputs.x, Tensor)
        return self.pyg_data(self.inputs.x, self.inputs.graph)

    def traced(self, finder: StateFinder, given: Data) -> Pass:
        with borrowed(self.model), torch.no_grad():
            return finder.run(self.model, *arguments(self.model, given, self.call))

    def _logits(self, output: object, graph: Graph) -> Tensor:
        """[1, rows, outputs], from the first tensor that the model returns."""
        task, logits = self.data.task, next(tensors_in(output), None)
        rows, outputs = graph.num_graphs if task.level.many_graphs else graph.num_nodes, task.target.outputs
        # A model may give one logit for two classes, and may squeeze any axis of length 1.
        widths = (1, 2) if task.target.kind == "classification" and outputs == 2 else (outputs,)
        if logits is None or _squeezed(*logits.shape) not in [_squeezed(rows, width) for width in widths]:
            shape = "no tensor" if logits is None else list(logits.shape)
            raise InputError(
                f"The model returns {shape} on {self.data.name}, and this {task} task needs [{rows}, {outputs}]: one "
                f"row for each {task.level.name}, and one column for each "
                f"{'class' if task.target.kind == 'classification' else 'target'}."
            )
        logits = logits.reshape(1, rows, -1)
        return functional.pad(logits, (outputs - logits.size(2), 0))


def _squeezed(*shape: int) -> list[int]:
    return [size for size in shape if size != 1]
