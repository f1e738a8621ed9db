"""A level for each small community of players, for histories in which news travels slowly.

On a ladder, a ring or a chain of divisions, a sweep carries a change only to the next neighbours.
Each community then gets knots of its own, and an event's sites are shifted by the mean of its first
and last players' communities. The stiffness is that of each community alone, plus a spring for
each member who is shifted by another's. It is banded, so its cost is known before it is paid.

References
----------
Vaněk, Mandel and Brezina (1996), Algebraic multigrid by smoothed aggregation for second and fourth
order elliptic problems.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgError, cho_solve_banded, cholesky_banded

from ttt_pp.engines.factorized.coarse_spaces import RIDGE, Layers, Space, knots_for, places_in_time
from ttt_pp.engines.factorized.passes import Passes
from ttt_pp.engines.factorized.plan import SweepPlan
from ttt_pp.gaussian.solver.communities import Communities, communities_of
from ttt_pp.model.arrays import Floats, Indices, owners_of
from ttt_pp.model.threads import one_thread

# For each member, the most multiplications in factoring the stiffness, and its most entries.
_WORK, _ENTRIES = 1000, 4
# A member who followed its community rigidly would stretch its spring by half the difference.
_SPRING = 0.25


class GraphSpace(Space):
    """A `Space` whose groups are joined by springs, each a member and two groups' first places."""

    springs: tuple[Any, ...]

    def measure_stiffness(self, passes: Passes, place: NDArray[np.uint32]) -> None:
        member, one, two = self.springs
        low, high = (
            ends(one, two).astype(np.int64) >> self.bits for ends in (np.minimum, np.maximum)
        )
        knots = self.blocks.knots[passes.plan.competitor[member]]
        knot, fraction = np.divmod(place[member] % (knots << self.bits), 1 << self.bits)
        weight = _SPRING * np.maximum(passes.chains.sites[member, 0], 0)
        if self.share is not None:
            weight *= self.share[member] ** 2
        far = weight * fraction / (1 << self.bits)
        width = int(max((high - low).max(initial=0) + 1, self.blocks.knots.max()))
        cells, flat = (low + knot) * width + high - low, np.zeros(self.size * width)
        for sign, cell in ((-1, cells), (1, (low + knot) * width), (1, (high + knot) * width)):
            np.add.at(flat, cell, sign * (weight - far))
            np.add.at(flat, cell + width, sign * far)
        band, start = flat.reshape(self.size, width), 0
        ridge = np.full(self.size, 1e250)  # The spare knots never move.
        for batch in self._stiffness(passes, place):
            count, knots = batch.shape[:2]
            own, (i, j) = band[start : start + count * knots], np.tril_indices(knots)
            own.reshape(count, knots, width)[:, j, i - j] += batch[:, i, j]
            largest = np.abs(own[:, 0]).reshape(count, knots).max(axis=1)
            ridge[start : start + len(own)] = RIDGE * largest.repeat(knots) + 1e-200
            start += len(own)
        self._factor = None
        with one_thread():
            for _ in range(4):
                band[:, 0] += ridge
                try:
                    self._factor = cholesky_banded(band.T, lower=True, check_finite=False)
                    return
                except LinAlgError:  # by rounding, or by sites of negative precision
                    ridge *= 1e3

    def solve(self, force: Floats) -> Floats:
        if self._factor is None:
            return np.zeros(self.size)
        return cho_solve_banded((self._factor, True), force, check_finite=False)


def graph_space(plan: SweepPlan, pool: Indices, share: Any) -> tuple[Space, Layers]:
    """Return the space of the smallest communities whose stiffness is cheap enough."""
    moves, count = pool >= 0, len(pool)
    members = np.bincount(pool[moves], plan.seats[moves], count)
    # Each event's first and last member who moves.
    moving = np.flatnonzero(moves[plan.competitor])
    event = owners_of(plan.member_start)[moving]
    starts = event.searchsorted(np.arange(len(plan.event) + 1, dtype=event.dtype))
    who = plan.competitor[moving]
    ends = who[starts[event]], who[starts[event + 1] - 1]
    links = (
        np.concatenate([who[who != end] for end in ends]),
        np.concatenate([end[who != end] for end in ends]),
    )

    def knots_of(found: Communities) -> tuple[Indices, Indices]:
        """Return each pool's knots, and each community's pool."""
        pool_of = np.full(found.label.max() + 1, -1)
        pool_of[found.label] = pool
        knots = knots_for(members / np.bincount(pool_of[pool_of >= 0], minlength=count).clip(1))
        return knots, np.append(knots, 0)[pool_of]

    def is_cheap(found: Communities) -> bool:
        knots = knots_of(found)[1]
        width, entries = float(found.ordered[1] + 1) * knots.max(), knots.sum() / len(plan.skill)
        return bool(entries * width <= _ENTRIES and entries * width**2 <= _WORK)

    found = communities_of(count, *links, is_cheap)
    if not is_cheap(found):
        found = Communities.unlinked(np.where(moves, pool, np.arange(count)))
    knots, of_community = knots_of(found)
    rank = found.ordered[0]
    counts = np.empty_like(of_community)
    counts[rank] = of_community
    space = GraphSpace(plan, np.where(moves, rank[found.label], -1), counts, share)
    pools = Space(plan, pool, knots, None)
    place = places_in_time(plan, pools, members[pool])
    place += space.first_places(plan.competitor) - pools.first_places(plan.competitor)
    own, layers, springs = space.first_places(who), [], []
    for other in map(space.first_places, ends):
        layers.append(place.copy())
        layers[-1][moving] += other - own
        springs.append([part[other != own] for part in (moving, own, other)])
    space.springs = tuple(map(np.concatenate, zip(*springs, strict=True)))
    return space, layers
