"""A whole history as standard normals ``z``, on which every result depends.

The first coordinates span the skill gaps of the two-team events, each of which has a smooth
likelihood. Each later coordinate adds one quantity that a field's ranks confine, so that its bounds
depend on earlier coordinates only. Scores in fields are conditioned on beforehand.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, cholesky, solve_triangular

from reference.answer import Array, Skill
from reference.duel import Duel, duel_of
from reference.exact import observe
from reference.fields import Bound, field_of
from reference.linear import Prior, skill_prior
from reference.outcomes import Score
from reference.quadrature import ANYWHERE, LogFunction
from reference.raw import Case, importance_of
from reference.table import tabulated

# A direction with less than this share of the largest variance is rounding error.
_RANK_TOLERANCE = 1e-12
# A table's first knots, in prior sds of its gap. Few draws fall beyond them.
_KNOTS = np.linspace(-10, 10, 41)


@dataclass(frozen=True, eq=False)
class Affine:
    """Quantities that are ``mean + slope @ z``."""

    mean: Array
    slope: Array


@dataclass(frozen=True, eq=False)
class Latent:
    """A history in terms of ``z``.

    Attributes
    ----------
    skills : list of (competitor, time)
    expected : Affine
        The skills' mean given ``z``.
    unexplained : ndarray, shape (skills, skills)
        Their covariance given ``z``.
    gaps : Affine
        Of the first coordinates only.
    log_likelihoods : list of callable
        One for each gap.
    confined : Affine
        Of all coordinates, and lower triangular in the later ones.
    bounds : list of Bound
        One for each confined quantity.
    log_constant : float
        The log density of the fields' scores.
    """

    skills: list[Skill]
    expected: Affine
    unexplained: Array
    gaps: Affine
    log_likelihoods: list[LogFunction]
    confined: Affine
    bounds: list[Bound]
    log_constant: float


def latent_form(case: Case, prior: Prior | None = None) -> Latent:
    """Return the case in terms of ``z``, under `prior` or else its own random walk."""
    form = skill_prior(case, prior)
    size, duels, fields = len(form.skills), [], []
    for event in case["events"]:
        if len(event["teams"]) == 2:
            duels.append(duel_of(case, event, form.skills))
        else:
            fields += [field_of(case, event, form.skills)] * int(importance_of(event))

    # One Gaussian holds the skills, the gaps and then the fields' quantities.
    mean, covariance = form.joint()
    stack = np.vstack(
        [np.eye(size), *(one.design for one in duels), *(one.design for one in fields)]
    )
    start = size + len(duels)
    noise = block_diag(np.zeros((start, start)), *(field.noise for field in fields))
    mean, covariance = stack @ mean, stack @ covariance @ stack.T + noise

    log_constant, confined, bounds = 0.0, [], []
    for row, outcome in enumerate((one for field in fields for one in field.outcomes), start):
        if isinstance(outcome, Score):
            mean, covariance, log_mass = observe(mean, covariance, row, outcome)
            log_constant += log_mass
        else:
            confined.append(row)
            bounds.append(outcome)

    gaps = list(range(size, start))
    smooth = _principal_slope(covariance, gaps)
    slope = np.hstack([smooth, _triangular_slope(covariance - smooth @ smooth.T, confined)])
    return Latent(
        skills=form.skills,
        expected=Affine(mean[:size], slope[:size]),
        unexplained=(covariance - slope @ slope.T)[:size, :size],
        gaps=Affine(mean[gaps], smooth[gaps]),
        log_likelihoods=[
            _table(duel, mean[row], float(np.linalg.norm(smooth[row])))
            for row, duel in zip(gaps, duels, strict=True)
        ],
        confined=Affine(mean[confined], slope[confined]),
        bounds=bounds,
        log_constant=log_constant,
    )


def _principal_slope(covariance: Array, rows: list[int]) -> Array:
    """Regress everything on the standardised principal components of some rows."""
    variances, axes = np.linalg.eigh(covariance[np.ix_(rows, rows)])
    kept = variances > _RANK_TOLERANCE * variances.max(initial=0)
    return covariance[:, rows] @ axes[:, kept] / np.sqrt(variances[kept])


def _triangular_slope(covariance: Array, rows: list[int]) -> Array:
    """Regress everything on what each of some rows adds to those before it, standardised."""
    factor = cholesky(covariance[np.ix_(rows, rows)], lower=True)
    return solve_triangular(factor, covariance[rows], lower=True).T


def _table(duel: Duel, mean: float, sd: float) -> LogFunction:
    if duel.sd == 0 and duel.support != ANYWHERE:
        raise NotImplementedError("This oracle needs performance noise in every ranked event.")
    if duel.sd == 0 or sd == 0:
        return duel.log_likelihood
    # Rounding keeps two knots from nearly coinciding.
    marks = np.round((np.array(duel.landmarks) - mean) / sd, 6)
    return tabulated(duel.log_likelihood, mean + sd * np.r_[_KNOTS, marks])
