"""One candidate's training, which unlike a sweep's job has limits and hands its model back."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors.torch
import torch

from unsmooth.data.dataset import Dataset
from unsmooth.errors import InputError
from unsmooth.features import cache
from unsmooth.models.learner import Fitted
from unsmooth.models.loading import rebuild
from unsmooth.models.model import Model
from unsmooth.models.run import run
from unsmooth.records import Run, to_json
from unsmooth.studies.job import Job
from unsmooth.training.selection import Limits

_SHARE_FOR_TRAINING = 0.97  # The rest of a trial's time is for scoring and prediction.


@dataclass(frozen=True, kw_only=True)
class TrialResult(Run):
    """A record, and the seconds that it took.

    Attributes:
        content: That of a `PackedModel`, unless it diverged.
        features: The features of molecules that it was the first to compute.
    """

    seconds: float
    content: bytes | None = field(repr=False)
    features: dict[str, Any] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Trial(Job):
    """Its `seconds` count from when a worker starts it, since the clocks of two machines may differ."""

    seconds: float
    hurdles: Mapping[int, float]
    assured_seconds: float
    features: Mapping[str, Any] = field(repr=False)

    def perform(self, device: torch.device) -> Run:
        start = time.monotonic()
        limits = Limits(start + _SHARE_FOR_TRAINING * self.seconds, self.hurdles, self.assured_seconds)
        adopt_features(self.data, self.features)
        try:
            result = run(self.data, self.learner, self.seed, device, self.test, limits, keep_fitted=True)
        except InputError as error:  # Memory that was free when the trial was planned may be gone.
            return self.failed(str(error), device)
        content = None if result.fitted is None else PackedModel.pack(result.fitted, self.data)
        new = {name: table for name, table in known_features(self.data).items() if name not in self.features}
        return TrialResult(**result.stored(), seconds=time.monotonic() - start, content=content, features=new)


def known_features(data: Dataset) -> dict[str, Any]:
    """The features of its molecules that this process has. They pass between workers, and are computed only once."""
    return {} if data.smiles is None else dict(cache.computed(data.smiles))


def adopt_features(data: Dataset, features: Mapping[str, Any]) -> None:
    if data.smiles is not None:
        cache.computed(data.smiles).update(features)


class PackedModel:
    """A trained model and its logits for every row, as the bytes of one safetensors file.

    Attributes:
        held_out: The logits by which it is judged. They are out of fold where the model has learned from the row.
    """

    def __init__(self, content: bytes) -> None:
        tensors = safetensors.torch.load(content)
        self.content, self.logits, self.is_out_of_fold = content, tensors["logits"].numpy(), "out_of_fold" in tensors
        self.held_out = tensors["out_of_fold"].numpy() if self.is_out_of_fold else self.logits

    @staticmethod
    def pack(fitted: Fitted, data: Dataset) -> bytes:
        model, logits = fitted.model, {"logits": fitted.logits(np.arange(len(data.y)))}
        if fitted.is_out_of_fold:
            logits = {"logits": model.logits(data), "out_of_fold": logits["logits"]}
        description = torch.frombuffer(bytearray(to_json(model.description()).encode()), dtype=torch.uint8)
        own = {name: torch.tensor(values).contiguous() for name, values in logits.items()}
        return safetensors.torch.save(model.tensors() | own | {"description": description})

    def unpack(self, device: torch.device) -> Model:
        stored = safetensors.torch.load(self.content)
        tensors = {name: tensor for name, tensor in stored.items() if name not in ("logits", "out_of_fold")}
        return rebuild(json.loads(tensors.pop("description").numpy().tobytes()), tensors, device)
