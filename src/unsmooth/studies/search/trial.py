"""One candidate's training, which unlike a sweep's job has limits and hands its model back."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

import safetensors.torch
import torch
from torch import Tensor

from unsmooth.errors import InputError
from unsmooth.records import Run, to_json
from unsmooth.studies.job import Job
from unsmooth.training.loop import Limits
from unsmooth.training.model import Model
from unsmooth.training.run import run
from unsmooth.training.saving import description_of, rebuild, tensors_of

_SHARE_FOR_TRAINING = 0.97  # Of a trial's time. Scoring and prediction come after.


@dataclass(frozen=True, kw_only=True)
class Trained(Run):
    """A record, the seconds that it took, and the content of a `Candidate`."""

    seconds: float
    content: bytes | None = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Trial(Job):
    """Its `seconds` count from when a worker starts it, since the clocks of two machines may differ."""

    seconds: float
    hurdles: Mapping[int, float]
    assured: float

    def perform(self, device: torch.device) -> Run:
        start = time.monotonic()
        limits = Limits(start + _SHARE_FOR_TRAINING * self.seconds, self.hurdles, self.assured)
        try:
            result = run(self.data, self.settings, self.seed, device, self.test, limits)
        except InputError as error:  # Memory that was free when the trial was planned may be gone.
            return self.failed(str(error), device)
        content = None if result.model is None else _content(result.model, result.model.logits(self.data))
        return Trained(**result.stored(), seconds=time.monotonic() - start, content=content)


class Candidate:
    """A trained model and its logits for every row, read from the bytes of one safetensors file."""

    def __init__(self, content: bytes) -> None:
        self._tensors = safetensors.torch.load(content)
        self._description = json.loads(self._tensors.pop("description").numpy().tobytes())
        self.logits = self._tensors.pop("logits")

    def model(self, device: torch.device) -> Model:
        return rebuild(self._description, self._tensors, device)


def _content(model: Model, logits: Tensor) -> bytes:
    description = torch.frombuffer(bytearray(to_json(description_of(model)).encode()), dtype=torch.uint8)
    return safetensors.torch.save(tensors_of(model) | {"description": description, "logits": logits.contiguous()})
