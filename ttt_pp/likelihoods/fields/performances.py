"""What a fit believes of the performances in a line-up."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ttt_pp.gaussian.mixture import Mixture
from ttt_pp.likelihoods.pairs import Lead
from ttt_pp.model.arrays import Floats
from ttt_pp.model.likelihood import RankLikelihood


class Performances(NamedTuple):
    """What decides an event, for each component of a fit's mixture.

    Attributes
    ----------
    total : Mixture
        The teams' performances, noise included.
    noise : ndarray, shape (components, teams)
        Their variances given the skills: ``Σ (weight · beta)²``.
    margin_share : ndarray, shape (components, teams)
        The draw margin between two teams is the square root of their total margin_share.
    likelihood : RankLikelihood
    count_chances : callable, optional
        Where the scores decide who wins, `ScoreLikelihood.log_chances` of a gap's moments.
    exact : bool
        Whether it is an exact field, which has no margin, and where equal ranks are unordered.
    by_own_margins : callable, optional
        `pair_chances`, where the players have draw margins of their own.
    """

    total: Mixture
    noise: Floats
    margin_share: Floats
    likelihood: RankLikelihood
    count_chances: Callable[[Floats, Floats], Floats | None] | None = None
    exact: bool = False
    by_own_margins: Callable[[], Floats] | None = None

    @property
    def teams(self) -> int:
        """The number of teams."""
        return self.noise.shape[1]

    @property
    def allows_ties(self) -> bool:
        """Whether any pair of teams has a draw margin."""
        return bool(self.margin_share.any())

    def lead(self) -> Lead:
        """Return the first of two teams' lead on the second, for each component."""
        _, mean, variance, covariance = self.total
        spread = variance[:, 0] + variance[:, 1]
        if covariance is not None:
            spread = spread + max(covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1], 0.0)
        margin = np.sqrt(self.margin_share.sum(axis=1))
        return Lead(
            mean[:, 0] - mean[:, 1], spread, self.noise.sum(axis=1), margin, self.likelihood
        )

    def pair_chances(self) -> Floats:
        """Return the probabilities that the first of two teams wins, loses and ties."""
        if self.by_own_margins and not self.count_chances:
            return self.by_own_margins()
        lead = self.lead()
        logs = self.count_chances(lead.mean, lead.variance) if self.count_chances else None
        chances = np.exp((lead.log_chances() if logs is None else logs)[:, [0, 2, 1]])
        return (self.total.weight @ chances).clip(0, 1)

    def as_gaussian(self) -> Performances:
        """Return one component with this mixture's moments, and its average noise and reach."""
        weight = self.total.weight
        if len(weight) == 1:
            return self
        mean, covariance = self.total.summary()
        own = weight @ self.total.variance
        total = Mixture(np.ones(1), mean[None], own[None], covariance - np.diag(own))
        noise, share = (weight @ self.noise)[None], (weight @ self.margin_share)[None]
        return Performances(total, noise, share, self.likelihood.averaged(weight), exact=self.exact)

    def independent_variance(self) -> Floats | None:
        """Return variances of independent teams that have the same gaps, if there are any.

        Only gaps matter, so a level that all teams share drops out. Three teams nearly always
        have such variances, since their three gaps determine them.
        """
        weight, _, variance, covariance = self.total
        if len(weight) > 1:
            return None
        if covariance is None:
            return variance[0]
        own = covariance.diagonal()
        gaps, count = own[:, None] + own - 2 * covariance, self.teams
        totals = gaps.sum(axis=1)
        fitted = (totals - totals.sum() / (2 * count - 2)) / max(count - 2, 1)
        misfit = gaps - (fitted[:, None] + fitted) * (1 - np.eye(count))
        found = fitted + variance[0]
        usable = found.min() > 0 and np.abs(misfit).max() <= 1e-10 * found.min()
        return found if usable else None
