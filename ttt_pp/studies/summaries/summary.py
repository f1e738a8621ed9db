"""What a study has to show: sentences, tables and figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from ttt_pp.model.words import quoted
from ttt_pp.studies.figures.canvas import Drawing
from ttt_pp.studies.numbers import for_column, with_error
from ttt_pp.studies.study import Study

Tables = Mapping[str, pd.DataFrame]


class Column(NamedTuple):
    """How a table shows a column. One with a ``format`` holds numbers."""

    label: str
    format: str = ""


@dataclass(frozen=True, eq=False)
class PaperTable:
    """A tidy frame, and the ``columns`` of it to show. ``x_se`` is shown as the ± of ``x``.

    Attributes
    ----------
    keys : sequence of str
        The columns that name a row. A table without any has no macros.
    unshown : mapping
        Further columns that have macros.
    """

    frame: pd.DataFrame
    caption: str
    columns: Mapping[str, Column]
    keys: Sequence[str] = ()
    unshown: Mapping[str, Column] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        keys: Sequence[str],
        caption: str,
        columns: Mapping[str, Column],
        unshown: Mapping[str, Column] | None = None,
    ) -> PaperTable:
        """Return a table that starts with its keys, and leaves out columns that hold nothing."""

        def held(some: Mapping[str, Column]) -> dict[str, Column]:
            return {k: c for k, c in some.items() if k in frame and frame[k].notna().any()}

        names = labels(frame, *keys, always=[key for key in keys if key in columns])
        return cls(frame, caption, names | held(columns), keys, held(unshown or {}))

    def showing(self, names: Sequence[str]) -> PaperTable:
        """Return this table with its naming columns and then these. All keep their macros."""
        known = {**self.unshown, **self.columns}
        chosen = [*(key for key in self.keys if key in self.columns), *names]
        return PaperTable(self.frame, self.caption, {n: known[n] for n in chosen}, self.keys, known)

    def shown(self) -> pd.DataFrame:
        """Return the cells as text, under their labels."""
        cells = [self._texts(name, column.format) for name, column in self.columns.items()]
        names = [column.label for column in self.columns.values()]
        return pd.DataFrame(zip(*cells, strict=True), columns=names, dtype=object)

    def _texts(self, name: str, style: str) -> list[str]:
        values = self.frame[name]
        errors = self.frame.get(f"{name}_se", [None] * len(values))
        style = for_column(style, errors)
        return [
            "–" if pd.isna(value) else with_error(value, error, style) if style else str(value)
            for value, error in zip(values, errors, strict=True)
        ]

    def numeric(self) -> list[bool]:
        """Return whether each shown column holds numbers."""
        return [bool(column.format) for column in self.columns.values()]


class Summary(NamedTuple):
    """The names of tables and figures are those of their files.

    ``numbers`` are those of the findings that stand in no table.
    """

    findings: list[str]
    tables: dict[str, PaperTable]
    figures: dict[str, Drawing]
    numbers: Mapping[str, float | str] = {}


def labels(frame: pd.DataFrame, *names: str, always: Sequence[str] = ()) -> dict[str, Column]:
    """Return the naming columns that tell rows apart or are ``always`` shown, or else the last."""
    kept = [name for name in names if name in always or frame[name].nunique() > 1] or names[-1:]
    return {name: Column(name.capitalize()) for name in kept}


def means_by(frame: pd.DataFrame, keys: Sequence[str], columns: Sequence[str]) -> pd.DataFrame:
    """Return each group's ``count``, and the mean of each column with its standard error."""
    groups = frame.astype(dict.fromkeys(columns, float)).groupby(list(keys), sort=False)
    parts = [groups.size().rename("count"), groups[list(columns)].mean()]
    return pd.concat([*parts, groups[list(columns)].sem().add_suffix("_se")], axis=1).reset_index()


def without_repeats(study: Study, frame: pd.DataFrame) -> pd.DataFrame:
    """Keep one replicate of a history that is not simulated: the others would shrink its errors."""
    simulated = [case.name for case in study.cases if case.replay]
    first = frame.groupby(["history", "model"])["replicate"].transform("min")
    is_simulated = frame["history"].isin(simulated)
    kept = frame[is_simulated | (frame["replicate"] == first)]
    return kept.assign(replicate=kept["replicate"].where(is_simulated, 0))


def unlike_models(study: Study, scores: str) -> list[str]:
    """Return a warning for each history on which some models are scored on something else."""
    found = []
    for case in study.cases:
        observed = {name: study.outlines[case.name, name].observed for name in case.models}
        for phrase in sorted(frozenset().union(*observed.values())):
            if len(some := [name for name in observed if phrase in observed[name]]) < len(observed):
                who = "each of " * (len(some) > 1) + quoted(some, 8)
                found.append(
                    f"Warning: on {case.name}, {who} {phrase}. So {scores} do not compare "
                    "with the other models'."
                )
    return found


def subjects(frame: pd.DataFrame) -> pd.Series:
    """Return each row's history, with its model if there are several."""
    if frame["model"].nunique() == 1:
        return frame["history"]
    return frame["history"] + " (" + frame["model"] + ")"


def few(names: Sequence[Any], most: int = 8) -> str:
    """List the first few names for a sentence."""
    rest = f"; and {len(names) - most} more" if len(names) > most else ""
    return "; ".join(names[:most]) + rest
