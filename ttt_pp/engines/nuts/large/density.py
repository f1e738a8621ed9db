"""The posterior in coordinates ``y`` in which it is near a standard normal.

In the terms of `gaussian.solver`, with the curvature at the mode in place of sites, the skills less
their prior means are ``x = R v``, where ``v = mode + P^-½ y``. As ``Rᵀ (K⁻¹ + D) R = I``, the log
prior is ``(xᵀ D x − vᵀ v) / 2`` and a constant, so that ``K`` may be singular. The free
variables of ranked fields follow ``v``, and are only shifted to their mode.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ttt_pp.engines.nuts.limits import check_noise
from ttt_pp.engines.nuts.vectors import add_product, add_transposed, coloured, dot, whitened
from ttt_pp.engines.nuts.whitening import climb
from ttt_pp.gaussian.gap_noise import GapNoise
from ttt_pp.gaussian.sites import Sites
from ttt_pp.gaussian.solver.hats import Hats
from ttt_pp.gaussian.solver.root import RootArrays, Rows
from ttt_pp.gaussian.solver.variables import Variables
from ttt_pp.gaussian.solver.white import White
from ttt_pp.likelihoods.fields.kernel import Terms, add_terms
from ttt_pp.model.arrays import Floats, Indices, owners_of
from ttt_pp.model.compiled import compiled
from ttt_pp.model.problem import Problem

_ROUNDS = 3
# A result's curvature is averaged over this share of its noise's sigma, on either side of the mode.
_REACH = 0.3
_LEAST_CURVATURE = 1e-6
# A field is whitened as if its performances were seen, with this much more noise if it has groups.
_BLUR = 1.0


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
    white_size : int
        The length of ``v``.
    log_stretch : float
        ``log det P^-½``.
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
    white_size: int
    log_stretch: float

    @property
    def size(self) -> int:
        """The unknowns."""
        return len(self.mode)

    def at(self, point: Floats) -> tuple[float, Floats]:
        """Return the log density and its gradient."""
        return _evaluate(self, np.ascontiguousarray(point))

    def parameters(self, point: Floats) -> dict[str, float]:
        """Return the sampled parameters, of which there are none."""
        return {}

    def shifts(self, point: Floats) -> Floats:
        """Return the variables less their prior means."""
        return coloured(self.root, stretched(self, point) + self.mode)

    def skills(self, point: Floats) -> Floats:
        """Return the skills."""
        return self.prior_mean + self.shifts(point)[self.of_skill]


def density_of(problem: Problem, *, own_effects: bool = True) -> Density:
    """Find the mode, and measure the curvature again, a few times in turn."""
    check_noise(problem)
    variables, terms = Variables(problem, own_effects=own_effects), Terms.of(problem)
    hats, design = Hats.of(variables, one_tier=True), variables.design
    prior_gaps = problem.design @ problem.prior.mean
    shifts: Floats = np.zeros(len(variables))
    free: Floats = np.zeros(terms.free_count)

    def slopes(gaps: Floats) -> Floats:
        out = np.zeros(len(gaps))
        add_terms(terms, gaps, free, out, 0 * free, 0.0)
        return out

    for turn in range(_ROUNDS):
        gaps = prior_gaps + design @ shifts
        white = White(variables, hats, GapNoise(problem, _curvature(problem, gaps, slopes)))
        root, within, slow = white.root, white.split.within, white.modes.pivots
        # At the mode, the prior's pull is the results', so ``M x`` is known without ``K⁻¹``.
        pulled = design.T @ slopes(gaps) + within @ shifts
        mode = np.append(whitened(root.arrays, pulled, root.size) * (turn > 0), free)
        log_stretch = -float(np.log(slow).sum()) / 2
        volume = root.log_narrowing + len(mode) * math.log(2 * math.pi)
        density = Density(
            root.arrays,
            Rows.of(within),
            white.pulls,
            Rows.of(design),
            terms,
            white.modes.scaled(slow**-0.5 - 1),
            mode,
            prior_gaps,
            np.array(problem.prior.mean),
            variables.of_skill,
            log_stretch - volume / 2,
            root.size,
            log_stretch,
        )
        mode = mode + stretched(density, climb(density.at, 0 * mode))
        density, free = density._replace(mode=mode), mode[root.size :]
        shifts = density.shifts(0 * mode)
    return density


def _curvature(problem: Problem, gaps: Floats, slopes: Callable[[Floats], Floats]) -> Sites:
    """Return sites with the likelihood's curvature at some gaps."""
    table, (start, better, worse, _) = problem.table, problem.gaps
    noise, event = problem.performance_noise, owners_of(start)
    spread = np.sqrt(noise[better] + noise[worse] + problem.score_variance[event])
    step = _REACH * spread
    curvature = (slopes(gaps - step) - slopes(gaps + step)) / (2 * step)
    variance = 1 / np.fmax(curvature, _LEAST_CURVATURE / spread**2) - problem.pair_noise
    if not table.is_field.any():
        return Sites(gaps, variance)
    of_fields = problem.margin_variance[event] + _LEAST_CURVATURE * spread**2
    blur = _BLUR * noise * problem.has_groups[owners_of(table.event_start)]
    seen = (table.is_field & (table.importance > 0))[event]
    return Sites(gaps, np.where(seen, of_fields, variance), blur)


@compiled
def _evaluate(density: Density, point: Floats) -> tuple[float, Floats]:
    white = stretched(density, point)
    white += density.mode
    shifts, first_free = coloured(density.root, white), density.white_size
    gaps, pulls = density.prior_gaps.copy(), np.zeros(len(shifts))
    add_product(density.design, shifts, gaps)
    add_product(density.within, shifts, pulls)
    value = density.constant + 0.5 * (dot(shifts, pulls) - dot(white, white))
    slopes, by_free = np.zeros(len(gaps)), np.zeros(len(point) - first_free)
    value = add_terms(density.terms, gaps, white[first_free:], slopes, by_free, value)[1]
    add_transposed(density.design, slopes, pulls)
    gradient = whitened(density.root, pulls, len(point))
    for k in range(len(by_free)):
        gradient[first_free + k] = by_free[k]
    gradient -= white
    return value, stretched(density, gradient)


@compiled
def stretched(density: Density, vector: Floats) -> Floats:
    """Return ``P^-½ @ vector``."""
    hats, shifts = len(density.stretch), coloured(density.root, vector)
    gathered, weights = np.zeros(hats), np.empty(hats)
    add_transposed(density.pulls, shifts, gathered)
    for hat in range(hats):
        weights[hat] = dot(density.stretch[hat], gathered)
    shifts[:] = 0.0
    add_product(density.pulls, weights, shifts)
    out = whitened(density.root, shifts, len(vector))
    out += vector
    return out
