"""The kernels of `Factor`, each of which takes the front through a run of blocks, in place.

In a block, ``L S Lᵀ`` is the covariance of the gaps' innovations and ``C`` is their covariance with
the front after it. A vector on the front is a row.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.gaussian import dense
from ttt_pp.gaussian.blocks import Blocks, Readings
from ttt_pp.gaussian.dense import FIRST_TRANSPOSED, PLAIN, SECOND_TRANSPOSED, matrix, product
from ttt_pp.gaussian.triplets import (
    add_entries,
    add_product,
    fill,
    move_rows,
    move_symmetric,
    part,
    read_rows,
    subtract_rows,
)
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free, inlined

# Past this share of a site's variance in its innovation's, 1 − share has lost digits.
_WEAK_SITE = 0.99
# Constants that are not literals, so that a callee compiles once for both.
_YES: Any = np.True_
_NO: Any = np.False_


class Stages(NamedTuple):
    """The filtered blocks, end to end, and the BLAS routines of their precision.

    Attributes
    ----------
    whiten : ndarray
        Each ``L⁻¹``, laid out as the gaps' ``with_gaps``.
    white, white_start : ndarray
        Each ``L⁻¹ C``, and where it starts.
    negative : ndarray, shape (blocks,)
        How many of the first signs in ``S`` are −1.
    """

    whiten: Floats
    white: Floats
    white_start: Any
    negative: Any
    blas: Any


class Work(NamedTuple):
    """Scratch: ``wide`` has room for two matrices on the front, and ``square`` for two on gaps."""

    wide: Floats
    square: Floats
    spare: Floats


@inlined
def _stage(blocks: Blocks, stages: Stages, block: int) -> tuple[Floats, Floats]:
    width = blocks.gaps.start[block + 1] - blocks.gaps.start[block]
    return (
        matrix(stages.whiten, blocks.gaps.with_gaps_start[block], width, width),
        matrix(stages.white, stages.white_start[block], width, blocks.size[block]),
    )


@inlined
def _sign_columns(rows: Floats, negative: int) -> None:
    for j in range(negative):
        for i in range(len(rows)):
            rows[i, j] = -rows[i, j]


@inlined
def _advance(
    front: Floats, move: Any, noise: Any, white: Floats, negative: int, blas: Any, work: Work
) -> None:
    """Step the front's covariance over a block, and take away what its gaps explain."""
    move_symmetric(front, move, _NO, matrix(work.wide[0], 0, len(move), white.shape[1]), work.spare)
    add_entries(front, noise)
    dense.add_gram(blas, front, 1.0, white[:negative])
    dense.add_gram(blas, front, -1.0, white[negative:])


@allocation_free
def filter_blocks(
    blocks: Blocks,
    stages: Stages,
    work: Work,
    front: Floats,
    per_gap: Floats,
    first: int,
    stop: int,
    given: int,
) -> int:
    """Fill in the stages, and return ``stop`` or the first block that has no Cholesky factor.

    Its ``whiten`` is then its innovations' covariance. The block ``given`` has its ``whiten``
    already. The rows of ``per_gap`` are the two bands of noise and the sites' variances ``Σ``, and
    then two results: ``1 − Σ diag (L S Lᵀ)⁻¹``, and the gap's part of the log determinant.
    """
    gaps, blas = blocks.gaps, stages.blas
    for block in range(first, stop):
        whiten, white = _stage(blocks, stages, block)
        (width, size), at, load = white.shape, gaps.start[block], part(gaps.load, block)
        covariance = matrix(work.wide[0], 0, width, size)
        predicted = matrix(work.square[0], 0, width, width)
        read_rows(covariance, load, front)
        fill(predicted, gaps.with_gaps, gaps.with_gaps_start[block])
        add_product(predicted, 1.0, covariance, load, _YES)
        for i in range(width):
            predicted[i, i] += per_gap[0, at + i]
            if i:
                predicted[i, i - 1] += per_gap[1, at + i - 1]
                predicted[i - 1, i] += per_gap[1, at + i - 1]
        if block != given:
            # A failed factorization spoils the matrix, which is then built again for the caller.
            for attempt in range(2):
                fill(whiten, work.square[0], 0)
                for i in range(width):
                    whiten[i, i] += per_gap[2, at + i]
                if attempt:
                    return block
                if dense.invert_root(blas, whiten):
                    break
            for i in range(width):
                per_gap[4, at + i] = -2 * math.log(whiten[i, i])
        negative, other = stages.negative[block], matrix(work.square[1], 0, width, width)
        _unexplained(blas, per_gap[3, at:], per_gap[2, at:], whiten, negative, predicted, other)
        move = part(blocks.move, block)
        move_rows(covariance, move, _NO, 1.0, work.spare)
        add_entries(covariance, part(gaps.with_front, block))
        product(blas, white, 0.0, 1.0, whiten, covariance, PLAIN)
        _advance(front, move, part(blocks.noise, block), white, negative, blas, work)
    return stop


