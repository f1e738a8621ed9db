"""Joint EP's iteration: factor, find every cavity, match moments, and mix."""

from __future__ import annotations

import numpy as np

from ttt_pp.engines import factorized
from ttt_pp.engines.joint.mixing import DampedMixer
from ttt_pp.gaussian.blocks import BlockPlan
from ttt_pp.gaussian.sites import Cavities, Sites
from ttt_pp.gaussian.smoothed import Smoothed
from ttt_pp.likelihoods.observations import Observations
from ttt_pp.model.arrays import Floats, sum_runs
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Convergence, Progress, Solution
from ttt_pp.model.threads import one_thread

# Iterations without a new least step, after which rounding is taken to have the last word.
_PATIENCE = 200
# From this many blocks on, a factorization costs enough to be worth saving by cheaper work.
_MANY_BLOCKS = 16
_REFINEMENTS = 2


@one_thread()
def solve(
    problem: Problem,
    *,
    epsilon: float,
    max_iter: int,
    threads: int | None = None,
    start: Solution | None = None,
    progress: Progress | None = None,
) -> Solution:
    """Run joint EP, updating all sites at once.

    Parameters
    ----------
    problem : Problem
    epsilon : float
        Stop once an iteration moves no skill's mean by more, and moment matching would move no
        gap's mean or sigma by more, in skill units.
    max_iter : int
        The most factorizations.
    threads : int, optional
        For the factorized fit that a large history starts from. It changes no bit of the result.
    start : Solution, optional
        An EP fit of these events under any model, or of the first of them.
    progress : callable, optional
        Called with a `Convergence` after each iteration.

    Raises
    ------
    InvalidParameter
        If the drift is not Gaussian, or the fit would take too much memory.
    """
    plan, observations = BlockPlan(problem), Observations(problem)
    sites = _first_sites(plan, observations, start, threads)
    mixer = DampedMixer()
    previous = problem.prior.mean
    least, least_at = np.inf, 0
    iteration = 0
    while True:
        iteration += 1
        fitted = Smoothed.of(plan, sites)
        matched, log_z = observations.match(fitted.cavities)
        step = _step(fitted, matched, previous)
        convergence = Convergence(step <= epsilon, iteration, step)
        if progress is not None:
            progress(convergence)
        if step < least:
            least, least_at = step, iteration
        stuck = not np.isfinite(step) or iteration - least_at >= _PATIENCE
        if convergence.converged or stuck or iteration >= max_iter:
            return _solution(fitted, observations, log_z, convergence)
        if len(plan.blocks) >= _MANY_BLOCKS:
            matched = _refined(fitted, observations, matched)
        previous, sites = fitted.mean, mixer.next(sites, fitted.cavities, matched)
        del fitted  # Two factorizations at once would double the memory.


def _step(fitted: Smoothed, matched: Sites, previous_mean: Floats) -> float:
    """Return the larger of the last move and the next: a small damped move proves nothing."""
    if all(map(np.array_equal, fitted.sites, matched)):
        return 0.0
    mismatch = np.subtract(
        fitted.sites.posterior(fitted.cavities), matched.posterior(fitted.cavities)
    )
    return float(np.maximum(np.abs(mismatch).max(), np.abs(fitted.mean - previous_mean).max()))


def _solution(
    fitted: Smoothed, observations: Observations, log_z: Floats, convergence: Convergence
) -> Solution:
    variance, blocks = fitted.factor.marginals()
    # Each site is scaled so that, against its cavity, it has the outcome's probability Z.
    scales = sum_runs(log_z - fitted.site_log_densities, fitted.factor.plan.problem.gaps.start)
    scales = scales + observations.constant
    return Solution(
        method="joint",
        mean=fitted.mean,
        variance=variance,
        convergence=convergence,
        log_evidence=fitted.log_density + float(scales.sum()),
        loo=scales + fitted.event_log_densities(blocks),
        state=fitted.sites.state(),
    )


def _refined(fitted: Smoothed, observations: Observations, matched: Sites) -> Sites:
    """Improve the matched sites by a few solves with the last factorization, which is cheap.

    With the sites' variances held, one solve gives the cavities' means under new locations. Each
    location is set so that its site pulls as the outcome does, and the moments are matched again.
    """
    plan, sites, (mean, variance) = fitted.factor.plan, fitted.sites, fitted.cavities
    prior_mean, limit = plan.read(plan.problem.prior.mean), np.sqrt(variance) / 2
    heading = mean
    for _ in range(_REFINEMENTS):
        pull = (matched.location - heading) / (matched.variance + variance)
        # Moving a site that is under half as stiff as it should be would overshoot.
        stiff = sites.variance < 2 * matched.variance
        lead = np.where(stiff, pull * (variance + sites.variance), sites.location - mean)
        gradient = fitted.factor.solve((heading + lead - prior_mean)[:, None])[:, 0]
        heading = np.clip(heading + lead - gradient / fitted.curvature, mean - limit, mean + limit)
        matched = observations.match(Cavities(heading, variance))[0]
    return matched


def _first_sites(
    plan: BlockPlan, observations: Observations, start: Solution | None, threads: int | None
) -> Sites:
    """Take the sites of an earlier fit or a rough factorized one, or else those of close games."""
    problem = plan.problem
    noise, ranked = problem.pair_noise, ~observations.is_gaussian
    spread = noise + problem.record.model.sigma**2 * (noise == 0)
    sites = observations.match(Cavities(np.zeros(len(noise)), spread))[0]
    covered = 0 if start is None else len(start.state["difference_precision"])
    if len(plan.blocks) >= _MANY_BLOCKS and ranked[covered:].sum() > len(ranked) / 100:
        rough = 0.01 * float(np.sqrt(np.median(spread)))
        start = factorized.solve(problem, epsilon=rough, max_iter=40, threads=threads)
    if start is not None:
        known = Sites.stored(problem, start.state)
        taken = np.flatnonzero(ranked[: len(known.location)])
        sites.location[taken], sites.variance[taken] = known.location[taken], known.variance[taken]
    return sites
