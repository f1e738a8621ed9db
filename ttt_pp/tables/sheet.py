"""The columns of a source that a layout reads."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ttt_pp.model.arrays import Flags, Floats, Indices
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.words import counted, flag, quoted
from ttt_pp.tables.columns import Column, text_of
from ttt_pp.tables.options import Log, Options, suggestion
from ttt_pp.tables.roles import Roles


@dataclass(frozen=True, eq=False)
class Sheet:
    """Columns by their place in the header.

    Attributes
    ----------
    rows : ndarray, shape (rows,)
        Each row's number as the user sees it.
    decimal : str or None
        The decimal mark; "usual" where a lone point may be taken for one; None if unknown.
    time : ndarray, shape (rows,)
        Each row's position on the clock, which is 0 until the times are read.
    """

    source: str
    roles: Roles
    columns: Mapping[int, Column]
    rows: Indices
    decimal: str | None
    time: Floats

    @classmethod
    def of(
        cls,
        source: str,
        roles: Roles,
        cells: dict[int, pa.ChunkedArray],
        rows: Any,
        header_row: int = -1,
    ) -> Sheet:
        """Take over ``cells``, and leave out empty rows, the header and its repeats."""
        rows = np.asarray(rows, np.int32)
        columns = {}
        blank = np.ones(len(rows), bool)
        header = blank & any(roles.header[place] for place in cells)
        for place in list(cells):
            name = roles.header[place]
            column = columns[place] = Column.of(source, name, cells.pop(place), rows)
            blank &= column.blank
            if name:
                header &= column.is_text and column.codes == column.values.index(name).as_py()
        sheet = cls(source, roles, columns, rows, "usual", np.broadcast_to(0.0, len(rows)))
        return sheet.take(~(blank | header | (rows == header_row)))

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

    def need(self, role: str, outcome: str) -> Column:
        """Return the column of a role, without which that kind of outcome cannot be read."""
        if role not in self:
            raise InvalidParameter(
                f"{self.source} has no {'scores' if 'score' in role else 'column for the ' + role}"
                f", which {flag('outcome')} {outcome} needs. Name the column with "
                f"{flag(f'{role}_column')}, or read 'ranks'."
            )
        return self[role]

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

    def without(self, marked: Flags, reason: str, log: Log, advice: str = "") -> Sheet:
        """Return the other rows, and keep account of those left out."""
        if marked.any():
            log.warnings.append(f"Skipped {self.tally(marked)} {reason}.{advice}")
            log.skipped.append((reason, self.take(marked)))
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

    def filtered(self, options: Options, log: Log) -> Sheet:
        """Return the rows that ``where`` keeps: any of a column's values, in all the columns."""
        rules: dict[tuple[int, bool], list[str]] = {}
        for name, equal, value in options.where:
            rules.setdefault((self.roles.filters[name][0], equal), []).append(value)
        kept = np.ones(len(self.rows), bool)
        for (place, equal), values in rules.items():
            column = self.columns[place]
            hits, faults = rows_with(column, values), absences(column, values, "where")
            if equal and not hits.any():
                raise InvalidParameter(faults[0])
            log.warnings += faults
            kept &= hits == equal
        return self.take(kept)


def rows_with(column: Column, values: Iterable[str]) -> Flags:
    """Return the rows that have any of the values, in any case."""
    wanted = {text_of(value).casefold() for value in values}
    return np.array([text.casefold() in wanted for text in column.texts()], bool)[column.codes]


def absences(column: Column, values: Iterable[str], option: str) -> list[str]:
    """Return a sentence for each of an option's values that no row has."""
    return [
        f"{column.source}: no row has {value!r} in the column {column.name!r}, as {flag(option)} "
        f"expects.{suggestion(value, texts := column.texts())}"
        f" Its values are {quoted(sorted(texts))}."
        for value in values
        if not rows_with(column, [value]).any()
    ]
