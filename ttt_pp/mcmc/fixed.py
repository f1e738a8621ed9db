"""Any history with fixed parameters and Gaussian steps, as the arrays of one compiled kernel.

Compiling a PyMC model takes far longer than sampling a small history. The kernel is compiled once
for all histories, and reads the same prior and the same gaps that the PyMC model is built from.
"""

import numpy as np

from ttt_pp.mcmc.events import teams_of
from ttt_pp.mcmc.kernel import log_density
from ttt_pp.mcmc.likelihood import gaps_of
from ttt_pp.mcmc.limits import check_noise
from ttt_pp.mcmc.skills import Chains, chains_of
from ttt_pp.mcmc.target import LIKELIHOOD, Target
from ttt_pp.model.arrays import Floats, Indices, owners_of
from ttt_pp.model.layout import SCORE
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record


def fixed_target(record: Record) -> Target:
    """Return the posterior of a record. A point holds the levels, the steps and the free gaps."""
    problem, table = Problem(record), record.table
    check_noise(table, problem.team_noise)
    chains, slots = chains_of(record)
    teams = teams_of(record, np.ones(len(table), bool))
    variances = teams.noise, teams.reach, teams.score_variance
    gaps = gaps_of(problem.differences, table.result, *variances, record.model.score_scale)

    used, event = np.concatenate(slots), owners_of(problem.differences.start)
    latent = (np.diff(problem.differences.start) > 1)[event] & (gaps.kind != SCORE)
    free = np.where(latent, len(used) + np.cumsum(latent) - 1, -1)
    counts = [len(table), len(chains.mean), latent.sum()]
    places = np.array([*zip(event, gaps.kind, free, strict=True), counts], np.int32)
    size = len(used) + int(latent.sum())
    base, links, weights = _linear_part(problem, chains, used, size)
    numbers = np.stack(gaps[1:], axis=1)
    return Target(
        evaluate=lambda point: log_density(point, base, links, weights, places, numbers),
        start=np.zeros(size),
        conditional=np.ones(size, bool),
        names=("skill", LIKELIHOOD, "gap"),
    )


def _linear_part(
    problem: Problem, chains: Chains, used: Indices, size: int
) -> tuple[Floats, Indices, Floats]:
    """Return the kernel's base, links and weights, which lead from a point to expected gaps."""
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
