"""Holds the columns that were guessed from their names against their values and each other."""

import dataclasses
import re

import numpy as np

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.words import flag
from ttt_pp.tables import cells
from ttt_pp.tables.columns import BadRows, Column
from ttt_pp.tables.layouts import event_numbers
from ttt_pp.tables.outcomes import named_sides, read_result, stated_winners
from ttt_pp.tables.places import losses
from ttt_pp.tables.roles import squeezed
from ttt_pp.tables.sheet import Sheet

_WALKOVER = r"w/o|wo|w\.o\.|walk.?over|def\.?|default(ed)?|forfeit(ed)?|awarded"
_COUNTS = r"\w*day(num)?|week|month"
# A winner has the lower score in a few matches of a hundred, and fewer ranking points in a third.
_UPSETS = 0.15


def checked(sheet: Sheet, several: bool) -> Sheet:
    """Return a sheet whose guessed columns are those that their values bear out.

    ``several`` says that the sheet is one of several sources.
    """
    sheet = _time(sheet, several)
    outcome = (_result, _scores, _draws, _weight) if sheet.roles.sides else (_won,)
    for check in (_venue, *outcome):
        sheet = check(sheet)
    for column in sheet.witnesses("remark"):
        if (found := column.matches(_WALKOVER)).any():
            word = column.texts()[column.codes[found.argmax()]]
            sheet.log.notes.append(
                f"Walkovers: {column.tally(found)}. To leave them out, set {flag('where')} to "
                f"'{column.name}!={word}'."
            )
    return sheet


def _time(sheet: Sheet, several: bool) -> Sheet:
    if "time" in sheet.options.columns or "time" not in sheet:
        return sheet
    column = sheet["time"]
    if squeezed(column.name) in ("time", "t") and _is_duration(sheet, column):
        sheet.log.notes.append(f"{column.name!r} looks like a duration or an hour, not a date.")
        sheet = sheet.recast(time=sheet.roles.witnesses.get("time", [])[:1])
    if "time" not in sheet or not re.fullmatch(_COUNTS, squeezed(sheet["time"].name)):
        return sheet
    # A small count beside a larger period that changes starts anew with each.
    count = cells.loose_numbers(sheet["time"])
    periods = {squeezed(c.name): c for c in sheet.witnesses("period") if c is not sheet["time"]}
    chosen = next((c for n, c in periods.items() if n in ("year", "season")), None)
    varying = [c for c in periods.values() if several or len(c.values.drop_null()) > 1]
    if not varying or not 0 < np.nanmax(count, initial=0) <= 366:
        return sheet
    parts = [periods.get("year"), periods["month"]] if "month" in periods else [chosen]
    if None in parts or ("week" in periods and count.max() <= 7):
        sheet["time"].refuse(
            ~np.isnan(count),
            f"may count from the start of each {varying[0].name!r}. Name the columns that make a "
            f"time, or this one if it runs on, with {flag('time_column')}.",
        )
    header = list(sheet.roles.header)
    return sheet.recast(time=[header.index(c.name) for c in [*parts, sheet["time"]] if c])


def _events(sheet: Sheet) -> np.ndarray:
    """Number the events before their times are read."""
    time = sheet["time"].codes.astype(float) if "time" in sheet else sheet.time
    return event_numbers(dataclasses.replace(sheet, time=time))


def _is_duration(sheet: Sheet, column: Column) -> bool:
    if 2 * column.matches(r"\+.*|\d+:\d\d[\d:.,]* ?([ap]m)?").sum() > (~column.blank).sum():
        return True
    if "event" not in sheet or not len(column.codes):
        return False
    # Finishing times part an event's rows into events of one.
    timed = _events(sheet)
    rivals = np.bincount(timed)[timed][~column.blank] > 1
    return bool(2 * rivals.sum() < len(rivals) and event_numbers(sheet).max() < timed.max())


def _venue(sheet: Sheet) -> Sheet:
    """Choose the column of venues, and spell out its N while all the rows are there to tell."""
    named = sheet.options.columns
    for place in [] if "home" in named else sheet.roles.witnesses.get("venue", []):
        column = _with_hosts(sheet, sheet.columns[place])
        # A column with no name, or a ground's name or letter, says nothing.
        words = cells.YES_OR_NO if re.match("(?i)(?!unnamed).", column.name) else ()
        known = column.matches("|".join([*cells.VENUES, *words, "[nv]"]))
        lettered = column.matches("[b-g]").any() and not column.matches("h").any()
        if 2 * known.sum() > (~column.blank).sum() and not lettered:
            sheet = sheet.recast(home=[place])
            break
    for role in filter(sheet.__contains__, ("home", "neutral")):
        column = _with_hosts(sheet, sheet[role])
        sheet = sheet.holding(role, cells.spelt_venues(column, role, role in named))
    return sheet


def _with_hosts(sheet: Sheet, column: Column) -> Column:
    """Return a column that names the side at home, wherever one is, as the first side's venue."""
    hosts, nobody = named_sides(sheet, column), column.missing | column.matches("n|neutral")
    if column.matches(r"[ha]|-?\d").all() or not (hosts.any(axis=1) ^ nobody).all() or nobody.all():
        return column
    return column.holding(np.select(list(hosts.T), ["home", "away"], "neutral"))


def _unread(sheet: Sheet) -> int:
    """Count the rows whose result cannot be read."""
    try:
        read_result(sheet)
    except InvalidParameter as fault:
        return len(fault.rows if isinstance(fault, BadRows) else sheet.rows)
    return 0


