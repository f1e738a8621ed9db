"""Messages along competitors' chains, passed one member at a time.

A pass carries one message for each competitor, in ``front``. At each member it finds the message
that the last pass left there, which came from the other side, and leaves its own. So memory is read
in order, and only ``front``, which is small, is read at random.

A walk's message is a precision and a precision-mean. ``states`` is then None, and numba compiles
the other branches away.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ttt_pp.engines.factorized.vector_messages import (
    States,
    condition,
    meet,
    predict,
    retrodict,
    size_of,
)
from ttt_pp.model.arrays import Floats, Singles
from ttt_pp.model.compiled import allocation_free, assume, inlined, signed, unsigned

Pair = tuple[float, float]


class Messages(NamedTuple):
    """What every member holds.

    Attributes
    ----------
    owner : ndarray, shape (members,)
        Its row of ``front``.
    step : ndarray, shape (members,)
        The variance that a walk gains between the owner's member before and this one.
    shift : ndarray, shape (members,) or (0,)
        The mean of that step, where it has a site.
    left : ndarray, shape (members, width)
        The message that the last pass left.
    sites : ndarray, shape (members, 2)
        Precision and precision-mean.
    moved : ndarray, shape (members,) or (0,)
        A running total of the changes in each site's force, for the mixing of iterations.
    """

    owner: NDArray[np.uint32]
    step: Floats
    shift: Floats
    left: Floats
    sites: Floats
    moved: Singles = np.zeros(0, np.float32)


@inlined
def nth(first: int, stop: int, count: int, forward: bool) -> int:
    """Return the index that a pass over ``first:stop`` visits after ``count`` others."""
    return unsigned(first + count if forward else stop - 1 - count)


@inlined
def replace_site(chains: Messages, member: int, site: Pair, mean: float) -> None:
    """Give a member a new site, under which its skill has this mean."""
    sites = chains.sites
    assume(sites.shape[1] == 2)
    if len(chains.moved):
        chains.moved[member] += site[1] - sites[member, 1] - (site[0] - sites[member, 0]) * mean
    sites[member, 0], sites[member, 1] = site


@inlined
def leave(chains: Messages, states: States | None, front: Floats, member: int) -> None:
    """Leave the owner's message at a member as it is."""
    owner = chains.owner[member]
    for column in range(2 if states is None else size_of(states) * (size_of(states) + 1)):
        chains.left[member, column] = front[owner, column]


@inlined
def _step_forward(chains: Messages, states: States, front: Floats, member: int) -> None:
    if states.link[member] >= 0:
        predict(states, signed(states.link[member]), front, signed(chains.owner[member]))
        if len(chains.shift):
            front[chains.owner[member], 0] += chains.shift[member]


@inlined
def arrive(
    chains: Messages,
    states: States | None,
    front: Floats,
    member: int,
    forward: bool,
    site: Pair | None = None,
) -> Pair:
    """Bring the owner's message to a member, and return the cavity's mean and variance.

    With a ``site``, they are those of the cavity times that.
    """
    owner, left = chains.owner[member], chains.left
    if states is None:
        assume((front.shape[1] == 2) & (left.shape[1] == 2) & (chains.sites.shape[1] == 2))
        precision, precision_mean = front[owner, 0], front[owner, 1]
        if forward:
            if len(chains.shift):
                precision_mean += precision * chains.shift[member]
            keep = 1 / (1 + precision * chains.step[member])
            precision, precision_mean = precision * keep, precision_mean * keep
        other = left[member, 0], left[member, 1]
        if site is not None:
            other = other[0] + site[0], other[1] + site[1]
        variance = 1 / (precision + other[0])
        mean = (precision_mean + other[1]) * variance
        left[member, 0], left[member, 1] = precision, precision_mean
    else:
        if forward:
            _step_forward(chains, states, front, member)
        own, other = (front, signed(owner)), (left, signed(member))
        before, after = (own, other) if forward else (other, own)
        mean, variance = meet(states, before[0], before[1], after[0], after[1])
        leave(chains, states, front, member)
        if site is not None:
            variance /= 1 + site[0] * variance
            mean += variance * (site[1] - site[0] * mean)
    return mean, variance


@inlined
def depart(
    chains: Messages,
    states: States | None,
    front: Floats,
    member: int,
    forward: bool,
    site: Pair | None = None,
) -> None:
    """Take up the message left at a member, times its site or another, and carry it on."""
    owner, left = chains.owner[member], chains.left
    assume(chains.sites.shape[1] == 2)
    if site is None:
        precision, precision_mean = chains.sites[member, 0], chains.sites[member, 1]
    else:
        precision, precision_mean = site
    if states is None:
        assume((front.shape[1] == 2) & (left.shape[1] == 2))
        precision, precision_mean = precision + left[member, 0], precision_mean + left[member, 1]
        if not forward:
            if len(chains.shift):
                precision_mean -= precision * chains.shift[member]
            keep = 1 / (1 + precision * chains.step[member])
            precision, precision_mean = precision * keep, precision_mean * keep
        front[owner, 0], front[owner, 1] = precision, precision_mean
    else:
        size = size_of(states)
        for column in range(size + size * size):
            front[owner, column] = left[member, column]
        if forward:
            condition(size, front, signed(owner), precision, precision_mean)
        else:
            front[owner, 0] += precision_mean
            front[owner, size] += precision
            if states.link[member] >= 0:
                for i in range(size if len(chains.shift) else 0):
                    front[owner, i] -= front[owner, size + i * size] * chains.shift[member]
                retrodict(states, signed(states.link[member]), front, signed(owner))


@inlined
def prediction(states: States | None, messages: Floats, row: int) -> Pair:
    """Return the skill's mean and variance under a forward message."""
    if states is None:
        variance = 1 / messages[row, 0]
        return messages[row, 1] * variance, variance
    return messages[row, 0], messages[row, size_of(states)]


@allocation_free
def carry(
    chains: Messages, states: States | None, front: Floats, first: int, stop: int, forward: bool
) -> None:
    """Pass messages over members without changing a site."""
    for count in range(stop - first):
        member = nth(first, stop, count, forward)
        if states is None:
            arrive(chains, states, front, member, forward)
        else:
            if forward:
                _step_forward(chains, states, front, member)
            leave(chains, states, front, member)
        depart(chains, states, front, member, forward)
