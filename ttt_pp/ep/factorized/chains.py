"""Messages along competitors' chains, passed one slot at a time.

A pass carries one message for each competitor, in ``front``. At each slot it finds the message that
the last pass left there, which came from the other side, and leaves its own. So memory is read in
order, and only ``front``, which is small, is read at random.

A walk's message is a precision and a precision-mean. ``states`` is then None, and numba compiles
the other branches away.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ttt_pp.ep.factorized.states import States, condition, meet, predict, retrodict
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import lean, part, signed, unsigned

Pair = tuple[float, float]


class Chains(NamedTuple):
    """What every slot holds.

    Attributes
    ----------
    owner : ndarray, shape (slots,)
        Its row of ``front``.
    step : ndarray, shape (slots,)
        The variance that a walk gains between the owner's slot before and this one.
    left : ndarray, shape (slots, width)
        The message that the last pass left.
    sites : ndarray, shape (slots, 2)
        Precision and precision-mean.
    """

    owner: NDArray[np.uint32]
    step: Floats
    left: Floats
    sites: Floats


@part
def nth(first: int, stop: int, count: int, forward: bool) -> int:
    """Return the index that a pass over ``first:stop`` visits after ``count`` others."""
    return unsigned(first + count if forward else stop - 1 - count)


@part
def leave(chains: Chains, front: Floats, slot: int) -> None:
    """Leave the owner's message at a slot as it is."""
    for column in range(front.shape[1]):
        chains.left[slot, column] = front[chains.owner[slot], column]


@part
def arrive(chains: Chains, states: States | None, front: Floats, slot: int, forward: bool) -> Pair:
    """Bring the owner's message to a slot, and return the cavity's mean and variance."""
    owner, left = chains.owner[slot], chains.left
    if states is None:
        precision, precision_mean = front[owner, 0], front[owner, 1]
        if forward:
            keep = 1 / (1 + precision * chains.step[slot])
            precision, precision_mean = precision * keep, precision_mean * keep
        variance = 1 / (precision + left[slot, 0])
        mean = (precision_mean + left[slot, 1]) * variance
        left[slot, 0], left[slot, 1] = precision, precision_mean
    else:
        if forward:
            if states.link[slot] >= 0:
                predict(states, signed(states.link[slot]), front, signed(owner))
            mean, variance = meet(states, front, signed(owner), left, signed(slot))
        else:
            mean, variance = meet(states, left, signed(slot), front, signed(owner))
        leave(chains, front, slot)
    return mean, variance


@part
def depart(chains: Chains, states: States | None, front: Floats, slot: int, forward: bool) -> None:
    """Take up the message left at a slot, times its site, and carry it on."""
    owner, left = chains.owner[slot], chains.left
    precision, precision_mean = chains.sites[slot, 0], chains.sites[slot, 1]
    if states is None:
        precision, precision_mean = precision + left[slot, 0], precision_mean + left[slot, 1]
        if not forward:
            keep = 1 / (1 + precision * chains.step[slot])
            precision, precision_mean = precision * keep, precision_mean * keep
        front[owner, 0], front[owner, 1] = precision, precision_mean
    else:
        size = states.move.shape[1]
        for column in range(front.shape[1]):
            front[owner, column] = left[slot, column]
        if forward:
            condition(size, front, signed(owner), precision, precision_mean)
        else:
            front[owner, 0] += precision_mean
            front[owner, size] += precision
            if states.link[slot] >= 0:
                retrodict(states, signed(states.link[slot]), front, signed(owner))


@part
def prediction(states: States | None, messages: Floats, row: int) -> Pair:
    """Return the skill's mean and variance under a forward message."""
    if states is None:
        variance = 1 / messages[row, 0]
        return messages[row, 1] * variance, variance
    return messages[row, 0], messages[row, states.move.shape[1]]


@lean
def carry(
    chains: Chains, states: States | None, front: Floats, first: int, stop: int, forward: bool
) -> None:
    """Pass messages over slots without changing a site."""
    for count in range(stop - first):
        slot = nth(first, stop, count, forward)
        if states is None:
            arrive(chains, states, front, slot, forward)
        else:
            if forward and states.link[slot] >= 0:
                predict(states, signed(states.link[slot]), front, signed(chains.owner[slot]))
            leave(chains, front, slot)
        depart(chains, states, front, slot, forward)
