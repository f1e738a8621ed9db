"""Who sits on a side of each row: competitors by name, and the effects that columns give.

A side is a matrix of indices into the keys, shape ``(rows, seats)``, with -1 for an empty seat.
"""

import itertools
import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ttt_pp.model.arrays import Flags, Indices
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.record import Record
from ttt_pp.tables.columns import Column, mask
from ttt_pp.tables.sheet import Sheet

HOME = "home advantage"
_EFFECT_KEY = re.compile(r"(?:(.*) @ )?([^=]+)=(.*)", re.DOTALL)


def effect_key(column: str, value: str, competitor: Hashable | None = None) -> str:
    """Return ``constructor=ferrari``, or for a competitor's own effect ``Ana @ surface=Clay``."""
    return f"{column}={value}" if competitor is None else f"{competitor} @ {column}={value}"


def split_effect_key(key: str) -> tuple[str | None, str, str] | None:
    """Return the competitor, column and value of a key that `effect_key` made."""
    found = _EFFECT_KEY.fullmatch(key)
    return (found[1], found[2], found[3]) if found else None


def effect_options(record: Record) -> dict[str, Any]:
    """Return the options that gave a history its effects, to read more rows in the same way."""
    effects = np.flatnonzero(record.settings.effect)
    keys = [str(record.table.keys[number]) for number in effects]
    found = list(filter(None, map(split_effect_key, keys)))
    scales = set(np.nan_to_num(record.settings.drift_scale[effects]).tolist())
    return {
        "home_advantage": HOME in keys,
        "effect": sorted({column for who, column, _ in found if who is None}),
        "competitor_effect": sorted({column for who, column, _ in found if who is not None}),
        "effect_drift_scale": max(scales, default=0) or None,
    }


class Roster:
    """The keys of a table: its competitors in sorted order, and then its effects."""

    def __init__(self, sheet: Sheet, columns: Sequence[Column]) -> None:
        self._source, separator = sheet.source, sheet.options.member_separator
        as_text = sheet.is_file or any(c.is_text and not c.blank.all() for c in columns)
        self._seats = {column: _seats(column, separator, as_text) for column in columns}
        names = (key for seats in self._seats.values() for seat in seats for key in seat)
        self.index: dict[Hashable, int] = {key: i for i, key in enumerate(_sorted_keys(names))}
        self.players = len(self.index)

    def side(self, columns: Sequence[Column]) -> Indices:
        """Return the competitors that the columns name."""
        seats = ((seat, column.codes) for column in columns for seat in self._seats[column])
        return np.column_stack([self._numbers(seat)[codes] for seat, codes in seats])

    def _numbers(self, keys: Sequence[Hashable | None]) -> Indices:
        return np.array([self.index.get(key, -1) for key in keys], np.int32)

    def home(self, at_home: Flags) -> Indices:
        """Return a seat for home advantage in the marked rows."""
        return np.where(at_home, self._effects([HOME])[0], np.int32(-1))[:, None]

    def effect(self, name: str, column: Column) -> Indices:
        """Return a seat for the effect of each row's value."""
        keys = [effect_key(name, text) if text else None for text in column.texts()]
        return self._effects(keys)[column.codes][:, None]

    def competitor_effect(self, name: str, column: Column, players: Indices) -> Indices:
        """Return a seat for each player's own effect of each row's value."""
        texts, known = column.texts(), list(self.index)
        seated = (players >= 0) & ~column.blank[:, None]
        pairs = players.astype(np.int64) * len(texts) + column.codes[:, None]
        distinct, inverse = np.unique(pairs[seated], return_inverse=True)
        split = (divmod(pair, len(texts)) for pair in distinct.tolist())
        keys = [effect_key(name, texts[value], known[who]) for who, value in split]
        seats = np.full(players.shape, -1, np.int32)
        seats[seated] = self._effects(keys)[inverse]
        return seats

    def _effects(self, keys: Sequence[str | None]) -> Indices:
        for key in _sorted_keys(keys):
            if self.index.setdefault(key, len(self.index)) < self.players:
                raise InvalidParameter(
                    f"{self._source}: {key!r} names both a competitor and an effect. Rename the "
                    "competitor."
                )
        return self._numbers(keys)


def _sorted_keys(keys: Iterable[Hashable | None]) -> list[Any]:
    """Return the distinct keys in an order that does not depend on the order of the rows."""
    return sorted((key for key in dict.fromkeys(keys) if key not in (None, "")), key=str)


def _seats(column: Column, separator: str | None, as_text: bool) -> list[Sequence[Any]]:
    """Return, for each seat of a team, the key in each distinct cell. None or "" is nobody."""
    if not column.is_text:
        return [column.texts() if as_text else column.keys()]
    column.refuse_values(
        mask(pc.match_substring_regex(column.values, r"[\r\n]")),
        "has a line break inside a name. Remove it, or close the quotation mark before it.",
    )
    if not separator:
        return [column.texts()]
    teams = (filter(None, map(str.strip, text.split(separator))) for text in column.texts())
    return list(itertools.zip_longest(*teams)) or [[None] * len(column.values)]
