"""The rows of each layout, turned into flat arrays of events."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ttt_pp.model.arrays import Flags, Floats, Indices, starts_of
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import MAX_TEAMS
from ttt_pp.model.words import flag
from ttt_pp.tables import cells
from ttt_pp.tables.columns import Column
from ttt_pp.tables.options import STAKES
from ttt_pp.tables.seats import Roster
from ttt_pp.tables.sheet import Sheet, rows_with

_NOBODY = ("names nobody. Fill it in.", "with a name missing")


class Events(NamedTuple):
    """Arguments of an `EventTable`, how many of its keys are players, and each event's row.

    ``teams`` has the teams of each row, shape ``(rows, sides)``.
    """

    arrays: dict[str, Any]
    players: int
    rows: Indices
    teams: Indices


def two_sided(sheet: Sheet, outcomes: Floats) -> Events:
    """Make an event of each row."""
    time = sheet.time
    columns = [sheet.all(role) for role in sheet.roles.sides]
    roster = Roster(sheet, columns[0] + columns[1])
    players = [roster.side(side) for side in columns]
    for side, seats in zip(columns, players, strict=True):
        side[0].refuse((seats < 0).all(axis=1), *_NOBODY)
        for seat in range(1, seats.shape[1]):
            seats[(seats[:, :seat] == seats[:, [seat]]).any(axis=1), seat] = -1
    _refuse_repeats(roster, columns[0] + columns[1], np.hstack(players))
    unsure = len(time) and (sheet.roles.turned or sheet.roles.facing)
    if sheet.options.home_advantage and unsure and "home" not in sheet:
        sheet.log.warnings.append(
            f"Home advantage goes to the first side, which is {columns[0][0].name!r}. If that is "
            f"wrong, swap {flag('first_column')} and {flag('second_column')}, or name the venues "
            f"with {flag('home_column')}."
        )
    for name, own in sheet.named("effect").items():
        if len(own) == 1 and sheet.roles.layout == "winners":
            raise InvalidParameter(
                f"{sheet.source}: {flag('effect')} cannot tell whose effect {name!r} is. Give the "
                f"columns winner_{name} and loser_{name}, or use {flag('competitor_effect')}."
            )
        if len(own) == 1:
            sheet.log.notes.append(f"The effects of {name!r} go to the first side.")
    sides = [_with_effects(sheet, roster, players[side], side) for side in (0, 1)]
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
    arrays |= {name: _factors(sheet, name) for name in STAKES if name in sheet}
    if sheet.options.outcome == "both":
        arrays |= {"rank": outcomes[:, 2:].ravel(), "scored": ~np.isnan(outcomes[:, 2])}
    teams = np.arange(2 * len(time), dtype=np.int32).reshape(-1, 2)
    return Events(arrays, roster.players, sheet.rows, teams)


def _refuse_repeats(roster: Roster, columns: list[Column], seats: Indices) -> None:
    ordered = np.sort(seats, axis=1) if seats.shape[1] > 2 else seats
    twice = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)
    if twice.any():
        row, seat = divmod(int(twice.argmax()), twice.shape[1])
        holders = [c for c in columns if ordered[row, seat] in roster.side([c])[row]]
        fault = "plays twice in this row. Tell namesakes apart."
        holders[-1].refuse(twice.any(axis=1), fault, "with a name on both sides")


def _with_effects(sheet: Sheet, roster: Roster, players: Indices, side: int) -> Indices:
    parts = [players]
    if sheet.options.home_advantage:
        parts.append(roster.home(_at_home(sheet, side)))
    for name, own in sheet.named("effect").items():
        parts += [roster.effect(name, column) for column in own[side : side + 1]]
    for name, own in sheet.named("competitor_effect").items():
        parts.append(roster.competitor_effect(name, own[side % len(own)], players))
    return np.hstack(parts) if len(parts) > 1 else players


def _at_home(sheet: Sheet, side: int) -> Flags:
    said = {venue: np.zeros(len(sheet.rows), bool) for venue in ("home", "away", "neutral")}
    for column in sheet.all("home") + sheet.all("neutral"):
        column.refuse(
            ~column.matches("home|away|neutral|"),
            "is neither true nor false nor a venue, or could be either. Write Home, Away or "
            f"Neutral. Or say what a yes means with {flag('home_column')} or "
            f"{flag('neutral_column')}, where '' ignores the column.",
        )
        said |= {venue: rows | column.matches(venue) for venue, rows in said.items()}
    if sheet.roles.layout == "sides":
        said["home"] = ~said["away"]
    elif "home" not in sheet and not np.any(said["home"] | said["away"]):
        raise InvalidParameter(
            f"{sheet.source} does not say who is at home, which {flag('home_advantage')} needs. "
            f"Name a column of H, A and N, or of true and false, with {flag('home_column')}."
        )
    return said["away" if side else "home"] & ~said["neutral"]


def event_numbers(sheet: Sheet) -> Indices:
    """Number each row's event, in order of first mention. An event has one name and one time."""
    time = sheet.time
    names = [_text_codes(column) for column in sheet.all("event")]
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


def _text_codes(column: Column) -> Indices:
    """Return codes that are equal where the texts are, and -1 for an empty cell."""
    texts = column.values.cast(pa.string())
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pa.array([text or None for text in column.texts()], pa.string())
    return pc.fill_null(texts.dictionary_encode().indices, -1).to_numpy()[column.codes]


