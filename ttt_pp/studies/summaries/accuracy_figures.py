"""Pictures of accuracy: errors along each factor that is varied, or else history by history."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ttt_pp.checks.verdicts import ASPECTS
from ttt_pp.engines.registry import REFERENCE
from ttt_pp.report.style import GREY, TOLERATED
from ttt_pp.studies.figures.canvas import Canvas, Drawing, bars_of, dodged, pages
from ttt_pp.studies.figures.dots import Panel, draw_dots
from ttt_pp.studies.study import Case, Study
from ttt_pp.studies.summaries.summary import subjects

# Each measure's aspect, and its name with its unit.
_MEASURES = {
    "net_mean_error": ("means", "Rms error of means, in sd"),
    "max_mean_error": ("means", "Worst error of a mean, in sd"),
    "sigma_ratio": ("sigmas", "Sigma, as a share of NUTS's"),
    "evidence_error": ("evidence", "Error of the evidence, in nats"),
}
_FACTORS = {
    "sigma": "Prior sd, in skill units",
    "mu": "Prior mean, in skill units",
    "beta": "Sd of a performance, in skill units",
    "gamma": "Drift in one unit of time, in skill units",
    "p_draw": "Chance that equals draw",
    "score_sigma": "Noise of a margin, in skill units",
    "games": "Games for each competitor",
    "periods": "Distinct times",
    "irregularity": "Sd of the log gap between times",
    "lopsidedness": "True spread of skills, over the prior's",
    "teams": "Teams in an event",
    "team_size": "Members of a team",
    "points": "Points in a game",
}
_FACTORS_ON_A_PAGE, _ROWS_ON_A_PAGE, _SUBJECTS_ON_A_PAGE, _GROUPS = 8, 12, 4, 8
_KEY = "The shaded band is the tolerance, and bars are two standard errors."


def figures_of(study: Study, means: pd.DataFrame, skills: pd.DataFrame) -> dict[str, Drawing]:
    """Return a figure for each entry that has ``vary``, and two for all other histories."""
    groups: dict[str, list[Case]] = {}
    for case in study.cases:
        groups.setdefault(case.group, []).append(case)
    figures: dict[str, Drawing] = {}
    rest, number = means, 0
    for cases in groups.values():
        own = means[means["history"].isin([case.name for case in cases])]
        # With a grid as well, there are several bases to move away from.
        if len(cases) > 1 == sum(not case.varied for case in cases) and len(own):
            factors = list(dict.fromkeys(case.varied for case in cases if case.varied))
            for model, rows in own.groupby("model", sort=False):
                number, draw = number + 1, partial(_by_factor, cases=cases, means=rows)
                caption = (
                    f"Errors on {cases[0].group} ({model} model), moving one factor at a time. Its "
                    f"levels are spaced evenly. {_KEY}"
                )
                figures |= pages(f"factors_{number}", factors, _FACTORS_ON_A_PAGE, draw, caption)
            rest = rest.drop(own.index)
    rest = rest.assign(row=subjects(rest))
    rows = [own for _, own in rest.groupby(["history", "model"], sort=False)]
    caption = f"Each method's errors against NUTS. The rms is net of NUTS's noise. {_KEY}"
    figures |= pages("accuracy", rows, _ROWS_ON_A_PAGE, _by_history, caption)
    caption = (
        f"Errors against NUTS, in up to {_GROUPS} equal groups of skills. A dot is a median, "
        "and a bar holds 90% of a group, NUTS's noise included. The shaded band is the tolerance."
    )
    draw = partial(_by_skill, skills=skills)
    return figures | pages("skills", rows, _SUBJECTS_ON_A_PAGE, draw, caption)


def _marks(column: str) -> dict[str, Any]:
    """Return a measure's ideal and what is tolerated. A size of errors is never negative."""
    _, _, _, ideal, tolerance = ASPECTS[_MEASURES[column][0]]
    if column.endswith("mean_error"):
        return {"ideal": ideal, "band": (ideal, ideal + tolerance), "floor": ideal}
    return {"ideal": ideal, "band": (ideal - tolerance, ideal + tolerance), "floor": None}


def _by_history(canvas: Canvas, subjects: Sequence[pd.DataFrame]) -> None:
    points = pd.concat(subjects)
    labels = {column: label for column, (_, label) in _MEASURES.items()}
    draw_dots(canvas, [Panel("", labels[name], points, name, **_marks(name)) for name in labels])


