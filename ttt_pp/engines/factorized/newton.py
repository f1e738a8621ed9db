"""Newton steps on the means and on the precisions, for histories on which extrapolation stalls.

References
----------
Knoll and Keyes (2004), Jacobian-free Newton–Krylov methods: a survey of approaches and
applications.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from ttt_pp.engines.factorized.marginals import assess, skill_moments, summarise
from ttt_pp.engines.factorized.passes import Passes
from ttt_pp.gaussian.correlated import CorrelatedGaussian
from ttt_pp.gaussian.gap_noise import GapNoise
from ttt_pp.gaussian.sites import Sites
from ttt_pp.model.arrays import Floats, owners_of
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
    sites, mean, variance = passes.chains.sites, marginals[:, 0], marginals[:, 1]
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

    At the fixed point the means are those of the prior times the sites on the gaps, with all
    correlations. Solving for them moves every slow mode at once, such as the gap between two pools
    that one game joins. It costs about as much as a whole ordinary fit.
    """
    plan, problem, sites = passes.plan, passes.plan.problem, passes.chains.sites
    observed = Sites.stored(problem, summarise(plan, assess(passes, tolerance))[2].state())
    mean, weigh = skill_moments(plan, marginals)[0], GapNoise(problem, observed).weigh
    _, better, worse, _ = problem.gaps
    team = owners_of(problem.table.team_start)[plan.listed]
    weight = problem.table.weight[plan.listed] if plan.teams is None else plan.teams.weight

    def forces(skills: Floats) -> Floats:
        """The force that the events put on each member when the skills are these."""
        on_gaps = weigh(observed.location - problem.design @ skills)
        on_teams = np.zeros(len(problem.team_noise))
        on_teams[better] += on_gaps
        on_teams[worse] -= on_gaps
        return weight * on_teams[team]

    unbalanced = forces(mean) - (sites[:, 1] - sites[:, 0] * marginals[:, 0])
    pull = np.bincount(plan.skill, unbalanced, len(mean)).astype(float)[:, None]
    with one_thread():
        target = mean + CorrelatedGaussian(problem, observed).solver(1).multiply(pull)[:, 0]
    sites[:, 1] = forces(target) + sites[:, 0] * (target - problem.prior.mean)[plan.skill]
