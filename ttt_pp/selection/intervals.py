"""Profile-likelihood intervals, and what they say about boundaries and flat directions."""

import math
from statistics import NormalDist

import numpy as np

from ttt_pp.model.arrays import Floats
from ttt_pp.selection.search import Surface, climb, curvature_at
from ttt_pp.selection.space import Space

# An end is accepted once its signed root of the deviance is within this share of the target.
_CLOSE = 0.08
_MAX_TRIALS = 12
_INSEPARABLE = 0.99


def profile_intervals(surface: Surface, peak: Floats, level: float) -> tuple[Floats, Floats]:
    """Return each coordinate's interval, shape ``(axes, 2)``, and the coordinates' covariance.

    An end is where the score, maximised over the other coordinates, has fallen by half the
    chi-square quantile. It is infinite if that does not happen within the box.
    """
    curvature = curvature_at(surface, peak)
    target = NormalDist().inv_cdf((1 + level) / 2)
    ends = [
        [_end(surface, peak, curvature, axis, sign * target) for sign in (-1, 1)]
        for axis in range(len(peak))
    ]
    return np.array(ends), np.linalg.inv(curvature)


def _end(surface: Surface, peak: Floats, curvature: Floats, axis: int, signed: float) -> float:
    """Solve ``sqrt(2 · fall) = |signed|`` for the distance, in which it is nearly linear."""
    sign, target = math.copysign(1, signed), abs(signed)
    covariance = np.linalg.inv(curvature)
    ridge = sign * covariance[axis] / covariance[axis, axis]
    room = abs((surface.upper if sign > 0 else surface.lower)[axis] - peak[axis])
    distance = min(target * math.sqrt(covariance[axis, axis]), 2.0)
    inside, inside_root, outside, outside_root = 0.0, 0.0, math.inf, math.inf
    anchor = peak
    for _ in range(_MAX_TRIALS):
        distance = min(distance, room)
        point = _profile(surface, anchor, (distance - inside) * ridge, curvature, axis)
        root = math.sqrt(2 * max(surface(peak) - surface(point), 0))
        if abs(root - target) < _CLOSE * target:
            if _is_held_back(surface, point, axis):
                return sign * math.inf
            return peak[axis] + sign * distance * target / root
        if root > target:
            outside, outside_root = distance, root
        elif distance == room:
            return sign * math.inf
        else:
            if distance > inside:
                ridge = (point - anchor) / (distance - inside)
            anchor, inside, inside_root = point, distance, root
        if math.isinf(outside):
            distance *= min(target / max(root, 1e-9), 3.0)
        else:
            share = (target - inside_root) / (outside_root - inside_root)
            distance = inside + (outside - inside) * min(max(share, 0.25), 0.9)
    is_open = math.isinf(outside) or _is_held_back(surface, point, axis)
    return peak[axis] + sign * (math.inf if is_open else distance)


def _is_held_back(surface: Surface, point: Floats, axis: int) -> bool:
    """Whether the profile fell only because the box stopped other coordinates from following."""
    outward = 1.0 * (point >= surface.upper) - (point <= surface.lower)
    outward[axis] = 0
    return bool(outward.any()) and surface(point + 0.02 * outward) > surface(point) + 0.02


def _profile(
    surface: Surface, anchor: Floats, move: Floats, curvature: Floats, axis: int
) -> Floats:
    """Return the best point whose coordinate ``axis`` is that of ``anchor + move``."""
    guess = surface.clip(anchor + move)
    if surface(guess) < surface(anchor) - 5:
        # The ridge may have turned, so moving this coordinate alone can be the better start.
        alone = np.where(np.arange(len(guess)) == axis, guess, anchor)
        guess = max(guess, alone, key=surface)
    return climb(surface, guess, curvature, held=axis, tolerance=0.03)[0]


def cautions(space: Space, ends: Floats, covariance: Floats) -> list[str]:
    """Return a sentence for each parameter, or pair of them, that the history does not pin down."""
    found = []
    for axis, (low, high) in zip(space.axes, ends, strict=True):
        if math.isinf(low) and math.isinf(high):
            found.append(
                f"The score is flat in {axis.name}: it has no effect here, or other parameters "
                "make up for it. Its value means little, so leave it out."
            )
        elif math.isinf(low) or math.isinf(high):
            limit = axis.value(low if math.isinf(low) else high)
            found.append(
                f"The interval of {axis.name} reaches its boundary, {limit:g}: this history "
                f"limits it only from {'above' if math.isinf(low) else 'below'}."
            )
    sigma = np.sqrt(np.diag(covariance))
    tied = np.triu(np.abs(covariance / np.outer(sigma, sigma)) > _INSEPARABLE, 1)
    found.extend(
        f"{space.axes[i].name} and {space.axes[j].name} trade against each other along a flat "
        "direction. Hold one of them fixed."
        for i, j in np.argwhere(tied)
    )
    return found
