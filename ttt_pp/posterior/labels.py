"""Users' keys and times at the edge of the arrays."""

from __future__ import annotations

import difflib
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ttt_pp.model.arrays import Floats
from ttt_pp.model.clock import Clock
from ttt_pp.model.errors import UnknownKey
from ttt_pp.model.events import Member
from ttt_pp.model.table import EventTable

if TYPE_CHECKING:
    import pandas as pd


def unknown_key(table: EventTable, key: Hashable) -> UnknownKey:
    """Return the error for a stranger, with the known keys that are spelled most like it."""
    spellings = {str(known).casefold(): known for known in table.keys}
    text = str(key).casefold()
    near = difflib.get_close_matches(text, spellings, n=3)
    near = near or [known for known in spellings if len(text) > 2 and text in known][:3]
    guess = f" Did you mean {' or '.join(repr(spellings[s]) for s in near)}?" if near else ""
    return UnknownKey(
        f"The history has no competitor {key!r}.{guess} To answer for a newcomer from the prior, "
        "register it before fitting. skill_at, skill_difference and predictions also take "
        "strangers under History(unknown_keys='prior')."
    )


def sort_key(key: Any) -> tuple[Any, ...]:
    """Order keys of mixed types: numbers, then text, then tuples, then the rest by type."""
    if isinstance(key, Real):
        return 0, key
    if isinstance(key, str):
        return 1, key
    if isinstance(key, tuple):
        return 2, tuple(map(sort_key, key))
    if isinstance(key, frozenset):
        return 3, tuple(sorted(map(sort_key, key)))
    return 4, type(key).__qualname__, str(key)


def key_array(keys: Sequence[Hashable]) -> NDArray[np.object_]:
    """Return keys as a flat array, tuples staying whole."""
    return np.fromiter(keys, object, len(keys))


def key_index(keys: Sequence[Hashable]) -> pd.Index:
    """Return keys as a pandas index that converts none of them."""
    import pandas as pd

    plain = set(map(type, keys)) in ({str}, {int})
    return pd.Index(keys) if plain else pd.Index(key_array(keys), dtype=object)


def team_index(teams: Sequence[Sequence[Member]]) -> pd.Index:
    """Return each team as the tuple of its keys, or as its key if it has one member."""
    return key_index([tuple(m.key for m in t) if len(t) > 1 else t[0].key for t in teams])


def time_index(clock: Clock, positions: Floats) -> pd.Index:
    """Return positions as times of the history's kind."""
    import pandas as pd

    if clock.kind == "date":
        codes, days = pd.factorize(positions)
        return pd.Index(clock.to_numpy(days).astype(object)[codes], dtype=object)
    if clock.zone:
        return pd.DatetimeIndex(clock.to_numpy(positions), tz="UTC").tz_convert(clock.zone)
    return pd.Index(clock.to_numpy(positions))
