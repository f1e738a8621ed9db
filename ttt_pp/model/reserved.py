"""The keys of the effects that draw margins and members' statistics add to a history."""

from collections.abc import Hashable
from typing import TypeGuard

MARGIN = "draw margin"
"""``(MARGIN, key)`` is a competitor's draw margin, as a multiple of that which ``p_draw`` gives."""

UNIT = ("statistics", "unit")
"""An effect that is known to be 1, so that its weight is a constant in a team's performance."""

UNIT_SIGMA = 1e-6
"""Its prior's, which is far below what results leave of any other, and far above rounding."""


def is_margin(key: Hashable) -> TypeGuard[tuple[str, Hashable]]:
    """Whether a key is a draw margin's."""
    return isinstance(key, tuple) and len(key) == 2 and key[:1] == (MARGIN,)


def is_reserved(key: Hashable) -> bool:
    """Whether a key is a draw margin's, or `UNIT`."""
    return isinstance(key, tuple) and (is_margin(key) or key == UNIT)
