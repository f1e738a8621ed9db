"""Each event's log likelihood at draws of the skills, for ArviZ's cross-validation."""

import numpy as np

from ttt_pp.ep.truncation import observe
from ttt_pp.model.arrays import Floats
from ttt_pp.model.layout import SCORE, TIE
from ttt_pp.model.problem import Problem
from ttt_pp.posterior.prediction.boxes import boxes_between, integrate, of_gaps

_POINTS = 32
_LEAST_NOISE = 1e-12
_QUICK_WORK = 3 * 10**7


def is_quick(problem: Problem, draws: int) -> bool:
    """Whether `log_likelihood` takes seconds at most."""
    gaps = np.diff(problem.differences.start).astype(float)
    work = np.where(gaps > 1, gaps * np.maximum(gaps, _POINTS), 1.0)
    return bool(work.sum() * draws <= _QUICK_WORK)


def log_likelihood(problem: Problem, skills: Floats) -> Floats:
    """Return shape ``(draws, events)`` for ``skills`` of shape ``(draws, skills)``."""
    start, better, worse, kind = problem.differences
    noise = np.maximum(problem.team_noise, _LEAST_NOISE)
    leads = problem.design @ skills.T
    found = np.empty((len(problem.table), len(skills)))
    pairs = np.diff(start) == 1
    gap = start[:-1][pairs]
    variance = noise[better[gap]] + noise[worse[gap]] + problem.score_variance[gap]
    observed, bound = kind[gap], problem.bound[gap]
    for draw in range(len(skills)):
        found[pairs, draw] = observe(observed, leads[gap, draw], variance, bound)[0]
    for event in np.flatnonzero(~pairs):
        gaps = slice(start[event], start[event + 1])
        teams = np.append(better[gaps], worse[gaps][-1])
        found[event] = _of_many_teams(problem, gaps, leads[gaps].T, of_gaps(np.diag(noise[teams])))
    return found.T + problem.log_jacobian


def _of_many_teams(problem: Problem, gaps: slice, leads: Floats, covariance: Floats) -> Floats:
    kind, bound = problem.differences.kind[gaps], problem.bound[gaps]
    if kind[0] == SCORE:
        covariance = covariance + np.diag(problem.score_variance[gaps])
        misfit = (bound - leads).T
        distance = (misfit * np.linalg.solve(covariance, misfit)).sum(axis=0)
        return -(distance + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
    lower, upper = np.where(kind == TIE, -bound, bound), np.where(kind == TIE, bound, np.inf)
    step = max(1, 2**22 // covariance.size)
    parts = (leads[start : start + step] for start in range(0, len(leads), step))
    boxes = (boxes_between(lower - part, upper - part, covariance) for part in parts)
    return np.concatenate([integrate(each, _POINTS)[0] for each in boxes])
