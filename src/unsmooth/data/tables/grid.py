"""The rows of a text file or worksheet before anything is known about them. They may differ in length."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from unsmooth.data.tables import cells

_CELLS_PER_BATCH = 2**18


@dataclass(frozen=True, eq=False)
class Grid:
    """Row r is the `widths[r]` cells from `starts[r]` on, and began on line `lines[r]`. No row is blank."""

    cells: pa.Array
    starts: np.ndarray
    widths: np.ndarray
    lines: np.ndarray

    @classmethod
    def of(cls, numbered_rows: Iterable[tuple[int, list[str]]]) -> Self:
        batches, batch, row_widths, row_lines = [], [], array("i"), array("i")
        for line, row in numbered_rows:
            if any(row):
                batch += row
                row_widths.append(len(row))
                row_lines.append(line)
                if len(batch) > _CELLS_PER_BATCH:
                    batches.append(cells.clean(cells.texts(batch)))
                    batch = []
        flat = pa.concat_arrays([*batches, cells.clean(cells.texts(batch))])
        widths = np.array(row_widths, dtype=np.int32)
        starts = np.cumsum(widths, dtype=np.int64) - widths
        grid = cls(flat, starts, widths, np.array(row_lines, dtype=np.int32))
        return grid[np.logical_or.reduceat(cells.mask(flat.is_valid()), starts)] if flat.null_count else grid

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return replace(self, starts=self.starts[rows], widths=self.widths[rows], lines=self.lines[rows])

    def row(self, index: int) -> list[str]:
        return [cell or "" for cell in self.cells.slice(self.starts[index], self.widths[index]).to_pylist()]

    def column(self, index: int) -> pa.Array:
        return cells.take(self.cells, np.where(index < self.widths, self.starts + index, -1))
