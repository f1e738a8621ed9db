"""Holds the columns that were guessed from their names against their values and each other."""

import dataclasses
import re

import numpy as np

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.words import flag
from ttt_pp.tables import cells
from ttt_pp.tables.columns import BadRows, Column
from ttt_pp.tables.layouts import Context, event_numbers
from ttt_pp.tables.outcomes import read_result
from ttt_pp.tables.roles import squeezed
from ttt_pp.tables.sheet import Sheet

_WALKOVER = r"w/o|wo|w\.o\.|walk.?over|def\.?|default(ed)?|forfeit(ed)?|awarded"
# A winner has the lower score in a few matches of a hundred, and fewer ranking points in a third.
_UPSETS = 0.15


def checked(sheet: Sheet, context: Context) -> Sheet:
    """Return a sheet whose guessed columns are those that their values bear out."""
    for check in (_time, _venue, _result, _scores, _weight):
        sheet = check(sheet, context)
    for column in sheet.witnesses("remark"):
        if (found := column.matches(_WALKOVER)).any():
            word = column.texts()[column.codes[found.argmax()]]
            context.log.notes.append(
                f"Walkovers: {column.tally(found)}. To leave them out, set {flag('where')} to "
                f"'{column.name}!={word}'."
            )
    return sheet


def _time(sheet: Sheet, context: Context) -> Sheet:
    if "time" in context.options.columns or "time" not in sheet:
        return sheet
    column = sheet["time"]
    if squeezed(column.name) in ("time", "t") and _is_duration(sheet, column):
        context.log.notes.append(f"{column.name!r} looks like a duration or an hour, not a date.")
        if sheet.roles.layout == "participants" and "event" not in sheet:
            column.refuse(~column.blank, f"names no event. Set {flag('event_column')}.")
        sheet = sheet.recast(time=sheet.roles.witnesses["time"][:1])
    if "time" not in sheet or not re.fullmatch(
        r"\w*day(num)?|week|month", squeezed(sheet["time"].name)
    ):
        return sheet
    # A small count beside a larger period that changes starts anew with each.
    count = cells.loose_numbers(sheet["time"])
    periods = {squeezed(c.name): c for c in sheet.witnesses("period") if c is not sheet["time"]}
    chosen = next((c for n, c in periods.items() if n in ("year", "season")), None)
    varying = [c for c in periods.values() if len(np.unique(c.codes[~c.blank])) > 1]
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


def _is_duration(sheet: Sheet, column: Column) -> bool:
    if 2 * column.matches(r"\+.*|\d+:\d\d[\d:.,]* ?([ap]m)?").sum() > (~column.blank).sum():
        return True
    if "event" not in sheet or not len(column.codes):
        return False
    # Finishing times part an event's rows into events of one.
    timed = event_numbers(dataclasses.replace(sheet, time=column.codes))
    rivals = np.bincount(timed)[timed][~column.blank] > 1
    return bool(2 * rivals.sum() < len(rivals) and event_numbers(sheet).max() < timed.max())


def _venue(sheet: Sheet, context: Context) -> Sheet:
    """Choose the column of venues, and spell out its N while all the rows are there to tell."""
    places = sheet.roles.witnesses.get("venue", [])
    for place in [] if "home" in sheet or "home" in context.options.columns else places:
        column = sheet.columns[place]
        known = column.matches("|".join([*cells.VENUES, *cells.YES_OR_NO, "n"]))
        lettered = column.matches("[b-g]").any() and not column.matches("h").any()
        if 2 * known.sum() > (~column.blank).sum() and not lettered:
            sheet = sheet.recast(home=[place])
            break
    if context.options.home_advantage:
        for role in filter(sheet.__contains__, ("home", "neutral")):
            spelt = cells.spelt_venues(sheet[role], role, role in context.options.columns)
            sheet = sheet.holding(role, spelt)
    return sheet


def _unread(sheet: Sheet, context: Context) -> int:
    """Count the rows whose result cannot be read."""
    try:
        read_result(sheet, context)
    except InvalidParameter as fault:
        return len(fault.rows if isinstance(fault, BadRows) else sheet.rows)
    return 0


def _result(sheet: Sheet, context: Context) -> Sheet:
    others = sheet.roles.witnesses.get("result", [])
    if "result" not in sheet or not others or not _unread(sheet, context):
        return sheet
    filled = [place for place in others if not sheet.columns[place].blank.all()]
    choices = [sheet, *(sheet.recast(result=[place]) for place in filled)]
    chosen = min(choices, key=lambda choice: _unread(choice, context))
    witnesses = sheet.roles.witnesses | {"result": sheet.roles.columns["result"]}
    return dataclasses.replace(chosen, roles=dataclasses.replace(chosen.roles, witnesses=witnesses))


def _scores(sheet: Sheet, context: Context) -> Sheet:
    """Replace points that do not follow the winner, and so are a ranking's, with sets or games."""
    others, winners = sheet.roles.witnesses.get("scores", []), sheet.roles.layout == "winners"
    instead = {"first_score": others[:1], "second_score": others[1:]}
    if "first_score" in context.options.columns or (winners and not context.scored):
        return sheet
    if "first_score" not in sheet or "second_score" not in sheet:
        return sheet.recast(**instead) if others and context.scored else sheet
    if not re.search("points|pts", squeezed(sheet["first_score"].name)):
        return sheet
    first, second = (cells.loose_numbers(sheet[role]) for role in instead)
    lead, results = np.ones(len(first)), sheet.roles.witnesses.get("result", [])
    if not winners:
        told = next(
            (s for p in results if not _unread(s := sheet.recast(result=[p]), context)), None
        )
        if told is None:
            return sheet
        lead = np.subtract(*read_result(told, context).T)
        instead |= {} if others else {"result": told.roles.columns["result"]}
    upset = lead * (first - second) < 0
    large = (first > 200).sum() > len(first) / 2 and bool(others)
    if not large and upset.sum() <= _UPSETS * len(upset):
        return sheet
    fault = "is more like ranking points than a score."
    remedy = f"Name the scores with {flag('first_score_column')} and {flag('second_score_column')}."
    if context.scored and not others:
        sheet["first_score"].refuse(upset, f"{fault} {remedy}")
    context.log.notes.append(f"{sheet['first_score'].name!r} {fault} {remedy}")
    return sheet.recast(**instead)


def _weight(sheet: Sheet, context: Context) -> Sheet:
    """Take a game's weight for its importance, unless it may be a boxer's."""
    if sheet.roles.layout == "participants" or "importance" in context.options.columns:
        return sheet
    if "weight" in sheet:
        return sheet.recast(importance=sheet.roles.columns["weight"], weight=[])
    for place in sheet.roles.witnesses.get("weight", []):
        column = sheet.columns[place]
        values = cells.loose_numbers(column)[~column.blank]
        if (values >= 0).all() and (values != 1).any():
            if squeezed(column.name) == "weight" and values.min() <= 1 and values.max() <= 20:
                context.log.notes.append(
                    f"To ignore the weights, set {flag('weight_column')} to ''."
                )
                return sheet.recast(importance=[place])
            context.log.notes.append(
                f"{column.name!r} is ignored. If it says how much each game counts, name it with "
                f"{flag('importance')}."
            )
    return sheet
