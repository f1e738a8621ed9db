"""Any history with fixed parameters, its steps taken as Gaussian, as the arrays of one kernel.

Compiling a PyMC model takes far longer than sampling a small history. The kernel is compiled once
for all histories, and reads the same prior and the same gaps that the PyMC model is built from.
"""

from typing import Any

import numpy as np

from ttt_pp.engines.nuts.limits import check_noise
from ttt_pp.engines.nuts.skills import PriorMap, chains_of
from ttt_pp.engines.nuts.target import LIKELIHOOD, Target
from ttt_pp.gaussian.densities import scalar_log_pdf
from ttt_pp.likelihoods.fields.kernel import Terms, add_terms
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import compiled
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record


def fixed_target(record: Record) -> Target:
    """Return the posterior of a record. A point holds the levels, the steps and the free gaps."""
    problem = Problem(record)
    record = problem.record
    check_noise(problem)
    chains, slots = chains_of(record)
    terms, used = Terms.of(problem), np.concatenate(slots)
    size = len(used) + terms.free_count
    linear, sizes = _linear_part(problem, chains, used, size), (len(chains.mean), len(used))
    given: tuple[Any, ...] = (*linear, *terms, *sizes)
    return Target(
        evaluate=lambda point: _log_density(point, *given),
        start=np.zeros(size),
        conditional=np.ones(size, bool),
        names=("skill", LIKELIHOOD, "gap"),
    )


def _linear_part(
    problem: Problem, chains: PriorMap, used: Indices, size: int
) -> tuple[Floats, Indices, Floats]:
    """Return the base, links and weights that lead from a point to the expected gaps.

    The linear values are the point, the states, the skills and the expected gaps, in this order.
    Each starts at its base. In turn, each link adds ``weight × values[link[1]]`` to
    ``values[link[0]]``.
    """
    count, width = chains.root.shape[:2]
    state = size + np.arange(count * width).reshape(count, width)
    skill = size + state.size + np.arange(count)
    unknown = np.full((count, width), -1)
    unknown.flat[used] = np.arange(len(used))
    design = problem.design.tocoo()
    blocks = (
        (state[:, :, None], unknown[:, None, :], chains.root),
        (state[:, :, None], state[:, None, :] - width, chains.move),
        (skill, state[:, 0], 1.0),
        (skill[-1] + 1 + design.row, skill[design.col], design.data),
    )
    flat = ([array.ravel() for array in np.broadcast_arrays(*block)] for block in blocks)
    to, source, weight = map(np.concatenate, zip(*flat, strict=True))
    # Every source precedes its destination, so in this order each is complete before it is read.
    order = np.argsort(to, kind="stable")
    order = order[(weight[order] != 0) & (source[order] >= 0)]
    base = np.concatenate([np.zeros(size + state.size), chains.mean, np.zeros(design.shape[0])])
    return base, np.stack([to[order], source[order]], axis=1).astype(np.int32), weight[order]


@compiled
def _log_density(
    point: Floats,
    base: Floats,
    links: Indices,
    weights: Floats,
    places: Indices,
    numbers: Floats,
    tables: Floats,
    orders: Indices,
    sigmas: Floats,
    skills: int,
    standard: int,
) -> tuple[float, Floats, Floats, Floats, Floats]:
    """Return the log density, its gradient, the skills, each event's term and the free gaps."""
    size, first = len(point), len(base) - len(places)
    values, adjoint, total = base.copy(), np.zeros(len(base)), 0.0
    for i in range(size):
        values[i], adjoint[i] = point[i], -point[i]
        total += scalar_log_pdf(point[i])
    for k in range(len(weights)):
        values[links[k, 0]] += weights[k] * values[links[k, 1]]
    free, terms = point[standard:].copy(), Terms(places, numbers, tables, orders, sigmas)
    slopes = adjoint[first:], adjoint[standard:size]
    of_events, total = add_terms(terms, values[first:], free, *slopes, total)
    for k in range(len(weights) - 1, -1, -1):
        adjoint[links[k, 1]] += weights[k] * adjoint[links[k, 0]]
    return total, adjoint[:size].copy(), values[first - skills : first].copy(), of_events, free
