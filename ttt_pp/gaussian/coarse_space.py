"""The coarse space of conjugate gradients: each pool's shared level, piecewise linear in time.

Results hardly hold that level, but the chains' preconditioner ``M = K⁻¹ + D`` believes that they
do. With ``Φ`` the hat functions in time, ``Z = M⁻¹ D Φ`` is each chain's nearest way to follow a
shift under any drift. The preconditioner adds ``Z E⁻¹ Zᵀ``, where ``E`` is about ``Zᵀ H Z``.

References
----------
Nicolaides (1987), Deflation of conjugate gradients with applications to boundary value problems.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.sparse import csr_array

from ttt_pp.gaussian.chains import MarkovChains
from ttt_pp.gaussian.pools import pools_of
from ttt_pp.model.arrays import Floats, Indices, starts_of
from ttt_pp.model.compiled import compiled, inlined
from ttt_pp.model.problem import Problem

_MOST_KNOTS = 48
_SKILLS_A_KNOT = 200
_RIDGE = 1e-12


class CoarseSpace:
    """The coarse space.

    Parameters
    ----------
    problem : Problem
    chains : MarkovChains
        ``M⁻¹``.
    precision : ndarray, shape (skills,)
        ``D``, and 0 for skills that do not share the level.
    resistance : ndarray, shape (skills,)
        Each skill's part of the curvature that uneven teams put on a shift.
    """

    def __init__(
        self, problem: Problem, chains: MarkovChains, precision: Floats, resistance: Floats
    ) -> None:
        knot, beyond, count = _knots(problem)
        values, columns = np.empty((len(knot), 2)), np.empty((len(knot), 2), np.int32)
        values[:, 1], columns[:, 0], columns[:, 1] = precision * beyond, knot, knot + 1
        values[:, 0] = precision - values[:, 1]
        starts = np.arange(0, values.size + 1, 2, dtype=np.int32)
        self._pulls = csr_array((values.ravel(), columns.ravel(), starts), (len(knot), count))
        bands = np.zeros((min(_MOST_KNOTS, count), count))
        hats = (problem.skills.chain_start, knot, beyond)
        _add_energies((chains.move, chains.noise), hats, precision, resistance, bands)
        # Rounding in E is relative to Φᵀ D Φ. A knot that no skill is near has no effect.
        mass = self._pulls.sum(axis=0)
        bands[0] += _RIDGE * mass + (mass < 1e-40)
        self._root = cholesky_banded(bands, lower=True)

    def correction(self, smoothed: Floats) -> Floats:
        """Return ``D Φ E⁻¹ Φᵀ D @ smoothed``, both of shape ``(skills, q)``."""
        coarse = self._pulls.T @ smoothed
        return self._pulls @ cho_solve_banded((self._root, True), coarse, check_finite=False)


def _knots(problem: Problem) -> tuple[Indices, Floats, int]:
    """Return the knot before each skill, the share of the way to the next, and the count."""
    skills, pools = problem.skills, pools_of(problem.table)
    played = np.flatnonzero(np.diff(skills.chain_start))
    first, stop = skills.chain_start[played], skills.chain_start[played + 1]
    pool_of_chain = np.unique(pools[played], return_inverse=True)[1]
    sizes = np.bincount(pool_of_chain, stop - first).astype(int)
    knots = np.clip(sizes // _SKILLS_A_KNOT, 2, _MOST_KNOTS)
    earliest, latest = np.full(len(sizes), np.inf), np.full(len(sizes), -np.inf)
    np.minimum.at(earliest, pool_of_chain, skills.time[first])
    np.maximum.at(latest, pool_of_chain, skills.time[stop - 1])
    rate = (knots - 1) / np.where(latest > earliest, latest - earliest, 1.0)
    pool, offsets = np.repeat(pool_of_chain, stop - first), starts_of(knots)
    place = (skills.time - earliest[pool]) * rate[pool]
    before = np.minimum(place.astype(np.int32), (knots - 2)[pool])
    return (offsets[pool] + before).astype(np.int32), place - before, int(offsets[-1])


@compiled
def _add_energies(
    chains: Any, hats: Any, precision: Floats, resistance: Floats, bands: Floats
) -> None:
    """Add ``Φᵀ (D + resistance − D M⁻¹ D) Φ``, chain by chain, to a band in LAPACK's lower form.

    ``vᵀ M⁻¹ v`` is the sum over skills of ``aᵀ noise a``, where ``a`` is ``v`` pulled back along
    the chain. The hats are taken one at a time, and each one's ``M⁻¹ D φ`` meets the later ones.
    """
    move, noise = chains
    chain_start, knot, beyond = hats
    size = move.shape[1]
    pulls, states = np.zeros((len(knot), size)), np.zeros((2, size))
    for chain in range(len(chain_start) - 1):
        first, stop = chain_start[chain], chain_start[chain + 1]
        if first == stop:
            continue
        for hat in range(knot[first], knot[stop - 1] + 2):
            for skill in range(stop - 1, first - 1, -1):
                for j in range(size):
                    pulls[skill, j] = 0.0
                    for i in range(size if skill + 1 < stop else 0):
                        pulls[skill, j] += move[skill + 1, i, j] * pulls[skill + 1, i]
                pulls[skill, 0] += precision[skill] * _height(hat - knot[skill], beyond[skill])
            for skill in range(first, stop):
                now = skill % 2
                for i in range(size):
                    total = 0.0
                    for j in range(size):
                        total += noise[skill, i, j] * pulls[skill, j]
                        total += move[skill, i, j] * states[1 - now, j]
                    states[now, i] = total
                lag = knot[skill] - hat
                force = (precision[skill] + resistance[skill]) * _height(-lag, beyond[skill])
                force -= precision[skill] * states[now, 0]
                if lag >= 0:
                    bands[lag, hat] += force * (1 - beyond[skill])
                if lag >= -1:
                    bands[lag + 1, hat] += force * beyond[skill]


@inlined
def _height(ahead: int, beyond: float) -> float:
    """Return a hat's height at a skill whose knot is ``ahead`` knots before the hat's."""
    return 1 - beyond if ahead == 0 else beyond if ahead == 1 else 0.0
