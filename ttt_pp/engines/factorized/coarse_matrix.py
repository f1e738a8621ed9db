"""The stiffness of the coarse correction, by a Kalman filter over each chain.

``Pᵀ (K + Λ⁻¹)⁻¹ P`` is the sum of squared innovations when the columns of ``P`` are filtered as if
they were observations. Between two knots every column's innovation is a mix of a few: those of the
state that the chain entered with, and of the two knots' own ramps. Only these are filtered, and
they are expanded to all knots once for each interval.
"""

from bisect import bisect_left
from functools import reduce
from itertools import pairwise
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ttt_pp.engines.factorized.passes import Passes
from ttt_pp.engines.factorized.vector_messages import States, condition, predict, size_of
from ttt_pp.model.arrays import Floats, Indices, Singles, freeze
from ttt_pp.model.compiled import allocation_free, inlined, scratch, signed, unsigned
from ttt_pp.model.dynamics import MAX_STATE

MOST_KNOTS = 64

# A knot whose trace on a chain's state has faded below this is dropped from that chain.
_FADED = 1e-4
# What is totalled for each skill. The last two columns are there only if members have shares.
_PRECISION, _STEP, _PLACE, _SHARED, _SQUARED = range(5)


class Blocks(NamedTuple):
    """For each competitor, its group's first knot, count of knots and first cell of the matrix."""

    first: NDArray[np.int64]
    knots: NDArray[np.int64]
    cell: NDArray[np.int64]


