from dataclasses import dataclass

from torch import Tensor, nn

from unsmooth.graph import Operator
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones.gcn import Propagation
from unsmooth.nn.readout import Readout, Scope, output_map
from unsmooth.remedies.remedy import Remedy


@dataclass(frozen=True, kw_only=True)
class DAGNN(Remedy):
    """Propagate without weights, and let each node choose how much of each hop it takes.

    H_k = Â^k MLP(X), and the output is Σ sigmoid(w · H_k + b) H_k over k = 0 ... K. The node-level defaults are the
    published recipe for Cora.
    """

    name = "dagnn"
    source = "Liu, Gao and Ji 2020"
    weightless = True
    needs_head = False
    states_kept = 1
    defaults = {"encoder": "mlp", "depth": 10}
    node_defaults = {"scaling": "rows", "dropout": 0.8, "weight_decay": 0.005, "epochs": 1500, "select": "loss"}

    def step(self, site: Site, operator: Operator) -> nn.Module:
        return Propagation(operator)

    def readout(self, site: Site) -> Readout:
        return GatedHops(site)


class GatedHops(Readout):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.gate, self.head = nn.Linear(site.inputs, 1), output_map(site)

    def keep(self, state: Tensor, scope: Scope) -> Tensor:
        return self.pooling.select(state, scope.rows)

    def read(self, first: int, kept: Tensor) -> Tensor:
        return (self.gate(kept).sigmoid() * kept).sum(0)

    def forward(self, parts: list[Tensor], initial: Tensor, last: Tensor, scope: Scope) -> Tensor:
        total = sum(parts, self.read(0, self.keep(initial, scope)[None]))
        return self.head(self.pooling(total, scope.graph))[None]
