"""The stiffness of the coarse correction, by a Kalman filter over each chain.

``Pᵀ (K + Λ⁻¹)⁻¹ P`` is the sum of squared innovations when the columns of ``P`` are filtered as if
they were observations. Between two knots every column's innovation is a mix of a few: those of the
state that the chain entered with, and of the two knots' own ramps. Only these are filtered, and
they are expanded to all knots once for each interval.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import allocation_free, inlined, unsigned

# A knot whose trace on a chain's state has faded below this is dropped from that chain.
_FADED = 1e-4


class Blocks(NamedTuple):
    """For each competitor, its pool's first knot, count of knots and first cell of the matrix."""

    first: NDArray[np.int64]
    knots: NDArray[np.int64]
    cell: NDArray[np.int64]


@allocation_free
def total_sites(
    skill: Indices, sites: Floats, knot: Any, fraction: Any, share: Floats | None, totals: Any
) -> None:
    """Sum each skill's site precisions times 1 and its share, and note its knot and fraction."""
    for member in range(len(skill)):
        row = unsigned(skill[member])
        totals[row, 0] += sites[member, 0]
        totals[row, 1] += sites[member, 0] if share is None else sites[member, 0] * share[member]
        if share is not None:
            totals[row, 2] += sites[member, 0] * share[member] ** 2
        totals[row, 3] = knot[member] % 64 + min(fraction[member], 0.99999)


@inlined
def _multiply_by_move(move: Floats, skill: int, matrix: Floats, width: int, spare: Floats) -> None:
    size = move.shape[1]
    for j in range(width):
        for i in range(size):
            spare[0, i] = 0.0
            for k in range(size):
                spare[0, i] += move[skill, i, k] * matrix[k, j]
        for i in range(size):
            matrix[i, j] = spare[0, i]


@inlined
def _expand(
    size: int, scratch: Floats, oldest: int, knot: int, count: int, cells: Floats, cell: int
) -> int:
    """Add one interval to the matrix's lower triangle, and return the oldest knot that counts."""
    means, gram, basis, mixed = scratch[1], scratch[2], scratch[3], scratch[4]
    stop = min(knot + 2, count)
    for j in range(oldest, stop):
        basis[size, j], basis[size + 1, j] = j == knot, j == knot + 1
    for a in range(size + 2):
        for j in range(oldest, stop):
            total = 0.0
            for b in range(size + 2):
                total += gram[max(a, b), min(a, b)] * basis[b, j]
            mixed[a, j] = total
    for i in range(oldest, stop):
        for a in range(size if i < knot else size + 2):
            for j in range(unsigned(oldest), unsigned(i + 1)):
                cells[np.uint64(cell + i * count + j)] += basis[a, i] * mixed[a, j]
    for j in range(oldest, stop):
        for a in range(size):
            mixed[a, j] = 0.0
            for b in range(size + 2):
                mixed[a, j] += means[a, b] * basis[b, j]
        trace = 0.0
        for a in range(size):
            basis[a, j] = mixed[a, j]
            trace += abs(mixed[a, j])
        if j == oldest and j < knot and trace < _FADED:
            oldest += 1
    return oldest


@allocation_free
def accumulate_stiffness(
    chain_start: Indices,
    first: int,
    stop: int,
    move: Floats | None,
    noise: Floats,
    totals: Any,
    blocks: Blocks,
    scratch: Floats,
    cells: Floats,
) -> None:
    """Add the stiffness of competitors ``first:stop`` to the lower triangles in ``cells``."""
    size = 1 if move is None else noise.shape[1]
    covariance, means, gram, basis, spare = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[5],
    )
    for who in range(first, stop):
        skill, end, count = chain_start[who], chain_start[who + 1], blocks.knots[who]
        for i in range(size):
            for j in range(size):
                covariance[i, j] = 0.0
            for j in range(count):
                basis[i, j] = 0.0
        oldest = -1
        while count and skill < end:
            mark = int(totals[skill, 3])
            knot = (mark - blocks.first[who]) % 64
            oldest = knot if oldest < 0 else oldest
            for i in range(size + 2):
                for j in range(size + 2):
                    means[i, j], gram[i, j] = i == j, 0.0
            while skill < end and int(totals[skill, 3]) == mark:
                if move is not None:
                    _multiply_by_move(move, skill, means, size + 2, spare)
                    _multiply_by_move(move, skill, covariance, size, spare)
                    _multiply_by_move(move, skill, covariance.T, size, spare)
                for i in range(size):
                    for j in range(size):
                        covariance[i, j] += noise[skill, i, j]
                _observe(
                    size, totals, skill, totals[skill, 3] - mark, covariance, means, gram, spare
                )
                skill += 1
            oldest = _expand(size, scratch, oldest, knot, count, cells, blocks.cell[who])


@inlined
def _observe(
    size: int,
    totals: Any,
    skill: int,
    fraction: float,
    covariance: Floats,
    means: Floats,
    gram: Floats,
    spare: Floats,
) -> None:
    """Filter one skill's sites as one observation of their mean share of the two ramps."""
    precision = np.float64(totals[skill, 0])
    if precision == 0:
        return
    share = totals[skill, 1] / precision
    scatter = max(totals[skill, 2] - share * totals[skill, 1], 0.0)
    weight = precision / (1 + precision * covariance[0, 0])
    for j in range(size + 2):
        ramp = 0.0 if j < size else fraction if j > size else 1 - fraction
        spare[0, j], spare[1, j] = share * ramp - means[0, j], ramp
        for k in range(j + 1):
            gram[j, k] += weight * spare[0, j] * spare[0, k] + scatter * ramp * spare[1, k]
    for i in range(size - 1, -1, -1):
        gain = covariance[i, 0] * weight
        for j in range(size + 2):
            means[i, j] += gain * spare[0, j]
        for j in range(size - 1, -1, -1):
            covariance[i, j] -= gain * covariance[0, j]