def _result(sheet: Sheet) -> Sheet:
    others = sheet.roles.witnesses.get("result", [])
    if "result" not in sheet or not others or not _unread(sheet):
        return sheet
    filled = [place for place in others if not sheet.columns[place].blank.all()]
    choices = [sheet, *(sheet.recast(result=[place]) for place in filled)]
    chosen = min(choices, key=_unread)
    places = sheet.roles.columns["result"] + others
    chosen.roles.witnesses["result"] = [p for p in places if [p] != chosen.roles.columns["result"]]
    return chosen


def _scores(sheet: Sheet) -> Sheet:
    """Replace points that do not follow the winner, such as a ranking's, with what does."""
    others, winners = sheet.roles.witnesses["scores"], "winner" in sheet
    instead = {"first_score": others[:1], "second_score": others[1:]}
    columns = [sheet[role] for role in instead if role in sheet]
    if sheet.options.columns.keys() & {"first_score", "result"}:
        return sheet
    if len(columns) < 2 and ((others and sheet.options.scored) or "result" not in sheet):
        return sheet.recast(**instead) if sheet.options.scored else sheet
    column = columns[0] if len(columns) == 2 else sheet["result"]
    points = cells.scorelines(column).T if len(columns) < 2 else map(cells.loose_numbers, columns)
    (first, second), stated = points, np.array([[True, False]])
    if not winners:
        places = sheet.roles.columns.get("result", []) + sheet.roles.witnesses.get("result", [])
        told = {place: stated_winners(sheet, sheet.columns[place]) for place in places}
        place = max(told, key=lambda place: told[place].sum(), default=-1)
        stated = told.get(place, np.zeros((1, 2), bool))
        if not sheet.options.scored:
            instead = {"first_score": [], "second_score": [], "result": [place]}
    lead = (stated[:, 0] * 1 - stated[:, 1]) * np.nan_to_num(first - second)
    ranking = re.search("points|pts", squeezed(column.name))
    large = ranking and others and (first > 200).sum() > len(first) / 2 and lead.any()
    may_differ = winners or sheet.options.outcome == "both"
    least = 0 if ranking or len(columns) < 2 else np.inf if may_differ else 1
    if not large and (lead < 0).sum() <= max(least, _UPSETS * np.count_nonzero(lead)):
        return sheet
    fault = "does not follow the winner, as ranking points do not. Name the scores with "
    fault += f"{flag('first_score_column')} and {flag('second_score_column')}."
    if sheet.options.scored and not others:
        column.refuse(lead < 0, fault)
    sheet.log.notes.append(f"{column.name!r} {fault}")
    return sheet.recast(**instead)


def _draws(sheet: Sheet) -> Sheet:
    """Take equal scores for a draw, where the winner's heading says that it may be one."""
    columns = sheet.all("first_score") + sheet.all("second_score")
    if "draw" in sheet or [squeezed(c.name) for c in sheet.all("winner")] != ["winnertie"]:
        return sheet
    level = np.equal(*map(cells.loose_numbers, columns)) if len(columns) == 2 else np.array(False)
    return sheet.holding("draw", columns[0].holding(level)) if level.any() else sheet


def _won(sheet: Sheet) -> Sheet:
    """Go by a column of won and lost where a rank or score belies it, as a seeding would."""
    role = next((role for role in ("score", "rank") if role in sheet), None)
    if role is None or role in sheet.options.columns or sheet.options.scored:
        return sheet
    for place in sheet.roles.columns.get("won", []) + sheet.roles.witnesses.get("won", []):
        lost = losses(sheet.columns[place])
        if np.isinf(lost).any() or not {0, 1} <= set(np.unique(lost)):
            continue
        values = cells.loose_numbers(sheet[role]) * (1 if role == "rank" else -1)
        event = _events(sheet)
        winners, losers = np.full((2, event.max() + 1), np.nan)
        np.fmax.at(winners, event[lost == 0], values[lost == 0])
        np.fmin.at(losers, event[lost == 1], values[lost == 1])
        fault = f"{sheet[role].name!r} does not follow {sheet.columns[place].name!r}"
        if np.mean(odd := winners >= losers) > _UPSETS or not sheet[role].matches(r".*\d.*").any():
            sheet.log.notes.append(f"{fault}. To read it, name it with {flag(f'{role}_column')}.")
            return sheet.recast(rank=[], score=[], won=[place])
        if odd.any():
            sheet.log.warnings.append(
                f"In {sheet.tally(odd[event])} {fault}, and decides. See {flag('won_column')}."
            )
    return sheet


def _weight(sheet: Sheet) -> Sheet:
    """Take a game's weight for its importance, unless it may be a boxer's."""
    if "importance" in sheet.options.columns:
        return sheet
    if "weight" in sheet:
        return sheet.recast(importance=sheet.roles.columns["weight"], weight=[])
    for place in sheet.roles.witnesses.get("weight", []):
        column, log = sheet.columns[place], sheet.log
        values, name = cells.loose_numbers(column)[~column.blank], squeezed(column.name)
        if not ((values >= 0).all() and (values != 1).any()):
            continue
        if name == "weight" and values.min() <= 1 and values.max() <= 20:
            log.notes.append(f"To ignore the weights, set {flag('weight_column')} to ''.")
            return sheet.recast(importance=[place])
        (log.notes if name in ("weight", "importance", "n") else log.warnings).append(
            f"{column.name!r} is ignored. If it says how often each row counts, name it with "
            f"{flag('importance')}."
        )
    return sheet
