"""A group's moments by quadrature over its cuts, where few teams hold one of them in place.

The trapezoid rule runs outward from the mode until the integrand is negligible. One axis is the
better held cut, and the other is the width, on a scale that is logarithmic while it is small.

References
----------
Trefethen and Weideman (2014), The exponentially convergent trapezoidal rule.
"""

import math
from typing import NamedTuple

from ttt_pp.gaussian.tails import LOG_ROOT_TWO_PI
from ttt_pp.likelihoods.fields.groups import (
    AT_LOWER,
    AT_UPPER,
    CURVATURE,
    FAR,
    MEAN,
    PULL,
    REMAINING,
    ROOT_PRECISION,
    Group,
    log_factor,
    step_of,
)
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free, inlined, scratch, sqrt

DEEP = 16
"""With this many teams on both sides, a cut's posterior is narrow and nearly Gaussian."""

_NEGLIGIBLE = math.exp(-20)
# The most nodes to a standard deviation, on one axis alone and on each of two.
_FINEST_ALONE, _FINEST = 300.0, 16.0
# Nodes are evenly spaced for about this many, or more among unlike sigmas, and then spread out.
_EVEN = 10.0
# A gamma density with the shape 2 needs this spacing in its log for an error of 5e-5.
_LOG_SPACING = 0.7
_MASS, _UPPER, _LOWER, _UPPER_SQUARED, _LOWER_SQUARED, _PRODUCT, _REFERENCE, _PEAK = range(8)


class _Widths(NamedTuple):
    """The width is ``knee · log(1 + exp(t))``, and nodes lie ``spacing`` apart in ``t``.

    ``even`` is about how many nodes on either axis keep their spacing.
    """

    knee: float
    spacing: float
    from_upper: bool
    even: float


@allocation_free
def _add_node(
    group: Group, teams: Floats, sums: Floats, upper: float, lower: float, weight: float
) -> float:
    """Add a node to the sums of the cuts and of each team's performance, and return its mass."""
    height, hazard = log_factor(group, teams, upper, lower)
    up, down = upper - group.upper, lower - group.lower
    height += up * (group.above_mean - group.above * (group.upper + 0.5 * up))
    height += down * (group.below_mean - group.below * (group.lower + 0.5 * down))
    mass = weight * math.exp(height - sums[_REFERENCE])
    if not mass > 0:
        return 0.0
    sums[_MASS], sums[_PEAK] = sums[_MASS] + mass, max(sums[_PEAK], mass)
    sums[_UPPER], sums[_LOWER] = sums[_UPPER] + mass * up, sums[_LOWER] + mass * down
    sums[_UPPER_SQUARED] += mass * up * up
    sums[_LOWER_SQUARED] += mass * down * down
    sums[_PRODUCT] += mass * up * down
    on_cut = mass / hazard if lower > -FAR else 0.0
    for team in range(group.first, group.stop):
        mean, scale = teams[team, MEAN], teams[team, ROOT_PRECISION]
        low, high = (lower - mean) * scale, (upper - mean) * scale
        at_lower, at_upper = teams[team, AT_LOWER], teams[team, AT_UPPER]
        lowest = on_cut * at_lower * scale
        teams[team, PULL] += lowest * low + (mass - lowest) * (at_lower - at_upper)
        square = 1 + low * at_lower - high * at_upper
        teams[team, CURVATURE] += lowest * low * low + (mass - lowest) * square
    return mass


@inlined
def _node(number: int, even: float) -> tuple[float, float]:
    """Return a node's distance from the mode and its weight, in units of the spacing there."""
    growth = math.exp(number / even)
    return 0.5 * even * (growth - 1 / growth), 0.5 * (growth + 1 / growth)


@inlined
def _is_spent(mass: float, before: float, sums: Floats) -> bool:
    return mass <= before and mass < _NEGLIGIBLE * sums[_PEAK]


@allocation_free
def _add_row(
    group: Group,
    teams: Floats,
    sums: Floats,
    widths: _Widths,
    cut: float,
    width: float,
    weight: float,
) -> float:
    """Add all nodes that share one cut, outward from a likely width, and return the heaviest."""
    if not widths.spacing:
        upper, lower = (cut, -FAR) if widths.from_upper else (FAR, cut)
        return _add_node(group, teams, sums, upper, lower, weight)
    centre = width / widths.knee + math.log(-math.expm1(-width / widths.knee))
    heaviest = 0.0
    for side in range(2):
        before = heaviest
        for node in range(side, int(12 * widths.even)):
            distance, length = _node(node, widths.even)
            t = centre + (1 - 2 * side) * widths.spacing * distance
            softened = max(t, 0.0) + math.log1p(math.exp(-abs(t)))
            stretch = widths.knee * math.exp(t - softened) * widths.spacing * length
            width = widths.knee * softened
            upper, lower = (cut, cut - width) if widths.from_upper else (cut + width, cut)
            mass = _add_node(group, teams, sums, upper, lower, weight * stretch)
            heaviest = max(heaviest, mass)
            if _is_spent(mass, before, sums):
                break
            before = mass
    return heaviest


