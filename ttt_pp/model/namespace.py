"""The array namespace ``xp``, in which one formula serves NumPy and PyTensor."""

from importlib import import_module
from typing import Any

import numpy as np

from ttt_pp.model.ranges import is_symbolic


def namespace(*values: Any) -> Any:
    """Return ``pytensor.tensor`` if any of the values is symbolic, and otherwise NumPy."""
    return import_module("pytensor.tensor") if any(map(is_symbolic, values)) else np


def totals(values: Any, owners: Any, count: Any) -> Any:
    """Return the sum of the values of each of ``count`` owners."""
    if (xp := namespace(values)) is np:
        return np.bincount(owners, values, count).astype(float)
    return xp.zeros(count)[owners].inc(values)


def root(square: Any) -> Any:
    """Return a square root whose derivative at 0 is 0 rather than NaN."""
    xp = namespace(square)
    return (square > 0) * xp.sqrt(xp.where(square > 0, square, 1.0))
