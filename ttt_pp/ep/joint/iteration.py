"""Joint EP's iteration: factor, find every cavity, match moments, and mix."""

from __future__ import annotations

import numpy as np

from ttt_pp.ep.joint.blas import one_thread
from ttt_pp.ep.joint.evidence import Fitted
from ttt_pp.ep.joint.mixing import Mixer
from ttt_pp.ep.joint.plan import Plan
from ttt_pp.ep.joint.sites import Cavities, Sites, match, noise_bands
from ttt_pp.model.arrays import Floats
from ttt_pp.model.layout import SCORE
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Convergence, Progress, Solution

# Iterations without a new least step, after which rounding is taken to have the last word.
_PATIENCE = 100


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
        difference's mean or sigma by more, in skill units.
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
    plan = Plan(problem)
    sites = _first_sites(plan, start, threads)
    mixer, tried = Mixer(), None
    previous = problem.prior.mean
    least, least_at = np.inf, 0
    for iteration in range(1, max_iter + 1):
        fitted = Fitted.of(plan, sites)
        matched, log_z = match(problem, fitted.cavities)
        step = _step(fitted, matched, previous)
        convergence = Convergence(step <= epsilon, iteration, step)
        if progress is not None:
            progress(convergence)
        if step < least:
            least, least_at = step, iteration
        stuck = not np.isfinite(step) or iteration - least_at >= _PATIENCE
        if convergence.converged or stuck or iteration == max_iter:
            break
        previous, found = fitted.mean, fitted.cavities
        del fitted  # Two factorizations at once would double the memory.
        tried = found if tried is None else mixer.next(tried, found)
        sites = match(problem, tried)[0]
    return _solution(fitted, log_z, convergence)


def _step(fitted: Fitted, matched: Sites, previous_mean: Floats) -> float:
    """Return the larger of the last move and the next: a small damped move proves nothing."""
    if all(map(np.array_equal, fitted.sites, matched)):
        return 0.0
    mismatch = np.subtract(
        fitted.sites.posterior(fitted.cavities), matched.posterior(fitted.cavities)
    )
    return float(np.maximum(np.abs(mismatch).max(), np.abs(fitted.mean - previous_mean).max()))


def _solution(fitted: Fitted, log_z: Floats, convergence: Convergence) -> Solution:
    variance, blocks = fitted.factor.marginals()
    log_evidence, loo = fitted.scores(log_z, blocks)
    return Solution(
        method="joint",
        mean=fitted.mean,
        variance=variance,
        convergence=convergence,
        log_evidence=log_evidence + 0.0,
        loo=loo,
        state=fitted.sites.state(),
    )


def _first_sites(plan: Plan, start: Solution | None, threads: int | None) -> Sites:
    """Take the sites of an earlier fit, and for the rest those of a close game."""
    problem = plan.problem
    noise = noise_bands(problem)[0]
    spread = noise + problem.record.model.sigma**2 * (noise == 0)
    sites = match(problem, Cavities(np.zeros(len(noise)), spread))[0]
    if start is not None and "difference_precision" in start.state:
        known = Sites.stored(problem, start.state)
        ranked = np.flatnonzero(problem.differences.kind[: len(known.location)] != SCORE)
        sites.location[ranked], sites.variance[ranked] = (
            known.location[ranked],
            known.variance[ranked],
        )
    return sites
