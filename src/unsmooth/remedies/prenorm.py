from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn

from unsmooth.fields import setting
from unsmooth.graph import Graph
from unsmooth.kernels.linear import add_linear
from unsmooth.nn.architecture import Architecture, Site
from unsmooth.nn.backbones import Backbone
from unsmooth.nn.component import Footprint
from unsmooth.nn.dense import Dense
from unsmooth.remedies.layernorm import StandardiseRows
from unsmooth.remedies.remedy import Remedy
from unsmooth.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class PreNorm(Remedy):
    """Residual blocks that normalise their input, as in a transformer. It is the method for tasks that need depth.

    H' = H + dropout(activation(conv(norm(H)))) W + b, where W starts at 1/√depth of its usual size. The norm is
    `layernorm`, unless the method names another. The residual path has no dropout, and nor have the features
    by default.
    """

    name = "prenorm"
    source = "Xiong et al. 2020; Li et al. 2020 (DeeperGCN)"
    defaults = {"encoder": "linear", "depth": 8, "gain": 1.0, "schedule": "cosine", "warmup": 0.1}
    node_defaults = {
        "optimizer": "adamw",
        "lr": 0.01,
        "weight_decay": 0.0,
        "dropout": 0.2,
        "patience": 200,
        "validate_every": 5,
    }

    feature_dropout: float = setting(0.0, "The dropout rate on the input features. It helps with text.", below=1)

    def objection(self, task: Task, backbone: Backbone, architecture: Architecture) -> str | None:
        if backbone.weightless:
            return "its blocks need a convolution with weights"
        if architecture.encoder == "none" or architecture.head == "none":
            return "its blocks keep their width, so it needs both an encoder and a head"
        return None

    def block(self, site: Site, conv: Callable[[Site], nn.Module], norm: nn.Module | None) -> nn.Module:
        return Block(site, conv(site.with_dropout(0.0)), norm or StandardiseRows(site.inputs))

    def encoder_dropout(self) -> float:
        return self.feature_dropout

    def footprint(self, site: Site) -> Footprint:
        return Footprint(node_floats=2 * site.outputs, dense_products=1, node_passes=0.5)


class Block(nn.Module):
    def __init__(self, site: Site, conv: nn.Module, norm: nn.Module) -> None:
        super().__init__()
        shape = site.architecture
        self.norm, self.conv, self.activation = norm, conv, shape.activation
        self.output = Dense(site.outputs, site.outputs, shape.dropout, shape.gain * shape.depth**-0.5)

    def forward(self, h: Tensor, initial: Tensor, graph: Graph) -> Tensor:
        inner, output = self.conv(self.norm(h, graph), graph, self.activation), self.output
        return add_linear(h, inner, output.weight, output.bias, output.rate)
