"""Where each team will finish: its chance to win, of the first few places, and its expected rank.

A team's place is that of its performance, so a draw margin matters only to winning alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from ttt_pp.likelihoods.fields import grid, orders
from ttt_pp.likelihoods.fields.counts import Levels
from ttt_pp.likelihoods.fields.performances import Performances
from ttt_pp.likelihoods.fields.simulated import simulated_places
from ttt_pp.model.arrays import Floats
from ttt_pp.model.threads import one_thread


class Places:
    """The places of a line-up, each by the most exact method that the teams allow.

    ``tops`` are the numbers of places whose chances may be asked for. Answers have shape
    ``(teams,)``.
    """

    def __init__(self, performances: Performances, tops: Sequence[int] = ()) -> None:
        self._performances, self._teams = performances, performances.teams
        self._tops = [top for top in tops if top < self._teams]

    def wins(self) -> Floats:
        """Return each team's probability of finishing first alone."""
        performances = self._performances
        if self._teams == 2:
            return performances.pair_chances()[:2]
        if not performances.exact and (nested := orders.grid_of(performances)):
            return grid.win_probabilities(nested).clip(0, 1)
        return self._levels.top_probabilities(1) if self._levels else self._simulated[0]

    def top(self, top: int) -> Floats:
        """Return each team's probability of one of the first ``top`` places."""
        if top >= self._teams:
            return np.ones(self._teams)
        if self._teams == 2:
            lead = self._performances.lead()
            chances = np.exp(lead._replace(margin=0 * lead.margin).log_chances()[:, ::2])
            return (self._performances.total.weight @ chances).clip(0, 1)
        if self._levels:
            return self._levels.top_probabilities(top)
        return self._simulated[1][self._tops.index(top)]

    def expected_ranks(self) -> Floats:
        """Return each team's expected rank, from 1."""
        total = self._performances.total
        if self._teams == 2:
            return 2 - self.top(1)
        if total.covariance is None:
            return self._levels.expected_ranks() if self._levels else self._simulated[2]
        own = total.covariance.diagonal()
        of_gaps = (own[:, None] + own - 2 * total.covariance).clip(0)
        sigma = np.sqrt(of_gaps + total.variance + total.variance.T)
        return 0.5 + ndtr((total.mean - total.mean.T) / sigma).sum(axis=1)

    @cached_property
    def _levels(self) -> Levels | None:
        variance = self._performances.independent_variance()
        return None if variance is None else Levels.of(self._performances.total.mean[0], variance)

    @cached_property
    def _simulated(self) -> tuple[Floats, list[Floats], Floats]:
        with one_thread():
            return simulated_places(self._performances, self._tops)
