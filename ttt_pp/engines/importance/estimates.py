"""Estimates from weighted draws, and how far they can be trusted.

The same draws can also be weighted toward the Gaussian, whose answers are known. Each estimate is
that known answer plus what changing the weights changes, so the Monte Carlo error shrinks with
EP's own error, to nothing where EP is exact.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ttt_pp.model.arrays import Floats

_BATCH_VALUES = 1_000_000


class Moments(NamedTuple):
    """Of each skill. ``weighted_mean`` is the draws' own, with no correction."""

    mean: Floats
    variance: Floats
    mean_error: Floats
    sigma_error: Floats
    weighted_mean: Floats


def log_total(logs: Floats) -> Floats:
    """Return the log of the sum of the exponentials, along the last axis."""
    top = logs.max(axis=-1)
    return top + np.log(np.exp(logs - top[..., None]).sum(axis=-1))


def corrected_moments(
    draws: Floats, weights: Floats, gaussian_weights: Floats, mean: Floats, variance: Floats
) -> Moments:
    """Correct a Gaussian's ``mean`` and ``variance``. Each set of weights totals 1."""
    out = np.empty((len(Moments._fields), len(mean)))
    width = max(1, _BATCH_VALUES // len(draws))
    for first in range(0, len(mean), width):
        part = slice(first, first + width)
        centred = draws[:, part] - mean[part]
        shift, spread, on_mean, on_spread = _weighted(centred, weights)
        base_shift, base_spread, base_on_mean, base_on_spread = _weighted(centred, gaussian_weights)
        corrected = variance[part] * spread / base_spread
        out[:, part] = (
            mean[part] + shift - base_shift,
            corrected,
            np.linalg.norm(on_mean - base_on_mean, axis=0),
            np.linalg.norm(on_spread - base_on_spread, axis=0) * np.sqrt(corrected) / 2,
            mean[part] + shift,
        )
    return Moments(*out)


def _weighted(values: Floats, weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the mean and variance, and each draw's influence on the mean and the log variance."""
    mean = np.einsum("n,ns->s", weights, values)
    values = values - mean
    on_mean = weights[:, None] * values
    squares = on_mean * values
    variance = squares.sum(axis=0) + 1e-300
    return mean, variance, on_mean, squares / variance - weights[:, None]


def pareto_k(log_weights: Floats) -> float:
    """Return the shape of the weights' upper tail. Above 0.7, no practical sample is enough.

    It is Hill's estimate, on the tail that Pareto-smoothed importance sampling uses. That method's
    own fit ignores the weights' origin, and so reads a heavy tail into nearly equal weights.
    """
    count = math.ceil(min(len(log_weights) / 5, 3 * math.sqrt(len(log_weights))))
    tail = np.sort(log_weights)[-count - 1 :]
    # A weight of zero counts as the smallest float, which keeps the estimate finite.
    tail = np.maximum(tail - tail[-1], -745.0)
    return float(np.mean(tail[1:] - tail[0]))


class LeftOut:
    """For each event, the mean of the other events' ratios under the Gaussian without its sites."""

    def __init__(self, events: int) -> None:
        self._totals = np.full((5, events), -np.inf)

    def add(self, log_ratios: Floats, log_sites: Floats, log_gaussian: Floats) -> None:
        """Count a batch of draws. The first two have shape ``(events, draws)``."""
        # Two running sums, since subtracting a ratio near zero from a total would lose the rest.
        others = np.zeros(log_ratios.shape)
        others[1:] = log_ratios[:-1].cumsum(axis=0)
        others[:-1] += log_ratios[:0:-1].cumsum(axis=0)[::-1]
        cavity = log_gaussian - log_sites
        true = cavity + others
        terms = (true, cavity, 2 * true, true + cavity, 2 * cavity)
        self._totals = np.logaddexp(self._totals, [log_total(logs) for logs in terms])

    @property
    def log_means(self) -> Floats:
        """Their logs, shape ``(events,)``."""
        return self._totals[0] - self._totals[1]

    @property
    def errors(self) -> Floats:
        """The standard errors of those: the distance between the two sets of normalised weights."""
        true, cavity, true_squares, products, cavity_squares = self._totals
        squares = np.exp(true_squares - 2 * true) + np.exp(cavity_squares - 2 * cavity)
        return np.sqrt(np.maximum(squares - 2 * np.exp(products - true - cavity), 0))
