"""What a ladder hands back: immutable snapshots, and their form in JSON."""

from dataclasses import dataclass, fields, is_dataclass
from datetime import UTC, datetime
from typing import Any


@dataclass(frozen=True)
class Entry:
    """A version in a season.

    Attributes
    ----------
    version : int
        Its id, unique in the database.
    model, owner : str
        The names of its model and of that model's owner.
    baseline : bool
        Whether it is the organiser's own opponent.
    size : int
        As submitted, in the unit of the policy's ``classes``.
    size_class : str
        The class that this size falls in.
    state : {"pending", "active", "superseded", "rejected", "withdrawn"}
        It is pending until it is admitted or rejected.
    mu, sigma : float or None
        Its skill. They are None until admission.
    season_matches, round_matches : int
        Its rated matches in this season, and in this round.
    """

    version: int
    model: str
    owner: str
    baseline: bool
    size: int
    size_class: str
    state: str
    mu: float | None
    sigma: float | None
    season_matches: int
    round_matches: int


@dataclass(frozen=True)
class Standing:
    """A row of the standings.

    Attributes
    ----------
    place : int
        It counts from 1, and is never shared.
    model, owner : str
        The names of its model and of that model's owner.
    version : int
        Its id, unique in the database.
    size : int
        As submitted, in the unit of the policy's ``classes``.
    size_class : str
        The class that this size falls in.
    rating : float
        ``mu`` less the policy's ``rating_sigmas`` times ``sigma``.
    mu, sigma : float
        Its skill.
    provisional : bool
        Whether ``sigma`` is above the policy's ``provisional_sigma``.
    season_matches, round_matches : int
        Its rated matches in this season, and in this round.
    baseline : bool
        Whether it is the organiser's own opponent.
    """

    place: int
    model: str
    owner: str
    version: int
    size_class: str
    size: int
    rating: float
    mu: float
    sigma: float
    provisional: bool
    season_matches: int
    round_matches: int
    baseline: bool


@dataclass(frozen=True)
class RatingChange:
    """What a match did to a seat's rating.

    Attributes
    ----------
    mu_before, sigma_before : float
        The stored rating, without the policy's ``gamma``.
    mu_after, sigma_after : float
        The rating once the match was counted.
    """

    mu_before: float
    sigma_before: float
    mu_after: float
    sigma_after: float


@dataclass(frozen=True)
class Seat:
    """A version in a match.

    Attributes
    ----------
    seat : int
        It counts from 0.
    version : int
        The version's id.
    model : str
        The name of its model.
    rank : int or None
        Lower is better. It is None until there is a result.
    score : float or None
        As recorded. It is never rated.
    rating_change : RatingChange or None
        None until the match is counted, and in a trial.
    """

    seat: int
    version: int
    model: str
    rank: int | None
    score: float | None
    rating_change: RatingChange | None


@dataclass(frozen=True)
class Match:
    """A match, with its result if it has one.

    Attributes
    ----------
    id : int
        What `Season.start`, `Season.record` and `Season.void` take.
    round : int
        The round that it was made in.
    trial : bool
        A trial changes no rating.
    state : {"scheduled", "started", "finished", "counted", "void"}
        It is finished once it has a result, and counted once that is rated.
    void_reason : str or None
        Such as ``"ROUND_ENDED"``.
    result_order : int or None
        Its place among the season's results, which is the order of counting.
    created_at, started_at, finished_at : datetime or None
        In UTC.
    seats : tuple of Seat
        In seat order.
    """

    id: int
    round: int
    trial: bool
    state: str
    void_reason: str | None
    result_order: int | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    seats: tuple[Seat, ...]


@dataclass(frozen=True)
class Status:
    """Where a season stands.

    Attributes
    ----------
    game, season : str
        Their names.
    private, featured : bool
        Whether only its members see it, and whether it is the one that its game shows by default.
    state : {"running", "finals", "closed"}
        It is running until its finals open or it closes.
    submissions_open : bool
        Whether it takes new versions.
    round : int
        It is 0 until one opens.
    quota : int or None
        The matches that each version owes in this round.
    next_reset : datetime or None
        When the next round is due.
    notice : str or None
        Announces ``next_reset`` once that is near.
    awaiting_admission, open_matches : int
        The pending versions, and the matches that are neither counted nor void.
    closed_at : datetime or None
        When it closed.
    """

    game: str
    season: str
    private: bool
    featured: bool
    state: str
    submissions_open: bool
    round: int
    quota: int | None
    next_reset: datetime | None
    notice: str | None
    awaiting_admission: int
    open_matches: int
    closed_at: datetime | None


def moment(seconds: float | None) -> datetime | None:
    """Turn a stored time, if any, into a datetime in UTC."""
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def plain(value: Any) -> Any:
    """Turn records, at any depth, into what JSON can hold."""
    if is_dataclass(value):
        row = {"rank": value.place} if isinstance(value, Standing) else {}
        for each in fields(value):
            # Python reserves the word "class"; JSON does not.
            key = "class" if each.name == "size_class" else each.name
            row[key] = plain(getattr(value, each.name))
        return row
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.isoformat() if isinstance(value, datetime) else value
