"""Forecasts from a smoother that takes in one time after another."""

import numpy as np
from numpy.typing import NDArray

from ttt_pp.engines.factorized.messages import Messages, depart
from ttt_pp.engines.factorized.passes import Passes
from ttt_pp.engines.factorized.updates import sweep
from ttt_pp.engines.factorized.vector_messages import States
from ttt_pp.engines.filter.forward import Filter
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import allocation_free, unsigned
from ttt_pp.model.problem import Problem

_TOLERANCE = 1e-6
_REACH, _LEAST_EVENTS = 32, 2_000


def rolling_forecasts(
    problem: Problem, *, first_time: float, iterations: int = 1
) -> tuple[Floats, Floats]:
    """Return each skill's mean and variance given earlier times alone, NaN before ``first_time``.

    What precedes ``first_time`` is converged. Each later time is forecast, filtered, and followed
    by ``iterations`` plain backward and forward sweeps over the events that are due a revision.
    """
    forward = Filter(problem, _TOLERANCE)
    passes = forward.passes
    first = int(forward.time.searchsorted(first_time))
    past = passes.plan.event[: forward.event_start[first]]
    forward.adopt(problem.record.select(past), problem.table.members_of(past))
    passes.cut(len(past))
    passes.match_steps(_TOLERANCE)
    passes.carry(inward=True)
    earlier = _earlier_members(passes.chains.owner)
    for time in range(first, len(forward.time)):
        forward.advance(time, time + 1)
        before, stop = forward.event_start[time : time + 2].tolist()
        start = _first_due(before, stop)
        if iterations and passes.steps is not None:
            start = int(forward.event_start[forward.event_start.searchsorted(start, "right") - 1])
            _match_steps(passes, earlier, start, stop)
        for _ in range(iterations):
            _revise(passes, earlier, start, stop)
    return forward.forecasts()


def _first_due(before: int, stop: int) -> int:
    """Return the first event to revise once their count has grown from ``before`` to ``stop``.

    When the count passes a multiple of a power of two, `_REACH` times that many are due. So an
    event is revised whenever its age has grown by about a sixteenth, at a cost of ``n log n``.
    """
    passed = 1 << ((before ^ stop).bit_length() - 1)
    return max(0, stop - max(_REACH * max(passed, stop - before), _LEAST_EVENTS))


def _match_steps(passes: Passes, earlier: Indices, start: int, stop: int) -> None:
    """Match the steps within a run of whole times. A volatility is that of a whole career."""
    assert passes.steps is not None
    if start == 0:
        passes.cut(stop)
        passes.match_steps(np.inf)
    elif not passes.steps.is_volatile:
        first, end = passes.plan.member_start[[start, stop]].tolist()
        front = passes.parts[0].front
        _set_fronts(passes.chains, passes.states, front, passes.prior, earlier, first, end, True)
        passes.steps.match_latest(slice(first, end), front)


def _revise(passes: Passes, earlier: Indices, start: int, stop: int) -> None:
    """Sweep back over the latest events, and forward again from the messages before them."""
    plan = passes.plan
    first, end = plan.member_start[[start, stop]].tolist()
    for forward in (False, True):
        arrays = passes.chains, passes.states, passes.parts[0].front
        _set_fronts(*arrays, passes.prior, earlier, first, end, forward)
        sweep(*plan.arrays, *arrays, start, stop, forward, _TOLERANCE, None)


def _earlier_members(owner: NDArray[np.uint32]) -> Indices:
    """Return the member before each that has the same owner, or -1."""
    order = np.argsort(owner, kind="stable").astype(np.int32)
    earlier, follows = np.full(len(owner), -1, np.int32), np.diff(owner[order]) == 0
    earlier[order[1:][follows]] = order[:-1][follows]
    return earlier


@allocation_free
def _set_fronts(
    chains: Messages,
    states: States | None,
    front: Floats,
    prior: Floats,
    earlier: Indices,
    first: int,
    stop: int,
    forward: bool,
) -> None:
    """Give the owners of some members the messages with which a pass over those begins."""
    for member in range(first, stop):
        if forward and 0 <= earlier[member] < first:
            depart(chains, states, front, unsigned(earlier[member]), forward)
        elif earlier[member] < first:
            for column in range(front.shape[1]):
                front[chains.owner[member], column] = forward * prior[chains.owner[member], column]
