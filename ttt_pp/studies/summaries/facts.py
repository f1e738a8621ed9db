"""The tables that every kind of study has: its histories, its fixed settings and its tasks."""

from __future__ import annotations

import dataclasses

import pandas as pd

from ttt_pp.studies.study import Study
from ttt_pp.studies.summaries.summary import Column, PaperTable
from ttt_pp.studies.tasks import STATUSES


def facts_of(study: Study, tasks: pd.DataFrame) -> dict[str, PaperTable]:
    """Return the three tables."""
    return {"histories": _histories(study), "settings": _settings(study), "tasks": _tasks(tasks)}


def _histories(study: Study) -> PaperTable:
    rows = [{"history": c.name, **study.outlines[c.name, c.models[0]].size} for c in study.cases]
    columns = {
        name: Column(name.capitalize(), ",d") for name in ("events", "competitors", "skills")
    }
    columns |= {"most_teams": Column("Largest field", ",d"), "tied": Column("Tied", ".1%")}
    columns |= {"first": Column("From"), "last": Column("To")}
    unshown = {"entries": Column("Entries", ",d"), "median_teams": Column("Median field", ",d")}
    unshown |= {"first_year": Column("From", "d"), "last_year": Column("To", "d")}
    caption = (
        "The histories, or the first replicate of a simulated one. A skill is one competitor at "
        "one time. Tied is the share of adjacent teams that have the same result."
    )
    return PaperTable.of(pd.DataFrame(rows), ["history"], caption, columns, unshown)


def _settings(study: Study) -> PaperTable:
    rows = []
    for case in study.cases:
        design = dataclasses.asdict(case.design) if case.design else {}
        numbers = {f"league_{k}": v for k, v in design.items() if isinstance(v, int | float)}
        for model in case.models:
            values = numbers | dict(study.outlines[case.name, model].fixed)
            rows.append({"history": case.name, "model": model, **values})
    frame = pd.DataFrame(rows)
    columns = {name: Column(name, ".6g") for name in frame.columns[2:]}
    # What all rows share would only widen the table.
    shown = {name: one for name, one in columns.items() if frame[name].nunique(dropna=False) > 1}
    shown = {name: columns[name] for name in ("sigma", "beta") if name in columns} | shown
    caption = "The parameters that were not tuned, and the shapes of simulated leagues."
    return PaperTable.of(frame, ["history", "model"], caption, shown, columns)


def _tasks(tasks: pd.DataFrame) -> PaperTable:
    flags = tasks[["history"]].assign(**{status: tasks["status"] == status for status in STATUSES})
    columns = {status: Column(status.capitalize(), ",d") for status in STATUSES}
    counts = flags.groupby("history", sort=False).sum().reset_index()
    return PaperTable.of(counts, ["history"], "Tasks.", columns)
