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
from ttt_pp.tables.columns import Column, text_of
from ttt_pp.tables.options import Log, Options, counted, flag, quoted, suggestion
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
    def of(cls, source: str, roles: Roles, cells: dict[int, pa.ChunkedArray], rows: Any) -> Sheet:
        """Take over ``cells``, and leave out empty rows and repeats of the header."""
        rows = np.asarray(rows, np.int32)
        columns = {}
        blank, header = np.ones(len(rows), bool), np.ones(len(rows), bool)
        for place in list(cells):
            name = roles.header[place]
            column = columns[place] = Column.of(source, name, cells.pop(place), rows)
            blank &= column.blank
            header &= column.is_text and column.codes == column.values.index(name).as_py()
        return cls(source, roles, columns, rows, "usual").take(~(blank | header))

    def __contains__(self, role: str) -> bool:
        return role in self.roles.columns

    def __getitem__(self, role: str) -> Column:
        return self.all(role)[0]

    def all(self, role: str) -> list[Column]:
        """Return the columns of a role."""
        return [self.columns[place] for place in self.roles.columns.get(role, [])]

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
        kept = np.ones(len(self.rows), bool)
        for name, (place,) in self.roles.filters.items():
            column = self.columns[place]
            texts = column.texts()
            folded = np.array([text.casefold() for text in texts], object)
            hits: dict[bool, list[Flags]] = {True: [], False: []}
            for _, equal, value in (rule for rule in options.where if rule[0] == name):
                hits[equal].append(folded == text_of(value).casefold())
                if not hits[equal][-1].any():
                    fault = (
                        f"{self.source}: no row has {value!r} in the column {column.name!r}, as "
                        f"{flag('where')} expects.{suggestion(value, texts)} "
                        f"Its values are {quoted(sorted(texts))}."
                    )
                    if equal and sum(rule[:2] == (name, True) for rule in options.where) == 1:
                        raise InvalidParameter(fault)
                    log.warnings.append(fault)
            if hits[True]:
                kept &= np.any(hits[True], axis=0)[column.codes]
            if hits[False]:
                kept &= ~np.any(hits[False], axis=0)[column.codes]
        return self.take(kept)
