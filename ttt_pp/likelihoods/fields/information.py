"""How even a match is, and how much it would teach."""

import math

import numpy as np

from ttt_pp.likelihoods.fields.boxes import boxes_of, integrate_all, of_gaps
from ttt_pp.likelihoods.fields.orders import POINTS
from ttt_pp.likelihoods.fields.outcomes import all_paths, outcomes_of
from ttt_pp.likelihoods.fields.performances import Performances
from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import InvalidParameter


def quality(performances: Performances) -> float:
    """Return the density of all gaps being 0, relative to that for known and equal skills."""
    weight, mean, variance, covariance = performances.total
    noise = np.maximum(performances.noise, np.finfo(float).tiny ** 0.5)
    if covariance is None:
        actual = _log_density_of_level(mean, variance)
    else:
        gaps = np.diff(mean[0])
        spread = of_gaps(covariance + np.diag(variance[0]))
        actual = -(np.linalg.slogdet(spread)[1] + gaps @ np.linalg.solve(spread, gaps)) / 2
    ideal = _log_density_of_level(np.zeros_like(mean), noise)
    return min(float(weight @ np.exp(actual - ideal)), 1.0)


def _log_density_of_level(mean: Floats, variance: Floats) -> Floats:
    """Return ``log ∫ Π N(x; mean, variance) dx`` for each row, but for its powers of 2π."""
    precision = (1 / variance).sum(axis=1)
    centre = (mean / variance).sum(axis=1) / precision
    terms = (mean - centre[:, None]) ** 2 / variance + np.log(variance)
    return -(terms.sum(axis=1) + np.log(precision)) / 2


def information_gain(performances: Performances) -> float:
    """Return the expected divergence of the participants' updated Gaussian from the present one.

    By the law of total variance, the divergence's terms in means and traces cancel in
    expectation. What stays is half the expected fall of the covariance's log determinant.
    """
    if performances.by_own_margins:
        raise InvalidParameter(
            "The information gain, by which pairings are ranked too, cannot take own draw margins "
            "(margin_sigma). Use quality(), or fit without them."
        )
    gaussian = performances.as_gaussian()
    if gaussian.teams == 2:
        return float(gaussian.lead().information()[0])
    probability, within = _outcome_covariances(gaussian)
    spread, noise = of_gaps(gaussian.total.summary()[1]), of_gaps(np.diag(gaussian.noise[0]))
    # In these axes the gaps are white, and the skills explain the share `explained` of each.
    white = np.linalg.inv(np.linalg.cholesky(spread))
    explained, axes = np.linalg.eigh(white @ (spread - noise) @ white.T)
    explained = explained.clip(0, 1)
    loads = (axes * np.sqrt(explained)).T @ white
    shrunk = np.linalg.slogdet(np.diag(1 - explained) + loads @ within @ loads.T)[1]
    return max(-float(probability @ shrunk.clip(min=math.log(np.finfo(float).tiny))) / 2, 0.0)


def _outcome_covariances(gaussian: Performances) -> tuple[Floats, Floats]:
    """Return each outcome's probability, and the covariance given it of the gaps as listed."""
    order, tied = all_paths(gaussian.margin_share[0])
    boxes = boxes_of(gaussian, np.zeros(len(order), np.int32), order, tied)
    log_mass, mean, covariance = integrate_all(boxes, POINTS // 4, 16)
    # A team is below the winner by the sum of the gaps above it.
    below = np.argsort(order, axis=1)[:, :, None] > np.arange(gaussian.teams - 1)
    listed = np.diff(below.astype(float), axis=1)
    mean, covariance = np.matvec(listed, mean), listed @ covariance @ listed.mT
    outcome = outcomes_of(order, tied)[1]
    mass = np.maximum(np.exp(log_mass), 1e-300)
    probability = np.bincount(outcome, mass).astype(float)
    share = mass / probability[outcome]
    centre = np.zeros((len(probability), mean.shape[1]))
    np.add.at(centre, outcome, share[:, None] * mean)
    mean -= centre[outcome]
    within = np.zeros((len(probability), *covariance.shape[1:]))
    np.add.at(
        within, outcome, share[:, None, None] * (covariance + mean[:, None] * mean[..., None])
    )
    return probability, within
