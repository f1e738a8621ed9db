"""Tables that hold many results in a row, unfolded to a row for each: wide ones, and counts."""

import dataclasses
import re

import numpy as np
import pyarrow as pa

from ttt_pp.model.words import flag
from ttt_pp.tables import cells
from ttt_pp.tables.columns import Column
from ttt_pp.tables.roles import NoLayout, squeezed
from ttt_pp.tables.sheet import Sheet
from ttt_pp.tables.vocabulary import POINTS

MAX_COUNTED_GAMES = 20_000_000


def lengthened(sheet: Sheet) -> Sheet:
    """Return a row for each filled cell of the items, which are the columns of numbers.

    Unless the options say that the table is wide, each row must be a ranking of three or more.
    """
    values = {column: cells.loose_numbers(column) for column in sheet.all("item")}
    items = [c for c, v in values.items() if 2 * (~np.isnan(v) | c.missing).sum() > len(v)]
    grid = np.array([values[column] for column in items])
    ranks = 3 <= len(items) >= len(values) - 1 and not ((grid < 0) | (grid > len(items))).any()
    if not (len(items) > 1 if sheet.options.wide else ranks and (grid == 1).any(axis=0).all()):
        raise NoLayout(f"{sheet.source} needs a column of numbers for each item, to be wide.")
    if not sheet.options.wide:
        sheet.log.warnings.append(
            f"Each column of numbers is taken for an item's ranks, where 1 is best. To settle it, "
            f"set {flag('wide')} to 'ranks' or 'scores'."
        )
    row, item = np.nonzero(~np.array([column.blank for column in items]).T)
    starts = np.cumsum([0] + [len(column.values) for column in items])
    texts = pa.concat_arrays([column.values.cast("string") for column in items])
    codes = np.array([column.codes for column in items])[item, row] + starts[item]
    sheet = sheet.recast(item=[])
    sheet = dataclasses.replace(sheet, columns={p: sheet.columns[p] for p in sheet.roles.used})
    sheet = sheet.take(row)
    outcome = "score" if sheet.options.wide == "scores" else "rank"
    for role, name, filled in (
        ("event", "each row", pa.array(sheet.rows)),
        ("competitor", "the header", pa.array([column.name for column in items]).take(item)),
        (outcome, "the items' cells", texts.take(codes)),
    ):
        column = Column.of(sheet.source, name, pa.chunked_array([filled]), sheet.rows)
        sheet = sheet.holding(role, column)
    return sheet


def holds_counts(sheet: Sheet) -> bool:
    """Whether the two sides' scores are numbers of games won."""
    if sheet.options.outcome or "first" not in sheet or "first_score" not in sheet:
        return sheet.options.outcome == "wins"
    # In winner_score or winner_sets, the word names the side and not what is counted.
    side = re.sub("(name|id)$", "", squeezed(sheet["first"].name))
    name = squeezed(sheet["first_score"].name).removeprefix(side)
    return bool(re.search(rf"wins(?!core)|^win(?!.*({POINTS}))|w[io]n$", name))


def one_game_a_row(sheet: Sheet) -> Sheet:
    """Repeat each row for each win, draw and loss that it counts."""
    columns = [sheet.need(role) for role in ("first_score", "second_score")]
    columns += sheet.witnesses("draws")[:1]
    counts = np.column_stack([cells.numbers(column, sheet.decimal) for column in columns])
    unplayed, counts = np.isnan(np.fmax.reduce(counts, axis=1)), np.nan_to_num(counts)
    many = counts.sum(axis=1).cumsum() > MAX_COUNTED_GAMES
    for column, count in zip(columns, counts.T, strict=True):
        column.refuse(
            (count < 0) | (count % 1 > 0) | many,
            f"is no count of games, or takes their total past {MAX_COUNTED_GAMES:,}. Set "
            f"{flag('outcome')} to 'ranks', or {flag('score_likelihood')} to binomial.",
        )
    counts[unplayed, 0] = 1
    games = np.repeat(np.arange(counts.size), counts.astype(int).ravel())
    row, kind = np.divmod(games, len(columns))
    sheet = sheet.take(row)
    for side, role in enumerate(("first_score", "second_score")):
        won = np.where(unplayed[row], np.nan, kind == side)
        sheet = sheet.holding(role, sheet[role].holding(won))
    return dataclasses.replace(sheet, roles=dataclasses.replace(sheet.roles, witnesses={}))
