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

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ttt_pp.gaussian.blocks import Block, BlockPlan, Readings, Terms, add_bands
from ttt_pp.gaussian.dense import inverse_root, signed_inverse_root, subtract_product
from ttt_pp.gaussian.sites import Sites
from ttt_pp.model.arrays import Flags, Floats, Indices, owners_of
from ttt_pp.model.errors import NonFiniteResult

# Past this share of a site's variance in its innovation's, 1 − share has lost digits.
_WEAK_SITE = 0.99

EventBlocks = list[tuple[int, Floats]]
"""Some events, each with the block of ``J`` on its gaps."""


class _Stage(NamedTuple):
    """One block, filtered. ``L Lᵀ`` is its innovations' covariance, ``C`` that with the front."""

    whiten: Floats  # L⁻¹
    gain: Floats  # (L Lᵀ)⁻¹ C
    unexplained: Floats  # 1 − Σ diag (L Lᵀ)⁻¹
    signs: Floats | None  # S, or None if all are positive


def _signed(signs: Floats | None, rows: Floats) -> Floats:
    return rows if signs is None else signs[:, None] * rows


def _predict(block: Block, readings: Readings, front: Floats) -> tuple[Floats, Floats, Floats]:
    """Return readings' covariances with the old front, the new front and the gaps."""
    with_old = readings.load.multiply(front)
    with_new = readings.with_front.added_to(block.move.T.premultiply(with_old))
    own = block.gaps.load.T.premultiply(with_old, onto=readings.with_gaps.copy())
    return with_old, with_new, own


def _advance(block: Block, front: Floats, white: Floats, signs: Floats | None) -> Floats:
    """Return the front's covariance after a block, given ``white = L⁻¹ C``."""
    front = block.noise.added_to(block.move.T.premultiply(block.move.multiply(front)))
    subtract_product(front, white, _signed(signs, white))
    return front


