"""Keys, times and zones as JSON. Reading builds only the types that are listed here."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Hashable
from decimal import Decimal
from fractions import Fraction
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np

from ttt_pp.model.errors import InvalidParameter

# Each tag's type, how a value is written and how it is read. A datetime is also a date.
_TAGS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "tuple": (tuple, lambda v: list(map(encode, v)), lambda v: tuple(map(decode, v))),
    "frozenset": (frozenset, lambda v: list(map(encode, v)), lambda v: frozenset(map(decode, v))),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "datetime64": (np.datetime64, str, np.datetime64),
    "uuid": (UUID, str, UUID),
    "decimal": (Decimal, str, Decimal),
    "fraction": (Fraction, lambda v: v.as_integer_ratio(), lambda v: Fraction(*v)),
}


def encode(value: Any) -> Any:
    """Return a value as JSON takes it. One of an unlisted type raises TypeError."""
    if isinstance(value, np.generic) and not isinstance(value, np.datetime64):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    for tag, (kind, write, _) in _TAGS.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    raise TypeError(type(value).__name__)


def decode(value: Any) -> Any:
    """Return what `encode` was given, or a plain value that equals it."""
    if not isinstance(value, dict):
        return value
    ((tag, written),) = value.items()
    return _TAGS[tag][2](written)


def encode_key(key: Hashable) -> Any:
    """Return a key as JSON takes it, or refuse one that would not be found again."""
    try:
        written = encode(key)
        if decode(written) in {key}:
            return written
    except TypeError:
        pass
    raise InvalidParameter(
        f"The key {key!r} cannot be saved, since it is or holds a value of no plain type. Use "
        "text, numbers, dates, bytes or UUIDs, or tuples or frozensets of them."
    )


def encode_zone(zone: dt.tzinfo | None, moment: dt.datetime | None) -> str | float | None:
    """Return a zone's name, or for one with no name its offset in seconds at ``moment``."""
    if zone is None:
        return None
    # The standard library calls the name "key", and pytz "zone".
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return name or (zone.utcoffset(moment) or dt.timedelta()).total_seconds()


def decode_zone(written: str | float | None) -> dt.tzinfo | None:
    """Return the zone that `encode_zone` wrote."""
    if isinstance(written, str):
        return ZoneInfo(written)
    return None if written is None else dt.timezone(dt.timedelta(seconds=written))
