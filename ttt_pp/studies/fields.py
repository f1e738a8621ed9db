"""The tables of a study file, read so that each mistake is named with its place."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from ttt_pp.model.errors import InferenceError, InvalidParameter
from ttt_pp.model.schemas import Between, checked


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


def choose_some(key: str, names: list[str], known: Collection[str]) -> tuple[str, ...]:
    """Return the list under a plural ``key``, if it holds one or more different known names."""
    what = key.removesuffix("s")
    if not names:
        raise InvalidParameter(f"{key} is empty. Choose from {', '.join(known)}.")
    refuse_repeats(what, [choose(what, name, known) for name in names])
    return tuple(names)


@dataclass(frozen=True)
class Fields:
    """A TOML table, whose keys and values are checked as they are taken."""

    values: Mapping[str, Any]

    def only(self, *known: str) -> Fields:
        """Return this table, or refuse its first unknown key."""
        for key in self.values:
            choose("key", key, known)
        return self

    def count(self, key: str, default: int, *, least: int = 1) -> int:
        """Return a whole number."""
        return checked(Annotated[int, Between(least)], self.values.get(key, default), key)

    def list_of(self, key: str, kind: Any, default: list[Any]) -> list[Any]:
        """Return a list whose items are all of one kind."""
        return checked(list[kind], self.values.get(key, default), key)
