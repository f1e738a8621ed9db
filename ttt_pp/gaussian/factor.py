"""A Kalman filter and smoother over the front, which factor the covariance of the sites' locations.

With ``T`` the prior covariance of the gaps and ``Σ`` the sites' variances, the posterior
comes from ``J = (T + Σ)⁻¹``. The filter is a block Cholesky factorization of ``T + Σ``. The
smoother is Bryson and Frazier's, and gives the blocks on the diagonal of ``J``. Neither inverts a
covariance of skills, so pinned competitors and singular drifts need no special case. With
negative sites ``T + Σ`` is indefinite, and a block's ``L Lᵀ`` becomes ``L S Lᵀ`` for some signs
``S``.

References
----------
Bierman (1973), Fixed interval smoothing with discrete measurements.
"""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.gaussian import kalman
from ttt_pp.gaussian.blocks import BlockPlan, Queries, offsets
from ttt_pp.gaussian.dense import routines, signed_inverse_root
from ttt_pp.gaussian.sites import Sites
from ttt_pp.model.arrays import Flags, Floats, owners_of
from ttt_pp.model.errors import NonFiniteResult

EventBlocks = list[tuple[int, Floats]]
"""Some events, each with the block of ``J`` on its gaps."""


class Inverse(NamedTuple):
    """What the smoother finds.

    Attributes
    ----------
    diagonal, leverage : ndarray, shape (gaps,)
        The diagonals of ``J`` and of ``I − Σ J``, each accurate where it is small.
    events : list
        The block of each event that was chosen.
    variance : ndarray, shape (queries,)
    """

    diagonal: Floats
    leverage: Floats
    events: EventBlocks
    variance: Floats


