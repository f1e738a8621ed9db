"""The evidence integrated over the parameters' priors, which charges for flexibility.

``log ∫ evidence(θ) prior(θ) dθ`` is estimated by importance sampling from a Student-t [1]_.

References
----------
.. [1] Geweke (1989). Bayesian inference in econometric models using Monte Carlo integration.
   Econometrica 57(6).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.ranges import is_symbolic
from ttt_pp.selection.search import Surface, climb, curvature_at
from ttt_pp.selection.space import Axis, Space

PRIOR_WIDTH = 1.5
"""A default prior's standard deviation, in log or logit units: 95% is within a factor of 19."""

_TAILS = 4  # the proposal's degrees of freedom
_ROUNDS = (64, 128, 256)  # the draws of each attempt, until the error is below _GOOD_ERROR nats
_DEAR_ROUNDS = (16, 32, 64)
_GOOD_ERROR = 0.1
_STEP = 1e-5


def log_prior(space: Space, priors: Mapping[str, Any]) -> Callable[[Floats], float]:
    """Return the log density of the coordinates. A default prior is centred on the start."""
    densities = [
        _density(axis, priors[axis.name])
        if axis.name in priors
        else stats.norm(centre, PRIOR_WIDTH).logpdf
        for axis, centre in zip(space.axes, space.start, strict=True)
    ]
    return lambda point: float(sum(f(x) for f, x in zip(densities, point, strict=True)))


def _density(axis: Axis, prior: Any) -> Callable[[float], float]:
    """Return a prior's log density over an axis's coordinate, cut to the parameter's range."""
    if is_symbolic(prior):
        log_pdf, cdf = _from_pymc(prior)
    elif hasattr(prior, "logpdf") and hasattr(prior, "cdf"):
        log_pdf, cdf = prior.logpdf, prior.cdf
    else:
        raise InvalidParameter(
            f"The prior of {axis.name} is {prior!r}, but must be a distribution, such as "
            "scipy.stats.halfnorm(scale=0.1) or pm.HalfNormal.dist(0.1)."
        )
    lower, upper = axis.allowed.lower, axis.allowed.upper
    mass = (cdf(upper) if upper < math.inf else 1) - (cdf(lower) if lower > -math.inf else 0)
    if not mass > 0:
        raise InvalidParameter(
            f"The prior of {axis.name} has no mass where it must be: {axis.allowed}."
        )
    return lambda x: float(log_pdf(axis.value(x))) + axis.log_slope(x) - math.log(mass)


def _from_pymc(prior: Any) -> tuple[Callable[[float], Any], Callable[[float], Any]]:
    import pymc as pm
    import pytensor

    value = pytensor.tensor.dscalar()
    # Interpreted, because compiling would take longer than the few hundred calls.
    log_pdf, log_cdf = (
        pytensor.function([value], form(prior, value), mode="FAST_COMPILE")
        for form in (pm.logp, pm.logcdf)
    )
    return log_pdf, lambda x: math.exp(log_cdf(x))


def integrate(
    evidence: Surface, peak: Floats, prior: Callable[[Floats], float], rng: np.random.Generator
) -> tuple[float, float]:
    """Return the log of the evidence's mean under the prior, and its Monte Carlo error.

    It is importance sampling, by scrambled Sobol points, from a Student-t around the posterior's
    mode, which is refitted while the error is large. That error is the one of independent draws,
    so it errs on the high side.
    """
    if not len(peak):
        return evidence(peak), 0.0

    def log_joint(point: Floats) -> Floats:
        inside = (evidence.clip(point) == point).all()
        density = prior(point) if inside else -math.inf
        return np.array([density + evidence(point) if density > -math.inf else density])

    def gradient(point: Floats) -> Floats | None:
        rises = [prior(point + e) - prior(point - e) for e in _STEP * np.eye(len(point))]
        slopes = evidence.gradient(point) if np.isfinite(rises).all() else None
        return None if slopes is None else slopes + np.divide(rises, 2 * _STEP)

    posterior = Surface(log_joint, evidence.lower, evidence.upper, gradient, evidence.is_random)
    start = _supported(posterior, peak, rng)
    mode = climb(posterior, start, curvature_at(posterior, start), tolerance=0.02)[0]
    # At the edge of a prior's support the posterior has no curvature to measure; the evidence has.
    steps = 0.1 * np.vstack([np.eye(len(mode)), -np.eye(len(mode))])
    is_smooth = all(np.isfinite(prior(mode + step)) for step in steps)
    centre, spread = mode, np.linalg.inv(curvature_at(posterior if is_smooth else evidence, mode))
    for count in _DEAR_ROUNDS if evidence.is_random else _ROUNDS:
        points = _student_points(centre, spread, count, rng)
        proposal = stats.multivariate_t(centre, spread, df=_TAILS)
        log_weights = np.array([posterior(point) for point in points]) - proposal.logpdf(points)
        if np.isinf(log_weights).all():
            estimate, error, spread = -math.inf, math.inf, spread / 100
            continue
        estimate = float(logsumexp(log_weights)) - math.log(count)
        weights = np.exp(log_weights - estimate)
        error = float(stats.sem(weights))
        if error < _GOOD_ERROR:
            break
        # Move the proposal towards these draws' moments: the more of them count, the further.
        trust = 1 / (1 + len(mode) * (weights**2).sum() / count**2)
        seen = np.cov(points.T, aweights=weights, ddof=0)
        centre = centre + trust * (weights @ points / count - centre)
        spread = spread + trust * (seen - spread)
    return estimate, error


def _student_points(centre: Floats, spread: Floats, count: int, rng: np.random.Generator) -> Floats:
    uniform = stats.qmc.Sobol(len(centre) + 1, rng=rng).random(count)
    stretch = np.sqrt(_TAILS / stats.chi2.ppf(uniform[:, :1], _TAILS))
    return centre + stretch * stats.norm.ppf(uniform[:, 1:]) @ np.linalg.cholesky(spread).T


def _supported(posterior: Surface, peak: Floats, rng: np.random.Generator) -> Floats:
    """Return the evidence's peak or, if the priors rule that out, a near point that they allow."""
    point = peak
    for spread in np.geomspace(0.05, 5, 5000):
        if np.isfinite(posterior(point)):
            return point
        point = peak + spread * rng.standard_normal(len(peak))
    raise InvalidParameter("The priors allow no values near the tuned ones. Widen them.")
