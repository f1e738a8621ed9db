"""Own draw margins and members' statistics, as ordinary events that every engine can solve.

With the margins ``a`` and ``b`` of the first and the second team, and the gap ``d``, a result is
the strict order of three teams that perform at ``b``, ``d`` and ``−a`` [1]_. The first team wins
if ``d > b > −a``, they draw if ``b > d > −a``, and the second wins if ``b > −a > d``.

A statistic, in skill units, is ``z = performance + N(0, tau²)`` [2]_. That is a score of the skill
with the variance ``beta² + tau²``. Given it, the member performs at
``(1 − k) · skill + k · z + N(0, (1 − k) · beta²)``, where ``k = beta² / (beta² + tau²)``.

References
----------
.. [1] Dangauthier, Herbrich, Minka and Graepel (2007). TrueSkill Through Time: revisiting the
   history of chess.
.. [2] Minka, Cleven and Zaykov (2018). TrueSkill 2: an improved Bayesian skill rating system.
"""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from ttt_pp.model.arrays import Flags, Floats, owners_of, starts_of, sum_runs
from ttt_pp.model.extensions import check_margin_model, margins_of, with_own_margins
from ttt_pp.model.parameters import Model
from ttt_pp.model.reserved import UNIT
from ttt_pp.model.settings import Settings
from ttt_pp.model.table import EventTable

# The ranks of b, d and −a, if the first team wins, draws or loses.
_ORDERS = np.array([[1.0, 0, 2], [0, 1, 2], [0, 2, 1]])


def rewritten(table: EventTable, settings: Settings, model: Model) -> tuple[EventTable, Settings]:
    """Return the same skills under ordinary events. Those that are added are marked as repeats."""
    beta, recorded = settings.resolve(model).beta, table
    if table.has_statistics:
        table = _given_statistics(table, beta, model)
    if model.margin_sigma is not None:
        check_margin_model(model)
        margins = margins_of(table)
        table = _between_margins(table, margin_weights(recorded, beta, model), margins, model)
        # Left to the model, their sigma can have a prior.
        sigma = np.where(margins, np.nan, settings.sigma)
        settings = dataclasses.replace(settings, sigma=sigma)
    if recorded.has_statistics:
        table = table.extended(_statistics_as_scores(recorded, model))
        table = table.select(np.argsort(_parents(recorded), kind="stable"))
    return dataclasses.replace(table, is_rewritten=True), settings


def _parents(table: EventTable) -> Any:
    """Return each event's number, and then that of each statistic's event."""
    return np.append(np.arange(len(table)), table.event_of_member[~np.isnan(table.statistic)])


def luck_variances(table: EventTable, beta: Floats) -> Floats:
    """Return the variance of each member's performance around its skill."""
    return (beta[table.competitor] * table.noise[table.event_of_member]) ** 2


def unexplained(table: EventTable, beta: Floats, model: Model) -> Floats:
    """Return each member's ``1 − k``: the share of its luck that its statistic leaves open."""
    assert model.statistic_sigma is not None
    share = 1 / (1 + luck_variances(table, beta) / model.statistic_sigma**2)
    return np.where(np.isnan(table.statistic), 1.0, share)


def _given_statistics(table: EventTable, beta: Floats, model: Model) -> EventTable:
    """Return the events with each performance's mean given its statistic."""
    share = unexplained(table, beta, model)
    seen = np.nan_to_num(table.statistic - model.statistic_mu) / model.statistic_scale
    known = sum_runs(table.weight * (1 - share) * seen, table.team_start)
    is_unit = table.competitor == table.index[UNIT]
    weight = np.where(is_unit, known[owners_of(table.team_start)], table.weight * share)
    return dataclasses.replace(table, weight=weight)


def _statistics_as_scores(table: EventTable, model: Model) -> EventTable:
    """Return an event for each statistic. The weights keep its density in its own units."""
    assert model.statistic_sigma is not None
    members = np.flatnonzero(~np.isnan(table.statistic))
    event, count = table.event_of_member[members], len(members)
    weights = np.array([model.statistic_scale, -model.statistic_mu]) / model.score_scale
    return EventTable(
        keys=table.keys,
        clock=table.clock,
        time=table.time[event],
        scored=np.array(True),
        score_sigma=weights[0] * model.statistic_sigma,
        importance=table.importance[event],
        noise=table.noise[event],
        repeat=np.array(True),
        event_start=2 * np.arange(count + 1),
        result=np.column_stack([table.statistic[members], np.zeros(count)]).ravel(),
        team_start=np.arange(2 * count + 1),
        competitor=np.column_stack(
            [table.competitor[members], np.full(count, table.index[UNIT])]
        ).ravel(),
        weight=np.tile(weights, count),
    )


def margin_weights(table: EventTable, beta: Floats, model: Model) -> Floats:
    """Return each member's weight in its team's margin: the usual one, shared among its players."""
    is_margin, event = margins_of(table)[table.competitor], table.event_of_member
    spread = np.bincount(event, luck_variances(table, beta) * ~is_margin, len(table))
    team = owners_of(table.team_start)
    players = np.maximum(np.bincount(team, is_margin, len(table.result)), 1)
    return is_margin * model.margin_factor * np.sqrt(spread)[event] / players[team]


def _between_margins(
    table: EventTable, weights: Floats, margins: Flags, model: Model
) -> EventTable:
    """Return the events with each ranked pair of teams as an order of three."""
    own, event = with_own_margins(table, model), table.event_of_member
    event_start = starts_of(np.diff(table.event_start) + own)
    side, is_margin = (
        owners_of(table.team_start) - table.event_start[event],
        margins[table.competitor],
    )
    team = event_start[event] + np.where(own[event], np.where(is_margin, 2 - 2 * side, 1), side)
    signed = np.where(is_margin, -weights, table.weight) * (1 - 2 * side)
    first, of_team = table.event_start[:-1][own], np.repeat(own, np.diff(event_start))
    result, rank = np.full((2, len(of_team)), np.nan)
    others = ~np.repeat(own, np.diff(table.event_start))
    result[~of_team], rank[~of_team] = table.result[others], table.rank[others]
    sign = np.sign(table.result[first] - table.result[first + 1]).astype(int)
    result[of_team] = _ORDERS[sign + 1].ravel()
    return table.with_members(
        team,
        weight=np.where(own[event], signed, table.weight),
        event_start=event_start,
        result=result,
        rank=rank,
    )
