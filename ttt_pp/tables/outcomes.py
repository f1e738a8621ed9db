"""Each row's ranks or scores, from whichever columns hold them."""

import re

import numpy as np

from ttt_pp.model.arrays import Flags, Floats
from ttt_pp.model.words import flag
from ttt_pp.tables import cells
from ttt_pp.tables.columns import Column
from ttt_pp.tables.roles import squeezed
from ttt_pp.tables.sheet import Sheet

_DRAWN = "|".join([cells.DRAWS, *(word for word, share in cells.SHARES.items() if share == 0.5)])


def read_outcomes(sheet: Sheet) -> Floats:
    """Return each row's ranks or scores, shape ``(rows, sides)``. NaN where it has no result.

    Where both are read, as many columns follow, with the ranks that stand beside scores. These are
    NaN in a row of ranks alone, and infinite for a participant whose score decides.
    """
    layout, scored = sheet.roles.layout, sheet.options.scored
    if sheet.options.outcome == "both":
        scores, ranks = _both(sheet)
        alone = np.isnan(scores)
        return np.hstack([np.where(alone, ranks, scores), np.where(alone, np.nan, ranks)])
    if layout == "participants":
        if scored or "score" in sheet:
            return sheet.numbers("score") * (1 if scored else -1)
        return sheet.numbers("rank")
    if layout == "winners" and not scored:
        return _winners(sheet)
    by_result = "result" in sheet and not ("first_score" in sheet and "second_score" in sheet)
    scores = read_result(sheet) if by_result else _scores(sheet)
    _check_named_winners(sheet, scores)
    return scores if scored else _ranked(scores)


def _ranked(scores: Floats) -> Floats:
    return np.where(np.isnan(scores), np.nan, scores < scores[:, ::-1])


def _both(sheet: Sheet) -> tuple[Floats, Floats]:
    """Return the scores and the ranks. Where a row names no winner, its scores decide."""
    if sheet.roles.layout == "participants":
        scores, ranks = np.hsplit(sheet.numbers("score", "rank"), 2)
        return scores, np.where(np.isnan(ranks) & ~np.isnan(scores), np.inf, ranks)
    scores = _scores(sheet)
    ranks = _winners(sheet) if "winner" in sheet else _ranked(read_result(sheet))
    return scores, np.where(np.isnan(ranks), _ranked(scores), ranks)


def _winners(sheet: Sheet) -> Floats:
    ranks = np.zeros((len(sheet.rows), 2))
    ranks[:, 1] = ~cells.flags(sheet["draw"]) if "draw" in sheet else 1
    names = sheet.all("winner") + sheet.all("loser")
    ranks[np.all([column.blank for column in names], axis=0)] = np.nan
    signs = {}
    if "first_score" in sheet and "second_score" in sheet and sheet.options.outcome != "both":
        won, lost = (cells.loose_numbers(sheet[role]) for role in ("first_score", "second_score"))
        signs["the scores are equal"] = won == lost
    for column in sheet.witnesses("result"):
        points = cells.scorelines(column)
        drawn = column.matches(_DRAWN)
        signs[f"{column.name!r} shows a draw"] = drawn | (points[:, 0] == points[:, 1])
    for sign, level in signs.items():
        if (level := level & (ranks[:, 1] == 1)).any():
            sheet.log.warnings.append(
                f"In {sheet.tally(level)} {sign}, and the named winner wins. If those are draws, "
                f"name the sides with {flag('first_column')} and {flag('second_column')}."
            )
    return ranks


def _check_named_winners(sheet: Sheet, scores: Floats) -> None:
    """Warn where the scores, which are what is read, do not favour a winner that the row names."""
    ahead, played = scores > scores[:, ::-1], ~np.isnan(scores[:, 0])
    if sheet.roles.layout == "winners":
        if (behind := ahead[:, 1]).any():
            sheet.log.warnings.append(
                f"In {sheet.tally(behind)} the winner has the lower score, and so loses. Mend "
                f"the scores, read ranks, or set {flag('outcome')} to 'both'."
            )
        return
    for column in sheet.witnesses("result"):
        if (odd := (stated_winners(sheet, column) & ~ahead).any(axis=1) & played).any():
            sheet.log.warnings.append(
                f"In {sheet.tally(odd)} {column.name!r} names a side that does not have the higher "
                f"score, and the scores decide. To go by {column.name!r}, name it with "
                f"{flag('result_column')}. To observe it and the scores, set {flag('outcome')} to "
                "'both'."
            )


