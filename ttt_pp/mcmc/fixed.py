"""The density of any history with fixed parameters and Gaussian steps, compiled once.

It is the density of the PyMC model, from the same functions, but with every array as an input.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt

from ttt_pp.mcmc.compat import compile_function
from ttt_pp.mcmc.events import teams_of, totals
from ttt_pp.mcmc.likelihood import Gaps, gap_log_density, gaps_of, log_pdf, pair_log_density
from ttt_pp.mcmc.limits import check_noise
from ttt_pp.mcmc.skills import Chains, chains_of, deviations
from ttt_pp.mcmc.target import LIKELIHOOD, Target
from ttt_pp.model.arrays import owners_of
from ttt_pp.model.layout import SCORE, WIN
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record


class _Design(NamedTuple):
    """A sparse matrix from the skills to expected differences."""

    row: Any
    column: Any
    weight: Any

    def times(self, skills: Any, rows: Any) -> Any:
        return totals(skills[self.column] * self.weight, self.row, rows)


class _Indices(NamedTuple):
    """The places in the point of the standard variables, all gaps and the ranked gaps."""

    standard: Any
    free: Any
    ranked: Any
    gap_event: Any


class _Pairs(NamedTuple):
    """The ranked events of two teams, in sds of their differences."""

    event: Any
    outcome: Any
    margin: Any


def fixed_target(record: Record) -> Target:
    """Return the posterior of a record. A point holds the levels, the steps and the free gaps."""
    problem, table = Problem(record), record.table
    check_noise(table, problem.team_noise)
    chains, slots = chains_of(record)
    start, better, worse, kind = problem.differences
    pair = (np.diff(start) == 1) & ~table.scored
    event = owners_of(start)
    paired, linked = np.flatnonzero(pair[event]), np.flatnonzero(~pair[event])

    spread = np.sqrt(problem.team_noise[better] + problem.team_noise[worse])[paired]
    leads, expected = problem.design[paired].tocoo(), problem.design[linked].tocoo()
    teams = teams_of(record, ~pair)
    gaps = gaps_of(
        teams.table.layout.differences, teams.table.result, *teams[3:], record.model.score_scale
    )
    # Whatever has no unknown of its own reads the first one, and multiplies it by zero.
    used = np.concatenate(slots)
    standard = np.zeros(chains.root.shape[:2], int)
    standard.flat[used] = np.arange(len(used))
    ranked = gaps.kind != SCORE
    free = ranked * (len(used) + np.cumsum(ranked) - 1)
    parts = (
        chains,
        _Indices(standard.ravel(), free, free[ranked], event[linked]),
        _Pairs(event[paired], 1.0 * (kind[paired] == WIN), problem.bound[paired] / spread),
        _Design(leads.row, leads.col, leads.data / spread[leads.row]),
        gaps,
        _Design(expected.row, expected.col, expected.data),
    )
    arrays = [
        np.array(array, variable.dtype, order="C")
        for part, symbols in zip(parts, _symbols(), strict=True)
        for array, variable in zip(part, symbols, strict=True)
    ]
    arrays.append(np.zeros(len(table)))
    function, size = _compiled(), len(used) + int(ranked.sum())
    return Target(
        evaluate=lambda point: function(point, *arrays),
        start=np.zeros(size),
        conditional=np.ones(size, bool),
        names=("skill", LIKELIHOOD, "gap"),
    )


@cache
def _symbols() -> tuple[Chains, _Indices, _Pairs, _Design, Gaps, _Design]:
    real, whole = pt.dvector, pt.lvector
    return (
        Chains(real(), pt.dtensor3(), pt.dtensor3()),
        _Indices(whole(), whole(), whole(), whole()),
        _Pairs(whole(), real(), real()),
        _Design(whole(), whole(), real()),
        Gaps(whole(), real(), real(), real(), real(), real()),
        _Design(whole(), whole(), real()),
    )


@cache
def _compiled() -> Callable[..., tuple[Any, ...]]:
    chains, indices, pairs, leads, gaps, expected = parts = _symbols()
    point, no_events = pt.dvector(), pt.dvector()
    standard = point[indices.standard].reshape((chains.root.shape[0], chains.root.shape[1]))
    skill, free = chains.mean + deviations(chains, standard), point[indices.free]
    lead = leads.times(skill, pairs.event.shape[0])
    of_pairs = pair_log_density(pairs.outcome, lead, pairs.margin)
    of_gaps = gap_log_density(gaps, expected.times(skill, gaps.kind.shape[0]), free)
    density = log_pdf(point).sum() + of_pairs.sum() + of_gaps.sum()
    of_events = no_events[pairs.event].inc(of_pairs)[indices.gap_event].inc(of_gaps)
    inputs = [point, *(variable for part in parts for variable in part), no_events]
    return compile_function(inputs, density, [skill, of_events, point[indices.ranked]])
