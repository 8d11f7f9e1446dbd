"""The linear layer of our stack."""

import torch
from torch import Tensor, nn

from unsmooth.csr import Sparse
from unsmooth.kernels.activation import Activation
from unsmooth.kernels.linear import linear


class Dense(nn.Module):
    """activation(dropout(x) W + b) in one kernel. W is [inputs, outputs], so that sparse features gather its rows."""

    def __init__(
        self, inputs: int, outputs: int, dropout: float = 0.0, gain: float = 1.0, *, bias: bool = True
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs), gain))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    @property
    def rate(self) -> float:
        """The dropout rate in its present mode."""
        return self.dropout if self.training else 0.0

    def forward(self, x: Tensor | Sparse, activation: Activation = "none") -> Tensor:
        return linear(x, self.weight, self.bias, activation, self.rate)
