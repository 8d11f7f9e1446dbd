"""What a single model and an ensemble share: the way from new input to tables."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor

from unsmooth.data.dataset import Dataset, Split, Task
from unsmooth.data.load import load_like
from unsmooth.data.options import DataOptions
from unsmooth.training.objective import Objective

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Predictor:
    """Its public part is `predict`, `embed` and `save`.

    Attributes:
        encoding: How the reader makes its features.
    """

    encoding: dict[str, Any]
    objective: Objective

    @property
    def task(self) -> Task:
        return self.objective.task

    def predict(self, data: Any = None, **options: Any) -> "pd.DataFrame":
        """One row for each input row, in the user's ids, class names and units. `options` are those of `load`."""
        dataset = self.read(data, DataOptions.of(**options))
        return self.tabulate(dataset, self.logits(dataset))

    def embed(self, data: Any = None, **options: Any) -> "pd.DataFrame":
        """Each input row's last hidden state, pooled for a graph. A stack that has none gives its outputs."""
        from unsmooth.training.predictions import embedding_table

        dataset = self.read(data, DataOptions.of(**options))
        return embedding_table(dataset, self.embeddings(dataset))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write what `unsmooth.load_model` opens."""
        from unsmooth.training.saving import save_model

        save_model(self, folder)  # type: ignore[arg-type]

    def read(self, data: Any, options: DataOptions = DataOptions()) -> Dataset:
        return load_like(data, self.task, self.encoding, options)

    def outputs(self, data: Dataset) -> np.ndarray:
        """[rows, outputs]: probabilities or values."""
        return self.objective.decode(self.logits(data))

    def tabulate(self, data: Dataset, logits: Tensor, split: Split | None = None) -> "pd.DataFrame":
        from unsmooth.training.predictions import prediction_table

        return prediction_table(data, self.objective.decode(logits), split, self.bounds(logits))

    def bounds(self, logits: Tensor) -> list[np.ndarray]:
        """The lower and upper ends of each prediction's interval, if it has one."""
        return []

    def logits(self, data: Dataset) -> Tensor:
        """[rows, outputs], on the CPU."""
        raise NotImplementedError

    def embeddings(self, data: Dataset) -> np.ndarray:
        raise NotImplementedError
