"""Who belongs together: pools of competitors who are linked by events, and players' own effects."""

from typing import Any

import numpy as np

from ttt_pp.model.arrays import Flags, Indices
from ttt_pp.model.compiled import allocation_free, inlined, signed, unsigned
from ttt_pp.model.table import EventTable


def pools_of(table: EventTable, ignored: Flags | None = None) -> Indices:
    """Return the first competitor of each one's pool. Those ``ignored`` link nobody."""
    root = np.arange(len(table.keys), dtype=np.int32)
    ignored = np.zeros(len(root), bool) if ignored is None else ignored.copy()
    _join_pools(table.team_start[table.event_start], table.competitor, ignored, root)
    return root


def effect_owners(table: EventTable, candidate: Flags, effect: Flags) -> tuple[Indices, Indices]:
    """Find the candidates that never play without one player, such as her skill on clay.

    Returns
    -------
    owner : ndarray, shape (competitors,)
        That player, and for anyone else the competitor itself.
    seat : ndarray, shape (members,)
        For a member that is such an effect, the member of its team that owns it. Otherwise -1.
    """
    owner = np.arange(len(effect), dtype=np.int32)
    seat = np.broadcast_to(np.int32(-1), len(table.competitor))
    if candidate.any():
        seat = seat.copy()
        flags = np.array([candidate, effect])
        kept = np.full((2, len(owner)), -1)
        _find_owners(table.team_start, table.competitor, flags, kept, owner, seat)
    return owner, seat


@inlined
def _seat_of(who: int, competitor: Any, first: int, stop: int) -> int:
    for member in range(first, stop):
        if competitor[member] == who:
            return signed(member)
    return -1


@allocation_free
def _find_owners(
    start: Indices, competitor: Any, flags: Flags, kept: Indices, owner: Indices, seat: Indices
) -> None:
    """``kept`` has each effect's first team, and a bit for each of its players that never left."""
    for is_known in range(2):
        for team in range(len(start) - 1):
            first, stop = unsigned(start[team]), unsigned(start[team + 1])
            for member in range(first, stop):
                who = unsigned(competitor[member])
                if not flags[0, who]:
                    continue
                if kept[0, who] < 0:
                    kept[0, who], kept[1, who] = first, (1 << min(signed(stop) - first, 62)) - 1
                bit = 0
                while kept[1, who] >> bit and seat[member] < 0:
                    if kept[1, who] >> bit & 1:
                        other = unsigned(competitor[unsigned(kept[0, who] + bit)])
                        found = -1 if flags[1, other] else _seat_of(other, competitor, first, stop)
                        if found < 0:
                            kept[1, who] ^= 1 << bit
                        elif is_known:
                            owner[who], seat[member] = other, found
                    bit += 1


@inlined
def _find(root: Indices, competitor: int) -> int:
    found = unsigned(root[unsigned(competitor)])
    while root[found] != found:
        root[found] = root[unsigned(root[found])]
        found = unsigned(root[found])
    root[unsigned(competitor)] = found
    return signed(found)


@allocation_free
def _join_pools(member_start: Indices, competitor: Any, ignored: Flags, root: Indices) -> None:
    for event in range(len(member_start) - 1):
        pool = -1
        for member in range(unsigned(member_start[event]), unsigned(member_start[event + 1])):
            if not ignored[unsigned(competitor[member])]:
                other = _find(root, competitor[member])
                if 0 <= pool != other:
                    root[max(pool, other)] = min(pool, other)
                pool = other if pool < 0 else min(pool, other)
    for each in range(len(root)):
        root[each] = root[root[each]]
