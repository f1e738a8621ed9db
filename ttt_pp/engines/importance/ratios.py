"""Each event's likelihood, over the Gaussian sites that stand in for it.

Two teams have a closed form. For more, the gaps are drawn from the best team down, each from its
Gaussian given the gaps above and the sites below, cut to what the result allows. The product of
the masses that are kept estimates the ratio without bias, so the sampler stays exact. A
partial order's cuts are drawn in the same way.
"""

from __future__ import annotations

import math

import numpy as np

from ttt_pp.gaussian.sites import Sites
from ttt_pp.gaussian.tails import draw_between
from ttt_pp.likelihoods.fields import cuts
from ttt_pp.likelihoods.observations import Observations
from ttt_pp.likelihoods.tilting import Observed
from ttt_pp.model.arrays import Floats, owners_of
from ttt_pp.model.problem import Problem


def _log_normal(misfit: Floats, variance: Floats) -> Floats:
    return -(misfit**2 / variance + np.log(2 * math.pi * np.abs(variance))) / 2


def _draw_allowed(
    observed: Observed, mean: Floats, sigma: Floats, rng: np.random.Generator
) -> Floats:
    """Draw gaps ``(rows, draws)`` from their Gaussians, cut to what the results allow."""
    lower, upper = (limit[:, None] for limit in observed.limits())
    uniform = rng.random(mean.shape)
    uniform = np.where((mean > 0) & (upper < np.inf), 1 - uniform, uniform)
    return mean + sigma * draw_between((lower - mean) / sigma, (upper - mean) / sigma, uniform)[0]


class Ratios:
    """The likelihood and the sites, as functions of the skills."""

    def __init__(self, problem: Problem, sites: Sites) -> None:
        self._problem, self.observations = problem, Observations(problem)
        self._location, self._variance = (values[:, None] for values in sites[:2])
        start, better, worse, _ = problem.gaps
        noise = problem.team_noise + sites.blur
        self._better_noise, self._worse_noise = noise[better, None], noise[worse, None]
        self._event = owners_of(start)
        self._is_chained = ~(self.observations.is_gaussian | problem.has_groups[self._event])
        place = np.arange(len(better)) - start[self._event]
        self._places = np.split(np.argsort(place, kind="stable"), np.bincount(place).cumsum()[:-1])
        self._continues = np.arange(1, len(better) + 1) < start[self._event + 1]

    def at(self, skills: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return the logs of likelihood over sites, and of sites, each ``(events, draws)``."""
        expected = self._problem.design @ skills.T
        luck, doubt, log_sites = self._from_below(expected)
        log_ratio = self._from_above(expected, luck, doubt, rng)
        for event in np.flatnonzero(self._problem.has_groups).tolist():
            log_ratio[event] = self._of_partial_order(event, skills, rng) - log_sites[event]
        return log_ratio, log_sites

    def _of_partial_order(self, event: int, skills: Floats, rng: np.random.Generator) -> Floats:
        problem = self._problem
        teams = slice(*problem.table.event_start[event : event + 2])
        mean, ranks = (problem.team_design[teams] @ skills.T).T, problem.table.result[teams]
        uniform = rng.uniform(1e-300, 1, (len(skills), len(np.unique(ranks)) - 1))
        return cuts.log_probabilities(mean, problem.team_noise[teams], ranks, uniform)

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
        log_ratio = np.zeros((len(self._problem.table), expected.shape[1]))
        # Each better team's luck, given the gaps above it. A score's site is its likelihood.
        known, unknown = np.zeros(expected.shape), self._better_noise.copy()
        for all_rows in self._places:
            rows = all_rows[self._is_chained[all_rows]]
            mean, variance = expected[rows] + known[rows] - luck[rows], unknown[rows] + doubt[rows]
            # Teams without noise make a wall, which a minute variance stands for.
            observed, variance = self.observations.rows.take(rows), np.maximum(variance, 1e-200)
            site = _log_normal(self._location[rows] - mean, variance + self._variance[rows])
            log_ratio[self._event[rows]] += observed.at(mean, variance).log_z - site
            if (more := self._continues[rows]).any():
                gap, rows = _draw_allowed(observed, mean, variance**0.5, rng)[more], rows[more]
                noise = self._worse_noise[rows]
                share = noise / (unknown[rows] + noise + 1e-300)
                known[rows + 1] = share * (expected[rows] + known[rows] - gap)
                unknown[rows + 1] = share * unknown[rows]
        return log_ratio
