"""Each event's likelihood, over the Gaussian sites that stand in for it.

Two teams have a closed form. For more, the gaps are drawn from the best team down, each from its
Gaussian given the gaps above and the sites below, cut to what the result allows. The product of
the masses that are kept estimates the ratio without bias, so the sampler stays exact.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from ttt_pp.model.arrays import Floats, owners_of
from ttt_pp.model.layout import SCORE, TIE
from ttt_pp.model.problem import Problem

_NARROW = 1e-5


def _log_normal(misfit: Floats, variance: Floats) -> Floats:
    return -(misfit**2 / variance + np.log(2 * math.pi * variance)) / 2


class _Window:
    """``N(mean, variance)`` cut to a win or a tie, mirrored so that all work is in the left tail.

    ``mean`` has shape ``(gaps, draws)``, and the others ``(gaps, 1)``.
    """

    def __init__(self, tie: Floats, mean: Floats, variance: Floats, margin: Floats) -> None:
        # Teams without noise make a wall, which a minute sigma stands for.
        self.mean, self.sigma = mean, np.sqrt(np.maximum(variance, 1e-200))
        rows = np.flatnonzero(tie)
        self.sign = np.full(mean.shape, -1.0)
        self.sign[rows] = np.where(mean[rows] > 0, 1.0, -1.0)
        upper = (mean - margin) / self.sigma
        upper[rows] = (margin[rows] - np.abs(mean[rows])) / self.sigma[rows]
        self.log_below = log_ndtr(upper)
        width = 2 * margin[rows] / self.sigma[rows]
        log_share = log_ndtr(upper[rows] - width) - self.log_below[rows]
        narrow = np.log(width) + _log_normal(upper[rows] - width / 2, np.ones(1))
        with np.errstate(divide="ignore"):
            wide = self.log_below[rows] + np.log(-np.expm1(log_share))
        self.log_mass = self.log_below.copy()
        self.log_mass[rows] = np.where(width < _NARROW, narrow, wide)

    def draw(self, rng: np.random.Generator) -> Floats:
        inside = rng.random(self.mean.shape) * np.exp(np.minimum(self.log_mass - self.log_below, 0))
        level = np.minimum(self.log_below + np.log1p(-inside), -1e-300)
        return self.mean + self.sign * self.sigma * ndtri_exp(level)


class Ratios:
    """The likelihood and the sites, as functions of the skills."""

    def __init__(self, problem: Problem, sites: tuple[Floats, Floats]) -> None:
        self._problem = problem
        self._location, self._variance = (values[:, None] for values in sites)
        start, better, worse, _ = problem.differences
        self._better_noise = problem.team_noise[better, None]
        self._worse_noise = problem.team_noise[worse, None]
        self._event = owners_of(start)
        place = np.arange(len(better)) - start[self._event]
        self._places = np.split(np.argsort(place, kind="stable"), np.bincount(place).cumsum()[:-1])
        self._continues = np.arange(1, len(better) + 1) < start[self._event + 1]

    def at(self, skills: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return the logs of likelihood over sites, and of sites, each ``(events, draws)``."""
        expected = self._problem.design @ skills.T
        luck, doubt, log_sites = self._from_below(expected)
        return self._from_above(expected, luck, doubt, rng), log_sites

    def _from_below(self, expected: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the mean and variance of each worse team's luck, given the sites below it."""
        luck, doubt = np.zeros(expected.shape), self._worse_noise.copy()
        log_sites = np.zeros((len(self._problem.table), expected.shape[1]))
        for place, rows in reversed(list(enumerate(self._places))):
            # The sites from here down measure the better team's luck.
            seen = self._location[rows] - expected[rows] + luck[rows]
            error, noise = self._variance[rows] + doubt[rows], self._better_noise[rows]
            log_sites[self._event[rows]] += _log_normal(seen, error + noise)
            if place:
                share = noise / (error + noise)
                luck[rows - 1], doubt[rows - 1] = share * seen, share * error
        return luck, doubt, log_sites

    def _from_above(
        self, expected: Floats, luck: Floats, doubt: Floats, rng: np.random.Generator
    ) -> Floats:
        kind, bound = self._problem.differences.kind, self._problem.bound[:, None]
        log_ratio = np.zeros((len(self._problem.table), expected.shape[1]))
        # Each better team's luck, given the gaps above it. A score's site is its likelihood.
        known, unknown = np.zeros(expected.shape), self._better_noise.copy()
        for all_rows in self._places:
            rows = all_rows[kind[all_rows] != SCORE]
            mean, variance = expected[rows] + known[rows] - luck[rows], unknown[rows] + doubt[rows]
            window = _Window(kind[rows] == TIE, mean, variance, bound[rows])
            site = _log_normal(self._location[rows] - mean, variance + self._variance[rows])
            log_ratio[self._event[rows]] += window.log_mass - site
            if (more := self._continues[rows]).any():
                gap, rows = window.draw(rng)[more], rows[more]
                noise = self._worse_noise[rows]
                share = noise / (unknown[rows] + noise + 1e-300)
                known[rows + 1] = share * (expected[rows] + known[rows] - gap)
                unknown[rows + 1] = share * unknown[rows]
        return log_ratio
