"""Two scores as counts, with the means ``rate · exp(±d / score_scale)``.

References
----------
Maher (1982), Modelling association football scores.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ttt_pp.model.arrays import Floats
from ttt_pp.model.likelihood import ScoreFixture, ScoreLikelihood, Scores
from ttt_pp.model.parametrised import parameter

# Beyond this the log of a mean is held, so that neither it nor a derivative overflows.
_LARGEST_LOG = 200.0
_LARGEST_MEAN = 1e15
_MOST_NODES, _BATCH_VALUES = 1_000, 2**21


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
        """With ``x = d / scale`` and ``K`` the margin, ``P(K > 0 | x)`` is a distribution function.

        Its density is ``rate · exp(−2 rate cosh x) · (eˣ I₀(2 rate) + I₁(2 rate))``, and a win is a
        lead above a draw from it. That density is narrow, so a short grid serves any lead.
        """
        from scipy.special import ive, log_ndtr, logsumexp

        columns = np.broadcast_arrays(self.rate, mean / scale, np.sqrt(variance) / scale)
        rate, lead, sigma = (column[:, None] for column in columns)
        end = np.arccosh(1 + 20 / rate)
        spacing = 0.6 * np.minimum(sigma, (2 * rate + 4) ** -0.5)
        count = int(np.clip(np.max(2 * end / spacing, initial=0), 8, _MOST_NODES)) + 1
        found = np.empty((len(lead), 3))
        for rows in np.array_split(np.arange(len(lead)), 1 + len(lead) * count // _BATCH_VALUES):
            # Where all gaps share a rate, they share the grid too.
            own, last = (v[rows[:1] if np.ndim(self.rate) == 0 else rows] for v in (rate, end))
            x = last * np.linspace(-1, 1, count)
            level = np.log(2 * last / (count - 1)) - 2 * own * (np.cosh(x) - 1)
            density = level + np.log(own * (np.exp(x) * ive(0, 2 * own) + ive(1, 2 * own)))
            centre, spread = lead[rows], sigma[rows]
            for column, sign in ((0, 1), (2, -1)):
                terms = density + log_ndtr((sign * centre - x) / spread)
                found[rows, column] = logsumexp(terms, axis=1)
            drawn = level + np.log(ive(0, 2 * own) / spread) - ((x - centre) / spread) ** 2 / 2
            found[rows, 1] = logsumexp(drawn, axis=1) - np.log(2 * np.pi) / 2
        # A lead that is known better than the grid can resolve leaves draws what the rest leave.
        sharp = (sigma < 2 * end / (count - 1))[:, 0]
        found[sharp, 1] = np.log1p(-np.exp(found[sharp][:, ::2]).sum(axis=1).clip(max=1 - 1e-16))
        return found
