"""Maximising a log score of a few coordinates, where each evaluation is a whole fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ttt_pp.model.arrays import Flags, Floats

_SCAN_STEP = 1.2
_DIFFERENCE = 1e-3
_LONGEST_STEP = 1.5
_MAX_ITERATIONS = 100

LEAST_CURVATURE = 0.04
"""That of a direction which is known to no better than 5 log units."""

TOLERANCE = 1e-3
"""The gain, in nats, that is not worth another step."""


@dataclass(eq=False)
class Surface:
    """A score over a box, which remembers its values and the best point that it was asked about.

    ``terms`` gives the score's summands at a point: one for each event, or only the total. Where
    the model cannot be fitted, the score is ``-inf``.
    """

    terms: Callable[[Floats], Floats]
    lower: Floats
    upper: Floats
    best: Floats = field(init=False)
    best_score: float = -np.inf
    _seen: dict[bytes, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.best = (self.lower + self.upper) / 2

    def evaluate(self, point: Floats) -> Floats:
        """Return the summands at a point."""
        terms = self.terms(point)
        score = self._seen[point.tobytes()] = float(terms.sum())
        if score > self.best_score:
            self.best, self.best_score = point.copy(), score
        return terms

    def __call__(self, point: Floats) -> float:
        if point.tobytes() not in self._seen:
            self.evaluate(point)
        return self._seen[point.tobytes()]

    def clip(self, point: Floats) -> Floats:
        """Return the nearest point of the box."""
        return np.clip(point, self.lower, self.upper)


def maximise(surface: Surface, start: Floats) -> tuple[Floats, bool]:
    """Return the highest point that a search from ``start`` finds, and whether it came to rest."""
    if not len(start):
        return start, True
    point = start
    for axis in range(len(start)):
        point = _scan(surface, point, axis)
    return climb(surface, point, _first_curvature(surface, point))


def _scan(surface: Surface, point: Floats, axis: int) -> Floats:
    """Stride along one axis while that may pay. A gradient would not see across a plateau."""
    best = point
    for sign in (-1, 1):
        trial = point
        while True:
            previous, trial = trial, trial.copy()
            trial[axis] += sign * _SCAN_STEP
            if not surface.lower[axis] <= trial[axis] <= surface.upper[axis]:
                break
            if surface(trial) > surface(best) + 0.5:
                best = trial
            elif not surface(trial) > surface(previous) - 0.5:
                break
        if best is not point:
            break
    return best


def _first_curvature(surface: Surface, point: Floats) -> Floats:
    """Return a first guess at minus the Hessian."""
    centre, size = surface.evaluate(point), len(point)
    if len(centre) > 10 * size:
        # The outer product of the events' own gradients estimates the information.
        slopes = np.array(
            [surface.evaluate(point + e) - centre for e in _DIFFERENCE * np.eye(size)]
        )
        slopes = np.nan_to_num(slopes / _DIFFERENCE, neginf=0)
        return slopes @ slopes.T + LEAST_CURVATURE * np.eye(size)
    bends = [_bend(surface, point, step) / 0.1**2 for step in 0.1 * np.eye(size)]
    return np.diag(np.maximum(np.abs(bends), LEAST_CURVATURE))


def _bend(surface: Surface, point: Floats, step: Floats) -> float:
    """Return minus the second difference along ``step``, or 0 where a fit fails."""
    bend = 2 * surface(point) - surface(point + step) - surface(point - step)
    return bend if np.isfinite(bend) else 0.0


def _gradient(surface: Surface, point: Floats, free: Flags, curvature: Floats) -> Floats:
    gradient = np.zeros(len(point))
    for axis, step in zip(
        np.flatnonzero(free), _DIFFERENCE * np.eye(len(point))[free], strict=True
    ):
        slope = (surface(point + step) - surface(point)) / _DIFFERENCE
        # A forward difference is the slope half a step on, which the curvature corrects.
        gradient[axis] = slope + curvature[axis, axis] * _DIFFERENCE / 2
    return np.where(np.isfinite(gradient), gradient, 0.0)


def _ascent(curvature: Floats, gradient: Floats, free: Flags) -> Floats:
    """Return Newton's step, damped until it is short enough to trust."""
    step, damping = np.zeros(len(gradient)), 0.0
    block = curvature[np.ix_(free, free)]
    while True:
        step[free] = np.linalg.solve(block + damping * np.eye(len(block)), gradient[free])
        if np.abs(step).max() <= _LONGEST_STEP:
            return step
        damping = 2 * damping or LEAST_CURVATURE / 10


def _updated(curvature: Floats, step: Floats, change: Floats) -> Floats:
    """Return the BFGS update, with Powell's damping to keep it positive definite."""
    expected = curvature @ step
    bend, seen = step @ expected, step @ change
    if seen < 0.2 * bend:
        share = 0.8 * bend / (bend - seen)
        change = share * change + (1 - share) * expected
    return (
        curvature - np.outer(expected, expected) / bend + np.outer(change, change) / (step @ change)
    )


def climb(
    surface: Surface,
    point: Floats,
    curvature: Floats,
    *,
    held: int | None = None,
    tolerance: float = TOLERANCE,
) -> tuple[Floats, bool]:
    """Run quasi-Newton steps, leaving the axis ``held`` alone. Also say if they came to rest."""
    free = np.arange(len(point)) != held
    if not np.isfinite(surface(point)):
        return point, False
    gradient = _gradient(surface, point, free, curvature)
    scores = [surface(point)]
    for _ in range(_MAX_ITERATIONS):
        blocked = np.where(gradient > 0, point >= surface.upper, point <= surface.lower)
        step = _ascent(curvature, gradient, free & ~blocked)
        while gradient @ step > tolerance:
            trial = surface.clip(point + step)
            if surface(trial) > surface(point):
                break
            step = step / 3
        else:
            return point, True
        scores.append(surface(trial))
        if len(scores) > 3 and scores[-1] - scores[-4] < 30 * tolerance:
            return trial, True  # it only creeps along a ridge
        slope = _gradient(surface, trial, free, curvature)
        curvature = _updated(curvature, trial - point, gradient - slope)
        point, gradient = trial, slope
    return point, False


def curvature_at(surface: Surface, point: Floats) -> Floats:
    """Return minus the Hessian, with no direction flatter than `LEAST_CURVATURE`."""
    size, length = len(point), 0.05
    steps = length * np.eye(size)
    own = [_bend(surface, point, step) for step in steps]
    bends = np.diag(own)
    for i, j in zip(*np.triu_indices(size, 1), strict=True):
        both = _bend(surface, point, steps[i] + steps[j])
        bends[i, j] = bends[j, i] = (both - own[i] - own[j]) / 2
    sizes, directions = np.linalg.eigh(bends / length**2)
    return (directions * np.maximum(sizes, LEAST_CURVATURE)) @ directions.T
