"""Forecast: the later events of a history, each from strictly earlier times."""

from __future__ import annotations

import dataclasses
import datetime as dt
from typing import Any

import numpy as np
import pandas as pd

from ttt_pp.history import History
from ttt_pp.model.arrays import Flags
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import inside
from ttt_pp.model.ranges import PROBABILITY, Range
from ttt_pp.selection.backtesting import Backtest, backtest, split_time
from ttt_pp.studies.fields import Fields
from ttt_pp.studies.histories import Subject
from ttt_pp.studies.kinds.kind import AS_GOOD, Kind, Measured
from ttt_pp.studies.study import Task

OUTCOMES = ("first", "draw", "second")
_SCORES = ("log_loss", "brier", "accuracy")


def _options(fields: Fields) -> dict[str, Any]:
    given = fields.only("test_from", "train_share", "warm_up", "among").values
    start = given.get("test_from")
    if not isinstance(start, int | float | str | dt.date | None):
        raise InvalidParameter(f"test_from is {start!r}, but must be a date or a number.")
    return {
        "test_from": start,
        "train_share": Range(0, 1, strict=True).check("train_share", given.get("train_share", 0.7)),
        "warm_up": PROBABILITY.check("warm_up", given.get("warm_up", 0.0)),
        "among": fields.list_of("among", str, []),
    }


def _scored(task: Task, history: History) -> Flags:
    """Return which events count: those from the split on, and only among the named players."""
    record, options = inside(history).record, task.options
    table = record.table
    later = table.time >= split_time(record, options["train_share"], options["test_from"])
    if not options["among"]:
        return later
    names = [str(key) for key in table.keys]
    if strangers := set(options["among"]) - set(names):
        raise InvalidParameter(f"among names {min(strangers)!r}, who never plays. Respell it.")
    allowed = np.isin(names, options["among"]) | record.settings.effect
    starts = table.team_start[table.event_start[:-1]]
    return later & np.logical_and.reduceat(allowed[table.competitor], starts)


def _check(task: Task, history: History) -> None:
    if not _scored(task, history).any():
        raise InvalidParameter("No event to forecast is only between those of among. Widen it.")


def _backtest(task: Task, history: History, names: list[str], method: Any) -> Backtest:
    """Return the backtest after tuning, or that of the stored values if they train as well."""
    split = {key: task.options[key] for key in ("test_from", "train_share", "warm_up")}
    test, stored = backtest(history, names, method=method, **split), task.values_stored_for(method)
    if not names or stored == test.values or stored.keys() != test.values.keys():
        return test
    theirs = backtest(history.with_model(**stored), [], method=method, **split)
    trained = (len(history) - len(test.events)) * (1 - split["warm_up"])
    if (theirs.training_log_loss - test.training_log_loss) * trained > AS_GOOD:
        return test
    return dataclasses.replace(theirs, values=stored)


def _measure(task: Task, subject: Subject) -> Measured:
    history, names = subject.history, list(task.candidate.tune)
    chosen = np.flatnonzero(_scored(task, history))
    scores, forecasts = {}, {}
    values: dict[str, float] = {}
    method: Any
    for method in task.methods:
        test = _backtest(task, history, names, method)
        # Tuning scores the filter whatever the method, so once is enough.
        history, names, values = test.history, [], values | test.values
        events = test.events[test.events["event"].isin(chosen)].dropna(subset="log_loss")
        pairs = test.forecasts[test.forecasts["event"].isin(chosen)]
        labels = pairs[["event", "time", "first", "second", "outcome"]].astype({"time": str})
        for name, prefix in ((method, ""), ("elo", "elo_")):
            own = {score: events[prefix + score] for score in _SCORES}
            scores[name] = events[["event"]].assign(method=name, **own)
            chances = {f"p_{side}": pairs[f"{prefix}p_{side}"] for side in OUTCOMES}
            forecasts[name] = labels.assign(method=name, **chances)
    tables = {
        "scores": pd.concat(scores.values()),
        "forecasts": pd.concat(forecasts.values()),
        "parameters": pd.DataFrame(values.items(), columns=["parameter", "value"]),
    }
    return Measured(tables)


KIND = Kind(
    methods=("filter", "smoother"),
    default_methods=("filter",),
    options=_options,
    check=_check,
    measure=_measure,
    tunes=True,
)
