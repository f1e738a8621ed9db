"""The prior times some sites: the means, the cavities, and the density of the sites' locations."""

import math
from typing import NamedTuple

import numpy as np

from ttt_pp.gaussian.blocks import BlockPlan
from ttt_pp.gaussian.factor import EventBlocks, Factor
from ttt_pp.gaussian.sites import Cavities, Sites
from ttt_pp.model.arrays import Flags, Floats

_LOG_TWO_PI = math.log(2 * math.pi)


class Smoothed(NamedTuple):
    """The prior times some sites.

    Attributes
    ----------
    sites, factor, cavities
    mean : ndarray, shape (skills,)
    gradient, curvature : ndarray, shape (gaps,)
        ``J (locations − their prior means)``, and the diagonal of ``J``.
    log_density : float
        That of all the sites' locations.
    improper : ndarray of bool, shape (gaps,)
        The gaps that negative sites leave without a cavity.
    partial_orders : list
        The block of ``J`` of each.
    """

    sites: Sites
    factor: Factor
    cavities: Cavities
    mean: Floats
    gradient: Floats
    curvature: Floats
    log_density: float
    improper: Flags
    partial_orders: EventBlocks

    @classmethod
    def of(cls, plan: BlockPlan, sites: Sites) -> "Smoothed":
        """Filter and smooth."""
        factor, prior_mean = Factor(plan, sites), plan.problem.prior.mean
        white = factor.whitened((sites.location - plan.read(prior_mean))[:, None])
        gradient = factor.unwhitened(white)[:, 0]
        mean = prior_mean + plan.chains.multiply(plan.pull(gradient)[:, None])[:, 0]
        curvature, leverage, blocks = factor.diagonal()
        # Given the other sites, a location has the precision `curvature`. A gap that is
        # known exactly keeps a variance too small to matter.
        variance = leverage / curvature
        improper = (variance < -1e-9) & (sites.variance < 0).any()
        variance = np.maximum(variance, 1e-40)
        cavities = Cavities(sites.location - gradient / curvature, variance)
        misfit = (
            factor.log_determinant
            + float(np.sum(factor.signs[:, None] * white**2))
            + len(white) * _LOG_TWO_PI
        )
        return cls(
            sites, factor, cavities, mean, gradient, curvature, -misfit / 2, improper, blocks
        )

    @property
    def site_log_densities(self) -> Floats:
        """The log density of each site's location given all others, shape ``(gaps,)``."""
        return (np.log(abs(self.curvature)) - self.gradient**2 / self.curvature - _LOG_TWO_PI) / 2

    def event_log_densities(self, blocks: EventBlocks) -> Floats:
        """Return that of each event's locations given other events', from `Factor.marginals`."""
        start = self.factor.plan.problem.gaps.start
        densities = self.site_log_densities[start[:-1]]
        for event, precision in blocks:
            gradient = self.gradient[start[event] : start[event + 1]]
            scale = np.abs(precision.diagonal()) ** -0.5
            scaled = precision * scale * scale[:, None]
            misfit = (scale * gradient) @ np.linalg.solve(scaled, scale * gradient)
            log_determinant = np.linalg.slogdet(scaled)[1] - 2 * np.log(scale).sum()
            densities[event] = (log_determinant - misfit - len(scale) * _LOG_TWO_PI) / 2
        return densities
