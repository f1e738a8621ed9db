"""What a study has to show: sentences, tables and figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from ttt_pp.report.pages import Picture

Tables = Mapping[str, pd.DataFrame]

MOST_PANELS = 12
"""The most rows of panels in one figure. The tables always hold everything."""


class Column(NamedTuple):
    """How a table shows a column. One with a ``format`` holds numbers."""

    label: str
    format: str = ""


@dataclass(frozen=True, eq=False)
class PaperTable:
    """A tidy frame, and the ``columns`` of it to show. ``x_se`` is shown as the ± of ``x``."""

    frame: pd.DataFrame
    caption: str
    columns: Mapping[str, Column]

    def shown(self) -> pd.DataFrame:
        """Return the cells as text, under their labels."""
        rows = self.frame.to_dict("records")
        cells = [[_text(row, *column) for column in self.columns.items()] for row in rows]
        return pd.DataFrame(cells, columns=[c.label for c in self.columns.values()], dtype=object)

    def numeric(self) -> list[bool]:
        """Return whether each shown column holds numbers."""
        return [bool(column.format) for column in self.columns.values()]


def _text(row: Mapping[str, Any], name: str, column: Column) -> str:
    value, error = row[name], row.get(f"{name}_se")
    if pd.isna(value):
        return "–"
    noise = "" if pd.isna(error) else f" ± {error:{column.format.lstrip('+z')}}"
    return format(value, column.format) + noise


class Summary(NamedTuple):
    """The names of tables and figures are those of their files."""

    findings: list[str]
    tables: dict[str, PaperTable]
    figures: dict[str, Picture]


def labels(frame: pd.DataFrame, *names: str) -> dict[str, Column]:
    """Return those of the naming columns that tell rows apart, and always the last."""
    kept = [name for name in names[:-1] if frame[name].nunique() > 1]
    return {name: Column(name.capitalize()) for name in (*kept, names[-1])}


def means_by(frame: pd.DataFrame, keys: Sequence[str], columns: Sequence[str]) -> pd.DataFrame:
    """Return each group's ``count``, and the mean of each column with its standard error."""
    groups = frame.astype(dict.fromkeys(columns, float)).groupby(list(keys), sort=False)
    parts = [groups.size().rename("count"), groups[list(columns)].mean()]
    return pd.concat([*parts, groups[list(columns)].sem().add_suffix("_se")], axis=1).reset_index()


def subjects(frame: pd.DataFrame) -> pd.Series:
    """Return each row's history, with its model if there are several."""
    if frame["model"].nunique() == 1:
        return frame["history"]
    return frame["history"] + " (" + frame["model"] + ")"


def few(names: Sequence[str], most: int = 8) -> str:
    """List the first few names for a sentence."""
    rest = f"; and {len(names) - most} more" if len(names) > most else ""
    return "; ".join(names[:most]) + rest
