"""The variables that a table of events implies: skills along chains, and team gaps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.model.arrays import Flags, Floats, Indices, freeze, owners_of, starts_of, take_runs
from ttt_pp.model.compiled import allocation_free, unsigned


class Skills(NamedTuple):
    """One skill for each competitor and distinct time, sorted by competitor and then time.

    Attributes
    ----------
    chain_start : ndarray, shape (competitors + 1,)
        Each competitor's run of skills, empty if it has not played.
    competitor, time : ndarray, shape (skills,)
    played : ndarray, shape (skills,)
        The competitor's events at earlier times.
    of_member : ndarray, shape (members,)
        The skill that each member of the table plays with.
    event_count : ndarray, shape (competitors,)
        All of each competitor's events.
    """

    chain_start: Indices
    competitor: Indices
    time: Floats
    played: Indices
    of_member: Indices
    event_count: Indices


class Gaps(NamedTuple):
    """The gaps between adjacent teams, with each event's teams sorted best first.

    Attributes
    ----------
    start : ndarray, shape (events + 1,)
        Each event's run of gaps, one fewer than its teams.
    better, worse : ndarray, shape (gaps,)
        The two teams.
    tied : ndarray of bool, shape (gaps,)
        Whether their ranks are equal.
    """

    start: Indices
    better: Indices
    worse: Indices
    tied: Flags

    def teams_of(self, events: Any) -> tuple[Indices, Indices, Indices, Flags]:
        """Return some events' gaps and teams, best first, and each event's run of those teams.

        The last result flags the teams that have the same rank as the one before.
        """
        gap, gap_start = take_runs(self.start, events)
        team = np.insert(self.better[gap], gap_start[1:], self.worse[gap[gap_start[1:] - 1]])
        team_start = (gap_start + np.arange(len(gap_start))).astype(np.int32)
        return gap, team, team_start, np.insert(self.tied[gap], gap_start[:-1], False)


@dataclass(frozen=True, eq=False)
class Layout:
    """Indices into an `EventTable`. They depend on no parameter, and each is made on first use."""

    _time: Floats
    _event_start: Indices
    _team_start: Indices
    _competitor: Indices
    _result: Floats
    _scored: Flags
    _rank: Floats
    _repeat: Flags
    _competitor_count: int

    @cached_property
    def event_order(self) -> Indices:
        """The events by time, those at one time in their given order."""
        return np.argsort(self._time, kind="stable").astype(np.int32)

    @cached_property
    def skills(self) -> Skills:
        """The skills."""
        count, members = self._competitor_count, len(self._competitor)
        # There is room for a skill at every member, and what is not written takes no memory.
        time, played = np.empty(members), np.empty(members, np.int32)
        of_member = np.empty(members, np.int32)
        chain_start, event_count = np.zeros(count + 1, np.int32), np.zeros(count, np.int32)
        _number_skills(
            self.event_order,
            self._time,
            self._team_start[self._event_start],
            self._competitor,
            ~self._repeat,
            np.full((count, 2), -np.inf),
            (chain_start, time, played, of_member, event_count),
        )
        time, played = time[: chain_start[-1]], played[: chain_start[-1]]
        skills = Skills(chain_start, owners_of(chain_start), time, played, of_member, event_count)
        freeze(*skills)
        return skills

    @cached_property
    def gaps(self) -> Gaps:
        """The gaps."""
        start = starts_of(np.diff(self._event_start) - 1)
        if len(self._result) == 2 * len(self._time):
            left, right = self._result[::2], self._result[1::2]
            swapped = np.where(self._scored, right > left, right < left)
            better = self._event_start[:-1] + swapped
            worse, scored = better ^ 1, self._scored
        else:
            event = owners_of(self._event_start)
            badness = np.where(self._scored[event], -self._result, self._result)
            order = np.lexsort((badness, event)).astype(np.int32)
            better = np.delete(order, self._event_start[1:] - 1)
            worse = np.delete(order, self._event_start[:-1])
            scored = self._scored[event[better]]
        tied = (self._result[better] == self._result[worse]) & ~scored
        if scored.any():
            tied |= self._rank[better] == self._rank[worse]
        return Gaps(start, better, worse, tied)


@allocation_free
def _number_skills(
    order: Indices,
    time: Floats,
    member_start: Indices,
    competitor: Indices,
    counts: Flags,
    latest: Floats,
    out: tuple[Indices, Floats, Indices, Indices, Indices],
) -> None:
    """Number each competitor's distinct times in one pass, and lay the chains out in a second.

    ``latest`` is room for each competitor's latest time and event.
    """
    chain_start, skill_time, played, of_member, event_count = out
    for event in order:
        for member in range(unsigned(member_start[event]), unsigned(member_start[event + 1])):
            who = unsigned(competitor[member])
            chain_start[who + 1] += latest[who, 0] != time[event]
            latest[who, 0] = time[event]
            of_member[member] = chain_start[who + 1] - 1
    for who in range(len(latest)):
        chain_start[who + 1] += chain_start[who]
    for event in order:
        for member in range(unsigned(member_start[event]), unsigned(member_start[event + 1])):
            who = unsigned(competitor[member])
            of_member[member] += chain_start[who]
            if latest[who, 1] < 0 or latest[who, 0] != time[event]:
                skill_time[of_member[member]] = latest[who, 0] = time[event]
                played[of_member[member]] = event_count[who]
            event_count[who] += latest[who, 1] != event and counts[event]
            latest[who, 1] = event
