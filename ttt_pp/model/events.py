"""Events as users write them: who took part, in which teams, with what outcome."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import numpy as np

from ttt_pp.model.attributes import checked_attributes
from ttt_pp.model.clock import Time, read_time
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.gaussian import Gaussian
from ttt_pp.model.ranges import FINITE, NON_NEGATIVE, POSITIVE, check_count
from ttt_pp.model.words import counted

MAX_TEAMS = 100_000
"""The most teams in one event."""

SETTINGS = ("prior", "beta", "drift_scale", "effect")

BROKEN_TEXT = (
    "holds a lone surrogate, which is no character. Remove it, or decode the text again from its "
    "source, in the right encoding."
)
_COLLECTIONS = tuple, frozenset, list, np.ndarray
_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Member:
    """A competitor's seat in a team, and any settings for that competitor.

    A setting applies to all of the competitor's history, earlier events included. None leaves it
    as it is.

    Parameters
    ----------
    key : hashable
        Names the competitor.
    weight : float
        The share of its performance that the team gets, in this event alone. With
        ``effect=True`` it may be negative: the effect is then the slope of a *covariate*.
    statistic : float, optional
        What it achieved in this event alone, such as kills or goals. Higher is better. The model
        needs a ``statistic_sigma``.
    prior : Gaussian, optional
        The distribution of its first skill.
    beta : float, optional
        The standard deviation of its performances around its skill.
    drift_scale : float, optional
        Multiplies the standard deviation of its drift. 0 pins the skill.
    effect : bool, optional
        Marks home advantage, a surface or a car: by default no noise, no drift, a prior mean of 0,
        and no place on leaderboards. An effect may sit on several teams of one event.
    attributes : mapping, optional
        Numbers, dates or text by name, for a drift to read. Other attributes stay as they are.
    """

    key: Hashable
    _: KW_ONLY
    weight: float = 1.0
    statistic: float | None = None
    prior: Gaussian | None = None
    beta: float | None = None
    drift_scale: float | None = None
    effect: bool | None = None
    attributes: Mapping[str, Any] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        try:
            hash(self.key)
        except TypeError:
            raise InvalidParameter(
                f"The key {self.key!r} is not hashable. Use a string, a number or a tuple."
            ) from None
        if isinstance(self.key, Member):
            raise InvalidParameter(
                f"The key is a Member. Give its key, {self.key.key!r}, and any settings by name."
            )
        if self.key is None or _is_missing(self.key):
            raise InvalidParameter(f"A competitor's key is {self.key!r}. Give it a name.")
        if has_surrogate(self.key):
            raise InvalidParameter(f"The key {self.key!r} {BROKEN_TEXT}")
        try:
            self._check_values()
        except InvalidParameter as error:
            raise InvalidParameter(f"Competitor {self.key!r}: {error}") from None

    def _check_values(self) -> None:
        if self.prior is not None:
            if not isinstance(self.prior, Gaussian):
                raise InvalidParameter(f"prior is {self.prior!r}, but must be a Gaussian.")
            POSITIVE.check("the prior's sigma", self.prior.sigma)
        if self.beta is not None:
            NON_NEGATIVE.check("beta", self.beta)
        if self.drift_scale is not None:
            NON_NEGATIVE.check("drift_scale", self.drift_scale)
        if _is_missing(self.effect) or self.effect not in (None, True, False):
            raise InvalidParameter(f"effect is {self.effect!r}, but must be True or False.")
        (FINITE if self.effect else NON_NEGATIVE).check("weight", self.weight)
        if self.statistic is not None:
            FINITE.check("statistic", self.statistic)
        if self.attributes is not None:
            object.__setattr__(self, "attributes", checked_attributes(self.attributes))
            if has_surrogate([*self.attributes, *self.attributes.values()]):
                raise InvalidParameter(f"An attribute {BROKEN_TEXT}")


def has_surrogate(value: Any) -> bool:
    """Whether a text, or any text in a collection, cannot be written as UTF-8."""
    if isinstance(value, str):
        return not value.isascii() and bool(_SURROGATE.search(value))
    return isinstance(value, _COLLECTIONS) and any(map(has_surrogate, value))


def _is_missing(key: Hashable) -> bool:
    """NaN and pandas' NA and NaT are the keys that do not equal themselves."""
    same = key == key
    return not (isinstance(same, bool | np.bool_) and same)


