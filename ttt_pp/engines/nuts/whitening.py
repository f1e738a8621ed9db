"""Coordinates in which the posterior is close to a standard normal.

Results fix how competitors differ but hardly their shared level, so the posterior is a long ridge
that a diagonal mass matrix cannot follow. The coordinates come from the density alone: NUTS must
not lean on EP, which it checks.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, optimize

from ttt_pp.engines.nuts.target import Target
from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import NonFiniteResult

# Directions whose precision is within this factor of 1 are left alone. A long chain has few others,
# so the map costs far less than a dense matrix.
_NEAR_ONE = 1.2
_NEWTON_STEPS, _CLIMBING_STEPS = 50, 40


@dataclass(frozen=True, eq=False)
class Whitening:
    """The symmetric map ``point = centre + white + axes @ ((scales − 1) · axesᵀ @ white)``.

    Attributes
    ----------
    centre : ndarray, shape (unknowns,)
    axes : ndarray, shape (unknowns, rank)
        Orthonormal columns.
    scales : ndarray, shape (rank,)
        The standard deviation along each.
    """

    centre: Floats
    axes: Floats
    scales: Floats

    @classmethod
    def of(cls, centre: Floats, precisions: Floats, axes: Floats) -> Whitening:
        """Return the whitening of a Gaussian, given its precision's eigenvalues and vectors."""
        kept = np.abs(np.log(precisions)) > np.log(_NEAR_ONE)
        kept |= 2 * kept.sum() > len(kept) or len(kept) <= 100
        return cls(centre, np.ascontiguousarray(axes[:, kept]), precisions[kept] ** -0.5)

    @property
    def log_jacobian(self) -> float:
        """The log determinant of the map."""
        return float(np.log(self.scales).sum())

    @cached_property
    def _dense(self) -> Floats | None:
        full = len(self.scales) == len(self.centre)
        return (self.axes * self.scales) @ self.axes.T if full else None

    def stretch(self, vectors: Floats) -> Floats:
        """Take white steps to steps of the point, or the point's gradients to white ones."""
        if self._dense is not None:
            return vectors.dot(self._dense)
        return vectors + (vectors.dot(self.axes) * (self.scales - 1)).dot(self.axes.T)

    def refined(self, mean: Floats, precision: Floats) -> Whitening:
        """Return the whitening of a Gaussian that is given in these white coordinates."""
        covariance = self.stretch(self.stretch(linalg.inv(precision)).T)
        variances, axes = linalg.eigh(covariance)
        floor = np.finfo(float).eps * variances.max()
        return Whitening.of(self.centre + self.stretch(mean), 1 / variances.clip(floor), axes)


def climb(density: Callable[[Floats], tuple[Any, ...]], start: Floats) -> Floats:
    """Go some way to the mode of a roughly white density, which returns its value and gradient."""

    def energy(point: Floats) -> tuple[float, Floats]:
        value, gradient, *_ = density(point)
        return -value, -gradient

    options = {"maxiter": _CLIMBING_STEPS, "maxcor": 5}
    found = optimize.minimize(energy, start, jac=True, method="L-BFGS-B", options=options)
    if not np.isfinite(found.fun):
        raise _cannot_start(-found.fun)
    return found.x


def _cannot_start(density: float) -> NonFiniteResult:
    return NonFiniteResult(
        f"The log density is {density} where sampling starts, or has no gradient there. Look for a "
        "prior that allows a negative variance, and for scores, weights or priors of an extreme "
        "size."
    )


def laplace(target: Target) -> Whitening:
    """Whiten by the mode and curvature of the conditional unknowns. The rest keep their start."""
    free = np.flatnonzero(target.conditional)
    point = target.start.copy()

    def energy(values: Floats) -> tuple[float, Floats]:
        point[free] = values
        density, gradient = target.evaluate(point)[:2]
        return (-float(density) if np.isfinite(density) else np.inf), -gradient[free]

    def curvature(values: Floats) -> tuple[Floats, Floats]:
        precisions, axes = linalg.eigh(optimize.approx_fprime(values, lambda v: energy(v)[1], 1e-6))
        # Every conditional unknown has a prior of about unit scale, so nothing is much flatter.
        return np.abs(precisions).clip(1e-4), axes

    level, slope = energy(point[free])
    if not (np.isfinite(level) and np.isfinite(slope).all()):
        raise _cannot_start(-level)
    axes, precisions = np.eye(len(point)), np.ones(len(point))
    if len(free):
        mode = optimize.minimize(
            energy, point[free], jac=True, method="L-BFGS-B", options={"maxiter": 300}
        ).x
        for _ in range(_NEWTON_STEPS):
            level, slope = energy(mode)
            values, vectors = curvature(mode)
            step = -vectors @ (slope @ vectors / values)
            if -slope @ step < 1e-2:
                break
            lengths = (0.5**halvings for halvings in range(40))
            mode = mode + next((t for t in lengths if energy(mode + t * step)[0] < level), 0) * step
        point[free], precisions[free], axes[np.ix_(free, free)] = mode, values, vectors
    return Whitening.of(point, precisions, axes)


def fit_gaussian(draws: Floats, gradients: Floats) -> tuple[Floats, Floats]:
    """Return the mean and precision of roughly white draws, each row with its gradient.

    Regressing gradients on draws estimates the inverse covariance, as ``E[−gradient · drawᵀ] = I``,
    and has no noise at all for a Gaussian. The sample covariance would cost ``unknowns² / (4 ·
    draws)`` nats. Directions that noise alone could explain are left as they are.
    """
    size = draws.shape[1]
    sd = draws.std(axis=0).clip(1e-12)
    x, force = (draws - draws.mean(axis=0)) / sd, (gradients.mean(axis=0) - gradients) * sd
    excess = force - x
    gram = x.T @ x + (1 + size / 10) * np.eye(size)
    slopes = linalg.solve(gram, x.T @ excess, assume_a="pos")
    # The true matrix is symmetric, so its antisymmetric part measures the noise.
    symmetric, noise = (slopes + slopes.T) / 2, (slopes - slopes.T) / 2
    values, axes = linalg.eigh(symmetric)
    edge = 2 * np.sqrt((noise**2).sum() / size)
    values = np.sign(values) * np.sqrt((values**2 - edge**2).clip(0))
    values = (1 + values).clip(1 / max(size, 2))
    precision = (axes * values) @ axes.T / np.outer(sd, sd)
    mean = draws.mean(axis=0) + linalg.solve(precision, gradients.mean(axis=0), assume_a="pos")
    return mean, precision
