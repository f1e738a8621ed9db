"""The shifts of sites that the coarse correction solves for, none of which moves a gap.

A pool's *level* is piecewise linear in time. A player can also give to her own effects, such as her
skill on each surface, what she loses herself, as results tell only their sum.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ttt_pp.engines.factorized.coarse_matrix import MOST_KNOTS, Blocks, stiffness_of
from ttt_pp.engines.factorized.passes import Passes
from ttt_pp.engines.factorized.plan import SweepPlan
from ttt_pp.model.arrays import (
    Flags,
    Floats,
    Indices,
    compact,
    even_size,
    owners_of,
    starts_of,
    sum_runs,
)
from ttt_pp.model.compiled import allocation_free, unsigned

Layers = list[NDArray[np.uint32]]

KNOT_COUNTS = np.array([1, 4, 16, MOST_KNOTS])
MEMBERS_FOR_A_KNOT = 16
RIDGE = 1e-9
"""Knots that no member lies near, or that coincide, leave the stiffness singular without it."""


def fraction_bits(plan: SweepPlan) -> int:
    """Return the bits that a place has left once it holds the number of any knot."""
    most = len(plan.skill) // MEMBERS_FOR_A_KNOT + 3 * len(plan.chain_start) + 8 * MOST_KNOTS
    return min(12, 32 - most.bit_length())


def knots_for(members: Any) -> Indices:
    """Return how many knots suit groups of so many members."""
    wanted = KNOT_COUNTS.searchsorted(members / MEMBERS_FOR_A_KNOT, "right") - 1
    return np.where(members > 0, KNOT_COUNTS[np.maximum(wanted, 0)], 0)


class Space:
    """A shift for each group of competitors, with a stiffness that joins no two groups.

    Parameters
    ----------
    group : ndarray, shape (competitors,)
        Its number, or -1 for one who is never shifted, and who lies at a spare knot.
    counts : ndarray, shape (groups,)
        Each group's knots.
    share : ndarray, shape (members,), or None
        How much of a shift each member takes, where that is not all of it.
    """

    def __init__(
        self, plan: SweepPlan, group: Indices, counts: Indices, share: Floats | None
    ) -> None:
        self.share, self.bits = share, fraction_bits(plan)
        # Groups of one size lie together, so that their systems are solved as one batch, and the
        # largest first, so that each begins at a multiple of its size.
        counts = np.append(counts, 0)
        order = np.argsort(-counts, kind="stable")
        first, cell = np.empty((2, len(counts)), np.int64)
        first[order], cell[order] = (starts_of(counts[order] ** n)[:-1] for n in (1, 2))
        self.blocks = Blocks(first[group], counts[group], cell[group])
        self._batches = [(int(n), int((counts == n).sum())) for n in KNOT_COUNTS[::-1]]
        self.size = (int(counts.sum()) + 1) // MOST_KNOTS * MOST_KNOTS + MOST_KNOTS
        self._inverses: list[Floats] = []

    def first_places(self, competitor: Any) -> NDArray[np.uint32]:
        """Return the place of the first knot of some competitors' groups."""
        return (self.blocks.first << self.bits).astype(np.uint32).take(competitor)

    def measure_stiffness(self, passes: Passes, place: NDArray[np.uint32]) -> None:
        """Prepare `solve` for the present sites."""
        self._inverses = []
        for batch in self._stiffness(passes, place):
            ridge = RIDGE * np.abs(batch).max(axis=(1, 2), keepdims=True) + 1e-200
            batch = batch + np.tril(batch, -1).transpose(0, 2, 1) + ridge * np.eye(batch.shape[1])
            self._inverses.append(1 / batch if batch.shape[1] == 1 else np.linalg.inv(batch))

    def _stiffness(self, passes: Passes, place: NDArray[np.uint32]) -> Iterator[Floats]:
        """Yield the lower triangles of each batch's matrices."""
        sizes = [count * knots**2 for knots, count in self._batches]
        cells = stiffness_of(passes, place, self.bits, self.share, self.blocks, sum(sizes))
        for (knots, count), own in zip(
            self._batches, np.split(cells, np.cumsum(sizes)), strict=False
        ):
            if count:
                yield own.reshape(count, knots, knots)

    def solve(self, force: Floats) -> Floats:
        """Return the stiffness's inverse times ``force``."""
        shifts, start = np.zeros(self.size), 0
        for inverse in self._inverses:
            stop = start + inverse.shape[0] * inverse.shape[1]
            pulls = force[start:stop].reshape(inverse.shape[:2])
            shifts[start:stop] = np.einsum("pij,pj->pi", inverse, pulls).ravel()
            start = stop
        return shifts


