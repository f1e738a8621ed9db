"""Events as flat arrays, in the order that they were given in."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ttt_pp.model.arrays import Flags, Floats, Indices, freeze, starts_of, take_runs
from ttt_pp.model.clock import Clock, read_time
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import Event, Member, Outcome
from ttt_pp.model.layout import Layout
from ttt_pp.model.words import counted

_DTYPES = {
    "time": np.float64,
    "scored": np.bool_,
    "score_sigma": np.float64,
    "event_start": np.int32,
    "result": np.float64,
    "team_start": np.int32,
    "competitor": np.int32,
    "weight": np.float64,
}


@dataclass(frozen=True, eq=False, kw_only=True)
class EventTable:
    """Events, their teams and those teams' members, each level a run of the next.

    The table takes over the arrays that it is given and makes them read-only. ``scored``,
    ``score_sigma`` and ``weight`` may be given as one value for all, which then takes no memory.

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
    event_start : ndarray, shape (events + 1,)
        Each event's run of teams.
    result : ndarray, shape (teams,)
        The team's rank or score.
    team_start : ndarray, shape (teams + 1,)
        Each team's run of members.
    competitor, weight : ndarray, shape (members,)
        The index into ``keys``, and the member's weight.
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

    def __post_init__(self) -> None:
        for name, dtype in _DTYPES.items():
            array: Any = np.asarray(getattr(self, name), dtype=dtype)
            if array.ndim == 0:
                size = len(self.competitor if name == "weight" else self.time)
                array = np.broadcast_to(array, size)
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
        return cls(
            keys=tuple(index),
            clock=clock,
            time=np.array(times),
            scored=np.array([event.outcome.kind == "scores" for event in events]),
            score_sigma=np.array([event.outcome.score_sigma or np.nan for event in events]),
            event_start=starts_of([len(event.teams) for event in events]),
            result=np.array([value for event in events for value in event.outcome.values]),
            team_start=starts_of([len(team) for team in teams]),
            competitor=np.array(competitor),
            weight=np.array([member.weight for member in members]),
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
            len(self.keys),
        )

    def extended(self, other: EventTable) -> EventTable:
        """Return these events and then ``other``'s. Everything here keeps its index."""
        if not self.keys:
            return other
        index = dict(self.index)
        renumber = np.array([index.setdefault(key, len(index)) for key in other.keys], np.int32)
        example = other.clock.decode(other.time[:1]) or [None]
        plain = ("time", "scored", "score_sigma", "result", "weight")
        return EventTable(
            keys=tuple(index),
            clock=self.clock.joined(other.clock, example[0]),
            event_start=np.append(self.event_start, other.event_start[1:] + len(self.result)),
            team_start=np.append(self.team_start, other.team_start[1:] + len(self.competitor)),
            competitor=np.append(self.competitor, renumber[other.competitor]),
            **{name: np.append(getattr(self, name), getattr(other, name)) for name in plain},
        )

    def members_of(self, events: Any) -> Indices:
        """Return the members of the chosen events (indices or a mask), in that order."""
        return take_runs(self.team_start[self.event_start], events)[0]

    def select(self, events: Any) -> EventTable:
        """Return the chosen events (indices or a mask). All keys stay, with their indices."""
        teams, event_start = take_runs(self.event_start, events)
        members, team_start = take_runs(self.team_start, teams)
        return dataclasses.replace(
            self,
            time=self.time[events],
            scored=self.scored[events],
            score_sigma=self.score_sigma[events],
            event_start=event_start,
            result=self.result[teams],
            team_start=team_start,
            competitor=self.competitor[members],
            weight=self.weight[members],
        )

    @property
    def size_in_words(self) -> str:
        """How many events and competitors there are, for a message."""
        return f"{counted(len(self), 'event')} and {counted(len(self.keys), 'competitor')}"

    @property
    def ties(self) -> Flags:
        """Whether each two adjacent teams of the ranked events tied."""
        gaps = self.layout.gaps
        return gaps.tied[~np.repeat(self.scored, np.diff(gaps.start))]

    def describe(self, event: int) -> str:
        """Name an event for a message."""
        members = self.competitor[self.members_of([event])]
        names = ", ".join(repr(self.keys[number]) for number in members[:4])
        more = ", …" if len(members) > 4 else ""
        return f"event at time {self.clock.decode([self.time[event]])[0]} ({names}{more})"

    def events(self) -> Iterator[Event]:
        """Yield the events as objects."""
        for number, time in enumerate(self.clock.decode(self.time)):
            first, stop = self.event_start[number : number + 2]
            teams = [
                [
                    Member(self.keys[self.competitor[member]], weight=float(self.weight[member]))
                    for member in range(*self.team_start[team : team + 2])
                ]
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
                ),
            )
