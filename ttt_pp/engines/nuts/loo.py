"""Each event's log probability given all the others, by Pareto-smoothed importance sampling."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

from ttt_pp.engines.compat import MAX_PARETO_K, smooth_log_weights
from ttt_pp.engines.nuts.runs import Run
from ttt_pp.engines.nuts.target import LIKELIHOOD, Target
from ttt_pp.engines.nuts.whitening import fit_gaussian
from ttt_pp.likelihoods.fields.latents import free_gaps
from ttt_pp.model.arrays import Flags, Floats, starts_of
from ttt_pp.model.problem import Problem

_BLOCK = 256
# Above this k the weights have no variance. The worst such events are integrated along lines, and
# then trusted if their standard error, in nats, is small.
_DOUBTED_K, _MAX_MENDED, _LINES, _MAX_ERROR = 0.5, 50, 100, 0.1
# The trapezoid rule at distances of sinh(u) posterior sds, out to where the density is negligible.
_NODES = np.arange(0.125, 12, 0.25)
_GRID, _LOG_WIDTH, _NEGLIGIBLE = np.sinh(_NODES), np.log(np.cosh(_NODES)).tolist(), 10.0


class Scores(NamedTuple):
    """Each event's leave-one-out log score, its Pareto k, and whether the score is in doubt."""

    loo: Floats
    pareto_k: Floats
    unreliable: Flags


def log_likelihood(problem: Problem, run: Run) -> Floats:
    """Return each event's log likelihood at each draw, shape ``(chains, draws, events)``.

    Three or more ranked teams have no closed form. The target gives ``p(ranks, gaps | skills)``,
    and leaving the event out must leave its gaps out too. For any density ``q``,

        1 / p(ranks | skills) = E[q(gaps | skills) / p(ranks, gaps | skills)]

    over the posterior of the gaps. So the reciprocal of that ratio stands in for the likelihood:
    it gives the right leave-one-out score, and is the likelihood itself where ``q`` is exact.
    """
    start = problem.gaps.start
    result, skills = run.values[LIKELIHOOD].copy(), run.values["skill"]
    free_start = starts_of(free_gaps(problem))[start]
    for event in np.flatnonzero(np.diff(free_start)):
        free = run.values["gap"][..., free_start[event] : free_start[event + 1]]
        design = problem.design[start[event] : start[event + 1]]
        columns = np.unique(design.indices)
        expected = skills[..., columns] @ design[:, columns].toarray().T
        log_prior = -(free**2 + np.log(2 * np.pi)).sum(axis=2) / 2
        result[..., event] += log_prior - _log_regression(free, expected)
    return result


def _log_regression(response: Floats, predictors: Floats) -> Floats:
    """Return each draw's log density under a linear Gaussian fit to the other half of the draws."""
    count, size = response.shape[1], predictors.shape[2]
    halves = slice(None, count // 2), slice(count // 2, None)
    joint = np.concatenate([predictors, response], axis=2)
    joint = (joint - joint.mean(axis=(0, 1))) / (scale := joint.std(axis=(0, 1)).clip(1e-12))
    result, width = np.empty(response.shape[:2]), joint.shape[2]
    for fitted, used in (halves, halves[::-1]):
        rows = joint[:, fitted].reshape(-1, width)
        # The ridge allows for predictors that repeat each other, and for more gaps than draws.
        ridge = 1e-6 + (size / len(rows)) ** 2
        factor = linalg.cholesky(np.cov(rows.T) + ridge * np.eye(width), lower=True)
        centred = (joint[:, used] - rows.mean(axis=0)).reshape(-1, width)
        standard = linalg.solve_triangular(factor, centred.T, lower=True)[size:]
        sds = np.diag(factor)[size:] * scale[size:]
        density = -(standard**2 + np.log(2 * np.pi)).sum(axis=0) / 2 - np.log(sds).sum()
        result[:, used] = density.reshape(len(result), -1)
    return result


def leave_one_out(
    problem: Problem, target: Target, run: Run, likelihood: Floats, efficiency: float
) -> Scores:
    """Score each event by PSIS, and mend the scores of the two-team events that it cannot reach."""
    scores, k = _smoothed(likelihood, efficiency)
    unreliable = ~(k <= MAX_PARETO_K)
    start = problem.gaps.start
    doubted = np.flatnonzero(~(k <= _DOUBTED_K) & (np.diff(start) == 1))
    doubted = doubted[np.argsort(-k[doubted], kind="stable")[:_MAX_MENDED]]
    if len(doubted):
        directions = _directions(run, problem.design[start[doubted]])
        white = run.white.reshape(-1, run.white.shape[2])
        white = white[:: max(len(white) // _LINES, 1)]
        points = run.whitening.centre + run.whitening.stretch(white)
        for event, direction in zip(doubted.tolist(), directions, strict=True):
            ratios = np.array([_along_line(target, event, point, direction) for point in points])
            weights = special.softmax(ratios)
            scores[event] = np.log(len(ratios)) - special.logsumexp(ratios)
            unreliable[event] = not weights.std() * np.sqrt(len(weights)) <= _MAX_ERROR
    return Scores(scores, k, unreliable)


def _smoothed(likelihood: Floats, efficiency: float) -> tuple[Floats, Floats]:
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


def _directions(run: Run, design: Any) -> Floats:
    """Return how the point moves with each expected lead, per posterior sd of that lead."""
    white = run.white.reshape(-1, run.white.shape[2])
    leads = (design @ run.values["skill"].reshape(len(white), -1).T).T
    centred = white - white.mean(axis=0)
    gram = centred.T @ centred + 1e-6 * np.eye(white.shape[1])
    slopes = linalg.solve(gram, centred.T @ leads, assume_a="pos")
    precision = fit_gaussian(white, run.gradient.reshape(white.shape))[1]
    moves = linalg.solve(precision, slopes, assume_a="pos")
    return run.whitening.stretch((moves / np.sqrt((moves * slopes).sum(axis=0))).T)


def _along_line(target: Target, event: int, point: Floats, direction: Floats) -> float:
    """Return the log of the posterior mean of ``1 / likelihood`` on a line through a draw.

    Without its event, a lead can lie far beyond every draw, where PSIS sees nothing. Integrating
    along the line leaves to the draws only the directions that the event says little about.
    """
    index = 2 + target.names.index(LIKELIHOOD)
    without, full, highest = [], [], -np.inf
    for side in (_GRID, -_GRID):
        for distance, log_width in zip(side, _LOG_WIDTH, strict=True):
            values = target.evaluate(point + distance * direction)
            height = float(values[0] - values[index][event]) + log_width
            if not math.isfinite(height) or height < highest - _NEGLIGIBLE:
                break
            highest = max(highest, height)
            without.append(height)
            full.append(float(values[0]) + log_width)
    return float(np.logaddexp.reduce(without) - np.logaddexp.reduce(full))
