"""Observations of two teams without a closed form in `tilting`, and their moments.

A *case* is one row of numbers: an outcome, how to integrate it, and the constants of its tape.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ttt_pp.likelihoods import logistic, normal, probit, tape
from ttt_pp.likelihoods.events import PairEvents
from ttt_pp.likelihoods.quadrature import Integrand, Shape, Sums, integrate
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import address_of, allocation_free, inlined, scratch, sqrt
from ttt_pp.model.likelihood import ScoreLikelihood

_RULE, _SIDE, _POWER, _SIGN, _SIGMA, _MARGIN, _PEAK, _WIDTH, _LOWER, _UPPER = range(10)
_FIRST_STEP, _STOP_STEP, _CONSTANT_COUNT, _SCALE, LEAST_PRECISION, _CONSTANTS = range(10, 16)
# The rules: one integral; one inside another, for a power on scores; and two quicker ones.
_SINGLE, _NESTED, _LOGISTIC, _SCORE_AND_RANK = range(4)
# A change of the variance by less than this share is the quadrature's own error.
_RESOLUTION = 1e-7
Assessed = tuple[float, float, float, float]


@cache
def kernel_address() -> int:
    """Return where `call_at` finds the kernel that assesses a case, compiling it if need be."""
    return address_of(_assess, 0, np.zeros((1, 4), np.int32), np.zeros(1), 0.0, 0.0)


def tabulate(groups: Sequence[tuple[PairEvents, Any, Any]]) -> tuple[Indices, Floats, Floats]:
    """Return the tapes, the cases, and the noise that each case's gap must be given.

    A group is some events, their importance, and -1 where the gap is the second team's lead.
    """
    tapes, blocks, noises = [np.zeros((0, 4), np.int32)], [], [np.zeros(0)]
    for events, power, side in groups:
        likelihood, outcome, once = events.likelihood, events.outcome, power == 1
        rule: Any = _SINGLE
        noise: Any = 0.0
        if isinstance(likelihood, ScoreLikelihood):
            alone = _SCORE_AND_RANK if likelihood.is_gaussian else _SINGLE
            rule, noise = np.where(once, alone, _NESTED), once * events.sigma**2
        elif type(likelihood) is logistic.Logistic:
            rule = np.where(once, _LOGISTIC, _SINGLE)
        steps, constants = tape.record(likelihood, outcome)
        start, sign = sum(map(len, tapes)), 0.0 if events.sign is None else events.sign
        columns = [rule, side, power, sign, events.sigma, events.margin, *events.peak()]
        columns += [*events.limits(), start, start + len(steps), len(constants), events.scale]
        tapes.append(steps)
        blocks.append([*columns, -np.inf, *constants])
        noises.append(np.broadcast_to(noise, len(events.sigma)))
    cases = np.zeros((sum(map(len, noises)), max(map(len, blocks), default=0)))
    first = 0
    for columns, noise in zip(blocks, noises[1:], strict=True):
        for place, column in enumerate(columns):
            cases[first : first + len(noise), place] = column
        first += len(noise)
    return np.concatenate(tapes), cases, np.concatenate(noises)


@inlined
def _by_quadrature(
    address: int, tapes: Indices, case: Floats, mean: float, variance: float
) -> Sums:
    steps = tapes[int(case[_FIRST_STEP]) : int(case[_STOP_STEP])]
    count, power = int(case[_CONSTANT_COUNT]), case[_POWER] if address else 1.0
    registers = scratch()[: 1 + count + len(steps)]
    for place in range(count):
        registers[1 + place] = case[_CONSTANTS + place]
    shape = Shape(case[_PEAK], case[_WIDTH], case[_LOWER], case[_UPPER])
    inner, noise = address if case[_RULE] == _NESTED else 0, case[_SIGMA] ** 2
    if inner:
        peak, width = min(max(shape.peak, shape.lower), shape.upper), sqrt(shape.width**2 + noise)
        shape = Shape(peak, width / sqrt(max(power, 1.0)), -math.inf, math.inf)
    data = Integrand(tapes if inner else steps, registers, power, inner, case, noise)
    return integrate(data, shape, mean, variance)


@inlined
def _score_and_rank(case: Floats, mean: float, variance: float) -> Sums:
    """Observe a Gaussian score, and then the ranks, both in closed form."""
    total, side = variance + case[_WIDTH] ** 2, case[_SIGN] if case[_SIGN] else 1.0
    log_z = normal.log_z(mean, total, case[_PEAK]) - math.log(case[_SCALE])
    shift, variance = variance * (case[_PEAK] - mean) / total, variance * case[_WIDTH] ** 2 / total
    lead, margin = side * (mean + shift), case[_MARGIN]
    if case[_SIGN]:
        gradient, _, remaining = probit.tilt_win(lead, variance, margin)
    else:
        gradient, _, remaining = probit.tilt_tie(lead, variance, margin)
    log_z += probit.log_z(not case[_SIGN], lead, variance, margin)
    return log_z, shift + side * variance * gradient, variance * remaining


@allocation_free
def _assess(address: int, tapes: Indices, case: Floats, mean: float, variance: float) -> Assessed:
    """Return ``log Z`` and the moments, with the site's precision no less than the case allows.

    ``address`` is this kernel's own, or 0 where it calls itself for the inner of two integrals.
    """
    mean, variance = case[_SIDE] * mean if address else mean, max(variance, 1e-30)
    log_z = shift = tilted = 0.0
    if case[_RULE] == _LOGISTIC:
        mass, shift, tilted = logistic.integrate(
            case[_SIGN], case[_SIGMA], case[_MARGIN], mean, variance
        )
        log_z = math.log(mass)
    elif case[_RULE] == _SCORE_AND_RANK:
        log_z, shift, tilted = _score_and_rank(case, mean, variance)
    if not tilted > 0:
        log_z, shift, tilted = _by_quadrature(address, tapes, case, mean, variance)
    gradient, remaining = case[_SIDE] * shift / variance, tilted / variance
    if remaining < 1 + _RESOLUTION or case[LEAST_PRECISION] == 0:
        # A site that pulls needs some precision, or its location would be infinitely far.
        lost = max(1 - remaining, min(1e-8 * shift * shift / variance, 1e-6), 1e-30)
        return log_z, gradient, lost / variance, remaining if lost > 1e-5 else 1 - lost
    if remaining * (1 + case[LEAST_PRECISION] * variance) > 1:
        remaining = 1 / (1 + case[LEAST_PRECISION] * variance)
        return log_z, gradient, case[LEAST_PRECISION] * remaining, remaining
    return log_z, gradient, (1 - remaining) / variance, remaining