@inlined
def _add_all(group: Group, teams: Floats, sums: Floats) -> None:
    step, size = step_of(group), group.stop - group.first
    is_end = group.upper == FAR or group.lower == -FAR
    from_upper = group.lower == -FAR if is_end else group.upper_depth >= group.lower_depth
    cut, variance, other_variance, held = (
        group.upper,
        step.upper_variance,
        step.lower_variance,
        group.below,
    )
    if not from_upper:
        cut, variance, other_variance, held = group.lower, other_variance, variance, group.above
    # The least or greatest of many performances varies on this scale.
    sharp, sigma = 0.9 * group.sharpest / sqrt(1 + 2 * math.log(size)), sqrt(variance)
    finest, widest = _FINEST_ALONE if is_end else _FINEST, 1 / sqrt(group.above) * (group.first > 0)
    for team in range(group.first, group.stop):
        widest = max(widest, 1 / teams[team, ROOT_PRECISION])
    spacing = min(sigma, max(sharp, sigma / finest))
    even = max(_EVEN, 2 * min(widest / group.sharpest, finest))
    widths, width = _Widths(1.0, 0.0, from_upper, even), group.upper - group.lower
    slope = (1 - step.covariance / variance) * (1.0 if from_upper else -1.0)
    if not is_end:
        spread = sqrt(max(other_variance - step.covariance**2 / variance, 0.0))
        knee = max(min(sharp, 1 / sqrt(held)), spread / _FINEST) / _LOG_SPACING
        stretch = -knee * math.expm1(-width / knee)
        widths = _Widths(knee, min(_LOG_SPACING, spread / stretch), from_upper, even)
    # Three Gauss–Hermite nodes are enough for a cut that is nearly Gaussian by itself.
    is_gaussian = min(size, max(group.upper_depth, group.lower_depth)) >= DEEP and not is_end
    for side in range(2):
        before = sums[_PEAK]
        for node in range(side, 2 if is_gaussian else int(12 * even)):
            move, weight = _node(node, even)
            move, weight = spacing * move, spacing * weight
            if is_gaussian:
                move = node * sqrt(3 * variance)
                weight = sigma * math.exp(LOG_ROOT_TWO_PI + 1.5 * node) * (4 - 3 * node) / 6
            move *= 1 - 2 * side
            wider = slope * move
            likely = width + wider if wider > 0 else width * width / (width - wider)
            mass = _add_row(group, teams, sums, widths, cut + move, likely, weight)
            if _is_spent(mass, before, sums):
                break
            before = mass


@inlined
def _finish_teams(group: Group, teams: Floats, share: float) -> None:
    """Turn the teams' sums into moments, whose pulls balance those on the cuts.

    The cuts' are the more accurate, since a team's pull may come from a few nodes alone.
    """
    excess, size = group.upper_pull + group.lower_pull, 1e-300
    for team in range(group.first, group.stop):
        shift = teams[team, PULL] * share
        teams[team, REMAINING] = teams[team, CURVATURE] * share - shift * shift
        teams[team, PULL] = shift * teams[team, ROOT_PRECISION]
        excess, size = excess + teams[team, PULL], size + _stake(teams, team)
    for team in range(group.first, group.stop):
        teams[team, PULL] -= excess * _stake(teams, team) / size


@inlined
def _stake(teams: Floats, team: int) -> float:
    return abs(teams[team, PULL]) + abs(1 - teams[team, REMAINING]) * teams[team, ROOT_PRECISION]


@allocation_free
def integrate(group: Group, teams: Floats) -> bool:
    """Replace a site at its mode by the one that matches moments, and give the teams theirs.

    Return False, and leave the site as it is, if rounding has spoiled the sums.
    """
    sums = scratch()
    for place in range(_PEAK + 1):
        sums[place] = 0.0
    sums[_REFERENCE] = log_factor(group, teams, group.upper, group.lower)[0]
    for team in range(group.first, group.stop):
        teams[team, PULL] = teams[team, CURVATURE] = 0.0
    _add_all(group, teams, sums)
    share, is_first, is_last = 1 / sums[_MASS], group.upper == FAR, group.lower == -FAR
    up, down = sums[_UPPER] * share, sums[_LOWER] * share
    upper = 1.0 if is_first else sums[_UPPER_SQUARED] * share - up * up
    lower = 1.0 if is_last else sums[_LOWER_SQUARED] * share - down * down
    covariance = max(sums[_PRODUCT] * share - up * down, 0.0)
    determinant = upper * lower - covariance * covariance
    # No cut is held more firmly than by all the teams, were they as sharp as the sharpest.
    most = 4 * (group.stop - group.first) / group.sharpest**2
    if not (determinant > 0 and upper > 0) or not (
        lower - covariance < (group.above + most) * determinant
        and upper - covariance < (group.below + most) * determinant
    ):
        return False
    # The site is the tilted distribution over the messages. No part of it may be negative.
    group.coupling = covariance / determinant
    group.upper_precision = max((lower - covariance) / determinant - group.above, 0.0)
    least = 0.0 if is_last else 1e-6 / lower
    group.lower_precision = max((upper - covariance) / determinant - group.below, least)
    height = sums[_REFERENCE] + math.log(sums[_MASS])
    height -= up * (group.above_mean - group.above * (group.upper + 0.5 * up))
    height -= down * (group.below_mean - group.below * (group.lower + 0.5 * down))
    group.upper, group.lower = group.upper + up, group.lower + down
    group.upper_pull = group.above * group.upper - group.above_mean
    group.lower_pull = group.below * group.lower - group.below_mean
    upper, lower = group.above + group.upper_precision, group.below + group.lower_precision
    height += 0.5 * math.log(upper * lower + group.coupling * (upper + lower))
    group.height = height - (1 if is_first else 2) * LOG_ROOT_TWO_PI
    _finish_teams(group, teams, share)
    return True
