"""The PyMC model's log density and its gradient for fixed parameters, as one cached kernel.

It restates `ttt_pp.mcmc.likelihood`, and the tests hold the two equal. It shares no code with EP.
"""

import math

import numpy as np

from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import compiled, inlined
from ttt_pp.model.layout import SCORE, TIE, WIN

_LOG_ROOT_TAU = math.log(2 * math.pi) / 2
_ROOT_TWO = math.sqrt(2)

REMOTE = 30.0
"""This many sds out, erfc is still far from underflow and its series is good to 1e-12."""

NARROW = 1e-3
"""Below this width, a difference of two CDFs cancels, and the density across it is nearly flat."""


@inlined
def _log_pdf(z: float) -> float:
    return -0.5 * z * z - _LOG_ROOT_TAU


@compiled
def _log_cdf(z: float) -> float:
    if z > 0:
        return math.log1p(-0.5 * math.erfc(z / _ROOT_TWO))
    if z > -REMOTE:
        return math.log(0.5 * math.erfc(-z / _ROOT_TWO))
    x = 1 / (z * z)
    return _log_pdf(z) + math.log((1 - x * (1 - 3 * x * (1 - 5 * x * (1 - 7 * x)))) / -z)


@inlined
def _pair(tie: bool, lead: float, margin: float) -> tuple[float, float]:
    """Return the log probability of a win or a tie, and its derivative by the lead."""
    if not tie:
        value = _log_cdf(lead - margin)
        return value, math.exp(_log_pdf(lead - margin) - value)
    distance = abs(lead)
    if margin * (1 + distance) < NARROW:
        value = math.log(2 * margin) + _log_pdf(lead) + (lead * lead - 1) * margin * margin / 6
        return value, lead * (margin * margin / 3 - 1)
    upper = _log_cdf(margin - distance)
    value = upper + math.log(-math.expm1(_log_cdf(-margin - distance) - upper))
    slope = math.exp(_log_pdf(margin - distance) - value) * math.expm1(-2 * margin * distance)
    return value, slope if lead > 0 else -slope


@inlined
def _ranked_gap(
    tie: bool, free: float, bound: float, spread: float
) -> tuple[float, float, float, float]:
    """Return a gap and its log stretch, each followed by its derivative by the free variable."""
    log_below, log_density = _log_cdf(free), _log_pdf(free)
    below, density = math.exp(log_below), math.exp(log_density)
    if tie:
        return bound * (2 * below - 1), 2 * bound * density, 0.0, 0.0
    stretch = log_below - log_density
    gap = bound + spread * (free * below + density)
    return gap, spread * below, stretch, math.exp(-stretch) + free


@compiled
def log_density(
    point: Floats, base: Floats, links: Indices, weights: Floats, places: Indices, gaps: Floats
) -> tuple[float, Floats, Floats, Floats, Floats]:
    """Return the log density, its gradient, the skills, each event's term and the free gaps.

    Parameters
    ----------
    point : ndarray, shape (unknowns,)
        The standard variables and then the free gaps.
    base : ndarray, shape (values,)
        The constant term of each linear value. Those are the point, the states, the skills and
        the expected gaps, in this order.
    links, weights : ndarray, shapes (links, 2) and (links,)
        In turn, each adds ``weight × values[link[1]]`` to ``values[link[0]]``.
    places : ndarray, shape (gaps + 1, 3)
        Each gap's event, kind, and free variable or -1. The last row counts the events, the skills
        and the free gaps.
    gaps : ndarray, shape (gaps, 5)
        The bound, spread, carry, precision and constant of `Gaps`.
    """
    size, count = len(point), len(gaps)
    first = len(base) - count
    values, adjoint, total = base.copy(), np.zeros(len(base)), 0.0
    for i in range(size):
        values[i], adjoint[i] = point[i], -point[i]
        total += _log_pdf(point[i])
    for k in range(len(weights)):
        values[links[k, 0]] += weights[k] * values[links[k, 1]]

    of_events, surprise, slopes = np.zeros(places[count, 0]), np.zeros(count + 1), np.zeros(count)
    for j in range(count):
        kind, free, expected = places[j, 1], places[j, 2], values[first + j]
        gap, spread, stretch = gaps[j, 0], gaps[j, 1], 0.0
        if kind != SCORE and free < 0:
            term, slope = _pair(kind != WIN, expected / spread, gap / spread)
            adjoint[first + j] = slope / spread
        else:
            if kind != SCORE:
                gap, slopes[j], stretch, slope = _ranked_gap(kind == TIE, point[free], gap, spread)
                adjoint[free] += slope
            surprise[j + 1] = gap - expected + gaps[j, 2] * surprise[j]
            term = gaps[j, 4] + stretch - 0.5 * gaps[j, 3] * surprise[j + 1] ** 2
        of_events[places[j, 0]] += term
        total += term

    pull = 0.0
    for j in range(count - 1, -1, -1):
        pull += gaps[j, 3] * surprise[j + 1]
        adjoint[first + j] += pull
        if places[j, 2] >= 0:
            adjoint[places[j, 2]] -= pull * slopes[j]
        pull *= gaps[j, 2]
    for k in range(len(weights) - 1, -1, -1):
        adjoint[links[k, 1]] += weights[k] * adjoint[links[k, 0]]
    skills, free_gaps = values[first - places[count, 1] : first], point[size - places[count, 2] :]
    return total, adjoint[:size].copy(), skills.copy(), of_events, free_gaps.copy()
