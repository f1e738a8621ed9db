"""The log density of outcomes with its gradient, for NUTS's cached kernel.

It restates the PyTensor graphs of `density` and of the likelihoods, and the tests hold the two
equal. It shares no code with EP.
"""

import math
from typing import NamedTuple

import numpy as np

from ttt_pp.gaussian.densities import scalar_log_cdf, scalar_log_pdf
from ttt_pp.likelihoods import probit
from ttt_pp.likelihoods.fields.density import gaps_of
from ttt_pp.model.arrays import Floats, Indices, owners_of
from ttt_pp.model.compiled import compiled, inlined
from ttt_pp.model.problem import Problem

_EVENT, _SCORED, _TIED, _FREE = range(4)
_BOUND, _SPREAD, _CARRY, _PRECISION, _CONSTANT = range(5)


class Terms(NamedTuple):
    """A row for each gap: its event, kind and free variable (or -1), and its `FieldGaps`."""

    places: Indices
    numbers: Floats

    @classmethod
    def of(cls, problem: Problem) -> "Terms":
        """Return the terms of a problem. Each gap among three or more ranked teams is free."""
        table, start, scale = problem.table, problem.gaps.start, problem.record.model.score_scale
        gaps, event = gaps_of(table, table.result, *problem.team_variances, scale), owners_of(start)
        latent = (np.diff(start) > 1)[event] & ~gaps.scored
        places = event, gaps.scored, gaps.tied, np.where(latent, np.cumsum(latent) - 1, -1)
        return cls(np.stack(places, axis=1, dtype=np.int32), np.stack(gaps[2:], axis=1))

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
    (places, gaps), count = terms, len(expected)
    of_events = np.zeros(places[-1, _EVENT] + 1)
    surprise, slopes = np.zeros(count + 1), np.zeros(count)
    for j in range(count):
        scored, tied, own = places[j, _SCORED], places[j, _TIED] != 0, places[j, _FREE]
        gap, spread, stretch = gaps[j, _BOUND], gaps[j, _SPREAD], 0.0
        if not scored and own < 0:
            term, slope = probit.compiled_log_density(tied, expected[j] / spread, gap / spread)
            by_expected[j] = slope / spread
        else:
            if not scored:
                gap, slopes[j], stretch, slope = _ranked_gap(tied, free[own], gap, spread)
                by_free[own] += slope
            surprise[j + 1] = gap - expected[j] + gaps[j, _CARRY] * surprise[j]
            term = gaps[j, _CONSTANT] + stretch - 0.5 * gaps[j, _PRECISION] * surprise[j + 1] ** 2
        of_events[places[j, _EVENT]] += term
        total += term
    pull = 0.0
    for j in range(count - 1, -1, -1):
        pull += gaps[j, _PRECISION] * surprise[j + 1]
        by_expected[j] += pull
        if places[j, _FREE] >= 0:
            by_free[places[j, _FREE]] -= pull * slopes[j]
        pull *= gaps[j, _CARRY]
    return of_events, total
