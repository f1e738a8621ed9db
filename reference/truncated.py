"""Sequential importance sampling of a Gaussian confined to a box.

The target is ``z ~ N(0, I)`` given ``lower < L z < upper``, with ``L`` lower triangular, so each
coordinate's bounds depend on the earlier coordinates only. Coordinate ``k`` is proposed from
``N(shift[k], 1)`` within its bounds. Any shift gives a consistent estimate. The one used is Botev's
minimax tilt, under which the weights are bounded.
"""

import numpy as np
from scipy.optimize import root
from scipy.special import log_ndtr, ndtri_exp

from reference.answer import Array
from reference.outcomes import Interval


def sample_box(
    factor: Array, lower: Array, upper: Array, draws: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return ``z``, shape (size, draws), and log weights whose mean weight is the box's mass."""
    scale = np.diag(factor)
    coupling = np.tril(factor / scale[:, None], -1)
    lower, upper = lower / scale, upper / scale
    z, log_weight = np.zeros((len(scale), draws)), np.zeros(draws)
    for k, shift in enumerate(_minimax_shift(coupling, lower, upper)):
        offset = coupling[k, :k] @ z[:k] + shift
        step, log_mass = invert_between(lower[k] - offset, upper[k] - offset, rng.random(draws))
        z[k] = shift + step
        log_weight += log_mass + shift**2 / 2 - shift * z[k]
    return z, log_weight


def invert_between(lower: Array, upper: Array, uniform: Array) -> tuple[Array, Array]:
    """Turn uniform draws into truncated standard normals, and return each interval's log mass."""
    # The log CDF keeps its digits in the left tail, so reflect intervals that lean right.
    sign = np.where(lower > -upper, -1.0, 1.0)
    log_left = log_ndtr(np.minimum(sign * lower, sign * upper))
    log_right = log_ndtr(np.maximum(sign * lower, sign * upper))
    share = -np.expm1(log_left - log_right)
    draw = ndtri_exp(log_right + np.log1p(-share * uniform))
    return sign * draw, log_right + np.log(share)


def _minimax_shift(coupling: Array, lower: Array, upper: Array) -> Array:
    """Return the shift at the saddle point of the log weight in (z, shift)."""
    identity = np.eye(len(lower))

    def gradient(point: Array) -> tuple[Array, Array]:
        z, shift = np.split(point, 2)
        offset = coupling @ z + shift
        bounds = zip(lower - offset, upper - offset, strict=True)
        _, mean, variance = np.array([Interval(a, b).tilt(0.0, 1.0) for a, b in bounds]).T
        slope = np.diag(variance - 1)  # d mean / d offset
        mixed = slope @ coupling - identity
        hessian = np.block([[coupling.T @ slope @ coupling, mixed.T], [mixed, identity + slope]])
        return np.concatenate([coupling.T @ mean - shift, mean + shift - z]), hessian

    return np.split(root(gradient, np.zeros(2 * len(lower)), jac=True, method="lm").x, 2)[1]
