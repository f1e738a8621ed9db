"""Forecasts from a smoother that takes in one time after another."""

import numpy as np

from ttt_pp.engines.filter.forward import Filter
from ttt_pp.model.arrays import Floats
from ttt_pp.model.problem import Problem

_TOLERANCE = 1e-6


def rolling_forecasts(
    problem: Problem, *, first_time: float, iterations: int = 1
) -> tuple[Floats, Floats]:
    """Return each skill's mean and variance given earlier times alone, NaN before ``first_time``.

    What precedes ``first_time`` is converged. Each later time is forecast, filtered, and followed
    by ``iterations`` plain backward and forward sweeps over everything up to it.
    """
    forward = Filter(problem, _TOLERANCE)
    passes = forward.passes
    first = int(forward.time.searchsorted(first_time))
    past = passes.plan.event[: forward.event_start[first]]
    forward.adopt(problem.record.select(past), problem.table.members_of(past))
    passes.cut(len(past), in_two=False)
    passes.match_steps(_TOLERANCE)
    passes.carry(inward=True)
    for time in range(first, len(forward.time)):
        forward.advance(time, time + 1)
        if iterations:
            passes.cut(int(forward.event_start[time + 1]), in_two=False)
            passes.match_steps(np.inf)
        for _ in range(iterations):
            passes.sweep(inward=False, tolerance=_TOLERANCE)
            passes.sweep(inward=True, tolerance=_TOLERANCE)
    return forward.forecasts()
