"""Pictures of a cross-check. Each function takes axes and returns them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.checks.result import CrossCheck
from ttt_pp.checks.verdicts import ASPECTS
from ttt_pp.checks.wording import name_of
from ttt_pp.engines.registry import REFERENCE
from ttt_pp.model.arrays import Floats
from ttt_pp.model.clock import Time
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import inside
from ttt_pp.posterior import Posterior
from ttt_pp.posterior.labels import unknown_key
from ttt_pp.report.style import GREY, PALE, TOLERATED, legend, look_of, plain, prepared

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BINS = 44
_MOST_VECTOR_POINTS, MOST_POINTS, _BANDS = 150, 3_000, 16
AXIS_LABELS = {
    "mean_error": "Error of the mean, in sd",
    "sigma_ratio": "Sigma ÷ NUTS's sigma",
    "error": "Error of the log evidence",
}


def plot_densities(
    fits: CrossCheck | Mapping[str, Posterior],
    key: Hashable,
    other: Hashable | None = None,
    *,
    time: Time | str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot EP's Gaussians over the samplers' histograms, for one skill or one difference.

    Parameters
    ----------
    fits : CrossCheck, or mapping of Posterior
        A check, or fits by the names to show.
    key : hashable
        The competitor.
    other : hashable, optional
        A competitor to subtract, as in `Posterior.skill_difference`.
    time : optional
        Use each competitor's last appearance up to this time, not the last of all.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    """
    named = fits.fits if isinstance(fits, CrossCheck) else fits
    if not isinstance(named, Mapping) or not named:
        raise InvalidParameter(f"fits is {fits!r}, but must be a check or a dict of fits by name.")
    if key == other:
        raise InvalidParameter(f"key and other are both {key!r}. Name two competitors.")
    shapes = {name: _distribution(fit, key, other, time) for name, fit in named.items()}
    low = min(mu - 3.7 * sigma for mu, sigma, _ in shapes.values())
    high = max(mu + 3.7 * sigma for mu, sigma, _ in shapes.values())
    edges = np.linspace(low, high, _BINS + 1)
    ax = prepared(ax, width=6, height=3.8)
    handles = [
        _draw_density(ax, named[name], *shape, edges, look_of(name, place)[0])
        for place, (name, shape) in enumerate(shapes.items())
    ]
    for handle, name in zip(handles, named, strict=True):
        handle.set_label(plain(name_of(name, capital=True)))
    title = f"Skill of {plain(key)}" if other is None else f"{plain(key)} − {plain(other)}"
    ax.set(xlabel=title, xlim=(low, high), ylim=(0, None), yticks=[])
    ax.spines["left"].set_visible(False)
    legend(ax, handles, loc="upper left", fontsize="small")
    return ax


def _distribution(
    fit: Posterior, key: Hashable, other: Hashable | None, time: Time | str | None
) -> tuple[float, float, Floats | None]:
    """Return a skill's or a difference's mean and sigma, and its draws if it has any."""
    solution = inside(fit).solution
    weights = np.zeros(len(solution.mean))
    own = _appearance(fit, key, time)
    weights[own] = 1
    variance = solution.variance[own]
    if other is not None:
        weights[_appearance(fit, other, time)] = -1
        variance = inside(fit).beliefs.covariance(csr_array(weights[None]), correlated=True)[0, 0]
    used, draws = np.flatnonzero(weights), None
    if solution.draws is not None and np.isin(used, solution.drawn_skills).all():
        draws = (solution.draws_of(used) @ weights[used]).ravel()
    return float(solution.mean @ weights), float(np.sqrt(variance)), draws


def _appearance(fit: Posterior, key: Hashable, time: Time | str | None) -> int:
    table = inside(fit).record.table
    skills, who = table.layout.skills, table.find(key)
    if who is None:
        raise unknown_key(table, key)
    first, stop = skills.chain_start[who : who + 2]
    until = np.inf if time is None else table.clock.position(time)
    played = skills.time[first:stop].searchsorted(until, "right")
    if not played:
        when = "at all" if time is None else f"by {time}"
        raise InvalidParameter(f"{key!r} has not played {when}. Choose another key or time.")
    return int(first + played - 1)


def _draw_density(
    ax: Axes,
    fit: Posterior,
    mu: float,
    sigma: float,
    draws: Floats | None,
    edges: Floats,
    colour: str,
) -> Any:
    if draws is None:
        grid = np.union1d(np.linspace(edges[0], edges[-1], 99), mu + sigma * np.linspace(-4, 4, 81))
        density = np.exp(-(((grid - mu) / sigma) ** 2) / 2) / (sigma * np.sqrt(2 * np.pi))
        return ax.plot(grid, density, color=colour, linewidth=1.8)[0]
    log_weights = inside(fit).solution.log_weights
    weights = np.full(len(draws), 1 / len(draws)) if log_weights is None else np.exp(log_weights)
    heights = np.histogram(draws, edges, weights=weights.ravel())[0] / np.diff(edges)
    if log_weights is None:
        return ax.stairs(heights, edges, fill=True, color=colour, alpha=0.3, linewidth=0)
    return ax.stairs(heights, edges, color=colour, linewidth=1)


