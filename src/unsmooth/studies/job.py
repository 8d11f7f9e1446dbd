"""One run that is still to be made."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch

from unsmooth.data.dataset import Dataset
from unsmooth.data.link_tasks import hold_out
from unsmooth.data.missing import blank
from unsmooth.data.splits import make_split
from unsmooth.kernels import gpu
from unsmooth.models.learner import Learner
from unsmooth.models.network import Network
from unsmooth.models.network_model import NetworkModel
from unsmooth.models.run import describe, run
from unsmooth.records import Run
from unsmooth.training.process import CPU


@dataclass(frozen=True)
class Job:
    """All that a worker needs.

    Attributes:
        test: Read the test labels, once the model is chosen.
        layers: Also record measures of every layer, and t-SNE maps of some. This changes neither key nor score.
        triton: Whether the Triton kernels are switched on. A cluster's workers do not inherit our environment.
    """

    data: Dataset
    learner: Learner
    seed: int
    test: bool = True
    layers: bool = False
    triton: bool = field(default_factory=gpu.is_requested)

    def __str__(self) -> str:
        return f"{self.learner}, seed {self.seed}"

    def key(self, device: torch.device = CPU) -> str:
        return describe(self.data, self.learner, self.seed, device, self.test).key

    @property
    def most_seconds(self) -> float:
        """The time that it takes on one core, if it does not stop early."""
        cost = self.learner.cost(self.data)
        return cost.epochs * cost.seconds_per_epoch

    def is_answered_by(self, record: Run) -> bool:
        """Whether a stored record with this job's key makes running it needless."""
        return record.status == "diverged" or (
            record.status == "done" and ("tsne" in record.details or not self.layers)
        )

    def perform(self, device: torch.device) -> Run:
        """Train in this process."""
        result = run(self.data, self.learner, self.seed, device, self.test)
        if result.status == "interrupted":
            raise KeyboardInterrupt  # A sweep has no use for half a run.
        if self.layers and isinstance(self.learner, Network) and result.model is not None:
            return replace(result.record, details=result.details | self._layer_details(result.model))
        return result.record

    def failed(self, reason: str, device: torch.device) -> Run:
        record = describe(self.data, self.learner, self.seed, device, self.test)
        return replace(record, status="failed", notes=[reason])

    def _layer_details(self, model: Any) -> dict[str, Any]:
        from unsmooth.measures.layers import measure_layers  # pandas and scikit-learn are slow to import.
        from unsmooth.measures.tsne import tsne
        from unsmooth.models.probing import layer_states

        data = hold_out(self.data, self.seed)
        split = make_split(data, self.seed)
        data = blank(data, split, self.seed)
        states = layer_states(model, data) if isinstance(model, NetworkModel) else model.states(data)
        measures = ["row_diff", "col_diff"]
        table = measure_layers(states, data, split, only=measures)[["layer", *measures]]
        return {"layers": table.to_dict("records"), "tsne": tsne(states, data, split, _layers_to_map(len(states)))}


def _layers_to_map(depth: int) -> list[int]:
    """Up to five layers, with the first and the last."""
    early = (1, 5, 10, 15) if depth > 15 else (1 + step * (depth - 1) // 4 for step in range(4))
    return sorted({*early, depth}) if depth else []
