"""Forecasts: each model's scores beside Elo's, and beside each other's on the same events."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import pandas as pd

from ttt_pp.model.words import counted
from ttt_pp.selection.ordering import MIN_EARLIER_EVENTS, mean_share
from ttt_pp.studies.kinds.forecast import OUTCOMES
from ttt_pp.studies.numbers import in_prose
from ttt_pp.studies.study import Study
from ttt_pp.studies.summaries import forecast_figures
from ttt_pp.studies.summaries.parameters import parameters_table
from ttt_pp.studies.summaries.summary import (
    Column,
    PaperTable,
    Summary,
    Tables,
    labels,
    unlike_models,
    without_repeats,
)

_KEYS = ["history", "model", "method"]
_PAIR = ["history", "model", "other", "method"]
# Each score's column, and 1 if higher is better or else -1.
_SCORES = {
    "log_loss": (Column("Log loss", ".3f"), -1),
    "brier": (Column("Brier score", ".3f"), -1),
    "accuracy": (Column("Accuracy", ".2f"), 1),
    "pairs_right": (Column("Pairs in order", ".1%"), 1),
}
_GAINS = {"log_loss": "gain", "pairs_right": "pairs_right_gain"}
_MOST_LISTED = 64
_IN_ORDER = (
    " Pairs in order are those that the forecast means order rightly, in events of three or more "
    f"teams, among entrants with {MIN_EARLIER_EVENTS} or more earlier events. Tied pairs count as "
    "right."
)

# One forecaster's rows, by its history, model and method. Each is indexed by replicate and event.
Scored = dict[Any, pd.DataFrame]


def summarise(study: Study, tables: Tables) -> Summary:
    """Average over the events of all replicates."""
    rows, forecasts = (without_repeats(study, tables[name]) for name in ("scores", "forecasts"))
    scores = [name for name in _SCORES if name in rows and rows[name].notna().any()]
    scored = {
        key: own.set_index(["replicate", "event"]) for key, own in rows.groupby(_KEYS, sort=False)
    }
    means, leads = _means(scored, scores), _leads(study, scored, scores)
    note = _IN_ORDER * ("pairs_right" in scores)
    columns = {name: column for name, (column, _) in _SCORES.items()}
    gains = {n: Column(f"{c.label}: gain", f"+z{c.format}") for n, c in columns.items()}
    over_elo = {key: gains[name] for name, key in _GAINS.items()}
    shown = {
        "scores": PaperTable.of(
            means,
            _KEYS,
            "Forecasts from strictly earlier times, with standard errors over events. A gain is "
            f"over an Elo that is tuned on the same events.{note}",
            {"count": Column("Events", ",d")} | columns | over_elo,
            {"entrants": Column("Entrants", ",d")},
        )
    }
    if len(leads):
        caption = (
            "Each model's gain over each earlier one on the same events, with standard errors over "
            "those. More is better."
        )
        names = {"model": Column("Model"), "other": Column("Against")}
        shown["differences"] = PaperTable.of(leads, _PAIR, caption, names | gains)
    figures = forecast_figures.gains(means, leads)
    ours = forecasts[forecasts["method"] != "elo"]
    if ours.groupby(_KEYS).size().max() > _MOST_LISTED:
        figures |= forecast_figures.calibration(forecasts)
    else:
        shown["forecasts"] = _listed(ours)
        figures |= forecast_figures.bars(ours)
    shown |= parameters_table(study, tables, _KEYS[:2], "The parameters from the earlier events.")
    shown |= _training(study, tables)
    findings = [_finding(row) for row in means[means["method"] != "elo"].to_dict("records")]
    against_first = leads[leads.groupby(_KEYS).cumcount() == 0].to_dict("records")
    findings = findings[:_MOST_LISTED] + [*filter(None, map(_lead, against_first))][:_MOST_LISTED]
    findings += unlike_models(study, "its log loss, Brier score and accuracy")
    return Summary(findings, shown, figures, {"earlier_events": MIN_EARLIER_EVENTS} if note else {})


def _average(name: str, values: pd.Series, rows: pd.DataFrame, column: str) -> dict[str, float]:
    """Return a score's mean over events and its error. Pairs in order are weighted by entrants."""
    values = values.dropna()
    weights = rows["entrants"][values.index] if name == "pairs_right" else values * 0 + 1
    mean, count, error = mean_share(values, weights), len(values), np.nan
    if count > 1:
        squares = ((weights * (values - mean)) ** 2).sum() * count / (count - 1)
        error = np.sqrt(squares) / weights.sum()
    return {column: mean, f"{column}_se": error}


