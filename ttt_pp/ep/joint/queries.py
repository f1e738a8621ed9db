"""What is asked of a Gaussian over all skills, whatever holds its covariance."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.model.arrays import Floats
from ttt_pp.model.problem import Problem
from ttt_pp.model.threads import one_thread

_BATCH_VALUES = 4_000_000


def batches(count: int, height: int) -> list[slice]:
    """Cut ``count`` columns into runs, so that a run of this height takes about 32 MB."""
    width = max(1, _BATCH_VALUES // max(height, 1))
    return [slice(first, min(first + width, count)) for first in range(0, count, width)]


def draws_from(covariance: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return zero-mean draws of shape ``(count, q)``. The covariance may be singular."""
    variances, axes = np.linalg.eigh(covariance)
    root = axes * np.sqrt(np.maximum(variances, 0))
    return rng.standard_normal((count, len(root))) @ root.T


class SkillGaussian(ABC):
    """A Gaussian over a problem's skills.

    Each query takes ``contrasts``, a SciPy sparse matrix of shape ``(q, skills)`` whose rows are
    weighted sums of skills.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._count = len(problem.skills.time)

    @property
    @abstractmethod
    def centre(self) -> Floats:
        """The mean of every skill, shape ``(skills,)``."""

    @abstractmethod
    def _times(self, vectors: Floats) -> Floats:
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
            covariance[:, rows] = contrasts @ self._times(contrasts[rows].T.toarray(order="C"))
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
        return np.einsum("sq,sq->q", vectors, self._times(vectors))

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
            return self.mean(contrasts) + draws_from(self.covariance(contrasts), count, rng)
        out = np.empty((count, width))
        for rows in batches(count, self._count):
            out[rows] = (contrasts @ self._deviations(rows.stop - rows.start, rng)).T
        return out + self.mean(contrasts)
