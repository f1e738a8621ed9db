"""Numbers as text, with no more digits than their standard errors support."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Iterable

_FIXED = re.compile(r"\.(\d+)([f%])")
# Beyond these decimals more than a format's own, an error is taken for rounding.
_ADDED_IN_TABLES, _ADDED_IN_PROSE = 2, 4


def is_error(error: float | None) -> bool:
    """Whether there is a standard error to show."""
    return error is not None and 0 < error < math.inf


def for_column(style: str, errors: Iterable[float | None]) -> str:
    """Return a format with up to two more decimals, if most errors would otherwise read as 0."""
    known = [error for error in errors if error is not None and is_error(error)]
    if not known or not (fixed := _FIXED.search(style)):
        return style
    needed = _first_decimal(statistics.median_low(known) * (100 if fixed[2] == "%" else 1))
    decimals = min(max(needed, int(fixed[1])), int(fixed[1]) + _ADDED_IN_TABLES)
    return _FIXED.sub(rf".{decimals}\2", style)


def for_prose(style: str, error: float | None) -> str:
    """Return a format that ends at the error's first digit, or at its second after a 1 or a 2."""
    if error is None or not is_error(error) or style.endswith("d"):
        return style.lstrip("+")
    percent, fixed = style.endswith("%"), _FIXED.search(style)
    error = float(f"{error * (100 if percent else 1):.2g}")
    decimals = _first_decimal(error) + (f"{error:e}"[0] in "12")
    most = int(fixed[1]) + _ADDED_IN_PROSE if fixed else 12
    return f"z,.{min(max(decimals, 0), most)}{'%' if percent else 'f'}"


def _first_decimal(value: float) -> int:
    return -math.floor(math.log10(value))


def number(value: float, style: str) -> str:
    """Format a number. Under a style of significant digits, a thousand has no exponent."""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if style.endswith("d"):
        return format(round(value), style)
    if style.endswith("g") and 1 <= abs(rounded := float(format(value, style))) < 1e7:
        return f"{rounded:,.10g}"
    return format(value, style)


def with_error(value: float, error: float | None, style: str) -> str:
    """Return ``value ± error``, or the value alone if it has none."""
    if error is None or not is_error(error):
        return number(value, style)
    return f"{number(value, style)} ± {number(error, style.lstrip('+z'))}"


def in_prose(value: float, error: float | None, style: str) -> str:
    """Return a number and its error as a sentence gives them, and as its macro does."""
    return with_error(value, error, for_prose(style, error))
