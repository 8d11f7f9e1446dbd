"""A trained model: all that it takes to go from new input to tables of predictions."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from torch import Tensor

from unsmooth.data.dataset import Dataset, Split
from unsmooth.data.dispatch import load_like
from unsmooth.data.options import DataOptions
from unsmooth.data.schema import Encoding, encoding_from_json, encoding_to_json
from unsmooth.folder import Folder
from unsmooth.models.problem import Origin
from unsmooth.models.reference import Reference, remember
from unsmooth.models.storage import model_files
from unsmooth.progress import shown
from unsmooth.results import claim_result, publish
from unsmooth.tasks.task import Task

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(ABC):
    """Its public part is `predict`, `embed` and `save`.

    Attributes:
        encoding: How the reader makes its features.
        reference: What it remembers of its training data. The members of an ensemble have none of their own.
    """

    task: Task
    encoding: Encoding
    origin: Origin
    reference: Reference | None = None

    def predict(
        self,
        data: Any = None,
        *,
        keep: str | Sequence[str] = (),
        explain: bool = False,
        pairs: Any = None,
        top: int | None = None,
        workers: int | None = None,
        progress: bool = True,
        **options: Any,
    ) -> "pd.DataFrame":
        """One row for each input row, in the user's ids, class names and units.

        Args:
            data: Anything that `load` takes, or a list or Series of SMILES. Molecules keep their pandas index.
            keep: Input columns to copy to the result.
            explain: Add the nearest training molecules, or the columns and neighbours that mattered most.
            pairs: For a link model, the pairs to score on the graph `data`: a file, a DataFrame or a list of pairs.
            top: For a link model, the number of new links to suggest for each node of the graph `data`.
            workers: The number of processes for molecules. By default one for each core, if there are thousands.
            progress: Show a bar on standard error.
            options: The options of `load`.
        """
        from unsmooth.models.streaming import Request, predict_whole  # pandas is slow to import.

        keep = (keep,) if isinstance(keep, str) else tuple(map(str, keep))
        with shown(progress):
            request = Request(options=DataOptions.of(**options), keep=keep, explain=explain, pairs=pairs, top=top)
            return predict_whole(self, data, request, workers)

    def embed(self, data: Any = None, **options: Any) -> "pd.DataFrame":
        """Each input row's last hidden state, pooled for a graph. A stack that has none gives its outputs."""
        from unsmooth.models.streaming import Request, predict_whole

        return predict_whole(self, data, Request(options=DataOptions.of(**options), predictions=False, embeddings=True))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write what `unsmooth.load_model` opens. Another model that the folder holds moves to `previous/`."""
        with (place := Folder(folder)).lock():
            claim_result(place, with_model=True)
            publish(place, self.files())

    def files(self) -> dict[str, bytes]:
        return model_files(self.description(), self.tensors() | (self.reference.tensors() if self.reference else {}))

    def remembering(self, data: Dataset, split: Split) -> Self:
        """This model, with a reference to the data that it was trained on. A link model needs none."""
        return replace(self, reference=remember(data, split)) if data.links is None else self

    @property
    def libraries_of_features(self) -> set[str]:
        """The libraries whose next release may compute other features for it."""
        return set()

    @property
    def takes_labels(self) -> bool:
        """Whether the labels that come with new data may be its inputs."""
        return False

    def read(
        self, data: Any, options: DataOptions = DataOptions(), keep: Sequence[str] = (), labelled: bool = False
    ) -> Dataset:
        return load_like(data, self.task, self.encoding, options, keep, labelled or self.takes_labels)

    def pinned_to(self, data: Dataset) -> Self:
        """The model that takes the known labels of this data, also from altered copies of it."""
        return self

    def outputs(self, data: Dataset) -> np.ndarray:
        """[rows, outputs]: probabilities or values."""
        return self.task.target.decode(self.logits(data))

    def tabulate(self, data: Dataset, columns: dict[str, np.ndarray], split: Split | None = None) -> "pd.DataFrame":
        from unsmooth.models.predictions import pair_table, prediction_table

        if data.links is not None and split is not None:
            return pair_table(data, columns, split)
        return prediction_table(data, columns, self.similarity(data), split)

    def similarity(self, data: Dataset) -> dict[str, np.ndarray]:
        """The column that says how like the training data each row is, if the model has a reference."""
        return {"similarity": self.reference.similarity(data)} if self.reference else {}

    def columns(self, data: Dataset) -> dict[str, np.ndarray]:
        """The columns of its table of predictions."""
        return self.task.target.columns(self.outputs(data))

    @abstractmethod
    def logits(self, data: Dataset) -> np.ndarray:
        """[rows, outputs]."""

    @abstractmethod
    def embeddings(self, data: Dataset) -> np.ndarray:
        """[rows, width]."""

    @abstractmethod
    def tensors(self) -> dict[str, Tensor]:
        """Its weights, on the CPU."""

    def description(self) -> dict[str, Any]:
        """All but its weights, as JSON. Each kind of model adds its own keys."""
        target = self.task.target
        return {
            "task": self.task.to_json(),
            "target_scaler": {"centre": target.centre, "scale": target.scale},
            "encoding": encoding_to_json(self.encoding),
            "origin": asdict(self.origin),
        }

    @staticmethod
    def described_fields(description: Mapping[str, Any]) -> dict[str, Any]:
        """The fields that every model has, from its description."""
        task, scaler = Task.of(**description["task"]), description["target_scaler"]
        target = replace(task.target, centre=tuple(scaler["centre"]), scale=tuple(scaler["scale"]))
        origin = Origin(**description["origin"])
        encoding = encoding_from_json(description["encoding"])
        return {"task": replace(task, target=target), "encoding": encoding, "origin": origin}
