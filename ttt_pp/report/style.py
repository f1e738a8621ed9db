"""What all plots share: colours, the look of axes, and names that stay text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ttt_pp.model.clock import Clock
from ttt_pp.report.fonts import add_fallback_fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart, and three more.
PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#332288", "#8C6D31", "#222222"),
)
GREY, PALE, TOLERATED = "#5b6575", "#dde1e8", "#e4f4ea"

_METHODS = {
    "factorized": (PALETTE[1], "o"),
    "joint": (PALETTE[0], "s"),
    "importance": (PALETTE[2], "^"),
    "corrected": (PALETTE[3], "v"),
    "nuts": (GREY, "x"),
}
_FORECASTERS = {
    "filter": (PALETTE[6], "D"),
    "smoother": (PALETTE[2], "P"),
    "elo": (PALETTE[4], "X"),
    "auto": (PALETTE[5], "p"),
}
# Each marker goes with dashes of its own, so that series differ without their colours.
_DASHES: dict[str, Any] = {
    "s": "-",
    "o": (0, (4, 1.5)),
    "^": (0, (1, 1.2)),
    "v": (0, (5, 1.2, 1, 1.2)),
    "D": (0, (8, 1.5)),
    "P": (0, (3, 1, 1, 1, 1, 1)),
    "X": (0, (2, 2)),
    "p": (0, (6, 1, 2, 1)),
    "x": (0, (1, 2.5)),
}
_LONGEST_NAME = 40


def look_of(method: str, place: int) -> tuple[str, str]:
    """Return the colour and marker of a method, or of the user's fit at ``place`` in a list."""
    return _METHODS.get(method, (PALETTE[4 + place % (len(PALETTE) - 4)], "D"))


def series_of(method: str) -> tuple[str, str, Any]:
    """Return the colour, marker and dashes of a method."""
    colour, marker = (_METHODS | _FORECASTERS)[method]
    return colour, marker, _DASHES[marker]


def series_at(place: int) -> tuple[str, str, Any]:
    """Return the colour, marker and dashes of the series at ``place`` in a list."""
    marker = list(_DASHES)[place % len(_DASHES)]
    return PALETTE[place % len(PALETTE)], marker, _DASHES[marker]


def plain(name: object, *, longest: int | None = _LONGEST_NAME) -> str:
    """Return a name as one short line that matplotlib will not read as mathematics."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(name))
    if longest and len(text) > longest:
        text = text[: longest - 1] + "…"
    return text.replace("$", r"\$")


def prepared(ax: Axes | None, *, width: float = 7.5, height: float = 4.2) -> Axes:
    """Return the given axes, or new ones of that size in inches, without the box around them."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def label_time(ax: Axes, clock: Clock) -> None:
    """Give the horizontal axis the ticks that suit a kind of time."""
    from matplotlib import dates, ticker

    if clock.is_calendar:
        locator = dates.AutoDateLocator(tz=clock.zone)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=clock.zone))
        return
    ax.set_xlabel("Time")
    if clock.kind == "integer":
        ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, min_n_ticks=1))


def legend(ax: Axes, handles: Sequence[Any], **options: Any) -> None:
    """Finish a plot: add to its legend, and find fonts for all the names in it.

    Handles are passed because matplotlib skips a name like ``_a``.
    """
    if earlier := ax.get_legend():
        handles = [*earlier.legend_handles, *handles]
    ax.legend(handles, [handle.get_label() for handle in handles], frameon=False, **options)
    add_fallback_fonts(ax)
