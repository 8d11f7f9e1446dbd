from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from unsmooth.batches import Penalty
from unsmooth.fields import setting
from unsmooth.graph import Graph
from unsmooth.index import upload
from unsmooth.nn.architecture import Architecture
from unsmooth.nn.backbones.backbone import Backbone
from unsmooth.remedies.remedy import Remedy
from unsmooth.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class Consistency(Remedy):
    """Learn from unlabelled nodes too: each should keep its class, whatever dropout hides.

    The penalty is λ · mean_i ‖p_i − q_i‖², where p is this step's class probabilities and q_i ∝ s (m_i / s)^(1/T).
    GRAND takes m from several passes in each step. Here it is a running mean of p, so a step needs one pass. And s is
    the mean of m over the nodes, where GRAND has 1: that also sharpens the classes' shares, until one may take over.
    """

    name = "consistency"
    source = "Feng et al. 2020 (GRAND), with the running mean of Laine and Aila 2017"
    needs_head = False

    weight: float = setting(1.0, "The weight λ of the penalty in the loss.")
    temperature: float = setting(0.5, "The temperature T. A lower one asks for more confident predictions.", zero=False)
    relative: bool = setting(
        True, "Sharpen each prediction relative to the mean prediction s. With false, s is 1, as in GRAND."
    )
    memory: float = setting(0.8, "The share of the running mean that each step keeps.", below=1)

    def objection(self, task: Task, backbone: Backbone, architecture: Architecture) -> str | None:
        if str(task) != "node-classification":
            return "it needs a class for each node"
        if architecture.head != "none":
            return "it needs a stack that ends in the classes (head=none), as plain and appnp do"
        return None

    def penalty(self, graph: Graph) -> Penalty:
        return self.penalties(graph)(graph)

    def penalties(self, whole: Graph) -> Callable[[Graph], Penalty]:
        """The running mean is kept for the whole graph, because each step under `partitions` has other nodes."""
        running = RunningMean(whole.num_nodes, self.memory)
        return lambda graph: partial(self._disagreement, running, upload(graph.nodes, graph.device))

    def _disagreement(self, running: "RunningMean", nodes: Tensor, logits: Tensor) -> Tensor:
        p = logits.T.contiguous().softmax(0)  # PyTorch is slow along a short last axis.
        mean = running.update(nodes, p.detach())
        share = running.over_nodes().clamp_min(1e-30) if self.relative else mean.new_ones(1)
        q = (share.log() + (mean / share).log() / self.temperature).softmax(0)
        return self.weight * (p - q).square().sum() / len(logits)


class RunningMean:
    """Each node's class probabilities [classes, nodes], averaged over the steps that have had the node."""

    def __init__(self, num_nodes: int, memory: float) -> None:
        self.num_nodes, self.memory, self.mean = num_nodes, memory, torch.empty(0)

    def update(self, nodes: Tensor, p: Tensor) -> Tensor:
        """Take in the probabilities of these nodes, and give their means. A node's mean is zeros until it is seen."""
        if not len(self.mean):
            self.mean = p.new_zeros(len(p), self.num_nodes)
        earlier = self.mean.index_select(1, nodes)
        mean = p.lerp(earlier, self.memory * earlier.sum(0).sign())
        self.mean.index_copy_(1, nodes, mean)
        return mean

    def over_nodes(self) -> Tensor:
        totals = self.mean.sum(1, keepdim=True)
        return totals / totals.sum()
