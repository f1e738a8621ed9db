"""Each event's importance and noise, from a column of numbers or of values that stand for them."""

import numpy as np

from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.table import EventTable
from ttt_pp.model.words import flag
from ttt_pp.tables import cells
from ttt_pp.tables.layouts import refuse_split_events
from ttt_pp.tables.options import STAKES, Options
from ttt_pp.tables.sheet import Sheet, rows_with


def read_stakes(sheet: Sheet, options: Options, event: Indices | None) -> dict[str, Floats]:
    """Return the table's columns that the sheet has. ``event`` numbers rows that share events."""
    stakes = {name: _by_row(sheet, name, options) for name in STAKES if name in sheet}
    if event is None or not stakes:
        return stakes
    for name, values in stakes.items():
        refuse_split_events(sheet[name], values, event, f"Give all its rows one {name}.")
    first = np.unique(event, return_index=True)[1]
    return {name: values[first] for name, values in stakes.items()}


def _by_row(sheet: Sheet, name: str, options: Options) -> Floats:
    column = sheet[name]
    if name in options.levels:
        values = np.ones(len(sheet.rows))
        for value, number in options.levels[name].items():
            values[rows_with(column, [value])] = number
        return values
    remedy = (
        f"Mend it, or give the column's values numbers with {flag(name)}, as in "
        f"'{column.name}:VALUE=0.5'."
    )
    values = np.nan_to_num(cells.numbers(column, sheet.decimal, remedy), nan=1.0)
    if (broken := values < 0 if name == "importance" else values <= 0).any():
        need = "0 or more" if name == "importance" else "above 0"
        column.refuse(broken, f"is no {name}, which must be {need}. Mend it, or empty it for 1.")
    return values


def stakes_of(table: EventTable) -> list[str]:
    """Return which of importance and noise are other than 1 somewhere."""
    return [name for name in STAKES if (getattr(table, name) != 1).any()]
