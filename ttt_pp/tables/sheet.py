"""The columns of a source that a layout reads."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ttt_pp.model.arrays import Flags, Indices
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
    """

    source: str
    roles: Roles
    columns: Mapping[int, Column]
    rows: Indices
    decimal: str | None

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
        blank, header = np.ones(len(rows), bool), np.ones(len(rows), bool)
        for place in list(cells):
            name = roles.header[place]
            column = columns[place] = Column.of(source, name, cells.pop(place), rows)
            blank &= column.blank
            header &= column.is_text and column.codes == column.values.index(name).as_py()
        return cls(source, roles, columns, rows, "usual").take(
            ~(blank | header | (rows == header_row))
        )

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

    def take(self, kept: Flags) -> Sheet:
        """Return the marked rows."""
        if kept.all():
            return self
        rows = self.rows[kept]
        columns = {
            place: dataclasses.replace(column.take(kept), rows=rows)
            for place, column in self.columns.items()
        }
        return dataclasses.replace(self, columns=columns, rows=rows)

    def tally(self, marked: Flags, noun: str = "row") -> str:
        """Count the marked rows for a message, and say where the first is."""
        return f"{counted(int(marked.sum()), noun)} (from row {self.rows[marked.argmax()]})"

    def filtered(self, options: Options, log: Log) -> Sheet:
        """Return the rows that ``where`` keeps: any of a column's values, in all the columns."""
        rules: dict[tuple[int, bool], list[str]] = {}
        for name, equal, value in options.where:
            rules.setdefault((self.roles.filters[name][0], equal), []).append(value)
        kept = np.ones(len(self.rows), bool)
        for (place, equal), values in rules.items():
            hits, faults = _holding(self.columns[place], values)
            if equal and not hits.any():
                raise InvalidParameter(faults[0])
            log.warnings += faults
            kept &= hits == equal
        return self.take(kept)


def _holding(column: Column, values: list[str]) -> tuple[Flags, list[str]]:
    """Return the rows with any of the values, in any case, and a sentence for each with none."""
    texts = column.texts()
    folded = [text.casefold() for text in texts]
    wanted = {text_of(value).casefold(): value for value in values}
    faults = [
        f"{column.source}: no row has {value!r} in the column {column.name!r}, as {flag('where')} "
        f"expects.{suggestion(value, texts)} Its values are {quoted(sorted(texts))}."
        for text, value in wanted.items()
        if text not in folded
    ]
    return np.array([text in wanted for text in folded], bool)[column.codes], faults
