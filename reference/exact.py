"""The true posterior, which owes nothing to EP or to NUTS."""

from dataclasses import replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import logsumexp, softmax

from reference.answer import Answer, Array, Skill
from reference.linear import Prior, linear_form
from reference.outcomes import Interval, Outcome, Score
from reference.raw import Case
from reference.truncated import sample_box


def exact_posterior(
    case: Case, *, prior: Prior | None = None, draws: int = 100_000, seed: int = 0
) -> Answer:
    """Compute the true posterior moments and log evidence.

    Scores and up to one ranked difference need no sampling, and are right to rounding. More
    ranked differences are importance sampled, which needs their covariance to be nonsingular
    (as it is when every team has some performance noise).

    Parameters
    ----------
    case : dict
        Raw games: probit ranks or normal scores, of whole importance.
    prior : callable, optional
        ``(key, times, earlier_events) -> (mean, covariance)``. Default: the case's random walk.
    draws : int
        The number of importance samples.
    seed : int
        The same seed gives the same answer.

    Returns
    -------
    Answer
        With ``covariance``, the standard errors and ``effective_draws``. Where nothing was
        sampled the errors are 0 and ``effective_draws`` is None.
    """
    form = linear_form(case, prior, repeat=True)
    return conditioned(form.skills, *form.joint(), form.outcomes(), draws, seed)


def conditioned(
    skills: list[Skill], mean: Array, covariance: Array, known: list[Outcome], draws: int, seed: int
) -> Answer:
    """Condition a Gaussian over the skills and then some sums, on what is known of each sum."""
    size = len(skills)
    outcomes = dict(enumerate(known, start=size))
    ranked = {row: outcome for row, outcome in outcomes.items() if isinstance(outcome, Interval)}
    scored = [row for row, outcome in outcomes.items() if isinstance(outcome, Score)]

    # Scores keep the joint Gaussian. One interval after them leaves its moments exact.
    log_evidence = 0.0
    for row in [*scored, *ranked] if len(ranked) == 1 else scored:
        mean, covariance, log_mass = observe(mean, covariance, row, outcomes[row])
        log_evidence += log_mass
    if len(ranked) > 1:
        answer = _sample(skills, mean, covariance, ranked, draws, seed)
        return replace(answer, log_evidence=answer.log_evidence + log_evidence)
    return Answer(
        skills=skills,
        mean=mean[:size],
        sigma=np.sqrt(np.diag(covariance)[:size]),
        log_evidence=log_evidence,
        covariance=covariance[:size, :size],
        mean_se=np.zeros(size),
        sigma_se=np.zeros(size),
        log_evidence_se=0.0,
    )


def observe(
    mean: Array, covariance: Array, row: int, outcome: Outcome
) -> tuple[Array, Array, float]:
    """Give one coordinate its tilted moments. The others follow by linear regression on it."""
    variance = covariance[row, row]
    tilted = outcome.tilt(mean[row], variance)
    slope = covariance[row] / variance
    return (
        mean + slope * (tilted.mean - mean[row]),
        covariance + np.outer(slope, slope) * (tilted.variance - variance),
        float(tilted.log_mass),
    )


def _sample(
    skills: list[Skill],
    mean: Array,
    covariance: Array,
    ranked: dict[int, Interval],
    draws: int,
    seed: int,
) -> Answer:
    """Write the ranked differences as ``mean + factor z``, and regress the skills on ``z``."""
    size, rows = len(skills), list(ranked)
    factor = cholesky(covariance[np.ix_(rows, rows)], lower=True)
    lower, upper = np.array([(box.lower, box.upper) for box in ranked.values()]).T - mean[rows]
    z, log_weight = sample_box(factor, lower, upper, draws, np.random.default_rng(seed))
    weight = softmax(log_weight)
    centre = z @ weight
    z -= centre[:, None]

    slope = solve_triangular(factor, covariance[rows, :size], lower=True).T
    change = (z * weight) @ z.T - np.eye(len(rows))
    posterior = covariance[:size, :size] + slope @ change @ slope.T
    sigma = np.sqrt(np.diag(posterior))
    mean_se, variance_se = np.array([_errors(row @ z, weight) for row in slope]).T
    return Answer(
        skills=skills,
        mean=mean[:size] + slope @ centre,
        sigma=sigma,
        log_evidence=float(logsumexp(log_weight) - np.log(draws)),
        covariance=(posterior + posterior.T) / 2,
        mean_se=mean_se,
        sigma_se=np.divide(variance_se, 2 * sigma, out=np.zeros(size), where=sigma > 0),
        log_evidence_se=float(np.linalg.norm(weight - 1 / draws)),
        effective_draws=float(1 / (weight @ weight)),
    )


def _errors(centred: Array, weight: Array) -> tuple[float, float]:
    """Return the delta-method standard errors of a weighted mean and a weighted variance."""
    square = centred**2
    return (
        float(np.linalg.norm(weight * centred)),
        float(np.linalg.norm(weight * (square - square @ weight))),
    )
