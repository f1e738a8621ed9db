"""A column of any source, as its distinct values and a code for each row.

Every parser works on the distinct values, so nothing loops over rows.
"""

from __future__ import annotations

import dataclasses
import datetime as dt
import unicodedata
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ttt_pp.model.arrays import Flags, Indices
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.words import counted, quoted

MAX_ROWS = 100_000_000
MAX_COLUMNS = 16_384
MAX_LINES_ABOVE_HEADER = 100

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "?", "tbd", "tba", "\\n")
_SPACES = str.maketrans("\xa0\u2007\u2009\u202f\u3000", " " * 5)
_PADDING = "".join(c for c in map(chr, range(0x3001)) if c.isspace()) + "\0\u200b\ufeff"


class BadRows(InvalidParameter):
    """Some ``rows`` have a fault, the ``reason``, and the others can be read without them."""

    rows: Indices
    reason: str


@dataclass(frozen=True, eq=False)
class Column:
    """One column.

    Attributes
    ----------
    source, name : str
    values : pyarrow.Array
        The distinct values, each used by some row. An empty cell is null.
    codes, rows : ndarray, shape (rows,)
        Each row's index into ``values``, and its number as the user sees it.
    """

    source: str
    name: str
    values: pa.Array
    codes: Indices
    rows: Indices

    @classmethod
    def of(cls, source: str, name: str, cells: pa.ChunkedArray, rows: Indices) -> Column:
        """Encode cells, without the spaces around their text."""
        if pa.types.is_null(cells.type):
            cells = cells.cast(pa.string())
        encoded = pc.dictionary_encode(cells).combine_chunks()
        values = encoded.dictionary
        codes = pc.fill_null(encoded.indices.cast(pa.int32()), len(values)).to_numpy()
        if pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), None, values)
        elif pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
            values.validate(full=True)  # Parquet and JSON may hold text that is not UTF-8.
            values = pc.utf8_trim(values, _PADDING)
            values = pc.if_else(pc.equal(values, ""), None, values).cast(pa.string())
        values = pa.concat_arrays([values, pa.nulls(1, values.type)])
        return cls(source, name, values, codes, rows).take(slice(None))

    def take(self, chosen: Any) -> Column:
        """Return the chosen rows. Values that only other rows held are never parsed."""
        codes = self.codes[chosen]
        used = np.zeros(len(self.values), bool)
        used[codes] = True
        if not used[:-1].all():
            codes = (np.cumsum(used, dtype=np.int32) - 1)[codes]
        values = self.values.filter(used)
        return dataclasses.replace(self, values=values, codes=codes, rows=self.rows[chosen])

    def holding(self, values: Any, name: str = "") -> Column:
        """Return this column with another value in each row, and perhaps another name."""
        return self.of(self.source, name or self.name, pa.chunked_array([values]), self.rows)

    @property
    def is_text(self) -> bool:
        """Whether the values are text, rather than numbers or times that came typed."""
        return bool(pa.types.is_string(self.values.type))

    @property
    def blank(self) -> Flags:
        """Which rows are empty."""
        return mask(self.values.is_null())[self.codes]

    @property
    def absent(self) -> Flags:
        """Which distinct values are empty, or a marker such as NA, where they are no names."""
        if not self.is_text:
            return mask(self.values.is_null())
        return mask(pc.is_in(pc.utf8_lower(pc.fill_null(self.values, "")), pa.array(MISSING)))

    @property
    def missing(self) -> Flags:
        """Which rows hold a value that is `absent`."""
        return self.absent[self.codes]

    def matches(self, pattern: str) -> Flags:
        """Return the rows whose whole text matches, in any case."""
        found = pc.match_substring_regex(self.values.cast(pa.string()), f"(?i)^(?:{pattern})$")
        return mask(found)[self.codes]

    def tally(self, marked: Flags) -> str:
        """Count the marked rows for a message, with some of their values."""
        texts = map(text_of, self.values.take(np.unique(self.codes[marked])[:5]).to_pylist())
        return (
            f"{counted(int(marked.sum()), 'row')} (from row {self.rows[marked.argmax()]}) with "
            f"{quoted(texts, 4)} in {self.name!r}"
        )

    def texts(self) -> list[str]:
        """Return the distinct values as text, empty for an empty cell."""
        if self.is_text and pc.all(pc.string_is_ascii(self.values)).as_py():
            return pc.fill_null(self.values, "").to_numpy(zero_copy_only=False).tolist()
        return [text_of(value) for value in self.values.to_pylist()]

    def each(self, function: Callable[[str], Any], dtype: type = bool) -> np.ndarray:
        """Return a function of each row's text."""
        return np.array([function(text) for text in self.texts()], dtype)[self.codes]

    def keys(self) -> list[Hashable | None]:
        """Return the distinct values as competitors' keys: text, or whole numbers if typed so."""
        kind, values = self.values.type, self.values.to_pylist()
        numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind)
        if numeric and all(value is None or value % 1 == 0 for value in values):
            return [None if value is None else int(value) for value in values]
        return [text_of(value) or None for value in values]

    def refuse_values(self, broken: Any, fault: str, skip: str = "") -> None:
        """Like `refuse`, with a mark for each distinct value."""
        self.refuse(np.asarray(broken, bool)[self.codes], fault, skip)

    def refuse(self, broken: Any, fault: str, skip: str = "") -> None:
        """Raise for the first marked row, if any, naming the file, row, column and value.

        ``skip`` says what the rows are, if the others can be read without them.
        """
        if not broken.any():
            return
        first, others = int(broken.argmax()), int(broken.sum()) - 1
        text = text_of(self.values[self.codes[first]].as_py())
        more = f" ({counted(others, 'more row')} like it.)" if others else ""
        error = (BadRows if skip else InvalidParameter)(
            f"{self.source}, row {self.rows[first]}, column {self.name!r}: "
            f"{repr(text[:80]) if text else 'the empty cell'} {fault}{more}"
        )
        vars(error).update(rows=self.rows[broken], reason=skip)
        raise error


