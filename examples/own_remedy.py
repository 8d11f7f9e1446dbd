"""Register a remedy of your own, and compare it with the two papers' methods."""

from dataclasses import dataclass

import torch

import unsmooth


@unsmooth.register
@dataclass(frozen=True, kw_only=True)
class Sharpen(unsmooth.Remedy):
    """Add a loss that keeps each column of the last state from becoming the same on all nodes."""

    name = "sharpen"
    strength: float = 1.0

    def penalty(self, graph):
        return lambda state: self.strength * torch.relu(1 - (state.var(0) + 1e-4).sqrt()).mean()


methods, settings = ["sharpen", "dsgnn", "tgcl"], {"sharpen.strength": [0.1, 1.0], "epochs": 100}
result = unsmooth.sweep("digits", methods=methods, depths=[2, 16], settings=settings, out="out/sharpen")
print(result.best[["method", "depth", "sharpen.strength", "val", "test"]])
print(f"The report is {result.report}.")
