"""One figure of a given width: lettered panels, wrapped labels, and one legend.

Lengths are in ems, the size of the font, so that a layout holds at any size of type.
"""

from __future__ import annotations

import math
import string
import textwrap
import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ttt_pp.checks.wording import name_of
from ttt_pp.report.pages import new_figure
from ttt_pp.report.style import plain, prepared, series_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Item = TypeVar("Item")

LINE = 1.25
"""The height of a line of text."""

_LONGEST_TEXT, _MOST_PAGES, _GUTTER = 90, 4, 1.2
# The share of an axis past its last tick. A value within half of that needs no further tick.
_OVERHANG = 0.07
_SAMPLE = "Error of the log evidence, in nats (2010)"
_NAMES = {"filter": "Filter", "smoother": "Smoother", "elo": "Elo", "auto": "Joint or corrected EP"}


class Drawing(NamedTuple):
    """A figure that is yet to be given its width."""

    draw: Callable[[Canvas], None]
    caption: str


def pages(
    name: str,
    items: Sequence[Item],
    size: int,
    draw: Callable[[Canvas, Sequence[Item]], None],
    caption: str,
) -> dict[str, Drawing]:
    """Return the figures ``name``, ``name_2`` and so on, each of ``size`` items at most."""
    parts = [items[start : start + size] for start in range(0, len(items), size)]
    if len(parts) > _MOST_PAGES:
        caption += f" The first {size * _MOST_PAGES} of {len(items):,} are drawn."

    def drawing(part: Sequence[Item]) -> Drawing:
        return Drawing(lambda canvas: draw(canvas, part), caption)

    names = [name, *(f"{name}_{number}" for number in range(2, _MOST_PAGES + 1))]
    return {name: drawing(part) for name, part in zip(names, parts, strict=False)}


