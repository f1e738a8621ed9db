"""The array namespace ``xp``, in which one formula serves NumPy and PyTensor."""

import math
from importlib import import_module
from typing import Any

import numpy as np

from ttt_pp.model.ranges import is_symbolic

REMOTE = 30.0
"""This many sds out, erfc is still far from underflow and its series is good to 1e-12."""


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


class _NumPy:
    """NumPy, and behind it ``scipy.special``."""

    def __getattr__(self, name: str) -> Any:
        home = np if name.startswith("_") or hasattr(np, name) else import_module("scipy.special")
        return getattr(home, name)

    @staticmethod
    def constant(value: Any) -> Any:
        return value


class _PyTensor:
    """PyTensor under NumPy's and SciPy's names. ``constant`` stops gradients."""

    def __getattr__(self, name: str) -> Any:
        pt = import_module("pytensor.tensor")
        spelled_otherwise = {
            "absolute": pt.abs,
            "asarray": pt.as_tensor,
            "constant": import_module("pytensor.gradient").zero_grad,
            "equal": pt.eq,
            "expit": pt.sigmoid,
            "log_expit": lambda x: -pt.softplus(-x),
            "log_ndtr": _log_ndtr,
            "ndtr": lambda x: pt.exp(_log_ndtr(x)),
        }
        return spelled_otherwise.get(name) or getattr(pt, name)


SPECIAL: Any = _NumPy()
"""The ``xp`` that likelihoods get for numbers."""


def special_namespace(*values: Any) -> Any:
    """Like `namespace`, with the special functions that likelihoods need."""
    return _PyTensor() if any(map(is_symbolic, values)) else SPECIAL


def _log_ndtr(z: Any) -> Any:
    """Return ``log Φ(z)``. It and its derivative are finite and accurate in both tails.

    ``erfcx`` would be shorter, but numba cannot cache a function that calls it.
    """
    xp = import_module("pytensor.tensor")
    distance = xp.where(z < 0, -z, z)
    remote = distance > REMOTE
    near, far = xp.where(remote, 1.0, distance), xp.where(remote, distance, REMOTE)
    x = 1 / (far * far)
    series = (
        -0.5 * far * far
        - math.log(2 * math.pi) / 2
        + xp.log((1 - x * (1 - 3 * x * (1 - 5 * x * (1 - 7 * x)))) / far)
    )
    tail = xp.where(remote, series, xp.log(0.5 * xp.erfc(near / math.sqrt(2))))
    return xp.where(z < 0, tail, xp.log1mexp(tail))
