"""The chances that the first of two teams wins, ties and loses, given a Gaussian lead."""

from typing import Any, NamedTuple

import numpy as np

from ttt_pp.likelihoods.defaults import DEFAULT_MODEL
from ttt_pp.likelihoods.events import PairEvents
from ttt_pp.likelihoods.tilting import TIE, WIN, Observed
from ttt_pp.model.arrays import Floats
from ttt_pp.model.likelihood import RankLikelihood

SIGNS = 1, 0, -1
"""The outcomes: the first team wins, ties, or loses."""


class Lead(NamedTuple):
    """The first team's performance less the second's. Arrays have shape ``(pairs,)``.

    ``noise`` is the part of ``variance`` that would remain if the skills were known, and ``margin``
    is the draw margin.
    """

    mean: Floats
    variance: Floats
    noise: Floats
    margin: Floats
    likelihood: RankLikelihood = DEFAULT_MODEL.rank_likelihood

    def take(self, rows: Any) -> "Lead":
        """Return the chosen pairs."""
        return Lead(
            self.mean[rows],
            self.variance[rows],
            self.noise[rows],
            self.margin[rows],
            self.likelihood,
        )

    def observe(self, sign: Any) -> tuple[Floats, Floats]:
        """Return each outcome's log probability, and the share of the skills' variance left."""
        sign = np.broadcast_to(sign, self.mean.shape)
        possible = (sign != 0) | (self.margin > 0)
        rows = Observed.of(np.where((sign == 0) & possible, TIE, WIN), 0.0, self.margin)
        if self.likelihood.is_gaussian:
            tilted = rows.at(np.where(sign < 0, -self.mean, self.mean), self.variance)
            kept: Floats = tilted.remaining + self.noise * tilted.curvature
        else:
            sign = np.where(possible, sign, 1.0)
            events = PairEvents(self.likelihood, np.sqrt(self.noise), self.margin, sign)
            rows = rows.with_cases(slice(None), [(events, 1.0, 1.0)])
            tilted = rows.at(self.mean, self.variance - self.noise)
            kept = tilted.remaining
        return np.where(possible, tilted.log_z, -np.inf), kept

    def log_chances(self) -> Floats:
        """Return the log probabilities of the `SIGNS`, shape ``(pairs, 3)``."""
        return np.column_stack([self.observe(sign)[0] for sign in SIGNS])

    def margin_for(self, share: float) -> float:
        """Return the one draw margin under which the pairs are expected to tie this often."""
        from scipy.optimize import brentq
        from scipy.special import ndtr

        mean, sigma = self.mean, np.sqrt(self.variance)

        def excess(margin: float) -> float:
            return np.mean(ndtr((margin - mean) / sigma) - ndtr((-margin - mean) / sigma)) - share

        return float(brentq(excess, 0, np.max(np.abs(mean) + 8 * sigma), xtol=1e-300, rtol=1e-12))

    def information(self) -> Floats:
        """Return what each result is expected to teach about the skills, in nats."""
        terms = (np.exp(log_z) * np.log(kept) for log_z, kept in map(self.observe, SIGNS))
        return np.maximum(-sum(terms) / 2, 0)