def level_space(plan: SweepPlan, pool: Indices, share: Any) -> tuple[Space, Layers]:
    """Return the space of the pools' levels, given each competitor's pool or -1."""
    members = np.bincount(pool + 1, plan.seats, len(pool) + 1)[1:]
    space = Space(plan, pool, knots_for(members), share)
    return space, [places_in_time(plan, space, members[pool])]


def own_effect_space(
    plan: SweepPlan, owner: Indices, is_own: Flags, seat: Indices
) -> tuple[Space, Layers]:
    """Return the space in which a player trades with her effects, given `effect_owners`."""
    share = np.zeros(len(seat))
    _trade(seat, np.array(compact(plan.problem.table.weight)), share)
    counts = np.minimum(np.bincount(owner[is_own], minlength=len(owner)), 1)
    space = Space(plan, owner, counts, plan.swept(share, plan.listed))
    return space, [space.first_places(plan.competitor)]


@allocation_free
def _trade(seat: Indices, weight: Floats, share: Floats) -> None:
    """Raise each own effect by 1, and lower its owner to match. One ``weight`` stands for all."""
    for member in range(len(seat)):
        if seat[member] >= 0:
            owner = unsigned(seat[member])
            own, owners = (weight[member], weight[owner]) if len(weight) > 1 else (1.0, 1.0)
            if owners != 0:
                share[member] = 1.0
                share[owner] -= own / owners


def shares_of(plan: SweepPlan, moves: Flags) -> Floats | None:
    """Return the shift nearest to 1 for all who move that moves no gap between teams.

    It is all 1, and None is returned, unless teams differ in their total weight.
    """
    table = plan.problem.table
    if table.is_unweighted and even_size(table.team_start) and moves.all():
        return None
    total, starts = table.team_totals(moves), table.event_start
    differs = total[1:] != total[:-1]
    differs[starts[1:-1] - 1] = False
    if not differs.any():
        return None
    own, event = moves[table.competitor], owners_of(starts)
    weight = table.weight * own
    norm = sum_runs(weight**2, table.team_start)
    with np.errstate(divide="ignore", invalid="ignore"):
        common = sum_runs(total / norm, starts) / sum_runs(1 / norm, starts)
        excess = (total - np.nan_to_num(common)[event]) / norm
    share = own - weight * np.nan_to_num(excess)[owners_of(table.team_start)]
    # What rounding leaves of a share of 0 would move a gap.
    return plan.swept(np.where(np.abs(share) < 1e-12, 0.0, share), plan.listed)


def places_in_time(plan: SweepPlan, space: Space, members: Any) -> NDArray[np.uint32]:
    """Return each member's place among its pool's knots, given each competitor's pool's members."""
    place, blocks = np.empty(len(plan.skill), np.uint32), space.blocks
    time = plan.swept(plan.problem.table.time, plan.event).view()
    time.setflags(write=False)  # as the table's is, so that the kernel compiles once
    _place_members(
        time,
        plan.member_start,
        plan.competitor,
        blocks.first,
        blocks.knots,
        np.maximum(blocks.knots - 1, 0) / np.maximum(members - 1, 1),
        np.zeros((space.size, 3), np.int64),
        np.full((space.size, 2), np.inf),
        space.bits,
        place,
    )
    return place


@allocation_free
def _place_members(
    time: Floats,
    member_start: Indices,
    competitor: Any,
    first_knot: NDArray[np.int64],
    knots: NDArray[np.int64],
    knots_a_member: Floats,
    counters: NDArray[np.int64],
    times: Floats,
    bits: int,
    place: NDArray[np.uint32],
) -> None:
    """Put each pool's knots at quantiles of its members' times, then each member between two.

    ``times`` has each knot's. A pool's first row has its latest time too, and in ``counters`` its
    members so far, its knots so far and its latest place.
    """
    for event in range(len(time)):
        for member in range(unsigned(member_start[event]), unsigned(member_start[event + 1])):
            who = competitor[member]
            first = unsigned(first_knot[who])
            if counters[first, 0] * knots_a_member[who] + 1e-9 >= counters[first, 1]:
                times[first + counters[first, 1], 0] = time[event]
                counters[first, 1] += 1
            counters[first, 0] += 1
    for event in range(len(time)):
        for member in range(unsigned(member_start[event]), unsigned(member_start[event + 1])):
            first, now = unsigned(first_knot[competitor[member]]), time[event]
            if times[first, 1] != now:
                knot, last = (
                    max(counters[first, 2] >> bits, first),
                    first + knots[competitor[member]] - 1,
                )
                while knot < last and times[knot + 1, 0] <= now:
                    knot += 1
                way = (
                    (now - times[knot, 0]) / (times[knot + 1, 0] - times[knot, 0])
                    if knot < last
                    else 0.0
                )
                counters[first, 2] = (knot << bits) + min(int(way * (1 << bits)), (1 << bits) - 1)
                times[first, 1] = now
            place[member] = counters[first, 2]
