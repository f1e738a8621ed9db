"""A drift's hidden state, regressed on the skills of its chain.

Engines report skills, not slopes or passing form. Results depend on the state only through the
skills, so the prior alone says what the skills imply about the rest of it.
"""

import numpy as np

from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import compiled

# A skill whose variance given the earlier ones is under this share of its step's is determined.
_DETERMINED = 1e-13


@compiled
def regress(
    move: Floats, noise: Floats, first: Indices, starts: Indices, loads: Floats
) -> tuple[Floats, Floats]:
    """Regress sums ``Σ load · state`` on the skills, by a Kalman filter that observes them exactly.

    Parameters
    ----------
    move, noise : ndarray, shape (skills, state, state)
        The prior.
    first : ndarray, shape (sums,)
        The first skill of each sum's chain.
    starts : ndarray, shape (sums + 1,)
        Each sum's run of ``loads``, one for each skill of the chain.
    loads : ndarray, shape (terms, state)

    Returns
    -------
    weights : ndarray, shape (terms,)
        The weight of each skill, less its prior mean, in the sum's conditional mean.
    residual : ndarray, shape (sums,)
        The sum's variance given the skills.
    """
    weights, gains = np.zeros(len(loads)), np.zeros(loads.shape)
    residual = np.zeros(len(first))
    for row in range(len(first)):
        run = slice(starts[row], starts[row + 1])
        chain = slice(first[row], first[row] + starts[row + 1] - starts[row])
        residual[row] = _forward(move[chain], noise[chain], loads[run], gains[run], weights[run])
        _backward(move[chain], loads[run], gains[run], weights[run])
    return weights, residual


@compiled
def _forward(move: Floats, noise: Floats, loads: Floats, gains: Floats, weights: Floats) -> float:
    """Fill in the filter's gains, and each innovation's weight in the errors of earlier states."""
    size = loads.shape[1]
    error, predicted = np.zeros((size, size)), np.zeros((size, size))
    # The covariance of the state's error with the sum's error so far.
    shared, moved = np.zeros(size), np.zeros(size)
    residual = 0.0
    for step in range(len(loads)):
        scale = 0.0
        for i in range(size):
            moved[i] = 0.0
            for j in range(size):
                moved[i] += move[step, i, j] * shared[j]
                predicted[i, j] = noise[step, i, j]
                for k in range(size):
                    for m in range(size):
                        predicted[i, j] += move[step, i, k] * error[k, m] * move[step, j, m]
            scale += move[step, 0, i] ** 2 * error[i, i]
        if predicted[0, 0] > _DETERMINED * scale:
            for i in range(size):
                gains[step, i] = predicted[i, 0] / predicted[0, 0]
            weights[step] = moved[0] / predicted[0, 0]
            residual -= moved[0] * weights[step]
        for i in range(size):
            earlier, own = moved[i] - gains[step, i] * moved[0], 0.0
            for j in range(size):
                error[i, j] = predicted[i, j] - gains[step, i] * predicted[0, j] if i * j else 0.0
                own += error[i, j] * loads[step, j]
            residual += loads[step, i] * (2 * earlier + own)
            shared[i] = earlier + own
    return max(residual, 0.0)


@compiled
def _backward(move: Floats, loads: Floats, gains: Floats, weights: Floats) -> None:
    """Turn weights on filtered states and innovations into weights on skills (the adjoint)."""
    size = loads.shape[1]
    carried, on_state = np.zeros(size), np.zeros(size)
    for step in range(len(loads) - 1, -1, -1):
        for i in range(size):
            on_state[i] = loads[step, i] + carried[i]
            weights[step] += on_state[i] * gains[step, i]
        on_state[0] -= weights[step]
        for j in range(size):
            carried[j] = 0.0
            for i in range(size):
                carried[j] += move[step, i, j] * on_state[i]
