"""Forecasts: each model's scores beside Elo's, and the forecasts themselves if they are few."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ttt_pp.model.words import counted
from ttt_pp.report.pages import Picture, new_figure
from ttt_pp.report.plots import plot_calibration
from ttt_pp.report.style import PALE, PALETTE, plain, prepared
from ttt_pp.studies.kinds.forecast import OUTCOMES
from ttt_pp.studies.study import Study
from ttt_pp.studies.summaries.summary import Column, PaperTable, Summary, Tables, labels, means_by

_KEYS = ["history", "model", "method"]
_CHANCES = [f"p_{side}" for side in OUTCOMES]
_MOST_LISTED = 64


def summarise(study: Study, tables: Tables) -> Summary:
    """Average over the events of all replicates."""
    scores, forecasts = tables["scores"], tables["forecasts"]
    events = [scores[key] for key in ("history", "model", "replicate", "event")]
    elo = scores["log_loss"].where(scores["method"] == "elo").groupby(events).transform("max")
    scores = scores.assign(gain=(elo - scores["log_loss"]).where(scores["method"] != "elo"))
    means = means_by(scores, _KEYS, ["log_loss", "brier", "accuracy", "gain"])
    shown = {
        "scores": PaperTable(
            means,
            "Forecasts from strictly earlier times, with standard errors over events. The gain is "
            "the log loss saved on an Elo that is tuned on the same events.",
            labels(means, *_KEYS)
            | {
                "count": Column("Events", ",d"),
                "log_loss": Column("Log loss", ".3f"),
                "brier": Column("Brier score", ".3f"),
                "accuracy": Column("Accuracy", ".2f"),
                "gain": Column("Gain", "+z.3f"),
            },
        )
    }
    ours = forecasts[forecasts["method"] != "elo"]
    if ours.groupby(_KEYS).size().max() > _MOST_LISTED:
        figures = {"calibration": _calibration(forecasts)}
    else:
        columns = {name: Column(name.capitalize()) for name in ("first", "second", "outcome")}
        columns |= {f"p_{side}": Column(f"P({side})", ".2f") for side in OUTCOMES}
        names = labels(ours, *_KEYS, "time")
        shown["forecasts"] = PaperTable(
            ours.drop(columns="status"), "Each forecast.", names | columns
        )
        figures = {"forecasts": _bars(*next(iter(ours.groupby(_KEYS, sort=False))))}
    if "parameters" in tables:
        values = means_by(tables["parameters"], ["history", "model", "parameter"], ["value"])
        columns = labels(values, "history", "model", "parameter") | {
            "value": Column("Value", ".3g")
        }
        shown["parameters"] = PaperTable(values, "The parameters from the earlier events.", columns)
    findings = [
        f"{row.history}, {row.model} model, {row.method}: a log loss of {row.log_loss:.3f} on "
        f"{counted(row.count, 'event')}, and a gain on Elo of "
        f"{row.gain:+.3f} ± {row.gain_se:.3f}."
        for row in means[means["method"] != "elo"].head(_MOST_LISTED).itertuples()
    ]
    return Summary(findings, shown, figures)


def _calibration(forecasts: pd.DataFrame) -> Picture:
    figure = new_figure(width=5.5, height=5.5)
    ax = figure.subplots()
    for (model, method), rows in list(forecasts.groupby(["model", "method"], sort=False))[:6]:
        said = rows[_CHANCES].to_numpy(float)
        happened = rows["outcome"].to_numpy(str)[:, None] == np.array(OUTCOMES)
        plot_calibration(said[said > 0], happened[said > 0], label=f"{model}, {method}", ax=ax)
    return Picture(figure, "How often outcomes happened, against their forecast probability.")


def _bars(names: tuple[str, ...], rows: pd.DataFrame) -> Picture:
    figure = new_figure(width=8, height=1 + 0.28 * len(rows))
    ax, places = prepared(figure.subplots()), np.arange(len(rows))
    chances = rows[_CHANCES].to_numpy(float)
    starts = chances.cumsum(axis=1) - chances
    for side, colour in enumerate((PALETTE[5], PALE, PALETTE[4])):
        ax.barh(places, chances[:, side], left=starts[:, side], color=colour)
    happened = rows["outcome"].map(OUTCOMES.index).to_numpy(int)
    ax.plot((starts + chances / 2)[places, happened], places, "o", color="black", ms=4)
    ax.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xlabel="Probability of a win, draw and loss")
    ax.set_yticks(places, [plain(name) for name in rows["first"]])
    ax.secondary_yaxis("right").set_yticks(places, [plain(name) for name in rows["second"]])
    return Picture(figure, f"The forecasts of {', '.join(names)}. A dot marks what happened.")