def _by_factor(
    canvas: Canvas, factors: Sequence[str], *, cases: list[Case], means: pd.DataFrame
) -> None:
    columns = list(_MEASURES)[1:]
    canvas.fit([len(columns)], 0, own=2)
    names = [_FACTORS.get(factor, factor.replace("_", " ").capitalize()) for factor in factors]
    titles = [_MEASURES[column][1] * (not row) for row in range(len(factors)) for column in columns]
    # A row's name is under its middle panel, and may be as wide as the row.
    axes = canvas.panels(titles, ["-"] * len(titles), 3 + 4 / len(factors))
    for row, (factor, name) in enumerate(zip(factors, names, strict=True)):
        values = {c.name: c.factors[factor] for c in cases if c.varied in ("", factor)}
        order = sorted(values, key=lambda name: (isinstance(values[name], str), values[name]))
        rows = means[means["history"].isin(order)]
        rows = rows.assign(place=rows["history"].map(order.index)).sort_values("place")
        methods, ticks = rows.groupby("method", sort=True), [_tick(values[n]) for n in order]
        for place, column in enumerate(columns):
            ax, marks = axes[row * len(columns) + place], _marks(column)
            reached = _shade(ax, marks["ideal"], marks["band"])
            for (method, own), offset in zip(methods, dodged(len(methods), 0.5), strict=True):
                x, style = own["place"] + offset, canvas.series(method)
                ends = bars_of(own[column], own[f"{column}_se"], marks["floor"])
                ax.vlines(x, *ends, color=style["color"], linewidth=0.8)
                ax.plot(x, own[column], markersize=3, **style)
                reached += [*ends.ravel()]
            canvas.span_y(ax, reached, 3)
            room = canvas.panel_width / len(order)
            is_crowded = 0.9 * max(map(canvas.length, ticks)) + 0.3 > room
            texts = [canvas.wrapped(tick, 5 if is_crowded else 2 * room) for tick in ticks]
            ax.set_xticks(range(len(order)), texts, rotation=90 * is_crowded)
            ax.set(xlim=(-0.5, len(order) - 0.5), xlabel=canvas.wrapped(name, 99) * (place == 1))


def _shade(ax: Any, ideal: float, band: tuple[float, float]) -> list[float]:
    ax.axhspan(*band, color=TOLERATED, linewidth=0, zorder=0)
    ax.axhline(ideal, color=GREY, linewidth=0.6)
    return list(band)


def _tick(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _by_skill(canvas: Canvas, subjects: Sequence[pd.DataFrame], *, skills: pd.DataFrame) -> None:
    parts = (
        ("means", "mu", "Percentile of the mean", "Error of the\nmean, in sd"),
        ("sigmas", "sigma", "Percentile of the sigma", "Sigma, as a\nshare of NUTS's"),
    )
    canvas.fit([1, 2], 8, own=5)
    titles = [subject["row"].iloc[0] for subject in subjects for _ in parts]
    axes = iter(canvas.panels(titles, [part[2] for part in parts] * len(subjects), 7.5))
    for subject in subjects:
        history, model = subject[["history", "model"]].iloc[0]
        rows = skills[(skills["history"] == history) & (skills["model"] == model)]
        methods = rows[rows["method"] != REFERENCE].groupby("method", sort=False)
        for (name, across, _, label), ax in zip(parts, axes, strict=False):
            _, _, column, ideal, tolerance = ASPECTS[name]
            reached = _shade(ax, ideal, (ideal - tolerance, ideal + tolerance))
            # Ordered by NUTS's own estimates, the groups would show its noise as a trend.
            x = np.mean([own[across].to_numpy(float) for _, own in methods], axis=0)
            groups = np.array_split(np.argsort(x), min(_GROUPS, len(x)))
            middle = 100 * (np.arange(len(groups)) + 0.5) / len(groups)
            offsets = dodged(len(methods), 80 / _GROUPS)
            for (method, own), offset in zip(methods, offsets, strict=True):
                y, style = own[column].to_numpy(float), canvas.series(method)
                low, median, high = np.transpose([np.percentile(y[g], [5, 50, 95]) for g in groups])
                ax.vlines(middle + offset, low, high, color=style["color"], linewidth=0.6)
                ax.plot(middle + offset, median, **style, markersize=3)
                reached += [*low, *high]
            canvas.span_x(ax, [0, 100])
            canvas.span_y(ax, reached, 4)
            ax.set_ylabel(label)
