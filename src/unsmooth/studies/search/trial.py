"""One candidate's training, which unlike a sweep's job has limits and hands its model back."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import safetensors.torch
import torch

from unsmooth.errors import InputError
from unsmooth.models.loading import rebuild
from unsmooth.models.model import Model
from unsmooth.models.run import run
from unsmooth.records import Run, to_json
from unsmooth.studies.job import Job
from unsmooth.training.selection import Limits

_SHARE_FOR_TRAINING = 0.97  # The rest of a trial's time is for scoring and prediction.


@dataclass(frozen=True, kw_only=True)
class TrialResult(Run):
    """A record, the seconds that it took, and the content of a `PackedModel` unless it diverged."""

    seconds: float
    content: bytes | None = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Trial(Job):
    """Its `seconds` count from when a worker starts it, since the clocks of two machines may differ."""

    seconds: float
    hurdles: Mapping[int, float]
    assured_seconds: float

    def perform(self, device: torch.device) -> Run:
        start = time.monotonic()
        limits = Limits(start + _SHARE_FOR_TRAINING * self.seconds, self.hurdles, self.assured_seconds)
        try:
            result = run(self.data, self.learner, self.seed, device, self.test, limits)
        except InputError as error:  # Memory that was free when the trial was planned may be gone.
            return self.failed(str(error), device)
        content = None if result.model is None else PackedModel.pack(result.model, result.model.logits(self.data))
        return TrialResult(**result.stored(), seconds=time.monotonic() - start, content=content)


class PackedModel:
    """A trained model and its logits for every row, as the bytes of one safetensors file."""

    def __init__(self, content: bytes) -> None:
        self.content, self.logits = content, safetensors.torch.load(content)["logits"].numpy()

    @staticmethod
    def pack(model: Model, logits: np.ndarray) -> bytes:
        description = torch.frombuffer(bytearray(to_json(model.description()).encode()), dtype=torch.uint8)
        return safetensors.torch.save(model.tensors() | {"description": description, "logits": torch.tensor(logits)})

    def unpack(self, device: torch.device) -> Model:
        tensors = safetensors.torch.load(self.content)
        del tensors["logits"]
        return rebuild(json.loads(tensors.pop("description").numpy().tobytes()), tensors, device)
