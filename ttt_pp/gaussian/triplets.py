"""Small sparse matrices that multiply dense ones from either side, with no cost of setting up."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free

Places = NDArray[np.uint32]


class Triplets(NamedTuple):
    """A matrix as its entries, in any order. Entries at one place add up."""

    row: Places
    column: Places
    value: Floats
    shape: tuple[int, int]

    @classmethod
    def of(cls, row: Any, column: Any, value: Floats, shape: tuple[int, int]) -> Triplets:
        """Keep the non-zero values. ``row`` and ``column`` broadcast against ``value``."""
        kept = value != 0
        rows, columns = np.empty((2, *value.shape), np.uint32)
        rows[...], columns[...] = row, column
        return cls(rows[kept], columns[kept], value[kept], shape)

    @property
    def T(self) -> Triplets:
        """The transpose."""
        return Triplets(self.column, self.row, self.value, self.shape[::-1])

    def multiply(self, dense: Floats, *, onto: Floats | None = None) -> Floats:
        """Return ``self @ dense``, added in place to ``onto`` if that is given."""
        out = np.zeros((self.shape[0], dense.shape[1])) if onto is None else onto
        if dense.size:
            _add_rows(self.row, self.column, self.value, dense, out)
        return out

    def premultiply(self, dense: Floats, *, onto: Floats | None = None) -> Floats:
        """Return ``dense @ self``, added in place to ``onto`` if that is given."""
        out = np.zeros((len(dense), self.shape[1])) if onto is None else onto
        if dense.size:
            _add_columns(self.row, self.column, self.value, dense, out)
        return out

    def added_to(self, dense: Floats) -> Floats:
        """Add this matrix to ``dense`` in place, and return that."""
        np.add.at(dense.reshape(-1), self.row * np.intp(self.shape[1]) + self.column, self.value)
        return dense


@allocation_free
def _add_rows(row: Places, column: Places, value: Floats, dense: Floats, out: Floats) -> None:
    for entry in range(len(value)):
        target, source, weight = row[entry], column[entry], value[entry]
        for j in range(dense.shape[1]):
            out[target, j] += weight * dense[source, j]


@allocation_free
def _add_columns(row: Places, column: Places, value: Floats, dense: Floats, out: Floats) -> None:
    # Four rows at a time share the loads of an entry.
    bulk = len(dense) // 4
    for group in range(bulk):
        i = 4 * group
        for entry in range(len(value)):
            target, source, weight = column[entry], row[entry], value[entry]
            out[i, target] += weight * dense[i, source]
            out[i + 1, target] += weight * dense[i + 1, source]
            out[i + 2, target] += weight * dense[i + 2, source]
            out[i + 3, target] += weight * dense[i + 3, source]
    for i in range(4 * bulk, len(dense)):
        for entry in range(len(value)):
            out[i, column[entry]] += value[entry] * dense[i, row[entry]]
