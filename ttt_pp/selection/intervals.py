"""Profile-likelihood intervals, and what they say about boundaries and flat directions.

The profile of a coordinate is the score maximised over the others. An interval holds the values
at which ``sqrt(2 · (peak - profile))``, the root of the deviance, is below a normal quantile [1]_.
That root is nearly linear in the coordinate, so Brent's method [2]_ finds an end in few fits.

References
----------
.. [1] Venzon and Moolgavkar (1988). A method for computing profile-likelihood-based confidence
   intervals. Applied Statistics 37(1).
.. [2] Brent (1973). Algorithms for Minimization without Derivatives, chapter 4.
"""

import math
from statistics import NormalDist

import numpy as np
from scipy import optimize

from ttt_pp.model.arrays import Flags, Floats
from ttt_pp.selection.search import Surface, climb, curvature_at
from ttt_pp.selection.space import Space

# An end is accepted once the root of the deviance is within this share of the target.
_CLOSE = 0.08
_MAX_TRIALS = 12
# Two coordinates whose correlation is above this cannot be told apart.
_INSEPARABLE = 0.99
# Within this distance of its peak, a coordinate's profile is taken to be a parabola.
_PARABOLIC = 0.3


def profile_intervals(surface: Surface, peak: Floats, level: float) -> tuple[Floats, Floats]:
    """Return each coordinate's interval, shape ``(axes, 2)``, and the coordinates' covariance.

    An end is where the score, maximised over the other coordinates, has fallen by half the
    chi-square quantile. It is infinite if that does not happen within the box. Where each point of
    a profile takes several dear fits, a narrow interval comes from the curvature alone.
    """
    curvature = curvature_at(surface, peak)
    target = NormalDist().inv_cdf((1 + level) / 2)
    covariance = np.linalg.inv(curvature)
    widths = target * np.sqrt(covariance.diagonal())
    ends = peak[:, None] + widths[:, None] * [-1, 1]
    is_inside = (ends[:, 0] > surface.lower) & (ends[:, 1] < surface.upper)
    is_dear = surface.is_random and len(peak) > 1
    for axis in np.flatnonzero(~(is_dear & is_inside & (widths < _PARABOLIC))).tolist():
        ends[axis] = [_end(surface, peak, curvature, axis, sign * target) for sign in (-1, 1)]
    return ends, covariance


def _end(surface: Surface, peak: Floats, curvature: Floats, axis: int, signed: float) -> float:
    """Return the end at which the root of the deviance is ``|signed|``, on the side of its sign."""
    sign, target = math.copysign(1, signed), abs(signed)
    covariance = np.linalg.inv(curvature)
    ridge = sign * covariance[axis] / covariance[axis, axis]
    room = abs((surface.upper if sign > 0 else surface.lower)[axis] - peak[axis])
    points, inside = {0.0: peak}, 0.0  # the profile by distance, and its last point in the interval

    def root(distance: float) -> float:
        nonlocal inside, ridge
        anchor = points[inside]
        if distance not in points:
            move = (distance - inside) * ridge
            points[distance] = _profile(surface, anchor, move, curvature, axis)
        found = math.sqrt(2 * max(surface(peak) - surface(points[distance]), 0))
        if found < target and distance > inside:
            ridge, inside = (points[distance] - anchor) / (distance - inside), distance
        return found

    def excess(distance: float) -> float:
        """Return 0 where close enough, to stop the search, and at most 2, as a fit may fail."""
        share = root(distance) / target - 1
        return 0.0 if abs(share) < _CLOSE else min(share, 2.0)

    distance = min(target * math.sqrt(covariance[axis, axis]), 2.0, room)
    while excess(distance) < 0:
        if distance == room:
            return sign * math.inf
        distance = min(distance * target / max(root(distance), target / 3), room)
    if excess(distance) > 0:
        distance = optimize.brentq(excess, inside, distance, maxiter=_MAX_TRIALS, disp=False)
    is_close = excess(distance) == 0
    if _is_held_back(surface, points[distance], axis):
        return sign * math.inf
    if is_close:
        # The secant through the nearest other point takes up the rest.
        other = min(points.keys() - {distance}, key=lambda d: abs(root(d) - target))
        slope = (root(distance) - root(other)) / (distance - other)
        distance += (target - root(distance)) / max(slope, root(distance) / distance / 2)
    return peak[axis] + sign * distance


def _is_held_back(surface: Surface, point: Floats, axis: int) -> bool:
    """Whether the profile fell only because the box stopped other coordinates from following."""
    outward = 1.0 * np.isclose(point, surface.upper) - np.isclose(point, surface.lower)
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


def boundaries(space: Space, is_open: Flags) -> list[str]:
    """Return a sentence for each parameter whose best value is at a limit, given `open_ends`."""
    found = []
    for axis, (below, above) in zip(space.axes, is_open, strict=True):
        if below and above:
            found.append(_flat(axis.name))
        elif below or above:
            found.append(
                f"The best {axis.name} is at its boundary, "
                f"{axis.value(math.inf if above else -math.inf):g}: the score does not fall that "
                "way, so its value is only where the search stopped."
            )
    return found


def _flat(name: str) -> str:
    return (
        f"The score is flat in {name}: it has no effect here, or other parameters make up for it. "
        "Its value means little, so leave it out."
    )


def cautions(space: Space, ends: Floats, covariance: Floats) -> list[str]:
    """Return a sentence for each parameter, or pair of them, that the history does not pin down."""
    found = []
    for axis, (low, high) in zip(space.axes, ends, strict=True):
        if math.isinf(low) and math.isinf(high):
            found.append(_flat(axis.name))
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
