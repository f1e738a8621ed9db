"""Maximising a log score of a few coordinates, where each evaluation is a whole fit.

A coarse scan of each axis finds the right region, and SciPy's SLSQP [1]_, a quasi-Newton method
that keeps to bounds, climbs from there. It starts from an estimate of the Hessian, which saves
the fits that it would spend on learning one. Where each fit gives its gradient, short climbs take
the place of the scan.

References
----------
.. [1] Kraft (1988). A software package for sequential quadratic programming. DFVLR-FB 88-28.
.. [2] Berndt, Hall, Hall and Hausman (1974). Estimation and inference in nonlinear structural
   models. Annals of Economic and Social Measurement 3(4).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import optimize

from ttt_pp.model.arrays import Flags, Floats

_SCAN_STEP = 1.2
_DIFFERENCE = 1e-3
# With gradients: the step that gives the curvature, and how far one climb trusts that.
_BEND_STEP, _TRUSTED, _MOST_CLIMBS = 0.03, 1.8, 20
# Along an axis that bends less than this, the score may be level, and its gradient no guide.
_SOFT = 5.0
_LEVEL = 0.05

LEAST_CURVATURE = 0.04
"""A floor on curvatures, so that they can be inverted: a standard deviation of 5 is 1 / 5**2."""

TOLERANCE = 1e-3
"""The gain, in nats, that is not worth another step."""


@dataclass(eq=False)
class Surface:
    """A score over a box, which remembers its values and the best point that it was asked about.

    ``terms`` gives the score's summands at a point: one for each event, or only the total. Where
    the model cannot be fitted, the score is ``-inf``. ``gradient`` gives the slopes at a point that
    has a score, or None. ``is_random`` marks a score that is estimated by probes, and dear.
    """

    terms: Callable[[Floats], Floats]
    lower: Floats
    upper: Floats
    gradient: Callable[[Floats], Floats | None] = lambda point: None
    is_random: bool = False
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


class Peak(NamedTuple):
    """Where a search ended, whether it converged, and about minus the Hessian near there."""

    point: Floats
    settled: bool
    curvature: Floats


def maximise(surface: Surface, start: Floats) -> Peak:
    """Return the highest point that a search from ``start`` finds."""
    if not len(start):
        return Peak(start, True, np.zeros((0, 0)))
    if np.isfinite(surface(start)) and surface.gradient(start) is not None:
        return _follow_gradients(surface, start)
    point = start
    for axis in range(len(start)):
        point = _scan(surface, point, axis)
    curvature = _first_curvature(surface, point)
    return Peak(*climb(surface, point, curvature), curvature)


def _follow_gradients(surface: Surface, point: Floats) -> Peak:
    """Climb within a short reach, and again from there until a climb ends inside its reach."""
    scanned = np.zeros(len(point), bool)
    for _ in range(_MOST_CLIMBS):
        start, curvature = point, curvature_at(surface, point)
        point, settled = climb(surface, start, curvature, reach=_TRUSTED)
        if np.abs(point - start).max() > 0.99 * _TRUSTED:
            continue
        top = point
        for axis in np.flatnonzero((curvature.diagonal() < _SOFT) & ~scanned).tolist():
            point, scanned[axis] = _scan(surface, point, axis), True
        if point is top:
            return Peak(point, settled, curvature)
    return Peak(point, False, curvature)


def open_ends(surface: Surface, peak: Peak) -> Flags:
    """Return for each axis whether the score does not fall toward its lower and its upper limit."""
    point = peak.point
    found = np.column_stack([point < surface.lower + 0.01, point > surface.upper - 0.01])
    for axis in np.flatnonzero(peak.curvature.diagonal() < _SOFT):
        for side, step in enumerate((-2 * _SCAN_STEP, 2 * _SCAN_STEP)):
            trial = surface.clip(point + step * (np.arange(len(point)) == axis))
            found[axis, side] |= surface(trial) > surface(point) - _LEVEL
    return found


def _scan(surface: Surface, point: Floats, axis: int) -> Floats:
    """Step along one axis until the score falls, to cross plateaus on which a gradient is 0."""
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
        # The outer product of the events' own gradients estimates the information [2].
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


def climb(
    surface: Surface,
    point: Floats,
    curvature: Floats,
    *,
    held: int | None = None,
    tolerance: float = TOLERANCE,
    reach: float = np.inf,
) -> tuple[Floats, bool]:
    """Return the local maximum that SLSQP reaches from ``point``, and whether it converged.

    ``curvature`` is a guess at minus the Hessian, and the coordinate ``held`` does not move. No
    other moves by more than ``reach``.
    """
    free = np.arange(len(point)) != held
    if not (np.isfinite(surface(point)) and free.any()):
        return point, not free.any()
    axes = np.eye(len(point))[free]

    def gradient(at: Floats) -> Floats:
        if np.isfinite(surface(at)) and (known := surface.gradient(at)) is not None:
            return known[free]
        rises = np.array([surface(at + step) - surface(at) for step in _DIFFERENCE * axes])
        # A forward difference is the slope half a step on, which the curvature corrects.
        slopes = rises / _DIFFERENCE + curvature.diagonal()[free] * _DIFFERENCE / 2
        return np.where(np.isfinite(slopes), slopes, 0.0)

    # SLSQP's first Hessian is the identity, so it searches over z, at point + basis @ z, where
    # that is our guess. In z the box is a linear constraint.
    root = np.linalg.inv(np.linalg.cholesky(axes @ curvature @ axes.T))
    basis = (root @ axes).T
    box = optimize.LinearConstraint(
        root.T, *((end - point)[free].clip(-reach, reach) for end in (surface.lower, surface.upper))
    )

    def moved(z: Floats) -> Floats:
        return surface.clip(point + basis @ z)

    result = optimize.minimize(
        lambda z: surface(point) - surface(moved(z)),
        np.zeros(len(axes)),
        jac=lambda z: -root @ gradient(moved(z)),
        method="SLSQP",
        constraints=box,
        options={"ftol": max(tolerance, _LEVEL / 2 * surface.is_random)},
    )
    return max(point, moved(result.x), key=surface), result.success


def curvature_at(surface: Surface, point: Floats) -> Floats:
    """Return minus the Hessian, with no direction flatter than `LEAST_CURVATURE`."""
    if (bends := _bends_of_gradients(surface, point)) is None:
        size, length = len(point), 0.05
        steps = length * np.eye(size)
        own = [_bend(surface, point, step) for step in steps]
        bends = np.diag(own)
        for i, j in zip(*np.triu_indices(size, 1), strict=True):
            both = _bend(surface, point, steps[i] + steps[j])
            bends[i, j] = bends[j, i] = (both - own[i] - own[j]) / 2
        bends /= length**2
    sizes, directions = np.linalg.eigh(bends)
    return (directions * np.maximum(np.abs(sizes), LEAST_CURVATURE)) @ directions.T


def _bends_of_gradients(surface: Surface, point: Floats) -> Floats | None:
    slopes = []
    for at in [point, *(point + _BEND_STEP * np.eye(len(point)))]:
        if not np.isfinite(surface(at)) or (found := surface.gradient(at)) is None:
            return None
        slopes.append(found)
    bends = (slopes[0] - np.array(slopes[1:])) / _BEND_STEP
    return (bends + bends.T) / 2
