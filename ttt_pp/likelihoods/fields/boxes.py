"""Gaussian integrals over boxes, by separation of variables on fixed quasi-random points.

An order of correlated teams, with each gap a win or a tie, is a box for the gaps. Each variable
is drawn within its bounds given the earlier ones (Genz, 1992), from a normal that is shifted to
even out the weights (Botev, 2017). The relative error then stays small far into the tails.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from ttt_pp.gaussian.tails import draw_between
from ttt_pp.likelihoods.fields.performances import Performances
from ttt_pp.likelihoods.tilting import TIE, WIN, Observed
from ttt_pp.model.arrays import Flags, Floats, Indices

_BITS = 30
_BATCH_VALUES = 2**20
_NEWTON_STEPS = 30


@lru_cache(maxsize=4)
def _sobol(count: int, size: int) -> NDArray[np.int32]:
    from scipy.stats import qmc

    return (qmc.Sobol(size, bits=_BITS, rng=0).random(count) * 2**_BITS).astype(np.int32)


def quasi_uniform(count: int, size: int, shifts: Any = 0) -> Floats:
    """Return the same Sobol points on every call, shape ``(count, size)``; or shifted copies.

    ``count`` must be a power of two.
    """
    return ((_sobol(count, size) ^ shifts) + 0.5) / 2**_BITS


class Boxes(NamedTuple):
    """The events ``lower < root @ z ≤ upper`` for a standard normal ``z``, one in each row.

    Attributes
    ----------
    root : ndarray, shape (boxes, gaps, gaps)
        Lower triangular, with ones on its diagonal.
    lower, upper : ndarray, shape (boxes, gaps)
    scale : ndarray, shape (boxes, gaps)
        The gaps less their means are ``scale * (root @ z)``.
    tilt : ndarray, shape (boxes, gaps)
        The mean of the normal that ``z`` is drawn from.
    """

    root: Floats
    lower: Floats
    upper: Floats
    scale: Floats
    tilt: Floats

    def take(self, rows: Any) -> Boxes:
        """Return the chosen boxes."""
        return Boxes(*(part[rows] for part in self))


def boxes_of(performances: Performances, component: Indices, order: Indices, tied: Flags) -> Boxes:
    """Return the box of each path, under one component each. No tie may have a zero margin."""
    rows = np.arange(len(order))[:, None, None]
    covariance = performances.total.covariances(component)[rows, order[:, :, None], order[:, None]]
    mean = -np.diff(performances.total.mean[component[:, None], order])
    margin_share = performances.margin_share[component[:, None], order]
    margin = np.sqrt(margin_share[:, :-1] + margin_share[:, 1:])
    lower, upper = np.where(tied, 0.0, margin), np.where(tied, margin, np.inf)
    return boxes_between(lower - mean, upper - mean, of_gaps(covariance))


def of_gaps(covariance: Floats) -> Floats:
    """Return the covariance of the gaps between adjacent teams, given that of the teams."""
    return np.diff(np.diff(covariance, axis=-2), axis=-1)


def boxes_between(lower: Floats, upper: Floats, covariance: Floats) -> Boxes:
    """Return boxes for centred gaps, whose covariance is one for all boxes or one for each."""
    root = np.broadcast_to(np.linalg.cholesky(covariance), (*lower.shape, lower.shape[1]))
    scale = np.diagonal(root, axis1=1, axis2=2)
    root, lower, upper = root / scale[:, :, None], lower / scale, upper / scale
    return Boxes(root, lower, upper, scale, _tilt(root, lower, upper))


def _tilt(root: Floats, lower: Floats, upper: Floats) -> Floats:
    """Return the minimax shifts, by Newton's method. Any shifts leave the integral unbiased.

    They are ``(Lᵀ − I) y``, where ``y`` is the mean of a standard normal within the bounds less
    ``(L Lᵀ − I) y``.
    """
    identity, tied = np.eye(root.shape[1]), np.isfinite(upper)
    coupling = root @ root.mT - identity
    half = np.where(tied, (upper - lower) / 2, 0.0)
    form, centre = np.where(tied, TIE, WIN), lower + half
    pull, rows = np.zeros_like(lower), np.arange(len(lower))
    for _ in range(_NEWTON_STEPS):
        mean = np.matvec(coupling[rows], pull[rows]) - centre[rows]
        found = Observed.of(form[rows].ravel(), 0.0, half[rows].ravel()).at(mean.ravel(), 1.0)
        misfit = found.gradient.reshape(mean.shape) - pull[rows]
        curvature = found.curvature.reshape(mean.shape).clip(max=1 - 1e-12)
        slope = identity + curvature[:, :, None] * coupling[rows]
        pull[rows] += np.linalg.solve(slope, misfit[:, :, None])[:, :, 0]
        rows = rows[np.abs(misfit).max(axis=1) > 1e-2]
        if not len(rows):
            break
    return np.matvec(root.mT, pull) - pull


def integrate(boxes: Boxes, points: int) -> tuple[Floats, Floats, Floats]:
    """Return each box's log probability, and the centred gaps' mean and covariance in it."""
    count, size = boxes.lower.shape
    # Each box shifts the points' digits in its own way, so that the boxes' errors do not add up.
    shifts = np.random.default_rng(0).integers(2**_BITS, size=(count, 1, size), dtype=np.int32)
    log_mass, mean = np.empty(count), np.empty((count, size))
    covariance = np.empty((count, size, size))
    step = max(1, _BATCH_VALUES // (points * size))
    for rows in (slice(start, start + step) for start in range(0, count, step)):
        batch = boxes.take(rows)
        z, log_weight = _draw(batch, quasi_uniform(points, size, shifts[rows]))
        top = log_weight.max(axis=1, keepdims=True)
        weight = np.exp(log_weight - top)
        log_mass[rows] = np.log(weight.mean(axis=1)) + top[:, 0]
        weight /= weight.sum(axis=1, keepdims=True)
        gaps = z @ (batch.scale[:, :, None] * batch.root).mT
        mean[rows] = np.vecmat(weight, gaps)
        gaps -= mean[rows, None]
        covariance[rows] = (gaps.mT * weight[:, None]) @ gaps
    return log_mass, mean, covariance


def _draw(boxes: Boxes, uniform: Floats) -> tuple[Floats, Floats]:
    """Return points in the boxes, shape ``(boxes, points, gaps)``, and their log weights."""
    z, log_weight = np.empty_like(uniform), np.zeros(uniform.shape[:2])
    for gap in range(uniform.shape[2]):
        tilt = boxes.tilt[:, gap, None]
        shift = np.matvec(z[:, :, :gap], boxes.root[:, gap, :gap]) + tilt
        lower, upper = boxes.lower[:, gap, None] - shift, boxes.upper[:, gap, None] - shift
        value, log_mass = draw_between(lower, upper, uniform[:, :, gap])
        z[:, :, gap] = value + tilt
        log_weight += log_mass + tilt * (tilt / 2 - z[:, :, gap])
    return z, log_weight


def integrate_all(boxes: Boxes, budget: int, least: int) -> tuple[Floats, Floats, Floats]:
    """Like `integrate`, but share about ``budget`` points among the boxes by their probability."""
    found = integrate(boxes, least)
    wanted = np.clip(budget * softmax(found[0]), least, 2**16)
    powers = np.ceil(np.log2(wanted)).astype(int)
    for power in np.unique(powers[wanted > least]):
        rows = np.flatnonzero(powers == power)
        for part, better in zip(found, integrate(boxes.take(rows), 2 ** int(power)), strict=True):
            part[rows] = better
    return found
