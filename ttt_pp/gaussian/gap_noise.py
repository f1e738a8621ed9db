"""The covariance of the sites' locations given the skills, which is tridiagonal in each event."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ttt_pp.gaussian.sites import Sites
from ttt_pp.model.arrays import Floats, Indices, sum_runs
from ttt_pp.model.compiled import allocation_free
from ttt_pp.model.problem import Problem


class GapNoise:
    """That covariance as ``L diag(pivots) Lᵀ``. Its inverse is called ``W``.

    ``doubt`` is a further variance for each team, such as that of its skills under a cavity.
    """

    def __init__(self, problem: Problem, sites: Sites, doubt: Floats | float = 0.0) -> None:
        self._gaps, self._variance = problem.gaps, sites.variance
        self._noise = problem.team_noise + sites.blur + doubt
        start, better, worse, _ = self._gaps
        self._upper, below = self._noise[better], self._noise[worse]
        _narrow(start, self._upper, below, sites.variance, 1)
        self.pivots = self._upper + below + sites.variance
        self._gain = below / self.pivots
        self._gain[start[1:] - 1] = 0.0
        self.has_fields = len(better) >= len(start)

    def weigh(self, values: Floats) -> Floats:
        """Return ``W @ values``, whose first axis is the gaps."""
        out = np.array(values, float, order="C")
        _solve(self._gain, self.pivots, out.reshape(len(out), math.prod(out.shape[1:])))
        return out

    def log_normalisers(self) -> Floats:
        """Return each event's log density where its locations are just as expected."""
        return -sum_runs(np.log(2 * math.pi * np.abs(self.pivots)), self._gaps.start) / 2

    @cached_property
    def _lower(self) -> Floats:
        start, better, worse, _ = self._gaps
        lower = self._noise[worse]
        _narrow(start, lower, self._noise[better], self._variance, -1)
        return lower

    @property
    def cavity_variances(self) -> Floats:
        """The variance of each gap given the other sites of its event."""
        return self._upper + self._lower

    @property
    def team_precisions(self) -> Floats:
        """The precision that an event puts on one team's skills, the others' being known."""
        seen = np.zeros(len(self._noise))
        with np.errstate(divide="ignore"):
            seen[self._gaps.better] = 1 / (self._lower + self._variance)
            seen[self._gaps.worse] += 1 / (self._upper + self._variance)
            return 1 / (self._noise + 1 / seen)


@allocation_free
def _narrow(start: Indices, near: Floats, far: Floats, variance: Floats, step: int) -> None:
    """Turn the variance of each gap's near team into that given the gaps beyond it."""
    for event in range(len(start) - 1):
        gap = start[event] if step > 0 else start[event + 1] - 1
        for _ in range(start[event + 1] - start[event] - 1):
            seen = near[gap] + variance[gap]
            near[gap + step] = far[gap] * seen / (far[gap] + seen)
            gap += step


@allocation_free
def _solve(gain: Floats, pivots: Floats, values: Floats) -> None:
    count, width = values.shape
    for gap in range(1, count):
        if gain[gap - 1]:
            for q in range(width):
                values[gap, q] += gain[gap - 1] * values[gap - 1, q]
    for gap in range(count - 1, -1, -1):
        scale = 1 / pivots[gap]
        for q in range(width):
            values[gap, q] *= scale
        if gain[gap]:
            for q in range(width):
                values[gap, q] += gain[gap] * values[gap + 1, q]
