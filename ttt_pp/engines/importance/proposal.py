"""The proposal: joint EP's Gaussian, given fat tails where the posterior can be skewed.

A multivariate Student-t would spoil the weights of a large history, in most of whose directions
the Gaussian is right. So a share of the draws replaces just one coordinate, the expected gap of
one ranked result, by a Student-t, and keeps the Gaussian's conditional for all else.
"""

from __future__ import annotations

import math

import numpy as np

from ttt_pp.gaussian.factored import FactoredGaussian
from ttt_pp.likelihoods.observations import Observations
from ttt_pp.model.arrays import Floats
from ttt_pp.model.problem import Problem

_FAT_SHARE = 0.3
_FREEDOM, _SCALE = 3.0, 1.6
_MOST_DIRECTIONS = 128
_LOG_PEAK_RATIO = (
    math.lgamma((_FREEDOM + 1) / 2)
    - math.lgamma(_FREEDOM / 2)
    - math.log(_SCALE * math.sqrt(_FREEDOM / 2))
)


class Proposal:
    """The mixture. ``cavity_variance``, of shape ``(gaps,)``, points to the unsure gaps."""

    def __init__(
        self, problem: Problem, gaussian: FactoredGaussian, cavity_variance: Floats
    ) -> None:
        self._gaussian = gaussian
        luck = problem.performance_noise
        noise = luck[problem.gaps.better] + luck[problem.gaps.worse]
        doubt = cavity_variance / (cavity_variance + noise)
        ranked = np.flatnonzero(~Observations(problem).is_gaussian)
        chosen = ranked[np.argsort(-doubt[ranked], kind="stable")[:_MOST_DIRECTIONS]]
        gaps = problem.design[chosen]
        covariance = gaussian.multiply(gaps.T.toarray(order="C"))
        variance = np.asarray(gaps.multiply(covariance.T).sum(axis=1)).ravel()
        # A gap that no skill enters, or that only known ones do, has no tail.
        varies = np.flatnonzero(variance > 1e-12 * (noise + cavity_variance)[chosen])
        self._gaps, self._sigma = gaps[varies], np.sqrt(variance[varies])
        self._mean = self._gaps @ gaussian.centre
        self._slopes = covariance.T[varies] / self._sigma[:, None]
        # A result skews the posterior as far as its gap is unsure beside its noise.
        skew = (variance / (variance + noise[chosen] + 1e-300))[varies] ** 2
        self._shares = skew / skew.sum()

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return draws ``(count, skills)``, and the log of the Gaussian's density over theirs."""
        skills = self._gaussian.draws(count, rng)
        if not len(self._shares):
            return skills, np.zeros(count)
        fat = np.flatnonzero(rng.random(count) < _FAT_SHARE)
        direction = rng.choice(len(self._shares), len(fat), p=self._shares)
        was = self._standardised(skills[fat])[np.arange(len(fat)), direction]
        move = _SCALE * rng.standard_t(_FREEDOM, len(fat)) - was
        skills[fat] += move[:, None] * self._slopes[direction]
        squares = self._standardised(skills) ** 2
        logs = squares / 2 - (_FREEDOM + 1) / 2 * np.log1p(squares / (_FREEDOM * _SCALE**2))
        top = logs.max(axis=1)
        mixed = top + np.log(np.einsum("nk,k->n", np.exp(logs - top[:, None]), self._shares))
        fat_part = math.log(_FAT_SHARE) + _LOG_PEAK_RATIO + mixed
        return skills, -np.logaddexp(math.log1p(-_FAT_SHARE), fat_part)

    def _standardised(self, skills: Floats) -> Floats:
        return ((self._gaps @ skills.T).T - self._mean) / self._sigma
