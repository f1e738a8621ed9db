"""The white matrix ``B``, its slow modes, and conjugate gradients on eight vectors at a time.

Results hardly hold the level that a community shares, but its blocks believe that they do. The
slow modes are spanned by ``V = Rᵀ D Φ``, which is each block's nearest way to follow the hats ``Φ``
under any drift. The preconditioner ``P`` is ``B`` within that span, and ``I`` across it.

References
----------
Hestenes and Stiefel (1952), Methods of conjugate gradients for solving linear systems.
Nicolaides (1987), Deflation of conjugate gradients with applications to boundary value problems.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.gaussian.chains import MarkovChains
from ttt_pp.gaussian.gap_noise import GapNoise
from ttt_pp.gaussian.solver.hats import MOST_KNOTS, Hats
from ttt_pp.gaussian.solver.modes import Band, Modes
from ttt_pp.gaussian.solver.root import AHEAD, Root, Rows
from ttt_pp.gaussian.solver.split import Split
from ttt_pp.gaussian.solver.variables import Variables
from ttt_pp.model.arrays import Floats, Indices, owners_of
from ttt_pp.model.compiled import allocation_free, compiled, signed
from ttt_pp.model.errors import NotConverged
from ttt_pp.model.lanes import WIDTH, empty_rows, filled, load, prefetch, store
from ttt_pp.model.machine import usable_cores

Result = TypeVar("Result")

_MAX_ITER = 5_000
# A vector's relative error is about the square root of this.
_FOR_VECTORS = 1e-15
# Shorter vectors would only fight over the interpreter's lock. All threads' rows take 2.5 GB.
_FEWEST_ROWS, _MOST_ROWS = 5_000, 4_000_000
# A combination of hats that the blocks follow less than this is no mode, and rounding spoils it.
_REDUNDANT = 1e-5


class White:
    """``B`` for the sites that gave ``noise``.

    Attributes
    ----------
    modes : Modes
        ``B`` within the slow modes.
    between, pulls : Rows
        `Split.between`, and ``D Φ``.
    """

    def __init__(self, variables: Variables, hats: Hats, noise: GapNoise) -> None:
        self.variables, self.hats, self.split = variables, hats, Split(variables, noise)
        prior = MarkovChains.of(variables.problem, variables.skill)
        self.root = Root(variables, prior, self.split.within)
        self.between = Rows.of(self.split.between)
        self._large = None if self.split.large is None else Rows.of(self.split.large)
        self.pulls = Rows.of(self.split.within @ hats.heights)
        self._find_modes()

    def vector(self) -> Floats:
        """Return room for eight white vectors."""
        return empty_rows(self.root.size)

    def workspace(self) -> Floats:
        """Return room for eight vectors of variables, and for what `between` reads after them."""
        return empty_rows(self.split.between.shape[1])

    def whitened(self, pulls: Floats) -> Floats:
        """Return ``Rᵀ @ pulls``, for at most eight columns."""
        count, source, out = len(pulls), empty_rows(len(pulls)), self.vector()
        source[:, : pulls.shape[1]], source[:, pulls.shape[1] :], out[:] = pulls, 0.0, 0.0
        self.root.whiten(Rows.identity(count), source, out, out, (0, 0))
        return out

    def coloured(self, white: Floats) -> Floats:
        """Return ``R @ white``."""
        return self.root.colour(white, empty_rows(len(self.variables)))

    def multiply(self, pulls: Floats, tolerance: float = _FOR_VECTORS) -> Floats:
        """Return the skills' covariance times ``pulls``, both of shape ``(skills, q)``."""
        variables, out = self.variables, np.empty(pulls.shape)
        if len(variables) < len(pulls):
            pulls = np.add.reduceat(pulls, variables.skill)

        def run(first: int) -> None:
            lanes = pulls[:, first : first + WIDTH]
            found = self.coloured(self.solve(self.whitened(lanes), relative=tolerance)[0])
            out[:, first : first + WIDTH] = found[variables.of_skill, : lanes.shape[1]]

        list(self.each(run, range(0, pulls.shape[1], WIDTH)))
        return out

    def each(
        self, work: Callable[[int], Result], tasks: range, threads: int | None = None
    ) -> Iterator[Result]:
        """Yield ``work`` of each task in order, on as many threads as have room for a solve."""
        rows = max(self.root.size, self.split.between.shape[1], 1)
        count = min(threads or usable_cores(), len(tasks), _MOST_ROWS // rows)
        work = np.errstate(all="ignore")(work)
        if count <= 1 or rows < _FEWEST_ROWS:
            yield from map(work, tasks)
            return
        with ThreadPoolExecutor(count) as pool:
            yield from pool.map(work, tasks)

    def spread(self, white: Floats, work: Floats) -> Floats:
        """Fill ``work`` so that `between` times it is ``N R @ white``, and return it."""
        self.root.colour(white, work)
        if self._large is not None:
            gaps = work[len(self.variables) :]
            gaps[:] = self.split.noise.weigh(self._large.times(work, gaps))
        return work

    def apply(self, white: Floats, out: Floats, work: Floats, own: float = 1.0) -> Floats:
        """Set ``out`` to ``B @ white``, or with ``own=0`` to ``(B − I) @ white``.

        It returns each lane's ``white · out``.
        """
        return self.root.whiten(self.between, self.spread(white, work), white, out, (own, 0.0))

    def restrict(self, white: Floats, work: Floats) -> Floats:
        """Return ``Vᵀ @ white``."""
        return self.modes.from_hats(self._gather(white, work))

    def _gather(self, white: Floats, work: Floats) -> Floats:
        out = np.zeros((self.hats.start[-1], WIDTH))
        _add_transposed(self.pulls, self.root.colour(white, work), out)
        return out

    def lift(self, modes: Floats, base: Floats, out: Floats, kept: Any = (1.0, 0.0)) -> Floats:
        """Set ``out`` to ``kept[0] · base + kept[1] · out + V @ modes``, and return it."""
        self.root.whiten(self.pulls, self.modes.to_hats(modes), base, out, kept)
        return out

    def _find_modes(self) -> None:
        start, count = self.hats.start, self.hats.start[-1]
        white, work = self.vector(), self.workspace()
        white[:] = 0.0
        # Communities share no block, so one vector can hold one hat of each.
        knot = np.arange(count) - start[owners_of(start)]
        self._shapes = np.empty((len(self.variables), MOST_KNOTS))  # R V, by knot
        overlap = np.empty((count, MOST_KNOTS))  # Vᵀ V
        for first in range(0, MOST_KNOTS, WIDTH):
            chosen = 1.0 * (knot[:, None] == first + np.arange(WIDTH))
            self.root.whiten(self.pulls, chosen, white, white, (0.0, 0.0))
            overlap[:, first : first + WIDTH] = self._gather(white, work)
            self._shapes[:, first : first + WIDTH] = work[: len(self._shapes)]
        units = _orthonormal(overlap, start)
        coupling = Band.zeros(self.hats.tiers)  # Vᵀ (B − I) V
        if self._large is None:
            _add_couplings(self.between, self._shapes, self._first_hat, coupling)
        else:
            image = self.vector()
            for first in range(0, count, WIDTH):
                self.root.whiten(self.pulls, np.eye(count, WIDTH, -first), white, white, (0, 0))
                self.apply(white, image, work, own=0.0)
                coupling.square[:count, first : first + WIDTH] = self._gather(image, work)
        if not np.isfinite(coupling.flat).all():
            raise _unsettled()
        self.modes = Modes(coupling, units, self.hats.tiers)

    @property
    def _first_hat(self) -> Indices:
        return self.hats.start[self.hats.community]

    def slow_variances(
        self, rows: csr_array | None = None, *, beyond_first: bool = False
    ) -> Floats:
        """Return what the slow modes add to the variances of the variables, or of sums of them.

        That is ``E⁻¹ − I`` within them, or ``beyond_first`` order in ``I − E``, ``E⁻¹ − 2I + E``.
        """
        middle = self.modes.in_hats(own=-1.0 - beyond_first, itself=1.0 * beyond_first)
        sums = Rows.identity(len(self.variables)) if rows is None else Rows.of(rows)
        out = np.zeros(len(sums.start) - 1)
        _add_forms(sums, self._shapes, self._first_hat, middle, out)
        return out

    def solve(self, residual: Floats, *, absolute: float = 0.0, relative: float = 0.0) -> Solved:
        """Return ``B⁻¹ @ residual``, and leave in ``residual`` what is not solved for.

        It stops once the preconditioned residual's energy is within ``absolute``, plus
        ``relative`` times the solution's. A variance's relative error is of that order.
        """
        solution, direction, image, work = *(self.vector() for _ in range(3)), self.workspace()
        solution[:] = 0.0
        squares, size, energy = np.einsum("vq,vq->q", residual, residual), 0.0, 0.0
        steps: list[Floats] = []
        ratios: list[Floats] = []
        for _ in range(_MAX_ITER):
            slow = self.restrict(residual, work)
            halfway = self.modes.over_root(slow)
            size, previous = squares + (halfway**2 - slow**2).sum(axis=0), size
            if not np.isfinite(size).all():
                break
            active = size > absolute + relative * energy
            if not active.any():
                return solution, np.array(steps), np.array(ratios)
            ratio = np.divide(size, previous, np.zeros(WIDTH), where=active & (previous > 0))
            self.lift(self.modes.over_transpose(halfway) - slow, residual, direction, (1.0, ratio))
            bend = self.apply(direction, image, work)
            step = np.divide(size, bend, np.zeros(WIDTH), where=active)
            _advance(step, direction, image, solution, residual, squares)
            energy += step * size
            steps.append(step)
            ratios.append(ratio)
        raise _unsettled()


Solved = tuple[Floats, Floats, Floats]
"""The solutions, and each iteration's step and share of the last direction, ``(iterations, 8)``."""


def _unsettled() -> NotConverged:
    return NotConverged(
        "The solve for a correlated variance did not settle. Results with almost no noise "
        "beside the prior cause that: raise beta or score_sigma, narrow the prior, or use "
        "--method joint (method='joint')."
    )


def _orthonormal(overlap: Floats, start: Indices) -> csr_array:
    """Return the combinations of each community's hats whose modes are orthonormal."""
    from scipy.sparse import block_diag

    parts: list[Any] = [csr_array((0, 0))]
    for number in np.flatnonzero(np.diff(start)):
        own = overlap[start[number] : start[number + 1]]
        if not np.isfinite(own).all():
            raise _unsettled()
        sizes, axes = np.linalg.eigh(own[:, : len(own)])
        kept = sizes > max(_REDUNDANT * sizes[-1], 1e-30)
        parts.append(axes[:, kept] / np.sqrt(sizes[kept]))
    return csr_array(block_diag(parts))


@allocation_free
def _add_transposed(matrix: Rows, source: Floats, out: Floats) -> None:
    for row in range(len(matrix.start) - 1):
        for entry in range(signed(matrix.start[row]), signed(matrix.start[row + 1])):
            column = matrix.column[entry]
            store(out, column, load(out, column) + matrix.value[entry] * load(source, row))


@allocation_free
def _add_couplings(between: Rows, shapes: Floats, first_hat: Indices, out: Band) -> None:
    """Add ``(R V)ᵀ N (R V)`` to ``out``. A shape is 0 past its community's knots."""
    width, parts = out.stride, MOST_KNOTS // WIDTH
    last = len(between.column) - 1
    for row in range(len(first_hat)):
        for entry in range(signed(between.start[row]), signed(between.start[row + 1])):
            column, later = between.column[entry], between.column[min(entry + AHEAD, last)]
            for part in range(parts):
                prefetch(shapes, later * parts + part)
            for knot in range(MOST_KNOTS):
                factor = between.value[entry] * shapes[row, knot]
                target = out.flat[(first_hat[row] + knot) * width + first_hat[column] :]
                for part in range(parts):
                    added = factor * load(shapes, column * parts + part)
                    store(target, part, load(target, part) + added)


@compiled
def _add_forms(sums: Rows, shapes: Floats, first_hat: Indices, middle: Band, out: Floats) -> None:
    """Total each sum's shapes by community, and add the quadratic form of those in ``middle``."""
    parts, width = MOST_KNOTS // WIDTH, middle.stride
    totals, hats = np.zeros((middle.size, MOST_KNOTS)), np.zeros(middle.size, np.int64)
    flat, form = middle.flat, np.zeros(WIDTH)
    for row in range(len(out)):
        count = 0
        for entry in range(signed(sums.start[row]), signed(sums.start[row + 1])):
            variable, place = sums.column[entry], 0
            while place < count and hats[place] != first_hat[variable]:
                place += 1
            if place == count:
                hats[place], totals[place], count = first_hat[variable], 0.0, count + 1
            for part in range(parts):
                added = sums.value[entry] * load(shapes, variable * parts + part)
                store(totals, place * parts + part, load(totals, place * parts + part) + added)
        total = filled(0.0)
        for one in range(count):
            for other in range(count):
                for knot in range(MOST_KNOTS):
                    if totals[one, knot] != 0:
                        line = flat[(hats[one] + knot) * width + hats[other] :]
                        for part in range(parts):
                            product = load(line, part) * load(totals, other * parts + part)
                            total = total + totals[one, knot] * product
        store(form, 0, total)
        out[row] += form.sum()


@allocation_free
def _advance(
    step: Floats, direction: Floats, image: Floats, solution: Floats, residual: Floats, out: Floats
) -> None:
    length, total = load(step, 0), filled(0.0)
    for row in range(len(solution)):
        store(solution, row, load(solution, row) + length * load(direction, row))
        left = load(residual, row) - length * load(image, row)
        store(residual, row, left)
        total = total + left * left
    store(out, 0, total)
