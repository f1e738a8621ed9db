"""What a user can say about a table, and what the reader says back."""

import contextlib
import dataclasses
import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ttt_pp.model.clock import Time
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.ranges import NON_NEGATIVE, POSITIVE
from ttt_pp.model.table import EventTable
from ttt_pp.model.words import flag, quoted
from ttt_pp.tables.vocabulary import LAYOUTS

_CHOICES = {
    "outcome": ("ranks", "scores", "both", "wins"),
    "zero_rank": ("first", "unranked"),
    "listed": ("once", "twice"),
    "wide": ("ranks", "scores"),
    "unranked": ("last", "skip"),
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy", "ymd"),
}
STAKES = {"importance": NON_NEGATIVE, "noise": POSITIVE}
"""What an event has beside its outcome, with the range of each."""
ROLES = tuple(dict.fromkeys(["time", *" ".join(LAYOUTS.values()).split(), "age", *STAKES]))


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `read_history`, which documents them.

    ``columns`` holds the columns that were named for each role, and ``where`` holds
    ``(column, equal, value)``. ``levels`` holds, for importance and noise, the numbers that their
    columns' values stand for.
    """

    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    levels: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    outcome: str | None = None
    home_advantage: bool = False
    effect: tuple[str, ...] = ()
    competitor_effect: tuple[str, ...] = ()
    effect_drift_scale: float | None = None
    covariate: tuple[str, ...] = ()
    attributes: Any = None
    unranked: str | None = None
    zero_rank: str | None = None
    listed: str | None = None
    wide: str | None = None
    no_header: bool = False
    skip_bad_rows: bool = False
    skipped: Any = None
    since: Time | str | None = None
    until: Time | str | None = None
    where: tuple[tuple[str, bool, str], ...] = ()
    top_competitors: int | None = None
    format: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    time_format: str | None = None
    member_separator: str | None = None

    @property
    def scored(self) -> bool:
        """Whether margins are observed."""
        return self.outcome in ("scores", "both")

    @classmethod
    def names(cls) -> list[str]:
        """Return the names that `of` takes."""
        plain = [f.name for f in dataclasses.fields(cls) if f.name not in ("columns", "levels")]
        return [*plain, *STAKES] + [f"{role}_column" for role in ROLES]

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        """Check options as users give them."""
        values = {name: value for name, value in given.items() if value is not None}
        for name, choices in _CHOICES.items():
            if values.get(name, choices[0]) not in choices:
                raise InvalidParameter(
                    f"{flag(name)} is {values[name]!r}, but must be one of {quoted(choices)}."
                )
        for name in ("format", "sheet", "encoding", "delimiter", "time_format", "member_separator"):
            if not isinstance(values.get(name, ""), str):
                raise InvalidParameter(f"{flag(name)} is {values[name]!r}, but must be text.")
        named = [role for role in ROLES if f"{role}_column" in values]
        values["columns"] = {role: _texts(values.pop(f"{role}_column")) for role in named}
        values["levels"] = {}
        for name in [name for name in STAKES if name in values]:
            by_column = _levels(name, values.pop(name))
            columns = dict.fromkeys([*values["columns"].get(name, ()), *by_column])
            if len(columns) > 1:
                raise InvalidParameter(
                    f"{flag(name)} takes one column, but is given {quoted(columns)}. Choose one, "
                    "or combine them in a column of numbers."
                )
            values["columns"][name] = tuple(columns)
            if any(by_column.values()):
                (values["levels"][name],) = by_column.values()
        for name in ("effect", "competitor_effect", "covariate"):
            values[name] = _texts(values.get(name, ()))
        values["where"] = _conditions(values.get("where", ()))
        return cls(**values)


@dataclass
class Log:
    """What was understood of a source, and what may be wrong with it.

    ``skipped`` holds each reason to leave rows out, with those rows as a `Sheet`.
    """

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    skipped: list[tuple[str, Any]] = field(default_factory=list)

    def add(self, other: "Log", prefix: str = "") -> None:
        """Take over what another log says, with each note once, and a prefix to its warnings."""
        self.notes = list(dict.fromkeys(self.notes + other.notes))
        self.warnings += [prefix + text for text in other.warnings]
        self.skipped += other.skipped


def stakes_of(table: EventTable) -> list[str]:
    """Return which of importance and noise are other than 1 somewhere."""
    return [name for name in STAKES if (getattr(table, name) != 1).any()]


def suggestion(text: str, known: Iterable[str]) -> str:
    """Return a sentence that offers near spellings, or nothing."""
    folded = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(text.casefold(), folded)
    return f" Did you mean {quoted(folded[name] for name in near)}?" if near else ""


def starts_as_fit(path: Path) -> bool:
    """Whether a file starts as HDF5, and so a saved fit, does."""
    with path.open("rb") as file:
        return file.read(8) == b"\x89HDF\r\n\x1a\n"


def _texts(value: Any) -> tuple[str, ...]:
    values = value if isinstance(value, list | tuple | set) else [value]
    return tuple(text for text in map(str, values) if text)


def _levels(name: str, given: Any) -> dict[str, dict[str, float]]:
    """Return the columns that are named, each with the numbers of any of its values."""
    found: dict[Any, Any] = dict(given) if isinstance(given, Mapping) else {}
    for text in () if isinstance(given, Mapping) else _texts(given):
        column, colon, rest = text.partition(":") if "=" in text else (text, "", "")
        value, equals, number = rest.rpartition("=")
        levels = found.setdefault(column.strip(), {} if equals or "=" not in text else None)
        if colon and equals and levels is not None:
            if "=" in value and "," in value:
                raise InvalidParameter(f"{flag(name)} is {text!r}. Repeat it for each value.")
            levels[value.strip()] = number
    for column, levels in found.items():
        if not isinstance(levels, Mapping) or not isinstance(given, str | list | tuple | Mapping):
            raise InvalidParameter(
                f"{flag(name)} is {given!r}, but must be COLUMN or COLUMN:VALUE=NUMBER, or in "
                "Python {column: {value: number}}."
            )
        found[column] = {str(value): _level(name, value, n) for value, n in levels.items()}
    return {str(column): levels for column, levels in found.items()}


def _level(name: str, value: Any, number: Any) -> float:
    if isinstance(number, str):
        with contextlib.suppress(ValueError):
            number = float(number)
    return STAKES[name].check(f"{flag(name)} of {value!r}", number)


def _conditions(where: Any) -> tuple[tuple[str, bool, str], ...]:
    if isinstance(where, Mapping):
        return tuple(
            (str(column), True, text)
            for column, values in where.items()
            for text in _texts(values) or ("",)
        )
    conditions = []
    for text in _texts(where):
        column, equals, value = text.partition("=")
        if not equals:
            raise InvalidParameter(
                f"{flag('where')} is {text!r}, but must be COLUMN=VALUE or COLUMN!=VALUE."
            )
        conditions.append((column.rstrip("!").strip(), not column.endswith("!"), value.strip()))
    return tuple(conditions)
