"""Reading a table of ratings that some engine wrote: competitor, time, mu and sigma."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.words import quoted
from ttt_pp.tables.cells import numbers
from ttt_pp.tables.options import Log, Options
from ttt_pp.tables.roles import Finder, NoLayout, Roles, squeezed
from ttt_pp.tables.sources import name_of, read_sheet
from ttt_pp.tables.times import read_times

if TYPE_CHECKING:
    import pandas as pd

# For each role, its squeezed names, the most trusted first.
_NAMES = {
    "competitor": ("competitor", "player", "name", "team"),
    "time": ("time", "date", "lasttime"),
    "mu": ("mu", "mean"),
    "sigma": ("sigma", "sd", "std"),
}


class _RatingsFinder(Finder):
    def __call__(self, header: Sequence[str]) -> Roles:
        names, columns = [squeezed(name) for name in header], {}
        for role, known in _NAMES.items():
            if name := next(filter(names.__contains__, known), None):
                if names.count(name) > 1:
                    raise InvalidParameter(f"{self.source} has several columns named {name!r}.")
                columns[role] = [names.index(name)]
        if not columns.keys() >= {"competitor", "mu"}:
            raise NoLayout(
                f"{self.source} has the columns {quoted(header)}, but a table of ratings needs "
                "competitor and mu, and may have time and sigma. Rename its columns."
            )
        return Roles(header, "participants", columns)


def read_ratings(source: Any, log: Log) -> pd.DataFrame:
    """Return those of the four columns that a file has, indexed by its rows' numbers."""
    import pandas as pd

    sheet = read_sheet(source, _RatingsFinder(name_of(source), Options(), log))
    names = sheet["competitor"]
    columns: dict[str, Any] = {"competitor": np.array(names.keys(), object)[names.codes]}
    if "time" in sheet:
        clock, positions = read_times(sheet["time"], sheet)
        sheet["time"].refuse(np.isnan(positions), "is no time. Fill it in, or drop the row.")
        columns["time"] = np.array(clock.decode(positions), object)
    for name in filter(sheet.__contains__, ("mu", "sigma")):
        columns[name] = numbers(sheet[name], sheet.decimal, "Mend it, or drop the row.")
    return pd.DataFrame(columns, sheet.rows)
