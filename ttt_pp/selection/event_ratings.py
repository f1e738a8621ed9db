"""Each event beside its competitors' ratings before and after it, and the chances beforehand."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import log_ndtr, logsumexp

from ttt_pp.history import History
from ttt_pp.model.arguments import check_type
from ttt_pp.model.arrays import Floats, owners_of
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import inside
from ttt_pp.posterior.labels import key_index, time_index
from ttt_pp.selection.forecasts import Forecast
from ttt_pp.selection.pairs import DRAW, FIRST, SECOND, Groups, Pairs

if TYPE_CHECKING:
    import pandas as pd

_NODES = 256


def event_ratings(history: History) -> pd.DataFrame:
    """Return a row for each competitor in each event, with what was known before and after it.

    No later result informs a row. Events at one time have no order, so "before" is given strictly
    earlier times, and "after" is `History.filter`'s skill given this time too.

    Returns
    -------
    DataFrame
        ``event`` and ``team`` count from 1, in the order recorded. ``time``, ``competitor`` and
        the team's ``place`` and any ``score`` follow; then ``mu_before``, ``sigma_before``,
        ``mu_after`` and ``sigma_after``; then the team's chances beforehand, ``win`` and ``draw``,
        with effects. Among three or more teams, ``win`` is the chance of the best performance,
        with the teams taken as independent, and ``draw`` is NaN.
    """
    import pandas as pd

    check_type("history", history, History, "For a fit, give History.from_posterior(fit).")
    record = inside(history).record
    if not len(table := record.table):
        raise InvalidParameter("The history has no events. Record some first.")
    after = inside(history.filter()).solution
    before = Forecast.filtered(record, Pairs.of(record))
    member = np.flatnonzero(~record.settings.effect[table.competitor])
    team, skill = owners_of(table.team_start)[member], table.layout.skills.of_member[member]
    event = owners_of(table.event_start)[team]
    columns = {
        "event": event + 1,
        "time": time_index(table.clock, table.time[event]),
        "team": team - table.event_start[event] + 1,
        "competitor": key_index(table.keys).take(table.competitor[member]),
        "place": _places(before)[team],
    }
    if table.scored.any():
        columns["score"] = np.where(table.scored[event], table.result[team], np.nan)
    for name, known in (("before", before), ("after", after)):
        columns[f"mu_{name}"] = known.mean[skill]
        columns[f"sigma_{name}"] = np.sqrt(known.variance[skill])
    win, draw = _chances(before)
    return pd.DataFrame(columns | {"win": win[team], "draw": draw[team]})


def _places(forecast: Forecast) -> np.ndarray:
    """Return 1 more than the number of teams that beat each team."""
    table, pairs = forecast.record.table, forecast.pairs
    groups, places = Groups.of(table), np.empty(len(table.result), int)
    first = groups.end.searchsorted(groups.end)
    places[groups.team] = first - table.event_start[owners_of(table.event_start)] + 1
    two = ~table.is_field[pairs.event]
    places[pairs.first[two]] = 1 + (pairs.outcome[two] == SECOND)
    places[pairs.second[two]] = 1 + (pairs.outcome[two] == FIRST)
    return places


def _chances(forecast: Forecast) -> tuple[Floats, Floats]:
    problem, pairs, table = forecast.problem, forecast.pairs, forecast.record.table
    win, draw = np.full((2, len(table.result)), np.nan)
    if not table.is_field.all():
        two = ~table.is_field[pairs.event]
        chances = np.exp(forecast.log_probabilities(forecast.fit_draw_band(~table.is_field)))[two]
        for teams, outcome in ((pairs.first[two], FIRST), (pairs.second[two], SECOND)):
            win[teams], draw[teams] = chances[:, outcome], chances[:, DRAW]
    spread = forecast.variance[problem.skills.of_member] * table.weight**2
    variance = problem.by_team(spread) + problem.performance_noise
    variance += np.repeat(problem.score_variance * table.scored / 2, np.diff(table.event_start))
    mean, sigma = forecast.team_means(), np.sqrt(variance)
    for event in np.flatnonzero(table.is_field):
        own = slice(*table.event_start[event : event + 2])
        win[own] = _chances_of_the_best(mean[own], sigma[own])
    return win, draw


def _chances_of_the_best(mean: Floats, sigma: Floats) -> Floats:
    """Sum ``φᵢ(x) Πⱼ Φⱼ(x) / Φᵢ(x)`` over a grid that spans the best performance."""
    low, high = (mean - 6 * sigma).max(), (mean + 6 * sigma).max()
    sigma = np.maximum(sigma, max((high - low) / _NODES, 1e-100))
    z = (np.linspace(low, high, _NODES)[:, None] - mean) / sigma
    below = log_ndtr(z)
    logs = logsumexp(below.sum(axis=1, keepdims=True) - below - z**2 / 2, axis=0) - np.log(sigma)
    return np.exp(logs - logsumexp(logs))
