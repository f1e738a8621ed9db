"""Elo, as the baseline of a backtest: with teams, effects and draws, and tuned like the model."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit

from ttt_pp.model.arrays import Flags, Floats, Indices
from ttt_pp.model.compiled import compiled
from ttt_pp.model.record import Record
from ttt_pp.selection.objectives import time_at
from ttt_pp.selection.pairs import DRAW, Pairs, draw_share
from ttt_pp.selection.search import Surface, maximise

_POINTS = 400 / math.log(10)
_RADIUS = 8.0
# Expected results are summed pair by pair among at most so many teams, and among more on a grid.
_MOST_PAIRED = 64
_KNOTS = 256


@dataclass(frozen=True)
class Elo:
    """Elo's settings, in its customary points: a lead of 400 is odds of 10 to 1.

    A team's rating is its members' weighted sum. Each pair of teams moves their members by
    ``k · weight · (result − expected)``, shared among an event's opponents, and effects by
    ``effect_k``. A draw is a logistic lead within ``draw_margin``. An exact field has no draws, and
    its teams of equal results do not move each other.
    """

    k: float
    effect_k: float = 0.0
    draw_margin: float = 0.0

    def strengths(self, record: Record, pairs: Pairs) -> Floats:
        """Return each team's rating in log odds, as strictly earlier times left it."""
        table = record.table
        return _strengths(
            table.layout.event_order,
            table.time,
            (table.event_start, table.team_start, table.competitor),
            np.array(table.weight),
            (pairs.start, pairs.first, pairs.second, pairs.outcome),
            (pairs.is_exact_field, *pairs.groups),
            np.where(record.settings.effect, self.effect_k, self.k) / _POINTS,
        )

    def log_probabilities(self, strengths: Floats, pairs: Pairs) -> Floats:
        """Return each pair's forecast of a win, a draw and a loss, shape ``(pairs, 3)``."""
        lead, margin = strengths[pairs.first] - strengths[pairs.second], self.draw_margin / _POINTS
        margins = margin * pairs.may_draw
        win, loss = log_expit(lead - margins), log_expit(-lead - margins)
        # σ(d + m) − σ(d − m) = σ(d − m) σ(−d − m) (e²ᵐ − 1)
        width = 2 * margin + math.log(-math.expm1(-2 * margin)) if margin else -math.inf
        return np.column_stack([win, np.where(pairs.may_draw, win + loss + width, -np.inf), loss])


def tune_elo(record: Record, *, draws: bool, warm_up: float) -> Elo:
    """Return the Elo with the least log loss on a record. ``draws`` says whether one can occur."""
    pairs = Pairs.of(record)
    counted = pairs.has_any & (record.table.time >= time_at(record, warm_up))
    drawn = pairs.outcome == DRAW
    fixed = {"k": 30.0, "effect_k": 3.0, "draw_margin": 0.0}
    if draws:
        fixed["draw_margin"] = 2 * math.atanh(draw_share(drawn[pairs.may_draw])) * _POINTS
    has_effects = record.settings.effect[record.table.competitor].any()
    names = ["k", *["effect_k"] * bool(has_effects), *["draw_margin"] * bool(drawn.any())]

    def elo_at(point: Floats) -> Elo:
        return Elo(**fixed | dict(zip(names, np.exp(point).tolist(), strict=True)))

    def terms(point: Floats) -> Floats:
        elo = elo_at(point)
        forecasts = elo.log_probabilities(elo.strengths(record, pairs), pairs)
        return pairs.by_event(forecasts[np.arange(len(drawn)), pairs.outcome])[counted]

    start = np.log([fixed[name] for name in names])
    return elo_at(maximise(Surface(terms, start - _RADIUS, start + _RADIUS), start)[0])


@compiled
def _strengths(
    order: Indices,
    time: Floats,
    seating: tuple[Indices, Indices, Indices],
    weight: Floats,
    pairs: tuple[Indices, Indices, Indices, Indices],
    fields: tuple[Flags, Indices, Indices],
    rate: Floats,
) -> Floats:
    event_start, team_start, competitor = seating
    pair_start, first, second, outcome = pairs
    is_exact_field, team_at, group_end = fields
    # Row 0 moves with every event. Row 1 is its copy from before the current time.
    ratings = np.zeros((2, len(rate)))
    strength = np.zeros((2, len(team_start) - 1))
    surprise = np.zeros(len(team_start) - 1)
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
        begin, end = event_start[event], event_start[event + 1]
        if is_exact_field[event]:
            _field_surprises(strength[0], team_at[begin:end], group_end[begin:end], surprise)
        else:
            share = (end - begin) / (2 * (pair_start[event + 1] - pair_start[event]))
            for pair in range(pair_start[event], pair_start[event + 1]):
                one, other = first[pair], second[pair]
                expected = 1 / (1 + math.exp(strength[0, other] - strength[0, one]))
                change = share * (1 - outcome[pair] / 2 - expected)
                surprise[one] += change
                surprise[other] -= change
        for team in range(event_start[event], event_start[event + 1]):
            for member in range(team_start[team], team_start[team + 1]):
                who = competitor[member]
                ratings[0, who] += rate[who] * weight[member] * surprise[team]
    return strength[1]


@compiled
def _field_surprises(strength: Floats, teams: Indices, ends: Indices, surprise: Floats) -> None:
    """Set each team's wins less those expected over teams outside its group, for each opponent."""
    size = len(teams)
    begin = 0
    while begin < size:
        behind = ends[size - 1] - ends[begin]
        group = teams[begin : size - behind]
        for team in group:
            surprise[team] = behind
        _add_expected_wins(strength, group, 1.0, surprise)
        begin = size - behind
    _add_expected_wins(strength, teams, -1.0, surprise)
    for team in teams:
        surprise[team] /= size - 1


@compiled
def _add_expected_wins(strength: Floats, teams: Indices, factor: float, total: Floats) -> None:
    """Add a multiple of each team's expected wins among ``teams``, with a half against itself."""
    if len(teams) <= _MOST_PAIRED:
        for one in teams:
            for other in teams:
                total[one] += factor / (1 + math.exp(strength[other] - strength[one]))
        return
    # Each team is shared between the two nearest knots, and reads its sum from the same two.
    lowest, highest = math.inf, -math.inf
    for team in teams:
        if not abs(strength[team]) < 1e300:  # An overflow must not become an index.
            return
        lowest, highest = min(lowest, strength[team]), max(highest, strength[team])
    step = max(highest - lowest, 1e-9) / (_KNOTS - 2)
    mass, wins = np.zeros(_KNOTS), np.zeros(_KNOTS)
    for team in teams:
        position = (strength[team] - lowest) / step
        knot = int(position)
        mass[knot] += knot + 1 - position
        mass[knot + 1] += position - knot
    for lead in range(1 - _KNOTS, _KNOTS):
        chance = 1 / (1 + math.exp(-lead * step))
        for knot in range(max(lead, 0), _KNOTS + min(lead, 0)):
            wins[knot] += chance * mass[knot - lead]
    for team in teams:
        position = (strength[team] - lowest) / step
        knot = int(position)
        total[team] += factor * (wins[knot] + (position - knot) * (wins[knot + 1] - wins[knot]))
