"""A Gaussian times a likelihood, integrated in logs on panels that are split until they agree.

Each panel has a Clenshaw-Curtis rule, which includes its ends. A lone peak therefore lies in a
panel that holds the highest node so far, and is found however narrow it is. A second peak needs a
landmark near it.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import ArrayLike
from scipy.stats import norm

from reference.answer import Array
from reference.outcomes import Interval

LogFunction = Callable[[Array], Array]
ANYWHERE = Interval(-np.inf, np.inf)

# How far a panel's two rules may differ, as a share of the integral. The finer one is kept, and
# its error is about the square of the coarser one's.
_TOLERANCE = 1e-8
# A log density's rounding error as a share of its size, with room for a few hundred roundings.
_ROUNDING = 1e-13
# The range ends where the integrand is this many nats below its value at the first landmark.
_NEGLIGIBLE = 100.0
_PIECES, _MAX_ROUNDS = 4, 40


def _clenshaw_curtis(order: int) -> tuple[Array, Array]:
    """Return nodes on [0, 1], and the weights that are exact for polynomials up to `order`."""
    nodes = -np.cos(np.pi * np.arange(order + 1) / order)
    integrals = [0 if degree % 2 else 1 / (1 - degree**2) for degree in range(order + 1)]
    return (nodes + 1) / 2, np.linalg.solve(chebvander(nodes, order).T, integrals).astype(float)


_NODES, _FINE = _clenshaw_curtis(32)
_, _COARSE = _clenshaw_curtis(16)  # on every other node


def tilt(
    means: ArrayLike,
    sd: float,
    log_likelihood: LogFunction,
    landmarks: Sequence[float],
    support: Interval = ANYWHERE,
) -> tuple[Array, Array, Array]:
    """Integrate ``N(x; mean, sd²) · likelihood(x)`` over `support`, for each of `means`.

    Parameters
    ----------
    means : array_like, shape (n,)
    sd : float
        With 0, the likelihood is evaluated at the means.
    log_likelihood : callable
        Takes an array of any shape.
    landmarks : sequence of float
        Points of the support near which the likelihood peaks or changes fast. Unless the
        likelihood is a probability, it must be about its highest at the first of them.
    support : Interval
        Where the likelihood is not zero.

    Returns
    -------
    log_mass, mean, variance : ndarray, shape (n,)
        The log of each integral, and the moments of the normalised integrand.
    """
    centres = np.asarray(means, float)
    if sd == 0:
        inside = (support.lower <= centres) & (centres <= support.upper)
        return np.where(inside, log_likelihood(centres), -np.inf), centres, np.zeros_like(centres)

    room = abs(log_likelihood(np.array(landmarks[:1]))[0]) + _NEGLIGIBLE
    reach = abs(landmarks[0] - centres) + sd * np.sqrt(2 * room)
    marks = np.tile(landmarks, (len(centres), 1))
    edges = np.sort(np.c_[centres - reach, centres, centres + reach, marks])

    def log_integrand(row: np.ndarray, x: Array) -> Array:
        return norm.logpdf(x, centres[row, None], sd) + log_likelihood(x)

    row, x, mass, peak = _refine(log_integrand, edges.clip(support.lower, support.upper))
    total = np.bincount(row, mass.sum(axis=1))
    mean = np.bincount(row, (mass * x).sum(axis=1)) / total
    variance = np.bincount(row, (mass * (x - mean[row, None]) ** 2).sum(axis=1)) / total
    return peak + np.log(total), mean, variance


def _refine(
    log_integrand: Callable[[np.ndarray, Array], Array], edges: Array
) -> tuple[np.ndarray, Array, Array, Array]:
    """Split the panels between each row of `edges` until that row's integral has settled.

    Returns each panel's row, its nodes and their masses, and the log of each row's unit of mass.
    """
    row, place = np.nonzero(np.diff(edges) > 0)
    x = _nodes_between(edges[row, place], edges[row, place + 1])
    logs = log_integrand(row, x)
    for _ in range(_MAX_ROUNDS):
        peak = np.full(len(edges), -np.inf)
        np.maximum.at(peak, row, logs.max(axis=1))
        height = np.exp(logs - peak[row, None]) * (x[:, -1:] - x[:, :1])
        fine, coarse = height @ _FINE, height[:, ::2] @ _COARSE
        allowed = (_TOLERANCE + _ROUNDING * abs(peak)) * np.bincount(row, fine)
        rough = abs(fine - coarse) > allowed[row]
        if not rough.any():
            return row, x, height * _FINE, peak
        cuts = np.linspace(x[rough, 0], x[rough, -1], _PIECES + 1, axis=1)
        new_row = np.repeat(row[rough], _PIECES)
        new_x = _nodes_between(cuts[:, :-1].ravel(), cuts[:, 1:].ravel())
        row, x = np.concatenate([row[~rough], new_row]), np.vstack([x[~rough], new_x])
        logs = np.vstack([logs[~rough], log_integrand(new_row, new_x)])
    raise RuntimeError(f"The quadrature did not settle in {_MAX_ROUNDS} rounds.")


def _nodes_between(start: Array, stop: Array) -> Array:
    return start[:, None] + np.outer(stop - start, _NODES)
