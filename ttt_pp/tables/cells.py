"""Numbers, ranks, yes-or-no cells and results, as people spell them."""

import dataclasses
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ttt_pp.model.arrays import Flags, Floats
from ttt_pp.model.words import flag
from ttt_pp.tables.columns import MISSING, Column, mask

_YES = ("true", "t", "yes", "y", "1", "1.0", "1,0", "x", "wahr", "vrai", "verdadero", "ja", "oui")
_NO = ("false", "f", "no", "n", "0", "0.0", "0,0", "falsch", "faux", "falso", "nein", "non")
YES_OR_NO = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)
_VENUES = {
    "home": ("h", "home", "host", "vs", "vs."),
    "away": ("a", "away", "@", "at", "road", "visitor"),
    "neutral": ("neutral", "neutral site", "neutral venue", "neutral ground"),
}
VENUES = {word: venue for venue, words in _VENUES.items() for word in words}
_SPACES = r"[ '’\x{a0}\x{202f}\x{2009}]"
_ASCII = str.maketrans("０１２３４５６７８９．，－−", "0123456789.,--")
_POINTS = r"(\d+(?:[.,]\d+)?|½|1/2)"
_ASIDE = r"\s*(?:\([^()]*\)|\d?OT|aet)?\s*"
_SCORELINE = re.compile(rf"(?i)([WLDT]?),?{_ASIDE}{_POINTS}\s*[-–—:]\s*{_POINTS}{_ASIDE}")
DRAWS = r"(tie|draw)\W*(\(.*\)|both.*|by .*)?|both.?(bad|good)|neither|drawn|tied|stalemate"
_WORDS = {
    1.0: ("h", "home", "home win", "w", "win", "won", "white", "first", "left"),
    0.5: ("d", "draw", "drawn", "drew", "tie", "tied", "t", "x", "=", "½", "1/2", "0.5", "0,5"),
    0.0: ("a", "away", "away win", "l", "loss", "lose", "lost", "black", "second", "right"),
}
SHARES = {word: share for share, words in _WORDS.items() for word in words}
SIDE_WORDS = "h|home|home win|white|left|a|away|away win|black|right"
"""The results that name a side by what it is, and not by where it stands."""


def _parsed(texts: pa.Array, decimal: str) -> Floats:
    """Read texts with one decimal mark and the other between thousands. NaN where that fails."""
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = rf"(\d+|[1-9]\d{{0,2}}(({group}|{_SPACES})\d{{3}})+)"
    pattern = rf"^[-+]?({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d{{1,3}})?$"
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pa.array([t and t.translate(_ASCII) for t in texts.to_pylist()], pa.string())
    texts = pc.if_else(pc.match_substring_regex(texts, pattern), texts, None)
    texts = pc.replace_substring_regex(texts, rf"{group}|{_SPACES}|^\+", "")
    texts = pc.replace_substring(texts, ",", ".")
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)


def distinct_numbers(column: Column, decimal: str | None) -> Floats:
    """Read a column's distinct values with one decimal mark for all. NaN where that fails."""
    if pa.types.is_integer(column.values.type) or pa.types.is_floating(column.values.type):
        return column.values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    texts = column.values if column.is_text else pa.array(column.texts(), pa.string())
    if decimal in (".", ","):
        return _parsed(texts, decimal)
    point, comma = _parsed(texts, "."), _parsed(texts, ",")
    lead = int(np.isnan(comma).sum() - np.isnan(point).sum())
    if lead:
        return point if lead > 0 else comma
    doubtful = (point != comma) & ~np.isnan(point) & ~np.isnan(comma)
    if decimal == "usual":
        doubtful &= mask(pc.match_substring(texts, ","))
    column.refuse_values(
        doubtful, f"could hold decimals or thousands. Name the decimal mark with {flag('decimal')}."
    )
    return point


def numbers(column: Column, decimal: str | None, remedy: str = "Mend or empty it.") -> Floats:
    """Return each row's number, NaN where there is none.

    ``decimal`` is the mark, or "usual" where a lone point is taken for one, or None.
    """
    values = distinct_numbers(column, decimal)
    broken = ~np.isfinite(values) & ~column.absent
    column.refuse_values(broken, f"is not a number. {remedy}", "with a word for a number")
    return values[column.codes]


