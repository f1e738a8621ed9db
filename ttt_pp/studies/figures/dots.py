"""Panels of named rows, with a dot and a bar of two standard errors for each method."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ttt_pp.report.style import GREY, PALE, TOLERATED
from ttt_pp.studies.figures.canvas import LINE, Canvas, bars_of, dodged


class Panel(NamedTuple):
    """The column ``value`` of ``points``, which also has ``row``, ``method`` and ``{value}_se``.

    A solid line marks the ``ideal``, a dashed one the ``limit``, and a ``band`` what is tolerated.
    No bar goes below the ``floor``.
    """

    title: str
    label: str
    points: pd.DataFrame
    value: str
    ideal: float = 0.0
    limit: float | None = None
    band: tuple[float, float] | None = None
    floor: float | None = None


def draw_dots(canvas: Canvas, panels: Sequence[Panel]) -> None:
    """Draw the panels side by side as far as they fit. Equal rows are named once for each line."""
    rows = [list(panel.points["row"].unique()) for panel in panels]
    methods = list(dict.fromkeys(m for panel in panels for m in panel.points["method"]))
    is_shared = all(own == rows[0] for own in rows)
    names = {row: canvas.wrapped(row, min(0.36 * canvas.width, 16)) for own in rows for row in own}
    margin = 0.9 * max(map(canvas.length, names.values())) + 0.6
    choices = [n for n in (1, 2, 3, 4) if n <= len(panels) and (n, len(panels)) != (3, 4)]
    least = 10 if any(panel.title for panel in panels) else 7
    canvas.fit(choices, least, own=margin * (not is_shared), shared=margin * is_shared)
    lines = max(len(name.splitlines()) for name in names.values())
    height = max(0.9 * LINE * lines + 0.3, 0.55 * len(methods) + 0.6) * max(map(len, rows))
    axes = canvas.panels([p.title for p in panels], [p.label for p in panels], max(height, 2.5))
    offsets = dict(zip(methods, dodged(len(methods), 0.8), strict=True))
    for place, (ax, panel, own) in enumerate(zip(axes, panels, rows, strict=True)):
        reached = [panel.ideal, *(panel.band or ())]
        ax.axvline(panel.ideal, color=GREY, linewidth=0.6)
        if panel.band:
            ax.axvspan(*panel.band, color=TOLERATED, linewidth=0, zorder=0)
        if panel.limit is not None:
            ax.axvline(panel.limit, color=GREY, linewidth=0.6, linestyle="--")
            reached.append(panel.limit)
        for method, points in panel.points.groupby("method", sort=False):
            style = canvas.series(method)
            style["linestyle"] = "none"
            x = points[panel.value].to_numpy(float)
            y = points["row"].map(own.index).to_numpy(float) + offsets[method]
            ends = bars_of(x, points[f"{panel.value}_se"], panel.floor)
            ax.hlines(y, *ends, color=style["color"])
            ax.plot(x, y, **style)
            reached += [*ends.ravel()]
        canvas.span_x(ax, reached)
        is_named = not is_shared or place % canvas.columns == 0
        ax.set_yticks(range(len(own)), [names[row] * is_named for row in own])
        ax.set_yticks(np.arange(1, len(own)) - 0.5, minor=True)
        ax.set_ylim(len(own) - 0.5, -0.5)
        ax.tick_params(axis="y", which="both", length=0)
        ax.grid(axis="y", which="minor", color=PALE, linewidth=0.5)
