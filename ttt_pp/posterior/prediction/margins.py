"""The chances of two teams whose players have their own draw margins."""

import numpy as np
from scipy.special import ndtr, roots_hermitenorm

from ttt_pp.gaussian.mixture import Mixture
from ttt_pp.model.arrays import Floats, Indices

_NODES = 32
_CENTRE_AND_HALF = np.array([[1, 0.5, -0.5], [0, 0.5, 0.5]])


def chances_given(mean: Floats, covariance: Floats) -> Floats:
    """Return the probabilities that the first team wins, ties and loses, shape ``(pairs, 3)``.

    With the gap ``d`` and the margins ``a`` and ``b``, it wins if ``c = d + (a − b) / 2`` is above
    ``h = max(a + b, 0) / 2``, and loses if ``c`` is below ``−h``. Given ``h``, ``c`` is Gaussian.

    Parameters
    ----------
    mean, covariance : ndarray, shapes (pairs, 3) and (pairs, 3, 3)
        Those of ``d``, ``a`` and ``b``.
    """
    centre, half = _CENTRE_AND_HALF @ mean.T
    covariance = _CENTRE_AND_HALF @ covariance @ _CENTRE_AND_HALF.T
    sigma = np.sqrt(covariance[:, 1, 1])
    slope = covariance[:, 0, 1] / sigma
    rest, found = np.sqrt(covariance[:, 0, 0] - slope**2), np.zeros((3, len(mean)))
    nodes, weights = roots_hermitenorm(_NODES)
    for node, weight in zip(nodes, weights / weights.sum(), strict=True):
        c, h = (centre + node * slope) / rest, (half + node * sigma).clip(0) / rest
        ties = ndtr(h - np.abs(c)) - ndtr(-h - np.abs(c))
        found += weight * np.array([ndtr(c - h), ties, ndtr(-c - h)])
    return found.T


def chances_between(skills: Mixture, place: Indices, loads: Floats, luck: Floats) -> Floats:
    """Return the probabilities that the first team of a line-up wins, loses and ties.

    Parameters
    ----------
    skills : Mixture
        Those of the distinct members, and their margins.
    place : ndarray, shape (seats,)
        Which of them is in each seat.
    loads : ndarray, shape (3, seats)
        Each seat's weight in ``d``, ``a`` and ``b``.
    luck : ndarray, shape (seats,)
        The variance of each seat's performance around its skill.
    """
    noise = (loads * luck) @ loads.T
    loads = loads @ np.equal.outer(place, range(skills.mean.shape[1]))
    covariance = np.einsum("is,js,cs->cij", loads, loads, skills.variance) + noise
    if skills.covariance is not None:
        covariance += loads @ skills.covariance @ loads.T
    return (skills.weight @ chances_given(skills.mean @ loads.T, covariance))[[0, 2, 1]]
