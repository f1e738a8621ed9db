"""Pieces of messages."""

from collections.abc import Iterable
from typing import Any


def counted(count: int, noun: str) -> str:
    """Return ``1 row`` or ``2,000 rows``."""
    ending = "" if count == 1 else "es" if noun.endswith(("ch", "s")) else "s"
    if count != 1 and noun.endswith(("ry", "ty")):
        noun, ending = noun[:-1], "ies"
    return f"{count:,} {noun}{ending}"


def flag(name: str) -> str:
    """Name an option for users of the command and of the library."""
    return f"--{name.replace('_', '-')} ({name}=)"


def quoted(values: Iterable[Any], most: int = 12) -> str:
    """List the first few values for a message."""
    shown = [repr(value[:60] if isinstance(value, str) else value) for value in values]
    return ", ".join(shown[:most]) + (", …" if len(shown) > most else "")
