"""The prior times the sites on the differences, solved by preconditioned conjugate gradients.

The precision is ``H = K⁻¹ + Aᵀ W A``, with ``K`` the prior's covariance, ``A`` the design and ``W``
the precision of the sites' locations given the skills. ``K`` may be singular, so ``K⁻¹`` is never
applied. Every search direction ``p`` is made by a solve with ``M = K⁻¹ + D``, for a diagonal ``D``,
so ``M p`` is known, and ``H p = M p + (Aᵀ W A − D) p``.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.sparse import csr_array

from ttt_pp.ep.covariance.levels import Levels
from ttt_pp.ep.joint.markov import Chains
from ttt_pp.ep.joint.queries import SkillGaussian, batches
from ttt_pp.ep.joint.sites import Sites, draw_noise, noise_bands
from ttt_pp.model.arrays import Floats, owners_of
from ttt_pp.model.errors import NotConverged
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Solution
from ttt_pp.model.threads import one_thread

# Bounds on the preconditioned residual's energy, relative to the solution's. A variance's relative
# error is of that order, and a vector's is of the order of its square root.
_FOR_VARIANCES, _FOR_VECTORS = 1e-8, 1e-15
_MAX_ITER = 5_000


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("sq,sq->q", left, right)


class IterativeGaussian(SkillGaussian):
    """Its memory is a few numbers a skill, and a contrast costs some tens of passes over them."""

    def __init__(self, problem: Problem, solution: Solution, until: float | None) -> None:
        super().__init__(problem)
        self._solution = solution
        self._sites = Sites.stored(problem, solution.state, until)
        self._is_smoothed = until is None and solution.method != "filter"

    @cached_property
    def _bands(self) -> Floats:
        """``W⁻¹``, which is tridiagonal, in LAPACK's lower form."""
        own, beside = noise_bands(self._problem)
        return np.array([own + self._sites.variance, beside])

    @cached_property
    def _band_root(self) -> Floats | None:
        return cholesky_banded(self._bands, lower=True) if self._bands[1].any() else None

    def _pull(self, on_differences: Floats) -> Floats:
        """Return ``Aᵀ W @ on_differences``."""
        if self._band_root is None:
            weighed = on_differences / self._bands[0, :, None]
        else:
            weighed = cho_solve_banded((self._band_root, True), on_differences, check_finite=False)
        return self._problem.design.T @ weighed

    @cached_property
    def _diagonal(self) -> Floats:
        """``D``: about the precision that each skill would have if all others were known."""
        problem, table = self._problem, self._problem.table
        _, better, worse, _ = problem.differences
        precision, teams = 1 / self._bands[0], len(table.result)
        of_team = np.bincount(better, precision, teams) + np.bincount(worse, precision, teams)
        of_member = of_team[owners_of(table.team_start)] * table.weight**2
        return np.bincount(problem.skills.of_member, of_member, self._count).astype(float)

    @cached_property
    def _chains(self) -> Chains:
        """``M⁻¹``."""
        return Chains.of(self._problem).conditioned(self._diagonal)

    @cached_property
    def _levels(self) -> Levels:
        problem = self._problem
        moves = ~problem.record.settings.effect[problem.skills.competitor]
        resistance = self._pull(problem.design @ moves[:, None].astype(float))[:, 0]
        return Levels(problem, self._chains, self._diagonal * moves, resistance * moves)

    def _precondition(self, residual: Floats) -> tuple[Floats, Floats]:
        """Return the preconditioned residual, and ``M`` times it."""
        source = self._levels.correction(self._chains.times(residual))
        source += residual
        return self._chains.times(source), source

    def _solve(self, vectors: Floats, tolerance: float) -> tuple[Floats, Floats]:
        """Return ``H⁻¹ @ vectors`` and its residual. Each column has its own recurrence."""
        solution, residual = np.zeros(vectors.shape), vectors.copy()
        direction, image = self._precondition(residual)
        size, energy = _dots(residual, direction), np.zeros(vectors.shape[1])
        for _ in range(_MAX_ITER):
            if not np.isfinite(size).all():
                break
            active = size > tolerance * energy
            if not active.any():
                return solution, residual
            product = self._pull(self._problem.design @ direction)
            product += image
            product -= self._diagonal[:, None] * direction
            step = np.divide(size, _dots(direction, product), np.zeros(len(size)), where=active)
            energy += step * size
            solution += step * direction
            product *= step
            residual -= product
            smoothed, source = self._precondition(residual)
            size, previous = _dots(residual, smoothed), size
            kept = np.divide(size, previous, np.zeros(len(size)), where=active)
            for vector, fresh in ((direction, smoothed), (image, source)):
                vector *= kept
                vector += fresh
        raise NotConverged(
            "The solve for a correlated variance did not settle. Results with almost no noise "
            "beside the prior cause that: raise beta or score_sigma, narrow the prior, or use "
            "--method joint (method='joint')."
        )

    @cached_property
    def centre(self) -> Floats:
        """The mean of every skill, shape ``(skills,)``."""
        if self._is_smoothed:
            return self._solution.mean
        mean = self._problem.prior.mean
        with one_thread():
            misfit = self._sites.location - self._problem.design @ mean
            return mean + self._times(self._pull(misfit[:, None]))[:, 0]

    def _times(self, vectors: Floats) -> Floats:
        return self._solve(vectors, _FOR_VECTORS)[0]

    def _variances(self, vectors: Floats) -> Floats:
        solution, residual = self._solve(vectors, _FOR_VARIANCES)
        return _dots(solution, vectors + residual)

    @one_thread()
    def covariance(self, contrasts: Any) -> Floats:
        if contrasts.shape[0] != 1 and len(batches(contrasts.shape[0], self._count)) != 1:
            return super().covariance(contrasts)
        vectors = csr_array(contrasts, dtype=float).T.toarray(order="C")
        solution, residual = self._solve(vectors, _FOR_VARIANCES)
        # Cᵀ X + Xᵀ R errs by the square of X's error, off the diagonal too.
        covariance = vectors.T @ solution + solution.T @ residual
        return (covariance + covariance.T) / 2

    def _deviations(self, count: int, rng: np.random.Generator) -> Floats:
        # Matheron's rule: a draw from the prior, less its own posterior mean.
        prior = Chains.of(self._problem).draws(count, rng)
        seen = self._problem.design @ prior + draw_noise(self._problem, self._sites, count, rng)
        return prior - self._times(self._pull(seen))
