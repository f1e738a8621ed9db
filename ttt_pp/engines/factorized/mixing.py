"""Anderson mixing: extrapolate from the last few iterations to where they are heading.

An iteration's *residual* is the change in each site's force at the present mean. That does not
depend on where the zero of skill lies, and it lets the precisions, which settle quickly by
themselves, go unmixed and stay positive. The history holds only changes, so single precision is
enough for it.

References
----------
Walker and Ni (2011), Anderson acceleration for fixed-point iterations.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ttt_pp.engines.factorized.coarse_correction import CoarseCorrection, Places, shift_at
from ttt_pp.engines.factorized.passes import Half, Passes
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free, unsigned, vectorised

Singles = NDArray[np.float32]

# Members are handled in runs that stay in the first-level cache.
_RUN = 1024


class _Memory(NamedTuple):
    """The sites before this iteration, and of earlier iterations all that mixing needs.

    ``residual_changes`` and ``result_changes`` have a row for each remembered iteration.
    """

    before: Floats
    residual: Singles
    correction: Singles
    residual_changes: Singles
    result_changes: Singles


@vectorised
def _dots(shared: Singles, one: Singles, two: Singles) -> tuple[float, float]:
    """The order of these sums is the compiler's, and so the same on every thread."""
    first, second = 0.0, 0.0
    for i in range(len(shared)):
        first += np.float64(shared[i]) * one[i]
        second += np.float64(shared[i]) * two[i]
    return first, second


@allocation_free
def _shift_and_remember(
    sites: Floats,
    marginals: Floats,
    places: Places,
    share: Floats | None,
    shifts: Floats,
    memory: _Memory,
    row: int,
    rows: int,
    first: int,
    stop: int,
    dots: Floats,
) -> None:
    """Apply the coarse correction, store the changes in ``row``, and add up the inner products."""
    for start in range(first, stop, _RUN):
        end = min(start + _RUN, stop)
        for member in range(unsigned(start), unsigned(end)):
            sites[member, 1] += sites[member, 0] * shift_at(places, share, shifts, member)
            stiffening = sites[member, 0] - memory.before[member, 0]
            residual = (
                sites[member, 1] - memory.before[member, 1] - stiffening * marginals[member, 0]
            )
            memory.residual_changes[row, member] = residual - memory.residual[member]
            memory.result_changes[row, member] = residual + memory.correction[member]
            memory.residual[member] = residual
        latest, change = memory.residual[start:end], memory.residual_changes[row][start:end]
        for other in range(rows):
            found = _dots(memory.residual_changes[other][start:end], latest, change)
            dots[0, other] += found[0]
            dots[1, other] += found[1]


@allocation_free
def _extrapolate(sites: Floats, memory: _Memory, weights: Singles, first: int, stop: int) -> None:
    for start in range(first, stop, _RUN):
        end = min(start + _RUN, stop)
        correction = memory.correction[start:end]
        for i in range(end - start):
            correction[i] = 0.0
        for row in range(len(weights)):
            change, weight = memory.result_changes[row][start:end], weights[row]
            for i in range(end - start):
                correction[i] -= weight * change[i]
        for member in range(unsigned(start), unsigned(end)):
            sites[member, 1] += memory.correction[member]
            memory.before[member, 0], memory.before[member, 1] = sites[member, 0], sites[member, 1]


class AndersonMixer:
    """Accelerates the iterations of one `Passes`, from the sites that it has now."""

    def __init__(self, passes: Passes) -> None:
        self._passes = passes
        members = len(passes.chains.sites)
        # A long memory pays where it is cheap. Each row takes 8 bytes a member.
        self._depth = 24 if members <= 2**18 else 8 if members <= 2**23 else 4
        self._memory = _Memory(
            passes.chains.sites.copy(),
            np.zeros(members, np.float32),
            np.zeros(members, np.float32),
            np.empty((self._depth, members), np.float32),
            np.empty((self._depth, members), np.float32),
        )
        self._gram = np.zeros((self._depth, self._depth))
        self.forget()

    def forget(self) -> None:
        """Drop the history. The next iteration only leaves a residual to compare with."""
        self._count = -1

    def step(self, marginals: Floats, levels: CoarseCorrection, shifts: Floats) -> None:
        """Shift the sites by the coarse correction, and extrapolate them."""
        sites, memory = self._passes.chains.sites, self._memory
        row, rows = max(self._count, 0) % self._depth, min(self._count + 1, self._depth)
        self._count += 1

        def remember(half: Half) -> Floats:
            dots = np.zeros((2, rows))
            coarse = levels.places, levels.share, shifts
            _shift_and_remember(sites, marginals, *coarse, memory, row, rows, *half.members, dots)
            return dots

        dots = np.sum(self._passes.each(remember), axis=0)
        self._gram[row, :rows] = self._gram[:rows, row] = dots[1]
        weights = _least_squares(self._gram[:rows, :rows], dots[0]).astype(np.float32)
        self._passes.each(lambda half: _extrapolate(sites, memory, weights, *half.members))


def _least_squares(gram: Floats, target: Floats) -> Floats:
    """Solve the normal equations, damped at the level of single-precision rounding."""
    if not np.isfinite(gram).all():
        return np.zeros(len(target))
    norms = np.sqrt(np.diag(gram)) + np.finfo(float).tiny
    scaled = gram / norms / norms[:, None] + 1e-11 * np.eye(len(target))
    return np.linalg.solve(scaled, target / norms) / norms