def stiffness_of(
    passes: Passes, place: Any, bits: int, share: Floats | None, blocks: Blocks, cells: int
) -> Floats:
    """Return the cells of all groups' matrices, of which the lower triangles are filled."""
    plan, ends, states = passes.plan, passes.plan.chain_start, passes.states
    shape = int(ends[-1]), 3 if share is None else 5
    # The next pass would overwrite these messages unread, so their memory is free until then.
    spare = passes.chains.left.ravel().view(np.float32)[: shape[0] * shape[1]]
    totals = spare.reshape(shape) if len(spare) == shape[0] * shape[1] else np.empty(shape, "f")
    totals.fill(0.0)
    share = np.zeros(0) if share is None else share
    sites, steps = passes.chains.sites, passes.chains.step

    def total(run: slice) -> None:
        _total_sites(plan.skill[run], sites[run], steps[run], place[run], share[run], bits, totals)

    passes.each(total, _runs_of_whole_times(passes))
    if passes.seams is not None:
        member, rest = passes.seams.member, slice(len(plan.skill), None)
        skill, step = plan.skill[member], np.zeros(len(member))
        freeze(skill)
        own = share[member] if len(share) else share
        _total_sites(skill, passes.sites[rest], step, place[rest], own, bits, totals)
    if states is not None and passes.steps is None:
        _, move, noise = plan.problem.prior  # by skill, as they are for steps with sites
        assert move is not None
        states = states._replace(move=move, noise=noise)
    # Each run has a copy of the cells, and many small pools have more of those than members.
    count = min(len(passes.busy_parts), max(2, len(plan.skill) // (4 * cells + 1)))
    cuts = ends.searchsorted(int(ends[-1]) * np.arange(count + 1) // count)

    def of_run(number: int) -> Floats:
        out, work = np.zeros(cells), np.zeros((4, MAX_STATE + 2, 3 * MOST_KNOTS))
        run = cuts[number], cuts[number + 1]
        _accumulate(ends, *run, states, passes.prior, totals, blocks, work, out)
        return out

    return reduce(iadd, passes.each(of_run, range(count)))


def _runs_of_whole_times(passes: Passes) -> list[slice]:
    """Return the parts' runs of members, each cut moved back so that no two runs share a skill."""
    event, time, starts = (
        passes.plan.event,
        passes.plan.problem.table.time,
        passes.plan.member_start,
    )
    later = [part.events[0] for part in passes.busy_parts[1:]]
    cuts = [bisect_left(event, time[event[first]], key=time.__getitem__) for first in later]
    return [slice(*ends) for ends in pairwise(starts[[0, *cuts, -1]])]


@allocation_free
def _total_sites(
    skill: Indices, sites: Floats, step: Floats, place: Any, share: Floats, bits: int, out: Singles
) -> None:
    unit = 1 / (1 << bits)
    for member in range(len(skill)):
        row, precision = unsigned(skill[member]), sites[member, 0]
        out[row, _PRECISION] += precision
        out[row, _STEP] += step[member]
        out[row, _PLACE] = np.int32(place[member] & ((MOST_KNOTS << bits) - 1)) * unit
        if len(share):
            out[row, _SHARED] += precision * share[member]
            out[row, _SQUARED] += precision * share[member] ** 2


@inlined
def _expand(
    size: int, work: Floats, oldest: int, knot: int, count: int, cells: Floats, cell: int
) -> int:
    """Add one interval to the matrix's lower triangle, and return the oldest knot that counts."""
    filtered, basis, mixed, width = work[0, 0], work[1], work[2], size + 2
    stop = min(knot + 2, count)
    for j in range(oldest, stop):
        basis[size, j], basis[size + 1, j] = j == knot, j == knot + 1
    for a in range(width):
        for j in range(oldest, stop):
            total = 0.0
            for b in range(width):
                total += filtered[(size + max(a, b)) * width + min(a, b)] * basis[b, j]
            mixed[a, j] = total
    for i in range(oldest, stop):
        for a in range(size if i < knot else width):
            for j in range(unsigned(oldest), unsigned(i + 1)):
                cells[np.uint64(cell + i * count + j)] += basis[a, i] * mixed[a, j]
    for j in range(oldest, stop):
        for a in range(size):
            mixed[a, j] = 0.0
            for b in range(width):
                mixed[a, j] += filtered[a * width + b] * basis[b, j]
        trace = 0.0
        for a in range(size):
            basis[a, j] = mixed[a, j]
            trace += abs(mixed[a, j])
        if j == oldest and j < knot and trace < _FADED:
            oldest += 1
    return oldest


@allocation_free
def _accumulate(
    chain_start: Indices,
    first: int,
    stop: int,
    states: States | None,
    prior: Floats,
    totals: Singles,
    blocks: Blocks,
    work: Floats,
    cells: Floats,
) -> None:
    """Add the stiffness of competitors ``first:stop`` to the lower triangles in ``cells``.

    ``filtered`` has a row of means for each entry of the state, and then the innovations' sums.
    """
    size = 1 if states is None else size_of(states)
    filtered, basis, message, width = work[0, 0], work[1], work[3], size + 2
    for who in range(first, stop):
        skill, end, count = signed(chain_start[who]), chain_start[who + 1], blocks.knots[who]
        for i in range(size):
            for j in range(count):
                basis[i, j] = 0.0
        for j in range(size + size * size):
            message[0, j] = 1 / prior[who, 0] if states is None else 0.0
        oldest = -1
        while count and skill < end:
            mark = int(totals[skill, _PLACE])
            oldest = mark % count if oldest < 0 else oldest
            for i in range(size + width):
                for j in range(width):
                    filtered[i * width + j] = i == j < size
            while skill < end and int(totals[skill, _PLACE]) == mark:
                if states is None:
                    message[0, 1] += totals[skill, _STEP]
                else:
                    _move(states, skill, filtered)
                    predict(states, skill, message, 0)
                _observe(size, totals, skill, totals[skill, _PLACE] - mark, message, filtered)
                skill += 1
            oldest = _expand(size, work, oldest, mark % count, count, cells, blocks.cell[who])


@inlined
def _move(states: States, skill: int, means: Floats) -> None:
    size, column = size_of(states), scratch()
    for j in range(size + 2):
        for k in range(size):
            column[k], means[k * (size + 2) + j] = means[k * (size + 2) + j], 0.0
        for i in range(size):
            for k in range(size):
                means[i * (size + 2) + j] += states.move[skill, i, k] * column[k]


@inlined
def _observe(
    size: int, totals: Singles, skill: int, fraction: float, message: Floats, filtered: Floats
) -> None:
    """Filter one skill's sites as one observation of their mean share of the two ramps."""
    precision, share, scatter = np.float64(totals[skill, _PRECISION]), 1.0, 0.0
    if precision == 0:
        return
    if totals.shape[1] > _SHARED:
        share = totals[skill, _SHARED] / precision
        scatter = max(totals[skill, _SQUARED] - share * totals[skill, _SHARED], 0.0)
    weight, width, kept = precision / (1 + precision * message[0, size]), size + 2, scratch()
    for j in range(width):
        ramp = 0.0 if j < size else fraction if j > size else 1 - fraction
        kept[2 * j], kept[2 * j + 1] = share * ramp - filtered[j], ramp
        for k in range(j + 1):
            added = weight * kept[2 * j] * kept[2 * k] + scatter * ramp * kept[2 * k + 1]
            filtered[(size + j) * width + k] += added
    for i in range(size):
        for j in range(width):
            filtered[i * width + j] += message[0, size + i] * weight * kept[2 * j]
    condition(size, message, 0, precision, 0.0)
