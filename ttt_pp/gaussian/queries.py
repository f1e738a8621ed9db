"""What is asked of a Gaussian over all skills, whatever holds its covariance."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.gaussian.chains import MarkovChains
from ttt_pp.gaussian.roots import square_root
from ttt_pp.gaussian.sites import FLAT, Sites, draw_noise
from ttt_pp.model.arrays import Floats
from ttt_pp.model.problem import Problem
from ttt_pp.model.threads import one_thread

_BATCH_VALUES = 4_000_000
# The covariance of draws errs by about the square of what is left of their start.
_WORN, _MOST_ROUNDS = 1e-3, 2_000


def batches(count: int, height: int) -> list[slice]:
    """Cut ``count`` columns into runs, so that a run of this height takes about 32 MB.

    A run is a multiple of the eight columns that conjugate gradients solve at once.
    """
    width = 8 * max(1, _BATCH_VALUES // max(8 * height, 1))
    return [slice(first, min(first + width, count)) for first in range(0, count, width)]


class SkillGaussian(ABC):
    """A Gaussian over a problem's skills.

    Each query takes ``contrasts``, a SciPy sparse matrix of shape ``(q, skills)`` whose rows are
    weighted sums of skills. ``centre`` saves a solve where the skills' means are already known.
    """

    def __init__(self, problem: Problem, centre: Floats | None = None) -> None:
        self._problem, self._known_centre = problem, centre
        self._count = len(problem.skills.time)

    @cached_property
    def centre(self) -> Floats:
        """The mean of every skill, shape ``(skills,)``."""
        if self._known_centre is not None:
            return self._known_centre
        with one_thread():
            return self._problem.prior.mean + self._shift()

    @abstractmethod
    def _shift(self) -> Floats:
        """Return the skills' means less their prior means."""

    @abstractmethod
    def multiply(self, vectors: Floats) -> Floats:
        """Return the covariance times ``vectors``, both of shape ``(skills, q)``."""

    @abstractmethod
    def _deviations(self, count: int, rng: np.random.Generator) -> Floats:
        """Return draws less the mean, shape ``(skills, count)``."""

    def mean(self, contrasts: Any) -> Floats:
        """Return the contrasts' means, shape ``(q,)``."""
        return contrasts @ self.centre

    @one_thread()
    def covariance(self, contrasts: Any) -> Floats:
        """Return the contrasts' covariance, shape ``(q, q)``."""
        contrasts = csr_array(contrasts, dtype=float)
        covariance = np.empty((contrasts.shape[0],) * 2)
        for rows in batches(len(covariance), self._count):
            covariance[:, rows] = contrasts @ self.multiply(contrasts[rows].T.toarray(order="C"))
        covariance = (covariance + covariance.T) / 2
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0))
        return covariance

    @one_thread()
    def variance(self, contrasts: Any) -> Floats:
        """Return the contrasts' variances, shape ``(q,)``."""
        contrasts = csr_array(contrasts, dtype=float)
        variance = np.empty(contrasts.shape[0])
        for rows in batches(len(variance), self._count):
            variance[rows] = self._variances(contrasts[rows].T.toarray(order="C"))
        return np.maximum(variance, 0)

    def _variances(self, vectors: Floats) -> Floats:
        return np.einsum("sq,sq->q", vectors, self.multiply(vectors))

    @one_thread()
    def draws(self, count: int, rng: np.random.Generator, contrasts: Any = None) -> Floats:
        """Return draws of the contrasts, shape ``(count, q)``, or by default of all skills."""
        if contrasts is None:
            out = np.empty((count, self._count))
            for rows in batches(count, self._count):
                out[rows] = self._deviations(rows.stop - rows.start, rng).T + self.centre
            return out
        width = contrasts.shape[0]
        if width < count and width**2 <= _BATCH_VALUES:
            root = square_root(self.covariance(contrasts))
            return self.mean(contrasts) + rng.standard_normal((count, width)) @ root.T
        out = np.empty((count, width))
        for rows in batches(count, self._count):
            out[rows] = (contrasts @ self._deviations(rows.stop - rows.start, rng)).T
        return out + self.mean(contrasts)


class MeasuredGaussian(SkillGaussian):
    """The prior times sites on the gaps, with every correlation.

    References
    ----------
    Hoffman and Ribak (1991), Constrained realizations of Gaussian fields: a simple algorithm.
    """

    def __init__(self, problem: Problem, sites: Sites, centre: Floats | None = None) -> None:
        super().__init__(problem, centre)
        self.sites = sites

    @abstractmethod
    def explained(self, misfit: Floats) -> Floats:
        """Return how far the means move when the locations move by ``misfit``, ``(gaps, q)``."""

    @cached_property
    def _prior(self) -> MarkovChains:
        return MarkovChains.of(self._problem)

    def _shift(self) -> Floats:
        misfit = self.sites.location - self._problem.design @ self._problem.prior.mean
        return self.explained(misfit[:, None])[:, 0]

    def _deviations(self, count: int, rng: np.random.Generator) -> Floats:
        if (self.sites.variance < 0).any():
            return self._widened(count, rng)
        # A draw from the prior, less the posterior mean that measuring it would give.
        prior = self._prior.draws(count, rng)
        seen = self._problem.design @ prior + draw_noise(self._problem, self.sites, count, rng)
        return prior - self.explained(seen)

    @cached_property
    def _without_negative_sites(self) -> MeasuredGaussian:
        variance = np.where(self.sites.variance < 0, FLAT, self.sites.variance)
        return type(self)(self._problem, self.sites._replace(variance=variance))

    def _widened(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw by Gibbs sampling between the skills and what the negative sites take away.

        With ``Σ₊`` the covariance without them and ``N`` their precision made positive, the map
        ``x → Σ₊ (N x + N^½ z) + N(0, Σ₊)`` leaves the wanted Gaussian unchanged. Its linear part
        is also applied to a random vector, and the rounds end when it has worn that away.
        """
        narrow, rows = self._without_negative_sites, np.flatnonzero(self.sites.variance < 0)
        design = self._problem.design[rows]
        root = (-self._problem.pair_noise[rows] - self.sites.variance[rows])[:, None] ** -0.5
        draws = narrow._deviations(count, rng)  # noqa: SLF001
        trace = root * rng.standard_normal((len(rows), 1))
        for _ in range(_MOST_ROUNDS):
            pulls = root * (root * (design @ draws) + rng.standard_normal((len(rows), count)))
            moved = narrow.multiply(design.T @ np.hstack([pulls, trace]))
            draws = narrow._deviations(count, rng) + moved[:, :-1]  # noqa: SLF001
            trace = root**2 * (design @ moved[:, -1:])
            if np.abs(trace / root).max() < _WORN:
                break
        return draws
