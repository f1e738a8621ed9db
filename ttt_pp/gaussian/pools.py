"""Pools: groups of competitors who are linked by events, found by union–find."""

from typing import Any

import numpy as np

from ttt_pp.model.arrays import Flags, Indices
from ttt_pp.model.compiled import allocation_free, inlined, signed
from ttt_pp.model.table import EventTable


def pools_of(table: EventTable, ignored: Flags | None = None) -> Indices:
    """Return the first competitor of each one's pool. Those ``ignored`` link nobody."""
    root = np.arange(len(table.keys), dtype=np.int32)
    ignored = np.zeros(len(root), bool) if ignored is None else ignored.copy()
    _join_pools(table.team_start[table.event_start], table.competitor, ignored, root)
    return root


@inlined
def _find(root: Indices, competitor: int) -> int:
    found = signed(competitor)
    while root[found] != found:
        root[found] = root[root[found]]
        found = signed(root[found])
    return found


@allocation_free
def _join_pools(member_start: Indices, competitor: Any, ignored: Flags, root: Indices) -> None:
    for event in range(len(member_start) - 1):
        pool = -1
        for member in range(member_start[event], member_start[event + 1]):
            if not ignored[competitor[member]]:
                other = _find(root, competitor[member])
                if pool >= 0:
                    root[max(pool, other)] = min(pool, other)
                pool = other if pool < 0 else min(pool, other)
    for each in range(len(root)):
        root[each] = root[root[each]]
