"""The coarse correction: moving the level that a pool of competitors shares.

Results only say how competitors differ, so the level of a pool, and its wander over the years, is
held by the priors alone, and sweeps take hundreds of iterations to find it. It is found directly.

A site pulls on its skill with the force ``precision_mean − precision · mean``. At the fixed point
the forces of an event's sites cancel. So take shifts of the sites that are piecewise linear in
time, with knots for each pool, and solve ``stiffness @ shift = −force`` at the knots. For shifts
``P``, prior covariance ``K`` and site precisions ``Λ`` the stiffness is ``Pᵀ (K + Λ⁻¹)⁻¹ P``. The
correction vanishes at the fixed point, so it cannot change the answer.

References
----------
Brandt (1977), Multi-level adaptive solutions to boundary-value problems.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ttt_pp.engines.factorized.coarse_matrix import Blocks, accumulate_stiffness, total_sites
from ttt_pp.engines.factorized.passes import Half, Passes
from ttt_pp.engines.factorized.plan import SweepPlan
from ttt_pp.gaussian.pools import pools_of
from ttt_pp.model.arrays import Flags, Floats, Indices, owners_of, starts_of, sum_runs
from ttt_pp.model.compiled import allocation_free, inlined

_KNOT_COUNTS = np.array([1, 4, 16, 64])
_MEMBERS_FOR_A_KNOT = 16


class Places(NamedTuple):
    """Where each member lies: ``fraction`` of the way from ``knot`` to the next.

    Effects lie at a spare knot that never moves.
    """

    knot: NDArray[np.uint32]
    fraction: NDArray[np.float32]


@inlined
def shift_at(places: Places, share: Floats | None, shifts: Floats, member: int) -> float:
    """Return how far the correction moves a member's site."""
    knot = places.knot[member]
    shift = shifts[knot] + places.fraction[member] * (shifts[knot + 1] - shifts[knot])
    return shift if share is None else shift * share[member]


