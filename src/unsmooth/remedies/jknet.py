from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from unsmooth.fields import setting
from unsmooth.nn.architecture import Site
from unsmooth.nn.component import Footprint
from unsmooth.nn.dense import Dense
from unsmooth.nn.readout import Readout, Scope
from unsmooth.remedies.remedy import Remedy


@dataclass(frozen=True, kw_only=True)
class JKNet(Remedy):
    """Jumping knowledge: one head reads all layers' states.

    They are joined, or reduced to their maximum, or summed with the weights softmax_k(w · BiLSTM(H_1 ... H_K)_k).
    """

    name = "jknet"
    source = "Xu et al. 2018"
    node_defaults = {"dropout": 0.2}

    mode: Literal["join", "max", "lstm"] = setting(
        "join", "How the layers' states are combined: joined, by their maximum, or weighted by an LSTM."
    )
    after_pooling: bool = setting(
        True, "For graph tasks: pool each layer before combining them. With false, combine them at each node."
    )

    def readout(self, site: Site) -> Readout:
        return Jump(site, self.mode, self.after_pooling)

    def footprint(self, site: Site) -> Footprint:
        """An LSTM keeps its gates and cells for both directions, for each layer and row."""
        states = 40 if self.mode == "lstm" else 2
        return Footprint(node_floats=site.outputs, lasting_row_floats=states * site.outputs)


class Jump(Readout):
    def __init__(self, site: Site, mode: str, pool_first: bool) -> None:
        width = site.inputs * site.architecture.depth if mode == "join" else site.inputs
        super().__init__(site, None if pool_first else width)
        self.mode, self.pool_first = mode, pool_first
        self.head = Dense(width, site.outputs, site.architecture.dropout)
        if mode == "lstm":
            self.lstm = nn.LSTM(width, width, bidirectional=True)
            self.attention = nn.Linear(2 * width, 1, bias=False)

    def keep(self, state: Tensor, scope: Scope) -> Tensor:
        return self.scored(state, scope) if self.pool_first else self.pooling.select(state, scope.rows)

    def forward(self, parts: list[Tensor], initial: Tensor, last: Tensor, scope: Scope) -> Tensor:
        state = self._combine(torch.cat(parts))
        return self.head(state if self.pool_first else self.pooling(state, scope.graph))[None]

    def _combine(self, states: Tensor) -> Tensor:
        if self.mode == "join":
            return states.transpose(0, 1).flatten(1)
        if self.mode == "max":
            return states.amax(0)
        return (self.attention(self.lstm(states)[0]).softmax(0) * states).sum(0)
