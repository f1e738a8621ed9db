"""A small sparse matrix for each block, and its products with dense and symmetric ones, in place.

A symmetric matrix keeps only its lower triangle, so its row ``i`` runs across to the diagonal and
then down. A *move* is the identity, but for the rows and columns that its entries name.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numba
import numpy as np

from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free, inlined, unsigned

_ENTRY = np.dtype([("row", np.uint32), ("column", np.uint32), ("value", float)], align=True)


class Triplets(NamedTuple):
    """Each block's run of entries, in any order. Entries at one place add up."""

    start: Any
    entries: Any

    @classmethod
    def of(cls, blocks: int, kept: Any, block: Any, row: Any, column: Any, value: Any) -> Triplets:
        """Take the ``kept`` entries, which are in order of block. All broadcast against it."""
        entries = np.empty(np.count_nonzero(kept), _ENTRY)
        for name, values in (("row", row), ("column", column), ("value", value)):
            entries[name] = np.broadcast_to(values, kept.shape)[kept]
        block = np.broadcast_to(block, kept.shape)[kept]
        return cls(block.searchsorted(np.arange(blocks + 1)), entries)


@numba.njit(inline="always")
def part(triplets: Triplets, block: int) -> Any:
    """Return one block's entries."""
    return triplets.entries[triplets.start[block] : triplets.start[block + 1]]


@inlined
def _ends(entry: Any, transposed: bool) -> tuple[int, int]:
    return (entry.column, entry.row) if transposed else (entry.row, entry.column)


@allocation_free
def fill(dense: Floats, source: Floats, start: int) -> None:
    """Copy a run of a flat array into a matrix."""
    flat, run = dense.reshape(dense.size), source[start:]
    for i in range(dense.size):
        flat[i] = run[i]


@allocation_free
def clear(dense: Floats) -> None:
    """Set a matrix to zero."""
    flat = dense.reshape(dense.size)
    for i in range(dense.size):
        flat[i] = 0.0


@allocation_free
def add_entries(dense: Floats, entries: Any) -> None:
    """Add a sparse matrix."""
    for entry in entries:
        dense[entry.row, entry.column] += entry.value


@allocation_free
def add_product(out: Floats, scale: float, dense: Floats, entries: Any, transposed: bool) -> None:
    """Add ``scale · dense @ sparse``, where the sparse matrix may be transposed."""
    for entry in entries:
        (source, target), weight = _ends(entry, transposed), scale * entry.value
        for i in range(len(out)):
            out[i, target] += weight * dense[i, source]


@inlined
def _read_row(out: Floats, row: int, weight: Any, symmetric: Floats, at: int) -> None:
    for j in range(at):
        out[row, j] += weight * symmetric[at, j]
    for j in range(at, out.shape[1]):
        out[row, unsigned(j)] += weight * symmetric[unsigned(j), at]


@inlined
def _add_row(symmetric: Floats, at: int, weight: Any, rows: Floats, row: int) -> None:
    for j in range(at + 1):
        symmetric[at, j] += weight * rows[row, j]
    for j in range(at, rows.shape[1]):
        symmetric[unsigned(j), at] += weight * rows[row, unsigned(j)]


@allocation_free
def read_rows(out: Floats, entries: Any, symmetric: Floats) -> None:
    """Set ``out`` to ``sparse @ symmetric``."""
    clear(out)
    for entry in entries:
        _read_row(out, entry.row, out.dtype.type(entry.value), symmetric, entry.column)


@allocation_free
def subtract_rows(symmetric: Floats, entries: Any, rows: Floats) -> None:
    """Subtract ``sparseᵀ @ rows`` and its transpose."""
    for entry in entries:
        _add_row(symmetric, entry.column, rows.dtype.type(-entry.value), rows, entry.row)


@allocation_free
def move_rows(rows: Floats, move: Any, transposed: bool, scale: float, spare: Floats) -> None:
    """Apply a move to each row, with its entries scaled. ``spare`` has a number for each entry."""
    for i in range(len(rows)):
        for k, entry in enumerate(move):
            spare[k] = scale * entry.value * rows[i, _ends(entry, transposed)[1]]
        for entry in move:
            rows[i, entry.row] = rows[i, entry.column] = 0.0
        for k, entry in enumerate(move):
            rows[i, _ends(entry, transposed)[0]] += spare[k]


@allocation_free
def move_symmetric(
    symmetric: Floats, move: Any, transposed: bool, rows: Floats, spare: Floats
) -> None:
    """Apply a move from both sides. ``rows`` is scratch, with a row for each entry."""
    clear(rows)
    for k, entry in enumerate(move):
        _read_row(rows, unsigned(k), entry.value, symmetric, _ends(entry, transposed)[1])
    # Where two moved rows cross, each adds half.
    move_rows(rows, move, transposed, 0.5, spare)
    for entry in move:
        for at in (entry.row, entry.column):
            for j in range(at):
                symmetric[at, j] = 0.0
            for j in range(at, rows.shape[1]):
                symmetric[unsigned(j), at] = 0.0
            if entry.row == entry.column:
                break
    for k, entry in enumerate(move):
        _add_row(symmetric, _ends(entry, transposed)[0], 1.0, rows, unsigned(k))
