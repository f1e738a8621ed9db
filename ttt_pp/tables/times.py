"""A column of times: numbers, or dates in any usual spelling. A doubtful date is refused."""

import dataclasses
import datetime as dt
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.clock import Clock, read_time
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.words import flag
from ttt_pp.tables.cells import distinct_numbers, numbers
from ttt_pp.tables.columns import Column, mask
from ttt_pp.tables.roles import squeezed
from ttt_pp.tables.sheet import Sheet
from ttt_pp.tables.vocabulary import UNIX

_PARTS = (
    r"(?i)^(?P<date>.*?)(?:(?:T|,? +(?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))? *(?P<half>[ap]m)?"
    r" *(?P<zone>(?:Z|UTC|GMT)?(?:[-+]\d\d(?::?\d\d)?)?))?$"
)
_YEAR_FIRST = r"^\d{4}-\d|^(1[5-9]|2[01])\d\d[01]\d[0-3]\d(\.0)?$"
_NUMERIC_DATE = re.compile(r"(\d{1,4})[-/. ]+(\d\d?)[-/. ]+(\d{1,4})\.?", re.ASCII)
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_EPOCH = dt.date(1970, 1, 1).toordinal()
_DAY = 86_400_000_000
# The days in one unit of each count, and the day that it starts from.
_COUNTS = {"unix": (1 / 86_400, 0), "unix-ms": (1 / 86_400_000, 0), "excel": (1, -25_569)}
_FIRST_DAY, _LAST_DAY = 2 - _EPOCH, dt.date.max.toordinal() - _EPOCH
_REMEDY = (
    f"Write it as 2024-12-31, give its pattern with {flag('time_format')}, or name another column "
    f"with {flag('time_column')}."
)
_UNDATED = "with a time that cannot be read"


def read_times(column: Column, sheet: Sheet) -> tuple[Clock, Floats]:
    """Return the kind of the times, and each row's position. NaN where there is none."""
    kind = column.values.type
    typed = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
    if not typed and (pa.types.is_temporal(kind) or pa.types.is_binary(kind)):
        column.refuse(~column.blank, f"is not a date or a number. {_REMEDY}")
    clock, positions = _typed(column.values) if typed else _spelled(column, sheet)
    if clock.is_calendar:
        outside = (positions < _FIRST_DAY) | (positions > _LAST_DAY)
        column.refuse_values(outside, f"is beyond the calendar. {_REMEDY}")
    return clock, positions[column.codes]


def read_joined_times(sheet: Sheet) -> tuple[Clock, Floats]:
    """Read a sheet's one time, the parts of a date and hour, or a season and a count within it."""
    columns = sheet.all("time")
    major, minor = columns[0], columns[-1]
    if len(columns) == 1:
        return read_times(major, sheet)
    monthly = len(columns) == 2 and "month" in minor.name.casefold()
    if len(columns) > 2 or monthly or sheet.options.time_format or minor.matches(r".*:.*").any():
        parts = [pa.array(c.texts(), pa.string()).take(c.codes) for c in columns] + ["1"] * monthly
        lacking = np.any([c.missing for c in columns[:1] + columns[2:]], axis=0)
        whole = pc.if_else(lacking, "", pc.binary_join_element_wise(*parts, " "))
        return read_times(major.holding(whole, " + ".join(c.name for c in columns)), sheet)
    years = pc.replace_substring_regex(major.values.cast("string"), r"^(\d{4})[-/–]\d+$", r"\1")
    remedy = f"Give {flag('time_column')} a season and a count, or the parts of a date."
    season = numbers(dataclasses.replace(major, values=years), sheet.decimal, remedy)
    count = numbers(minor, sheet.decimal, remedy)
    days = min(1 if re.search("(?i)^day", minor.name) else 7, 364 / np.nanmax(count, initial=1))
    days = max(int(days), 1) if days >= 1 else days
    sheet.log.notes.append(
        f"Each {major.name!r} counts as a year, and each {minor.name!r} as {days:.2g} of its days."
    )
    if ((season < 1000) | (season > 9000) | (season % 1 > 0)).any():
        return Clock("float"), season * 365.0 + count * days
    start = (np.nan_to_num(season) - 1970).astype("datetime64[Y]").astype("datetime64[D]")
    return _dates_if_whole(np.where(np.isnan(season), np.nan, start.astype(float) + count * days))


def _typed(values: pa.Array) -> tuple[Clock, Floats]:
    if pa.types.is_date(values.type):
        return Clock("date"), _floats(values.cast(pa.date32()).cast(pa.int32()))
    zone = values.drop_null()[0].as_py().tzinfo if values.null_count < len(values) else None
    ticks = values.cast(pa.timestamp("us", values.type.tz), safe=False).cast(pa.int64())
    return Clock("datetime", zone), _floats(ticks) / _DAY


