"""Parts of a history: a range of time, and the most active competitors."""

import contextlib
import datetime as dt
import re
from typing import Any

import numpy as np

from ttt_pp.model.arrays import Flags, Floats, owners_of, starts_of
from ttt_pp.model.clock import Clock, Time
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.extensions import seated
from ttt_pp.model.ranges import check_count
from ttt_pp.model.record import Record


def time_of(time: Time | str, clock: Clock, *, end: bool = False) -> Time:
    """Read a time as it is typed. A year, month or day stands for its start, or its ``end``."""
    if not clock.is_calendar:
        if not isinstance(time, str):
            return time
        for kind in (int, float):
            with contextlib.suppress(ValueError):
                return kind(time)
        raise InvalidParameter(f"The time is {time!r}, but this history's times are numbers.")
    if isinstance(time, dt.datetime):
        return time
    text = str(time).strip()
    if re.fullmatch(r"\d{8}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    try:
        if not re.fullmatch(r"\d{4}(-\d\d){0,2}", text):
            return dt.datetime.fromisoformat(text)
        period = np.datetime64(text)
    except ValueError:
        raise InvalidParameter(
            f"The time {time!r} is not a date. Write it as 2024-12-31, 2024-12 or 2024."
        ) from None
    unit: Any = "D" if clock.kind == "date" else "ms"
    span: Any = np.datetime_data(period.dtype)[0]
    period += np.timedelta64(int(end), span)
    edge = (period.astype(f"datetime64[{unit}]") - np.timedelta64(int(end), unit)).item()
    # Where the clocks go back at midnight, a day ends with the second run of its last hour.
    return edge.replace(fold=int(end)) if isinstance(edge, dt.datetime) else edge


def within(time: Floats, clock: Clock, since: Time | str | None, until: Time | str | None) -> Flags:
    """Return which positions lie in a range, both ends included."""
    kept = np.ones(len(time), bool)
    if since is not None and len(time):
        kept &= time >= clock.position(time_of(since, clock))
    if until is not None and len(time):
        kept &= time <= clock.position(time_of(until, clock, end=True))
    return kept


def most_active(record: Record, count: int) -> Record:
    """Keep the teams made up of the ``count`` most active players, where two or more such meet."""
    table, effect = record.table, record.settings.effect
    count = check_count("The number of most active competitors", count, least=2)
    if not len(table):
        return record
    played = np.bincount(table.competitor, minlength=len(table.keys)) * ~effect
    chosen = effect.copy()
    chosen[np.argsort(-played, kind="stable")[:count]] = True
    teams = np.logical_and.reduceat(chosen[table.competitor], table.team_start[:-1])
    event = owners_of(table.event_start)
    sizes = np.bincount(event[teams], minlength=len(table))
    events = sizes >= 2
    teams &= events[event]
    table = table.of_teams(events, teams, starts_of(sizes[events]))
    return Record(*seated(table, record.settings, record.model), record.model)