class CoarseCorrection:
    """The knots of one plan, and the stiffness among them.

    Attributes
    ----------
    places : Places
    share : ndarray, shape (members,), or None
        How much of a shift each member takes, where that is not all of it.
    size : int
        The length of a vector of forces or shifts, spare knots included.
    """

    def __init__(self, plan: SweepPlan) -> None:
        self._plan = plan
        problem = plan.problem
        effect = problem.record.settings.effect | (
            (problem.competitors.beta == 0) & (problem.competitors.drift_scale == 0)
        )
        self.share = _shares(plan, effect)
        root = pools_of(problem.table, effect)
        # Not the events played: one that is solved as several has more members than that.
        seats = np.bincount(plan.competitor, minlength=len(root))
        members = np.bincount(root, seats * ~effect, len(root))
        wanted = _KNOT_COUNTS.searchsorted(members / _MEMBERS_FOR_A_KNOT, "right") - 1
        counts = np.where(members > 0, _KNOT_COUNTS[np.maximum(wanted, 0)], 0)
        # Pools of one size lie together, so that their systems are solved as one batch.
        order = np.argsort(counts, kind="stable")
        first, cell = np.empty((2, len(root)), np.int64)
        first[order], cell[order] = (
            starts_of(counts[order])[:-1],
            starts_of(counts[order] ** 2)[:-1],
        )
        self._batches = [(int(n), int((counts == n).sum())) for n in _KNOT_COUNTS if n in counts]
        self._blocks = Blocks(first[root], np.where(effect, 0, counts[root]), cell[root])
        self.size = int(counts.sum()) + 2
        self._inverses: list[Floats] = []
        self.places = Places(
            np.full(len(plan.skill), self.size - 2, np.uint32),
            np.zeros(len(plan.skill), np.float32),
        )
        _place_members(
            problem.table.time[plan.event],
            plan.member_start,
            plan.competitor,
            self._blocks,
            (np.maximum(counts - 1, 0) / np.maximum(members - 1, 1))[root],
            np.zeros((2, self.size), np.int64),
            np.full(self.size, np.inf),
            self.places,
        )

    def measure_stiffness(self, passes: Passes) -> None:
        """Compute the stiffness at the present sites. A stale one only slows convergence."""
        plan, skills = self._plan, self._plan.problem.skills
        _, move, noise = plan.problem.prior
        if passes.steps is not None:
            noise = noise.copy()
            noise[:, 0, 0] = passes.steps.arrays.other_noise + passes.steps.arrays.variance
        totals = np.zeros((len(noise), 4), np.float32)
        total_sites(plan.skill, passes.chains.sites, *self.places, self.share, totals)
        size, ends = noise.shape[1], skills.chain_start
        middle = int(ends.searchsorted(ends[-1] // 2))
        runs = [(0, middle), (middle, len(ends) - 1)]
        if passes.halves[1].events[0] == passes.halves[1].events[1]:
            runs = [(0, len(ends) - 1)]

        def of_run(half: Half) -> Floats:
            cells = np.zeros(sum(count * knots**2 for knots, count in self._batches))
            scratch = np.zeros((6, size + 2, max(_KNOT_COUNTS[-1], size + 2)))
            run = runs[half.number]
            accumulate_stiffness(ends, *run, move, noise, totals, self._blocks, scratch, cells)
            return cells

        cells, self._inverses = np.sum(passes.each(of_run), axis=0), []
        for knots, count in self._batches:
            batch, cells = np.split(cells, [count * knots**2])
            batch = batch.reshape(count, knots, knots)
            batch = batch + np.tril(batch, -1).transpose(0, 2, 1)
            # Knots that no member lies near, or that coincide, leave the matrix singular.
            ridge = 1e-9 * np.abs(batch).max(axis=(1, 2), keepdims=True) + 1e-200
            self._inverses.append(np.linalg.inv(batch + ridge * np.eye(knots)))

    def shifts(self, force: Floats) -> Floats:
        """Return the shift at each knot that balances ``force``."""
        shifts, start = np.zeros(self.size), 0
        for inverse in self._inverses:
            stop = start + inverse.shape[0] * inverse.shape[1]
            pulls = force[start:stop].reshape(inverse.shape[:2])
            shifts[start:stop] = -np.einsum("pij,pj->pi", inverse, pulls).ravel()
            start = stop
        return shifts


def _shares(plan: SweepPlan, effect: Flags) -> Floats | None:
    """Return the shift nearest to 1 for all that moves no gap between teams.

    It is all 1, and None is returned, unless teams differ in their total weight.
    """
    moves, teams = 1.0 * ~effect[plan.competitor], plan.teams
    if teams is None:
        pairs = moves.reshape(-1, 2)
        return None if not effect.any() else np.repeat(pairs[:, 0] * pairs[:, 1], 2)
    weight = teams.weight * moves
    total, norm = sum_runs(weight, teams.team_start), sum_runs(weight**2, teams.team_start)
    event = owners_of(teams.event_start)
    if (total == total[teams.event_start[:-1]][event]).all():
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        common = sum_runs(total / norm, teams.event_start) / sum_runs(1 / norm, teams.event_start)
        excess = (total - np.nan_to_num(common)[event]) / norm
    return moves - weight * np.nan_to_num(excess)[owners_of(teams.team_start)]


@allocation_free
def _place_members(
    time: Floats,
    member_start: Indices,
    competitor: Any,
    blocks: Blocks,
    knots_a_member: Floats,
    counters: NDArray[np.int64],
    knot_time: Floats,
    places: Places,
) -> None:
    """Put each pool's knots at quantiles of its members' times, then each member between two."""
    for event in range(len(time)):
        for member in range(member_start[event], member_start[event + 1]):
            who = competitor[member]
            if blocks.knots[who]:
                first = blocks.first[who]
                knot = first + int(counters[0, first] * knots_a_member[who] + 1e-9)
                knot_time[knot] = min(knot_time[knot], time[event])
                counters[0, first] += 1
    for event in range(len(time)):
        for member in range(member_start[event], member_start[event + 1]):
            who = competitor[member]
            if blocks.knots[who]:
                first, last = blocks.first[who], blocks.first[who] + blocks.knots[who] - 1
                knot = first + counters[1, first]
                while knot < last and knot_time[knot + 1] <= time[event]:
                    knot += 1
                counters[1, first] = knot - first
                places.knot[member] = knot
                if knot < last:
                    span = knot_time[knot + 1] - knot_time[knot]
                    places.fraction[member] = (time[event] - knot_time[knot]) / span
