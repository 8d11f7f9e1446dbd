from dataclasses import dataclass

from torch import Tensor

from unsmooth.batches import Penalty
from unsmooth.fields import setting
from unsmooth.graph import Graph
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
        mean: Tensor | None = None

        def disagreement(logits: Tensor) -> Tensor:
            nonlocal mean
            p = logits.T.contiguous().softmax(0)  # PyTorch is slow along a short last axis.
            mean = p.detach() if mean is None else p.detach().lerp(mean, self.memory)
            share = mean.mean(1, keepdim=True).clamp_min(1e-30) if self.relative else mean.new_ones(1)
            q = (share.log() + (mean / share).log() / self.temperature).softmax(0)
            return self.weight * (p - q).square().sum() / len(logits)

        return disagreement
