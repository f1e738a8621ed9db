"""The log density of two teams' scores, given the gap ``d`` in their performances."""

from collections.abc import Sequence

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from reference.answer import Array
from reference.quadrature import LogFunction
from reference.raw import Case, likelihood_of, model_of

# Beyond this a mean count is over 1e130, so the density is as good as zero and must not overflow.
_MAX_LOG_RATIO = 300.0


def score_density(case: Case, event: Case) -> tuple[LogFunction, float]:
    """Return the log density as a function of ``d``, and a ``d`` at which it is high."""
    name, parameters = likelihood_of(case, "score_likelihood")
    model = model_of(case)
    (first, second), scale = event["scores"], model["score_scale"]
    if name == "poisson":
        return _poisson(first, second, parameters["rate"], scale)
    if name == "skellam":
        return _skellam(first - second, parameters["rate"], scale)
    if name == "binomial":
        return _binomial(first, second, parameters["point_sigma"])

    sd = scale * event.get("score_sigma", model["score_sigma"])
    if not sd > 0:
        raise NotImplementedError(f"This oracle needs a score_sigma above 0 in {event}.")
    margin = first - second
    if name == "student_t":
        return lambda d: stats.t.logpdf(margin, parameters["nu"], scale * d, sd), margin / scale
    return lambda d: stats.norm.logpdf(margin, scale * d, sd), margin / scale


def _poisson(first: int, second: int, rate: float, scale: float) -> tuple[LogFunction, float]:
    _require_counts([first, second])

    def log_density(d: Array) -> Array:
        ratio = np.exp(np.clip(d / scale, -_MAX_LOG_RATIO, _MAX_LOG_RATIO))
        return stats.poisson.logpmf(first, rate * ratio) + stats.poisson.logpmf(
            second, rate / ratio
        )

    return log_density, scale * np.arcsinh((first - second) / (2 * rate))


def _skellam(lead: int, rate: float, scale: float) -> tuple[LogFunction, float]:
    """Sum the Poisson density over the pairs of counts with this lead.

    The two means have a constant product, so ``d`` changes every term by the same factor. SciPy's
    own Skellam density underflows in the tails.
    """
    _require_counts([abs(lead)])
    # From a lower count of twice the rate on, each term is under a quarter of the one before.
    lower = np.arange(int(2 * rate) + 50)
    terms = stats.poisson.logpmf([lower, lower + abs(lead)], rate).sum(axis=0)
    at_zero = logsumexp(terms)

    def log_density(d: Array) -> Array:
        log_ratio = np.clip(d / scale, -_MAX_LOG_RATIO, _MAX_LOG_RATIO)
        return at_zero + lead * log_ratio - 2 * rate * (np.cosh(log_ratio) - 1)

    return log_density, scale * np.arcsinh(lead / (2 * rate))


def _binomial(won: int, lost: int, point_sigma: float) -> tuple[LogFunction, float]:
    """Work with log probabilities, since a point's chance rounds to 1 in the tail."""
    _require_counts([won, lost])
    log_orders = stats.binom.logpmf(won, won + lost, 0.5) + (won + lost) * np.log(2)

    def log_density(d: Array) -> Array:
        z = d / point_sigma
        return log_orders + won * stats.norm.logcdf(z) + lost * stats.norm.logsf(z)

    return log_density, point_sigma * stats.norm.ppf((won + 0.5) / (won + lost + 1))


def _require_counts(values: Sequence[float]) -> None:
    if any(value < 0 or value % 1 for value in values):
        raise ValueError(f"Counts are whole numbers of 0 or more, unlike {values}.")
