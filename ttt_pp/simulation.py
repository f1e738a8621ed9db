"""Draws from the generative model: skills, then performances, then outcomes."""

import dataclasses

import numpy as np

from ttt_pp.gaussian.chains import MarkovChains
from ttt_pp.likelihoods.fields import draws
from ttt_pp.model.arrays import Floats
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record


def draw_skills(problem: Problem, rng: np.random.Generator) -> Floats:
    """Draw every skill from the prior, shape ``(skills,)``."""
    chains, chain_start = MarkovChains.of(problem), problem.skills.chain_start
    shocks = rng.standard_normal((len(chains.move), chains.size, 1))
    nu = problem.record.model.drift.degrees_of_freedom()
    if nu is not None:
        stretch = np.sqrt((nu - 2) / rng.chisquare(nu, len(shocks)))
        stretch[chain_start[:-1][np.diff(chain_start) > 0]] = 1.0
        shocks *= stretch[:, None, None]
    return problem.prior.mean + chains.realise(shocks)[:, 0]


def draw_results(problem: Problem, skills: Floats, rng: np.random.Generator) -> Floats:
    """Draw each team's rank or score given the skills, shape ``(teams,)``."""
    table, scale = problem.table, problem.record.model.score_scale
    if not len(table):
        return np.zeros(0)
    means = problem.by_team(skills[problem.skills.of_member] * table.weight)
    return draws.draw_results(
        table, rng, means, *problem.team_variances, np.full(len(means), scale)
    )


def replay(record: Record, rng: np.random.Generator) -> tuple[Record, Floats]:
    """Return the same fixtures with new outcomes, and the skills that these were drawn from."""
    problem = Problem(record)
    skills = draw_skills(problem, rng)
    table = dataclasses.replace(record.table, result=draw_results(problem, skills, rng))
    return dataclasses.replace(record, table=table), skills