def loose_numbers(column: Column) -> Floats:
    """Return each row's number under either decimal mark, or NaN. It refuses nothing."""
    texts = column.values.cast("string")
    return np.fmin(*(_parsed(texts, mark) for mark in ".,"))[column.codes]


def flags(column: Column) -> Flags:
    """Return each row's yes or no. An empty cell is no."""
    fault = "is neither true nor false. Write TRUE or FALSE, yes or no, 1 or 0."
    column.refuse(column.each(lambda text: text.casefold() not in (*YES_OR_NO, *MISSING)), fault)
    return column.each(lambda text: text.casefold() in _YES)


def spelt_venues(column: Column, role: str, named: bool) -> Column:
    """Return a "home" or "neutral" column as home, away and neutral. Other words stay."""
    words, name = [text.casefold() for text in column.texts()], column.name.casefold()
    is_away = role == "home" and bool(re.fullmatch(r"(is.?)?away", name))
    is_place = bool(re.search("venue|loc|site|ground|away|where|^h.?a", name))
    is_place &= "neutral" not in name and not is_away
    answers, known = set(words) & YES_OR_NO.keys() - {"n"}, VENUES | dict.fromkeys(MISSING, "")
    known |= {"": "home"} if "@" in words else {"v": "away", "r": "away"} if "h" in words else {}
    if set(words) & VENUES.keys() or (is_place and not answers):
        known["n"] = "neutral"
    elif role == "neutral" or (answers and (named or not is_place)):
        said = ("away", "home") if role == "home" else ("", "neutral")
        known |= {word: said[yes != is_away] for word, yes in YES_OR_NO.items()}
    spelt = [known.get(word, text) for word, text in zip(words, column.texts(), strict=True)]
    return dataclasses.replace(column, values=pa.array(spelt, pa.string()))


def scorelines(column: Column) -> Floats:
    """Return both sides' scores from cells like ``2-1``, shape ``(rows, 2)``. Else NaN."""
    return column.each(_line, float).reshape(-1, 2)


def _line(cell: str) -> list[float]:
    """Return a score from the first side. After W or L, the winner's may stand first."""
    if not (found := _SCORELINE.fullmatch(cell)):
        return [np.nan] * 2
    verdict, *texts = found.groups()
    pair = [0.5 if text in ("½", "1/2") else float(text.replace(",", ".")) for text in texts]
    if verdict and (pair[0] == pair[1]) != (verdict in "DTdt"):
        return [np.nan] * 2
    return sorted(pair, reverse=verdict in "Ww") if verdict else pair


def shares(column: Column) -> Floats:
    """Return the first side's share of the win, 1, ½ or 0, from a word or code. NaN if unplayed.

    A column named for the winner takes no 0, which could mean the first side or its loss.
    """
    words = [re.sub(r"^(-?\d)[.,]0+$", r"\1", text.casefold()) for text in column.texts()]
    words = ["draw" if re.fullmatch(DRAWS, word) else word for word in words]
    codes = {"1": 1.0, "2": 0.0}
    if "winner" not in column.name.casefold() and "2" not in words:
        codes = {"1": 1.0, "0": 0.5, "-1": 0.0} if "-1" in words else {"1": 1.0, "0": 0.0}
        codes |= {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
    known = SHARES | codes | dict.fromkeys((*MISSING, "*", "no result", "abandoned"), np.nan)
    if "h" not in words:
        del known["a"]  # With neither H nor B beside it, A may be side A or the away side.
        known |= {"a": 1.0, "b": 0.0} if "b" in words else {}
    column.refuse_values(
        [word not in known for word in words],
        "is not a result. Write the winner's name as it stands in the row, 'draw', a score such "
        "as 2-1, or one set of codes: H/D/A, W/D/L, 1/X/2 or 1/0.5/0. Or name another column "
        f"with {flag('result_column')}.",
        "with no known result",
    )
    return np.array([known[word] for word in words])[column.codes]
