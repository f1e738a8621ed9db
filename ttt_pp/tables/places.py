"""Participants' places as they are printed, and those who have none in a finished event."""

import re

import numpy as np

from ttt_pp.model.arrays import Floats
from ttt_pp.model.words import flag
from ttt_pp.tables import cells
from ttt_pp.tables.columns import Column
from ttt_pp.tables.layouts import event_numbers
from ttt_pp.tables.sheet import Sheet

_PLACE = re.compile(
    r"(?i)(?!.*(?<![a-z])(d[inqs]|ret|lap|nc|wd|out))"
    r"(?:(?:t|=|#|p|no\.|joint|tied?|eq\.?|\()[- ]?)?(\d+)(?:\w{0,2} ?(?:[-–/]|of) ?\d+\w{0,2}|\D*)"
)
_UNRANKED = f"set {flag('unranked')} to 'last' or 'skip'."


def placed(sheet: Sheet) -> Sheet:
    """Return participants with numbers for results, and the unranked put last or left out."""
    options, log, both = sheet.options, sheet.log, sheet.options.outcome == "both"
    role = "rank" if both else next(r for r in ("score", "rank", "won") if r in sheet)
    column, rule = sheet.need(role), "last" if role == "won" else options.unranked
    if role == "score" and (options.scored or not rule):
        rule, values = None, cells.numbers(column, sheet.decimal)
    else:
        values = losses(column) if role == "won" else _places(sheet, role)
    if role == "won" or not np.isfinite(values).any():
        column.refuse(
            np.isinf(values),
            f"is no result. Name a column of places with {flag('rank_column')}, of scores with "
            f"{flag('score_column')}, or of won and lost with {flag('won_column')}.",
        )
    if role == "rank" and role not in options.columns and not (values[values < 1] != -1).any():
        values[values == -1] = 0
    unranked = np.isinf(values)
    if not both and (np.isnan(values).any() or (values == 0).any()):
        event = event_numbers(sheet)
        unranked |= np.isnan(values) & (np.bincount(event, np.isfinite(values)) > 0)[event]
        if role == "rank" and _is_zero_unranked(sheet, values, event):
            unranked |= values == 0
    if rule == "last" and unranked.any():
        log.notes.append(f"Put last: {column.tally(unranked)}.")
        sign = -1 if role == "score" else 1
        values[unranked] = sign * (np.nanmax(sign * values[~unranked], initial=0) + 1)
    values[np.isinf(values)] = np.nan
    sheet = sheet.holding("rank" if role == "won" else role, column.holding(values))
    if rule == "last" or both:
        return sheet
    advice = "" if rule or options.scored else f" To rate them or say so, {_UNRANKED}"
    return sheet.without(unranked, f"with no {role} in a finished event", advice)


def _places(sheet: Sheet, role: str) -> Floats:
    """Return each row's number: NaN for none, and infinite for a word such as DNF."""
    column, log = sheet[role], sheet.log
    values = cells.distinct_numbers(column, sheet.decimal)
    if not (worded := ~np.isfinite(values) & ~column.absent).any():
        return values[column.codes]
    texts, values = np.array(column.texts(), object)[worded], values.copy()
    found = [role == "rank" and _PLACE.fullmatch(text) for text in texts]
    values[worded] = [float(match[2]) if match else np.inf for match in found]
    if (printed := worded & np.isfinite(values)).any():
        log.notes.append(f"Read as the place in them: {column.tally(printed[column.codes])}.")
    if sheet.options.unranked is None and np.isfinite(values).any():
        column.refuse_values(np.isinf(values), f"is not a rank. Mend it, or {_UNRANKED}")
    worded[worded] = [text[0].isdigit() for text in texts]
    if (doubtful := worded & np.isinf(values)).any():
        log.warnings.append(
            f"Unranked, though they start with a number: {column.tally(doubtful[column.codes])}. "
            "If those are results, write the number alone."
        )
    return values[column.codes]


def losses(column: Column) -> Floats:
    """Return 0 for a winner, 1 for a loser and ½ for a draw. Infinite for any other word."""
    words = [text.casefold() for text in column.texts()]
    verdicts = {w: s for w, s in cells.SHARES.items() if not re.fullmatch(cells.SIDE_WORDS, w)}
    known = {} if {*words} <= {*cells.YES_OR_NO, *cells.MISSING} else verdicts
    known = cells.YES_OR_NO | known | dict.fromkeys(cells.MISSING, np.nan)
    return 1 - np.array([known.get(word, -np.inf) for word in words], float)[column.codes]


def _is_zero_unranked(sheet: Sheet, ranks: Floats, event: np.ndarray) -> bool:
    """Whether many events count from 1: they have no 0, or more 0s than 1s, or are a ballot."""
    zero = ranks == 0
    if sheet.options.zero_rank or not zero.any():
        return sheet.options.zero_rank == "unranked"
    zeros, ones = np.bincount(event, zero), np.bincount(event, ranks == 1)
    crowded = (zeros > ones) & ("team" not in sheet)
    from_one = (ones > 0) & ((zeros == 0) | crowded | sheet.roles.wide)
    unranked = bool(4 * from_one.sum() >= len(from_one))
    if from_one.any():
        sheet.log.warnings.append(
            f"In {sheet.tally(zero)} the place is 0 or less, which is taken "
            f"{'for not ranked' if unranked else 'to beat 1'}. To settle it, set "
            f"{flag('zero_rank')} to 'first' or 'unranked'."
        )
    return unranked