class Factor:
    """The factorization for the variances of some sites."""

    def __init__(self, plan: BlockPlan, sites: Sites) -> None:
        self.plan, site_variance = plan, sites.variance
        self._blur = plan.bands_of(sites.blur) if np.ndim(sites.blur) else None
        self._site_variance = site_variance[plan.order]
        self._stages: list[_Stage] = []
        self._checkpoints: list[Floats] = []
        self.log_determinant = 0.0
        """``log |det (T + Σ)|``."""
        self.signs = np.ones(len(site_variance))
        """Those of the rows of `whitened`."""
        self._negative_sites = int((site_variance < 0).sum())
        front: Floats = np.zeros((0, 0))
        segment = plan.schedule.segment
        for number, block in enumerate(plan.blocks):
            if number % segment == 0:
                self._checkpoints.append(front)
            front = self._filter(block, front)

    @property
    def is_proper(self) -> bool:
        """Whether the prior times the sites is a Gaussian, by Sylvester's law of inertia."""
        return int((self.signs < 0).sum()) == self._negative_sites

    def _root(self, block: Block, total: Floats) -> tuple[Floats, Floats | None]:
        try:
            whiten = inverse_root(total)
        except NonFiniteResult:
            if not (self._negative_sites and np.isfinite(total).all()):
                raise
            whiten, self.signs[block.rows], log_determinant = signed_inverse_root(total)
            self.log_determinant += log_determinant
            return whiten, self.signs[block.rows]
        self.log_determinant -= 2 * float(np.log(whiten.diagonal()).sum())
        return whiten, None

    def _filter(self, block: Block, front: Floats) -> Floats:
        _, with_front, predicted = _predict(block, block.gaps, front)
        if self._blur is not None:
            add_bands(predicted, self._blur[:, block.rows])
        noise = self._site_variance[block.rows]
        total = predicted.copy()
        total.reshape(-1)[:: len(noise) + 1] += noise
        whiten, signs = self._root(block, total)
        signed = _signed(signs, whiten)
        unexplained = 1 - noise * np.einsum("ij,ij->j", whiten, signed)
        weak = np.flatnonzero(unexplained < 1 - _WEAK_SITE)
        if len(weak):
            # I − (D + Σ)⁻¹ Σ = (D + Σ)⁻¹ D, which subtracts nothing.
            unexplained[weak] = np.einsum("ij,ij->j", signed[:, weak], whiten @ predicted[:, weak])
        white = whiten @ with_front
        self._stages.append(_Stage(whiten, signed.T @ white, unexplained, signs))
        return _advance(block, front, white, signs)

    def whitened(self, values: Floats) -> Floats:
        """Return ``w`` with ``wᵀ S w = valuesᵀ J values``, both of shape ``(gaps, q)``."""
        white = values[self.plan.order]
        front: Floats = np.zeros((0, values.shape[1]))
        for block, stage in zip(self.plan.blocks, self._stages, strict=True):
            innovation = white[block.rows] - block.gaps.load.multiply(front)
            white[block.rows] = stage.whiten @ innovation
            front = block.move.multiply(front, onto=stage.gain.T @ innovation)
        return white

    def unwhitened(self, white: Floats) -> Floats:
        """Return ``J @ values``, given ``whitened(values)``."""
        out = np.empty_like(white)
        adjoint: Floats = np.zeros((0, white.shape[1]))
        for block, stage in zip(self.plan.blocks[::-1], self._stages[::-1], strict=True):
            own = stage.whiten.T @ _signed(stage.signs, white[block.rows]) - stage.gain @ adjoint
            out[self.plan.order[block.rows]] = own
            adjoint = block.gaps.load.T.multiply(own, onto=block.move.T.multiply(adjoint))
        return out

    def solve(self, values: Floats) -> Floats:
        """Return ``J @ values``, of shape ``(gaps, q)``."""
        return self.unwhitened(self.whitened(values))

    def _smooth(self) -> Iterator[tuple[int, Floats, Floats, Floats]]:
        """Go back through the blocks.

        Yield each one's number, the curvature ``Λ`` that later blocks put on the front after it,
        its block of ``J``, and the part of that block's diagonal that is owed to ``Λ``.
        """
        later: Floats = np.zeros((0, 0))
        for number in reversed(range(len(self._stages))):
            block, (whiten, gain, _, signs) = self.plan.blocks[number], self._stages[number]
            pulled = gain @ later
            inverse = pulled @ gain.T
            owed = inverse.diagonal().copy()
            inverse += whiten.T @ _signed(signs, whiten)
            yield number, later, inverse, owed
            if number:
                # Λ before = [move; load]ᵀ [[Λ, −Λ Gᵀ], [−G Λ, J]] [move; load]
                move, load = block.move, block.gaps.load
                np.negative(pulled, out=pulled)
                upper = move.T.multiply(later)
                lower = load.premultiply(inverse, onto=move.premultiply(pulled))
                onto = load.premultiply(
                    move.T.multiply(np.ascontiguousarray(pulled.T)), onto=move.premultiply(upper)
                )
                later = load.T.multiply(lower, onto=onto)

    def _event_blocks(self, chosen: Flags) -> Callable[[int, Floats], EventBlocks]:
        """Return a function that cuts the chosen events' parts out of a block of ``J``."""
        plan, start = self.plan, self.plan.problem.gaps.start
        if not chosen.any():
            return lambda number, inverse: []
        event = owners_of(start)[plan.order]
        size, opens = np.diff(start)[event], chosen[event] & (plan.order == start[event])

        def cut(number: int, inverse: Floats) -> EventBlocks:
            rows = plan.blocks[number].rows
            runs = (slice(i, i + size[rows][i]) for i in np.flatnonzero(opens[rows]))
            return [(int(event[rows][own.start]), inverse[own, own].copy()) for own in runs]

        return cut

    def diagonal(self) -> tuple[Floats, Floats, EventBlocks]:
        """Return the diagonals of ``J`` and of ``I − Σ J``, each accurate where it is small.

        The third result is the block of ``J`` of each partial order.
        """
        order, events, cut = self.plan.order, [], self._event_blocks(self.plan.problem.has_groups)
        diagonal, leverage = np.empty(len(order)), np.empty(len(order))
        for number, _, inverse, owed in self._smooth():
            rows = self.plan.blocks[number].rows
            diagonal[order[rows]] = inverse.diagonal()
            lost = self._site_variance[rows] * owed
            leverage[order[rows]] = self._stages[number].unexplained - lost
            events += cut(number, inverse)
        return diagonal, leverage, events

    def marginals(self) -> tuple[Floats, EventBlocks]:
        """Return each skill's variance, and the block of ``J`` of each event of 3 or more teams."""
        events: EventBlocks = []
        cut = self._event_blocks(self.plan.problem.table.is_field)
        variance = self.variances(
            self.plan.skill_terms(), lambda *block: events.extend(cut(*block))
        )
        return variance, events

    def variances(
        self, terms: list[Terms], visit: Callable[[int, Floats], None] = lambda *_: None
    ) -> Floats:
        """Return the variances of readings, given each block's terms. ``visit`` sees its ``J``."""
        segment = self.plan.schedule.segment
        variance = np.zeros(1 + max((part.row.max(initial=-1) for part in terms), default=-1))
        fronts: list[Floats] = []
        for number, later, inverse, _ in self._smooth():
            fronts = fronts or self._replay(number - number % segment, number)
            front = fronts.pop()
            if len(terms[number].row):
                rows, values = self._read(number, terms[number], front, later)
                variance[rows] = values
            visit(number, inverse)
        return np.maximum(variance, 0)

    def _replay(self, first: int, last: int) -> list[Floats]:
        """Return the front's covariance before each of these blocks, from a checkpoint."""
        fronts = [self._checkpoints[first // self.plan.schedule.segment]]
        for block, stage in zip(self.plan.blocks[first:last], self._stages[first:], strict=False):
            with_front = _predict(block, block.gaps, fronts[-1])[1]
            fronts.append(_advance(block, fronts[-1], stage.whiten @ with_front, stage.signs))
        return fronts

    def _read(
        self, number: int, terms: Terms, front: Floats, later: Floats
    ) -> tuple[Indices, Floats]:
        rows, readings, variance = self.plan.readings_of(number, terms)
        whiten, gain, _, signs = self._stages[number]
        with_old, with_new, with_gaps = _predict(self.plan.blocks[number], readings, front)
        row, column, value, _ = readings.load
        variance = variance + np.bincount(row, value * with_old[row, column], len(rows))
        white = with_gaps @ whiten.T
        with_new -= with_gaps @ gain
        variance -= np.einsum("ij,ij->i", white, _signed(signs, white.T).T)
        return rows, variance - np.einsum("ij,ij->i", with_new @ later, with_new)
