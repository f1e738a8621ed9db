"""Competitors' attributes, from a table of competitors or from their ages in the results."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.clock import Clock
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.record import Record
from ttt_pp.model.settings import ATTRIBUTE, Changes
from ttt_pp.model.table import EventTable
from ttt_pp.model.words import counted, flag, quoted
from ttt_pp.tables import cells
from ttt_pp.tables.columns import Column
from ttt_pp.tables.options import Log, Options
from ttt_pp.tables.roles import Finder, NoLayout, Roles, squeezed
from ttt_pp.tables.sheet import Sheet
from ttt_pp.tables.sources import name_of, read_sheet
from ttt_pp.tables.times import read_times

_YEAR = 365.25
_BORN = re.compile("born(on)?|dob|birth(date|day|year)?|(date|year)ofbirth")


def births(table: EventTable, players: int, sheet: Sheet, teams: Indices) -> Changes:
    """Return ``born`` for those who play alone: the median of each row's time less its age.

    Cells that are no age are passed over, unless their column was named.
    """
    named, columns = "age" in sheet.options.columns, sheet.all("age")
    ages = np.column_stack(
        [cells.numbers(c, sheet.decimal) if named else cells.loose_numbers(c) for c in columns]
    )
    # Someone who is said to be 20 is on average 20.5.
    ages = (ages + 0.5 * (not (ages % 1 > 0).any())).ravel()
    teams, calendar = teams.ravel(), table.clock.is_calendar
    alone = np.add.reduceat(table.competitor < players, table.team_start[:-1])[teams] == 1
    known = alone & (ages > 0) & (ages < (150 if calendar else np.inf))
    time = np.repeat(table.time, np.diff(table.event_start))[teams[known]]
    born = time - ages[known] * (_YEAR if calendar else 1)
    who = table.competitor[table.team_start[teams[known]]]
    order = np.lexsort((born, who))
    found, first, count = np.unique(who[order], return_index=True, return_counts=True)
    median = (born[order[first + (count - 1) // 2]] + born[order[first + count // 2]]) / 2
    values = Clock("date").decode(np.rint(median)) if calendar else median.tolist()
    return {table.keys[k]: {ATTRIBUTE + "born": v} for k, v in zip(found, values, strict=True)}


class _EveryColumn(Finder):
    def __call__(self, header: Sequence[str]) -> Roles:
        places = [place for place, name in enumerate(header) if name]
        if len(places) < 2:
            raise NoLayout(f"{self.source} needs a column of names, and one for each attribute.")
        return Roles(header, "participants", {"attribute": places})


def with_attributes(record: Record, options: Options, log: Log) -> Record:
    """Set the attributes in a table of competitors. Its names are the column that has the most."""
    source, table = options.attributes, record.table
    finder = _EveryColumn(name_of(source), Options(date_order=options.date_order), log)
    sheet = read_sheet(source, finder)
    keys = {str(table.keys[k]): table.keys[k] for k in np.flatnonzero(~record.settings.effect)}
    names = max(sheet.all("attribute"), key=lambda column: len(keys.keys() & column.texts()))
    sheet = sheet.take(names.each(keys.__contains__))
    if not len(sheet.rows):
        raise InvalidParameter(
            f"No column of {sheet.source} names a competitor, such as {quoted(keys, 3)}. Spell "
            f"them as the results do, or leave out {flag('attributes')}."
        )
    columns = {column.name: column for column in sheet.all("attribute")}
    names = columns.pop(names.name)
    who = names.each(str, object)
    repeated = np.bincount(names.codes) > 1
    names.refuse_values(repeated, "has several rows. Keep one, or tell namesakes apart.")
    found: dict[str, list[Any]] = {}
    for name, column in columns.items():
        if _BORN.fullmatch(squeezed(name)) and "born" not in found:
            found["born"] = _born(column, table, dataclasses.replace(sheet, decimal="usual"))
        else:
            found.setdefault(name, _values(column, sheet))
    changes: Changes = {
        keys[text]: {ATTRIBUTE + n: v[row] for n, v in found.items() if v[row] is not None}
        for row, text in enumerate(who)
    }
    lacking = sorted(keys.keys() - set(who))
    log.notes.append(
        f"{sheet.source}: {quoted(found)} for {counted(len(who), 'competitor')}."
        + f" It lacks {len(lacking):,} ({quoted(lacking, 3)})." * bool(lacking)
    )
    return dataclasses.replace(record, settings=record.settings.updated(table.index, changes))


def _times(clock: Clock, positions: Floats) -> list[Any]:
    times = iter(clock.decode(positions[~np.isnan(positions)]))
    return [None if np.isnan(position) else next(times) for position in positions]


def _born(column: Column, table: EventTable, sheet: Sheet) -> list[Any]:
    clock, born = read_times(column, sheet)
    if table.clock.is_calendar and not clock.is_calendar:
        odd = (born < 1000) | (born > 9000)
        column.refuse(odd, "is neither a date nor a year. Write it as 1999-05-01.")
        clock, born = Clock("date"), (born - 1969.5) * _YEAR
    elif clock.is_calendar and not table.clock.is_calendar:
        column.refuse(~np.isnan(born), "is a date, but the results' times are numbers. Give one.")
    late = born > table.time.max()
    column.refuse(late, "is after the last result. Mend it, with a year of four digits.")
    return _times(clock, born)


def _values(column: Column, sheet: Sheet) -> list[Any]:
    """Return a column as numbers, or else as ISO dates, or else as text."""
    texts, present = np.array(column.texts(), object), ~column.absent
    if present.any() and all(re.match(r"\d{4}-\d\d-\d\d", text) for text in texts[present]):
        return _times(*read_times(column, sheet))
    numbers = cells.distinct_numbers(column, sheet.decimal)
    if np.isfinite(numbers[present]).all():
        return np.where(present, numbers, np.array(None))[column.codes].tolist()
    return [text or None for text in texts[column.codes]]
