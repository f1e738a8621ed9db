"""Dense EP for a Gaussian vector of differences with one outcome on each coordinate.

A site is ``exp(nu d - tau d²/2)``. With ``d ~ N(m, S)`` and ``T = diag(tau)``, everything is
written through ``G = (I + T S)⁻¹``, so neither ``S`` nor ``T`` is ever inverted.
"""

from collections.abc import Sequence

import numpy as np

from reference.answer import Array
from reference.outcomes import Outcome


class Sites:
    """The Gaussian ``N(mean, covariance)`` times one site on each coordinate.

    A vector whose covariance with these coordinates is ``C`` has its mean raised by
    ``C pull()`` and its covariance lowered by ``C curvature() Cᵀ``.
    """

    def __init__(self, mean: Array, covariance: Array, tau: Array, nu: Array) -> None:
        self.mean, self.covariance, self.tau, self.nu = mean, covariance, tau, nu
        self.refresh()

    def refresh(self) -> None:
        """Compute ``G`` afresh, which clears the rounding left by `replace`."""
        self.gain = np.linalg.inv(np.eye(len(self.tau)) + self.tau[:, None] * self.covariance)

    def pull(self) -> Array:
        """Return the gradient of `log_integral` in the prior mean."""
        return self.gain @ (self.nu - self.tau * self.mean)

    def curvature(self) -> Array:
        """Return minus the Hessian of `log_integral` in the prior mean."""
        return self.gain * self.tau

    def marginal(self, index: int) -> tuple[float, float]:
        """Return the posterior mean and variance of one coordinate."""
        row = self.covariance[index]
        return self.mean[index] + row @ self.pull(), row @ self.gain[:, index]

    def cavity(self, index: int) -> tuple[float, float]:
        """Return the mean and variance of one coordinate without its own site."""
        mean, variance = self.marginal(index)
        variance /= self.gain[index, index]
        return mean - variance * self.pull()[index], variance

    def block_cavity(self, rows: slice) -> tuple[Array, Array]:
        """Return the mean and covariance of several coordinates without any of their sites."""
        pull = self.pull()
        posterior = self.covariance[rows] @ self.gain[:, rows]
        covariance = posterior @ np.linalg.inv(self.gain[rows, rows])
        return self.mean[rows] + self.covariance[rows] @ pull - covariance @ pull[rows], covariance

    def replace(self, index: int, tau: float, nu: float) -> None:
        """Change one site, and ``G`` with it by the Sherman-Morrison formula."""
        change = tau - self.tau[index]
        row = self.covariance[index] @ self.gain
        self.gain -= np.outer(self.gain[:, index], row * (change / (1 + change * row[index])))
        self.tau[index], self.nu[index] = tau, nu

    def log_integral(self) -> float:
        """Return the log of the integral of the Gaussian times its sites."""
        pull = self.pull()
        shift = self.covariance @ pull
        peak = self.mean + shift
        height = self.nu @ peak - self.tau @ peak**2 / 2 - pull @ shift / 2
        return float(height + np.linalg.slogdet(self.gain)[1] / 2)


def log_site_mass(mean: float, variance: float, tau: float, nu: float) -> float:
    """Return `Sites.log_integral` for one scalar Gaussian and one site."""
    pull = (nu - tau * mean) / (1 + tau * variance)
    peak = mean + variance * pull
    return nu * peak - (tau * peak**2 + variance * pull**2 + np.log1p(tau * variance)) / 2


def settled(before: Array, after: Array, tolerance: float) -> bool:
    """Say whether no mean or sd moved by over `tolerance` sds, given rows of (mean, variance)."""
    sd = np.sqrt(after[:, 1])
    step = np.maximum(abs(after[:, 0] - before[:, 0]), abs(sd - np.sqrt(before[:, 1])))
    return bool(np.all(step <= tolerance * sd))


def fit_sites(
    mean: Array,
    covariance: Array,
    outcomes: Sequence[Outcome],
    *,
    tolerance: float,
    max_sweeps: int = 1_000,
) -> Sites:
    """Match each site's moments in turn until the cavities stop moving."""
    size = len(outcomes)
    sites = Sites(mean, covariance, np.zeros(size), np.zeros(size))
    cavities = np.full((size, 2), np.inf)
    for _ in range(max_sweeps):
        before = cavities.copy()
        for index, outcome in enumerate(outcomes):
            cavities[index] = centre, variance = sites.cavity(index)
            tilted = outcome.tilt(centre, variance)
            tau = 1 / tilted.variance - 1 / variance
            sites.replace(index, tau, tilted.mean / tilted.variance - centre / variance)
        sites.refresh()
        # A lone site's cavity is the prior, so one update is final.
        if size == 1 or settled(before, cavities, tolerance):
            return sites
    raise RuntimeError(f"EP did not settle to {tolerance} sd in {max_sweeps} sweeps.")


def log_normaliser(sites: Sites, outcomes: Sequence[Outcome]) -> float:
    """Return EP's log probability of the outcomes: each site is scaled to its outcome's mass."""
    total = sites.log_integral()
    for index, outcome in enumerate(outcomes):
        cavity = sites.cavity(index)
        total += outcome.tilt(*cavity).log_mass
        total -= log_site_mass(*cavity, sites.tau[index], sites.nu[index])
    return float(total)
