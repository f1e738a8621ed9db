"""The rows of each layout, turned into flat arrays of events."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.model.arrays import Flags, Floats, Indices, starts_of
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import MAX_TEAMS
from ttt_pp.model.words import flag
from ttt_pp.tables import cells
from ttt_pp.tables.columns import Column, sorted_keys
from ttt_pp.tables.options import Log, Options
from ttt_pp.tables.seats import Roster
from ttt_pp.tables.sheet import Sheet


class Events(NamedTuple):
    """Arguments of an `EventTable`, how many of its keys are players, and each event's row.

    ``teams`` has the teams of each row, shape ``(rows, sides)``.
    """

    arrays: dict[str, Any]
    players: int
    rows: Indices
    teams: Indices


@dataclass(frozen=True)
class Context:
    """What the layouts need besides a sheet. With ``as_text``, numbers as names become text."""

    options: Options
    log: Log
    as_text: bool

    @property
    def scored(self) -> bool:
        """Whether margins are observed."""
        return self.options.outcome in ("scores", "both")

    @property
    def both(self) -> bool:
        """Whether ranks are observed beside the margins."""
        return self.options.outcome == "both"

    def roster(self, columns: list[Column]) -> Roster:
        """Return the keys that the columns name."""
        return Roster(columns, self.options.member_separator, self.as_text)


def two_sided(sheet: Sheet, time: Floats, outcomes: Floats, context: Context) -> Events:
    """Make an event of each row."""
    roles = ("winner", "loser") if sheet.roles.layout == "winners" else ("first", "second")
    columns = [sheet.all(role) for role in roles]
    roster = context.roster(columns[0] + columns[1])
    players = [roster.side(side) for side in columns]
    for side, seats in zip(columns, players, strict=True):
        if (empty := (seats < 0).all(axis=1)).any():
            side[0].refuse(empty, "names nobody. Fill it in, or remove the row.")
    _refuse_repeats(roster, columns[0] + columns[1], np.hstack(players))
    if "opponent" in columns[1][0].name.casefold() and _mirrored(time, *players):
        context.log.warnings.append(
            "Each row has a twin at the same time with the sides swapped, and both count. If the "
            "file lists each game from both sides, keep one row of the two."
        )
    if context.options.home_advantage and sheet.roles.turned:
        context.log.warnings.append(
            f"Home advantage goes to the first side, which is {columns[0][0].name!r}. If that is "
            f"wrong, swap {flag('first_column')} and {flag('second_column')}."
        )
    for name, places in sheet.roles.effects.items():
        if len(places) == 1 and sheet.roles.layout == "winners":
            raise InvalidParameter(
                f"{sheet.source}: {flag('effect')} cannot tell whose effect {name!r} is. Give the "
                f"columns winner_{name} and loser_{name}, or use {flag('competitor_effect')}."
            )
        if len(places) == 1:
            context.log.notes.append(f"The effects of {name!r} go to the first side.")
    sides = [_with_effects(sheet, roster, players[side], side, context) for side in (0, 1)]
    seats = np.hstack(sides).ravel()
    sizes = np.column_stack([(side >= 0).sum(axis=1, dtype=np.int32) for side in sides])
    arrays = {
        "keys": tuple(roster.index),
        "time": time,
        "event_start": np.arange(0, 2 * len(time) + 1, 2, dtype=np.int32),
        "result": outcomes[:, :2].ravel(),
        "team_start": starts_of(sizes.ravel()),
        "competitor": seats[seats >= 0],
    }
    if context.both:
        arrays |= {"rank": outcomes[:, 2:].ravel(), "scored": ~np.isnan(outcomes[:, 2])}
    return Events(
        arrays, roster.players, sheet.rows, np.arange(2 * len(time), dtype=np.int32).reshape(-1, 2)
    )


def _mirrored(time: Floats, first: Indices, second: Indices) -> bool:
    """Whether swapping the sides of every row gives the same rows again."""
    ours, theirs = first.max(axis=1), second.max(axis=1)
    one, two = np.lexsort((theirs, ours, time)), np.lexsort((ours, theirs, time))
    return bool(len(time) and (ours[one] == theirs[two]).all() and (theirs[one] == ours[two]).all())


def _refuse_repeats(roster: Roster, columns: list[Column], seats: Indices) -> None:
    ordered = np.sort(seats, axis=1) if seats.shape[1] > 2 else seats
    twice = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)
    if twice.any():
        row, seat = divmod(int(twice.argmax()), twice.shape[1])
        holders = [c for c in columns if ordered[row, seat] in roster.side([c])[row]]
        holders[-1].refuse(
            twice.any(axis=1), "plays twice in this row. Tell namesakes apart, or remove the row."
        )


def _with_effects(
    sheet: Sheet, roster: Roster, players: Indices, side: int, context: Context
) -> Indices:
    parts = [players]
    if context.options.home_advantage:
        parts.append(roster.home(_at_home(sheet, side)))
    for name, places in sheet.roles.effects.items():
        if side < len(places):
            parts.append(roster.effect(name, sheet.columns[places[side]]))
    for name, places in sheet.roles.competitor_effects.items():
        column = sheet.columns[places[side % len(places)]]
        parts.append(roster.competitor_effect(name, column, players))
    return np.hstack(parts) if len(parts) > 1 else players


def _at_home(sheet: Sheet, side: int) -> Flags:
    if sheet.roles.layout == "sides":
        home = np.full(len(sheet.rows), side == 0)
    elif "home" in sheet:
        home = (cells.flags(sheet["home"]) != bool(side)) & ~sheet["home"].blank
    else:
        raise InvalidParameter(
            f"{sheet.source} does not say who is at home, which {flag('home_advantage')} needs. "
            f"Name a column of true and false with {flag('home_column')}."
        )
    return home & ~cells.flags(sheet["neutral"]) if "neutral" in sheet else home


def event_numbers(sheet: Sheet, time: Floats) -> Indices:
    """Number each row's event, in order of first mention. An event has one name and one time."""
    names = [_sorted_codes(column) for column in sheet.all("event")]
    # An event's rows usually stand together, so only the first of each such run is sorted.
    begins = np.ones(len(time), bool)
    begins[1:] = np.any([values[1:] != values[:-1] for values in (time, *names)], axis=0)
    runs = np.flatnonzero(begins)
    number = np.unique(time[runs], return_inverse=True)[1]
    for codes in names:
        number = _paired(number, codes[runs])
    first = np.unique(number, return_index=True)[1]
    by_mention = np.argsort(np.argsort(first)).astype(np.int32)
    return np.repeat(by_mention[number], np.diff(runs, append=len(time)))


