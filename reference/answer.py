"""What every oracle returns."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Skill = tuple[Hashable, float]


@dataclass(frozen=True, eq=False)
class Answer:
    """Posterior moments in skill units and log probabilities in nats.

    A field that an oracle does not compute is None.

    Attributes
    ----------
    skills : list of (competitor, time)
        Sorted by ``str(competitor)`` and then by time.
    mean, sigma : ndarray, shape (skills,)
    log_evidence : float
        The log marginal likelihood, as the oracle estimates it.
    covariance : ndarray, shape (skills, skills)
    loo : ndarray, shape (events,)
        Each event's log probability under its cavity, in input order.
    forecast : ndarray, shape (events,)
        Each event's log probability given strictly earlier times, in input order.
    mean_se, sigma_se : ndarray, shape (skills,)
        Monte Carlo standard errors, zero where the exact posterior needed no sampling.
    log_evidence_se : float
        Likewise.
    difference_mean_se, difference_sigma_se : ndarray, shape (skills, skills)
        Likewise, for the two matrices of `differences`.
    effective_draws : float
        Kish's effective sample size, if anything was sampled.
    """

    skills: list[Skill]
    mean: Array
    sigma: Array
    log_evidence: float
    covariance: Array | None = None
    loo: Array | None = None
    forecast: Array | None = None
    mean_se: Array | None = None
    sigma_se: Array | None = None
    log_evidence_se: float | None = None
    effective_draws: float | None = None
    difference_mean_se: Array | None = None
    difference_sigma_se: Array | None = None

    def at(self, competitor: Hashable, time: float) -> tuple[float, float]:
        """Return the mean and sigma of a competitor's skill at a time when it appears."""
        index = self.skills.index((competitor, time))
        return float(self.mean[index]), float(self.sigma[index])

    def differences(self) -> tuple[Array, Array]:
        """Return the mean and the sigma of skill ``i`` less skill ``j``, each at ``[i, j]``."""
        if self.covariance is None:
            raise ValueError("Differences need a covariance, which this oracle does not give.")
        own = np.diag(self.covariance)
        variance = np.add.outer(own, own) - 2 * self.covariance
        return np.subtract.outer(self.mean, self.mean), np.sqrt(np.maximum(variance, 0))
