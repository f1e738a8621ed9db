"""One group of equally ranked teams, as a factor on two *cuts*, and its Gaussian site.

A group's lower cut ``l`` is its lowest performance, and its upper cut ``u`` is the lower cut of
the group above. With ``P = F(u) − F(l)`` for each team, the factor is ``ΠP · Σ f(l) / P``: all lie
between the cuts, and one lies on the lower. The first group has its upper cut at `FAR`. The last
has its lower cut at ``−FAR``, and the factor ``ΠP``.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.gaussian.tails import LOG_ROOT_TWO_PI, tail
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free, inlined

FAR = 1e30
MEAN, VARIANCE, PULL, CURVATURE, REMAINING, ROOT_PRECISION, AT_LOWER = range(7)
"""The columns of an array of teams: each performance's cavity, its moments, and scratch."""
AT_UPPER = REMAINING
LOCATION, BLUR = ROOT_PRECISION, AT_LOWER
"""Where `stand_in` leaves its results."""

GROUP = np.dtype(
    [
        # Its run of the event's teams, and how many teams lie beyond each cut on its thinner side.
        *((name, np.int32) for name in ("first", "stop", "upper_depth", "lower_depth")),
        # The site is a quadratic about these cuts, with this value and these slopes.
        *((name, np.float64) for name in ("upper", "lower", "height", "upper_pull", "lower_pull")),
        # It has a precision on each cut, and one on the width between them.
        *((name, np.float64) for name in ("upper_precision", "lower_precision", "coupling")),
        # The messages on the two cuts from the groups beyond them: precision and precision-mean.
        *((name, np.float64) for name in ("above", "above_mean", "below", "below_mean")),
        # The least sigma of its teams; Σ f(l) / P; and in the first group of an event that did
        # not settle, EP's last move in units of the least sigma.
        *((name, np.float64) for name in ("sharpest", "hazard", "moved")),
    ]
)
Group = Any
"""One record of the type `GROUP`."""

_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_TINY = 1e-200


class Step(NamedTuple):
    """The cuts' posterior: its means less the site's cuts, and its covariance."""

    upper: float
    lower: float
    upper_variance: float
    lower_variance: float
    covariance: float


@inlined
def step_of(group: Group) -> Step:
    """Multiply a group's site by the messages from above and below."""
    on_upper = group.above_mean - group.above * group.upper + group.upper_pull
    on_lower = group.below_mean - group.below * group.lower + group.lower_pull
    upper, lower = group.above + group.upper_precision, group.below + group.lower_precision
    coupling = group.coupling
    scale = 1 / (upper * lower + coupling * (upper + lower))
    shared = coupling * (on_upper + on_lower)
    return Step(
        (on_upper * lower + shared) * scale,
        (on_lower * upper + shared) * scale,
        (lower + coupling) * scale,
        (upper + coupling) * scale,
        coupling * scale,
    )


@inlined
def between(lower: float, upper: float, width: float) -> tuple[float, float, float, float]:
    """For a standard normal within two bounds: its densities at both, and its mass before the cut.

    The mass is the third result times ``exp`` of the fourth, so that many multiply without logs.
    """
    centre, half = 0.5 * (lower + upper), 0.5 * width
    if half * (2 + abs(centre)) < 0.1:
        # The Hermite series of the mass, and its derivatives by the centre and the half-width.
        c, h = centre * centre, half * half
        two, four = (c - 1) * (1 / 6), (c * (c - 6) + 3) * (1 / 120)
        six = (c * (c * (c - 15) + 45) - 15) * (1 / 5040)
        mass = 1 + h * (two + h * (four + h * six))
        by_half = h * (2 * two + h * (4 * four + h * 6 * six))
        by_centre = h * (1 / 3 + h * ((c - 3) * (1 / 30) + h * (c * (c - 10) + 15) * (1 / 840)))
        scale = 1 / (width * mass)
        even, odd = (mass + by_half) * scale, centre * half * (mass - by_centre) * scale
        return even + odd, even - odd, width * mass * (1 / _ROOT_TWO_PI), -0.5 * c
    near, far = (lower, upper) if centre > 0 else (-upper, -lower)
    hazard = tail(-near)[0]
    ratio = math.exp(-width * abs(centre)) if far < 1e20 else 0.0
    share = 1 - ratio * hazard / tail(-far)[0] if ratio * hazard > 1e-17 else 1.0
    if near > -1:
        mass, exponent = share / (hazard * _ROOT_TWO_PI), -0.5 * near * near
    else:
        mass, exponent = share / (1 + hazard / tail(near)[0]) if near > -8 else share, 0.0
    density = hazard / share
    if centre > 0:
        return density, density * ratio, mass, exponent
    return density * ratio, density, mass, exponent


@allocation_free
def log_factor(group: Group, teams: Floats, upper: float, lower: float) -> tuple[float, float]:
    """Return the log of the factor and its sum of hazards, and leave each team's two densities."""
    total, product, hazard = 0.0, 1.0, 0.0
    for team in range(group.first, group.stop):
        mean, scale = teams[team, MEAN], teams[team, ROOT_PRECISION]
        found = between((lower - mean) * scale, (upper - mean) * scale, (upper - lower) * scale)
        teams[team, AT_LOWER], teams[team, AT_UPPER] = found[0], found[1]
        hazard, product, total = hazard + found[0] * scale, product * found[2], total + found[3]
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product if lower == -FAR else product * hazard), hazard


