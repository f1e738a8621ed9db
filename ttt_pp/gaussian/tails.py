"""The moments of a standard normal that is cut to a tail or to a window.

All of them keep their relative accuracy however far out the cut is.
"""

import math
from typing import Any

import numpy as np

from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free, inlined

Moments = tuple[float, float, float]

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_ROOT_HALF = math.sqrt(0.5)
_TABLE_END = 8.0
_PIECES_PER_UNIT = 8
_DEGREE = 7


def _fit_hazard() -> Floats:
    """Interpolate ``φ(t) / Φ(t)`` at Chebyshev nodes, one polynomial for each piece of the line.

    A row is one cache line and takes seven multiply-adds, where ``exp`` and ``erfc`` take several
    times as long. The relative error is 1e-14 for ``t < 1`` and grows to 1e-9 at the upper end,
    where the value itself is 1e-14.
    """
    nodes = 0.5 * np.cos(np.pi * (np.arange(_DEGREE + 1) + 0.5) / (_DEGREE + 1))
    centres = np.arange(2 * _TABLE_END * _PIECES_PER_UNIT + 1)
    t = (centres + nodes[:, None]) / _PIECES_PER_UNIT - _TABLE_END
    below = 0.5 * np.vectorize(math.erfc)(-t * _ROOT_HALF)
    values = np.exp(-0.5 * t * t - LOG_ROOT_TWO_PI) / below
    return np.ascontiguousarray(np.linalg.solve(np.vander(nodes, increasing=True), values).T)


HAZARD_PIECES = _fit_hazard()


@allocation_free
def _far_tail(t: float) -> Moments:
    if t > 0:
        hazard = math.exp(-0.5 * t * t - LOG_ROOT_TWO_PI)
        return hazard, hazard + t, 1 - hazard * (hazard + t)
    # Laplace's continued fraction: φ/Φ = x + 1/(x + 2/(x + 3/…)) at x = −t.
    second = 0.0
    for k in range(5 + int(min(19.0, 160 / abs(t))) if t < 0 else 2, 1, -1):
        second = k / (second - t)
    excess = 1 / (second - t)
    return excess - t, excess, excess * (second - excess)


@inlined
def tail(t: float) -> Moments:
    """For ``z ~ N(0, 1)`` given ``z > −t``: its mean, its mean above ``−t``, and its variance."""
    if not abs(t) < _TABLE_END:
        return _far_tail(t)
    place = (t + _TABLE_END) * _PIECES_PER_UNIT
    piece = np.uint32(place + 0.5)
    x = place - piece
    c, x2 = HAZARD_PIECES, x * x
    low = (c[piece, 0] + c[piece, 1] * x) + (c[piece, 2] + c[piece, 3] * x) * x2
    high = (c[piece, 4] + c[piece, 5] * x) + (c[piece, 6] + c[piece, 7] * x) * x2
    hazard = low + high * (x2 * x2)
    return hazard, hazard + t, 1 - hazard * (hazard + t)


@inlined
def log_cdf(t: float) -> float:
    if t >= 0:
        return math.log1p(-0.5 * math.erfc(t * _ROOT_HALF))
    return -0.5 * t * t - LOG_ROOT_TWO_PI - math.log(tail(t)[0])


@allocation_free
def window(centre: float, half: float) -> tuple[float, float, float, float]:
    """For ``z ~ N(0, 1)`` within ``half`` of ``centre ≥ 0``: mean, 1 − variance, variance, share.

    ``share`` is the window's part of the mass above its lower end. For a narrow window it is
    instead the mean of the density over it, relative to that at its centre.
    """
    if is_narrow(centre, half):
        # exp(−c·u − u²/2) = Σ Heₙ(c) (−u)ⁿ / n!, integrated term by term over |u| ≤ half.
        even, odd, mass, first, second, n = 1.0, -centre * half, 0.0, 0.0, 0.0, 0
        while abs(even) + abs(odd) > 1e-19:
            mass += even / (n + 1)
            first += odd / (n + 3)
            second += even / (n + 3)
            even = -half * (centre * odd + half * even) / (n + 2)
            odd = -half * (centre * even + half * odd) / (n + 3)
            n += 2
        shift = first / mass
        variance = half * half * (second / mass - shift * shift)
        return centre + half * shift, 1 - variance, variance, mass
    # The window is the tail above its lower end, less the tail above its upper end.
    mean, excess, variance = tail(half - centre)
    far_mean, far_excess, far_variance = tail(-half - centre)
    beyond = math.exp(-2 * centre * half) * mean / far_mean
    scale = 1 / (1 - beyond)
    apart = (2 * half + far_excess - excess) * scale
    spread = beyond * apart * apart
    return (
        mean - beyond * apart,
        (mean * excess - beyond * far_mean * far_excess) * scale + spread,
        (variance - beyond * far_variance) * scale - spread,
        1 - beyond,
    )


@inlined
def is_narrow(centre: float, half: float) -> bool:
    return half < 0.1 and centre * half < 1


def _reflected(lower: Floats, upper: Floats) -> tuple[Any, Floats, Floats]:
    """Reflect intervals to the lower tail, where the normal's distribution function is accurate.

    Return which were reflected, the log mass below each one's top, and the interval's share of it.
    """
    from scipy.special import log_ndtr

    flip = upper > -lower
    log_top = log_ndtr(np.where(flip, -lower, upper))
    share = -np.expm1(log_ndtr(np.where(flip, -upper, lower)) - log_top)
    return flip, log_top, np.maximum(share, np.finfo(float).tiny)


def log_mass_between(lower: Floats, upper: Floats) -> Floats:
    """Return the log probabilities that standard normals have ``lower < z ≤ upper``."""
    _, log_top, share = _reflected(lower, upper)
    return log_top + np.log(share)


def draw_between(lower: Floats, upper: Floats, uniform: Floats) -> tuple[Floats, Floats]:
    """Return quantiles of standard normals cut to ``lower < z ≤ upper``, and the log masses."""
    from scipy.special import ndtri_exp

    flip, log_top, share = _reflected(lower, upper)
    level = log_top + np.log1p(-share * np.where(flip, uniform, 1 - uniform))
    value = ndtri_exp(np.minimum(level, -1e-300))
    return np.where(flip, -value, value), log_top + np.log(share)
