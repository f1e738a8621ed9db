"""A Newton step on the means, for the rare history on which extrapolation stalls.

At the fixed point the means are those of the prior times the sites on the differences, a linear
system with all correlations in it. Solving that system moves every slow mode at once, such as the
gap between two pools that one game joins. It costs about as much as a whole ordinary fit.
"""

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from ttt_pp.ep.covariance.iterative import IterativeGaussian
from ttt_pp.ep.factorized.marginals import assess, skill_moments, summarise
from ttt_pp.ep.factorized.passes import Passes
from ttt_pp.ep.joint.sites import Sites, noise_bands
from ttt_pp.model.arrays import Floats, owners_of
from ttt_pp.model.solution import Convergence, Solution


def newton_step(passes: Passes, marginals: Floats, tolerance: float) -> None:
    """After an outward pass, move the sites so that the means solve the linear system."""
    plan, problem, sites = passes.plan, passes.plan.problem, passes.chains.sites
    log_evidence, loo, state = summarise(plan, assess(passes, tolerance))
    mean, variance = skill_moments(plan, marginals)
    observed = Sites.stored(problem, state)
    own, beside = noise_bands(problem)
    root = cholesky_banded(np.array([own + observed.variance, beside]), lower=True)
    _, better, worse, _ = problem.differences
    team = owners_of(problem.table.team_start)[plan.member]
    weight = 1.0 if plan.teams is None else plan.teams.weight

    def forces(skills: Floats) -> Floats:
        """The force that the events put on each slot when the skills are these."""
        on_gaps = cho_solve_banded((root, True), observed.location - problem.design @ skills)
        on_teams = np.zeros(len(problem.team_noise))
        on_teams[better] += on_gaps
        on_teams[worse] -= on_gaps
        return weight * on_teams[team]

    unbalanced = forces(mean) - (sites[:, 1] - sites[:, 0] * marginals[:, 0])
    so_far = Solution(
        method="factorized",
        mean=mean,
        variance=variance,
        convergence=Convergence(converged=False, iterations=0, step=np.inf),
        log_evidence=log_evidence,
        loo=loo,
        state=state,
    )
    pull = np.bincount(plan.skill, unbalanced, len(mean)).astype(float)[:, None]
    target = mean + IterativeGaussian(problem, so_far, None)._times(pull)[:, 0]
    sites[:, 1] = forces(target) + sites[:, 0] * (target - problem.prior.mean)[plan.skill]
