"""Each event's log probability given all the others, by Pareto-smoothed importance sampling."""

import numpy as np
from scipy import linalg, special

from ttt_pp.mcmc.compat import smooth_log_weights
from ttt_pp.mcmc.runs import Run
from ttt_pp.mcmc.target import LIKELIHOOD
from ttt_pp.model.arrays import Floats
from ttt_pp.model.problem import Problem

MAX_PARETO_K = 0.7
"""Above this, an event moves the posterior too far for its score to be trusted."""

_BLOCK = 256


def log_likelihood(problem: Problem, run: Run) -> Floats:
    """Return each event's log likelihood at each draw, shape ``(chains, draws, events)``.

    Three or more ranked teams have no closed form. The target gives ``p(ranks, gaps | skills)``,
    and leaving the event out must leave its gaps out too. For any density ``q``,

        1 / p(ranks | skills) = E[q(gaps | skills) / p(ranks, gaps | skills)]

    over the posterior of the gaps. So the reciprocal of that ratio stands in for the likelihood:
    it gives the right leave-one-out score, and is the likelihood itself where ``q`` is exact.
    """
    table, start = problem.table, problem.differences.start
    result, skills = run.values[LIKELIHOOD].copy(), run.values["skill"]
    counts, taken = np.diff(start), 0
    for event in np.flatnonzero((counts > 1) & ~table.scored):
        free = run.values["gap"][..., taken : taken + counts[event]]
        taken += counts[event]
        design = problem.design[start[event] : start[event + 1]]
        columns = np.unique(design.indices)
        expected = skills[..., columns] @ design[:, columns].toarray().T
        log_prior = -(free**2 + np.log(2 * np.pi)).sum(axis=2) / 2
        result[..., event] += log_prior - _log_regression(free, expected)
    return result


def _log_regression(response: Floats, predictors: Floats) -> Floats:
    """Return each draw's log density under a linear Gaussian fit to the other half of the draws."""
    count, size = response.shape[1:]
    halves = slice(None, count // 2), slice(count // 2, None)
    joint = np.concatenate([predictors, response], axis=2)
    joint = (joint - joint.mean(axis=(0, 1))) / (scale := joint.std(axis=(0, 1)).clip(1e-12))
    result = np.empty(response.shape[:2])
    for fitted, used in (halves, halves[::-1]):
        rows = joint[:, fitted].reshape(-1, 2 * size)
        # The ridge allows for predictors that repeat each other, and for more gaps than draws.
        ridge = 1e-6 + (size / len(rows)) ** 2
        factor = linalg.cholesky(np.cov(rows.T) + ridge * np.eye(2 * size), lower=True)
        centred = (joint[:, used] - rows.mean(axis=0)).reshape(-1, 2 * size)
        standard = linalg.solve_triangular(factor, centred.T, lower=True)[size:]
        sds = np.diag(factor)[size:] * scale[size:]
        density = -(standard**2 + np.log(2 * np.pi)).sum(axis=0) / 2 - np.log(sds).sum()
        result[:, used] = density.reshape(len(result), -1)
    return result


def leave_one_out(likelihood: Floats, efficiency: float) -> tuple[Floats, Floats]:
    """Return each event's score and Pareto k, from its log likelihood at each draw."""
    by_event = likelihood.reshape(-1, likelihood.shape[2]).T
    scores, k = by_event[:, 0].copy(), np.zeros(len(by_event))
    # An event that is all but certain, or that no skill enters, has no tail to fit.
    varying = np.flatnonzero(np.ptp(by_event, axis=1) > 1e-9)
    for first in range(0, len(varying), _BLOCK):
        events = varying[first : first + _BLOCK]
        weights, k[events] = smooth_log_weights(-by_event[events], efficiency)
        scores[events] = special.logsumexp(weights + by_event[events], axis=1)
    return scores, k
