"""The prior times some sites: the means, the cavities, and the density of the sites' locations."""

import math
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.gaussian.blocks import BlockPlan
from ttt_pp.gaussian.factor import EventBlocks, Factor, Inverse
from ttt_pp.gaussian.sites import Cavities, Sites
from ttt_pp.model.arrays import Flags, Floats

_LOG_TWO_PI = math.log(2 * math.pi)


class Smoothed(NamedTuple):
    """The prior times some sites.

    Attributes
    ----------
    sites, factor, inverse, cavities
    mean : ndarray, shape (skills,)
    gradient : ndarray, shape (gaps,)
        ``J (locations − their prior means)``.
    log_density : float
        That of all the sites' locations.
    improper : ndarray of bool, shape (gaps,)
        The gaps that negative sites leave without a cavity.
    is_whole : bool
        Whether ``inverse`` has the skills' variances, and the block of every field.
    """

    sites: Sites
    factor: Factor
    inverse: Inverse
    cavities: Cavities
    mean: Floats
    gradient: Floats
    log_density: float
    improper: Flags
    is_whole: bool

    @classmethod
    def of(
        cls, plan: BlockPlan, sites: Sites, dtype: type[Any] = np.float64, *, whole: bool = False
    ) -> "Smoothed":
        """Filter and smooth."""
        # Planning the queries takes memory, which is free again before the factor needs its own.
        problem, queries = plan.problem, plan.skill_queries() if whole else None
        factor = Factor(plan, sites, dtype)
        inverse = factor.smooth(queries, problem.table.is_field if whole else problem.has_groups)
        del queries
        return cls._solved(sites, factor, inverse, whole)

    def made_whole(self) -> "Smoothed":
        """Return it with the skills' variances, which costs more than if asked for at first."""
        if self.is_whole:
            return self
        plan = self.factor.plan
        inverse = self.factor.smooth(plan.skill_queries(), plan.problem.table.is_field)
        return self._replace(inverse=inverse, is_whole=True)

    def relocated(self, location: Floats) -> "Smoothed":
        """Return it with other locations, which costs one solve."""
        sites = self.sites._replace(location=location)
        return self._solved(sites, self.factor, self.inverse, self.is_whole)

    def corrected(self, gradient: Floats, location: Floats) -> Floats:
        """Return the gradient under other locations, given one that is near it.

        Only the change is solved for, so a factor in single precision gives it almost in double.
        """
        plan, (_, variance, blur) = self.factor.plan, self.sites
        problem, (_, better, worse, _) = plan.problem, plan.problem.gaps
        luck = np.zeros(len(problem.team_noise))
        luck[better] = gradient
        luck[worse] -= gradient
        luck *= problem.team_noise + blur
        explained = plan.read(_mean(plan, gradient)) + luck[better] - luck[worse]
        residual = location - explained - variance * gradient
        return gradient + self.factor.solve(residual[:, None])[:, 0]

    @classmethod
    def _solved(cls, sites: Sites, factor: Factor, inverse: Inverse, whole: bool) -> "Smoothed":
        plan, (curvature, leverage, *_) = factor.plan, inverse
        white = factor.whitened((sites.location - plan.read(plan.problem.prior.mean))[:, None])
        gradient = factor.unwhitened(white)[:, 0]
        mean = _mean(plan, gradient)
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
        return cls(sites, factor, inverse, cavities, mean, gradient, -misfit / 2, improper, whole)

    @property
    def curvature(self) -> Floats:
        """The diagonal of ``J``, shape ``(gaps,)``."""
        return self.inverse.diagonal

    @property
    def partial_orders(self) -> EventBlocks:
        """The block of ``J`` of each."""
        has_groups = self.factor.plan.problem.has_groups
        return [(event, block) for event, block in self.inverse.events if has_groups[event]]

    @property
    def site_log_densities(self) -> Floats:
        """The log density of each site's location given all others, shape ``(gaps,)``."""
        return (np.log(abs(self.curvature)) - self.gradient**2 / self.curvature - _LOG_TWO_PI) / 2

    def event_log_densities(self) -> Floats:
        """Return that of each event's locations given the other events'."""
        problem, blocks = self.factor.plan.problem, self.inverse.events
        if len(blocks) < problem.table.is_field.sum():
            blocks = self.factor.smooth(chosen=problem.table.is_field).events
        start = problem.gaps.start
        densities = self.site_log_densities[start[:-1]]
        for event, precision in blocks:
            gradient = self.gradient[start[event] : start[event + 1]]
            scale = np.abs(precision.diagonal()) ** -0.5
            scaled = precision * scale * scale[:, None]
            misfit = (scale * gradient) @ np.linalg.solve(scaled, scale * gradient)
            log_determinant = np.linalg.slogdet(scaled)[1] - 2 * np.log(scale).sum()
            densities[event] = (log_determinant - misfit - len(scale) * _LOG_TWO_PI) / 2
        return densities


def _mean(plan: BlockPlan, gradient: Floats) -> Floats:
    return plan.problem.prior.mean + plan.chains.multiply(plan.pull(gradient)[:, None])[:, 0]