def _sorted_codes(column: Column) -> Indices:
    """Return codes that are equal where the texts are, and -1 for an empty cell."""
    texts = column.texts()
    index = {text: code for code, text in enumerate(sorted_keys(texts))} | {"": -1}
    return np.array([index[text] for text in texts], np.int32)[column.codes]


def _paired(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    """Number the distinct pairs, in sorted order."""
    pairs = major.astype(np.int64) * (int(minor.max(initial=0)) + 2) + minor + 1
    return np.unique(pairs, return_inverse=True)[1]


def team_numbers(sheet: Sheet, event: Indices) -> np.ndarray:
    """Number each row's team across all events. A row with no team plays alone."""
    alone = np.arange(len(event))
    if "team" not in sheet:
        return alone
    named = _sorted_codes(sheet["team"])
    return _paired(event, np.where(named >= 0, named + len(event), alone))


def participants(sheet: Sheet, time: Floats, outcomes: Floats, context: Context) -> Events:
    """Gather rows into teams and events.

    Teams are listed by name, so that the order of the rows changes nothing, among ties either.
    """
    column = sheet["competitor"]
    roster = context.roster([column])
    players = roster.side([column])
    if (empty := players[:, 0] < 0).any():
        column.refuse(empty, "names nobody. Fill it in, or remove the row.")
    event = event_numbers(sheet, time)
    _refuse_second_seats(sheet, event, players)
    team, lead = _teams_by_name(team_numbers(sheet, event), event, players[:, 0])
    _refuse_split_teams(sheet, "score" if "score" in sheet else "rank", outcomes[:, 0], lead[team])
    sizes = np.bincount(event[lead])
    if (crowded := sizes[event] > MAX_TEAMS).any():
        column.refuse(
            crowded,
            f"is in an event of over {MAX_TEAMS:,} teams. Check {flag('event_column')}.",
        )
    seats = _with_effects(sheet, roster, players, 0, context)
    # An effect that several members bring to a team sits on it once.
    seated = seats >= 0
    codes = (team[:, None].astype(np.int64) * len(roster.index) + seats)[seated]
    distinct = codes[lead] if len(codes) == len(lead) else np.sort(codes)
    distinct, weights = distinct[np.diff(distinct, prepend=-1) > 0], np.array(1.0)
    if "weight" in sheet:
        weights = np.ones(seats.shape)
        weights[:, : players.shape[1]] = _weights(sheet)[:, None]
        weights = weights[seated][np.unique(codes, return_index=True)[1]]
    event_start = starts_of(sizes)
    arrays = {
        "keys": tuple(roster.index),
        "time": time[lead][event_start[:-1]],
        "event_start": event_start,
        "result": outcomes[lead, 0],
        "team_start": starts_of(np.bincount(distinct // len(roster.index))),
        "competitor": distinct % len(roster.index),
        "weight": weights,
    }
    if context.both:
        ranks = _ranks_beside_scores(sheet, outcomes, event, sizes[event] > 2)
        _refuse_split_teams(sheet, "rank", np.nan_to_num(ranks), lead[team])
        arrays |= {"rank": ranks[lead], "scored": ~np.isnan(outcomes[lead[event_start[:-1]], 1])}
    rows = sheet.rows[np.unique(event, return_index=True)[1]]
    return Events(arrays, roster.players, rows, team[:, None])


def _teams_by_name(team: np.ndarray, event: Indices, player: Indices) -> tuple[Indices, Indices]:
    """Renumber rows' teams by event and first player, and return that player's row for each."""
    count = int(player.max(initial=0)) + 1
    captain = np.full(team.max(initial=0) + 1, count, player.dtype)
    np.minimum.at(captain, team, player)
    lead = np.flatnonzero(player == captain[team])
    lead = lead[np.argsort(event[lead].astype(np.int64) * count + player[lead])]
    number = np.empty(len(captain), np.int32)
    number[team[lead]] = np.arange(len(lead))
    return number[team], lead


def _ranks_beside_scores(sheet: Sheet, outcomes: Floats, event: Indices, in_field: Flags) -> Floats:
    """Return 1 in the rows of a scored pair's loser and 0 in its others. Elsewhere NaN."""
    scores, ranks = outcomes.T
    for role, absent in (("score", np.isnan(ranks)), ("rank", np.isinf(ranks))):
        refuse_split_events(sheet[role], absent, event, f"Give a {role} in all its rows, or none.")
    if (crowded := in_field & np.isfinite(ranks)).any():
        sheet["rank"].refuse(
            crowded,
            "stands beside a score among three or more teams, but only two can have both. Empty "
            f"one of the two, or set {flag('outcome')} to 'ranks' or 'scores'.",
        )
    ranks = np.where(np.isinf(ranks), -scores, ranks)
    best = np.full(len(event), np.inf)
    np.fmin.at(best, event, ranks)
    return np.where(in_field | np.isnan(ranks), np.nan, ranks > best[event])


def refuse_split_events(column: Column, values: np.ndarray, event: Indices, remedy: str) -> None:
    """Refuse a row whose value is not that of its event's first row."""
    first = np.unique(event, return_index=True)[1][event]
    if (differs := values != values[first]).any():
        row = column.rows[first[differs.argmax()]]
        column.refuse(differs, f"disagrees with row {row} of the same event. {remedy}")


def _refuse_second_seats(sheet: Sheet, event: Indices, players: Indices) -> None:
    rows, _ = np.nonzero(players >= 0)
    seats = event[rows].astype(np.int64) * (int(players.max(initial=0)) + 1) + players[players >= 0]
    if not np.diff(np.sort(seats)).all():
        first = np.unique(seats, return_index=True)[1]
        repeated = np.zeros(len(event), bool)
        repeated[np.delete(rows, first)] = True
        sheet["competitor"].refuse(
            repeated,
            "is in this event already. Remove the row, or name the columns that tell events "
            f"apart with {flag('event_column')}.",
        )


def _refuse_split_teams(sheet: Sheet, role: str, values: Floats, lead: np.ndarray) -> None:
    if (differs := values != values[lead]).any():
        sheet[role].refuse(
            differs,
            f"differs from that of a team-mate in {sheet['team'].name!r}. Give a team one result. "
            f"If its members compete alone, set {flag('team_column')} to ''.",
        )


def _weights(sheet: Sheet) -> Floats:
    weights = np.nan_to_num(cells.numbers(sheet["weight"], sheet.decimal), nan=1.0)
    if (weights < 0).any():
        sheet["weight"].refuse(weights < 0, "is negative. A weight is 0 or more.")
    return weights
