"""Messages along a chain whose state is a small vector, the skill its first entry.

A message is one row: a vector and then a matrix. Going forward these are a mean and a covariance,
and going backward a precision-mean and a precision. Neither form inverts a transition's noise,
which may be singular.
"""

from typing import NamedTuple

from ttt_pp.gaussian.chains import eliminate
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import allocation_free


class States(NamedTuple):
    """The transitions of a drift that is no walk.

    Attributes
    ----------
    link : ndarray, shape (members,)
        The skill whose transition leads to this member, or -1 if the member before has the same
        skill.
    move, noise : ndarray, shape (skills, state, state)
    scratch : ndarray, shape (state, 2 * state + 1)
        Each thread needs its own.
    """

    link: Indices
    move: Floats
    noise: Floats
    scratch: Floats


@allocation_free
def predict(states: States, skill: int, messages: Floats, row: int) -> None:
    """Carry a forward message over a transition: ``A m`` and ``A P Aᵀ + Q``."""
    size, move, scratch = states.move.shape[1], states.move, states.scratch
    for i in range(size):
        for j in range(size + 1):
            total = 0.0
            for k in range(size):
                total += move[skill, i, k] * messages[row, j * size + k]
            scratch[i, j] = total
    for i in range(size):
        messages[row, i] = scratch[i, 0]
        for j in range(i + 1):
            total = states.noise[skill, i, j]
            for k in range(size):
                total += scratch[i, k + 1] * move[skill, j, k]
            messages[row, size + i * size + j] = messages[row, size + j * size + i] = total


@allocation_free
def retrodict(states: States, skill: int, messages: Floats, row: int) -> None:
    """Carry a backward message over a transition: ``Aᵀ (I + Λ Q)⁻¹ [η, Λ A]``."""
    size, move, scratch = states.move.shape[1], states.move, states.scratch
    for i in range(size):
        scratch[i, size] = messages[row, i]
        for j in range(size):
            spread, moved = 1.0 * (i == j), 0.0
            for k in range(size):
                spread += messages[row, size + i * size + k] * states.noise[skill, k, j]
                moved += messages[row, size + i * size + k] * move[skill, k, j]
            scratch[i, j], scratch[i, size + 1 + j] = spread, moved
    eliminate(scratch, size, 2 * size + 1)
    for i in range(size):
        for j in range(size + 1):
            total = 0.0
            for k in range(size):
                total += move[skill, k, i] * scratch[k, size + j]
            messages[row, j * size + i] = total


@allocation_free
def condition(
    size: int, messages: Floats, row: int, precision: float, precision_mean: float
) -> None:
    """Multiply a forward message by a site on the skill."""
    shrink = 1 / (1 + precision * messages[row, size])
    pull = (precision_mean - precision * messages[row, 0]) * shrink
    for i in range(size - 1, -1, -1):
        cross = messages[row, size + i]
        messages[row, i] += cross * pull
        if i:
            for j in range(1, size):
                lost = cross * messages[row, size + j] * precision * shrink
                messages[row, size + i * size + j] -= lost
    for i in range(size):
        messages[row, size + i] = messages[row, size + i * size] = messages[row, size + i] * shrink


@allocation_free
def meet(
    states: States, forward: Floats, forward_row: int, backward: Floats, backward_row: int
) -> tuple[float, float]:
    """Return the skill's mean and variance under both messages: ``(I + P Λ)⁻¹ [m + P η, P]``."""
    size, scratch = states.move.shape[1], states.scratch
    for i in range(size):
        mean = forward[forward_row, i]
        for j in range(size):
            mean += forward[forward_row, size + i * size + j] * backward[backward_row, j]
            total = 1.0 * (i == j)
            for k in range(size):
                covariance = forward[forward_row, size + i * size + k]
                total += covariance * backward[backward_row, size + k * size + j]
            scratch[i, j] = total
        scratch[i, size], scratch[i, size + 1] = mean, forward[forward_row, size + i]
    eliminate(scratch, size, size + 2)
    return scratch[0, size], scratch[0, size + 1]
