"""Wins and ties under Gaussian performances: ``d > margin``, or ``|d| ≤ margin``.

EP's moments share no code with the two densities, which are NUTS's.

References
----------
Herbrich, Minka and Graepel (2006), TrueSkill: a Bayesian skill rating system.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, ClassVar

import numpy as np

from ttt_pp.gaussian import tails
from ttt_pp.gaussian.densities import log_pdf, scalar_log_cdf, scalar_log_pdf
from ttt_pp.gaussian.tails import LOG_ROOT_TWO_PI, Moments
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import inlined, sqrt
from ttt_pp.model.likelihood import RankFixture, RankLikelihood, Ranks
from ttt_pp.model.namespace import special_namespace

# Below this width, a difference of two CDFs cancels, and the density across it is nearly flat.
_NARROW = 1e-3


@dataclass(frozen=True)
class Probit(RankLikelihood):
    """The gap in performances, which is Gaussian, decides against the draw margin."""

    is_gaussian: ClassVar[bool] = True
    is_log_concave: ClassVar[bool] = True

    def log_density(self, outcome: Ranks, gap: Any, xp: Any) -> Any:
        lead, margin, tie = gap / outcome.sigma, outcome.margin / outcome.sigma, outcome.tied
        distance = xp.abs(lead)
        narrow = margin * (1 + distance) < _NARROW
        wide = xp.where(narrow, 1.0, margin)
        upper = xp.log_ndtr(xp.where(tie, wide - distance, outcome.sign * lead - margin))
        lower = xp.log_ndtr(-wide - distance)
        between = upper + xp.log(-xp.expm1(xp.where(tie, lower - upper, -1.0)))
        series = (
            xp.log(2 * xp.where(tie, margin, 1.0)) + log_pdf(lead) + (lead**2 - 1) * margin**2 / 6
        )
        return xp.where(tie, xp.where(narrow, series, between), upper)

    def sample(self, fixture: RankFixture, gap: Floats, rng: np.random.Generator) -> Floats:
        performance = rng.normal(gap, fixture.sigma)
        return np.sign(performance) * (np.abs(performance) >= fixture.margin)

    def margin_factor(self, p_draw: Any) -> Any:
        if not self.is_gaussian:
            return super().margin_factor(p_draw)
        if isinstance(p_draw, float) and 0 <= p_draw < 1:
            return _central_reach(p_draw)
        return math.sqrt(2) * special_namespace(p_draw).erfinv(p_draw)


def _central_reach(mass: float) -> float:
    """Return ``√2 erfinv(mass)`` without SciPy, whose loading would outlast a small fit."""
    normal = NormalDist()
    reach = abs(normal.inv_cdf((1 - mass) / 2))
    if mass < 0.5:  # 1 − mass was rounded. A Newton step wins back the digits.
        reach -= (math.erf(reach / math.sqrt(2)) - mass) / (2 * normal.pdf(reach))
    return reach


@inlined
def tilt_win(mean: float, variance: float, margin: float) -> Moments:
    """The moments of ``d > margin``."""
    precision = 1 / variance
    scale = sqrt(variance) * precision
    hazard, excess, remaining = tails.tail((mean - margin) * scale)
    return hazard * scale, hazard * excess * precision, remaining


@inlined
def tilt_tie(mean: float, variance: float, margin: float) -> Moments:
    """The moments of ``|d| ≤ margin``."""
    scale = 1 / sqrt(variance)
    shift, lost, remaining, _ = tails.window(abs(mean) * scale, margin * scale)
    return -math.copysign(shift * scale, mean), lost * scale * scale, remaining


@inlined
def log_z(tied: bool, mean: float, variance: float, margin: float) -> float:
    """The log probability of a win or a tie."""
    scale = 1 / sqrt(variance)
    if not tied:
        return tails.log_cdf((mean - margin) * scale)
    centre, half = abs(mean) * scale, margin * scale
    share = tails.window(centre, half)[3]
    if tails.is_narrow(centre, half):
        return math.log(2 * half * share) - 0.5 * centre * centre - LOG_ROOT_TWO_PI
    return tails.log_cdf(half - centre) + math.log(share)


@inlined
def compiled_log_density(tie: bool, lead: float, margin: float) -> tuple[float, float]:
    """Return the log probability of a win or a tie, and its derivative by the lead."""
    if not tie:
        value = scalar_log_cdf(lead - margin)
        return value, math.exp(scalar_log_pdf(lead - margin) - value)
    distance = abs(lead)
    if margin * (1 + distance) < _NARROW:
        value = (
            math.log(2 * margin) + scalar_log_pdf(lead) + (lead * lead - 1) * margin * margin / 6
        )
        return value, lead * (margin * margin / 3 - 1)
    upper = scalar_log_cdf(margin - distance)
    value = upper + math.log(-math.expm1(scalar_log_cdf(-margin - distance) - upper))
    slope = math.exp(scalar_log_pdf(margin - distance) - value) * math.expm1(-2 * margin * distance)
    return value, slope if lead > 0 else -slope
