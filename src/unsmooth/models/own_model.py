"""A user's own PyG model once it is trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.options import DataOptions
from unsmooth.errors import InputError, warn
from unsmooth.models.model import Model
from unsmooth.nn.calling import borrowed
from unsmooth.nn.own_stack import OwnStack
from unsmooth.nn.pyg_graphs import PyGDataset, read_keeping_graphs
from unsmooth.nn.states import StateFinder
from unsmooth.nn.supervision import DeepSupervision
from unsmooth.training.loop import infer

if TYPE_CHECKING:
    import pandas as pd

    from unsmooth.models.own_network import OwnNetwork


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OwnModel(Model):
    """What an `OwnNetwork` fits. It is saved as weights and JSON, so loading it needs the user's function again.

    Attributes:
        module: The trained model. Under dsgnn, the `DeepSupervision` around it.
        as_given: It was trained on the user's PyG objects, and not on our reading of the data.
    """

    learner: "OwnNetwork"
    module: nn.Module
    as_given: bool

    def __repr__(self) -> str:
        return f"Model({self.learner}, {self.task})"

    def read(
        self, data: Any, options: DataOptions = DataOptions(), keep: Sequence[str] = (), labelled: bool = False
    ) -> Dataset:
        dataset = read_keeping_graphs(data, partial(super().read, options=options, keep=keep, labelled=labelled))
        if self.as_given and not isinstance(dataset, PyGDataset):
            warn(f"The model was trained on PyG objects, and gets {dataset.name} with float features and merged edges.")
        return dataset

    def logits(self, data: Dataset) -> np.ndarray:
        stack = self._on(data)
        with borrowed(self.module):  # A convolution may have cached the training graph.
            batches = self.task.level.inference_batches(stack.inputs, np.arange(len(data.y)))
            return infer(stack, batches).mean(0).cpu().numpy()

    def embeddings(self, data: Dataset) -> np.ndarray:
        stack, parts = self._on(data), []
        for batch in self.task.level.inference_batches(stack.inputs, np.arange(len(data.y))):
            assert isinstance(batch.x, Tensor)
            found = stack.traced(self._finder(stack), stack.pyg_data(batch.x, batch.graph))
            last = found.states[-1].value
            parts.append(last if data.ptr is None else scatter(last, found.rows.batch(last), reduce="mean"))
        if sum(map(len, parts)) != len(data.y):
            raise InputError(f"The model's last layer has no state for each {self.task.level.name}, so none to embed.")
        return torch.cat(parts).float().cpu().numpy()

    def states(self, data: Dataset) -> list[Tensor]:
        """The states of the layers, up to the first that has lost nodes to a pooling."""
        stack = self._on(data)
        states = (state.value for state in stack.traced(self._finder(stack), stack.whole()).states)
        return list(takewhile(lambda state: len(state) == data.num_nodes, states))

    def probe(self, data: Dataset, split: Split) -> "pd.DataFrame":
        from unsmooth.measures.module_probe import probe_on  # pandas and scikit-learn are slow to import.

        function = self.learner.function
        layers = None if isinstance(self.module, DeepSupervision) else function.layers
        return probe_on(self.module, self._on(data).whole(), data, split, layers, function.inputs)

    def tensors(self) -> dict[str, Tensor]:
        """Copies, because safetensors refuses weights that layers share."""
        return {name: tensor.cpu().contiguous().clone() for name, tensor in self.module.state_dict().items()}

    def description(self) -> dict[str, Any]:
        function, deep = self.learner.function, self.module if isinstance(self.module, DeepSupervision) else None
        finder = deep.finder if deep else None if function.layers is None else StateFinder(self.module, function.layers)
        own = {
            "supervision": deep and deep.layout(),
            "layers": finder and (finder.numbers or finder.names or None),
            "needs_inputs": function.inputs is not None,
            "as_given": self.as_given,
        }
        learned = {"method": self.learner.method, "backbone": self.learner.backbone, "settings": self.learner.flat()}
        return super().description() | learned | {"own_model": own}

    def _on(self, data: Dataset) -> OwnStack:
        device = next(self.module.parameters()).device
        return OwnStack(self.module, data, self.learner.function.inputs, device).eval()

    def _finder(self, stack: OwnStack) -> StateFinder:
        if isinstance(self.module, DeepSupervision):
            return self.module.finder
        return StateFinder(stack.model, self.learner.function.layers)
