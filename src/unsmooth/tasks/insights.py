"""What a report says about a model beyond its scores. It is stored under `insights` in a record's `details`."""

from typing import Literal

from msgspec import Struct


class Reliance(Struct, frozen=True, kw_only=True):
    """How much worse the score is when an input is hidden from the trained model. A gain is negative."""

    kind: Literal["edges", "features", "column"]
    name: str
    loss: float


class Mistake(Struct, frozen=True, kw_only=True):
    """A molecule with its worst prediction. For classes, `probability` is the one that the wrong class was given."""

    smiles: str
    id: str
    target: str
    measured: float | str
    predicted: float | str | None
    probability: float | None


class Insights(Struct, frozen=True, kw_only=True):
    reliance: list[Reliance] = []
    mistakes: list[Mistake] = []
