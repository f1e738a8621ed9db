"""Pictures of forecasts. No curve or dot holds more than one history under one model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ttt_pp.report.plots import calibration_groups
from ttt_pp.report.style import GREY, PALE, PALETTE
from ttt_pp.studies.figures.canvas import Canvas, Drawing, dodged, pages
from ttt_pp.studies.figures.dots import Panel, draw_dots
from ttt_pp.studies.kinds.forecast import OUTCOMES
from ttt_pp.studies.summaries.summary import subjects

_CHANCES = [f"p_{side}" for side in OUTCOMES]
_PANELS = 8
_SIDES = {"Left wins": PALETTE[0], "Draw": PALE, "Right wins": PALETTE[4]}


def gains(means: pd.DataFrame, leads: pd.DataFrame) -> dict[str, Drawing]:
    """Return each model's gain over a history's first model or, if that is alone, over Elo."""
    panels = []
    for history, own in means[means["method"] != "elo"].groupby("history", sort=False):
        other = own["model"].iloc[0]
        points = leads[(leads["history"] == history) & (leads["other"] == other)]
        columns = "log_loss", "pairs_right"
        if points.empty:
            points, other, columns = own, "Elo", ("gain", "pairs_right_gain")
        labels = (
            f"Log loss saved on {other}, in nats",
            f"Pairs in order gained on {other}, in percentage points",
        )
        for column, label, scale in zip(columns, labels, (1, 100), strict=True):
            if column in points and points[column].notna().any():
                scaled = {name: scale * points[name] for name in (column, f"{column}_se")}
                panels.append(
                    Panel(history, label, points.assign(row=points["model"], **scaled), column)
                )
    caption = "Gains on the same events, with two standard errors. Further right is better."
    return pages("gains", panels, _PANELS, draw_dots, caption)


def calibration(forecasts: pd.DataFrame) -> dict[str, Drawing]:
    """Return a panel for each history and model."""
    groups = list(forecasts.groupby(["history", "model"], sort=False))
    titles = subjects(pd.DataFrame([key for key, _ in groups], columns=["history", "model"]))
    caption = (
        "How much more often outcomes happened than they were forecast to, in equal groups. "
        "Bars are Wilson's 95% intervals, which are too narrow for the pairs of one field. "
        "Series are moved slightly apart, and each panel has its own scale."
    )
    items = [(title, rows) for title, (_, rows) in zip(titles, groups, strict=True)]
    return pages("calibration", items, _PANELS, _draw_calibration, caption)


def _draw_calibration(canvas: Canvas, items: Sequence[tuple[str, pd.DataFrame]]) -> None:
    count = len(items)
    canvas.fit([n for n in (1, 2, 3) if n <= count and (n, count) != (3, 4)], 8, own=2, shared=3)
    axes = canvas.panels([title for title, _ in items], ["Forecast, in %"] * count, 9)
    for ax, (_, rows) in zip(axes, items, strict=True):
        reached = [0.0]
        ax.axhline(0, color=GREY, linewidth=0.6)
        methods = rows.groupby("method", sort=False)
        for (method, own), offset in zip(
            methods, dodged(len(methods), 2 * len(methods)), strict=True
        ):
            said = own[_CHANCES].to_numpy(float)
            happened = own["outcome"].to_numpy(str)[:, None] == np.array(OUTCOMES)
            x, *ends = 100 * np.array(calibration_groups(said[said > 0], happened[said > 0]))
            y, low, high = ends - x
            style = canvas.series(method)
            ax.vlines(x + offset, low, high, color=style["color"], linewidth=0.6)
            ax.plot(x + offset, y, **style, markerfacecolor="none", markeredgewidth=0.8)
            reached += [*low, *high]
        canvas.span_x(ax, [0, 100])
        canvas.span_y(ax, reached, 5)
    for ax in axes[:: canvas.columns]:
        ax.set_ylabel("Observed − forecast,\nin percentage points")


def bars(forecasts: pd.DataFrame) -> dict[str, Drawing]:
    """Return the chances of each event, in a figure for each history, model and method."""
    groups = list(forecasts.groupby(["history", "model", "method"], sort=False))
    caption = "The chances of each outcome. A dot marks what happened."
    return pages("forecasts", groups, 1, _draw_bars, caption)


def _draw_bars(canvas: Canvas, groups: Sequence[tuple[Any, pd.DataFrame]]) -> None:
    (((history, model, method), rows),) = groups
    sides = [[canvas.wrapped(n, 0.3 * canvas.width) for n in rows[s]] for s in ("first", "second")]
    lines = max(len(name.splitlines()) for side in sides for name in side)
    canvas.fit([1], 0, own=sum(0.9 * max(map(canvas.length, side)) for side in sides))
    title, height = f"{history}: {model}, {method}", (0.3 + 1.15 * lines) * len(rows)
    (ax,) = canvas.panels([title], ["Forecast chance, in %"], height)
    places, chances = np.arange(len(rows)), 100 * rows[_CHANCES].to_numpy(float)
    starts = chances.cumsum(axis=1) - chances
    handles: list[Any] = [
        ax.barh(places, chances[:, side], left=starts[:, side], color=colour, label=name)
        for side, (name, colour) in enumerate(_SIDES.items())
        if chances[:, side].any()
    ]
    happened = rows["outcome"].map(OUTCOMES.index).to_numpy(int)
    middle = (starts + chances / 2)[places, happened]
    ax.plot(middle, places, "o", color="black", markeredgecolor="white", markeredgewidth=0.6)
    ax.set(xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5), xticks=range(0, 101, 25))
    ax.set_yticks(places, sides[0])
    ax.secondary_yaxis("right").set_yticks(places, sides[1])
    canvas.legend(handles)
