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
from ttt_pp.likelihoods.fields.latents import free_gaps, split_by_density
from ttt_pp.likelihoods.fields.order_density import central_cuts
from ttt_pp.likelihoods.fields.order_kernel import add_partial_order
from ttt_pp.model.arrays import Floats, Indices, owners_of, starts_of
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
        The numbers of `FieldGaps`, and the importance, which is 0 in a partial order.
    tables : ndarray
        For `given_skills.interpolate`, where two teams have no closed form.
    orders : ndarray, shape (partial orders, 6)
        The event, the first and the end of its gaps and of its free variables, and its central cut.
    sigmas : ndarray, shape (teams,)
        The standard deviations of the performances, with each event's teams best first.
    """

    places: Indices
    numbers: Floats
    tables: Floats
    orders: Indices
    sigmas: Floats

    @classmethod
    def of(cls, problem: Problem) -> "Terms":
        """Return the terms of a problem."""
        table, start, scale = problem.table, problem.gaps.start, problem.record.model.score_scale
        event, latent = owners_of(start), free_gaps(problem)
        of_gaps, of_cuts = split_by_density(problem)
        noise, *others = problem.team_variances
        # One recursion runs through all events, so those that it skips get harmless variances.
        used = of_gaps[owners_of(table.event_start)]
        own_noise, share, of_margins = (np.where(used, v, 1.0) for v in (noise, *others))
        gaps = gaps_of(table, table.result, own_noise, share, of_margins, scale)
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
        numbers = np.stack([*gaps[2:], (table.importance * of_gaps)[event]], axis=1)
        numbers[own >= 0, _SPREAD] = np.where(flipped, -1.0, 1.0)[own >= 0]
        places = event, gaps.scored, gaps.tied, np.where(latent, np.cumsum(latent) - 1, -1), own
        free_start = starts_of(latent)[start]
        orders = np.arange(len(table)), start[:-1], start[1:], free_start[:-1], free_start[1:]
        best_first = problem.gaps.teams_of(slice(None))[1]
        return cls(
            np.stack(places, axis=1, dtype=np.int32),
            numbers,
            np.vstack(tables or [np.zeros((0, 0))]),
            np.stack([*orders, central_cuts(table)], axis=1, dtype=np.int32)[of_cuts],
            np.sqrt(noise[best_first]),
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
    (places, gaps, tables, orders, sigmas), count = terms, len(expected)
    of_events = np.zeros(places[-1, _EVENT] + 1)
    surprise, slopes = np.zeros(count + 1), np.zeros(count)
    for j in range(count):
        scored, tied, own = places[j, _SCORED], places[j, _TIED] != 0, places[j, _FREE]
        gap, spread, stretch = gaps[j, _BOUND], gaps[j, _SPREAD], 0.0
        power = gaps[j, _POWER]
        if power == 0:
            continue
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
    for k in range(len(orders)):
        event, first, end, first_free, end_free, central = orders[k]
        of_events[event] = add_partial_order(
            places[first:end, _TIED],
            sigmas[first + event : end + event + 1],
            central,
            expected[first:end],
            free[first_free:end_free],
            by_expected[first:end],
            by_free[first_free:end_free],
        )
        total += of_events[event]
    return of_events, total
