"""The true posterior under any likelihood, by randomised quasi-Monte Carlo importance sampling.

It owes nothing to EP or to NUTS.
"""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp, softmax

from reference.answer import Answer, Array
from reference.latent import Latent, latent_form
from reference.linear import Prior
from reference.proposal import draw, effective_size, fit_proposal
from reference.raw import Case

REPLICATES = 32
# With a smaller share of effective draws, the standard errors cannot be trusted either.
_LEAST_SHARE = 0.005


def general_posterior(
    case: Case, *, prior: Prior | None = None, draws: int = 2**17, seed: int = 0
) -> Answer:
    """Compute the true posterior moments and log evidence of a small history.

    Parameters
    ----------
    case : dict
        Raw games. Every ranked event needs some performance noise.
    prior : callable, optional
        ``(key, times, earlier_events) -> (mean, covariance)``. Default: the case's random walk.
    draws : int
        The number of importance samples, rounded up to a power of two.
    seed : int
        The same seed gives the same answer.

    Returns
    -------
    Answer
        With ``covariance``, ``effective_draws`` and every standard error. The errors come from
        the spread of 32 independent replicates, so an error over its standard error is Student's
        t with 31 degrees of freedom. They cannot show a distant mode that no draw reached.

    Raises
    ------
    RuntimeError
        If a few draws hold nearly all the weight.
    """
    latent, rng = latent_form(case, prior), np.random.default_rng(seed)
    proposal = fit_proposal(latent, rng)
    count = 2 ** int(np.ceil(np.log2(max(draws / REPLICATES, 1))))
    batches = (draw(latent, proposal, count, rng) for _ in range(REPLICATES))
    z, log_weight = zip(*((batch.z, batch.log_weight) for batch in batches), strict=True)

    effective = effective_size(np.concatenate(log_weight))
    if not effective >= _LEAST_SHARE * count * REPLICATES:
        raise RuntimeError(f"Only {effective:.0f} of {count * REPLICATES} draws count.")
    runs = [_estimate(latent, *batch) for batch in zip(z, log_weight, strict=True)]
    difference_means, difference_sigmas = zip(*(run.differences() for run in runs), strict=True)
    return replace(
        _estimate(latent, np.hstack(z), np.concatenate(log_weight)),
        mean_se=_error([run.mean for run in runs]),
        sigma_se=_error([run.sigma for run in runs]),
        difference_mean_se=_error(list(difference_means)),
        difference_sigma_se=_error(list(difference_sigmas)),
        log_evidence_se=float(_error([run.log_evidence for run in runs])),
        effective_draws=effective,
    )


def _estimate(latent: Latent, z: Array, log_weight: Array) -> Answer:
    """Regress the skills on weighted draws of ``z``."""
    weight, slope = softmax(log_weight), latent.expected.slope
    centre = z @ weight
    centred = z - centre[:, None]
    covariance = latent.unexplained + slope @ ((centred * weight) @ centred.T) @ slope.T
    return Answer(
        skills=latent.skills,
        mean=latent.expected.mean + slope @ centre,
        sigma=np.sqrt(np.diag(covariance)),
        log_evidence=float(logsumexp(log_weight) - np.log(len(weight))),
        covariance=(covariance + covariance.T) / 2,
    )


def _error(replicates: list[Array] | list[float]) -> Array:
    return np.std(replicates, axis=0, ddof=1) / np.sqrt(len(replicates))
