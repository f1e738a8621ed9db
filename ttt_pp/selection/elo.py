"""Elo, as the baseline of a backtest: with teams, effects and draws, and tuned like the model."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit

from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import compiled
from ttt_pp.model.record import Record
from ttt_pp.selection.objectives import time_at
from ttt_pp.selection.pairs import DRAW, Pairs, draw_share
from ttt_pp.selection.search import Surface, maximise

_POINTS = 400 / math.log(10)
_RADIUS = 8.0


@dataclass(frozen=True)
class Elo:
    """Elo's settings, in its customary points: a lead of 400 is odds of 10 to 1.

    A team's rating is its members' weighted sum. Each pair of teams moves their members by
    ``k · weight · (result − expected)``, shared among an event's opponents, and effects by
    ``effect_k``. A draw is a logistic lead within ``draw_margin``.
    """

    k: float
    effect_k: float = 0.0
    draw_margin: float = 0.0

    def log_probabilities(self, record: Record, pairs: Pairs) -> Floats:
        """Return each pair's forecast of a win, a draw and a loss, shape ``(pairs, 3)``."""
        table = record.table
        lead = _leads(
            table.layout.event_order,
            table.time,
            (table.event_start, table.team_start, table.competitor),
            np.array(table.weight),
            (pairs.start, pairs.first, pairs.second, pairs.outcome),
            np.where(record.settings.effect, self.effect_k, self.k) / _POINTS,
        )
        margin = self.draw_margin / _POINTS
        win, loss = log_expit(lead - margin), log_expit(-lead - margin)
        # σ(d + m) − σ(d − m) = σ(d − m) σ(−d − m) (e²ᵐ − 1)
        width = 2 * margin + math.log(-math.expm1(-2 * margin)) if margin else -math.inf
        return np.column_stack([win, win + loss + width, loss])


def tune_elo(record: Record, *, draws: bool, warm_up: float) -> Elo:
    """Return the Elo with the least log loss on a record. ``draws`` says whether one can occur."""
    pairs, counted = Pairs.of(record.table), record.table.time >= time_at(record, warm_up)
    drawn = pairs.outcome == DRAW
    fixed = {"k": 30.0, "effect_k": 3.0, "draw_margin": 0.0}
    if draws:
        fixed["draw_margin"] = 2 * math.atanh(draw_share(drawn)) * _POINTS
    has_effects = record.settings.effect[record.table.competitor].any()
    names = ["k", *["effect_k"] * bool(has_effects), *["draw_margin"] * bool(drawn.any())]

    def elo_at(point: Floats) -> Elo:
        return Elo(**fixed | dict(zip(names, np.exp(point).tolist(), strict=True)))

    def terms(point: Floats) -> Floats:
        forecasts = elo_at(point).log_probabilities(record, pairs)
        return pairs.by_event(forecasts[np.arange(len(drawn)), pairs.outcome])[counted]

    start = np.log([fixed[name] for name in names])
    return elo_at(maximise(Surface(terms, start - _RADIUS, start + _RADIUS), start)[0])


@compiled
def _leads(
    order: Indices,
    time: Floats,
    seating: tuple[Indices, Indices, Indices],
    weight: Floats,
    pairs: tuple[Indices, Indices, Indices, Indices],
    rate: Floats,
) -> Floats:
    """Return each pair's lead in log odds, from the ratings that strictly earlier times left."""
    event_start, team_start, competitor = seating
    pair_start, first, second, outcome = pairs
    # Row 0 moves with every event. Row 1 is its copy from before the current time.
    ratings = np.zeros((2, len(rate)))
    strength = np.zeros((2, len(team_start) - 1))
    surprise = np.zeros(len(team_start) - 1)
    lead = np.empty(len(first))
    published = 0
    for place, event in enumerate(order):
        while time[order[published]] < time[event] and published < place:
            past = order[published]
            for member in range(team_start[event_start[past]], team_start[event_start[past + 1]]):
                ratings[1, competitor[member]] = ratings[0, competitor[member]]
            published += 1
        for team in range(event_start[event], event_start[event + 1]):
            for member in range(team_start[team], team_start[team + 1]):
                for row in range(2):
                    strength[row, team] += weight[member] * ratings[row, competitor[member]]
        teams = event_start[event + 1] - event_start[event]
        share = teams / (2 * (pair_start[event + 1] - pair_start[event]))
        for pair in range(pair_start[event], pair_start[event + 1]):
            one, other = first[pair], second[pair]
            lead[pair] = strength[1, one] - strength[1, other]
            expected = 1 / (1 + math.exp(strength[0, other] - strength[0, one]))
            change = share * (1 - outcome[pair] / 2 - expected)
            surprise[one] += change
            surprise[other] -= change
        for team in range(event_start[event], event_start[event + 1]):
            for member in range(team_start[team], team_start[team + 1]):
                who = competitor[member]
                ratings[0, who] += rate[who] * weight[member] * surprise[team]
    return lead
