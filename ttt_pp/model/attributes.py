"""What is known of competitors besides their results, such as a birth date, for drifts to read."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ttt_pp.model.clock import Clock
from ttt_pp.model.errors import InvalidParameter

_TIMES = dt.date, np.datetime64


def checked_attributes(given: Any) -> dict[str, Any]:
    """Return one competitor's attributes as plain values, of which a missing one is None."""
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise InvalidParameter(
            f"attributes is {given!r}, but must map names to values: {{'born': date(1999, 5, 1)}}."
        )
    return {name: _plain(name, value) for name, value in given.items()}


def _plain(name: str, value: Any) -> Any:
    if value is None or (value == value) is False or str(value) in ("<NA>", "NaT", "nan"):
        return value if isinstance(value, str) else None
    if isinstance(value, (str, *_TIMES)):
        return value
    if isinstance(value, Real | np.bool_) and math.isfinite(value):
        return float(value)
    raise InvalidParameter(
        f"The attribute {name!r} is {value!r}, but must be a finite number, a date or text."
    )


class Attributes:
    """For each attribute's name, the values of those keys that have one. It never changes."""

    def __init__(self, values: Mapping[str, Mapping[Hashable, Any]] | None = None) -> None:
        self.values = dict(values or {})
        self._columns: dict[tuple[str, str, bool], tuple[Sequence[Hashable], Any]] = {}

    def updated(self, changes: Mapping[Hashable, Mapping[str, Any]]) -> Attributes:
        """Return these with other values for some keys. None removes one."""
        if not changes:
            return self
        values = {name: dict(own) for name, own in self.values.items()}
        for key, own in changes.items():
            for name, value in own.items():
                values.setdefault(name, {})[key] = value
                if value is None:
                    del values[name][key]
        return Attributes(values)

    def column(self, name: str, keys: Sequence[Hashable], clock: Clock, as_time: bool) -> Any:
        """Return each key's value: floats with NaN for none, or if any is text, objects."""
        label = name, repr(clock), as_time
        if (kept := self._columns.get(label)) is None or kept[0] is not keys:
            own = self.values.get(name, {})
            found = [_on_axis(name, key, own.get(key), clock, as_time) for key in keys]
            kind = object if any(isinstance(value, str) for value in found) else float
            kept = self._columns[label] = keys, np.array(found, kind)
        return kept[1]


def _on_axis(name: str, key: Hashable, value: Any, clock: Clock, as_time: bool) -> Any:
    if value is None or not (as_time or isinstance(value, _TIMES)):
        return value
    try:
        return clock.position(value)
    except InvalidParameter as error:
        raise InvalidParameter(
            f"The attribute {name!r} of {key!r} is no time here. {error}"
        ) from None
