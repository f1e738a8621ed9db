"""The prior times the sites on the gaps, solved by preconditioned conjugate gradients.

The precision is ``H = K⁻¹ + Aᵀ W A``, with ``K`` the prior's covariance, ``A`` the design and ``W``
the precision of the sites' locations given the skills. ``K`` may be singular, so ``K⁻¹`` is never
applied. Every search direction ``p`` is made by a solve with ``M = K⁻¹ + D``, for a diagonal ``D``,
so ``M p`` is known, and ``H p = M p + (Aᵀ W A − D) p``.

References
----------
Hestenes and Stiefel (1952), Methods of conjugate gradients for solving linear systems.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.gaussian.chains import MarkovChains
from ttt_pp.gaussian.coarse_space import CoarseSpace
from ttt_pp.gaussian.queries import MeasuredGaussian, batches
from ttt_pp.gaussian.sites import FLAT, weigher
from ttt_pp.model.arrays import Floats, owners_of
from ttt_pp.model.errors import NotConverged
from ttt_pp.model.threads import one_thread

# Bounds on the preconditioned residual's energy, relative to the solution's. A variance's relative
# error is of that order, and a vector's is of the order of its square root.
_FOR_VARIANCES, _FOR_VECTORS = 1e-8, 1e-15
_MAX_ITER = 5_000


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("sq,sq->q", left, right)


class IterativeGaussian(MeasuredGaussian):
    """Its memory is a few numbers a skill, and a contrast costs some tens of passes over them."""

    @cached_property
    def _weigh(self) -> Callable[[Floats], Floats]:
        return weigher(self._problem, self.sites)

    def _pull(self, on_gaps: Floats) -> Floats:
        """Return ``Aᵀ W @ on_gaps``."""
        return self._problem.design.T @ self._weigh(on_gaps)

    @cached_property
    def _diagonal(self) -> Floats:
        """``D``: about the precision that each skill would have if all others were known."""
        problem, table = self._problem, self._problem.table
        _, better, worse, _ = problem.gaps
        precision, teams = (
            (1 / (problem.pair_noise + self.sites.variance)).clip(0),
            len(table.result),
        )
        of_team = np.bincount(better, precision, teams) + np.bincount(worse, precision, teams)
        if np.ndim(self.sites.blur):
            blurred = problem.has_groups[owners_of(table.event_start)]
            blurred &= of_team > 4 / FLAT
            noise = problem.team_noise + self.sites.blur
            np.divide(1, noise, of_team, where=blurred & (noise > 0))
        of_member = of_team[owners_of(table.team_start)] * table.weight**2
        return np.bincount(problem.skills.of_member, of_member, self._count).astype(float)

    @cached_property
    def _chains(self) -> MarkovChains:
        """``M⁻¹``."""
        return self._prior.conditioned(self._diagonal)

    @cached_property
    def _coarse_space(self) -> CoarseSpace:
        problem = self._problem
        moves = ~problem.record.settings.effect[problem.skills.competitor]
        shifted = (problem.design @ moves.astype(float)) * (self.sites.variance > 0)
        resistance = self._pull(shifted[:, None])[:, 0]
        return CoarseSpace(problem, self._chains, self._diagonal * moves, resistance * moves)

    def _precondition(self, residual: Floats) -> tuple[Floats, Floats]:
        """Return the preconditioned residual, and ``M`` times it."""
        source = self._coarse_space.correction(self._chains.multiply(residual))
        source += residual
        return self._chains.multiply(source), source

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

    def explained(self, misfit: Floats) -> Floats:
        return self.multiply(self._pull(misfit))

    def multiply(self, vectors: Floats) -> Floats:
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
