"""What a ladder hands back: immutable snapshots, and their form in JSON."""

from dataclasses import dataclass, fields, is_dataclass
from datetime import UTC, datetime
from typing import Any


@dataclass(frozen=True)
class Entry:
    """A version in a season.

    ``version`` is its id, unique in the database. ``state`` is ``pending``, ``active``,
    ``superseded``, ``rejected`` or ``withdrawn``. ``mu`` and ``sigma`` are None until admission.
    The two counts are of rated matches.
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
    """A row of the standings. ``place`` counts from 1 and is never shared."""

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
    """A seat's stored rating on each side of a match; ``sigma_before`` is without ``gamma``."""

    mu_before: float
    sigma_before: float
    mu_after: float
    sigma_after: float


@dataclass(frozen=True)
class Seat:
    """A version in a match. ``seat`` counts from 0; a lower ``rank`` is better."""

    seat: int
    version: int
    model: str
    rank: int | None
    score: float | None
    rating_change: RatingChange | None


@dataclass(frozen=True)
class Match:
    """A match: ``scheduled``, ``started``, ``finished`` (has a result), ``counted`` or ``void``.

    ``result_order`` is its place among the season's results, which is the order of counting.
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
    """Where a season stands: ``running``, in its ``finals``, or ``closed``.

    ``round`` is 0 until one opens. ``notice`` announces ``next_reset`` once that is near.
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