def stated_winners(sheet: Sheet, column: Column) -> Flags:
    """Return the side that each cell calls the winner beyond doubt, shape ``(rows, 2)``."""
    coded, stated = column.matches("|".join([r"\d+", *cells.SHARES])), named_sides(sheet, column)
    strays = coded & ~stated.any(axis=1) & ~column.matches(_DRAWN)
    if strays.any() or column.matches("[12had]").all():
        stated[coded] = False  # A is the away side here, even where a side is called A.
    for side, (role, words) in enumerate((("first", "w|win|won"), ("second", "l|loss|lose|lost"))):
        stated[:, side] |= _spelt_as(column, sheet[role].name)
        stated[:, side] |= sheet.roles.facing & column.matches(words)
    return stated


def _scores(sheet: Sheet) -> Floats:
    scores = sheet.numbers(*(roles := ("first_score", "second_score")))
    lone = np.isnan(scores) & ~np.isnan(scores[:, ::-1])
    fault = "is no score, but the other side has one. Give both or neither."
    for side, role in enumerate(roles):
        sheet[role].refuse(lone[:, side], fault, "with one score of two")
    return scores


def read_result(sheet: Sheet) -> Floats:
    """Return both sides' scores, or their shares of the win, from one column."""
    column = sheet.need("result")
    scores = cells.scorelines(column)
    rest = np.isnan(scores[:, 0])
    _refuse_unclear_order(sheet, ~rest & (scores[:, 0] != scores[:, 1]))
    if sheet.options.outcome == "scores":
        fault = f"is not a score such as 2-1. Mend it, or set {flag('outcome')} to 'ranks'."
        column.refuse(rest & ~column.missing, fault, "with no score")
        return scores
    named = _named_winners(sheet, column)
    unnamed = ~named.any(axis=1)
    for side, role in enumerate(("first", "second")):
        named[:, side] |= unnamed & _spelt_as(column, sheet[role].name)
    by_name = named.any(axis=1)
    scores[by_name] = named[by_name]
    rest &= ~by_name
    share = cells.shares(column.take(rest))
    scores[rest] = np.column_stack([share, 1 - share])
    by_word = rest & column.matches(cells.SIDE_WORDS)
    _refuse_unclear_order(sheet, rest & ~by_word & (np.abs(scores[:, 0] - 0.5) > 0))
    if sheet.roles.turned:
        scores[by_word] = scores[by_word, ::-1]
    for other in sheet.witnesses("result") + sheet.witnesses("remark"):
        scores[column.blank & other.matches(cells.DRAWS)] = 0.5
    return scores


def _spelt_as(column: Column, heading: str) -> Flags:
    """Return the rows that hold a side's heading, such as ``model_a``, or Red for RedFighter."""
    name = squeezed(heading).replace("rfighter", "red").replace("bfighter", "blue")
    names = {name, re.sub("(?<=.)(name|id|fighter)$", "", name)}
    return column.each(lambda text: squeezed(text) in names)


def _refuse_unclear_order(sheet: Sheet, one_sided: Flags) -> None:
    """Refuse results such as 3-0 where the side that usually comes first stands on the right."""
    first, second, places = sheet["first"].name, sheet["second"].name, sheet.roles.columns
    customary = "white" in squeezed(first) or sheet.roles.facing
    settled = customary or "first" in sheet.options.columns
    if places["first"] > places["second"] and not settled:
        sheet["result"].refuse(
            one_sided,
            f"could be told from the side of {first!r} or of {second!r}. Name that side with "
            f"{flag('first_column')}, and the other with {flag('second_column')}.",
        )


def named_sides(sheet: Sheet, column: Column) -> Flags:
    """Return the sides that have a member spelled as the cell is, shape ``(rows, 2)``."""
    codes = {text: code for code, text in enumerate(column.texts()) if text}
    canonical = column.each(lambda text: codes.get(text, -2), int)
    named = np.zeros((len(canonical), 2), bool)
    for side, role in enumerate(sheet.roles.sides):
        for member in sheet.all(role):
            named[:, side] |= member.each(lambda text: codes.get(text, -1), int) == canonical
    return named


def _named_winners(sheet: Sheet, column: Column) -> Flags:
    """Return the side that each result names, shape ``(rows, 2)``. A name may look like a code."""
    named = named_sides(sheet, column)
    share = column.each(lambda text: cells.SHARES.get(text.casefold(), np.nan), float)
    by_name, coded = named.any(axis=1), column.each(str.isdigit) | ~np.isnan(share)
    doubtful = coded & ~by_name & (share != 0.5)
    if not ((by_name & coded).any() and doubtful.any()):
        return named
    if np.isnan(share[by_name]).any():
        column.refuse(
            doubtful,
            "is neither side's name, but other cells like it are. Write the winner's name in all "
            "rows, or H, D and A.",
        )
    return np.zeros_like(named)
