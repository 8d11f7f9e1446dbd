"""What follows a convolution in a layer, as far as the kernels can take it into their own passes."""

from typing import Any

from torch import Tensor, nn

from unsmooth.csr import Sparse
from unsmooth.graph import Graph
from unsmooth.kernels.activation import Activation
from unsmooth.kernels.batchnorm import Standardisation, batch_norm


class Standardise(nn.BatchNorm1d):
    """A single row has no variance, so it is given the running statistics, as in evaluation."""

    def forward(self, x: Tensor, graph: Any = None) -> Tensor:
        return batch_norm(x, self.for_batch(x.shape[0]))

    def for_batch(self, rows: int) -> Standardisation:
        """Call this once for each batch, because it counts them."""
        assert self.running_mean is not None and self.running_var is not None and self.num_batches_tracked is not None
        if learns := self.training and rows > 1:
            self.num_batches_tracked.add_(1)
        return Standardisation(self.weight, self.bias, self.running_mean, self.running_var, learns)


class Add(nn.Module):
    def forward(self, out: Tensor, before: Tensor) -> Tensor:
        return out + before


class FinishingConv(nn.Module):
    """A convolution whose kernel also applies a batch norm before the activation, and adds the input after it."""

    def forward(
        self,
        x: Tensor | Sparse,
        graph: Graph,
        activation: Activation,
        norm: Standardisation | None = None,
        residual: bool = False,
    ) -> Tensor:
        raise NotImplementedError
