"""The evidence with the sites held, which has the true evidence's slope at a fixed point [1]_.

The evidence is stationary in the sites and the cavities. So a parameter acts only directly: on the
Gaussian density of the sites' locations, and on each outcome's probability under its cavity.

References
----------
.. [1] Seeger (2005). Expectation propagation for exponential families. Technical report, Berkeley.
"""

from __future__ import annotations

import numpy as np

from ttt_pp.gaussian.blocks import BlockPlan
from ttt_pp.gaussian.factor import Factor
from ttt_pp.gaussian.schedule import Schedule
from ttt_pp.gaussian.sites import Cavities, Sites
from ttt_pp.likelihoods.observations import Observations
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Held
from ttt_pp.model.threads import one_thread


def outcome_terms(problem: Problem, sites: Sites, cavities: Cavities) -> tuple[Sites, float]:
    """Return the sites under another model, and what its outcomes add to the evidence.

    A Gaussian outcome is its own site, and so follows the model. A partial order has no parameter.
    """
    observations = Observations(problem)
    (matched, log_z), exact = observations.match(cavities), observations.is_gaussian
    location, variance = (np.where(exact, matched[part], sites[part]) for part in (0, 1))
    counted = ~exact & ~np.repeat(problem.has_groups, np.diff(problem.gaps.start))
    total = log_z[counted].sum() + observations.constant.sum()
    return Sites(location, variance, sites.blur), float(total)


def held_evidence(schedule: Schedule, sites: Sites, cavities: Cavities) -> Held:
    """Return joint EP's, each value of which costs one forward pass."""

    @one_thread()
    def evidence(problem: Problem) -> float:
        measured, total = outcome_terms(problem, sites, cavities)
        factor = Factor(plan := BlockPlan(problem, schedule), measured)
        white = factor.whitened((measured.location - plan.read(problem.prior.mean))[:, None])
        return total - (factor.log_determinant + float(factor.signs @ white[:, 0] ** 2)) / 2

    return evidence
