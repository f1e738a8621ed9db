"""A record as a frame of results, and the options with which `read_history` reads it back."""

from typing import Any

import numpy as np
import pandas as pd

from ttt_pp.model.arrays import Flags, Indices, owners_of, starts_of
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.record import Record
from ttt_pp.posterior.labels import key_index, time_index
from ttt_pp.tables.covariates import covariates_of
from ttt_pp.tables.options import stakes_of
from ttt_pp.tables.reader import FILE_MODEL, options_of
from ttt_pp.tables.seats import HOME, split_effect_key


def results_frame(record: Record) -> pd.DataFrame:
    """Return a row for each event if two plain sides meet in all, else one for each participant.

    Pairs with scores alone do not mix with ranked events, and effects are those that columns give.
    """
    table = record.table
    team = owners_of(table.team_start)
    player = ~record.settings.effect[table.competitor]
    home = table.competitor == table.index.get(HOME, -1)
    plain = (player | (home & (team % 2 == 0))).all() and (table.weight == 1).all()
    if plain and len(table.result) == 2 * len(table):
        return _sides(record, team, player, home)
    return _participants(record, team, player, home)


def frame_options(record: Record) -> dict[str, Any]:
    """Return the options that read a record's `results_frame` as the same events."""
    options = options_of(record) | {name: name for name in stakes_of(record.table)}
    if "covariate" in options:
        options["covariate"] = list(covariates_of(record))
    if record.table.is_field.any() and record.model.fields != FILE_MODEL.fields:
        options["fields"] = record.model.fields
    return options


def _stakes(record: Record, events: Any) -> dict[str, Any]:
    return {name: getattr(record.table, name)[events] for name in stakes_of(record.table)}


def _times(record: Record, events: Any) -> dict[str, Any]:
    clock = record.table.clock
    return {"date" if clock.is_calendar else "time": time_index(clock, record.table.time[events])}


def _names(record: Record, who: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(who, key_index(record.table.keys))


def _seat_numbers(team: Indices, teams: int) -> np.ndarray:
    """Return each member's place within its team."""
    return np.arange(len(team)) - starts_of(np.bincount(team, minlength=teams))[team]


def _sides(record: Record, team: Indices, player: Flags, home: Flags) -> pd.DataFrame:
    table, columns = record.table, _times(record, slice(None))
    seat = _seat_numbers(team[player], len(table.result))
    grid = np.full((len(table.result), seat.max() + 1), -1, np.int32)
    grid[team[player], seat] = table.competitor[player]
    scores = table.result.reshape(-1, 2)
    ranks = np.where(table.scored[:, None], table.rank.reshape(-1, 2), scores)
    if table.scored.any():
        scores = np.where(table.scored[:, None], scores, np.nan)
    else:
        scores = (1 + np.sign(ranks[:, ::-1] - ranks)) / 2
    sides = ("home", "away") if HOME in table.index else ("first", "second")
    for side, name in enumerate(sides):
        for number, who in enumerate(grid[side::2].T, 1):
            columns[f"{name}{number if grid.shape[1] > 1 else ''}"] = _names(record, who)
    columns |= {f"{name}_score": scores[:, side] for side, name in enumerate(sides)}
    if table.has_both.any():
        codes = np.nan_to_num(1 + np.sign(ranks[:, 0] - ranks[:, 1]), nan=-1).astype(int)
        columns["result"] = pd.Categorical.from_codes(codes, pd.Index(["win", "draw", "loss"]))
    if HOME in table.index:
        columns["neutral"] = np.bincount(team[home] // 2, minlength=len(table)) == 0
    return pd.DataFrame(columns | _stakes(record, slice(None)))


def _participants(record: Record, team: Indices, player: Flags, home: Flags) -> pd.DataFrame:
    table, own = record.table, team[player]
    event = owners_of(table.event_start)[own]
    columns = {"event": event + 1, **_times(record, event)}
    columns["competitor"] = _names(record, table.competitor[player])
    if len(own) > len(table.result) or (table.weight[player] != 1).any():
        columns["team"] = own - table.event_start[event] + 1
    if table.scored.any():
        columns["score"] = np.where(table.scored[event], table.result[own], np.nan)
    if table.has_both.any():
        columns["rank"] = np.where(table.scored[event], table.rank[own], table.result[own]) + 1
    elif not table.scored.any():
        columns["rank"] = table.result[own].astype(np.int64) + 1
    if (table.weight[player] != 1).any():
        columns["weight"] = table.weight[player]
    if HOME in table.index:
        columns["home"] = np.isin(own, team[home])
    columns |= _stakes(record, event)
    for name, cells in _effect_columns(record, team, player).items():
        if name in columns:
            raise InvalidParameter(
                f"The effects' column {name!r} has the name of a column of results. Rename it."
            )
        columns[name] = cells
    return pd.DataFrame(columns)


def _effect_columns(record: Record, team: Indices, player: Flags) -> dict[str, np.ndarray]:
    """Put a competitor's effect in its row, and a team's effects in its first rows."""
    table = record.table
    count, index = len(table.keys), {str(key): i for i, key in enumerate(table.keys)}
    owner, name, value = np.full(count, -1), np.full(count, "", object), np.full(count, None)
    for number in np.flatnonzero(record.settings.effect):
        if parts := split_effect_key(str(table.keys[number])):
            owner[number] = -1 if parts[0] is None else index[parts[0]]
            name[number], value[number] = parts[1:]
    seats = team[player].astype(np.int64) * count + table.competitor[player]
    order, columns = np.argsort(seats), {}
    for column in sorted(set(name) - {""}):
        chosen = (name == column)[table.competitor]
        effects, teams = table.competitor[chosen], team[chosen].astype(np.int64)
        shared, cells = owner[effects] < 0, np.full(len(seats), None)
        rows = team[player].searchsorted(teams[shared])
        cells[rows + _seat_numbers(teams[shared], len(table.result))] = value[effects[shared]]
        rows = order[seats[order].searchsorted((teams * count + owner[effects])[~shared])]
        cells[rows] = value[effects[~shared]]
        columns[column] = cells
    leads = np.diff(team[player], prepend=-1) > 0
    for key in covariates_of(record):
        values = np.bincount(team, table.weight * (table.competitor == table.index[key]))
        columns[str(key)] = np.where(leads, values[team[player]], 0)
    return columns
