"""The log density of outcomes with its gradient, for NUTS's cached kernel.

It restates the PyTensor graphs of `density` and of the likelihoods, and the tests hold the two
equal. It shares no code with EP.
"""

import math
from typing import NamedTuple

import numpy as np

from ttt_pp.gaussian.densities import scalar_log_cdf, scalar_log_pdf
from ttt_pp.likelihoods import given_skills, probit
from ttt_pp.likelihoods.events import PairEvents, kinds_of
from ttt_pp.likelihoods.fields.density import gaps_of
from ttt_pp.model.arrays import Floats, Indices, owners_of
from ttt_pp.model.compiled import compiled, inlined
from ttt_pp.model.problem import Problem

_EVENT, _SCORED, _TIED, _FREE, _TABLE = range(5)
_BOUND, _SPREAD, _CARRY, _PRECISION, _CONSTANT, _POWER = range(6)


class Terms(NamedTuple):
    """The terms of the log density, one for each gap.

    Attributes
    ----------
    places : ndarray, shape (gaps, 5)
        The event, whether it is scored and tied, and its free variable and table, or -1.
    numbers : ndarray, shape (gaps, 6)
        The numbers of `FieldGaps`, and the importance.
    tables : ndarray
        For `given_skills.interpolate`, where two teams have no closed form.
    """

    places: Indices
    numbers: Floats
    tables: Floats

    @classmethod
    def of(cls, problem: Problem) -> "Terms":
        """Return the terms of a problem. Each gap among three or more ranked teams is free."""
        table, start, scale = problem.table, problem.gaps.start, problem.record.model.score_scale
        gaps, event = gaps_of(table, table.result, *problem.team_variances, scale), owners_of(start)
        latent = (np.diff(start) > 1)[event] & ~gaps.scored
        tables: list[Floats] = []
        own = np.full(len(event), -1)
        for events in kinds_of(problem, ~table.is_field):
            pairs = PairEvents.of(problem, events)
            if not pairs.likelihood.is_gaussian or table.has_both[events[0]]:
                found, number = given_skills.tabulate(pairs)
                own[start[events]] = number + sum(len(each) for each in tables)
                tables.append(found)
        # A table takes the lead of the team that was listed first.
        flipped = (own >= 0) & (problem.gaps.better != table.event_start[event])
        numbers = np.stack([*gaps[2:], table.importance[event]], axis=1)
        numbers[own >= 0, _SPREAD] = np.where(flipped, -1.0, 1.0)[own >= 0]
        places = event, gaps.scored, gaps.tied, np.where(latent, np.cumsum(latent) - 1, -1), own
        return cls(
            np.stack(places, axis=1, dtype=np.int32),
            numbers,
            np.vstack(tables or [np.zeros((0, 0))]),
        )

    @property
    def free_count(self) -> int:
        """The number of free variables."""
        return int(self.places[:, _FREE].max(initial=-1)) + 1


@inlined
def _ranked_gap(
    tie: bool, free: float, bound: float, spread: float
) -> tuple[float, float, float, float]:
    """Return a gap and its log stretch, each followed by its derivative by the free variable."""
    log_below, log_density = scalar_log_cdf(free), scalar_log_pdf(free)
    below, density = math.exp(log_below), math.exp(log_density)
    if tie:
        return bound * (2 * below - 1), 2 * bound * density, 0.0, 0.0
    stretch = log_below - log_density
    gap = bound + spread * (free * below + density)
    return gap, spread * below, stretch, math.exp(-stretch) + free


@compiled
def add_terms(
    terms: Terms, expected: Floats, free: Floats, by_expected: Floats, by_free: Floats, total: float
) -> tuple[Floats, float]:
    """Return each event's log density and ``total`` plus all, and add up the derivatives."""
    (places, gaps, tables), count = terms, len(expected)
    of_events = np.zeros(places[-1, _EVENT] + 1)
    surprise, slopes = np.zeros(count + 1), np.zeros(count)
    for j in range(count):
        scored, tied, own = places[j, _SCORED], places[j, _TIED] != 0, places[j, _FREE]
        gap, spread, stretch = gaps[j, _BOUND], gaps[j, _SPREAD], 0.0
        power = gaps[j, _POWER]
        if places[j, _TABLE] >= 0:
            term, slope = given_skills.interpolate(tables[places[j, _TABLE]], spread * expected[j])
            by_expected[j] = power * spread * slope
        elif not scored and own < 0:
            term, slope = probit.compiled_log_density(tied, expected[j] / spread, gap / spread)
            by_expected[j] = power * slope / spread
        else:
            if not scored:
                gap, slopes[j], stretch, slope = _ranked_gap(tied, free[own], gap, spread)
                by_free[own] += power * slope
            surprise[j + 1] = gap - expected[j] + gaps[j, _CARRY] * surprise[j]
            term = gaps[j, _CONSTANT] + stretch - 0.5 * gaps[j, _PRECISION] * surprise[j + 1] ** 2
        term *= power
        of_events[places[j, _EVENT]] += term
        total += term
    pull = 0.0
    for j in range(count - 1, -1, -1):
        pull += (gaps[j, _POWER] * gaps[j, _PRECISION]) * surprise[j + 1]
        by_expected[j] += pull
        if places[j, _FREE] >= 0:
            by_free[places[j, _FREE]] -= pull * slopes[j]
        pull *= gaps[j, _CARRY]
    return of_events, total
