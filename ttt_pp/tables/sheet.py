"""The columns of a source that a layout reads."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ttt_pp.model.arrays import Flags, Floats, Indices
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.words import counted, flag, quoted
from ttt_pp.tables import cells
from ttt_pp.tables.columns import Column, text_of
from ttt_pp.tables.options import Log, Options, suggestion
from ttt_pp.tables.roles import Finder, Roles


@dataclass(frozen=True, eq=False)
class Sheet:
    """Columns by their place in the header, with the options that read them and the log to tell.

    Attributes
    ----------
    rows : ndarray, shape (rows,)
        Each row's number as the user sees it.
    decimal : str or None
        The decimal mark; "usual" where a lone point may be taken for one; None if unknown.
    time : ndarray, shape (rows,)
        Each row's position on the clock, which is 0 until the times are read.
    is_file : bool
        Whether numbers that stand as names become text, and midnights dates.
    """

    source: str
    roles: Roles
    columns: Mapping[int, Column]
    rows: Indices
    decimal: str | None
    time: Floats
    options: Options
    log: Log
    is_file: bool = False

    @classmethod
    def of(
        cls, finder: Finder, roles: Roles, read: dict[int, Any], rows: Any, top: int = -1
    ) -> Sheet:
        """Take over Arrow's columns, less empty rows, the header (row ``top``) and its repeats."""
        rows, source, options = np.asarray(rows, np.int32), finder.source, finder.options
        columns = {}
        blank = np.ones(len(rows), bool)
        header = blank & any(roles.header[place] for place in read)
        for place in list(read):
            name = roles.header[place]
            column = columns[place] = Column.of(source, name, read.pop(place), rows)
            blank &= column.blank
            if name:
                header &= column.is_text and column.codes == column.values.index(name).as_py()
        decimal, time = options.decimal or "usual", np.broadcast_to(0.0, len(rows))
        sheet = cls(source, roles, columns, rows, decimal, time, options, finder.log)
        return sheet.take(~(blank | header | (rows == top)))

    def __contains__(self, role: str) -> bool:
        return role in self.roles.columns

    def __getitem__(self, role: str) -> Column:
        return self.all(role)[0]

    def all(self, role: str) -> list[Column]:
        """Return the columns of a role."""
        return [self.columns[place] for place in self.roles.columns.get(role, [])]

    def witnesses(self, kind: str) -> list[Column]:
        """Return the columns that are read only to check others."""
        return [self.columns[place] for place in self.roles.witnesses.get(kind, [])]

    def named(self, option: str) -> dict[str, list[Column]]:
        """Return the columns of each name that an option such as ``effect`` gives."""
        return {n: [self.columns[p] for p in own] for n, own in self.roles.named[option].items()}

    def need(self, role: str) -> Column:
        """Return the column of a role, without which the chosen outcome cannot be read."""
        if role not in self:
            raise InvalidParameter(
                f"{self.source} has no {'scores' if 'score' in role else 'column for the ' + role}"
                f", which {flag('outcome')} {self.options.outcome!r} needs. Name the column with "
                f"{flag(f'{role}_column')}, or read 'ranks'."
            )
        return self[role]

    def numbers(self, *roles: str) -> Floats:
        """Return the numbers in some roles, shape ``(rows, roles)``. NaN where there is none."""
        return np.column_stack([cells.numbers(self.need(role), self.decimal) for role in roles])

    def recast(self, **places: list[int]) -> Sheet:
        """Return this sheet with other columns, or none, in some roles."""
        columns = {role: own for role, own in (self.roles.columns | places).items() if own}
        return dataclasses.replace(self, roles=dataclasses.replace(self.roles, columns=columns))

    def holding(self, role: str, column: Column) -> Sheet:
        """Return this sheet with a new column in a role."""
        roles = dataclasses.replace(self.roles, header=[*self.roles.header, column.name])
        columns = {**self.columns, len(self.roles.header): column}
        sheet = dataclasses.replace(self, roles=roles, columns=columns)
        return sheet.recast(**{role: [len(self.roles.header)]})

    def without(self, marked: Flags, reason: str, advice: str = "") -> Sheet:
        """Return the other rows, and keep account of those left out."""
        if marked.any():
            self.log.warnings.append(f"Skipped {self.tally(marked)} {reason}.{advice}")
            self.log.skipped.append((reason, self.take(marked)))
        return self.take(~marked)

    def take(self, kept: np.ndarray) -> Sheet:
        """Return the rows that are marked, or numbered."""
        if kept.dtype == bool and kept.all():
            return self
        rows = self.rows[kept]
        columns = {
            place: dataclasses.replace(column.take(kept), rows=rows)
            for place, column in self.columns.items()
        }
        return dataclasses.replace(self, columns=columns, rows=rows, time=self.time[kept])

    def tally(self, marked: Flags) -> str:
        """Count the marked rows for a message, and say where the first is."""
        return f"{counted(int(marked.sum()), 'row')} (from row {self.rows[marked.argmax()]})"

    def filtered(self) -> Sheet:
        """Return the rows that ``where`` keeps: any of a column's values, in all the columns."""
        rules: dict[tuple[int, bool], list[str]] = {}
        for name, equal, value in self.options.where:
            rules.setdefault((self.roles.named["where"][name][0], equal), []).append(value)
        kept = np.ones(len(self.rows), bool)
        for (place, equal), values in rules.items():
            column = self.columns[place]
            hits, faults = rows_with(column, values), absences(column, values, "where")
            if equal and not hits.any():
                raise InvalidParameter(faults[0])
            self.log.warnings += faults
            kept &= hits == equal
        return self.take(kept)


def rows_with(column: Column, values: Iterable[str]) -> Flags:
    """Return the rows that have any of the values, in any case."""
    wanted = {text_of(value).casefold() for value in values}
    return column.each(lambda text: text.casefold() in wanted)


def absences(column: Column, values: Iterable[str], option: str) -> list[str]:
    """Return a sentence for each of an option's values that no row has."""
    return [
        f"{column.source}: no row has {value!r} in the column {column.name!r}, as {flag(option)} "
        f"expects.{suggestion(value, texts := column.texts())}"
        f" Its values are {quoted(sorted(texts))}."
        for value in values
        if not rows_with(column, [value]).any()
    ]
