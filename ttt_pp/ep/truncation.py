"""What one observation says about a Gaussian difference ``d ~ N(mean, variance)``.

With ``Z`` the observation's probability, each ``*_moments`` function returns

- ``gradient``, which is ``∂ log Z / ∂ mean``;
- ``curvature``, which is ``−∂² log Z / ∂ mean²``;
- ``remaining``, which is ``1 − variance · curvature``, computed without cancellation.

The difference's mean then moves by ``variance · gradient`` and its variance shrinks by the factor
``remaining``. All of them keep their relative accuracy in every tail.
"""

import math
from typing import Any

import numpy as np

from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import compiled, inlined, lean, sqrt
from ttt_pp.model.layout import TIE, WIN

Moments = tuple[float, float, float]

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_ROOT_HALF = math.sqrt(0.5)
_REACH = 8.0
_PIECES_PER_UNIT = 8
_DEGREE = 7


def _fit_hazard() -> Floats:
    """Interpolate ``φ(t) / Φ(t)`` at Chebyshev nodes, one polynomial for each piece of the line.

    A row is one cache line and takes seven multiply-adds, where ``exp`` and ``erfc`` take several
    times as long. The relative error is 1e-14 for ``t < 1`` and grows to 1e-9 at the upper end,
    where the value itself is 1e-14.
    """
    nodes = 0.5 * np.cos(np.pi * (np.arange(_DEGREE + 1) + 0.5) / (_DEGREE + 1))
    centres = np.arange(2 * _REACH * _PIECES_PER_UNIT + 1)
    t = (centres + nodes[:, None]) / _PIECES_PER_UNIT - _REACH
    below = 0.5 * np.vectorize(math.erfc)(-t * _ROOT_HALF)
    values = np.exp(-0.5 * t * t - _LOG_ROOT_TWO_PI) / below
    return np.ascontiguousarray(np.linalg.solve(np.vander(nodes, increasing=True), values).T)


HAZARD_PIECES = _fit_hazard()


@lean
def _far_tail(t: float) -> Moments:
    if t > 0:
        hazard = math.exp(-0.5 * t * t - _LOG_ROOT_TWO_PI)
        return hazard, hazard + t, 1 - hazard * (hazard + t)
    # Laplace's continued fraction: φ/Φ = x + 1/(x + 2/(x + 3/…)) at x = −t.
    second = 0.0
    for k in range(24, 1, -1):
        second = k / (second - t)
    excess = 1 / (second - t)
    return excess - t, excess, excess * (second - excess)


@inlined
def _tail(t: float) -> Moments:
    """For ``z ~ N(0, 1)`` given ``z > −t``: its mean, its mean above ``−t``, and its variance."""
    if not abs(t) < _REACH:
        return _far_tail(t)
    place = (t + _REACH) * _PIECES_PER_UNIT
    piece = np.uint32(place + 0.5)
    x = place - piece
    c, x2 = HAZARD_PIECES, x * x
    low = (c[piece, 0] + c[piece, 1] * x) + (c[piece, 2] + c[piece, 3] * x) * x2
    high = (c[piece, 4] + c[piece, 5] * x) + (c[piece, 6] + c[piece, 7] * x) * x2
    hazard = low + high * (x2 * x2)
    return hazard, hazard + t, 1 - hazard * (hazard + t)


@inlined
def _log_cdf(t: float) -> float:
    if t > 0:
        return math.log1p(-0.5 * math.erfc(t * _ROOT_HALF))
    return -0.5 * t * t - _LOG_ROOT_TWO_PI - math.log(_tail(t)[0])


@lean
def _window(centre: float, half: float) -> tuple[float, float, float, float]:
    """For ``z ~ N(0, 1)`` within ``half`` of ``centre ≥ 0``: mean, 1 − variance, variance, share.

    ``share`` is the window's part of the mass above its lower end. For a narrow window it is
    instead the mean of the density over it, relative to that at its centre.
    """
    if _is_narrow(centre, half):
        # exp(−c·u − u²/2) = Σ Heₙ(c) (−u)ⁿ / n!, integrated term by term over |u| ≤ half.
        even, odd, mass, first, second = 1.0, -centre * half, 0.0, 0.0, 0.0
        for n in range(0, 22, 2):
            mass += even / (n + 1)
            first += odd / (n + 3)
            second += even / (n + 3)
            even = -half * (centre * odd + half * even) / (n + 2)
            odd = -half * (centre * even + half * odd) / (n + 3)
        shift = first / mass
        variance = half * half * (second / mass - shift * shift)
        return centre + half * shift, 1 - variance, variance, mass
    # The window is the tail above its lower end, less the tail above its upper end.
    mean, excess, variance = _tail(half - centre)
    far_mean, far_excess, far_variance = _tail(-half - centre)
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
def _is_narrow(centre: float, half: float) -> bool:
    return half < 0.1 and centre * half < 1


@inlined
def win_moments(mean: float, variance: float, margin: float) -> Moments:
    """The moments of ``d > margin``."""
    precision = 1 / variance
    scale = sqrt(variance) * precision
    hazard, excess, remaining = _tail((mean - margin) * scale)
    return hazard * scale, hazard * excess * precision, remaining


@inlined
def tie_moments(mean: float, variance: float, margin: float) -> Moments:
    """The moments of ``|d| ≤ margin``."""
    scale = 1 / sqrt(variance)
    shift, lost, remaining, _ = _window(abs(mean) * scale, margin * scale)
    return -math.copysign(shift * scale, mean), lost * scale * scale, remaining


@inlined
def score_moments(mean: float, variance: float, observed: float) -> Moments:
    """The moments of ``d = observed``, where ``variance`` includes the score's noise."""
    return (observed - mean) / variance, 1 / variance, 0.0


@inlined
def moments(kind: int, mean: float, variance: float, bound: float) -> Moments:
    """The moments of an observation of any kind."""
    if kind == WIN:
        return win_moments(mean, variance, bound)
    if kind == TIE:
        return tie_moments(mean, variance, bound)
    return score_moments(mean, variance, bound)


@inlined
def log_normaliser(kind: int, mean: float, variance: float, bound: float) -> float:
    """``log Z`` of an observation of any kind."""
    scale = 1 / sqrt(variance)
    if kind == WIN:
        return _log_cdf((mean - bound) * scale)
    if kind == TIE:
        centre, half = abs(mean) * scale, bound * scale
        share = _window(centre, half)[3]
        if _is_narrow(centre, half):
            return math.log(2 * half * share) - 0.5 * centre * centre - _LOG_ROOT_TWO_PI
        return _log_cdf(half - centre) + math.log(share)
    return math.log(scale) - 0.5 * ((bound - mean) * scale) ** 2 - _LOG_ROOT_TWO_PI


@compiled
def _observe(kind: Any, mean: Floats, variance: Floats, bound: Floats, out: Floats) -> None:
    for j in range(len(kind)):
        out[0, j] = log_normaliser(kind[j], mean[j], variance[j], bound[j])
        out[1, j], out[2, j], out[3, j] = moments(kind[j], mean[j], variance[j], bound[j])


def observe(
    kind: Any, mean: Any, variance: Any, bound: Any
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return ``log Z``, gradient, curvature and remaining for arrays of shape ``(n,)``."""
    columns = np.array(np.broadcast_arrays(kind, mean, variance, bound), dtype=float)
    out = np.empty_like(columns)
    _observe(columns[0].astype(np.int8), columns[1], columns[2], columns[3], out)
    return out[0], out[1], out[2], out[3]
