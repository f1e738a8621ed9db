"""Pictures of drifts: what one assumes before any result, and what a fit makes of its parts."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ttt_pp.history import History
from ttt_pp.model.arguments import generator_of
from ttt_pp.model.clock import Time
from ttt_pp.model.drift import Drift
from ttt_pp.model.drifts import ConstantDrift
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import Event, Member, Outcome, as_list
from ttt_pp.model.gaussian import Gaussian
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem
from ttt_pp.model.ranges import check_count
from ttt_pp.posterior import Posterior
from ttt_pp.posterior.queries import Seed
from ttt_pp.report.style import PALE, PALETTE, label_time, legend, plain, prepared
from ttt_pp.simulation import draw_skills

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ttt_pp.selection import Tuning

Times = Iterable[Time | str]

_WEEKS = range(0, 735, 7)
# Every path starts at the prior mean, but a prior needs some width.
_POINT = 1e-12


def _imagined(
    drift: Drift, careers: list[list[Any]], attributes: Mapping[str, Any] | None = None
) -> Problem:
    """Return a history in which the keys 0, 1, … each play once at each of their own times."""
    history, outcome = History(sigma=_POINT, drift=drift), Outcome.ranking([0, 1])
    for key in range(len(careers)):
        history.register(key, attributes=attributes)
    rival = [Member("rival", effect=True)]
    history.add_events(
        Event(time, [[key], rival], outcome) for key, times in enumerate(careers) for time in times
    )

    return Problem(inside(history).record)


def _distinct(times: Times | None) -> list[Time]:
    """Return the different times in order."""
    given = as_list(_WEEKS if times is None else times, "times")
    problem = _imagined(ConstantDrift(), [given])
    if (count := problem.skills.chain_start[1]) < 2:
        raise InvalidParameter(f"times is {given!r}, but a drift needs two or more different ones.")
    return problem.table.clock.decode(problem.skills.time[:count])


def plot_drift_paths(
    drift: Drift,
    times: Times | None = None,
    *,
    paths: int = 8,
    attributes: Mapping[str, Any] | None = None,
    random_seed: Seed = 0,
    ax: Axes | None = None,
) -> Axes:
    """Plot skills drawn from a drift, all starting at the prior mean, and their expected path.

    Parameters
    ----------
    drift : Drift
        Built in, your own, or a sum.
    times : iterable, optional
        Numbers or dates, at each of which a competitor plays once. By default 0, 7, …, 728.
    paths : int
        How many skills to draw.
    attributes : mapping, optional
        Those of every competitor, such as ``born`` for `AgeDrift`.
    random_seed : int or Generator, optional
        The same seed gives the same answer.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    """
    when: Any = _distinct(times)
    count = check_count("paths", paths)
    problem = _imagined(drift, [when] * count, attributes)
    skills = draw_skills(problem, generator_of(random_seed))[: count * len(when)]
    ax = prepared(ax)
    for place, path in enumerate(skills.reshape(count, -1)):
        ax.plot(when, path, color=PALETTE[place % (len(PALETTE) - 1)], linewidth=1, alpha=0.85)
    mean = problem.prior.mean[: len(when)]
    line = ax.plot(when, mean, color=PALETTE[-1], linestyle="--", label="Expected")
    label_time(ax, problem.table.clock)
    ax.set_ylabel("Change in skill")
    ax.grid(axis="y", color=PALE)
    if not ax.get_legend():
        legend(ax, line, loc="upper left")
    return ax


def plot_drift_variance(
    drift: Drift,
    times: Times | None = None,
    *,
    attributes: Mapping[str, Any] | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the variance that one step adds to a known skill, against the gap that it spans.

    Hidden state, such as form, is at its stationary distribution when the step starts.

    Parameters
    ----------
    drift : Drift
        Built in, your own, or a sum.
    times : iterable, optional
        Numbers or dates. A step goes from the first to each of the others. By default 0, 7, …, 728.
    attributes : mapping, optional
        The competitor's.
    label : str, optional
        A name for the legend. Call again with the same axes to add another drift.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    """
    first, *later = _distinct(times)
    problem = _imagined(drift, [[first, time] for time in later], attributes)
    (_, move, noise), ends = problem.prior, 2 * np.arange(len(later)) + 1
    added = noise[ends]
    if move is not None:
        added = added + move[ends] @ noise[ends - 1] @ move[ends].mT
    gaps = problem.skills.time[ends] - problem.skills.time[0]
    ax = prepared(ax)
    line = ax.plot(gaps, added[:, 0, 0], color=PALETTE[len(ax.lines) % len(PALETTE)])
    ax.update_datalim([(0, 0)])
    ax.autoscale_view()
    ax.set_xlabel("Gap between appearances" + ", days" * problem.table.clock.is_calendar)
    ax.set_ylabel("Variance added")
    ax.grid(axis="y", color=PALE)
    if label is not None:
        line[0].set_label(plain(label))
        legend(ax, line, loc="upper left")
    return ax


def plot_skill_parts(
    fit: Posterior, key: Hashable, *, probability: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Plot a learning curve, and each of its `Posterior.skill_parts` with a band.

    Parameters
    ----------
    fit : Posterior
        By any method.
    key : hashable
        The competitor.
    probability : float
        The posterior mass of the bands.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    """
    reach, parts = Gaussian(0, 1).interval(probability)[1], fit.skill_parts(key)
    curve = fit.learning_curve(key) or []
    times: Any = [time for time, _ in curve]
    ax, marker = prepared(ax), "o" * (len(curve) == 1)
    total = [skill.mu for _, skill in curve]
    lines = ax.plot(times, total, color=PALETTE[-1], marker=marker, zorder=3, label="skill")
    for place, (name, part) in enumerate(parts.groupby("part", sort=False)):
        colour, mu, band = PALETTE[place % (len(PALETTE) - 1)], part["mu"], reach * part["sigma"]
        lines += ax.plot(times, mu, color=colour, marker=marker, linewidth=1.2, label=plain(name))
        ax.fill_between(times, mu - band, mu + band, color=colour, alpha=0.14, linewidth=0)
    label_time(ax, inside(fit).record.table.clock)
    ax.set(title=plain(key), ylabel=f"Skill, with {100 * probability:g}% bands")
    ax.grid(axis="y", color=PALE)
    legend(ax, lines, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def plot_age_curve(
    learned: Tuning | Posterior,
    ages: ArrayLike | None = None,
    *,
    probability: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Plot the learned curve of age, with its band.

    Parameters
    ----------
    learned, ages, probability
        As in `ttt_pp.selection.age_curve`.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    """
    from ttt_pp.selection import age_curve

    curve = age_curve(learned, ages, probability=probability)
    ax = prepared(ax)
    colour = PALETTE[len(ax.lines) % len(PALETTE)]
    ax.plot(curve["age"], curve["mu"], color=colour)
    ax.fill_between(curve["age"], curve["low"], curve["high"], color=colour, alpha=0.2, linewidth=0)
    ax.set(xlabel="Age", ylabel=f"Skill against the peak, with {100 * probability:g}% band")
    ax.grid(axis="y", color=PALE)
    return ax
