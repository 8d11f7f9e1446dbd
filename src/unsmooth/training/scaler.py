"""The `scaling` setting, with the statistics that a saved model keeps."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from unsmooth.features.blocks import Features, Mask


@dataclass(frozen=True, eq=False)
class Scaler:
    """Sparse features are not centred, and missing cells stay 0."""

    kind: str
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def without_statistics(cls, kind: str, width: int) -> Self:
        return cls(kind, np.zeros(width, np.float32), np.ones(width, np.float32))

    @classmethod
    def standard(cls, x: Features, unknown: Mask | None) -> Self:
        """The mean and the standard deviation of each column's known cells. A column of 0 and 1 is left alone."""
        count, width = np.maximum(x.shape[0] - (0 if unknown is None else unknown.sum(0)), 1), x.shape[1]
        if isinstance(x, sparse.csr_array):
            centre, squares = np.zeros(width), x.astype(np.float64).power(2).sum(0)
            varied = np.bincount(x.indices, (x.data != 0) & (x.data != 1), width) > 0
        else:
            centre, varied = x.sum(0, dtype=np.float64) / count, ((x != 0) & (x != 1)).any(0)
            squares = np.square(x - centre, where=True if unknown is None else ~unknown, out=np.zeros(x.shape)).sum(0)
        scale = np.where(varied & (squares > 0), np.sqrt(squares / count), 1)
        return cls("standard", np.where(varied, centre, 0).astype(np.float32), scale.astype(np.float32))

    def __call__(self, x: Features, unknown: Mask | None) -> Features:
        if self.kind == "none":
            return x
        if self.kind == "standard":
            if isinstance(x, sparse.csr_array):
                return sparse.csr_array(x * (1 / self.scale))
            standardised = (x - self.centre) / self.scale
            return standardised if unknown is None else np.where(unknown, 0, standardised)
        norms = abs(x).sum(1) if self.kind == "rows" else np.sqrt((x * x).sum(1))
        scaled = x * (1 / np.where(norms > 0, norms, 1))[:, None]
        return sparse.csr_array(scaled) if isinstance(x, sparse.csr_array) else scaled
