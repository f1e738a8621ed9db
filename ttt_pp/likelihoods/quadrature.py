"""The mass, mean and variance of a Gaussian times any likelihood with one peak at most.

The product may be far narrower than the Gaussian, lie far out in its tail, have an edge or a kink,
or have two modes: one near the Gaussian's mean and one near the likelihood's peak. So it is climbed
from both. Where one smooth mode has all the mass, the trapezoid rule around it converges
exponentially, which halving its step confirms. Anything else is bisected adaptively, with
the modes as ends of panels, where no rule can miss them. The relative error is about 1e-8.

References
----------
Trefethen and Weideman (2014), The exponentially convergent trapezoidal rule.
Clenshaw and Curtis (1960), A method for numerical integration on an automatic computer.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.gaussian.tails import LOG_ROOT_TWO_PI
from ttt_pp.likelihoods import tape
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import SCRATCH, allocation_free, call_at, inlined, scratch, sqrt

Sums = tuple[float, float, float]
# A height this far below the top, in nats, adds nothing.
_DEPTH = 23.0
_FIRST_STEP, _MOST_HALVINGS, _MOST_NODES, _AGREEMENT = 1.1, 3, 40, 3e-5
_TOLERANCE, _MOST_PANELS, _MOST_CLIMBS = 1e-8, 4_000, 200
_LEAST_VARIANCE = 1e-18


def _clenshaw_curtis(count: int) -> tuple[Floats, Floats]:
    """Return the nodes and weights on [0, 1] that integrate every polynomial below this degree."""
    angles, orders = np.linspace(0, np.pi, count), np.arange(count)
    integrals = np.zeros(count)
    integrals[::2] = 1 / (1 - orders[::2] ** 2)
    return (1 - np.cos(angles)) / 2, np.linalg.solve(np.cos(orders[:, None] * angles), integrals)


_NODES, _WEIGHTS = _clenshaw_curtis(17)
_ERRORS = _WEIGHTS - np.insert(_clenshaw_curtis(9)[1], range(1, 9), 0.0)


class Shape(NamedTuple):
    """Where a likelihood peaks and how wide it is there, roughly, and where it is not 0."""

    peak: float
    width: float
    lower: float
    upper: float


class Integrand(NamedTuple):
    """A likelihood, to some ``power``.

    It is the ``steps`` of a tape, unless there is an ``address``. It is then the ``log Z`` that the
    kernel there gives for a ``case`` and a Gaussian of the variance ``noise``.
    """

    steps: Indices
    registers: Floats
    power: float
    address: int
    case: Floats
    noise: float


@inlined
def _log_likelihood(data: Integrand, gap: float) -> float:
    if data.address:
        return data.power * call_at(data.address, 0, data.steps, data.case, gap, data.noise)[0]
    return data.power * tape.run(data.steps, data.registers, gap)


@inlined
def _height(data: Integrand, frame: Any, u: float) -> float:
    """Return the log of the product, up to a constant, at ``u`` from the Gaussian's mean."""
    mean, variance, lower, upper = frame
    if not lower <= u <= upper:
        return -math.inf
    value = _log_likelihood(data, mean + u) - 0.5 * u * u / variance
    return value if value == value else -math.inf


@allocation_free
def _climb(data: Integrand, frame: Any, u: float, scale: float) -> Sums:
    """Return a place near a mode, the product's width there, and its height."""
    top = _height(data, frame, u)
    for _ in range(_MOST_CLIMBS):
        left, right = _height(data, frame, u - scale), _height(data, frame, u + scale)
        bend, best = 2 * top - left - right, max(left, right)
        is_near = not best > top + 0.5
        if is_near and not bend > 3:
            return u, scale / sqrt(max(bend, 0.5)), top
        # An end of the range is no sign of a narrow mode, unless the other side falls too.
        if is_near and best > top - 3 and (u - scale < frame[2] or u + scale > frame[3]):
            return u, scale, top
        start = u
        if best > top:
            u, top = (u + scale if right > left else u - scale), best
        if bend > 0 and bend < math.inf:
            vertex = start + 0.5 * scale * (right - left) / bend
            found = _height(data, frame, vertex)
            if found > top:
                u, top, is_near = vertex, found, True
        if not is_near:
            scale *= 2
        elif bend > 3:
            scale *= max(1 / sqrt(bend), 0.2)
    return u, scale, top


