"""Places of independent teams, from the number ``N(x)`` of teams that perform above a level ``x``.

With ``f`` a team's density and ``N₋`` the count without it, its chance of one of the first ``k``
places is ``∫ f(x) P(N₋(x) < k) dx``, and its expected rank is ``1 + ∫ f(x) E N₋(x) dx``. A count's
characteristic function is a product over the teams, so a division leaves one out. Some thirty
frequencies invert it for any number of teams, and the cost is linear in them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import ndtr, rel_entr

from ttt_pp.model.arrays import Floats

_NODES, _WEIGHTS = legendre.leggauss(12)
_SIGMAS = 9.0
# A probability below exp(−_NATS) is neglected.
_NATS = 32.0
_BATCH_VALUES = 2**14


class Levels(NamedTuple):
    """Independent teams, and the edges of Gauss–Legendre panels that cover their performances.

    Attributes
    ----------
    mean, sigma : ndarray, shape (teams,)
    edges : ndarray, shape (panels + 1,)
    above, spread : ndarray, shape (panels + 1,)
        The mean and variance of the number of teams above each edge.
    """

    mean: Floats
    sigma: Floats
    edges: Floats
    above: Floats
    spread: Floats

    @classmethod
    def of(cls, mean: Floats, variance: Floats) -> Levels | None:
        """Return the panels, or None if many teams are so sharp that each needs its own."""
        mean, sigma = mean - np.median(mean), np.sqrt(variance)
        level, end = (mean - _SIGMAS * sigma).min(), (mean + _SIGMAS * sigma).max()
        rows = []
        for _ in range(max(2**24 // len(mean), 2**11)):
            above, density = (part[0] for part in _at(np.array([level]), mean, sigma))
            rows.append((level, above.sum(), spread := above @ (1 - above)))
            if level >= end:
                return cls(mean, sigma, *np.transpose(rows))
            # A panel resolves each team near it, and the count moves by four of its sds at most.
            smooth = np.maximum(sigma, np.abs(mean - level) / _SIGMAS).min() * 1.5
            width = smooth / max(smooth * density.sum() / (4 * math.sqrt(1 + spread)), 1)
            level += max(width, 4 * math.ulp(level))
        return None

    def _batches(self, edges: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Yield each team's chance to be above some nodes, and its mass at them."""
        half = np.diff(edges)[:, None] / 2
        nodes, weights = (edges[:-1, None] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()
        step = max(1, _BATCH_VALUES // len(self.mean))
        for rows in (slice(start, start + step) for start in range(0, len(nodes), step)):
            above, density = _at(nodes[rows], self.mean, self.sigma)
            yield above, density * weights[rows, None]

    def expected_ranks(self) -> Floats:
        """Return each team's expected rank, from 1."""
        ranks = np.ones(len(self.mean))
        for above, mass in self._batches(self.edges):
            ranks += (mass * (above.sum(axis=1, keepdims=True) - above)).sum(axis=0)
        return ranks

    def top_probabilities(self, top: int) -> Floats:
        """Return each team's chance of one of the first ``top`` places, which are not all."""
        teams, excess = len(self.mean), self.above - top
        # Hoeffding's and Bernstein's bounds tell at which edges the count is surely not `top`.
        divergence = rel_entr(top, self.above) + rel_entr(teams - top, teams - self.above)
        sure = (divergence > _NATS) | (np.abs(excess) > _deviation(self.spread))
        first = np.flatnonzero(sure & (excess > 0)).max(initial=0)
        last = np.flatnonzero(sure & (excess < 0)).min(initial=len(sure) - 1)
        found = ndtr((self.mean - self.edges[last]) / self.sigma)
        for above, mass in self._batches(self.edges[first : last + 1]):
            found += (mass * _fewer_others(above, top)).sum(axis=0)
        return found.clip(0, 1)


def _at(levels: Floats, mean: Floats, sigma: Floats) -> tuple[Floats, Floats]:
    """Return the teams' chances to be above levels, and their densities: ``(levels, teams)``."""
    z = (mean - levels[:, None]) / sigma
    return ndtr(z), np.exp(-z * z / 2) / (math.sqrt(2 * math.pi) * sigma)


def _deviation(variance: Floats) -> Floats:
    """Return how far from its mean a count of this variance can be, by Bernstein's inequality."""
    return _NATS / 3 + np.sqrt(_NATS**2 / 9 + 2 * _NATS * variance)


def _fewer_others(above: Floats, top: int) -> Floats:
    """Return the chance that fewer than ``top`` of the other teams are above each level."""
    variance = (above * (1 - above)).sum(axis=1, keepdims=True)
    reach = _deviation(variance).max() + 2
    least = np.floor(above.sum(axis=1, keepdims=True) - reach).clip(0)
    # The count is one of `period` values from `least` on. An odd period keeps the factors from 0.
    period = min(math.ceil(2 * reach), above.shape[1]) | 1
    angle = 2 * np.pi / period * np.arange(1, period // 2 + 1)
    angle = angle[(variance.min() - 0.25) * (1 - np.cos(angle)) < _NATS]
    wanted, turn = (top - least).clip(0, period), np.exp(1j * angle)
    of_wanted = turn**-least * (1 - turn**-wanted) / (1 - 1 / turn)
    factors = 1 + (turn - 1)[:, None] * above[:, None]
    terms = (factors.prod(axis=2) * of_wanted)[:, :, None] / factors
    return ((wanted + 2 * terms.real.sum(axis=1)) / period).clip(0, 1)
