"""The tables of a study file, read so that each mistake is named with its place."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ttt_pp.model.errors import InferenceError, InvalidParameter
from ttt_pp.model.ranges import check_count

_KINDS = {str: "a text in quotes", bool: "true or false", list: "a list", dict: "a table"}


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put a place before the message of any error about input."""
    try:
        yield
    except InferenceError as error:
        raise type(error)(f"{place}: {error}") from None


@contextmanager
def advising(remedy: str) -> Iterator[None]:
    """Replace an engine's advice, its refusal's last sentence, with what a study file can do."""
    try:
        yield
    except InvalidParameter as error:
        raise type(error)(f"{str(error).rsplit('. ', 1)[0]}. {remedy}") from None


def choose(what: str, value: Any, known: Collection[str]) -> str:
    """Return ``value`` if it is known, or refuse it with the nearest that is."""
    if isinstance(value, str) and value in known:
        return value
    near = difflib.get_close_matches(str(value), known, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    choices = f"Choose from {', '.join(known)}." if known else "Remove it."
    raise InvalidParameter(f"There is no {what} {value!r}.{hint} {choices}")


def refuse_repeats(what: str, names: list[str]) -> None:
    """Refuse a list in which a name stands twice."""
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise InvalidParameter(f"The {what} {name!r} is given twice. Rename or remove one.")
        seen.add(name)


@dataclass(frozen=True)
class Fields:
    """A TOML table whose values are checked as they are taken."""

    values: Mapping[str, Any]

    def only(self, *known: str) -> Fields:
        """Return this table, or refuse its first unknown key."""
        for key in self.values:
            choose("key", key, known)
        return self

    def get(self, key: str, kind: type, default: Any = None) -> Any:
        """Return a value of the given kind. Without a default, it is required."""
        if key not in self.values and default is None:
            raise InvalidParameter(f"{key} is missing. Give it as {_KINDS[kind]}.")
        value = self.values.get(key, default)
        if not isinstance(value, kind):
            raise InvalidParameter(f"{key} is {value!r}, but must be {_KINDS[kind]}.")
        return value

    def count(self, key: str, default: int, *, least: int = 1) -> int:
        """Return a whole number."""
        return check_count(key, self.values.get(key, default), least=least)

    def list_of(self, key: str, kind: type, default: list[Any] | None = None) -> list[Any]:
        """Return a list whose items are all of one kind."""
        items = self.get(key, list, default)
        for item in items:
            if not isinstance(item, kind):
                raise InvalidParameter(f"{key} holds {item!r}, but each must be {_KINDS[kind]}.")
        return items

    def choices(self, key: str, what: str, known: Collection[str], default: list[str]) -> list[str]:
        """Return one or more different names out of ``known``."""
        names = [choose(what, name, known) for name in self.get(key, list, default)]
        if not names:
            raise InvalidParameter(f"{key} is empty. Choose from {', '.join(known)}.")
        refuse_repeats(what, names)
        return names
