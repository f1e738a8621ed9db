"""Names for array types, and arithmetic on runs of a flat array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# They hold float64 and int32. NumPy's own annotations often lose track of the width.
Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.signedinteger[Any]]
Flags = NDArray[np.bool_]
Singles = NDArray[np.float32]


def starts_of(sizes: Any) -> Indices:
    """Return where each run begins, and then where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=starts[1:])
    return starts


def owners_of(starts: Indices) -> Indices:
    """Return the run that each item belongs to."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def sum_runs(values: Floats, starts: Indices) -> Floats:
    """Return the total of each run, none of which may be empty."""
    if len(values) == len(starts) - 1:
        return values
    size = even_size(starts)
    if 0 < size <= 4 and values.dtype == float:  # `reduceat` is slow on short runs.
        return sum((values[i::size] for i in range(1, size)), values[::size])
    return np.add.reduceat(values, starts[:-1])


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
