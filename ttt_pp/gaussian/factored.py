"""The joint posterior of all skills, held as the factorization that joint EP ends with."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ttt_pp.gaussian.blocks import BlockPlan
from ttt_pp.gaussian.factor import Factor
from ttt_pp.gaussian.queries import MeasuredGaussian
from ttt_pp.gaussian.schedule import Schedule
from ttt_pp.gaussian.smoothed import Smoothed
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.threads import one_thread


class FactoredGaussian(MeasuredGaussian):
    """With ``K`` the prior's covariance and ``A`` the design, the covariance is ``K − K Aᵀ J A K``.

    The first query that needs it costs about a third of an iteration of joint EP.
    """

    @cached_property
    def schedule(self) -> Schedule:
        """The blocks that the factorization would take, and their cost."""
        return Schedule.of(self._problem)

    @cached_property
    def _plan(self) -> BlockPlan:
        return BlockPlan(self._problem, self.schedule)

    @cached_property
    def _factor(self) -> Factor:
        return Factor(self._plan, self.sites)

    def explained(self, misfit: Floats) -> Floats:
        return self._prior.multiply(self._problem.design.T @ self._factor.solve(misfit))

    def multiply(self, vectors: Floats) -> Floats:
        prior = self._prior.multiply(vectors)
        return prior - self.explained(self._problem.design @ prior)

    def _variances(self, vectors: Floats) -> Floats:
        prior = self._prior.multiply(vectors)
        white = self._factor.whitened(self._problem.design @ prior)
        signed = self._factor.signs[:, None] * white
        return np.einsum("sq,sq->q", vectors, prior) - np.einsum("dq,dq->q", white, signed)

    @one_thread()
    def state_variances(self, skill: Indices, load: Floats) -> Floats:
        """Return the variances of many sums over two successive states of a chain, in one pass.

        ``skill`` has shape ``(sums, 2)``, where a second of −1 is no term, and ``load`` has shape
        ``(sums, 2, state)``.
        """
        return self._factor.smooth(self._plan.state_queries(skill, load)).variance

    @one_thread()
    def site_evidence(self) -> tuple[float, Floats, Floats]:
        """Return what the sites' locations would score if they were the data.

        Returns
        -------
        log_density : float
        left_out : ndarray, shape (events,)
            The log density of each event's locations given the other events'.
        cavity_variance : ndarray, shape (gaps,)
        """
        fitted = Smoothed.of(self._plan, self.sites)
        self.__dict__["_factor"] = fitted.factor
        return fitted.log_density, fitted.event_log_densities(), fitted.cavities.variance
