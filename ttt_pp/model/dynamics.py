"""A drift evaluated on steps: scaled for each competitor, checked, and stacked into arrays."""

from typing import Any, NamedTuple

import numpy as np

from ttt_pp.model.arrays import Floats
from ttt_pp.model.drift import Drift, Matrix, Steps, is_heavy, is_walk, parts_of, scales_of
from ttt_pp.model.errors import InvalidParameter

MAX_STATE = 8
"""The most entries in a drift's state."""

MAX_COMPONENTS = 256
"""The most Gaussians in a step's mixture. Those of a sum's parts multiply."""


class Dynamics(NamedTuple):
    """``state' = move @ state + N(0, noise)``, while the prior mean rises by ``gain``.

    Attributes
    ----------
    move : ndarray, shape (steps, state, state), or None
        None for a walk, whose state is the skill alone and whose move is 1.
    noise : ndarray, shape (steps, state, state)
    gain : ndarray, shape (steps,), or None
        None where it is all zero.
    """

    move: Floats | None
    noise: Floats
    gain: Floats | None


def scaled_transition(
    drift: Drift, steps: Steps, drift_scale: Floats, xp: Any
) -> tuple[Matrix, Matrix, Any]:
    """Return move, noise and gain with each step's ``drift_scale`` applied, in namespace ``xp``."""
    move, noise = drift.transition(steps, xp)
    gain = drift.gain(steps, xp)
    if (drift_scale == 1).all():
        return move, noise, gain
    moves = 1.0 * (drift_scale > 0)
    if not is_walk(drift):
        move = [
            [entry * moves + (i == j) * (1 - moves) for j, entry in enumerate(row)]
            for i, row in enumerate(move)
        ]
    return move, [[entry * drift_scale**2 for entry in row] for row in noise], gain * moves


def first_covariance(drift: Drift, size: int, sigma: Any, drift_scale: Floats, xp: Any) -> Matrix:
    """Return the covariance of a first state: the prior, and apart from it the extra state."""
    stationary = drift.stationary(xp) if size > 1 else [[0.0]]
    if stationary is None or len(stationary) != size:
        raise InvalidParameter(
            f"{drift} has a state of {size} entries, so its stationary() must give "
            f"a {size} by {size} covariance."
        )
    first = [
        [entry * drift_scale**2 if i and j else 0.0 for j, entry in enumerate(row)]
        for i, row in enumerate(stationary)
    ]
    first[0][0] = sigma**2
    return first


def stack(drift: Drift, matrix: Matrix, count: int) -> Floats:
    """Return a drift's matrix as an array of shape ``(count, state, state)``."""
    size = len(matrix)
    if not 1 <= size <= MAX_STATE or any(len(row) != size for row in matrix):
        raise InvalidParameter(f"{drift} must give square matrices of 1 to {MAX_STATE} rows.")
    array = np.empty((count, size, size))
    for i, j in np.ndindex(size, size):
        if np.shape(matrix[i][j]) not in ((), (count,)):
            raise InvalidParameter(
                f"{drift} gave an array of shape {np.shape(matrix[i][j])} for {count} steps. "
                "Give one value for each step."
            )
        array[:, i, j] = matrix[i][j]
    return array


def evaluate(drift: Drift, steps: Steps, drift_scale: Floats) -> Dynamics:
    """Return a drift's numbers for ``steps``, or refuse the drift by name."""
    count = len(steps.start)
    with np.errstate(all="ignore"):
        move, noise, gain = scaled_transition(drift, steps, drift_scale, np)
    dynamics = Dynamics(
        None if is_walk(drift) else stack(drift, move, count),
        stack(drift, noise, count),
        stack(drift, [[gain]], count).ravel() if np.any(gain) else None,
    )
    for name, values in zip(("transition", "variance", "gain"), dynamics, strict=True):
        if values is not None and not np.isfinite(values).all():
            _refuse(drift, steps, f"non-finite {name}", ~np.isfinite(values), values)
    lowest = _lowest_variance(dynamics.noise)
    if (lowest < 0).any():
        _refuse(drift, steps, "negative variance", lowest < 0, lowest)
    return dynamics


def _lowest_variance(noise: Floats) -> Floats:
    """Return each covariance's least eigenvalue, forgiving what rounding can explain."""
    if noise.shape[1] == 1:
        return noise[:, 0, 0]
    if noise.shape[1] == 2:  # LAPACK is slow on so many small matrices.
        first, between, second = noise[:, 0, 0], noise[:, 1, 0], noise[:, 1, 1]
        size = first + second
        return size * (0.5 + 1e-9) - np.sqrt(0.25 * (first - second) ** 2 + between**2)
    slack = 1e-9 * np.abs(noise).max(initial=0.0) + np.finfo(float).tiny
    try:
        np.linalg.cholesky(noise + slack * np.eye(noise.shape[1]))
    except np.linalg.LinAlgError:
        return np.linalg.eigvalsh(noise)[:, 0] + slack
    return np.zeros(len(noise))


def _refuse(drift: Drift, steps: Steps, fault: str, broken: Any, values: Floats) -> None:
    place = np.unravel_index(broken.argmax(), broken.shape)
    step = int(place[0])
    start, end = steps.clock.decode([steps.start[step], steps.end[step]])
    raise InvalidParameter(
        f"{drift} gave a {fault} ({values[place]:g}) for {steps.keys[steps.competitor[step]]!r} "
        f"from time {start} to {end}. Mend the drift or narrow its parameters' ranges."
    )


def mixture_of(drift: Drift, steps: Steps, drift_scale: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the weights and variances of the walks' mixture, ``(steps, components)``, checked.

    The third result is 1 for each component that is a shock.
    """
    if not all(is_walk(part) for part in parts_of(drift) if is_heavy(part)):
        raise InvalidParameter(
            f"{drift} has heavy tails and a transition of its own, but only a walk may have them "
            "here. Write it as a sum, such as StudentTDrift() + MeanRevertingDrift()."
        )
    with np.errstate(all="ignore"):
        scales = scales_of(drift, steps, np)
    if len(scales.weights) > MAX_COMPONENTS:
        raise InvalidParameter(f"{drift} mixes more than {MAX_COMPONENTS} Gaussians. Use fewer.")
    weights, variances = np.empty((2, len(scales.weights), len(steps.start)))
    for row, (weight, variance) in enumerate(zip(*scales[:2], strict=True)):
        weights[row], variances[row] = weight, variance * drift_scale**2
    totals = weights.sum(axis=0)
    for fault, values, broken in (
        (
            "negative or non-finite variance",
            variances.T,
            ~((variances >= 0) & (variances < np.inf)).T,
        ),
        ("negative weight", weights.T, ~(weights >= 0).T),
        ("total of weights other than 1", totals, np.abs(totals - 1) > 1e-6),
    ):
        if broken.any():
            _refuse(drift, steps, fault, broken, values)
    return weights.T, variances.T, np.array(scales.is_shock, float)
