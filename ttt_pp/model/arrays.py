"""Names for array types, and arithmetic on runs of a flat array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ttt_pp.model.compiled import allocation_free

# They hold float64 and int32. NumPy's own annotations often lose track of the width.
Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.signedinteger[Any]]
Flags = NDArray[np.bool_]
Singles = NDArray[np.float32]

# `reduceat` takes some tens of nanoseconds a run, so from here on a kernel is worth compiling.
_MANY_RUNS = 100_000
_HUGE_PAGE = 2**21


def working_empty(shape: Any, dtype: Any = float) -> Any:
    """Like ``np.empty``, for an array of a few megabytes that is about to be used in full.

    NumPy asks for huge pages, but gets them only where one fits whole within a large array. The
    rest is faulted in by small pages, twice if it is read before it is written.
    """
    if not _suits_huge_pages(shape, dtype):
        return np.empty(shape, dtype)
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    room = np.empty(size + 2 * _HUGE_PAGE, np.uint8)
    return room[-room.ctypes.data % _HUGE_PAGE :][:size].view(dtype).reshape(shape)


def working_zeros(shape: Any) -> Floats:
    """Like `working_empty`, but filled with zeros."""
    if not _suits_huge_pages(shape, float):
        return np.zeros(shape)
    array = working_empty(shape)
    array.fill(0)
    return array


def _suits_huge_pages(shape: Any, dtype: Any) -> bool:
    return _HUGE_PAGE // 2 <= int(np.prod(shape)) * np.dtype(dtype).itemsize <= 16 * _HUGE_PAGE


def starts_of(sizes: Any) -> Indices:
    """Return where each run begins, and then where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=starts[1:])
    return starts


def owners_of(starts: Indices) -> Indices:
    """Return the run that each item belongs to."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def sum_runs(values: Floats, starts: Indices, picks: Indices | None = None) -> Floats:
    """Return the total of each run of ``values``, or of ``values[picks]``. None may be empty."""
    is_single = starts[-1] == len(starts) - 1
    if is_single or len(starts) < _MANY_RUNS or values.dtype != float or values.ndim > 1:
        values = values if picks is None else values.take(picks, axis=0)
        return values if is_single else np.add.reduceat(values, starts[:-1])
    totals = np.empty(len(starts) - 1)
    _sum_runs(np.array(values), np.array(starts, np.uint32), picks, totals)
    return totals


@allocation_free
def _sum_runs(values: Floats, starts: Any, picks: Any, totals: Floats) -> None:
    for run in range(len(totals)):
        total = -0.0
        for item in range(starts[run], starts[run + 1]):
            total += values[item if picks is None else np.uint32(picks[item])]
        totals[run] = total


def even_size(starts: Indices) -> int:
    """Return the length that all runs have, none of them empty, or 0 if they differ."""
    size, rest = divmod(int(starts[-1]), max(len(starts) - 1, 1))
    return size * bool(not rest and (size == 1 or (np.diff(starts) == size).all()))


def take_runs(starts: Indices, runs: Any) -> tuple[Indices, Indices]:
    """Return the items of the chosen runs, in that order, and where each run begins among them."""
    first = starts[:-1][runs]
    sizes = starts[1:][runs] - first
    new_starts = starts_of(sizes)
    items = np.repeat(first - new_starts[:-1], sizes)
    items += np.arange(len(items), dtype=np.int32)
    return items, new_starts


def freeze(*arrays: Any) -> None:
    """Make arrays read-only, so that results which share them cannot change."""
    for array in arrays:
        if isinstance(array, np.ndarray):
            array.setflags(write=False)


def compact(column: Any) -> Any:
    """Return a column that repeats one value in no memory as that value alone, which is quicker."""
    return column[:1] if column.strides == (0,) else column
