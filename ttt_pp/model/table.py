"""Events as flat arrays, in the order that they were given in."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ttt_pp.model.arrays import (
    Flags,
    Floats,
    Indices,
    compact,
    freeze,
    owners_of,
    starts_of,
    sum_runs,
    take_runs,
)
from ttt_pp.model.clock import Clock, read_time
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import Event, Member, Outcome
from ttt_pp.model.layout import Layout
from ttt_pp.model.reserved import is_reserved
from ttt_pp.model.words import counted

MAX_FIELD_IMPORTANCE = 100
"""The highest importance of an event of three or more teams, each unit of which costs a copy."""

COLUMNS = {
    "time": ("event", np.float64),
    "scored": ("event", np.bool_),
    "score_sigma": ("event", np.float64),
    "importance": ("event", np.float64),
    "noise": ("event", np.float64),
    "repeat": ("event", np.bool_),
    "event_start": ("event_edge", np.int32),
    "result": ("team", np.float64),
    "rank": ("team", np.float64),
    "team_start": ("team_edge", np.int32),
    "competitor": ("member", np.int32),
    "weight": ("member", np.float64),
    "statistic": ("member", np.float64),
}
"""What each column has one value for, and its type."""


@dataclass(frozen=True, eq=False, kw_only=True)
class EventTable:
    """Events, their teams and those teams' members, each level a run of the next.

    The table takes over the arrays that it is given and makes them read-only. A column with a
    default may be given as one value for all, which then takes no memory.

    Attributes
    ----------
    keys : tuple
        Every competitor, those who have not played included.
    clock : Clock
    time : ndarray, shape (events,)
        Positions on the clock's axis.
    scored : ndarray of bool, shape (events,)
        Whether the results are scores rather than ranks.
    score_sigma : ndarray, shape (events,)
        NaN where the model's applies.
    importance, noise : ndarray, shape (events,)
    repeat : ndarray of bool, shape (events,)
        Marks what `unrolled` and `model.rewriting` add to an event, which does not count as played.
    event_start : ndarray, shape (events + 1,)
        Each event's run of teams.
    result : ndarray, shape (teams,)
        The team's rank or score.
    rank : ndarray, shape (teams,)
        Its rank where the event has both, and otherwise NaN.
    team_start : ndarray, shape (teams + 1,)
        Each team's run of members.
    competitor, weight : ndarray, shape (members,)
        The index into ``keys``, and the member's weight.
    statistic : ndarray, shape (members,)
        NaN where the member has none.
    is_rewritten : bool
        Whether `Problem` is to take the events as they are, under any extension of the model.
    """

    keys: tuple[Hashable, ...]
    clock: Clock
    time: Floats
    event_start: Indices
    result: Floats
    team_start: Indices
    competitor: Indices
    scored: Flags = dataclasses.field(default_factory=lambda: np.array(False))
    score_sigma: Floats = dataclasses.field(default_factory=lambda: np.array(np.nan))
    weight: Floats = dataclasses.field(default_factory=lambda: np.array(1.0))
    importance: Floats = dataclasses.field(default_factory=lambda: np.array(1.0))
    noise: Floats = dataclasses.field(default_factory=lambda: np.array(1.0))
    rank: Floats = dataclasses.field(default_factory=lambda: np.array(np.nan))
    repeat: Flags = dataclasses.field(default_factory=lambda: np.array(False))
    statistic: Floats = dataclasses.field(default_factory=lambda: np.array(np.nan))
    is_rewritten: bool = False

    def __post_init__(self) -> None:
        sizes = {"event": len(self.time), "team": len(self.result), "member": len(self.competitor)}
        for name, (level, dtype) in COLUMNS.items():
            array: Any = np.asarray(getattr(self, name), dtype=dtype)
            if array.ndim == 0:
                array = np.broadcast_to(array, sizes[level])
            elif array.strides != (0,):
                array = np.ascontiguousarray(array)
            freeze(array)
            object.__setattr__(self, name, array)

    @classmethod
    def from_events(cls, events: Sequence[Event]) -> EventTable:
        """Flatten events. Their members' settings are not part of a table."""
        clock, times = Clock(), []
        for event in events:
            kind, position = read_time(event.time)
            clock = clock.joined(kind, event.time)
            times.append(position)
        teams = [team for event in events for team in event.teams]
        members = [member for team in teams for member in team]
        index: dict[Hashable, int] = {}
        competitor = [index.setdefault(member.key, len(index)) for member in members]
        statistics = [member.statistic for member in members]
        return cls(
            keys=tuple(index),
            clock=clock,
            time=np.array(times),
            scored=np.array([event.outcome.kind == "scores" for event in events]),
            score_sigma=np.array([event.outcome.score_sigma or np.nan for event in events]),
            importance=np.array([event.importance for event in events]),
            noise=np.array([event.noise for event in events]),
            rank=np.array([r for e in events for r in e.outcome.ranks or [np.nan] * len(e.teams)]),
            event_start=starts_of([len(event.teams) for event in events]),
            result=np.array([value for event in events for value in event.outcome.values]),
            team_start=starts_of([len(team) for team in teams]),
            competitor=np.array(competitor),
            weight=np.array([member.weight for member in members]),
            statistic=np.array(
                np.nan if statistics.count(None) == len(members) else statistics, float
            ),
        )

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def index(self) -> dict[Hashable, int]:
        """Each key's place in ``keys``."""
        return {key: number for number, key in enumerate(self.keys)}

    def find(self, key: Hashable) -> int | None:
        """Return a key's place in ``keys``, or None for a stranger."""
        try:
            return self.index.get(key)
        except TypeError:
            raise InvalidParameter(
                f"The key {key!r} is not hashable. Give one competitor's key."
            ) from None

    @cached_property
    def layout(self) -> Layout:
        """The skills and differences that these events imply."""
        return Layout(
            self.time,
            self.event_start,
            self.team_start,
            self.competitor,
            self.result,
            self.scored,
            self.rank,
            self.repeat,
            len(self.keys),
        )

    def extended(self, other: EventTable) -> EventTable:
        """Return these events and then ``other``'s. Everything here keeps its index."""
        if not self.keys:
            return other
        index = dict(self.index)
        renumber = np.array([index.setdefault(key, len(index)) for key in other.keys], np.int32)
        example = other.clock.decode(other.time[:1]) or [None]
        plain = COLUMNS.keys() - {"event_start", "team_start", "competitor"}
        if not (self.has_statistics or other.has_statistics):
            plain.remove("statistic")
        joined: dict[str, Any] = {n: np.append(getattr(self, n), getattr(other, n)) for n in plain}
        return EventTable(
            keys=tuple(index),
            clock=self.clock.joined(other.clock, example[0]),
            event_start=np.append(self.event_start, other.event_start[1:] + len(self.result)),
            team_start=np.append(self.team_start, other.team_start[1:] + len(self.competitor)),
            competitor=np.append(self.competitor, renumber[other.competitor]),
            **joined,
        )

    @property
    def event_of_member(self) -> Indices:
        """The event that each member plays in."""
        return owners_of(self.team_start[self.event_start])

    def team_totals(self, values: Floats | Flags, power: int = 1) -> Floats:
        """Return each team's total of its competitors' values, times their weights to a power."""
        if self.is_unweighted:
            return sum_runs(1.0 * values, self.team_start, self.competitor)
        return sum_runs(self.weight**power * values[self.competitor], self.team_start)

    def members_of(self, events: Any) -> Indices:
        """Return the members of the chosen events (indices or a mask), in that order."""
        return take_runs(self.team_start[self.event_start], events)[0]

    def select(self, events: Any) -> EventTable:
        """Return the chosen events (indices or a mask). All keys stay, with their indices."""
        teams, event_start = take_runs(self.event_start, events)
        return self.of_teams(events, teams, event_start)

    def of_teams(self, events: Any, teams: Any, event_start: Indices) -> EventTable:
        """Return the chosen events with only the chosen teams, which begin at ``event_start``."""
        members, team_start = take_runs(self.team_start, teams)
        chosen = {"event": events, "team": teams, "member": members}
        columns: dict[str, Any] = {"event_start": event_start, "team_start": team_start}
        for name, (level, _) in COLUMNS.items():
            if level in chosen:
                column = getattr(self, name)
                is_uniform = column.strides == (0,) and len(column) > 1
                columns[name] = column[0] if is_uniform else column[chosen[level]]
        return dataclasses.replace(self, **columns)

    def with_members(self, team: Any, **columns: Any) -> EventTable:
        """Return these events with other columns, and each member in its ``team``; −1 is none."""
        order = np.argsort(team, kind="stable")[np.count_nonzero(team < 0) :]
        for name, (level, _) in COLUMNS.items():
            if level == "member":
                columns[name] = columns.get(name, getattr(self, name))[order]
        return dataclasses.replace(self, team_start=starts_of(np.bincount(team[order])), **columns)

    @cached_property
    def has_statistics(self) -> bool:
        """Whether any member has a statistic."""
        return not np.isnan(compact(self.statistic)).all()

    @cached_property
    def is_unweighted(self) -> bool:
        """Whether every member's weight is 1."""
        return bool((compact(self.weight) == 1).all())

    @cached_property
    def is_field(self) -> Flags:
        """Whether each event has three or more teams."""
        # Zeros that are never written take no memory.
        has_none = self.event_start[-1] == 2 * len(self)
        return np.zeros(len(self), bool) if has_none else np.diff(self.event_start) > 2

    @cached_property
    def has_both(self) -> Flags:
        """Whether each event has ranks beside its scores."""
        if np.isnan(compact(self.rank)).all():
            return np.zeros(len(self), bool)
        return ~np.isnan(self.rank[self.event_start[:-1]])

    @property
    def ranked(self) -> Flags:
        """Whether each event has ranks, alone or beside scores."""
        return ~self.scored | self.has_both

    @cached_property
    def _copies(self) -> EventTable | None:
        repeated = self.is_field & (self.importance > 1)
        if not repeated.any():
            return None
        events = np.repeat(np.arange(len(self)), np.where(repeated, self.importance, 1).astype(int))
        return dataclasses.replace(
            self.select(events),
            importance=np.where(repeated, 1.0, self.importance)[events],
            repeat=(np.diff(events, prepend=-1) == 0) | self.repeat[events],
        )

    @property
    def unrolled(self) -> EventTable:
        """These events, with each field of an importance above 1 recorded so many times instead."""
        return self._copies or self

    def per_recorded_event(self, values: Any, combine: np.ufunc = np.add) -> Any:
        """Combine along the last axis the values of each event's copies."""
        if not self.repeat.any():
            return values
        return combine.reduceat(values, np.flatnonzero(~self.repeat), axis=-1)

    @property
    def size_in_words(self) -> str:
        """How many events and competitors there are, for a message."""
        return f"{counted(len(self), 'event')} and {counted(len(self.keys), 'competitor')}"

    def describe(self, event: int) -> str:
        """Name an event for a message."""
        members = self.competitor[self.members_of([event])]
        keys = [key for number in members if not is_reserved(key := self.keys[number])]
        names, more = ", ".join(map(repr, keys[:4])), ", …" if len(keys) > 4 else ""
        return f"event at time {self.clock.decode([self.time[event]])[0]} ({names}{more})"

    def _member(self, member: int) -> Member:
        weight, statistic = float(self.weight[member]), float(self.statistic[member])
        return Member(
            self.keys[self.competitor[member]],
            weight=weight,
            statistic=None if np.isnan(statistic) else statistic,
            effect=weight < 0 or None,
        )

    def events(self) -> Iterator[Event]:
        """Yield the events as objects."""
        for number, time in enumerate(self.clock.decode(self.time)):
            first, stop = self.event_start[number : number + 2]
            teams = [
                [self._member(member) for member in range(*self.team_start[team : team + 2])]
                for team in range(first, stop)
            ]
            sigma = float(self.score_sigma[number])
            yield Event(
                time,
                teams,
                Outcome(
                    "scores" if self.scored[number] else "ranks",
                    tuple(self.result[first:stop]),
                    None if np.isnan(sigma) else sigma,
                    tuple(self.rank[first:stop]) if self.has_both[number] else None,
                ),
                importance=float(self.importance[number]),
                noise=float(self.noise[number]),
            )
