"""The table of tuned parameters, with their intervals and what the tuning warned of."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ttt_pp.studies.study import Study
from ttt_pp.studies.summaries.summary import Column, PaperTable, Tables, means_by, without_repeats

# A table's word for each of the sentences of `selection.intervals`.
_WARNINGS = {
    "at a boundary": "The best {0} is at its boundary",
    "open interval": "The interval of {0} reaches its boundary",
    "flat": "The score is flat in {0}:",
    "trades off": r"(\b{0} and \w+|\w+ and {0}) trade against",
}


def parameters_table(
    study: Study, tables: Tables, keys: Sequence[str], caption: str
) -> dict[str, PaperTable]:
    """Return the table, if anything was tuned."""
    if "parameters" not in tables:
        return {}
    task, keys = ["history", "model", "replicate"], [*keys, "parameter"]
    rows = tables["parameters"].merge(tables["tasks"][[*task, "message"]], on=task, how="left")
    rows = without_repeats(study, rows)
    rows = rows.assign(warning=list(map(_warning, rows["parameter"], rows["message"])))
    groups, values = rows.groupby(keys, sort=False), means_by(rows, keys, ["value"])
    if level := study.options.get("level"):
        # JSON has null for an infinite end, and for both ends of a value that was not tuned.
        is_tuned = [
            name in study.candidates[model].tune
            for model, name in zip(values["model"], values["parameter"], strict=True)
        ]
        is_single = values["count"] == 1
        for end, limit in (("lower", -np.inf), ("upper", np.inf)):
            ends = groups[end].first() if end in rows else groups.size() * np.nan
            values[end] = np.where(np.array(is_tuned) & is_single, ends.fillna(limit), np.nan)
        if values["lower"].notna().any():
            caption += f" The intervals are {level:.0%} profile intervals."
    values["warning"] = groups["warning"].agg(_counted).to_numpy()
    if values["count"].max() > 1:
        caption += " Over replicates, a value is the mean, with its standard error."
    if values["warning"].notna().any():
        caption += " The results do not pin down a value that has a warning."
    columns = {name: Column(name.capitalize(), ".3g") for name in ("value", "lower", "upper")}
    several = {"history": len(study.cases) > 1, "model": len(study.candidates) > 1}
    texts = [*filter(several.get, several), "parameter", "warning"]
    columns |= {name: Column(name.capitalize()) for name in texts}
    return {"parameters": PaperTable.of(values, keys, caption, columns)}


def _warning(name: str, message: str) -> str | None:
    found = (w for w, text in _WARNINGS.items() if re.search(text.format(re.escape(name)), message))
    return next(found, None)


def _counted(warnings: pd.Series) -> str | None:
    counts = warnings.value_counts(sort=False)
    shares = (
        w if len(warnings) == 1 else f"{w} in {n} of {len(warnings)}" for w, n in counts.items()
    )
    return ", ".join(shares) or None
