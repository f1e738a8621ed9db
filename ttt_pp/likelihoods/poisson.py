"""Two scores as counts, with the means ``rate · exp(±d / score_scale)``.

References
----------
Maher (1982), Modelling association football scores.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ttt_pp.gaussian.densities import log_pdf
from ttt_pp.model.arrays import Floats
from ttt_pp.model.likelihood import ScoreFixture, ScoreLikelihood, Scores
from ttt_pp.model.parametrised import parameter

# Beyond this the log of a mean is held, so that neither it nor a derivative overflows.
_LARGEST_LOG = 200.0
_LARGEST_MEAN = 1e15
_BATCH = 10_000


@dataclass(frozen=True)
class Poisson(ScoreLikelihood):
    """Goals, runs or points: both teams' counts are observed.

    Parameters
    ----------
    rate : float
        Each team's mean score when the two perform alike.
    """

    rate: float = parameter(1.3, lower=0, strict=True)

    is_log_concave: ClassVar[bool] = True

    def log_density(self, outcome: Scores, gap: Any, xp: Any) -> Any:
        factorials = xp.gammaln(outcome.first + 1) + xp.gammaln(outcome.second + 1)
        constant = outcome.total * xp.log(self.rate) - factorials
        return self._log_kernel(outcome, gap, xp) + constant

    def _log_kernel(self, outcome: Scores, gap: Any, xp: Any) -> Any:
        """Return the part of the log density that depends on the gap."""
        lead = gap / outcome.scale
        growth = xp.exp(xp.minimum(xp.abs(lead), _LARGEST_LOG))
        return outcome.margin * lead - self.rate * (growth + 1 / growth)

    def sample(self, fixture: ScoreFixture, gap: Floats, rng: np.random.Generator) -> Any:
        lead = np.clip(gap / fixture.scale, -_LARGEST_LOG, _LARGEST_LOG)
        means = (np.minimum(self.rate * np.exp(sign * lead), _LARGEST_MEAN) for sign in (1, -1))
        return tuple(1.0 * rng.poisson(mean) for mean in means)

    def fault(self, outcome: Scores) -> tuple[Any, str]:
        scores = np.array([outcome.first, outcome.second])
        return ((scores < 0) | (scores % 1 > 0)).any(axis=0), "whole numbers from 0"

    def peak(self, outcome: Scores, xp: Any) -> tuple[Any, Any]:
        centre = outcome.scale * xp.arcsinh(outcome.margin / (2 * self.rate))
        return centre, outcome.scale * (outcome.margin**2 + 4 * self.rate**2 + 1) ** -0.25

    def margin_moments(self, fixture: ScoreFixture, mean: Floats, variance: Floats) -> Any:
        lead, spread = mean / fixture.scale, variance / fixture.scale**2
        with np.errstate(over="ignore", invalid="ignore"):
            twice = 2 * self.rate * np.exp(spread / 2)
            between = np.expm1(spread) * np.cosh(2 * lead) - np.expm1(-spread)
            return twice * np.sinh(lead), twice * np.cosh(lead) + twice**2 * between / 2

    def log_chances(self, scale: Any, mean: Floats, variance: Floats) -> Floats:
        rate, lead, sigma = np.broadcast_arrays(self.rate, mean / scale, np.sqrt(variance) / scale)
        is_sharp, found = sigma < _luck(rate) / 4, np.empty((len(lead), 3))
        for chances, chosen in ((_over_leads, is_sharp), (_over_thresholds, ~is_sharp)):
            for rows in np.array_split(np.flatnonzero(chosen), 1 + chosen.sum() // _BATCH):
                if len(rows):
                    own = rate[rows if np.ndim(self.rate) else rows[:1], None]
                    found[rows] = chances(own, lead[rows, None], sigma[rows, None])
        return found


def _luck(rate: Floats) -> Floats:
    """Return about the change in the log of the means that it takes to change who wins."""
    return (2 * rate + 4) ** -0.5


def _over_leads(rate: Floats, lead: Floats, sigma: Floats) -> Floats:
    """Average the chances over a lead that is well known, by Gauss–Hermite quadrature."""
    from scipy.stats import skellam

    nodes, weights = np.polynomial.hermite_e.hermegauss(7)
    growth = np.exp(np.clip(lead + sigma * nodes, -10, 10))
    means = rate * growth, rate / growth
    chances = [skellam.sf(0, *means), skellam.pmf(0, *means), skellam.cdf(-1, *means)]
    return np.log(np.maximum(np.array(chances) @ weights / weights.sum(), 1e-300)).T


def _over_thresholds(rate: Floats, lead: Floats, sigma: Floats) -> Floats:
    """With ``K`` the margin and ``x`` the lead, ``P(K > 0 | x)`` is a distribution function.

    Its density is ``rate · exp(−2 rate cosh x) · (eˣ I₀(2 rate) + I₁(2 rate))``, and a win is a
    lead above a draw from it. That density is narrow, so a short grid serves however wide the lead
    is.
    """
    from scipy.special import ive, log_ndtr, logsumexp

    end = np.arccosh(1 + 15 / rate)
    count = int(np.max(2 * end / (0.7 * np.minimum(sigma, _luck(rate))))) + 2
    x = end * np.linspace(-1, 1, count)
    level = np.log(2 * end / (count - 1)) - 2 * rate * (np.cosh(x) - 1)
    density = level + np.log(rate * (np.exp(x) * ive(0, 2 * rate) + ive(1, 2 * rate)))
    win, loss = (density + log_ndtr((sign * lead - x) / sigma) for sign in (1, -1))
    draw = level + np.log(ive(0, 2 * rate) / sigma) + log_pdf((x - lead) / sigma)
    return np.column_stack([logsumexp(terms, axis=1) for terms in (win, draw, loss)])
