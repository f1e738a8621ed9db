"""The head-to-head results within events, which are what forecasts are scored on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.model.arrays import Flags, Floats, Indices, owners_of, starts_of, sum_runs
from ttt_pp.model.table import EventTable

FIRST, DRAW, SECOND = 0, 1, 2
"""A pair's outcomes, which are also the columns of its forecast."""

MAX_PAIRS = 2016
"""The most pairs scored in one event: all those of 64 teams."""


@dataclass(frozen=True, eq=False)
class Pairs:
    """Every two teams of every event, in input order. They depend on no parameter and no result.

    Attributes
    ----------
    table : EventTable
    start : ndarray, shape (events + 1,)
        Each event's run of pairs.
    first, second : ndarray, shape (pairs,)
        The team that was listed earlier, and the other.
    """

    table: EventTable
    start: Indices
    first: Indices
    second: Indices

    @classmethod
    def of(cls, table: EventTable) -> Pairs:
        """Return the pairs of a table."""
        teams = np.diff(table.event_start).astype(np.int64)
        start = starts_of(np.minimum(teams * (teams - 1) // 2, MAX_PAIRS))
        sides = np.empty((2, start[-1]), np.int32)
        for count in np.unique(teams):
            events = np.flatnonzero(teams == count)[:, None]
            seats = _seats(int(count))
            places = start[events] + np.arange(seats.shape[1])
            sides[:, places] = table.event_start[events] + seats[:, None, :]
        return cls(table, start, sides[0], sides[1])

    @cached_property
    def event(self) -> Indices:
        """Each pair's event."""
        return owners_of(self.start)

    @cached_property
    def scored(self) -> Flags:
        """Whether each pair's result is a score, with no ranks beside it to say who won."""
        return ~self.table.ranked[self.event]

    @cached_property
    def lead(self) -> Floats:
        """By how many points or places the first team beat the second."""
        gap = self.table.result[self.first] - self.table.result[self.second]
        return np.where(self.table.scored[self.event], gap, -gap)

    @cached_property
    def outcome(self) -> Indices:
        """`FIRST`, `DRAW` or `SECOND`, for each pair."""
        places = self.table.rank[self.second] - self.table.rank[self.first]
        return (DRAW - np.sign(np.where(np.isnan(places), self.lead, places))).astype(np.int32)

    @cached_property
    def contrasts(self) -> tuple[csr_array, csr_array]:
        """Each skill's weight in first less second, and its square. Shape ``(pairs, skills)``."""
        table, skills = self.table, self.table.layout.skills
        entries = (table.weight, skills.of_member, table.team_start)
        teams = csr_array(entries, shape=(len(table.result), len(skills.time)), copy=True)
        contrast = teams[self.first] - teams[self.second]
        return contrast, contrast.power(2)

    def by_event(self, values: Floats) -> Floats:
        """Return each event's mean of a value that each pair has."""
        return sum_runs(values, self.start) / np.diff(self.start)


def _seats(count: int) -> Indices:
    """Return the places of the paired teams within an event, shape ``(2, pairs)``."""
    if count * (count - 1) // 2 <= MAX_PAIRS:
        return np.array(np.triu_indices(count, 1), np.int32)
    # Uniform pairs estimate the mean over all pairs, even where teams are listed as they finished.
    rng = np.random.default_rng(count)
    one = rng.integers(count, size=MAX_PAIRS)
    other = (one + rng.integers(1, count, size=MAX_PAIRS)) % count
    return np.sort([one, other], axis=0).astype(np.int32)


def draw_share(drawn: Flags) -> float:
    """Return the share of draws under Jeffreys' prior, so that it is never 0 or 1."""
    return (float(drawn.sum()) + 0.5) / (len(drawn) + 1)