def plot_errors(check: CrossCheck, aspect: str = "sigmas", *, ax: Axes | None = None) -> Axes:
    """Plot each method's error for every skill or difference, over the band that is tolerated.

    Past 3,000 values, it plots the median and the middle 99% of each of 16 equal groups.

    Parameters
    ----------
    check : CrossCheck
        What `cross_check` returned.
    aspect : {"means", "sigmas", "difference_means", "difference_sigmas"}
        Which errors to plot.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    """
    known = [name for name in ASPECTS if name != "evidence"]
    if aspect not in known:
        raise InvalidParameter(f"aspect is {aspect!r}, but must be one of {known}.")
    _, part, column, ideal, tolerance = ASPECTS[aspect]
    frame = getattr(check, part)
    frame = frame[frame["reference"] == REFERENCE]
    ax = prepared(ax, width=6, height=3.8)
    ax.axhspan(ideal - tolerance, ideal + tolerance, color=TOLERATED, linewidth=0, zorder=0)
    ax.axhline(ideal, color=GREY, linewidth=0.8)
    across = "reference_mu" if column == "mean_error" else "reference_sigma"
    handles = []
    for place, (method, rows) in enumerate(frame.groupby("method", sort=False)):
        colour, marker = look_of(method, place)
        x, y, reach = rows[across], rows[column], 2 * rows[f"{column}_se"]
        if len(rows) > MOST_POINTS:
            handles.append(_draw_bands(ax, x, y, colour, marker, place))
            handles[-1].set_label(plain(name_of(method, capital=True)))
            continue
        dense = len(rows) > _MOST_VECTOR_POINTS
        style: Any = {"color": colour, "rasterized": dense, "zorder": 3 - place / 10}
        ax.vlines(x, y - reach, y + reach, alpha=0.12 if dense else 0.3, linewidth=0.8, **style)
        handles += ax.plot(x, y, marker, markersize=3 if dense else 4.5, mew=0, alpha=0.85, **style)
        handles[-1].set_label(plain(name_of(method, capital=True)))
    what = "a skill" if part == "skills" else "a difference"
    ax.set_xlabel(f"NUTS's {'mean' if column == 'mean_error' else 'sigma'} of {what}")
    ax.set_ylabel(AXIS_LABELS[column])
    ax.ticklabel_format(useOffset=False)
    ax.locator_params(axis="x", nbins=4)
    ax.margins(y=0.12)
    if handles:
        legend(ax, handles, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, fontsize="small")
    return ax


def _draw_bands(ax: Axes, x: Any, y: Any, colour: str, marker: str, place: int) -> Any:
    """Each method's groups are cut at other places, so that none hides another's."""
    order = np.argsort(x.to_numpy())
    cuts = (np.arange(1, _BANDS) + (0.25 * place) % 1 - 0.4) / _BANDS * len(order)
    groups = np.split(order, cuts.astype(int))
    across = [x.iloc[group].median() for group in groups]
    low, middle, high = np.transpose([y.iloc[g].quantile([0.005, 0.5, 0.995]) for g in groups])
    ax.vlines(across, low, high, color=colour, linewidth=0.9)
    return ax.plot(across, middle, marker, color=colour, markersize=4.5, mew=0)[0]


def plot_worst(checks: Mapping[str, CrossCheck], aspect: str, *, ax: Axes | None = None) -> Axes:
    """Plot each method's worst error in one aspect, a row for each of several checks."""
    _, _, column, ideal, tolerance = ASPECTS[aspect]
    ax = prepared(ax, height=1.3 + 0.27 * len(checks))
    ax.axvspan(ideal - tolerance, ideal + tolerance, color=TOLERATED, linewidth=0, zorder=0)
    ax.axvline(ideal, color=GREY, linewidth=0.8)
    points: dict[str, list[tuple[float, float, float]]] = {}
    for row, check in enumerate(checks.values()):
        found = check.verdicts
        for one in found[
            (found["aspect"] == aspect) & (found["reference"] == REFERENCE)
        ].itertuples():
            points.setdefault(one.method, []).append((row, one.worst, 2 * one.worst_se))
    handles = []
    for place, (method, values) in enumerate(points.items()):
        colour, marker = look_of(method, place)
        rows, worst, reach = np.transpose(values)
        rows = rows + 0.6 * ((place + 0.5) / len(points) - 0.5)
        ax.hlines(rows, worst - reach, worst + reach, color=colour, linewidth=1)
        handles += ax.plot(worst, rows, marker, color=colour, markersize=5, mew=0)
        handles[-1].set_label(plain(name_of(method, capital=True)))
    ax.set_yticks(range(len(checks)), [plain(name) for name in checks])
    ax.set(ylim=(len(checks) - 0.4, -0.6), xlabel=AXIS_LABELS[column])
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="y", color=PALE, linewidth=0.5)
    legend(ax, handles, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, fontsize="small")
    return ax