@inlined
def _unexplained(
    blas: Any,
    out: Floats,
    variance: Floats,
    whiten: Floats,
    negative: int,
    predicted: Floats,
    other: Floats,
) -> None:
    width, has_weak = len(whiten), False
    for j in range(width):
        out[j] = 1.0
    for i in range(width):
        sign = -1.0 if i < negative else 1.0
        for j in range(width):
            out[j] -= sign * variance[j] * whiten[i, j] * whiten[i, j]
    for j in range(width):
        if out[j] < 1 - _WEAK_SITE:
            # I − (D + Σ)⁻¹ Σ = (D + Σ)⁻¹ D, which subtracts nothing.
            if not has_weak:
                product(blas, other, 0.0, 1.0, whiten, predicted, PLAIN)
            out[j], has_weak = 0.0, True
            for i in range(width):
                out[j] += (-1.0 if i < negative else 1.0) * whiten[i, j] * other[i, j]


@allocation_free
def substitute(
    blocks: Blocks, stages: Stages, work: Work, front: Floats, values: Floats, backward: bool
) -> None:
    """Whiten ``values`` of shape ``(gaps, q)``, or go back from there to ``J @ values``.

    ``front`` starts as ``q`` rows of zeros.
    """
    count, blas, last = values.shape[1], stages.blas, len(blocks.size) - 1
    for step in range(last + 1):
        block = last - step if backward else step
        whiten, white = _stage(blocks, stages, block)
        load, move = part(blocks.gaps.load, block), part(blocks.move, block)
        width, own = len(whiten), values[blocks.gaps.start[block] :]
        given = matrix(work.square[0], 0, count, width)
        found = matrix(work.square[1], 0, count, width)
        for i in range(width):
            for q in range(count):
                given[q, i] = own[i, q]
        if backward:
            product(blas, given, 1.0, -1.0, front, white, SECOND_TRANSPOSED)
            _sign_columns(given, stages.negative[block])
        else:
            add_product(given, -1.0, front, load, _YES)
        product(blas, found, 0.0, 1.0, given, whiten, PLAIN if backward else SECOND_TRANSPOSED)
        for i in range(width):
            for q in range(count):
                own[i, q] = found[q, i]
        move_rows(front, move, backward, 1.0, work.spare)
        if backward:
            add_product(front, 1.0, found, load, _NO)
        else:
            _sign_columns(found, stages.negative[block])
            product(blas, front, 1.0, 1.0, found, white, PLAIN)


