"""Draws from the generative model: skills, then performances, then outcomes."""

import dataclasses

import numpy as np

from ttt_pp.model.arrays import Floats, owners_of
from ttt_pp.model.chains import propagate, running_totals
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record


def draw_skills(problem: Problem, rng: np.random.Generator) -> Floats:
    """Draw every skill from the prior, shape ``(skills,)``."""
    mean, move, noise = problem.prior
    chain_start = problem.skills.chain_start
    shocks = rng.standard_normal(noise.shape[:2])
    nu = problem.record.model.drift.degrees_of_freedom()
    if nu is not None:
        stretch = np.sqrt((nu - 2) / rng.chisquare(nu, len(mean)))
        stretch[chain_start[:-1][np.diff(chain_start) > 0]] = 1.0
        shocks *= stretch[:, None]
    if move is None:
        return mean + problem.walk(shocks[:, 0] * np.sqrt(noise[:, 0, 0]))
    variances, axes = np.linalg.eigh(noise)
    shocks = np.einsum("sij,sj->si", axes, shocks * np.sqrt(np.maximum(variances, 0)))
    return mean + propagate(move, shocks, chain_start)[:, 0]


def draw_results(problem: Problem, skills: Floats, rng: np.random.Generator) -> Floats:
    """Draw each team's rank or score given the skills, shape ``(teams,)``.

    Performances are sorted, and an adjacent gap within its margin is a tie. A score margin is the
    gap plus noise; an event's lowest score is 0.
    """
    table = problem.table
    if not len(table):
        return np.zeros(0)
    performance = problem.by_team(skills[problem.skills.of_member] * table.weight)
    performance += np.sqrt(problem.team_noise) * rng.standard_normal(len(performance))
    event = owners_of(table.event_start)
    order = np.lexsort((-performance, event)).astype(np.int32)
    follower = np.delete(np.arange(len(order), dtype=np.int32), table.event_start[:-1])
    better, worse = order[follower - 1], order[follower]
    gap = performance[better] - performance[worse]
    margin = gap + np.sqrt(problem.score_variance) * rng.standard_normal(len(gap))
    steps = np.zeros(len(order))
    steps[follower] = np.where(
        table.scored[event[follower]],
        -margin * problem.record.model.score_scale,
        gap >= problem.draw_margins(better, worse),
    )
    totals = running_totals(steps, table.event_start)
    result = np.empty(len(order))
    result[order] = totals - np.minimum.reduceat(totals, table.event_start[:-1])[event]
    return result


def replay(record: Record, rng: np.random.Generator) -> tuple[Record, Floats]:
    """Return the same fixtures with new outcomes, and the skills that these were drawn from."""
    problem = Problem(record)
    skills = draw_skills(problem, rng)
    table = dataclasses.replace(record.table, result=draw_results(problem, skills, rng))
    return dataclasses.replace(record, table=table), skills
