"""Where to draw a history's ``z``. Any proposal gives a consistent answer, and a good one sooner.

The smooth coordinates come from a multivariate Student t. The posterior's tails are no heavier than
the Gaussian prior's, so their weights are bounded. Each confined coordinate comes from a unit
normal within its bounds, whose centre is linear in the coordinates before it. The proposal starts
at the Laplace approximation and is then fitted to its own weighted draws.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.linalg import inv
from scipy.optimize import minimize
from scipy.special import softmax

from reference.answer import Array
from reference.fields import limits
from reference.latent import Latent
from reference.truncated import invert_between

_DEGREES_OF_FREEDOM = 12
# Of finite differences in a gap, in its prior sds.
_STEP = 1e-4
_PILOT_DRAWS = 2**12
# A pilot's weights are flattened until this share of its draws counts, so that a fit is stable.
_LEAST_SHARE = 0.1
# Fitting ends after this many pilots that needed no flattening, or this many in all.
_GOOD_PILOTS, _MAX_PILOTS = 6, 40


@dataclass(frozen=True, eq=False)
class Proposal:
    """The t is ``centre + axes @ t``, and the confined coordinates centre on ``shift @ [1, z]``."""

    centre: Array
    axes: Array
    shift: Array


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws of ``z``, one to a column.

    Attributes
    ----------
    z : ndarray, shape (coordinates, draws)
    log_weight : ndarray, shape (draws,)
        The mean weight estimates the evidence.
    surprise : ndarray, shape (confined coordinates, draws)
        How far each fell from its mean under the proposal.
    """

    z: Array
    log_weight: Array
    surprise: Array


def draw(latent: Latent, proposal: Proposal, count: int, rng: np.random.Generator) -> Draws:
    """Draw from one random scrambling of Sobol's points. `count` is a power of two."""
    smooth, confined = len(proposal.centre), len(latent.bounds)
    sobol = stats.qmc.Sobol(1 + smooth + confined, rng=rng)
    # The middle of each cell is never 0, where a quantile is infinite.
    uniform = sobol.random(count).T + 0.5 ** (sobol.bits + 1)
    z, surprise = np.zeros((smooth + confined, count)), np.zeros((confined, count))
    log_weight = np.full(count, latent.log_constant)

    if smooth:
        shrink = np.sqrt(stats.chi2.ppf(uniform[0], _DEGREES_OF_FREEDOM) / _DEGREES_OF_FREEDOM)
        t = stats.norm.ppf(uniform[1 : 1 + smooth]) / shrink
        z[:smooth] = proposal.centre[:, None] + proposal.axes @ t
        log_weight += stats.norm.logpdf(z[:smooth]).sum(axis=0)
        log_weight -= stats.multivariate_t.logpdf(t.T, np.zeros(smooth), df=_DEGREES_OF_FREEDOM)
        log_weight += np.linalg.slogdet(proposal.axes)[1]
    gaps = latent.gaps.mean[:, None] + latent.gaps.slope @ z[:smooth]
    for log_likelihood, gap in zip(latent.log_likelihoods, gaps, strict=True):
        log_weight += log_likelihood(gap)

    values = np.zeros((confined, count))
    for index, bound in enumerate(latent.bounds):
        k, slope = smooth + index, latent.confined.slope[index]
        shift = proposal.shift[index, 0] + proposal.shift[index, 1 : 1 + k] @ z[:k]
        centre = latent.confined.mean[index] + slope[:k] @ z[:k] + slope[k] * shift
        lower, upper = ((limit - centre) / slope[k] for limit in limits(bound, values[:index]))
        step, log_mass = invert_between(lower, upper, uniform[1 + k])
        z[k], values[index] = shift + step, centre + slope[k] * step
        log_weight += log_mass + shift**2 / 2 - shift * z[k]
        at_lower, at_upper = np.exp(stats.norm.logpdf([lower, upper]) - log_mass)
        surprise[index] = step - (at_lower - at_upper)
    return Draws(z, log_weight, surprise)


def fit_proposal(latent: Latent, rng: np.random.Generator) -> Proposal:
    """Return a proposal that is close to the posterior."""
    proposal, good = _laplace(latent), 0
    for _ in range(_MAX_PILOTS):
        pilot, power = draw(latent, proposal, _PILOT_DRAWS, rng), 1.0
        while effective_size(power * pilot.log_weight) < _LEAST_SHARE * _PILOT_DRAWS:
            power *= 0.8
        proposal = _refit(proposal, pilot, softmax(power * pilot.log_weight))
        good += power == 1
        if good == _GOOD_PILOTS:
            break
    return proposal


def effective_size(log_weight: Array) -> float:
    """Return Kish's effective number of draws."""
    return float(1 / np.sum(softmax(log_weight) ** 2))


def _laplace(latent: Latent) -> Proposal:
    """Centre the smooth coordinates on their mode, with its curvature, heeding no bounds."""
    slope = latent.gaps.slope
    steps = _STEP * np.linalg.norm(slope, axis=1)
    steps[steps == 0] = 1

    def derivatives(z: Array) -> tuple[Array, Array, Array]:
        points = (latent.gaps.mean + slope @ z)[:, None] + np.outer(steps, [-1, 0, 1])
        values = [f(x) for f, x in zip(latent.log_likelihoods, points, strict=True)]
        below, at, above = np.reshape(values, (-1, 3)).T
        return at, (above - below) / (2 * steps), (above - 2 * at + below) / steps**2

    def energy(z: Array) -> tuple[float, Array]:
        value, first, _ = derivatives(z)
        return float(z @ z / 2 - value.sum()), z - slope.T @ first

    mode = np.zeros(slope.shape[1])
    if len(mode):
        mode = minimize(energy, mode, jac=True).x
    # An outlier's log likelihood curves upward. Counting it as flat keeps the precision positive.
    curvature = np.maximum(-derivatives(mode)[2], 0)
    precision = np.eye(len(mode)) + (slope.T * curvature) @ slope
    shift = np.zeros((len(latent.bounds), 1 + len(mode) + len(latent.bounds)))
    return Proposal(mode, _axes(inv(precision)), shift)


def _refit(proposal: Proposal, pilot: Draws, weight: Array) -> Proposal:
    """Match the t to weighted draws, and move each centre by the regression of its surprise."""
    smooth = len(proposal.centre)
    features = np.vstack([np.ones_like(weight), pilot.z])
    moments, shift = (features * weight) @ features.T, proposal.shift.copy()
    for index, surprise in enumerate(pilot.surprise):
        known = slice(1 + smooth + index)
        pull = features[known] @ (weight * surprise)
        shift[index, known] += np.linalg.solve(moments[known, known], pull)
    centre = pilot.z[:smooth] @ weight
    centred = pilot.z[:smooth] - centre[:, None]
    return Proposal(centre, _axes((centred * weight) @ centred.T), shift)


def _axes(covariance: Array) -> Array:
    """Return a square root whose first columns, which get the best points, are the narrowest."""
    variances, directions = np.linalg.eigh(covariance)
    return directions * np.sqrt(variances)
