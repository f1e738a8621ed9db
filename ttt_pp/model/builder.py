"""An event, written one team at a time."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, Self

from ttt_pp.model.clock import Time
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import Event, Member, Outcome, as_ordered, as_team
from ttt_pp.model.words import counted


class EventBuilder:
    """An event from `History.event`, a team at a time. Nothing is recorded before `commit`."""

    def __init__(
        self, time: Time, record: Callable[[list[Event]], object], **stakes: float
    ) -> None:
        self._time, self._stakes = time, stakes
        self._record = record
        self._teams: list[tuple[Member, ...]] = []
        self._outcome: Outcome | None = None
        self._winner: int | None = None
        self._committed = False

    def team(self, keys: Iterable[Any], *, weights: Iterable[float] | None = None) -> Self:
        """Add a team of keys or members, with one of ``weights`` for each if they are given."""
        if weights is not None and isinstance(keys, set | frozenset):
            raise InvalidParameter(f"The team {keys!r} has weights but no order. Use a list.")
        team = as_team(keys)
        if weights is not None:
            shares = as_ordered(weights, "weights")
            if len(shares) != len(team):
                raise InvalidParameter(
                    f"Team {len(self._teams)} of the event at time {self._time} has "
                    f"{counted(len(team), 'member')} but {counted(len(shares), 'weight')}. Give "
                    "one for each member."
                )
            team = tuple(
                dataclasses.replace(member, weight=share)
                for member, share in zip(team, shares, strict=True)
            )
        self._teams.append(team)
        return self

    def members(self, members: Iterable[Member]) -> Self:
        """Add a team of `Member` objects, which carry their own weights and settings."""
        return self.team(members)

    def ranking(self, ranks: Iterable[float]) -> Self:
        """Set each team's rank. Lower is better, and equal ranks are a tie."""
        self._outcome, self._winner = Outcome.ranking(ranks), None
        return self

    def scores(
        self,
        scores: Iterable[float],
        *,
        score_sigma: float | None = None,
        ranks: Iterable[float] | None = None,
    ) -> Self:
        """Set each team's score. `Outcome.scores` documents ``score_sigma`` and ``ranks``."""
        self._outcome = Outcome.scores(scores, score_sigma=score_sigma, ranks=ranks)
        self._winner = None
        return self

    def winner(self, index: int) -> Self:
        """Let team ``index`` win, and all the others tie behind it."""
        self._outcome, self._winner = None, index
        return self

    def commit(self) -> None:
        """Record the event, or raise and record nothing."""
        if self._committed:
            raise InvalidParameter(
                f"The event at time {self._time} is already recorded. Start another with event()."
            )
        outcome = self._outcome
        if self._winner is not None:
            outcome = Outcome.winner(self._winner, len(self._teams))
        if outcome is None:
            raise InvalidParameter(
                f"The event at time {self._time} has no outcome. "
                "Call ranking(), scores() or winner() before commit()."
            )
        self._record([Event(self._time, self._teams, outcome, **self._stakes)])
        self._committed = True
