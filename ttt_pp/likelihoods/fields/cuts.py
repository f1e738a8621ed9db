"""The probability of a partial order of independent teams, by drawing its cuts from the top down.

Each cut is drawn given the one above, from about where EP puts it, and weighed by its exact
density. So the estimate has no bias, whatever EP's error.
"""

from typing import Any

import numpy as np
from scipy.special import log_expit, log_ndtr, logsumexp

from ttt_pp.gaussian.densities import log_pdf
from ttt_pp.gaussian.tails import draw_between, log_mass_between
from ttt_pp.likelihoods.fields.partial_orders import EVIDENCE, ROUGH, PartialOrders
from ttt_pp.model.arrays import Floats, starts_of

_BATCH_VALUES = 2**18
# A logistic of this scale has about 1.2 times the sigma of the Gaussian that it stands for.
_LOGISTIC_SCALE = 0.65


def log_probabilities(mean: Floats, variance: Floats, ranks: Any, uniform: Floats) -> Floats:
    """Return the log of an unbiased estimate for each row of performances.

    Parameters
    ----------
    mean, variance : ndarray, broadcasting to shape (rows, teams)
    ranks : array, shape (teams,)
    uniform : ndarray, shape (rows, distinct ranks - 1)
        Random or quasi-random numbers between 0 and 1.
    """
    mean, variance, follows = _best_first(mean, variance, ranks, len(uniform))
    if follows[1:].all():
        return np.zeros(len(uniform))
    found = []
    for rows in _batches(mean):
        groups = _settled(mean[rows], variance[rows], follows, 0.05, ROUGH)[0]
        found.append(_weigh(groups, mean[rows], np.sqrt(variance[rows]), uniform[rows]))
    return np.concatenate(found)


def approximate_log_probabilities(mean: Floats, variance: Floats, ranks: Any) -> Floats:
    """Return EP's own estimate for each row, which is within about 0.02 nats."""
    mean, variance, follows = _best_first(mean, variance, ranks, len(mean))
    parts = (_settled(mean[r], variance[r], follows, 1e-2, EVIDENCE)[1] for r in _batches(mean))
    return np.concatenate(list(parts))


def _best_first(mean: Floats, variance: Floats, ranks: Any, rows: int) -> tuple[Any, Any, Any]:
    order = np.argsort(ranks, kind="stable")
    # Teams without noise make a wall, which a minute variance stands for.
    variance = np.maximum(variance, 1e-12 * (np.max(variance) or 1.0))
    shape = rows, len(order)
    mean, variance = (
        np.broadcast_to((values + np.zeros(len(order)))[..., order], shape)
        for values in (mean, variance)
    )
    return mean, variance, np.append(False, np.diff(np.asarray(ranks)[order]) == 0)


def _batches(values: Floats) -> list[slice]:
    step = max(1, _BATCH_VALUES // values.shape[1])
    return [slice(first, first + step) for first in range(0, len(values), step)]


def _settled(
    mean: Floats, variance: Floats, follows: Any, accuracy: float, wanted: int
) -> tuple[Any, Floats]:
    """Return the groups of each row, or of one row that stands for all, and EP's log Z."""
    if wanted == ROUGH and not (mean.strides[0] or variance.strides[0]):
        mean, variance, accuracy, wanted = mean[:1], variance[:1], 1e-3, EVIDENCE
    orders = PartialOrders(starts_of(np.full(len(mean), len(follows))), np.tile(follows, len(mean)))
    log_z = orders.settle(mean.ravel(), variance.ravel(), accuracy, wanted)
    return orders.groups.reshape(len(mean), -1).view(np.recarray), log_z


def _weigh(groups: Any, mean: Floats, sigma: Floats, uniform: Floats) -> Floats:
    upper, total = np.full(len(mean), np.inf), np.zeros(len(mean))
    for number in range(groups.shape[1]):
        group = groups[:, number]
        teams = slice(group.first[0], group.stop[0])
        centre, scale = mean[:, teams], sigma[:, teams]
        high = (upper[:, None] - centre) / scale
        if number == uniform.shape[1]:
            return total + log_ndtr(high).sum(axis=1)
        # EP's Gaussian for the lower cut, given the upper one.
        precision = group.below + group.lower_precision
        pull = group.below_mean - group.below * group.lower + group.lower_pull
        if centre.shape[1] == 1:
            # Without the site on the gap, and cut off instead, it is exact but for the message.
            middle, spread = group.lower + (pull + group.upper_pull) / precision, precision**-0.5
            top = (upper - middle) / spread
            z, log_kept = draw_between(np.full(len(top), -np.inf), top, uniform[:, number])
            upper = middle + spread * z
            own = log_pdf((upper - centre[:, 0]) / scale[:, 0]) - np.log(scale[:, 0] / spread)
            total += own - log_pdf(z) + log_kept
            continue
        if number:
            pull, precision = (
                pull + group.coupling * (upper - group.upper),
                precision + group.coupling,
            )
        middle, spread = group.lower + pull / precision, _LOGISTIC_SCALE * precision**-0.5
        log_kept = log_expit((upper - middle) / spread)
        log_below = log_kept + np.log(uniform[:, number])
        log_above = np.log(-np.expm1(log_below))
        upper = np.minimum(middle + spread * (log_below - log_above), upper)
        low = (upper[:, None] - centre) / scale
        masses = log_mass_between(low, high)
        total += masses.sum(axis=1) + logsumexp(log_pdf(low) - np.log(scale) - masses, axis=1)
        total -= log_below + log_above - np.log(spread) - log_kept
    raise ValueError("uniform must have one column fewer than there are distinct ranks.")