@allocation_free
def _trapezoid(data: Integrand, frame: Any, mode: Sums) -> Sums:
    """Return the sums of 1, z and z², in units of the mode's width, or a mass of 0.

    Each round halves the step. The error of the last is about the square of what it changed.
    """
    centre, scale, top = mode
    mass, first, second, step = 1.0, 0.0, 0.0, _FIRST_STEP
    for halvings in range(_MOST_HALVINGS + 1):
        old_mass, old_first, start = mass, first, 0.5 if halvings else 1.0
        for direction in (step, -step):
            for node in range(_MOST_NODES << halvings):
                z = (node + start) * direction
                if z * z > _MOST_NODES**2 or not frame[2] <= centre + scale * z <= frame[3]:
                    return 0.0, 0.0, 0.0
                drop = _height(data, frame, centre + scale * z) - top
                term = math.exp(drop)
                mass, first, second = mass + term, first + term * z, second + term * z * z
                if drop < -_DEPTH:
                    break
        step *= start
        if abs(mass - 2 * old_mass) + 0.2 * abs(first - 2 * old_first) < _AGREEMENT * mass * (
            halvings > 0
        ):
            return mass * step, first * step, second * step
    return 0.0, 0.0, 0.0


@allocation_free
def _bisect(data: Integrand, frame: Any, mode: Sums, other: Sums, radius: float) -> Sums:
    """Return the same sums by adaptive panels. ``ends`` is a stack, with the lowest on top."""
    centre, scale, top = mode
    ends, count = scratch(), 0
    lower, upper = max(frame[2], -radius), min(frame[3], radius)
    for place, width, _ in (mode, other):
        for offset in (-math.inf, -7.0, -3.0, 0.0, 3.0, 7.0, math.inf):
            end, at = min(max(place + offset * width, lower), upper), count
            while at and ends[at - 1] < end:
                ends[at], at = ends[at - 1], at - 1
            ends[at], count = end, count + 1
    tolerance = _TOLERANCE + 1e-14 * abs(top)
    mass, first, second, panels = 0.0, 0.0, 0.0, 0
    while count > 1:
        start, length = ends[count - 1], ends[count - 2] - ends[count - 1]
        own_mass, own_first, own_second, error, spread_error = 0.0, 0.0, 0.0, 0.0, 0.0
        for node in range(len(_NODES) if length > 0 else 0):
            u = min(start + length * _NODES[node], upper)
            z, term = (
                (u - centre) / scale,
                math.exp(_height(data, frame, u) - top) * length / scale,
            )
            error, spread_error = (
                error + _ERRORS[node] * term,
                spread_error + _ERRORS[node] * term * z * z,
            )
            term *= _WEIGHTS[node]
            own_mass, own_first, own_second = (
                own_mass + term,
                own_first + term * z,
                own_second + term * z * z,
            )
        panels += 1
        is_rough = abs(error) + abs(spread_error) > 10 * tolerance * (1 + own_mass + own_second)
        if is_rough and panels < _MOST_PANELS and count < SCRATCH and length > 1e-9 * scale:
            ends[count - 1], ends[count], count = start + length / 2, start, count + 1
        else:
            mass, first, second = mass + own_mass, first + own_first, second + own_second
            count -= 1
    return mass, first, second


@allocation_free
def integrate(data: Integrand, shape: Shape, mean: float, variance: float) -> Sums:
    """Return ``log Z``, the shift of the mean, and the new variance."""
    frame = mean, variance, shape.lower - mean, shape.upper - mean
    if not variance > _LEAST_VARIANCE:
        inside = shape.lower <= mean <= shape.upper
        return (_log_likelihood(data, mean) if inside else -math.inf), 0.0, variance
    sigma, peak = sqrt(variance), min(max(shape.peak - mean, frame[2]), frame[3])
    mode = other = _climb(data, frame, min(max(0.0, frame[2]), frame[3]), sigma)
    if 2 * shape.width < mode[1] or abs(peak - mode[0]) > 4 * max(mode[1], shape.width):
        other = _climb(data, frame, peak, min(sigma, shape.width))
    lead = mode[2] - other[2] + math.log(mode[1] / other[1])
    if not lead >= 0:
        mode, other = other, mode
    sums = 0.0, 0.0, 0.0
    if abs(lead) > _DEPTH or (abs(other[0] - mode[0]) < 3 * mode[1] < 6 * other[1]):
        sums = _trapezoid(data, frame, mode)
    if not sums[0] > 0:
        # Further out than this, even the likelihood's peak would add nothing.
        highest = _height(data, frame, peak) + 0.5 * peak * peak / variance
        radius = sigma * sqrt(2 * (max(highest - mode[2], 0.0) + 2 * _DEPTH))
        radius = max(radius, abs(mode[0]) + 7 * max(sigma, mode[1]))
        sums = _bisect(data, frame, mode, other, radius)
    (centre, scale, top), shift = mode, sums[1] / sums[0]
    log_z = top + math.log(sums[0] * scale / sigma) - LOG_ROOT_TWO_PI
    return log_z, centre + scale * shift, scale * scale * (sums[2] / sums[0] - shift * shift)
