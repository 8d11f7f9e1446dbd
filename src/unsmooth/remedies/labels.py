from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from unsmooth.batches import Batch
from unsmooth.fields import setting
from unsmooth.nn.architecture import Architecture, Site
from unsmooth.nn.backbones import Backbone
from unsmooth.nn.dense import Dense
from unsmooth.remedies.remedy import Remedy
from unsmooth.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class Labels(Remedy):
    """Use the known labels as inputs, so that a node can learn from the labels around it.

    H₀ = encoder(X) + Y W, where a row of Y is a node's label and a 1 for each known target, or zeros if the label is
    not shown. Each training step shows a random share of the training labels and scores the rest. Evaluation shows
    them all, except that a node with a known label is scored in a pass that hides it, with a quarter of the others.
    """

    name = "labels"
    source = "Shi et al. 2021 (UniMP)"
    needs_edges = True
    defaults = {"encoder": "linear"}

    shown: float = setting(0.7, "The share of the training labels that a training step shows.", zero=False, below=1)

    def objection(self, task: Task, backbone: Backbone, architecture: Architecture) -> str | None:
        if not task.level.rows_are_nodes:
            return "it passes labels between the nodes of one graph"
        return super().objection(task, backbone, architecture)

    def labels(self, site: Site) -> nn.Module:
        embedding = Dense(site.inputs, site.outputs, bias=False)
        nn.init.normal_(embedding.weight)  # Few nodes have a label, so it must stand out against the features.
        return embedding

    def batch(self, batch: Batch) -> Batch:
        hidden = max(1, round((1 - self.shown) * len(batch.rows)))
        return batch.hiding_labels(np.sort(torch.randperm(len(batch.rows))[:hidden].numpy()))
