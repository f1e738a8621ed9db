"""The one form that every method's belief about a few quantities takes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ttt_pp.model.arrays import Floats, Indices


class Mixture(NamedTuple):
    """A mixture of Gaussians: one component for EP, and one for each draw of a sampler.

    Attributes
    ----------
    weight : ndarray, shape (components,)
    mean : ndarray, shape (components, size)
    variance : ndarray, shape (components, size)
        The independent part of each component's covariance.
    covariance : ndarray, shape (size, size), optional
        The rest of it. Only a lone component has one.
    """

    weight: Floats
    mean: Floats
    variance: Floats
    covariance: Floats | None = None

    def take(self, chosen: Indices) -> Mixture:
        """Return the belief about some of the quantities."""
        covariance = None if self.covariance is None else self.covariance[np.ix_(chosen, chosen)]
        return Mixture(self.weight, self.mean[:, chosen], self.variance[:, chosen], covariance)

    def marginals(self) -> tuple[Floats, Floats]:
        """Return each quantity's mean and variance."""
        mean = self.weight @ self.mean
        variance = self.weight @ (self.variance + (self.mean - mean) ** 2)
        return mean, variance if self.covariance is None else variance + self.covariance.diagonal()

    def summary(self) -> tuple[Floats, Floats]:
        """Return the mean and the full covariance."""
        mean = self.weight @ self.mean
        centred = self.mean - mean
        total = (centred.T * self.weight) @ centred + np.diag(self.weight @ self.variance)
        return mean, total if self.covariance is None else total + self.covariance

    def covariances(self, components: Indices) -> Floats:
        """Return the covariance within each chosen component, shape ``(chosen, size, size)``."""
        within = self.variance[components, :, None] * np.eye(self.mean.shape[1])
        return within if self.covariance is None else within + self.covariance


def pick(weight: Floats, uniform: Floats) -> Indices:
    """Return the component that each number between 0 and 1 falls in."""
    return np.cumsum(weight).searchsorted(uniform).clip(max=len(weight) - 1).astype(np.int32)


def resample(weight: Floats, count: int, shift: float = 0.5) -> Indices:
    """Return ``count`` components, each as often as its weight asks for (systematically)."""
    return pick(weight, (np.arange(count) + shift) / count)
