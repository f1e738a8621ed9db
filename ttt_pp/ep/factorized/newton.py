"""Newton steps on the means and on the precisions, for histories on which extrapolation stalls.

References
----------
Knoll and Keyes (2004), Jacobian-free Newton–Krylov methods: a survey of approaches and
applications.
"""

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.sparse.linalg import LinearOperator, gmres

from ttt_pp.ep.covariance.correlated import CorrelatedGaussian
from ttt_pp.ep.factorized.marginals import assess, skill_moments, summarise
from ttt_pp.ep.factorized.passes import Passes
from ttt_pp.ep.joint.sites import Sites, noise_bands
from ttt_pp.model.arrays import Floats, owners_of
from ttt_pp.model.solution import Convergence, Solution
from ttt_pp.model.threads import one_thread

# As a share of a marginal's precision, a probe of this size balances rounding against curvature.
_PROBE = 1e-6
_RESIDUAL = 1e-4
_MOST_SWEEPS, _MOST_VALUES = 30, 10**8
# No step changes a precision by more than this share, beyond which the linear model would fail.
_TRUSTED = 0.75


def step_precisions(passes: Passes, marginals: Floats, tolerance: float) -> None:
    """Move the sites' precisions toward the fixed point of a sweep, and keep the means.

    Where results form a single loop, as two games between one pair do, each sweep carries the
    prior's precision around it once more, and the sigmas take ``sigma / beta`` sweeps to settle.
    With ``S`` a sweep and ``J`` its Jacobian, this solves ``(I − J) step = S(sites) − sites`` by
    GMRES, in which a product with ``J`` is the difference of two sweeps.
    """
    sites, mean, variance = passes.chains.sites, marginals[:, 0], marginals[:, 1] ** 2
    start, count = sites.copy(), len(sites)

    def move(share: Floats) -> None:
        sites[:] = start + (share / variance)[:, None] * np.column_stack([np.ones(count), mean])

    def swept(share: Floats) -> Floats:
        move(share)
        passes.iterate(tolerance)
        return (sites[:, 0] - start[:, 0]) * variance

    def product(vector: Floats) -> Floats:
        size = np.abs(vector).max() / _PROBE or 1.0
        return vector - (swept(vector / size) - residual) * size

    residual = swept(np.zeros(count))
    sweeps = int(np.clip(_MOST_VALUES // count, 3, _MOST_SWEEPS))
    system = LinearOperator((count, count), product, dtype=float)
    with one_thread():
        step = gmres(system, residual, rtol=_RESIDUAL, restart=sweeps, maxiter=1)[0]
    step *= _TRUSTED / max(np.abs(step).max(), _TRUSTED)
    move(np.maximum(step, -_TRUSTED * start[:, 0] * variance))


def step_means(passes: Passes, marginals: Floats, tolerance: float) -> None:
    """After an outward pass, move the sites so that the means solve a linear system.

    At the fixed point the means are those of the prior times the sites on the differences, with all
    correlations. Solving for them moves every slow mode at once, such as the gap between two pools
    that one game joins. It costs about as much as a whole ordinary fit.
    """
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
    with one_thread():
        target = mean + CorrelatedGaussian(problem, so_far, None)._times(pull)[:, 0]
    sites[:, 1] = forces(target) + sites[:, 0] * (target - problem.prior.mean)[plan.skill]
