"""The head-to-head results within events, which are what forecasts are scored on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.model.arrays import Flags, Floats, Indices, owners_of, starts_of, sum_runs, take_runs
from ttt_pp.model.record import Record
from ttt_pp.model.table import EventTable

FIRST, DRAW, SECOND = 0, 1, 2
"""A pair's outcomes, which are also the columns of its forecast."""

MAX_PAIRS = 2016
"""The most pairs scored in one event: all those of 64 teams."""


class Groups(NamedTuple):
    """Each event's teams, best first, in groups of equal results.

    Attributes
    ----------
    team, end : ndarray, shape (teams,)
        The team at each position, and the position after the last of its group.
    """

    team: Indices
    end: Indices

    @classmethod
    def of(cls, table: EventTable) -> Groups:
        """Return the groups of a table."""
        gaps = table.layout.gaps
        team = np.insert(gaps.worse, gaps.start[:-1], gaps.better[gaps.start[:-1]])
        is_last = np.diff(table.result[team], append=np.nan) != 0
        is_last[table.event_start[1:] - 1] = True
        ends = np.flatnonzero(is_last).astype(np.int32) + 1
        return cls(team, np.repeat(ends, np.diff(ends, prepend=0)))


@dataclass(frozen=True, eq=False)
class Pairs:
    """Every two teams of every event, in input order, or a sample of `MAX_PAIRS` of them.

    An exact field has no draws. Its teams of equal results make no pair, so it may have none.

    Attributes
    ----------
    table : EventTable
    is_exact_field : ndarray of bool, shape (events,)
    groups : Groups
        Empty if there is no exact field.
    start : ndarray, shape (events + 1,)
        Each event's run of pairs.
    first, second : ndarray, shape (pairs,)
        The team that was listed earlier, and the other.
    """

    table: EventTable
    is_exact_field: Flags
    groups: Groups
    start: Indices
    first: Indices
    second: Indices

    @classmethod
    def of(cls, record: Record) -> Pairs:
        """Return the pairs of a record. They depend on none of its numeric parameters."""
        table, exact = record.table, record.is_exact_field
        teams = np.diff(table.event_start).astype(np.int64)
        counts = np.minimum(teams * (teams - 1) // 2, MAX_PAIRS)
        groups, ordered = Groups(*np.empty((2, 0), np.int32)), np.empty((2, 0), np.int32)
        if exact.any():
            groups = Groups.of(table)
            counts[exact], ordered = _ordered_pairs(table.event_start, groups, exact)
        start = starts_of(counts)
        sides = np.empty((2, start[-1]), np.int32)
        sides[:, take_runs(start, exact)[0]] = ordered
        for count in np.unique(teams[~exact]):
            events = np.flatnonzero((teams == count) & ~exact)[:, None]
            seats = _seats(int(count))
            places = start[events] + np.arange(seats.shape[1])
            sides[:, places] = table.event_start[events] + seats[:, None, :]
        return cls(table, exact, groups, start, sides[0], sides[1])

    @cached_property
    def event(self) -> Indices:
        """Each pair's event."""
        return owners_of(self.start)

    @cached_property
    def has_any(self) -> Flags:
        """Whether each event has a pair."""
        return np.diff(self.start) > 0

    @cached_property
    def may_draw(self) -> Flags:
        """Whether each pair is outside the exact fields."""
        return ~self.is_exact_field[self.event]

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
        """Return each event's mean of a value that each pair has, or NaN if it has no pair."""
        if self.has_any.all():
            return sum_runs(values, self.start) / np.diff(self.start)
        totals = np.bincount(self.event, values, len(self.table))
        return totals / np.where(self.has_any, np.diff(self.start), np.nan)


def _ordered_pairs(event_start: Indices, groups: Groups, chosen: Flags) -> tuple[Indices, Indices]:
    """Return how many pairs of unequal results each chosen event gets, and their teams.

    The pairs are numbered by their better team and then their worse, and never all formed. Of too
    many, one is drawn from each of `MAX_PAIRS` equal stretches of those numbers.
    """
    behind = np.repeat(event_start[1:], np.diff(event_start)) - groups.end
    numbered_from = np.append(0, np.cumsum(behind, dtype=np.int64))
    offset, total = numbered_from[event_start[:-1]], np.diff(numbered_from[event_start])
    counts = np.minimum(total, MAX_PAIRS) * chosen
    start = starts_of(counts)
    event = owners_of(start)
    stretch = np.arange(len(event)) - start[event]
    within = np.random.default_rng(0).random(MAX_PAIRS)[stretch]
    number = offset[event] + ((stretch + within) * (total[event] / counts[event])).astype(np.int64)
    better = numbered_from.searchsorted(number, "right") - 1
    worse = groups.end[better] + number - numbered_from[better]
    sides = np.sort([groups.team[better], groups.team[worse]], axis=0)
    return counts[chosen], sides[:, np.lexsort(sides[::-1])]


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
