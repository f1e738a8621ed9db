"""Pictures of accuracy: errors along each factor that is varied, or else history by history."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ttt_pp.checks.verdicts import ASPECTS
from ttt_pp.checks.wording import name_of
from ttt_pp.report.pages import Picture, new_figure
from ttt_pp.report.style import GREY, TOLERATED, look_of, plain, prepared
from ttt_pp.studies.study import Case, Study
from ttt_pp.studies.summaries.summary import MOST_PANELS, subjects

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PANELS = {
    "max_mean_error": ("means", "Worst error of a mean, in sd"),
    "sigma_ratio": ("sigmas", "Sigma ÷ NUTS's"),
    "evidence_error": ("evidence", "Error of the evidence, in nats"),
}
_MOST_ROWS = 60
_KEY = "The green band is the tolerance, and bars are two standard errors."


def figures_of(study: Study, means: pd.DataFrame) -> dict[str, Picture]:
    """Return a figure for each entry that has ``vary``, and one for all other histories."""
    groups: dict[str, list[Case]] = {}
    for case in study.cases:
        groups.setdefault(case.group, []).append(case)
    figures: dict[str, Picture] = {}
    rest = means
    for cases in groups.values():
        own = means[means["history"].isin([case.name for case in cases])]
        # With a grid as well, there are several bases to move away from.
        if len(cases) > 1 == sum(not case.varied for case in cases) and len(own):
            for _, rows in own.groupby("model", sort=False):
                figures[f"factors_{len(figures) + 1}"] = _by_factor(cases, rows)
            rest = rest.drop(own.index)
    return figures | ({"accuracy": _by_history(rest)} if len(rest) else {})


def _by_factor(cases: list[Case], means: pd.DataFrame) -> Picture:
    factors = list(dict.fromkeys(case.varied for case in cases if case.varied))[:MOST_PANELS]
    figure = new_figure(height=0.7 + 1.5 * len(factors))
    axes = figure.subplots(len(factors), len(_PANELS), squeeze=False)
    for row, factor in zip(axes, factors, strict=True):
        values = {c.name: c.factors[factor] for c in cases if c.varied in ("", factor)}
        order = sorted(values, key=lambda name: (isinstance(values[name], str), values[name]))
        rows = means[means["history"].isin(order)]
        rows = rows.assign(place=rows["history"].map(order.index)).sort_values("place")
        for ax, column in zip(row, _PANELS, strict=True):
            _draw(ax, rows, column, upright=True)
            ax.set_xticks(range(len(order)), [_tick(values[name]) for name in order])
            ax.set_xlabel(plain(factor), labelpad=1)
    for ax, (_, title) in zip(axes[0], _PANELS.values(), strict=True):
        ax.set_title(title, fontsize="medium")
    _add_legend(figure, axes[0, 0])
    subject = f"{cases[0].group} ({means['model'].iloc[0]} model)"
    return Picture(figure, f"Errors on {subject}, moving one factor at a time. {_KEY}")


def _tick(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else plain(value)


def _by_history(means: pd.DataFrame) -> Picture:
    places, names = pd.factorize(subjects(means))
    rows, names = means.assign(place=places)[places < _MOST_ROWS], names[:_MOST_ROWS]
    figure = new_figure(height=1.3 + 0.3 * len(names))
    axes = figure.subplots(1, len(_PANELS), sharey=True)
    for ax, (column, (_, label)) in zip(axes, _PANELS.items(), strict=True):
        _draw(ax, rows, column, upright=False)
        ax.set_xlabel(label)
    axes[0].set_yticks(range(len(names)), [plain(name) for name in names])
    axes[0].set_ylim(len(names) - 0.5, -0.5)
    _add_legend(figure, axes[0])
    return Picture(figure, f"Each method's errors against NUTS. {_KEY}")


def _draw(ax: Axes, rows: pd.DataFrame, column: str, *, upright: bool) -> None:
    """Draw one measure at each row's ``place``, which runs along x if ``upright``."""
    aspect = ASPECTS[_PANELS[column][0]]
    lowest = aspect.ideal - aspect.tolerance * (column != "max_mean_error")
    span, line = (ax.axhspan, ax.axhline) if upright else (ax.axvspan, ax.axvline)
    span(lowest, aspect.ideal + aspect.tolerance, color=TOLERATED, linewidth=0, zorder=0)
    line(aspect.ideal, color=GREY, linewidth=0.8)
    prepared(ax)
    for place, (method, own) in enumerate(rows.groupby("method", sort=True)):
        colour, marker = look_of(method, place)
        value, reach = own[column].to_numpy(float), 2 * np.nan_to_num(own[f"{column}_se"])
        x, y = (own["place"], value) if upright else (value, own["place"])
        style: Any = {"yerr" if upright else "xerr": reach, "label": name_of(method, capital=True)}
        ax.errorbar(x, y, fmt=marker + "-" * upright, color=colour, ms=4, lw=1, **style)


def _add_legend(figure: Figure, ax: Axes) -> None:
    handles, names = ax.get_legend_handles_labels()
    figure.legend(handles, names, loc="outside upper center", ncols=3, frameon=False)
