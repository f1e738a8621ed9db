"""Draws from the generative model: skills, then performances, then outcomes."""

import dataclasses

import numpy as np

from ttt_pp.gaussian.chains import MarkovChains
from ttt_pp.likelihoods.events import PairEvents, kinds_of
from ttt_pp.likelihoods.fields.draws import draw_results
from ttt_pp.model.arrays import Floats
from ttt_pp.model.drift import is_heavy
from ttt_pp.model.drifts import volatile_part
from ttt_pp.model.dynamics import mixture_of
from ttt_pp.model.extensions import with_own_margins
from ttt_pp.model.problem import Problem, later_steps
from ttt_pp.model.record import Record
from ttt_pp.model.rewriting import luck_variances, margin_weights


def draw_skills(problem: Problem, rng: np.random.Generator) -> Floats:
    """Draw every skill from the prior, shape ``(skills,)``."""
    chains, chain_start = MarkovChains.of(problem), problem.skills.chain_start
    shocks = rng.standard_normal((len(chains.move), chains.size, 1))
    nu = problem.record.model.drift.degrees_of_freedom()
    if nu is not None:
        stretch = np.sqrt((nu - 2) / rng.chisquare(nu, len(shocks)))
        stretch[chain_start[:-1][np.diff(chain_start) > 0]] = 1.0
        shocks *= stretch[:, None, None]
    elif is_heavy(problem.record.model.drift):
        chains = MarkovChains(chains.move, _with_drawn_scales(problem, rng))
    return problem.prior.mean + chains.realise(shocks)[:, 0]


def _with_drawn_scales(problem: Problem, rng: np.random.Generator) -> Floats:
    """Return the prior's noise, given a draw of each step's variance."""
    drift, noise = problem.record.model.drift, problem.prior.noise.copy()
    later, steps = later_steps(problem.record)
    scale = problem.competitors.drift_scale[steps.competitor]
    part, (weights, variances, _) = volatile_part(drift), mixture_of(drift, steps, scale)
    if part is not None:
        own = np.exp(part.spread * rng.standard_normal(len(steps.keys)))[steps.competitor]
        excess = scale**2 * ((part.gamma * own) ** 2 * steps.elapsed - part.variance(steps, np))
    else:
        chosen = (weights.cumsum(axis=1)[:, :-1] < rng.random((len(later), 1))).sum(axis=1)
        excess = variances[np.arange(len(later)), chosen] - (weights * variances).sum(axis=1)
    noise[later, 0, 0] = np.maximum(noise[later, 0, 0] + excess, 0)
    return noise


def played_with(record: Record, skills: Floats, rng: np.random.Generator) -> Record:
    """Return a record's fixtures with outcomes drawn given the skills, each once."""
    problem, scale = Problem(record.with_plain_importance()), record.model.score_scale
    table = problem.table
    if not len(table):
        return record
    played, (noise, *given) = skills[problem.skills.of_member], problem.team_variances
    statistic, luck = record.table.statistic, None
    if record.model.extensions:
        # Each member's own performance is needed, and leaves the teams no more noise to draw.
        luck = luck_variances(table, problem.competitors.beta)
        performed = rng.normal(played, np.sqrt(luck))
        statistic = _statistics(record, performed, rng)
    means = problem.by_team(played * table.weight)
    centres = means if luck is None else problem.by_team(performed * table.weight)
    given = [noise * (luck is None), *given, np.full(len(means), scale)]
    result = draw_results(table, record.is_exact_field, rng, centres, *given)
    if record.model.margin_sigma is not None:
        _decide_by_own_margins(problem, performed, centres, result)
        problem = Problem(Record(table, record.settings, record.model.updated(margin_sigma=None)))
    rank = np.array(table.rank) if table.has_both.any() else table.rank
    for events in kinds_of(problem, ~problem.has_closed_form):
        one = table.event_start[events]
        first, second, sign = PairEvents.of(problem, events).draw(means[one] - means[one + 1], rng)
        result[one], result[one + 1] = (sign < 0, sign > 0) if first is None else (first, second)
        if table.has_both[events[0]]:
            rank[one], rank[one + 1] = sign < 0, sign > 0
    table = dataclasses.replace(record.table, result=result, rank=rank, statistic=statistic)
    return dataclasses.replace(record, table=table)


def _statistics(record: Record, performed: Floats, rng: np.random.Generator) -> Floats:
    """Draw a statistic for each member that had one."""
    model, recorded = record.model, record.table.statistic
    if model.statistic_sigma is None:
        return recorded
    drawn = model.statistic_mu + model.statistic_scale * rng.normal(
        performed, model.statistic_sigma
    )
    return np.where(np.isnan(recorded), np.nan, drawn)


def _decide_by_own_margins(
    problem: Problem, performed: Floats, of_teams: Floats, result: Floats
) -> None:
    """Write the ranks of two teams. Margins of a negative sum meet halfway, and allow no draw."""
    table, model = problem.table, problem.record.model
    margin = problem.by_team(performed * margin_weights(table, problem.competitors.beta, model))
    one = table.event_start[:-1][with_own_margins(table, model)]
    gap = of_teams[one] - of_teams[one + 1] + (margin[one] - margin[one + 1]) / 2
    half = np.maximum(margin[one] + margin[one + 1], 0) / 2
    result[one], result[one + 1] = gap < -half, gap > half


def replay(record: Record, rng: np.random.Generator) -> tuple[Record, Floats]:
    """Return the same fixtures with new outcomes, and the skills that these were drawn from."""
    skills = draw_skills(Problem(record), rng)
    return played_with(record, skills, rng), skills