def _floats(values: pa.Array) -> Floats:
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _spelled(column: Column, sheet: Sheet) -> tuple[Clock, Floats]:
    form = sheet.options.time_format
    if form not in (None, "number", *_COUNTS):
        return _by_pattern(column, str(form))
    texts, present = column.values.cast(pa.string()), ~column.absent
    dated = mask(pc.match_substring_regex(texts, _YEAR_FIRST))
    if form is None and 2 * dated.sum() > present.sum():
        return _calendar(column, texts, sheet)
    values = distinct_numbers(column, sheet.decimal)
    if form is None and 2 * np.isfinite(values).sum() <= present.sum():
        return _calendar(column, texts, sheet)
    column.refuse_values(
        present & ~(np.abs(values) <= 2**53),
        "is not a number below 2**53, as the other times are. Use one kind of time, or name "
        f"another column with {flag('time_column')}.",
        _UNDATED,
    )
    stamped = re.fullmatch(UNIX, squeezed(column.name)) and "time" not in sheet.options.columns
    if form is None and stamped and (values[present] > 1e8).all():
        form = "unix-ms" if (values[present] > 1e11).all() else "unix"
    if form in _COUNTS:
        unit, start = _COUNTS[form]
        return _dates_if_whole(np.rint((values * unit + start) * 86_400_000) / 86_400_000)
    if form is None:
        _refuse_packed_dates(column, texts, present)
        # Day 45,000 is in 2023. A time is often a plain count, so it must lie nearer than a date.
        name = column.name.casefold()
        nearness = 25_000 if "date" in name else 10_000 if "time" in name else 0
        if nearness and (np.abs(values[present] - 45_000) < nearness).all():
            sheet.log.warnings.append(
                f"The numbers in {column.name!r} look like a spreadsheet's days. To see them as "
                f"dates, set {flag('time_format')} to excel."
            )
    return Clock("float" if (values[present] % 1).any() else "integer"), values


def _refuse_packed_dates(column: Column, texts: pa.Array, present: np.ndarray) -> None:
    """Stop at digits that are dates in another packing, whose differences would mean nothing."""
    year, month, day = r"(19|20)\d\d", r"(0[1-9]|1[0-2])", r"([0-2]\d|3[01])"
    patterns = [rf"^[0-3]?\d[0-3]\d{year}$", rf"^{year}{month}({day}\d{{4}}(\d\d)?)?$"]
    if re.search("(?i)date|datum|fecha", column.name):
        patterns.append(rf"^[0-3]?\d\.({month}|[1-9]|{year})$")  # 30.01, or 01.2024
    for pattern in patterns:
        if (mask(pc.match_substring_regex(texts, pattern)) == present).all():
            column.refuse_values(
                present,
                f"could be a date or a number. Set {flag('time_format')} to 'number', or to a "
                "pattern such as %d%m%Y, %Y%m or %Y%m%d%H%M.",
            )


def _dates_if_whole(positions: Floats) -> tuple[Clock, Floats]:
    return Clock("datetime" if (positions % 1 > 0).any() else "date"), positions


def _by_pattern(column: Column, pattern: str) -> tuple[Clock, Floats]:
    if "%" not in pattern:
        raise InvalidParameter(
            f"{flag('time_format')} is {pattern!r}, but must be number, {', '.join(_COUNTS)} "
            "or a pattern such as %d%m%Y."
        )
    texts, zoned = column.texts(), False
    positions = np.full(len(texts), np.nan)
    for number, text in enumerate(texts):
        try:
            time = dt.datetime.strptime(text, pattern)
        except (ValueError, re.error):
            continue
        positions[number], zoned = read_time(time)[1], time.tzinfo is not None
    fault = f"does not match {pattern}. Mend the cell, or the pattern in {flag('time_format')}."
    column.refuse_values(~column.absent & np.isnan(positions), fault, _UNDATED)
    return (Clock("datetime", dt.UTC), positions) if zoned else _dates_if_whole(positions)