@inlined
def _truncated(
    lower: float, upper: float, at_lower: float, at_upper: float
) -> tuple[float, float, float, float]:
    """Return a cut standard normal's mean and variance, and that mean's slopes by both bounds."""
    mean = at_lower - at_upper
    by_lower, by_upper = max(at_lower * (mean - lower), 0.0), max(at_upper * (upper - mean), 0.0)
    return mean, max(1 - by_lower - by_upper, 0.0), by_lower, by_upper


@allocation_free
def expand(group: Group, teams: Floats) -> None:
    """Make the site Laplace's, at its present cuts and in the log of the width between them.

    Of the factor's sum of hazards, times the width, it takes the slope and an estimate of the
    curvature. Both vanish for a narrow group.
    """
    upper, lower = group.upper, group.lower
    hazard = upward = upper_precision = lower_precision = coupling = spread = sharp_spread = 0.0
    for team in range(group.first, group.stop):
        scale = teams[team, ROOT_PRECISION]
        low, high = (lower - teams[team, MEAN]) * scale, (upper - teams[team, MEAN]) * scale
        at_lower, at_upper, _, _ = between(low, high, (upper - lower) * scale)
        teams[team, AT_LOWER], teams[team, AT_UPPER] = at_lower, at_upper
        _, variance, by_lower, by_upper = _truncated(low, high, at_lower, at_upper)
        precision = scale * scale
        hazard, upward = hazard + at_lower * scale, upward + at_upper * scale
        upper_precision += by_upper * precision
        lower_precision += by_lower * precision
        coupling += at_lower * at_upper * precision
        spread += at_lower * scale * variance
        sharp_spread += at_lower * scale * variance * precision
    group.hazard, group.upper_pull, group.lower_pull = hazard, upward, -hazard
    group.upper_precision, group.lower_precision = upper_precision, lower_precision
    group.coupling = coupling
    if hazard > _TINY:
        narrowness = 1 / (upper - lower) if upper < FAR else 0.0
        widening = narrowness - coupling / hazard
        group.upper_pull += widening
        group.lower_pull += lower_precision / hazard - widening
        group.lower_precision += sharp_spread / hazard
        group.coupling += spread / hazard * narrowness * narrowness
    elif lower > -FAR:
        # The lower cut is so far below every team that the hazards underflow. Draw it halfway up.
        lowest = upper
        for team in range(group.first, group.stop):
            lowest = min(lowest, teams[team, MEAN])
        group.hazard, group.lower_precision = 0.0, 1 / group.sharpest**2
        group.lower_pull = 0.5 * (lowest - lower) * group.lower_precision


@allocation_free
def seek_mode(group: Group, teams: Floats, accuracy: float, gain: float) -> None:
    """Take Newton steps, until the next is under ``accuracy`` times the width and the least sigma.

    It must also be under ``gain`` times the first step.
    """
    damping, last_upper, last_lower = 1.0, 0.0, 0.0
    for turn in range(100):
        step, width = step_of(group), group.upper - group.lower
        up, down = step.upper, step.lower
        size = max(max(abs(up), abs(down)) / group.sharpest, abs(up - down) / width)
        if not turn:
            accuracy = min(accuracy, max(gain * (size + 1e-300), 1e-12))
        elif not size > accuracy:
            break
        turned_back = (turn > 3 or gain < 1) and up * last_upper + down * last_lower < 0
        damping = 0.5 * damping if turned_back else min(1.5 * damping, 1.0)
        last_upper, last_lower, up, down = up, down, damping * up, damping * down
        if group.upper < FAR and group.lower > -FAR and up < down:
            # A narrow group's width is inversely as the force on it, and so stays positive.
            narrower = max(width * width / (width + down - up), 1e-13 * abs(group.upper))
            upper, lower = group.above + group.upper_precision, group.below + group.lower_precision
            up += (narrower - (width + up - down)) * lower / (upper + lower)
            group.upper += up
            group.lower = group.upper - narrower
        else:
            group.upper += up
            group.lower += down
        expand(group, teams)


@allocation_free
def set_laplace_height(group: Group, teams: Floats) -> None:
    """Give an expanded site its value, with Stirling's series for the gamma-shaped width."""
    group.height = log_factor(group, teams, group.upper, group.lower)[0]
    if group.upper < FAR and group.lower > -FAR:
        size = group.stop - group.first
        group.height += 1 / (12 * size) - 1 / (360 * size**3)
    elif group.lower == -FAR:
        group.height -= LOG_ROOT_TWO_PI


@allocation_free
def set_laplace_moments(group: Group, teams: Floats) -> None:
    """Give the teams of an expanded site their moments, to first order in the cuts."""
    step, on_cut = step_of(group), 1 / group.hazard if group.hazard > _TINY else 0.0
    for team in range(group.first, group.stop):
        mean, scale = teams[team, MEAN], teams[team, ROOT_PRECISION]
        low, high = (group.lower - mean) * scale, (group.upper - mean) * scale
        shift, variance, by_lower, by_upper = _truncated(
            low, high, teams[team, AT_LOWER], teams[team, AT_UPPER]
        )
        moved = by_upper * step.upper + by_lower * (step.lower - on_cut)
        carried = by_upper * (by_upper * step.upper_variance + 2 * by_lower * step.covariance)
        carried += by_lower * by_lower * step.lower_variance
        teams[team, PULL] = (shift + moved * scale) * scale
        teams[team, REMAINING] = variance + carried * scale * scale