def mask(array: pa.Array) -> Flags:
    """Return Arrow's flags as NumPy's, with null as false."""
    return pc.fill_null(array, False).to_numpy(zero_copy_only=False)


def text_of(value: Any) -> str:
    """Spell a cell as a clean CSV file would."""
    if isinstance(value, str):
        return value if value.isascii() else unicodedata.normalize("NFC", value).translate(_SPACES)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, dt.date):
        return value.isoformat()
    return "" if value is None else str(value)


def typed_array(series: Any) -> pa.Array | None:
    """Return a pandas column as Arrow's, or None if no one type keeps all its values."""
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        return None
    coded = series.dtype == "category"
    values, kind = (series.cat.categories, array.type.value_type) if coded else (series, array.type)
    # Arrow bends objects to the first one's type: a datetime loses its hours after a date, a
    # number becomes a date, and True a number.
    pliable = pa.types.is_temporal(kind) or pa.types.is_floating(kind)
    mixed = pliable and values.dtype == object and _is_mixed(values.dropna().to_numpy())
    return None if mixed else array


def _is_mixed(values: Any) -> bool:
    types = set(map(type, values))
    if all(issubclass(kind, dt.datetime) for kind in types):
        return len({value.tzinfo is None for value in values}) > 1
    numbers = all(issubclass(kind, int | float | np.number) for kind in types)
    return len(types) > 1 and (bool in types or not numbers)


def check_size(source: str, *, rows: int = 0, columns: int = 0) -> None:
    """Refuse a table past the limits."""
    for size, limit, noun in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if size > limit:
            raise InvalidParameter(
                f"{source} has more than {limit:,} {noun}, the most that is read. "
                f"Save the {noun} that you need to a file of their own."
            )