def _calendar(column: Column, texts: pa.Array, sheet: Sheet) -> tuple[Clock, Floats]:
    """Split texts into date, time of day and zone, which have few distinct values each."""
    present = ~column.absent
    parts = pc.extract_regex(pc.if_else(present, texts, ""), _PARTS)
    dates, date_codes = _distinct(parts.field("date"))
    days = _days(column, dates, date_codes, sheet)[date_codes]
    hour, minute, second = (_part(parts.field(name)) for name in ("hour", "minute", "second"))
    half = pc.utf8_lower(parts.field("half"))
    twelve = mask(pc.not_equal(half, ""))
    broken = np.isnan(days) | (hour > np.where(twelve, 12, 24)) | (minute > 59) | (second >= 61)
    column.refuse_values(present & broken, f"is not a date. {_REMEDY}", _UNDATED)
    hour = np.where(twelve, hour % 12 + 12 * mask(pc.equal(half, "pm")), hour)
    zones, zone_codes = _distinct(parts.field("zone"))
    minute = minute - np.array([_offset(zone) for zone in zones])[zone_codes]
    positions = (days * _DAY + np.rint((hour * 3600 + minute * 60 + second) * 1e6)) / _DAY
    if not any(zones):
        return _dates_if_whole(positions)
    column.refuse_values(
        present & mask(pc.equal(parts.field("zone"), "")),
        "has no time zone, but other times have one. Give all or none of them one.",
    )
    return Clock("datetime", dt.UTC), positions


def _distinct(texts: pa.Array) -> tuple[list[str], Indices]:
    encoded = pc.fill_null(texts, "").dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _part(texts: pa.Array) -> Floats:
    texts = pc.replace_substring(texts, ",", ".")
    return _floats(pc.if_else(pc.equal(texts, ""), "0", texts))


def _offset(zone: str) -> int:
    """Return a zone's minutes ahead of UTC."""
    found = re.search(r"([-+])(\d\d):?(\d\d)?", zone)
    return int(found[1] + "1") * (60 * int(found[2]) + int(found[3] or 0)) if found else 0


def _days(column: Column, dates: list[str], codes: Indices, sheet: Sheet) -> Floats:
    """Return the day of each date. One order of day, month and year must suit the whole column."""
    days = np.full(len(dates), np.nan)
    loose: dict[int, tuple[str, ...]] = {}
    for number, text in enumerate(dates):
        found = _NUMERIC_DATE.fullmatch(text) or re.fullmatch(r"(\d{4})(\d\d)(\d\d)(?:\.0)?", text)
        if found is None:
            days[number] = _worded_day(text)
        elif len(found[1]) == 4:
            days[number] = _day(found.groups(), "ymd")
        else:
            loose[number] = found.groups()
    if not loose:
        return days
    orders = [sheet.options.date_order] if sheet.options.date_order else _ORDERS
    readings = {
        name: np.array([_day(fields, name) for fields in loose.values()]) for name in orders
    }
    failures = {name: np.isnan(reading).sum() for name, reading in readings.items()}
    best, *rivals = [name for name in readings if failures[name] == min(failures.values())]
    days[list(loose)] = readings[best]
    marked = np.zeros(len(dates), bool)
    for rival in rivals:
        marked[list(loose)] = np.abs(readings[rival] - readings[best]) > 0
        column.refuse_values(
            marked[codes],
            f"could be {_ORDERS[best]} or {_ORDERS[rival]}. "
            f"Set {flag('date_order')} to {best} or {rival}.",
        )
    marked[list(loose)] = np.isnan(readings[best])
    fault = f"is not a date with the {_ORDERS[best]}. {_REMEDY}"
    column.refuse_values(marked[codes], fault, _UNDATED)
    short = any(len(fields[best.index("y")]) == 2 for fields in loose.values())
    century = ", and years of two digits as 1969 to 2068" if short else ""
    sheet.log.notes.append(f"Dates are read with the {_ORDERS[best]}{century}.")
    return days


def _day(fields: tuple[str, ...], order: str) -> float:
    year, month, day = (fields[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4):
        return np.nan
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        return dt.date(century + int(year), int(month), int(day)).toordinal() - _EPOCH
    except ValueError:
        return np.nan


class _English(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """Keep the century of a short year from depending on today's date."""
        return year if century_specified or year >= 100 else year + (1900 if year >= 69 else 2000)


def _worded_day(text: str) -> float:
    """Read a date that names its month, or ``2024-03``, which stands for the month's first day."""
    if month := re.fullmatch(r"(\d{4})-(\d\d)", text):
        return _day((*month.groups(), "1"), "ymd")
    if not re.search(r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", text) or ":" in text:
        return np.nan
    try:
        # A field that the text lacks comes from the default, and so differs between the two.
        first, second = (
            parser.parse(text, _English(dayfirst=True), default=default, ignoretz=True)
            for default in (dt.datetime(2000, 1, 1), dt.datetime(2004, 3, 2))
        )
    except (ValueError, OverflowError):
        return np.nan
    return first.toordinal() - _EPOCH if first == second else np.nan
