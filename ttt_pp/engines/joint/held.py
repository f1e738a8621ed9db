"""The evidence with the sites held, which has the true evidence's slope at a fixed point [1]_.

The evidence is stationary in the sites and the cavities. So a parameter acts only directly: on the
Gaussian density of the sites' locations, and on each outcome's probability under its cavity.

References
----------
.. [1] Seeger (2005). Expectation propagation for exponential families. Technical report, Berkeley.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ttt_pp.gaussian.blocks import BlockPlan
from ttt_pp.gaussian.factor import Factor
from ttt_pp.gaussian.schedule import Schedule
from ttt_pp.gaussian.sites import Cavities, Sites
from ttt_pp.likelihoods.observations import Observations
from ttt_pp.model.arrays import Floats
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Held
from ttt_pp.model.threads import one_thread


class Outcomes(NamedTuple):
    """What is held of a fit's outcomes. ``noise`` is `Problem.pair_noise`."""

    sites: Sites
    cavities: Cavities
    noise: Floats

    def under(self, problem: Problem) -> tuple[Sites, float]:
        """Return the sites under another model, and what its outcomes add to the evidence.

        A Gaussian outcome is its own site, and so follows the model. A partial order has no
        parameter. Between two teams, more noise goes to the outcome and not to the site, which is
        right even where the site is not quite matched.
        """
        observations, counts = Observations(problem), np.diff(problem.gaps.start)
        exact, (location, variance, blur) = observations.is_gaussian, self.sites
        added = (problem.pair_noise - self.noise) * (np.repeat(counts == 1, counts) & ~exact)
        matched, log_z = observations.match(
            Cavities(self.cavities.mean, self.cavities.variance + added)
        )
        location = np.where(exact, matched.location, location)
        variance = np.where(exact, matched.variance, variance - added)
        total = log_z[~exact & ~np.repeat(problem.has_groups, counts)].sum()
        return Sites(location, variance, blur), float(total + observations.constant.sum())


def held_evidence(schedule: Schedule, outcomes: Outcomes) -> Held:
    """Return joint EP's, each value of which costs one forward pass."""

    @one_thread()
    def evidence(problem: Problem) -> float:
        measured, total = outcomes.under(problem)
        factor = Factor(plan := BlockPlan(problem, schedule), measured)
        white = factor.whitened((measured.location - plan.read(problem.prior.mean))[:, None])
        return total - (factor.log_determinant + float(factor.signs @ white[:, 0] ** 2)) / 2

    return evidence