@allocation_free
def replay(
    blocks: Blocks,
    stages: Stages,
    work: Work,
    front: Floats,
    readings: Readings,
    variance: Floats,
    onward: Floats,
    first: int,
    stop: int,
) -> None:
    """Filter again, and condition some readings on their own blocks and all earlier ones.

    ``variance`` starts as that of their new noise. ``onward`` gets their covariances with the
    front after each block, end to end.
    """
    blas, filled = stages.blas, 0
    for block in range(first, stop):
        whiten, white = _stage(blocks, stages, block)
        (width, size), at, negative = white.shape, readings.start[block], stages.negative[block]
        count, move = readings.start[block + 1] - at, part(blocks.move, block)
        covariance, load = matrix(onward, filled, count, size), part(readings.load, block)
        filled += covariance.size
        read_rows(covariance, load, front)
        for entry in load:
            variance[at + entry.row] += entry.value * covariance[entry.row, entry.column]
        with_gaps = matrix(work.square[0], 0, count, width)
        seen = matrix(work.square[1], 0, count, width)
        fill(with_gaps, readings.with_gaps, readings.with_gaps_start[block])
        add_product(with_gaps, 1.0, covariance, part(blocks.gaps.load, block), _YES)
        product(blas, seen, 0.0, 1.0, with_gaps, whiten, SECOND_TRANSPOSED)
        for i in range(count):
            total = 0.0
            for j in range(width):
                total += (-1.0 if j < negative else 1.0) * seen[i, j] * seen[i, j]
            variance[at + i] -= total
        _sign_columns(seen, negative)
        move_rows(covariance, move, _NO, 1.0, work.spare)
        add_entries(covariance, part(readings.with_front, block))
        product(blas, covariance, 1.0, -1.0, seen, white, PLAIN)
        _advance(front, move, part(blocks.noise, block), white, negative, blas, work)


@allocation_free
def smooth_blocks(
    blocks: Blocks,
    stages: Stages,
    work: Work,
    later: Floats,
    diagonals: Floats,
    inverses: Floats,
    queried: Any,
    first: int,
    stop: int,
) -> None:
    """Go back, with the curvature ``Λ`` that ``later`` blocks put on the front.

    ``inverses`` gets these blocks of ``J``, end to end. The rows of ``diagonals`` get their
    diagonal, and the part of it that is owed to ``Λ``. ``queried`` is the readings' ``start``, and
    the ``variance`` and ``onward`` that `replay` left. The variances are finished here.
    """
    gaps, blas = blocks.gaps, stages.blas
    start, variance, onward = queried
    unread = len(onward)
    for block in range(stop - 1, first - 1, -1):
        whiten, white = _stage(blocks, stages, block)
        (width, size), at, count = white.shape, gaps.start[block], start[block + 1] - start[block]
        unread -= count * size
        rows, half = matrix(onward, unread, count, size), matrix(work.wide[0], 0, count, size)
        fill(half, onward, unread)
        dense.times_triangle(blas, half, later)
        dense.subtract_forms(variance[start[block] :], rows, half, later, work.wide[1])

        signed, place = matrix(work.square[0], 0, width, width), gaps.with_gaps_start[block]
        fill(signed, stages.whiten, place)
        _sign_columns(signed[: stages.negative[block]], width)
        gain, pulled = matrix(work.wide[0], 0, width, size), matrix(work.wide[1], 0, width, size)
        inverse = matrix(inverses, place - gaps.with_gaps_start[first], width, width)
        product(blas, gain, 0.0, 1.0, signed, white, FIRST_TRANSPOSED)
        dense.times_symmetric(blas, pulled, gain, later)
        product(blas, inverse, 0.0, 1.0, pulled, gain, SECOND_TRANSPOSED)
        for i in range(width):
            diagonals[1, at + i] = inverse[i, i]
        product(blas, inverse, 1.0, 1.0, signed, whiten, FIRST_TRANSPOSED)
        for i in range(width):
            diagonals[0, at + i] = inverse[i, i]

        # With M the move, H the load and G the gain, Λ before = Mᵀ Λ M − Hᵀ X − Xᵀ H,
        # where X = G Λ M − J H / 2.
        move, load = part(blocks.move, block), part(gaps.load, block)
        move_rows(pulled, move, _YES, 1.0, work.spare)
        add_product(pulled, -0.5, inverse, load, _NO)
        move_symmetric(later, move, _YES, matrix(work.wide[0], 0, len(move), size), work.spare)
        subtract_rows(later, load, pulled)
