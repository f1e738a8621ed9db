"""Pictures of a fit and of forecasts. Each function takes axes and returns them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ttt_pp.model.arrays import Floats
from ttt_pp.model.clock import Time
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.gaussian import Gaussian
from ttt_pp.model.internal import inside
from ttt_pp.model.ranges import check_count
from ttt_pp.posterior import Posterior
from ttt_pp.posterior.labels import unknown_key
from ttt_pp.report.style import GREY, PALE, PALETTE, label_time, legend, plain, prepared, series_at

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CURVES = 27
"""The most learning curves in one plot: every colour with each of three dashes."""

_DASHES = ("-", "--", ":")
_DEFAULT_CURVES = 5
_MOST_MARKED_POINTS = 30


def plot_learning_curves(
    fit: Posterior,
    keys: Iterable[Hashable] | None = None,
    *,
    probability: float = 0.95,
    relative: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Plot skills over time, each with a band.

    Parameters
    ----------
    fit : Posterior
        By any method.
    keys : iterable, optional
        The competitors. By default, the first five on the leaderboard.
    probability : float
        The posterior mass of the bands.
    relative : bool
        Plot each skill less the field's average, which removes the level that no result pins down.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    """
    chosen = _chosen(fit, keys)
    reach = Gaussian(0, 1).interval(probability)[1]
    curves = fit.relative_curves(chosen) if relative else {k: fit.learning_curve(k) for k in chosen}
    ax = prepared(ax)
    lines = []
    for place, key in enumerate(chosen, start=len(ax.lines)):
        curve = curves[key] or []
        times: Any = [time for time, _ in curve]
        mu, sigma = np.reshape([tuple(skill) for _, skill in curve], (-1, 2)).T
        lap, shade = divmod(place, len(PALETTE))
        colour = PALETTE[shade]
        marker = "o" if len(curve) <= _MOST_MARKED_POINTS else ""
        dash = _DASHES[lap % len(_DASHES)]
        lines += ax.plot(times, mu, color=colour, ls=dash, marker=marker, ms=3.5, label=plain(key))
        low, high = mu - reach * sigma, mu + reach * sigma
        if len(curve) == 1:
            ax.vlines(times, low, high, color=colour, alpha=0.3, linewidth=5)
        elif curve:
            ax.fill_between(times, low, high, color=colour, alpha=0.14, linewidth=0)
    label_time(ax, inside(fit).record.table.clock)
    what = "Skill above the field" if relative else "Skill"
    ax.set_ylabel(f"{what}, with {100 * probability:g}% band")
    ax.grid(axis="y", color=PALE)
    if lines:
        legend(ax, lines, loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + len(lines) // 16)
    return ax


def _chosen(fit: Posterior, keys: Iterable[Hashable] | None) -> list[Hashable]:
    if keys is None:
        return list(fit.leaderboard(top=_DEFAULT_CURVES)["competitor"])
    lone = isinstance(keys, str) or not isinstance(keys, Iterable)
    chosen: list[Any] = [keys] if lone else list(dict.fromkeys(keys))
    if len(chosen) > MAX_CURVES:
        raise InvalidParameter(
            f"There are {len(chosen):,} keys, but a plot can tell only {MAX_CURVES} curves apart. "
            "Choose fewer."
        )
    for key in chosen:
        if inside(fit).record.table.find(key) is None:
            raise unknown_key(inside(fit).record.table, key)
    return chosen


def plot_leaderboard(
    fit: Posterior,
    *,
    top: int = 20,
    time: Time | str | None = None,
    active_since: Time | str | None = None,
    effects: bool = False,
    probability: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Plot the leaders' skills with intervals, and the ratings ``mu − 3 sigma`` that rank them.

    Parameters
    ----------
    fit : Posterior
        By any method.
    top, time, active_since, effects
        As in `Posterior.leaderboard`.
    probability : float
        The posterior mass of the intervals.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    """
    board = fit.leaderboard(top=top, time=time, active_since=active_since, effects=effects)
    mu, reach = board["mu"], Gaussian(0, 1).interval(probability)[1] * board["sigma"]
    ax = prepared(ax, height=1.3 + 0.27 * len(board))
    rows = np.arange(len(board))
    ax.hlines(rows, mu - reach, mu + reach, color=PALETTE[0], linewidth=2.5, alpha=0.45)
    label = f"Skill, with {100 * probability:g}% interval"
    marks = ax.plot(mu, rows, "o", color=PALETTE[0], label=label)
    marks += ax.plot(board["rating"], rows, "|", color=GREY, mew=1.5, label="Rating, mu − 3 sigma")
    ax.set_yticks(rows, [plain(key) for key in board["competitor"]])
    ax.set_ylim(len(board) - 0.4, -0.7)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.set_xlabel("Skill")
    ax.grid(axis="x", color=PALE)
    legend(ax, marks, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def plot_calibration(
    probabilities: ArrayLike,
    outcomes: ArrayLike,
    *,
    bins: int = 10,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot how often things happened against how likely they were said to be.

    Parameters
    ----------
    probabilities : array, shape (events,) or (events, results)
        The forecast of one result, or of each possible result.
    outcomes : array, shape (events,)
        Whether that one result happened, or the column of the result that did.
    bins : int
        The most groups. They hold about equal numbers of forecasts, and each has Wilson's 95%
        interval.
    label : str, optional
        A name for the legend. Call again with the same axes to add another forecaster.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    """
    forecast, rate, low, high = calibration_groups(
        *_binary_forecasts(probabilities, outcomes), bins
    )
    ax = prepared(ax, width=5, height=5)
    if not ax.lines:
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle="--")
    colour, marker, dashes = series_at(len(ax.lines) - 1)
    style: Any = {"color": colour, "clip_on": False}
    ax.vlines(forecast, low, high, alpha=0.6, **style)
    line = ax.plot(forecast, rate, marker=marker, ls=dashes, ms=5, mfc="none", lw=1, **style)
    ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    ax.set(xlabel="Forecast probability", ylabel="Observed frequency")
    ax.grid(color=PALE)
    if label is not None:
        line[0].set_label(plain(label))
        legend(ax, line, loc="upper left")
    return ax


def calibration_groups(said: Floats, happened: Any, bins: int = 10) -> tuple[Floats, ...]:
    """Return each group's mean forecast, its observed frequency, and that one's 95% interval."""
    edges = np.quantile(said, np.linspace(0, 1, check_count("bins", bins) + 1)[1:-1])
    # Equal forecasts share a group, whatever order they came in.
    place = edges.searchsorted(said, "left") + edges.searchsorted(said, "right")
    group = np.unique(place // 2 if len(np.unique(place)) > bins else place, return_inverse=True)[1]
    count = np.bincount(group)
    rate = np.bincount(group, happened) / count
    return np.bincount(group, said) / count, rate, *_wilson(rate, count)


def _binary_forecasts(probabilities: ArrayLike, outcomes: ArrayLike) -> tuple[Floats, Floats]:
    """Return flat forecasts of yes-or-no questions, and their answers."""
    try:
        said, result = np.asarray(probabilities, float), np.asarray(outcomes, float)
    except (TypeError, ValueError) as error:
        raise InvalidParameter(f"probabilities and outcomes must be numbers: {error}.") from None
    if said.ndim not in (1, 2) or result.shape != said.shape[:1] or not said.size:
        raise InvalidParameter(
            f"probabilities has shape {said.shape} and outcomes {result.shape}. Give one outcome "
            "for each forecast, and at least one."
        )
    allowed = np.arange(2 if said.ndim == 1 else said.shape[1])
    for name, values, sound, rule in (
        ("probabilities", said, (said >= 0) & (said <= 1), "from 0 to 1"),
        ("outcomes", result, np.isin(result, allowed), f"one of {allowed.tolist()}"),
    ):
        if not sound.all():
            place = np.argwhere(~sound)[0]
            raise InvalidParameter(
                f"{name}{place.tolist()} is {values[tuple(place)]}, but must be {rule}."
            )
    return said.ravel(), result if said.ndim == 1 else 1.0 * (result[:, None] == allowed).ravel()


def _wilson(rate: Floats, count: Any) -> tuple[Floats, Floats]:
    pull = Gaussian(0, 1).interval(0.95)[1] ** 2 / count
    centre, reach = rate + pull / 2, np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
