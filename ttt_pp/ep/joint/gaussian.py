"""The joint posterior of all skills, held as the factorization that joint EP ends with."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from ttt_pp.ep.joint.evidence import Fitted
from ttt_pp.ep.joint.factor import Factor
from ttt_pp.ep.joint.plan import Plan
from ttt_pp.ep.joint.queries import SkillGaussian
from ttt_pp.ep.joint.schedule import Schedule
from ttt_pp.ep.joint.sites import Sites, draw_noise
from ttt_pp.model.arrays import Floats
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Solution
from ttt_pp.model.threads import one_thread


class JointGaussian(SkillGaussian):
    """The prior times a solution's sites on the differences, with every correlation.

    The first query that needs a covariance costs about a third of an iteration of joint EP. With
    ``K`` the prior's covariance and ``A`` the design, the covariance is ``K − K Aᵀ J A K``.

    Parameters
    ----------
    problem : Problem
    solution : Solution
        Of any kind of EP.
    until : float, optional
        Ignore the sites of later events.
    schedule : Schedule, optional
        The problem's, if it is already at hand.
    """

    def __init__(
        self,
        problem: Problem,
        solution: Solution,
        *,
        until: float | None = None,
        schedule: Schedule | None = None,
    ) -> None:
        super().__init__(problem)
        self.solution = solution
        self.sites = Sites.stored(problem, solution.state, until)
        self._is_smoothed = until is None and solution.method != "filter"
        self._schedule = schedule

    @cached_property
    def _plan(self) -> Plan:
        return Plan(self._problem, self._schedule)

    @cached_property
    def _factor(self) -> Factor:
        return Factor(self._plan, self.sites.variance)

    @cached_property
    def centre(self) -> Floats:
        """The mean of every skill, shape ``(skills,)``."""
        if self._is_smoothed:
            return self.solution.mean
        mean = self._problem.prior.mean
        with one_thread():
            return (
                mean + self._explained((self.sites.location - self._plan.read(mean))[:, None])[:, 0]
            )

    def _explained(self, on_differences: Floats) -> Floats:
        """Return ``K Aᵀ J @ on_differences``."""
        return self._plan.chains.times(self._problem.design.T @ self._factor.solve(on_differences))

    def _times(self, vectors: Floats) -> Floats:
        prior = self._plan.chains.times(vectors)
        return prior - self._explained(self._problem.design @ prior)

    def _variances(self, vectors: Floats) -> Floats:
        prior = self._plan.chains.times(vectors)
        white = self._factor.whitened(self._problem.design @ prior)
        return np.einsum("sq,sq->q", vectors, prior) - np.einsum("dq,dq->q", white, white)

    def _deviations(self, count: int, rng: np.random.Generator) -> Floats:
        # Matheron's rule: a draw from the prior, less its own posterior mean.
        prior = self._plan.chains.draws(count, rng)
        seen = self._problem.design @ prior + draw_noise(self._problem, self.sites, count, rng)
        return prior - self._explained(seen)

    @one_thread()
    def covariance_with(self, contrasts: Any) -> Floats:
        """Return each skill's covariance with each contrast, shape ``(skills, q)``."""
        return self._times(contrasts.T.toarray(order="C"))

    @one_thread()
    def site_evidence(self) -> tuple[float, Floats, Floats]:
        """Return what the sites' locations would score if they were the data.

        Returns
        -------
        log_density : float
        left_out : ndarray, shape (events,)
            The log density of each event's locations given the other events'.
        cavity_variance : ndarray, shape (differences,)
        """
        fitted = Fitted.of(self._plan, self.sites)
        self.__dict__["_factor"] = fitted.factor
        left_out = fitted.event_log_densities(fitted.factor.marginals()[1])
        return fitted.log_density, left_out, fitted.cavities.variance
