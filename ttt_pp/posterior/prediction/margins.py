"""The chances of two teams whose players have their own draw margins."""

import numpy as np
from scipy.special import ndtr, roots_hermitenorm

from ttt_pp.gaussian.mixture import Mixture
from ttt_pp.model.arrays import Floats, Indices

_NODES = 48


def chances_between(skills: Mixture, place: Indices, loads: Floats, luck: Floats) -> Floats:
    """Return the probabilities that the first team wins, loses and ties.

    With the margins ``a`` and ``b``, it wins if ``c = d + (a − b) / 2`` is above
    ``h = max(a + b, 0) / 2``, and loses if that is below ``−h``. Given ``a + b``, ``c`` is Gaussian.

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
    loads = np.array([[1, 0.5, -0.5], [0, 0.5, 0.5]]) @ loads
    noise = (loads * luck) @ loads.T
    loads = loads @ np.equal.outer(place, range(skills.mean.shape[1]))
    centre, half = loads @ skills.mean.T
    covariance = np.einsum("is,js,cs->ijc", loads, loads, skills.variance) + noise[..., None]
    if skills.covariance is not None:
        covariance = covariance + (loads @ skills.covariance @ loads.T)[..., None]
    nodes, weights = roots_hermitenorm(_NODES)
    sigma = np.sqrt(covariance[1, 1])
    slope = covariance[0, 1] / sigma
    centre, half = centre + np.outer(nodes, slope), (half + np.outer(nodes, sigma)).clip(0)
    rest = np.sqrt(covariance[0, 0] - slope**2)
    wins, losses = ndtr((centre - half) / rest), ndtr((-centre - half) / rest)
    ties = ndtr((half - np.abs(centre)) / rest) - ndtr((-half - np.abs(centre)) / rest)
    return (weights / weights.sum()) @ np.array([wins, losses, ties]) @ skills.weight
