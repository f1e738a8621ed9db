"""The log density of outcomes given the skills, as PyTensor graphs.

Two ranked teams have a closed form. In any other event the gaps between adjacent teams are
Gaussian with a tridiagonal covariance, since neighbouring gaps share a team. Scores observe the
gaps. Ranks confine them, so each is a smooth function of a free variable that keeps it in range.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt

from ttt_pp.mcmc.kernel import NARROW, REMOTE
from ttt_pp.mcmc.recursion import recur
from ttt_pp.model.layout import SCORE, TIE, WIN, Differences
from ttt_pp.model.ranges import namespace

_LOG_ROOT_TAU = math.log(2 * math.pi) / 2


def log_pdf(z: Any) -> Any:
    """Return the log density of a standard normal."""
    return -0.5 * z * z - _LOG_ROOT_TAU


def log_cdf(z: Any) -> Any:
    """Return ``log Φ(z)``. It and its derivative are finite and accurate in both tails.

    ``erfcx`` would be shorter, but numba cannot cache a function that calls it.
    """
    distance = pt.where(z < 0, -z, z)
    remote = distance > REMOTE
    near, far = pt.where(remote, 1.0, distance), pt.where(remote, distance, REMOTE)
    x = 1 / (far * far)
    series = log_pdf(far) + pt.log((1 - x * (1 - 3 * x * (1 - 5 * x * (1 - 7 * x)))) / far)
    tail = pt.where(remote, series, pt.log(0.5 * pt.erfc(near / math.sqrt(2))))
    return pt.where(z < 0, tail, pt.log1mexp(tail))


def root(square: Any) -> Any:
    """Return a square root whose derivative at 0 is 0 rather than NaN."""
    xp = namespace(square)
    return (square > 0) * xp.sqrt(xp.where(square > 0, square, 1.0))


def pair_log_density(outcome: Any, lead: Any, margin: Any) -> Any:
    """Return the log probability that the first of two teams wins (1), ties (0) or loses (−1).

    ``lead`` is its expected lead and ``margin`` the draw margin, both in sds of the difference.
    """
    tie, distance = pt.eq(outcome, 0), pt.abs(lead)
    narrow = margin * (1 + distance) < NARROW
    wide = pt.where(narrow, 1.0, margin)
    upper = log_cdf(pt.where(tie, wide - distance, outcome * lead - margin))
    lower = log_cdf(-wide - distance)
    between = upper + pt.log1mexp(pt.where(tie, lower - upper, -1.0))
    series = pt.log(2 * pt.where(tie, margin, 1.0)) + log_pdf(lead) + (lead**2 - 1) * margin**2 / 6
    return pt.where(tie, pt.where(narrow, series, between), upper)


class Gaps(NamedTuple):
    """What the density of adjacent teams' gaps needs besides the skills. Shapes ``(gaps,)``.

    Attributes
    ----------
    kind
        `WIN`, `TIE` or `SCORE`.
    bound
        The draw margin, or the observed score margin in skill units.
    spread
        The standard deviation of the gap given the skills.
    carry, precision
        A gap's surprise is its residual plus ``carry`` times the surprise of the gap before it.
        Surprises are independent, with this precision.
    constant
        The terms of the log density that depend on neither skills nor free variables.
    """

    kind: Any
    bound: Any
    spread: Any
    carry: Any
    precision: Any
    constant: Any


def gaps_of(
    differences: Differences, result: Any, noise: Any, reach: Any, score_variance: Any, scale: Any
) -> Gaps:
    """Factor the gaps' covariance. The arguments are those of `Teams`, and ``score_scale``."""
    start, better, worse, kind = differences
    follows = np.ones(len(kind))
    follows[start[:-1]] = 0.0
    before = np.maximum(np.arange(len(kind)) - 1, 0)
    xp = namespace(result, noise, reach, score_variance, scale)
    variance = noise[better] + noise[worse] + score_variance[better]
    shared = noise[better] * follows

    # The leading minors of a tridiagonal matrix follow a linear recursion, and a pivot is the
    # ratio of two. Dividing by a typical pivot keeps them in range in an event of many teams.
    typical = (variance + 1.5 * score_variance[better]) / 2
    diagonal, coupling = variance / typical, shared**2 / (typical * typical[before])
    move = xp.stack([diagonal * follows, -coupling, follows, 0 * follows], axis=1)
    first = xp.stack([diagonal * (1 - follows), 1 - follows], axis=1)
    minors = recur(move.reshape((len(kind), 2, 2)), first)
    pivot = typical * minors[:, 0] / minors[:, 1]

    scored, spread = kind == SCORE, xp.sqrt(variance)
    margin = root(reach[better] + reach[worse])
    bound = xp.where(scored, (result[better] - result[worse]) / scale, margin)
    slope = xp.where(scored, 1 / scale, xp.where(kind == TIE, 2 * margin, spread))
    constant = xp.log(slope) - xp.log(pivot) / 2 - _LOG_ROOT_TAU
    return Gaps(kind, bound, spread, shared / pivot[before], 1 / pivot, constant)


def gap_log_density(gaps: Gaps, expected: Any, free: Any) -> Any:
    """Return each gap's log density given the gaps before it, shape ``(gaps,)``.

    A win's gap is ``bound + spread · ∫Φ(free)`` and a tie's is ``bound · (2Φ(free) − 1)``. Under
    both maps a density that is flat at the edge of its range gets a Gaussian tail. The result is
    relative to a standard normal prior on ``free``, whose average is the event's probability.
    """
    win, tie, log_below = pt.eq(gaps.kind, WIN), pt.eq(gaps.kind, TIE), log_cdf(free)
    below = pt.exp(log_below)
    excess = gaps.spread * (free * below + pt.exp(log_pdf(free)))
    gap = gaps.bound * pt.where(tie, 2 * below - 1, 1.0) + pt.where(win, excess, 0.0)
    surprise = recur(gaps.carry[:, None, None], (gap - expected)[:, None])[:, 0]
    stretch = pt.where(win, log_below - log_pdf(free), 0.0)
    return gaps.constant + stretch - 0.5 * gaps.precision * surprise**2
