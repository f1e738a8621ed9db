"""Users' times and the numeric axis that the engines work on."""

from __future__ import annotations

import datetime as dt
import math
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any, Literal
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ttt_pp.model.errors import InvalidParameter

Time = int | float | dt.date | dt.datetime | np.datetime64
TimeKind = Literal["integer", "float", "date", "datetime"]

_EPOCH = dt.datetime(1970, 1, 1)
_DAY = dt.timedelta(days=1)
_LARGEST_EXACT_INTEGER = 2**53
# Within this many days of 1970 a float of days still tells microseconds apart.
_MICROSECOND_DAYS = 2**16

LATEST = np.inf
"""The time that stands for each competitor's last appearance."""


@dataclass(frozen=True)
class Clock:
    """The kind of a history's times. Dates and datetimes count in days since 1970.

    Attributes
    ----------
    kind : str or None
        None until the history has an event.
    zone : tzinfo or None
        The zone that datetimes are given back in, if they came with one.
    """

    kind: TimeKind | None = None
    zone: dt.tzinfo | None = None

    @property
    def is_calendar(self) -> bool:
        """Whether times are dates or datetimes."""
        return self.kind in ("date", "datetime")

    def __str__(self) -> str:
        if self.kind == "datetime":
            return f"datetimes {'with' if self.zone else 'without'} a time zone"
        return "dates" if self.kind == "date" else "numbers"

    def joined(self, other: Clock, example: object) -> Clock:
        """Return the clock of a history with times of both, or refuse the time ``example``."""
        if self.kind is None or other.kind is None:
            return self if self.kind else other
        if self == other:
            return self
        if str(self) != str(other):
            raise InvalidParameter(
                f"The time {example!r} is of another kind than the times before it, which are "
                f"{self}. Use one kind of time in a history."
            )
        return other if other.kind == "float" else self

    def position(self, time: Time | str) -> float:
        """Place the time of a query on the axis. A calendar also takes ISO 8601 text.

        A time without a zone is local to the clock's. Where the clocks repeat or skip it, it has
        the offset from before the change, or with ``fold=1`` the one after, as in PEP 495.
        """
        if isinstance(time, str):
            if self.kind is not None and not self.is_calendar:
                raise self._foreign(time)
            try:
                time = dt.datetime.fromisoformat(time)
            except ValueError:
                raise InvalidParameter(
                    f"The time {time!r} is not a date. Write it as 2024-12-31."
                ) from None
        clock, position = read_time(time)
        if self.kind is not None and clock.is_calendar != self.is_calendar:
            raise self._foreign(time)
        if self.zone and not clock.zone:
            # One division, as for a recorded time, so that the two positions are the same float.
            wall = _plain(time) if clock.kind == "datetime" else _EPOCH + position * _DAY
            position = (wall - _EPOCH - _offset(self.zone, wall)) / _DAY
        return position

    def _foreign(self, time: object) -> InvalidParameter:
        return InvalidParameter(f"The time is {time!r}, but this history's times are {self}.")

    def to_numpy(self, positions: ArrayLike) -> NDArray[Any]:
        """Return positions as integers, floats or ``datetime64`` (UTC if there is a zone)."""
        values = np.asarray(positions, dtype=float)
        if self.kind == "integer":
            return values.astype(np.int64)
        if self.kind == "date":
            return np.floor(values).astype(np.int64).astype("datetime64[D]")
        if self.kind == "datetime":
            days = np.floor(values)
            tick = np.where(np.abs(values) < _MICROSECOND_DAYS, 1, 1000)
            within = np.rint((values - days) * (86_400e6 / tick)).astype(np.int64) * tick
            return (days.astype(np.int64) * 86_400_000_000 + within).astype("datetime64[us]")
        return values

    def decode(self, positions: ArrayLike) -> list[Any]:
        """Return positions, shape ``(n,)``, as Python times of the kind that they came in."""
        times = self.to_numpy(positions).tolist()
        if self.zone:
            return [time.replace(tzinfo=dt.UTC).astimezone(self.zone) for time in times]
        return list(times)


_INTEGERS, _FLOATS, _DATES = Clock("integer"), Clock("float"), Clock("date")


def _offset(zone: dt.tzinfo, wall: dt.datetime) -> dt.timedelta:
    """Return a zone's lead over UTC at a local time.

    The zone is asked about instants alone, on which zoneinfo, pytz and dateutil agree. About a
    repeated or skipped local time, each answers in its own way.
    """

    def lead_at(shift: dt.timedelta) -> dt.timedelta:
        instant = inside + shift
        return instant.replace(tzinfo=dt.UTC).astimezone(zone).replace(tzinfo=None) - instant

    inside = min(max(wall, dt.datetime.min + 2 * _DAY), dt.datetime.max - 2 * _DAY)
    before, after = lead_at(-_DAY), lead_at(_DAY)
    preferred, other = (after, before) if wall.fold else (before, after)
    return other if lead_at(-other) == other == lead_at(-preferred) else preferred


@cache
def _zone_in(file: str) -> ZoneInfo | None:
    """Return the zone that dateutil knows by its file alone, under the name that a fit saves."""
    try:
        return ZoneInfo(file.rpartition("zoneinfo/")[2])
    except (KeyError, ValueError, OSError):
        return None


def _plain(time: Any) -> Any:
    """Return a NumPy or pandas time as Python's own, to the microsecond."""
    if isinstance(time, np.datetime64) and not np.isnat(time):
        whole_days = np.datetime_data(time.dtype)[0] in "YMWD"
        return (time if whole_days else time.astype("datetime64[us]")).item()
    if isinstance(time, dt.datetime) and type(time) is not dt.datetime and time == time:
        return dt.datetime.combine(time.date(), time.timetz())
    return time


def read_time(time: Any) -> tuple[Clock, float]:
    """Return the kind of one time and its position on the axis."""
    time = _plain(time)
    if isinstance(time, dt.timedelta | np.timedelta64):
        raise InvalidParameter(
            f"The time is {time!r}, a duration. Add it to a date, or divide it by a unit of time."
        )
    if isinstance(time, int | Integral) and not isinstance(time, bool):
        if abs(int(time)) > _LARGEST_EXACT_INTEGER:
            raise InvalidParameter(f"The time {time} is beyond 2**53. Count in a larger unit.")
        return _INTEGERS, float(time)
    if isinstance(time, dt.datetime):
        if time == time:  # pandas' NaT is a datetime that differs from itself
            epoch = _EPOCH.replace(tzinfo=dt.UTC) if time.tzinfo else _EPOCH
            zone = _zone_in(getattr(time.tzinfo, "_filename", "")) or time.tzinfo
            return Clock("datetime", zone), (time - epoch) / _DAY
    elif isinstance(time, dt.date):
        return _DATES, float((time - _EPOCH.date()).days)
    elif isinstance(time, Real) and not isinstance(time, bool) and math.isfinite(time):
        return _FLOATS, float(time)
    raise InvalidParameter(f"The time is {time!r}, but must be a finite number, date or datetime.")