def _paired(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    """Number the distinct pairs, in sorted order."""
    pairs = major.astype(np.int64) * (int(minor.max(initial=0)) + 2) + minor + 1
    return np.unique(pairs, return_inverse=True)[1]


def team_numbers(sheet: Sheet, event: Indices) -> np.ndarray:
    """Number each row's team across all events. A row with no team plays alone."""
    alone = np.arange(len(event))
    if "team" not in sheet:
        return alone
    named = _text_codes(sheet["team"])
    return _paired(event, np.where(named >= 0, named + len(event), alone))


def participants(sheet: Sheet, outcomes: Floats) -> Events:
    """Gather rows into teams and events.

    Teams are listed by name, so that the order of the rows changes nothing, among ties either.
    """
    column = sheet["competitor"]
    roster = Roster(sheet, [column])
    players = roster.side([column])
    column.refuse((players < 0).all(axis=1), *_NOBODY)
    event = event_numbers(sheet)
    _refuse_second_seats(sheet, event, players)
    team, lead = _teams_by_name(team_numbers(sheet, event), event, players[:, 0])
    _refuse_split_teams(sheet, "score" if "score" in sheet else "rank", outcomes[:, 0], lead[team])
    sizes = np.bincount(event[lead])
    fault = f"is in an event of over {MAX_TEAMS:,} teams. Check {flag('event_column')}."
    column.refuse(sizes[event] > MAX_TEAMS, fault)
    seats = _with_effects(sheet, roster, players, 0)
    # An effect that several members bring to a team sits on it once.
    seated = seats >= 0
    codes = (team[:, None].astype(np.int64) * len(roster.index) + seats)[seated]
    distinct = codes[lead] if len(codes) == len(lead) else np.sort(codes)
    distinct, weights = distinct[np.diff(distinct, prepend=-1) > 0], np.array(1.0)
    if "weight" in sheet:
        weights = np.ones(seats.shape)
        weights[:, : players.shape[1]] = _factors(sheet, "weight")[:, None]
        weights = weights[seated][np.unique(codes, return_index=True)[1]]
    event_start = starts_of(sizes)
    arrays = {
        "keys": tuple(roster.index),
        "time": sheet.time[lead][event_start[:-1]],
        "event_start": event_start,
        "result": outcomes[lead, 0],
        "team_start": starts_of(np.bincount(distinct // len(roster.index))),
        "competitor": distinct % len(roster.index),
        "weight": weights,
    }
    if sheet.options.outcome == "both":
        ranks = _ranks_beside_scores(sheet, outcomes, event, sizes[event] > 2)
        _refuse_split_teams(sheet, "rank", np.nan_to_num(ranks), lead[team])
        arrays |= {"rank": ranks[lead], "scored": ~np.isnan(outcomes[lead[event_start[:-1]], 1])}
    first = np.unique(event, return_index=True)[1]
    for name in filter(sheet.__contains__, STAKES):
        values = _factors(sheet, name)
        _refuse_split_events(sheet[name], values, event, f"Give all its rows one {name}.")
        arrays[name] = values[first]
    return Events(arrays, roster.players, sheet.rows[first], team[:, None])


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
        _refuse_split_events(sheet[role], absent, event, f"Give a {role} in all its rows, or none.")
    sheet["rank"].refuse(
        in_field & np.isfinite(ranks),
        "stands beside a score among three or more teams, but only two can have both. Empty "
        f"one of the two, or set {flag('outcome')} to 'ranks' or 'scores'.",
    )
    ranks = np.where(np.isinf(ranks), -scores, ranks)
    best = np.full(len(event), np.inf)
    np.fmin.at(best, event, ranks)
    return np.where(in_field | np.isnan(ranks), np.nan, ranks > best[event])


def _refuse_split_events(column: Column, values: np.ndarray, event: Indices, remedy: str) -> None:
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
            "is in this event already. Name the columns that tell events apart with "
            f"{flag('event_column')}.",
            "with a name that is in its event already",
        )


def _refuse_split_teams(sheet: Sheet, role: str, values: Floats, lead: np.ndarray) -> None:
    if (differs := values != values[lead]).any():
        sheet[role].refuse(
            differs,
            f"differs from that of a team-mate in {sheet['team'].name!r}. Give a team one result. "
            f"If its members compete alone, set {flag('team_column')} to ''.",
        )


def _factors(sheet: Sheet, role: str) -> Floats:
    """Return each row's weight, importance or noise, which is 1 unless the row says otherwise."""
    column, values = sheet[role], np.ones(len(sheet.rows))
    if role in sheet.options.levels:
        for value, number in sheet.options.levels[role].items():
            values[rows_with(column, [value])] = number
        return values
    levels = f"give the column's values numbers with {flag(role)}, as in '{column.name}:VALUE=0.5'"
    remedy = f"Mend it, or {levels if role in STAKES else 'empty it for 1'}."
    values = np.nan_to_num(cells.numbers(column, sheet.decimal, remedy), nan=1.0)
    broken, need = (values <= 0, "above 0") if role == "noise" else (values < 0, "0 or more")
    fault = "is negative. A weight is" if role == "weight" else f"is no {role}, which must be"
    column.refuse(broken, f"{fault} {need}. Mend it, or empty it for 1.")
    return values
