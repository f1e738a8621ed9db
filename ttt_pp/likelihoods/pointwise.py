"""Each event's log likelihood at draws of the skills, for ArviZ's cross-validation."""

import numpy as np

from ttt_pp.likelihoods.fields.boxes import boxes_between, integrate, of_gaps
from ttt_pp.likelihoods.fields.cuts import approximate_log_probabilities
from ttt_pp.likelihoods.observations import Observations
from ttt_pp.likelihoods.tilting import BOUND, NOISE, SCORE, Observed
from ttt_pp.model.arrays import Floats
from ttt_pp.model.problem import Problem

_POINTS = 32
_LEAST_NOISE = 1e-12
_QUICK_WORK = 3 * 10**7


def is_quick(problem: Problem, draws: int) -> bool:
    """Whether `log_likelihood` takes seconds at most."""
    gaps = np.diff(problem.gaps.start).astype(float)
    work = np.where(gaps > 1, gaps * np.maximum(gaps, _POINTS), 1.0)
    work[~problem.has_closed_form] = _POINTS
    work[problem.has_groups] = 4 * _POINTS * gaps[problem.has_groups]
    return bool(work.sum() * draws <= _QUICK_WORK)


def log_likelihood(problem: Problem, skills: Floats) -> Floats:
    """Return shape ``(draws, events)`` for ``skills`` of shape ``(draws, skills)``."""
    start, better, worse, _ = problem.gaps
    observations = Observations(problem)
    noise = np.maximum(problem.team_noise, _LEAST_NOISE)
    leads = problem.design @ skills.T
    found = np.zeros((len(problem.table), len(skills)))
    pairs = np.diff(start) == 1
    gap = start[:-1][pairs]
    rows, variance = observations.rows.take(gap), noise[better[gap]] + noise[worse[gap]]
    for draw in range(len(skills)):
        found[pairs, draw] = rows.at(leads[gap, draw], variance).log_z
    for event in np.flatnonzero(problem.has_groups):
        teams = slice(*problem.table.event_start[event : event + 2])
        mean, ranks = (problem.team_design[teams] @ skills.T).T, problem.table.result[teams]
        found[event] = approximate_log_probabilities(mean, noise[teams], ranks)
    for event in np.flatnonzero(~pairs & ~problem.has_groups & (problem.table.importance > 0)):
        gaps = np.arange(start[event], start[event + 1])
        covariance = of_gaps(np.diag(noise[np.append(better[gaps], worse[gaps][-1])]))
        found[event] = _of_field(observations.rows.take(gaps), leads[gaps].T, covariance)
    return problem.table.per_recorded_event(found.T + observations.constant)


def _of_field(rows: Observed, leads: Floats, covariance: Floats) -> Floats:
    bound = rows.values[:, BOUND]
    if rows.form[0] == SCORE:
        covariance = covariance + np.diag(rows.values[:, NOISE])
        misfit = (bound - leads).T
        distance = (misfit * np.linalg.solve(covariance, misfit)).sum(axis=0)
        return -(distance + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
    lower, upper = rows.limits()
    step = max(1, 2**22 // covariance.size)
    parts = (leads[start : start + step] for start in range(0, len(leads), step))
    boxes = (boxes_between(lower - part, upper - part, covariance) for part in parts)
    return np.concatenate([integrate(each, _POINTS)[0] for each in boxes])
