"""Messages along a chain whose state is a small vector, the skill its first entry.

A message is one row: a vector and then a matrix. Going forward these are a mean and a covariance,
and going backward a precision-mean and a precision. Neither form inverts a transition's noise,
which may be singular.
"""

from typing import NamedTuple

from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import Unrolled, inlined, scratch


class States(NamedTuple):
    """The transitions of a drift that is no walk.

    Attributes
    ----------
    link : ndarray, shape (members,)
        The transition that leads to this member, or -1 if the member before has the same skill.
    move, noise : ndarray, shape (skills, state, state)
    unrolled : tuple
        As long as the state, if the kernels are to be compiled for that size alone.
    """

    link: Indices
    move: Floats
    noise: Floats
    unrolled: Unrolled


@inlined
def size_of(states: States) -> int:
    """Return the entries of a state."""
    return len(states.unrolled) or states.move.shape[1]


@inlined
def reduce_rows(states: States, system: Floats) -> None:
    """Solve in place a flattened system of a row for each entry, and `width_of` columns.

    Pivots are chosen by swaps at fixed places, so that a small system stays in registers.
    """
    size, width = size_of(states), width_of(states)
    for k in range(size):
        for i in range(k + 1, size):
            if abs(system[i * width + k]) > abs(system[k * width + k]):
                for j in range(k, width):
                    one, two = k * width + j, i * width + j
                    system[one], system[two] = system[two], system[one]
        scale = 1 / system[k * width + k]
        for j in range(k + 1, width):
            system[k * width + j] *= scale
        for i in range(size):
            if i != k:
                for j in range(k + 1, width):
                    system[i * width + j] -= system[i * width + k] * system[k * width + j]


@inlined
def width_of(states: States) -> int:
    """Return the columns of a system: a square, and on its right as many as a message has."""
    return 2 * size_of(states) + 1


@inlined
def predict(states: States, link: int, messages: Floats, row: int) -> None:
    """Carry a forward message over a transition: ``A m`` and ``A P Aᵀ + Q``."""
    size, move, moved = size_of(states), states.move, scratch()
    for i in range(size):
        for j in range(size + 1):
            total = -0.0
            for k in range(size):
                total += move[link, i, k] * messages[row, j * size + k]
            moved[j * size + i] = total
    for i in range(size):
        messages[row, i] = moved[i]
        for j in range(i + 1):
            total = states.noise[link, i, j]
            for k in range(size):
                total += moved[size + k * size + i] * move[link, j, k]
            messages[row, size + i * size + j] = messages[row, size + j * size + i] = total


@inlined
def retrodict(states: States, link: int, messages: Floats, row: int) -> None:
    """Carry a backward message over a transition: ``Aᵀ (I + Λ Q)⁻¹ [η, Λ A]``."""
    size, width, move, system = size_of(states), width_of(states), states.move, scratch()
    for i in range(size):
        system[i * width + size] = messages[row, i]
        for j in range(size):
            spread, moved = 1.0 if i == j else -0.0, -0.0
            for k in range(size):
                spread += messages[row, size + i * size + k] * states.noise[link, k, j]
                moved += messages[row, size + i * size + k] * move[link, k, j]
            system[i * width + j], system[i * width + size + 1 + j] = spread, moved
    reduce_rows(states, system)
    for i in range(size):
        for j in range(size + 1):
            total = -0.0
            for k in range(size):
                total += move[link, k, i] * system[k * width + size + j]
            messages[row, j * size + i] = total


@inlined
def condition(
    size: int, messages: Floats, row: int, precision: float, precision_mean: float
) -> None:
    """Multiply a forward message by a site on the skill."""
    shrink = 1 / (1 + precision * messages[row, size])
    pull = (precision_mean - precision * messages[row, 0]) * shrink
    for i in range(size):
        messages[row, i] += messages[row, size + i] * pull
    for i in range(1, size):
        for j in range(1, size):
            lost = messages[row, size + i] * messages[row, size + j] * precision * shrink
            messages[row, size + i * size + j] -= lost
    for i in range(size):
        messages[row, size + i] = messages[row, size + i * size] = messages[row, size + i] * shrink


@inlined
def meet(
    states: States, forward: Floats, forward_row: int, backward: Floats, backward_row: int
) -> tuple[float, float]:
    """Return the skill's mean and variance under both messages: ``(I + P Λ)⁻¹ [m + P η, P]``."""
    size, width, system = size_of(states), width_of(states), scratch()
    for i in range(size):
        mean = forward[forward_row, i]
        for j in range(size):
            mean += forward[forward_row, size + i * size + j] * backward[backward_row, j]
            total = 1.0 if i == j else -0.0
            for k in range(size):
                covariance = forward[forward_row, size + i * size + k]
                total += covariance * backward[backward_row, size + k * size + j]
            system[i * width + j] = total
            system[i * width + size + 1 + j] = forward[forward_row, size + i * size + j]
        system[i * width + size] = mean
    reduce_rows(states, system)
    return system[size], system[size + 1]