class Factor:
    """The factorization for the variances of some sites, in the precision of ``dtype``."""

    def __init__(self, plan: BlockPlan, sites: Sites, dtype: type[Any] = np.float64) -> None:
        self.plan, blocks = plan, plan.blocks
        self._dtype: Any = dtype
        count = len(blocks.size)
        self._segments = list(pairwise([*range(0, count, plan.schedule.segment), count]))
        white_start = offsets(plan.width * blocks.size)
        self._stored = (
            np.empty(len(blocks.gaps.with_gaps), dtype),
            np.empty(white_start[-1], dtype),
            white_start,
            np.zeros(count, np.int64),
        )
        per_gap = np.zeros((5, len(plan.order)))
        per_gap[:2] = plan.bands_of(plan.problem.team_noise + sites.blur)
        per_gap[2] = sites.variance[plan.order]
        self._site_variance, self._unexplained = per_gap[2:4]
        self._negative_sites = int((sites.variance < 0).sum())
        self.signs = np.ones(len(plan.order))
        """Those of the rows of `whitened`."""
        self._checkpoints: list[Floats] = []
        front, work = self._front(), self._work(plan.width)
        for first, stop in self._segments:
            size, given = blocks.size[first], -1
            self._checkpoints.append(front[:size, :size].copy())
            arguments = blocks, self._stages, work, front, per_gap
            while (
                given := kalman.filter_blocks(*arguments, max(first, given), stop, given)
            ) < stop:
                per_gap[4, blocks.gaps.start[given]] = self._take_signed_root(given)
        self.log_determinant = float(per_gap[4].sum())
        """``log |det (T + Σ)|``."""

    @property
    def is_proper(self) -> bool:
        """Whether the prior times the sites is a Gaussian, by Sylvester's law of inertia."""
        return int((self.signs < 0).sum()) == self._negative_sites

    @property
    def _stages(self) -> kalman.Stages:
        # The routines' addresses are not kept, since a pickle would take them to another process.
        return kalman.Stages(*self._stored, routines(self._dtype))

    def _front(self, rows: int | None = None) -> Floats:
        size = int(self.plan.blocks.size.max(initial=0))
        # Rows an odd number of cache lines apart keep a column from crowding into a few sets.
        return np.zeros((size if rows is None else rows, (size // 8 + 1 | 1) * 8), self._dtype)

    def _work(self, rows: Any, *, on_front: bool = True) -> kalman.Work:
        """Return scratch for matrices that have so many rows in each block."""
        blocks, moved = self.plan.blocks, np.diff(self.plan.blocks.move.start)
        wide = (np.maximum(rows, moved) * blocks.size).max(initial=0) * on_front
        shapes = (2, wide), (2, (rows * self.plan.width).max(initial=0)), moved.max(initial=0)
        return kalman.Work(*(np.empty(shape, self._dtype) for shape in shapes))

    def _take_signed_root(self, block: int) -> float:
        """Whiten a block whose covariance is not positive, and return its log determinant."""
        gaps, width = self.plan.blocks.gaps, self.plan.width[block]
        total = self._stages.whiten[slice(*gaps.with_gaps_start[block : block + 2])]
        if not (self._negative_sites and np.isfinite(total).all()):
            raise NonFiniteResult(
                "Joint EP lost a variance to rounding. Either some results contradict each other "
                "under a beta of 0, or a prior's sigma is over a million times the noise of a "
                "result. Raise beta or score_sigma, or narrow the prior."
            )
        whiten, signs, log_determinant = signed_inverse_root(total.reshape(width, width))
        total[:], self.signs[slice(*gaps.start[block : block + 2])] = whiten.ravel(), signs
        self._stages.negative[block] = (signs < 0).sum()
        return log_determinant

    def _substitute(self, values: Floats, *, backward: bool) -> Floats:
        front, work = self._front(values.shape[1]), self._work(values.shape[1], on_front=False)
        kalman.substitute(self.plan.blocks, self._stages, work, front, values, backward)
        return values

    def whitened(self, values: Floats) -> Floats:
        """Return ``w`` with ``wᵀ S w = valuesᵀ J values``, both of shape ``(gaps, q)``."""
        ordered = np.ascontiguousarray(values[self.plan.order], float)
        return self._substitute(ordered, backward=False)

    def unwhitened(self, white: Floats) -> Floats:
        """Return ``J @ values``, given ``whitened(values)``."""
        out = np.empty_like(white)
        out[self.plan.order] = self._substitute(white.copy(), backward=True)
        return out

    def solve(self, values: Floats) -> Floats:
        """Return ``J @ values``, of shape ``(gaps, q)``."""
        return self.unwhitened(self.whitened(values))

    def smooth(self, queries: Queries | None = None, chosen: Flags | None = None) -> Inverse:
        """Go back through the blocks. For queries each segment is first filtered again."""
        plan, blocks, stages = self.plan, self.plan.blocks, self._stages
        start = 0 * blocks.gaps.start if queries is None else queries.readings.start
        variance = np.zeros(0) if queries is None else queries.variance.copy()
        later, work = self._front(), self._work(np.maximum(plan.width, np.diff(start)))
        diagonals, events = np.empty((2, len(plan.order))), []
        onward_start = offsets(np.diff(start) * blocks.size)
        inverse_start = blocks.gaps.with_gaps_start
        cut = _Cutter(plan, np.zeros(len(plan.problem.table), bool) if chosen is None else chosen)
        longest = max((onward_start[b] - onward_start[a] for a, b in self._segments), default=0)
        room, front = np.empty(longest, self._dtype), self._front()
        for (first, stop), saved in zip(self._segments[::-1], self._checkpoints[::-1], strict=True):
            onward = room[: onward_start[stop] - onward_start[first]]
            if queries is not None and start[first] < start[stop]:
                front[:] = 0.0
                front[: len(saved), : len(saved)] = saved
                kalman.replay(
                    blocks, stages, work, front, queries.readings, variance, onward, first, stop
                )
            inverses = np.empty(inverse_start[stop] - inverse_start[first], self._dtype)
            queried = start, variance, onward
            kalman.smooth_blocks(
                blocks, stages, work, later, diagonals, inverses, queried, first, stop
            )
            events += cut.events(inverses, first, stop)
        found = np.empty_like(diagonals)
        found[:, plan.order] = diagonals[0], self._unexplained - self._site_variance * diagonals[1]
        if queries is not None:
            variance[queries.number] = np.maximum(variance, 0)
        return Inverse(found[0], found[1], events, variance)


class _Cutter:
    """Cuts the chosen events' parts out of the blocks of ``J``."""

    def __init__(self, plan: BlockPlan, chosen: Flags) -> None:
        start, self._gaps = plan.problem.gaps.start, plan.blocks.gaps
        event = owners_of(start)[plan.order]
        self._row = np.flatnonzero(chosen[event] & (plan.order == start[event]))
        self._event, self._size = event[self._row], np.diff(start)[event[self._row]]
        self._block = self._gaps.start.searchsorted(self._row, side="right") - 1

    def events(self, inverses: Floats, first: int, stop: int) -> EventBlocks:
        """Return those of some blocks, whose ``inverses`` lie end to end."""
        found, start, place = [], self._gaps.start, self._gaps.with_gaps_start
        for k in range(*self._block.searchsorted([first, stop])):
            block = self._block[k]
            inverse = inverses[place[block] - place[first] : place[block + 1] - place[first]]
            own = slice(row := self._row[k] - start[block], row + self._size[k])
            square = inverse.reshape(start[block + 1] - start[block], -1)
            found.append((int(self._event[k]), square[own, own].astype(float)))
        return found