def _gain(name: str, ours: pd.DataFrame, theirs: pd.DataFrame, column: str) -> dict[str, float]:
    return _average(name, _SCORES[name][1] * (ours[name] - theirs[name]), ours, column)


def _means(scored: Scored, scores: list[str]) -> pd.DataFrame:
    found = []
    for (history, model, method), own in scored.items():
        row = {"history": history, "model": model, "method": method}
        row["count"] = own["log_loss"].count()
        for name in scores:
            row |= _average(name, own[name], own, name)
            if name in _GAINS and method != "elo":
                row |= _gain(name, own, scored[history, model, "elo"], _GAINS[name])
        found.append(row | ({"entrants": own["entrants"].sum()} if "pairs_right" in scores else {}))
    return pd.DataFrame(found)


def _leads(study: Study, scored: Scored, scores: list[str]) -> pd.DataFrame:
    """Return each model's paired gain over each that is listed before it."""
    found = []
    for case, method in itertools.product(study.cases, study.methods):
        models = [name for name in case.models if (case.name, name, method) in scored]
        for model, other in ((m, o) for place, m in enumerate(models) for o in models[:place]):
            row: dict[str, Any] = dict(zip(_PAIR, (case.name, model, other, method), strict=True))
            ours, theirs = (scored[case.name, name, method] for name in (model, other))
            one, two = (study.outlines[case.name, name].observed for name in (model, other))
            for name in scores:
                if one == two or name == "pairs_right":
                    row |= _gain(name, ours, theirs, name)
            found.append(row)
    columns = [column for name in scores for column in (name, f"{name}_se")]
    return pd.DataFrame(found, columns=[*_PAIR, *columns])


def _listed(forecasts: pd.DataFrame) -> PaperTable:
    columns = {name: Column(name.capitalize()) for name in ("time", "first", "second", "outcome")}
    columns |= {f"p_{side}": Column(f"P({side})", ".2f") for side in OUTCOMES}
    names = labels(forecasts, *_KEYS, "time")
    return PaperTable(forecasts.drop(columns="status"), "Each forecast.", names | columns)


def _training(study: Study, tables: Tables) -> dict[str, PaperTable]:
    if "training" not in tables:
        return {}
    groups = without_repeats(study, tables["training"]).groupby(_KEYS[:2], sort=False)
    frame = groups.agg({"test_from": "first", "events": "first", "log_loss": "mean"}).reset_index()
    columns = {"test_from": Column("Test from"), "events": Column("Training events", ",d")}
    columns["log_loss"] = Column("Log loss", ".4f")
    caption = "The filter's log loss on the training events after the warm-up, to choose models by."
    return {"training": PaperTable.of(frame, _KEYS[:2], caption, columns)}


def _told(row: dict[Any, Any], column: str, score: str) -> str:
    return in_prose(row[column], row[f"{column}_se"], _SCORES[score][0].format)


def _finding(row: dict[Any, Any]) -> str:
    text = (
        f"{row['history']}, {row['model']} model, {row['method']}: a log loss of "
        f"{_told(row, 'log_loss', 'log_loss')} on {counted(row['count'], 'event')}, and a gain on "
        f"Elo of {_told(row, 'gain', 'log_loss')}."
    )
    if pd.isna(row.get("pairs_right")):
        return text
    return f"{text} It puts {_told(row, 'pairs_right', 'pairs_right')} of pairs in order."


def _lead(row: dict[Any, Any]) -> str:
    gains = [
        f"{_told(row, name, name)} in {_SCORES[name][0].label.lower()}"
        for name in _GAINS
        if not pd.isna(row.get(name))
    ]
    subject = f"{row['history']}, {row['method']}: over {row['other']}, {row['model']}"
    return f"{subject} gains {' and '.join(gains)}." if gains else ""
