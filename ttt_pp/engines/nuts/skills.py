"""Skills as a function of independent standard variables, for fixed or sampled parameters."""

from typing import Any, NamedTuple

import numpy as np

from ttt_pp.model.arrays import Flags, Floats, Indices, owners_of
from ttt_pp.model.drift import Drift, Matrix, is_heavy
from ttt_pp.model.dynamics import first_covariance, scaled_transition
from ttt_pp.model.namespace import namespace
from ttt_pp.model.problem import Problem, later_steps
from ttt_pp.model.ranges import is_symbolic
from ttt_pp.model.record import Record

# A pivot this small beside its diagonal entry is rounding: the covariance is singular there.
_SINGULAR = 1e-12
# About what a ranked game says of the difference in skill, relative to seeing the performances.
_RANK_INFORMATION = 0.4


class PriorMap(NamedTuple):
    """``skill = mean + state[0]``, where ``state = move @ previous state + root @ standard``.

    Attributes
    ----------
    mean : shape (skills,)
    move : shape (skills, state, state)
        Zero at a competitor's first skill.
    root : shape (skills, state, state)
        A triangular factor of the step's noise, or of the first state's covariance.
    """

    mean: Any
    move: Any
    root: Any


class FreePlaces(NamedTuple):
    """Where the free variables go in the flattened ``(skills, state)`` array of standard ones.

    Attributes
    ----------
    level : ndarray
        Each competitor's first skill.
    step : ndarray
        The rest, without those of zero variance: a pinned competitor is one variable.
    """

    level: Indices
    step: Indices


def chains_of(record: Record) -> tuple[PriorMap, FreePlaces]:
    """Return the prior of a record whose parameters may be PyTensor variables."""
    table, drift = record.table, record.model.drift
    skills, own = table.layout.skills, record.settings.resolve(record.model)
    later, steps = later_steps(record)
    first = skills.chain_start[:-1][np.diff(skills.chain_start) > 0]
    count, xp = len(skills.time), namespace(*drift.parameters().values())
    scale, entrant = own.drift_scale[steps.competitor], skills.competitor[first]

    move, noise, gain = scaled_transition(drift_of(drift, steps.competitor), steps, scale, xp)
    size = len(move)
    start = first_covariance(
        drift_of(drift, entrant), size, own.sigma[entrant], own.drift_scale[entrant], xp
    )
    start_root, step_root = _cholesky(start), _cholesky(noise)
    if is_heavy(drift):
        # Factored last, the skill's own standard variable is the walks' step and nothing else.
        step_root = _reversed(_cholesky(_reversed(noise)))
    root = _placed(start_root, first, count) + _placed(step_root, later, count)
    mean = own.mu[skills.competitor]
    if is_symbolic(gain) or np.any(gain):
        mean = mean + running_totals(_placed([[gain]], later, count)[:, 0, 0], record)

    live = np.zeros((count, size), bool)
    live[first] = _live(start_root, own.drift_scale[entrant] > 0)
    live[later] = _live(step_root, scale > 0)
    live[first, 0] = False
    slots = FreePlaces(first * np.int32(size), np.flatnonzero(live).astype(np.int32))
    return PriorMap(mean, _placed(move, later, count), root), slots


def drift_of(drift: Drift, competitors: Any) -> Drift:
    """Return the drift with each per-competitor parameter taken at ``competitors``."""
    values = drift.parameters().items()
    taken = {name: v[competitors] for name, v in values if is_symbolic(v) and v.ndim}
    return drift.with_parameters(**taken) if taken else drift


def running_totals(increments: Any, record: Record) -> Any:
    """Return cumulative sums along each competitor's skills, shape ``(skills,)``."""
    skills = record.table.layout.skills
    totals, first = increments.cumsum(), skills.chain_start[skills.competitor]
    return totals - (totals - increments)[first]


def _cholesky(matrix: Matrix) -> Matrix:
    """Factor many small covariances at once. A singular one gets a column of zeros."""
    size = len(matrix)
    root: Matrix = [[0.0] * size for _ in range(size)]
    for j in range(size):
        pivot = matrix[j][j] - sum(root[j][k] ** 2 for k in range(j))
        xp = namespace(pivot, *(row[j] for row in matrix))
        live = abs(pivot) > _SINGULAR * abs(matrix[j][j])
        # The root of 0 has no derivative, so it must not be taken even where it is not used.
        safe = xp.sqrt(xp.where(live, abs(pivot) if xp is np else pivot, 1.0))
        root[j][j] = live * safe
        for i in range(j + 1, size):
            rest = matrix[i][j] - sum(root[i][k] * root[j][k] for k in range(j))
            root[i][j] = rest * live / safe
    return root


def _reversed(matrix: Matrix) -> Matrix:
    return [row[::-1] for row in matrix[::-1]]


def _live(root: Matrix, moving: Flags) -> Flags:
    """Return which standard variables reach a state, shape ``(len(moving), state)``."""
    pivots = [row[i] for i, row in enumerate(root)]
    return np.stack([moving & (is_symbolic(p) or p > 0) for p in pivots], axis=1)


def _placed(matrix: Matrix, rows: Indices, count: int) -> Any:
    """Return an array of shape ``(count, state, state)`` with ``matrix`` at ``rows``."""
    size = len(matrix)
    entries = [entry + np.zeros(len(rows)) for row in matrix for entry in row]
    if (xp := namespace(*entries)) is not np:
        return xp.zeros((count, size, size))[rows].set(
            xp.stack(entries, axis=1).reshape((len(rows), size, size))
        )
    array = np.zeros((count, size, size))
    array[rows] = np.stack(entries, axis=1).reshape(len(rows), size, size)
    return array


def information(problem: Problem) -> Floats:
    """Guess the precision that each skill gains from its events, whatever their results."""
    noise, (start, better, worse, _) = problem.performance_noise, problem.gaps
    table, event = problem.table, owners_of(start)
    variance = noise[better] + noise[worse] + problem.score_variance[event]
    share = np.where(table.scored, 1.0, _RANK_INFORMATION) * table.importance
    return problem.design.power(2).T @ (share[event] / variance)