@dataclass(frozen=True, slots=True)
class Outcome:
    """How an event ended. Make one with `ranking`, `scores` or `winner`.

    Attributes
    ----------
    kind : {"ranks", "scores"}
        What ``values`` holds.
    values : tuple of float
        One for each team, in the order that the teams are listed in.
    score_sigma : float or None
        Replaces the model's ``score_sigma`` for this event.
    ranks : tuple of float or None
        Beside two teams' scores, who won.
    """

    kind: Literal["ranks", "scores"]
    values: tuple[float, ...]
    score_sigma: float | None = None
    ranks: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if self.kind not in ("ranks", "scores"):
            raise InvalidParameter(f"kind is {self.kind!r}, but must be 'ranks' or 'scores'.")
        name = f"A {self.kind[:-1]}"
        values = tuple(FINITE.check(name, value) for value in as_ordered(self.values, self.kind))
        object.__setattr__(self, "values", values)
        if self.score_sigma is not None:
            POSITIVE.check("score_sigma", self.score_sigma)
        if self.ranks is not None:
            ranks = tuple(FINITE.check("A rank", rank) for rank in as_ordered(self.ranks, "ranks"))
            if self.kind != "scores" or not len(ranks) == len(values) == 2:
                raise InvalidParameter(
                    f"The outcome has {counted(len(ranks), 'rank')} beside "
                    f"{counted(len(values), self.kind[:-1])}, but ranks can only go with the "
                    "scores of two teams. Give two of each, or one kind alone."
                )
            object.__setattr__(self, "ranks", ranks)

    @classmethod
    def ranking(cls, ranks: Iterable[float]) -> Outcome:
        """Each team's rank. Lower is better, and equal ranks are a tie."""
        return cls("ranks", tuple(as_ordered(ranks, "ranks")))

    @classmethod
    def scores(
        cls,
        scores: Iterable[float],
        *,
        score_sigma: float | None = None,
        ranks: Iterable[float] | None = None,
    ) -> Outcome:
        """Each team's score. Higher is better, and the margins between scores are observed.

        For two teams, ``ranks`` says who won where the scores do not: a shoot-out, or a win with
        fewer points. Both then observe the same performances. ``score_sigma`` replaces the
        model's for this event.
        """
        order = None if ranks is None else tuple(as_ordered(ranks, "ranks"))
        return cls("scores", tuple(as_ordered(scores, "scores")), score_sigma, order)

    @classmethod
    def winner(cls, index: int, team_count: int) -> Outcome:
        """Team ``index`` of ``team_count`` wins, and all the others tie behind it."""
        count = check_count("The number of teams", team_count, least=2)
        if check_count("The winner's index", index, least=0) >= count:
            raise InvalidParameter(f"The winner's index is {index}, but there are {count} teams.")
        return cls.ranking([int(team != index) for team in range(count)])


Teams = tuple[tuple[Member, ...], ...]


@dataclass(frozen=True, slots=True, init=False)
class Event:
    """One game, match or race.

    Parameters
    ----------
    time : int, float, date or datetime
        All times of a history are of one kind. Dates count in days.
    teams : list of lists
        Two or more teams, each a list of keys or `Member` objects.
    outcome : Outcome
        With one value for each team.
    importance : float
        A power on the event's likelihood: 3 counts it as three such events, and 0 as none. For
        three or more teams it must be a whole number.
    noise : float
        Multiplies the standard deviation of the performances around the skills, and the draw
        margin. A longer match has less.
    """

    time: Time
    teams: Teams
    outcome: Outcome
    importance: float
    noise: float

    def __init__(
        self,
        time: Time,
        teams: Iterable[Any],
        outcome: Outcome,
        *,
        importance: float = 1.0,
        noise: float = 1.0,
    ) -> None:
        read_time(time)
        try:
            seats = as_teams(teams)
            object.__setattr__(self, "importance", NON_NEGATIVE.check("importance", importance))
            object.__setattr__(self, "noise", POSITIVE.check("noise", noise))
            if not isinstance(outcome, Outcome):
                raise InvalidParameter(
                    f"The outcome is {outcome!r}. Make it with Outcome.ranking, .scores or .winner."
                )
            if len(outcome.values) != len(seats):
                raise InvalidParameter(
                    f"There are {len(seats)} teams but "
                    f"{counted(len(outcome.values), outcome.kind[:-1])}. Give one for each team."
                )
        except InvalidParameter as error:
            raise InvalidParameter(f"The event at time {time}: {error}") from None
        object.__setattr__(self, "time", time)
        object.__setattr__(self, "teams", seats)
        object.__setattr__(self, "outcome", outcome)


def as_list(values: Any, name: str) -> list[Any]:
    """Return a collection as a list, or refuse it under ``name``."""
    if isinstance(values, list | tuple):
        return list(values)
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InvalidParameter(f"{name} is {values!r}, but must be a list.")
    if not isinstance(values, np.ndarray):
        return list(values)
    if not values.ndim:
        raise InvalidParameter(f"{name} is {values!r}, but must be a list.")
    # tolist() would turn times in nanoseconds into integers.
    return list(values) if values.dtype.kind in "mM" else values.tolist()


def as_ordered(values: Any, name: str) -> list[Any]:
    """Return values that are matched with others by their place, which a set does not keep."""
    if isinstance(values, set | frozenset):
        raise InvalidParameter(f"{name} is the set {values!r}, which has no order. Use a list.")
    return as_list(values, name)


def as_member(seat: Any) -> Member:
    """Return a key or a `Member` as a `Member`."""
    return seat if isinstance(seat, Member) else Member(seat)


def as_team(team: Any) -> tuple[Member, ...]:
    """Return a list of keys or members as members. A lone key is a team of one."""
    lone = isinstance(team, str | bytes) or not isinstance(team, Iterable)
    return tuple(map(as_member, [team] if lone else as_list(team, "A team")))


def as_teams(teams: Any) -> Teams:
    """Return a line-up as members, after checking that it has two teams or more, none empty."""
    listed = as_ordered(teams, "teams")
    if not 2 <= len(listed) <= MAX_TEAMS:
        raise InvalidParameter(
            f"The number of teams is {len(listed)}, but must be from 2 to {MAX_TEAMS:,}."
        )
    seats = tuple(map(as_team, listed))
    if not all(seats):
        raise InvalidParameter(f"Team {seats.index(())} is empty. Give each team a member.")
    return seats
