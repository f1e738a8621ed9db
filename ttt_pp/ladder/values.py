"""Checks of the names and numbers that an organiser supplies."""

from collections.abc import Iterable, Mapping, Set
from typing import Annotated

from pydantic import Field

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.schemas import Between, checked, must_be

LARGEST_INTEGER = 2**63 - 1  # SQLite's
LONGEST_NAME = 100
MOST_SEATS = 100

Slug = Annotated[
    str,
    Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"),
    must_be("1 to 64 ASCII letters, digits, '.', '_' or '-', starting with a letter or digit"),
]


def slug(value: object, what: str) -> str:
    """Check a name that appears in URLs."""
    return checked(Slug, value, what)


def name(value: object, what: str) -> str:
    """Check free text. Its first character keeps it from being read as a formula or an option."""
    if not (
        isinstance(value, str)
        and len(value) <= LONGEST_NAME
        and value[:1].isalnum()
        and value.isprintable()
        and not value.endswith(" ")
    ):
        raise InvalidParameter(
            f"{what} is {value!r:.120}: use 1 to {LONGEST_NAME} printable characters, "
            "starting with a letter or digit and with no space at the end."
        )
    return value


def integer(value: object, what: str, low: int = 0, high: int = LARGEST_INTEGER) -> int:
    """Check a whole number in ``[low, high]``."""
    return checked(Annotated[int, Between(low, high)], value, what)


def number(value: object, what: str, low: float, high: float) -> float:
    """Check a real number in ``[low, high]``, which NaN never is."""
    return checked(Annotated[float, Between(low, high)], value, what)


def flag(value: object, what: str) -> bool:
    """Check a truth value, since the text "false" would pass for true."""
    return checked(bool, value, what)


def ordered(value: object, what: str) -> list[object]:
    """Check a collection whose order is the seats'."""
    if not isinstance(value, Iterable) or isinstance(value, str | bytes | Mapping | Set):
        raise InvalidParameter(f"{what} is {value!r:.80}: give a list, in seat order.")
    return list(value)
