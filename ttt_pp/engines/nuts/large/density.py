"""The posterior in coordinates ``y`` in which it is near a standard normal.

In the terms of `gaussian.solver`, with the curvature at the mode in place of sites, the skills less
their prior means are ``x = R v``, where ``v = mode + P^-½ y``. As ``Rᵀ (K⁻¹ + D) R = I``, the log
prior is ``(xᵀ D x − vᵀ v) / 2`` and a constant, so that ``K`` may be singular.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize

from ttt_pp.engines.nuts.limits import check_noise
from ttt_pp.gaussian.gap_noise import GapNoise
from ttt_pp.gaussian.sites import Sites
from ttt_pp.gaussian.solver.hats import Hats
from ttt_pp.gaussian.solver.root import RootArrays, Rows
from ttt_pp.gaussian.solver.variables import Variables
from ttt_pp.gaussian.solver.white import White
from ttt_pp.likelihoods.fields.kernel import Terms, add_terms
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import allocation_free, compiled, unsigned, vectorised
from ttt_pp.model.errors import NonFiniteResult
from ttt_pp.model.problem import Problem

_ROUNDS, _STEPS_A_ROUND = 3, 40
# A result's curvature is averaged over this share of its noise's sigma, on either side of the mode.
_REACH = 0.3
_LEAST_CURVATURE = 1e-6


class Density(NamedTuple):
    """All that a chain needs, as plain arrays that can go to another process.

    Attributes
    ----------
    root, within, pulls, design, terms
        ``R``, ``D``, ``D Φ``, the gaps' weights on the variables, and the outcomes.
    stretch : ndarray, shape (hats, hats)
        ``P^-½ = I + Rᵀ pulls stretch pullsᵀ R``.
    mode : ndarray, shape (unknowns,)
    prior_gaps, prior_mean, of_skill : ndarray
        The gaps' and the skills' prior means, and each skill's variable.
    constant : float
        With it, the density integrates to the evidence.
    """

    root: RootArrays
    within: Rows
    pulls: Rows
    design: Rows
    terms: Terms
    stretch: Floats
    mode: Floats
    prior_gaps: Floats
    prior_mean: Floats
    of_skill: Indices
    constant: float

    def at(self, point: Floats, power: float = 1.0) -> tuple[float, Floats]:
        """Return the log density and its gradient. Less ``power`` leans to a standard normal."""
        return _evaluate(self, np.ascontiguousarray(point), power)

    def shifts(self, point: Floats) -> Floats:
        """Return the variables less their prior means."""
        return _coloured(self.root, _stretched(self, point) + self.mode)

    def skills(self, point: Floats) -> Floats:
        """Return the skills."""
        return self.prior_mean + self.shifts(point)[self.of_skill]


def density_of(problem: Problem) -> Density:
    """Find the mode, and measure the curvature again, a few times in turn. All events are pairs."""
    check_noise(problem)
    variables, terms = Variables(problem), Terms.of(problem)
    hats, design = Hats.of(variables), variables.design
    prior_gaps = problem.design @ problem.prior.mean
    shifts: Floats = np.zeros(len(variables))
    noise = problem.performance_noise
    spread = np.sqrt(noise[::2] + noise[1::2] + problem.score_variance)

    def slopes(gaps: Floats) -> Floats:
        out = np.zeros(len(gaps))
        add_terms(terms, gaps, np.zeros(0), out, np.zeros(0), 0.0)
        return out

    for turn in range(_ROUNDS):
        gaps, step = prior_gaps + design @ shifts, _REACH * spread
        curvature = (slopes(gaps - step) - slopes(gaps + step)) / (2 * step)
        variance = 1 / np.fmax(curvature, _LEAST_CURVATURE / spread**2) - problem.pair_noise
        white = White(variables, hats, GapNoise(problem, Sites(gaps, variance)))
        root, within, slow = white.root, white.split.within, white.eigenvalues
        # At the mode, the prior's pull is the results', so ``M x`` is known without ``K⁻¹``.
        pulled = design.T @ slopes(gaps) + within @ shifts
        volume = root.log_narrowing + np.log(slow).sum() + root.size * math.log(2 * math.pi)
        density = Density(
            root.arrays,
            Rows.of(within),
            white.pulls,
            Rows.of(design),
            terms,
            white.in_hats(slow**-0.5 - 1),
            _whitened(root.arrays, pulled, root.size) * (turn > 0),
            prior_gaps,
            np.array(problem.prior.mean),
            variables.of_skill,
            -float(volume) / 2,
        )
        density = _centred(density)
        shifts = density.shifts(np.zeros(root.size))
    return density


def _centred(density: Density) -> Density:
    def energy(point: Floats) -> tuple[float, Floats]:
        value, gradient = density.at(point)
        return -value, -gradient

    options = {"maxiter": _STEPS_A_ROUND, "maxcor": 5}
    found = optimize.minimize(
        energy, 0 * density.mode, jac=True, method="L-BFGS-B", options=options
    )
    if not np.isfinite(found.fun):
        raise NonFiniteResult(
            "The log density is not finite where sampling starts. Look for scores, weights or "
            "priors of an extreme size."
        )
    return density._replace(mode=density.mode + _stretched(density, found.x))


@compiled
def _evaluate(density: Density, point: Floats, power: float) -> tuple[float, Floats]:
    white = _stretched(density, point)
    white += density.mode
    shifts = _coloured(density.root, white)
    gaps, pulls = density.prior_gaps.copy(), np.zeros(len(shifts))
    _add_product(density.design, shifts, gaps)
    _add_product(density.within, shifts, pulls)
    value = density.constant + 0.5 * (_dot(shifts, pulls) - _dot(white, white))
    slopes, nothing = np.zeros(len(gaps)), np.zeros(0)
    value = add_terms(density.terms, gaps, nothing, slopes, nothing, value)[1]
    _add_transposed(density.design, slopes, pulls)
    gradient = _whitened(density.root, pulls, len(point))
    gradient -= white
    gradient = _stretched(density, gradient)
    if power < 1:
        normal = -0.5 * (_dot(point, point) + len(point) * math.log(2 * math.pi))
        return power * value + (1 - power) * normal, power * gradient - (1 - power) * point
    return value, gradient


@compiled
def _stretched(density: Density, vector: Floats) -> Floats:
    """Return ``P^-½ @ vector``."""
    hats, shifts = len(density.stretch), _coloured(density.root, vector)
    gathered, weights = np.zeros(hats), np.empty(hats)
    _add_transposed(density.pulls, shifts, gathered)
    for hat in range(hats):
        weights[hat] = _dot(density.stretch[hat], gathered)
    shifts[:] = 0.0
    _add_product(density.pulls, weights, shifts)
    out = _whitened(density.root, shifts, len(vector))
    out += vector
    return out


@compiled
def _coloured(arrays: RootArrays, white: Floats) -> Floats:
    """`Root.colour` of one vector."""
    move, root, first_shock, loads = arrays
    size, out, state = move.shape[1], np.empty(len(move)), 0.0
    before, now = np.zeros(size), np.zeros(size)
    for v in range(len(move)):
        if size == 1:
            state = root[v, 0, 0] * white[v] + move[v, 0, 0] * state
        else:
            for i in range(size):
                before[i], now[i] = now[i], 0.0
            for i in range(size):
                for j in range(size):
                    now[i] += root[v, i, j] * white[v * size + j] + move[v, i, j] * before[j]
            state = now[0]
        out[v] = state
        for k in range(loads.shape[1]):
            out[v] += loads[v, k] * white[first_shock[v] + k]
    return out


@compiled
def _whitened(arrays: RootArrays, pulls: Floats, length: int) -> Floats:
    """The transpose of `_coloured`."""
    move, root, first_shock, loads = arrays
    size, out, carried = move.shape[1], np.zeros(length), 0.0
    later, now = np.zeros(size), np.zeros(size)
    for v in range(len(move) - 1, -1, -1):
        for k in range(loads.shape[1]):
            out[first_shock[v] + k] += loads[v, k] * pulls[v]
        if size == 1:
            total = pulls[v] + carried
            out[v], carried = root[v, 0, 0] * total, move[v, 0, 0] * total
            continue
        for i in range(size):
            now[i], later[i] = later[i], 0.0
        now[0] += pulls[v]
        for i in range(size):
            for j in range(size):
                out[v * size + j] += root[v, i, j] * now[i]
                later[j] += move[v, i, j] * now[i]
    return out


@allocation_free
def _add_product(matrix: Rows, vector: Floats, out: Floats) -> None:
    for row in range(len(out)):
        total = out[row]
        for entry in range(unsigned(matrix.start[row]), unsigned(matrix.start[row + 1])):
            total += matrix.value[entry] * vector[unsigned(matrix.column[entry])]
        out[row] = total


@allocation_free
def _add_transposed(matrix: Rows, vector: Floats, out: Floats) -> None:
    for row in range(len(vector)):
        for entry in range(unsigned(matrix.start[row]), unsigned(matrix.start[row + 1])):
            out[unsigned(matrix.column[entry])] += matrix.value[entry] * vector[row]


@vectorised
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total
