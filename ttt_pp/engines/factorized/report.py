"""What a pass records of each event from its cavities, and the terms of the evidence."""

import math
from typing import NamedTuple

import numpy as np

from ttt_pp.engines.factorized.messages import Messages, Pair, arrive, prediction
from ttt_pp.engines.factorized.vector_messages import States
from ttt_pp.likelihoods.tilting import Observed, assess, site
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import inlined, usually

SUBTOTALS = 64
"""One running total of the evidence would gather more rounding."""


class Report(NamedTuple):
    """Arrays that a pass fills, in sweep order.

    Attributes
    ----------
    loo : ndarray, shape (events,)
        The log probability of the outcome under the cavities.
    evidence : ndarray, shape (SUBTOTALS,)
        Totals of the events' terms of the log evidence.
    gap_sites : ndarray, shape (gaps, 2)
        The location and variance of the site on each gap.
    blur : ndarray, shape (teams,)
        As in `Sites`, or empty if there is no partial order.
    """

    loo: Floats
    evidence: Floats
    gap_sites: Floats
    blur: Floats


NO_REPORT = Report(np.zeros(0), np.zeros(0), np.zeros((0, 2)), np.zeros(0))
"""Like None, it makes a pass update the sites. It is a little slower, but compiles nothing new."""


@inlined
def ratio_of(message: Pair, upper: Pair, lower: Pair) -> Pair:
    """Return the ratio of a site's integrals against two Gaussians (mean, variance).

    It is the root of the first result times the exponential of the second.
    """
    precision, precision_mean = message
    upper_keeps, lower_gain = 1 / (1 + precision * upper[1]), 1 + precision * lower[1]
    upper_pull = precision_mean - precision * upper[0]
    lower_pull = precision_mean - precision * lower[0]
    return lower_gain * upper_keeps, 0.5 * (
        (upper[0] - lower[0]) * (upper_pull + lower_pull)
        + upper_pull * upper_pull * upper[1] * upper_keeps
        - lower_pull * lower_pull * lower[1] / lower_gain
    )


@inlined
def times(total: Pair, ratio: Pair) -> Pair:
    """Multiply two results of `ratio_of`, and take a logarithm only before the range runs out."""
    gain, exponent = total[0] * ratio[0], total[1] + ratio[1]
    return (gain, exponent) if usually(1e-100 < gain < 1e100) else (1.0, log_of((gain, exponent)))


@inlined
def log_of(ratio: Pair) -> float:
    """Return the logarithm of a result of `ratio_of`."""
    return 0.5 * math.log(ratio[0]) + ratio[1]


@inlined
def arrive_and_account(
    chains: Messages, states: States | None, front: Floats, member: int, forward: bool
) -> tuple[float, float, Pair]:
    """Like `arrive`, and also return the member's factor of the evidence.

    The evidence is the integral of the prior times all sites, each site scaled to give its event's
    probability under its cavity. That integral is a product over the forward messages.
    """
    predicted = (0.0, 0.0) if forward else prediction(states, chains.left, member)
    cavity = arrive(chains, states, front, member, forward)
    if forward:
        predicted = prediction(states, chains.left, member)
    own = chains.sites[member, 0], chains.sites[member, 1]
    return cavity[0], cavity[1], ratio_of(own, predicted, cavity)


@inlined
def report_gap(observed: Observed, gap: int, mean: float, variance: float, report: Report) -> float:
    """Record the site on a gap, and return the log probability of what was observed."""
    log_z, moments = assess(observed, gap, mean, variance)
    report.gap_sites[gap, 0], report.gap_sites[gap, 1] = site(observed, gap, mean, moments)
    return log_z
