"""A Gaussian site for one step that is a mixture of Gaussians, and one competitor's volatility.

A step's cavity is what all else says of it: ``exp(precision_mean · step − precision · step² / 2)``.
In this form a step with no results on one side, whose cavity is flat, needs no special case.

Where a step may or may not be a shock, matching its variance takes a nearly flat site with a strong
pull, or one of negative precision. Neighbouring steps then push each other ever further. So the
mean is always matched, but the site's variance levels off at three times that of a centred site
with the same effect on the mean. The chains stay proper, and every engine can take them.
"""

import math
from typing import NamedTuple

from ttt_pp.engines.factorized.messages import Messages
from ttt_pp.engines.factorized.vector_messages import States, condition, predict
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import allocation_free, inlined, signed, sqrt

_MOST_WIDENING = 2.0
LOG_Z, SHOCK, CHANGE = range(3)
"""The columns of `StepArrays.found`."""


class StepArrays(NamedTuple):
    """The step to each skill. Arrays have a row for each skill, unless they say otherwise.

    Attributes
    ----------
    weights, variances : ndarray, shape (skills, components)
    is_shock : ndarray, shape (components,)
    nominal, widest : ndarray
        The mixture's variance, which is 0 where there is no step, and its largest component's.
    mean, variance : ndarray
        The site.
    found : ndarray, shape (skills, 3)
        What the step adds to the log evidence, its probability of a shock, and its mean.
    member : ndarray
        The skill's first, in the order of a sweep.
    other_noise : ndarray
        The variance that a drift's other states add to the skill.
    log_odds : ndarray, shape (competitors, components)
        Where a competitor has one component for all its steps, each one's log probability so far.
        Otherwise it is empty.
    bank : ndarray, shape (competitors · components, width)
        And a forward message under each, as a mean and a covariance.
    """

    weights: Floats
    variances: Floats
    is_shock: Floats
    nominal: Floats
    widest: Floats
    mean: Floats
    variance: Floats
    found: Floats
    member: Indices
    other_noise: Floats
    log_odds: Floats
    bank: Floats


@inlined
def log_overlap(mean: float, variance: float, precision: float, precision_mean: float) -> float:
    """Return the log of the mean of ``exp(precision_mean · x − precision · x² / 2)``."""
    growth = 1 + precision * variance
    square = precision_mean * (precision_mean * variance + 2 * mean) - precision * mean * mean
    return 0.5 * (square / growth - math.log(abs(growth)))


@inlined
def set_site(
    steps: StepArrays,
    members: Messages,
    states: States | None,
    k: int,
    mean: float,
    variance: float,
) -> None:
    """Put a site in place, for the skills' chains and the members' alike."""
    steps.mean[k], steps.variance[k], members.shift[steps.member[k]] = mean, variance, mean
    if states is None:
        members.step[steps.member[k]] = variance
    else:
        states.noise[k, 0, 0] = steps.other_noise[k] + variance


@allocation_free
def matched(
    steps: StepArrays, k: int, precision: float, precision_mean: float, damping: float
) -> tuple[float, float, float]:
    """Return a step's next site under a cavity, and how far a whole update would move the step."""
    precision, half_square = max(precision, 0.0), 0.5 * precision_mean * precision_mean
    top = half_square * steps.widest[k] / (1 + precision * steps.widest[k])
    total, first, second, shocks = 0.0, 0.0, 0.0, 0.0
    for m in range(len(steps.is_shock)):
        shrink = 1 / (1 + precision * steps.variances[k, m])
        spread = steps.variances[k, m] * shrink
        weight = steps.weights[k, m] * sqrt(shrink) * math.exp(half_square * spread - top)
        total, shocks = total + weight, shocks + weight * steps.is_shock[m]
        first, second = first + weight * spread, second + weight * spread * spread
    first, second = first / total, second / total
    mean = precision_mean * first
    variance = first + 2 * half_square * max(second - first * first, 0.0)

    # With the mean 0 and the variance `plain`, a site would match the step's mean alone.
    plain = first / max(1 - precision * first, 1e-300)
    reached, most = max(1 - precision * variance, 0.0) * plain, _MOST_WIDENING
    if 2 * (variance - reached) <= most * reached:
        new_variance = variance / (1 - precision * variance)
    else:
        new_variance = plain * (1 + most - 0.25 * most * most * reached / (variance - reached))
    new_mean = mean + new_variance * (precision * mean - precision_mean)

    old_mean, old_variance = steps.mean[k], steps.variance[k]
    old_shrink = 1 / (1 + precision * old_variance)
    before, after = old_variance * old_shrink, new_variance / (1 + precision * new_variance)
    moved = abs(mean - (old_mean + old_variance * precision_mean) * old_shrink)
    moved = max(moved, abs(after - before) / (2 * sqrt(max(after, before)) + 1e-300))
    if damping < 1:
        # Damping is linear in the sites' natural parameters.
        kept = (1 - damping) * new_variance
        kept /= kept + damping * old_variance + 1e-300
        new_mean += kept * (old_mean - new_mean)
        new_variance += kept * (old_variance - new_variance)
    own = log_overlap(new_mean, new_variance, precision, precision_mean)
    steps.found[k, LOG_Z] = top + math.log(total) - own
    steps.found[k, SHOCK], steps.found[k, CHANGE] = shocks / total, mean
    return new_mean, new_variance, moved


@allocation_free
def weigh_volatilities(
    steps: StepArrays,
    states: States | None,
    who: int,
    k: int,
    first_variance: float,
    precision: float,
    precision_mean: float,
) -> None:
    """Filter one skill and its site under each volatility. A first skill gives its variance."""
    count, bank, size = len(steps.is_shock), steps.bank, 1
    if states is not None:
        size = states.move.shape[1]
    for m in range(count):
        row = signed(who * count + m)
        if states is not None:
            predict(states, k, bank, row)
            bank[row, size] += steps.variances[k, m] - steps.variance[k]
        elif first_variance > 0:
            bank[row, 0], bank[row, 1] = 0.0, first_variance
        else:
            bank[row, 1] += steps.variances[k, m]
        if first_variance > 0:
            steps.log_odds[who, m] = math.log(steps.weights[k, m])
        steps.log_odds[who, m] += log_overlap(
            bank[row, 0], bank[row, size], precision, precision_mean
        )
        condition(signed(size), bank, row, precision, precision_mean)


@allocation_free
def log_total(steps: StepArrays, who: int) -> float:
    """Return the log probability of a competitor's sites so far, over all volatilities."""
    top, total = -math.inf, 0.0
    for m in range(len(steps.is_shock)):
        top = max(top, steps.log_odds[who, m])
    for m in range(len(steps.is_shock)):
        total += math.exp(steps.log_odds[who, m] - top)
    return top + math.log(total)


@inlined
def expected_variance(steps: StepArrays, who: int, k: int, total: float) -> float:
    """Return a step's variance, given its competitor's `log_total`."""
    variance = 0.0
    for m in range(len(steps.is_shock)):
        variance += math.exp(steps.log_odds[who, m] - total) * steps.variances[k, m]
    return variance
