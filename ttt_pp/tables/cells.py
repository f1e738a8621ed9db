"""Numbers, ranks, yes-or-no cells and results, as people spell them."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ttt_pp.model.arrays import Flags, Floats
from ttt_pp.model.words import flag
from ttt_pp.tables.columns import Column

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "?", "tbd", "tba", "\\n")
_YES = ("true", "t", "yes", "y", "1", "1.0", "1,0", "x", "wahr", "vrai", "verdadero", "ja", "oui")
_NO = ("false", "f", "no", "n", "0", "0.0", "0,0", "falsch", "faux", "falso", "nein", "non")
_SPACES = r"[ '’\x{a0}\x{202f}\x{2009}]"
_ASCII = str.maketrans("０１２３４５６７８９．，－−", "0123456789.,--")
_POINTS = r"(\d+(?:[.,]\d+)?|½|1/2)"
_SCORELINE = re.compile(rf"{_POINTS}\s*[-–—:]\s*{_POINTS}")
_WORDS = {
    1.0: ("h", "home", "home win", "w", "win", "won", "white", "first"),
    0.5: ("d", "draw", "drawn", "drew", "tie", "tied", "t", "x", "=", "½", "1/2", "0.5", "0,5"),
    0.0: ("a", "away", "away win", "l", "loss", "lose", "lost", "black", "second"),
}
SHARES = {word: share for share, words in _WORDS.items() for word in words}
SIDE_WORDS = ("h", "home", "home win", "white", "a", "away", "away win", "black")
"""The results that name a side by what it is, and not by where it stands."""


def mask(array: pa.Array) -> Flags:
    """Return Arrow's flags as NumPy's, with null as false."""
    return pc.fill_null(array, False).to_numpy(zero_copy_only=False)


def is_missing(texts: pa.Array) -> Flags:
    """Return which texts stand for no value, in a column that does not hold names."""
    return mask(pc.is_in(pc.utf8_lower(pc.fill_null(texts, "")), pa.array(MISSING)))


def parse_numbers(texts: pa.Array, decimal: str) -> Floats:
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


def distinct_numbers(column: Column, decimal: str | None, texts: pa.Array) -> Floats:
    """Read a column's distinct ``texts`` with one decimal mark for all. NaN where that fails."""
    if decimal in (".", ","):
        return parse_numbers(texts, decimal)
    point, comma = parse_numbers(texts, "."), parse_numbers(texts, ",")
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
    values, missing = _numbers(column, decimal)
    column.refuse_values(~np.isfinite(values) & ~missing, f"is not a number. {remedy}")
    return values[column.codes]


def ranks(column: Column, decimal: str | None, unranked: str | None) -> Floats:
    """Return each row's rank, from such as ``3``, ``3rd`` and ``T3``. NaN where there is none."""
    values, missing = _numbers(column, decimal, r"(?i)^[t=#p]-?(\d)|(\d)(?:st|nd|rd|th|=)$")
    other = ~np.isfinite(values)
    if unranked is None:
        column.refuse_values(
            other & ~missing,
            f"is not a rank. Mend it, or set {flag('unranked')} to 'last' or 'skip'.",
        )
    last = values[~other].max(initial=0) + 1 if unranked == "last" else np.nan
    return np.where(other & ~missing, last, values)[column.codes]


def _numbers(column: Column, decimal: str | None, dress: str = "") -> tuple[Floats, Flags]:
    kind = column.values.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        values = column.values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return values, np.isnan(values)
    texts = column.values if column.is_text else pa.array(column.texts(), pa.string())
    bare = pc.replace_substring_regex(texts, dress, r"\1\2") if dress else texts
    return distinct_numbers(column, decimal, bare), is_missing(texts)


def flags(column: Column) -> Flags:
    """Return each row's yes or no. An empty cell is no."""
    words = [text.casefold() for text in column.texts()]
    column.refuse_values(
        [word not in (*_YES, *_NO, *MISSING) for word in words],
        "is neither true nor false. Write TRUE or FALSE, yes or no, 1 or 0.",
    )
    return np.array([word in _YES for word in words], bool)[column.codes]


def scorelines(column: Column) -> Floats:
    """Return both sides' scores from cells like ``2-1``, shape ``(rows, 2)``. Else NaN."""
    found = [_SCORELINE.fullmatch(text) for text in column.texts()]
    pairs = [[_points(m[1]), _points(m[2])] if m else [np.nan, np.nan] for m in found]
    return np.array(pairs).reshape(-1, 2)[column.codes]


def _points(text: str) -> float:
    return 0.5 if text in ("½", "1/2") else float(text.replace(",", "."))


def shares(column: Column, *, names_a_side: bool) -> Floats:
    """Return the first side's share of the win, 1, ½ or 0, from a word or code. NaN if unplayed.

    A column that ``names_a_side`` takes no 0, which could mean the first side or its loss.
    """
    words = [re.sub(r"^(-?\d)[.,]0+$", r"\1", text.casefold()) for text in column.texts()]
    codes: dict[str, Any] = {"1": 1.0, "2": 0.0}
    if not names_a_side and "2" not in words:
        codes = {"1": 1.0, "0": 0.5, "-1": 0.0} if "-1" in words else {"1": 1.0, "0": 0.0}
    known = SHARES | codes | dict.fromkeys((*MISSING, "*"), np.nan)
    if "h" not in words:
        del known["a"]  # Without an H beside it, A may be side A as well as the away side.
    column.refuse_values(
        [word not in known for word in words],
        "is not a result. Write the winner's name as it stands in the row, 'draw', a score such "
        "as 2-1, or one set of codes: H/D/A, W/D/L, 1/X/2 or 1/0.5/0.",
    )
    return np.array([known[word] for word in words])[column.codes]
