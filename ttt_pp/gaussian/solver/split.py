"""The sites' precision ``Aᵀ W A``, split into ``D`` within the blocks and ``N`` between them."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack

from ttt_pp.gaussian.gap_noise import GapNoise
from ttt_pp.gaussian.solver.variables import Variables
from ttt_pp.model.arrays import Flags, Floats, owners_of, starts_of


class Split:
    """Small events are written out. Any other is applied as its own ``Aᵀ W A``, at linear cost.

    Attributes
    ----------
    within : csr_array
        ``D``, exactly: the estimates rely on ``N`` having nothing within a block.
    small : csr_array
        ``N``, less the large events' ``Aᵀ W A``.
    large : csr_array or None
        The design, with empty rows for the small events.
    """

    def __init__(self, variables: Variables, noise: GapNoise) -> None:
        self.variables, self.noise = variables, noise
        problem, design, is_small = variables.problem, variables.design, variables.is_small
        weight = 1 / noise.pivots
        self.within, self.small = self._parted(_gram(design, weight * is_small))
        self.large = None
        if is_small.all():
            return
        self.large = _scaled(design, 1.0 * ~is_small)
        is_field = np.repeat(problem.table.is_field, np.diff(problem.gaps.start))
        within = self._within(self.large, weight * ~is_field)
        if is_field.any():
            within = within + self._within_fields()
        self.within, self.small = self.within + within, self.small - within

    def _parted(self, matrix: csr_array) -> tuple[csr_array, csr_array]:
        block = self.variables.block
        inside = block[owners_of(matrix.indptr)] == block[matrix.indices]
        return _kept(matrix, inside), _kept(matrix, ~inside)

    def _within(self, rows: csr_array, weight: Floats) -> csr_array:
        """Return the part of ``rowsᵀ diag(weight) rows`` that lies within the blocks."""
        row, block = owners_of(rows.indptr).astype(np.int64), self.variables.block
        seats, seat = np.unique(row * (block.max() + 1) + block[rows.indices], return_inverse=True)
        parts = csr_array((rows.data, (seat, rows.indices)), (len(seats), rows.shape[1]))
        return _gram(parts, weight[seats // (block.max() + 1)])

    def _within_fields(self) -> csr_array:
        """An effect on several teams of a field has terms across them, which ``W`` gives."""
        variables, table = self.variables, self.variables.problem.table
        teams, event = variables.teams, owners_of(table.event_start)
        precision = self.noise.team_precisions * table.is_field[event]
        if not (shared := ~variables.is_player & (variables.slot < 0)).any():
            return self._within(teams, precision)
        start = variables.problem.gaps.start
        design = _scaled(variables.design, 1.0 * np.repeat(table.is_field, np.diff(start)))
        design = _kept(design, shared[design.indices])
        gap, effect = owners_of(design.indptr), design.indices
        pair = np.unique(
            owners_of(start)[gap] * np.int64(len(shared)) + effect, return_inverse=True
        )
        events = pair[0] // len(shared)
        # Every event's first effect is weighed at once, then every event's second, and so on.
        turn, total = (np.arange(len(events)) - events.searchsorted(events))[pair[1]], 0.0 * shared
        for number in range(turn.max(initial=-1) + 1):
            now = np.flatnonzero(turn == number)
            weights = np.bincount(gap[now], design.data[now], start[-1]).astype(float)
            weighed = self.noise.weigh(weights)
            total += np.bincount(effect[now], design.data[now] * weighed[gap[now]], len(total))
        own = self._within(_kept(teams, ~shared[teams.indices]), precision)
        return own + csr_array((total, np.arange(len(total)), np.arange(len(total) + 1)))

    @cached_property
    def between(self) -> csr_array:
        """``N x`` is this times ``x``, followed if there are large events by ``W large x``."""
        return self.small if self.large is None else hstack([self.small, self.large.T], "csr")


def _kept(matrix: csr_array, chosen: Flags) -> csr_array:
    starts = starts_of(chosen)[matrix.indptr]
    return csr_array((matrix.data[chosen], matrix.indices[chosen], starts), matrix.shape)


def _scaled(rows: csr_array, factor: Any) -> csr_array:
    data = rows.data * np.repeat(factor, np.diff(rows.indptr))
    scaled = csr_array((data, rows.indices, rows.indptr), rows.shape)
    return scaled if data.all() else _kept(scaled, data != 0)


def _gram(rows: csr_array, weight: Floats) -> csr_array:
    return rows.T.tocsr() @ _scaled(rows, weight)
