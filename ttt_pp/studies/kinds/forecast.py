"""Forecast: the later events of a history, each from strictly earlier times."""

from __future__ import annotations

import datetime as dt
from typing import Any

import numpy as np
import pandas as pd

from ttt_pp.history import History, history_of
from ttt_pp.model.arrays import Flags
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import inside
from ttt_pp.model.ranges import PROBABILITY, Range
from ttt_pp.model.record import Record
from ttt_pp.selection.backtesting import backtest, fit_training, split_time
from ttt_pp.selection.objectives import Scorer
from ttt_pp.selection.tuning import Tuning, tune
from ttt_pp.studies.fields import Fields, choose
from ttt_pp.studies.histories import Subject
from ttt_pp.studies.kinds.kind import AS_GOOD, Kind, Measured, level_of, parameter_frame
from ttt_pp.studies.study import Task

OUTCOMES = ("first", "draw", "second")
_SCORES = ("log_loss", "brier", "accuracy")
_LATER = ("objective", "level")
# The scores are of all pairs. Of those within large fields, an even sample is kept for the plots.
_MOST_PAIRS = 20_000


def _options(fields: Fields) -> dict[str, Any]:
    given = fields.only("test_from", "train_share", "warm_up", "among", *_LATER).values
    start = given.get("test_from")
    if not isinstance(start, int | float | str | dt.date | None):
        raise InvalidParameter(f"test_from is {start!r}, but must be a date or a number.")
    objective = choose("objective", given.get("objective", "log-loss"), ("log-loss", "forecast"))
    return {
        "objective": objective,
        "level": level_of(fields),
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


def _observed(record: Record) -> frozenset[str]:
    gaps = record.table.layout.gaps
    tied = record.table.result[gaps.better] == record.table.result[gaps.worse]
    is_left_out = tied[np.repeat(record.is_exact_field, np.diff(gaps.start))].any()
    return frozenset(["leaves out the tied pairs of exact fields"] if is_left_out else [])


def _trained(task: Task, history: History) -> tuple[dict[str, float], Tuning | None]:
    """Return the values from the training events, or the stored ones if they train as well."""
    record, options = inside(history).record, task.options
    earlier = record.table.time < split_time(record, options["train_share"], options["test_from"])
    scoring = {"objective": options.get("objective", "log-loss"), "warm_up": options["warm_up"]}
    training, values = fit_training(history, earlier, [], **scoring)
    if not task.candidate.tune:
        return values, None
    tuning = tune(history_of(training), task.candidate.tune, level=options.get("level"), **scoring)
    values, stored = values | tuning.values, task.values_stored_for(task.methods[0])
    if stored != values and stored.keys() == values.keys():
        theirs = Scorer(training, **scoring).terms(training.model.updated(**stored)).sum()
        values = stored if theirs >= tuning.score - AS_GOOD else values
    return values, tuning


def _measure(task: Task, subject: Subject) -> Measured:
    chosen = np.flatnonzero(_scored(task, subject.history))
    # Tuning scores the filter whatever the method, so once is enough.
    values, tuning = _trained(task, subject.history)
    history = subject.history.with_model(**values)
    split = {key: task.options[key] for key in ("test_from", "train_share", "warm_up")}
    scores, forecasts = {}, {}
    method: Any
    for method in task.methods:
        test = backtest(history, [], method=method, **split)
        events = test.events[test.events["event"].isin(chosen)]
        pairs = test.forecasts[test.forecasts["event"].isin(chosen)]
        by_order = task.format > 1 and "entrants" in events
        events = events if by_order else events.dropna(subset="log_loss")
        if task.format > 1 and len(pairs) > (most := max(_MOST_PAIRS, len(events))):
            pairs = pairs.iloc[np.arange(most) * len(pairs) // most]
        labels = pairs[["event", "time", "first", "second", "outcome"]].astype({"time": str})
        for name, prefix in ((method, ""), ("elo", "elo_")):
            own = {score: events[prefix + score] for score in _SCORES}
            if by_order:
                own |= {
                    "pairs_right": events[prefix + "pairs_right"],
                    "entrants": events["entrants"],
                }
            scores[name] = events[["event"]].assign(method=name, **own)
            chances = {f"p_{side}": pairs[f"{prefix}p_{side}"] for side in OUTCOMES}
            forecasts[name] = labels.assign(method=name, **chances)
    tables = {
        "scores": pd.concat(scores.values()),
        "forecasts": pd.concat(forecasts.values()),
        "parameters": parameter_frame(values, tuning),
    }
    if task.format > 1:
        split_at = {"test_from": str(test.test_from), "events": len(history) - len(test.events)}
        tables["training"] = pd.DataFrame([split_at | {"log_loss": test.training_log_loss}])
    return Measured(tables, " ".join(tuning.warnings) if tuning else "")


KIND = Kind(
    methods=("filter", "smoother"),
    default_methods=("filter",),
    options=_options,
    later_options=_LATER,
    check=_check,
    measure=_measure,
    searched=frozenset(["lower", "upper"]),
    observed=_observed,
    tunes=True,
)