class Canvas:
    """A figure whose width is fixed, and whose height follows from what it holds.

    Attributes
    ----------
    width, panel_width : float
        That of the figure and, once `fit` is called, about that of a panel's axes.
    columns : int
        The panels in a row.
    """

    def __init__(self, inches: float, font_size: float) -> None:
        from matplotlib.font_manager import FontProperties
        from matplotlib.textpath import text_to_path

        self.figure, self._em = new_figure(width=inches), font_size / 72
        self.width = self.panel_width = inches / self._em
        self.columns, self._height = 1, 0.0
        points = text_to_path.get_text_width_height_descent(_SAMPLE, FontProperties(), False)[0]
        # A tenth more than the average, for names with many capitals.
        self._letter = 1.1 * points / font_size / len(_SAMPLE)
        self._series: dict[str, Any] = {}

    def length(self, text: str) -> float:
        """Return about the width of a text's longest line."""
        return self._letter * max(map(_cells, text.split("\n")))

    def wrapped(self, text: object, width: float) -> str:
        """Return lines of about that width, which matplotlib will not read as mathematics."""
        text = " ".join(str(text).split())
        if len(text) > _LONGEST_TEXT:  # The cells of a grid differ at the end of their names.
            text = f"{text[: _LONGEST_TEXT // 3]}…{text[-2 * _LONGEST_TEXT // 3 :]}"
        letters = width / self._letter * len(text) / max(_cells(text), 1)
        lines = textwrap.wrap(text, max(4, math.ceil(letters)))
        return "\n".join(plain(line, longest=None) for line in lines)

    def fit(self, choices: Sequence[int], least: float, *, own: float, shared: float = 0) -> None:
        """Choose the most columns among ``choices`` that leave each panel ``least`` wide.

        Labels take ``own`` beside each panel, and ``shared`` beside the first of a row.
        """
        widths = {n: (self.width - shared) / n - own - _GUTTER for n in choices}
        self.columns = max((n for n in widths if widths[n] >= least), default=min(widths))
        self.panel_width = widths[self.columns]

    def panels(self, titles: Sequence[str], labels: Sequence[str], height: float) -> list[Axes]:
        """Return axes of about that height, with these titles and labels of x."""
        count = len(titles)
        rows = -(-count // self.columns)
        grid = self.figure.add_gridspec(rows, self.columns)
        axes, lines = [], np.zeros((2, rows * self.columns))
        for place, (title, label) in enumerate(zip(titles, labels, strict=True)):
            ax = prepared(self.figure.add_subplot(grid[place]))
            lettered = f"{_letter(place)} {title}" if count > 1 else title
            texts = [self.wrapped(text, self.panel_width) for text in (lettered, label)]
            ax.set_title(texts[0])
            ax.set_xlabel(texts[1])
            lines[:, place] = [len(text.splitlines()) for text in texts]
            axes.append(ax)
        text = LINE * lines.reshape(2, rows, -1).max(axis=2).sum()
        self._height = rows * (height + 2.6) + text
        return axes

    def name_rows(self, axes: Sequence[Axes], names: Sequence[str]) -> None:
        """Put a name above each row of panels, which may be as wide as the row."""
        for ax, name in zip(axes[:: self.columns], names, strict=True):
            text = self.wrapped(name, self.columns * self.panel_width)
            ax.set_title(f"{text}\n{ax.get_title('left')}")
            self._height += LINE * len(text.splitlines())

    def span_x(self, ax: Axes, values: ArrayLike) -> None:
        """Give a linear x axis as many ticks as fit, from its lowest value to its highest."""
        for steps in range(6, 0, -1):
            ticks = _ticks(values, steps)
            needed = (0.9 * max(map(self.length, ticks.values())) + 0.8) * (len(ticks) - 1)
            if needed * (1 + 2 * _OVERHANG) <= self.panel_width:
                break
        ax.set_xticks(list(ticks), list(ticks.values()))
        ax.set_xlim(_limits(ticks))

    def span_y(self, ax: Axes, values: ArrayLike, steps: int) -> None:
        """Give a linear y axis about so many steps, from its lowest value to its highest."""
        ticks = _ticks(values, steps)
        ax.set_yticks(list(ticks), list(ticks.values()))
        ax.set_ylim(_limits(ticks))

    def series(self, method: str) -> dict[str, Any]:
        """Return a method's style for ``plot``, and enter it in the legend."""
        colour, marker, dashes = series_of(method)
        style = {"color": colour, "marker": marker, "linestyle": dashes}
        return self._series.setdefault(method, style)

    def legend(self, handles: Sequence[Any]) -> None:
        """Put a legend above the panels, in as many rows as it needs."""
        names = [handle.get_label() for handle in handles]
        room = max(1, int(self.width // (max(map(self.length, names)) + 3.6)))
        rows = -(-len(names) // room)
        spacing: Any = {"columnspacing": 1, "handletextpad": 0.4, "borderpad": 0}
        place: Any = {"loc": "outside upper center", "ncols": -(-len(names) // rows)}
        self.figure.legend(handles, names, frameon=False, labelspacing=0.3, **place, **spacing)
        self._height += rows * 1.4 + 0.6

    def finish(self) -> None:
        """Add the legend of the series, and take the height that everything needs."""
        from matplotlib.lines import Line2D

        names = {m: _NAMES.get(m) or name_of(m, capital=True) for m in self._series}
        if len(names) > 1:
            self.legend([Line2D([], [], label=names[m], **self._series[m]) for m in names])
        self.figure.set_figheight(self._height * self._em)


def _cells(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _letter(place: int) -> str:
    lap, letter = divmod(place, len(string.ascii_lowercase))
    return f"({string.ascii_lowercase[letter] * (1 + lap)})"


def bars_of(values: ArrayLike, errors: ArrayLike, floor: float | None = None) -> np.ndarray:
    """Return the ends of bars of two standard errors, shape ``(2, values)``."""
    reach = 2 * np.nan_to_num(np.asarray(errors, float))
    ends = np.asarray(values, float) + np.outer([-1, 1], reach)
    return ends if floor is None else np.maximum(ends, floor)


def dodged(count: int, spread: float) -> np.ndarray:
    """Return offsets around 0 for so many series, which keep any from hiding another."""
    return spread * ((np.arange(count) + 0.5) / count - 0.5)


def _ticks(values: ArrayLike, steps: int) -> dict[float, str]:
    """Return round numbers that reach the values at both ends, with their labels."""
    from matplotlib.ticker import MaxNLocator

    finite = np.asarray(values, float)
    finite = finite[np.isfinite(finite)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
    low, high = (low, high) if high - low > 1e-9 * max(1, abs(high)) else (low - 1, high + 1)
    slack = _OVERHANG / 2 * (high - low)
    locator = MaxNLocator(steps, steps=[1, 2, 2.5, 5, 10], min_n_ticks=1)
    marks = locator.tick_values(low + slack, high - slack)
    return {mark: f"{round(mark, 12):z,.10g}".replace("-", "−") for mark in marks}


def _limits(ticks: Collection[float]) -> tuple[float, float]:
    margin = _OVERHANG * (max(ticks) - min(ticks))
    return min(ticks) - margin, max(ticks) + margin
