"""A filter's skills less the field's average at many times, in one pass over the history."""

from __future__ import annotations

import numpy as np

from ttt_pp.engines.beliefs.points import Points, on_latest_states
from ttt_pp.gaussian.chains import MarkovChains, advance
from ttt_pp.gaussian.field_filter import FieldFilter
from ttt_pp.gaussian.queries import batches
from ttt_pp.gaussian.schedule import memory_limit
from ttt_pp.gaussian.sites import Sites
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import compiled
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Solution

# What a time costs if it is solved alone, in the time of one flop of a matrix product. Setting
# that up is like so many more skills.
_SOLVING_A_SKILL, _SETTING_UP = 1e5, 1_000
# About the numbers that finding one point's load has in use at once.
_VALUES_A_POINT = 32


def relative_in_one_pass(
    problem: Problem, solution: Solution, chosen: Indices, field: Indices, *, from_debut: bool
) -> tuple[Floats, Floats] | None:
    """Return the means and variances of the chosen skills less the field's average at their times.

    With ``from_debut`` a member counts only once it has played. The result is None where so many
    are active at once that the pass would not fit in memory, or take longer than a solve a time.
    """
    times, moment = np.unique(problem.skills.time[chosen], return_inverse=True)
    plan, shape = (
        FieldFilter(problem, times),
        (len(times), len(field), problem.prior.noise.shape[1]),
    )
    is_slower = plan.cost > _SOLVING_A_SKILL * (len(solution.mean) + _SETTING_UP) * len(times)
    if is_slower or plan.memory + 8.0 * np.prod(shape) > memory_limit() / 4:
        return None
    states, loads = _filtered_states(problem, solution), np.empty(shape)
    average, drifted = np.empty((2, len(times)))
    for rows in batches(len(times), _VALUES_A_POINT * len(field)):
        grid = rows.stop - rows.start, len(field)
        points = Points.at(np.tile(field, grid[0]), np.repeat(times[rows], grid[1]))
        skill, load, level, noise = on_latest_states(problem, points)
        counts = ((skill >= 0) | (not from_debut)).reshape(grid)
        share = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        mean = level + np.einsum("ps,ps->p", load, states[skill])
        average[rows] = (share * mean.reshape(grid)).sum(axis=1)
        drifted[rows] = (share**2 * noise.reshape(grid)).sum(axis=1)
        loads[rows] = share[:, :, None] * load.reshape(*grid, shape[2])
    variance = plan.variances(Sites.stored(problem, solution.state), chosen, field, loads)
    return solution.mean[chosen] - average[moment], variance + drifted[moment]


def _filtered_states(problem: Problem, solution: Solution) -> Floats:
    """Return the filter's mean of each state less its prior mean, shape ``(skills, state)``."""
    skills, chains = problem.skills, MarkovChains.of(problem)
    states = np.zeros((len(skills.time), chains.size))
    states[:, 0] = solution.mean - problem.prior.mean
    if chains.size > 1:
        of_members = solution.state["member_precision"]
        precision = np.bincount(skills.of_member, of_members, len(states)).astype(float)
        _fill_hidden(chains.move, chains.noise, precision, states)
    return states


@compiled
def _fill_hidden(move: Floats, noise: Floats, precision: Floats, states: Floats) -> None:
    """Let the rest of each state follow its skill, which a site of this precision has moved."""
    size = move.shape[1]
    work = np.zeros((size + 2, size))  # the covariance, the mean, and a row of scratch
    mean, slope = work[size], work[size + 1]
    for skill in range(len(move)):
        advance(move, noise, skill, work, size + 1)
        variance, change = work[0, 0], states[skill, 0] - mean[0]
        lost = variance**2 * precision[skill] / (1 + variance * precision[skill])
        for i in range(size):
            slope[i] = work[0, i] / variance if variance > 0 else 0.0
        for i in range(size):
            states[skill, i] = mean[i] = mean[i] + slope[i] * change
            for j in range(size):
                work[i, j] -= lost * slope[i] * slope[j]
