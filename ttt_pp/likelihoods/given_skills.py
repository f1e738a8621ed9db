"""The log likelihood of two teams' outcome given the gap in skills, for NUTS.

Scores observe the gap in performances, which must be integrated out. Here that is done by a fixed
number of Gauss–Legendre panels, which PyTensor can differentiate. They crowd around the Gaussian,
around the likelihood's peak, and around the product of the two. No code is shared with EP.
"""

import math
from typing import Any

import numpy as np

from ttt_pp.gaussian.densities import log_pdf
from ttt_pp.likelihoods.events import PairEvents
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import compiled
from ttt_pp.model.likelihood import RankLikelihood
from ttt_pp.model.namespace import special_namespace

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_AROUND_BELL = np.array([-8.0, -4.5, -2.0, 0.0, 2.0, 4.5, 8.0])
_OUTWARD = np.array([1.5, 3.0, 5.0, 9.0, 25.0, 100.0, 600.0])
_AROUND_PEAK = np.concatenate([-_OUTWARD, [0.0], _OUTWARD])
_ENDS = np.eye(len(_AROUND_PEAK) + 2 * len(_AROUND_BELL))
_NODES_OF_ENDS = np.kron(_ENDS[:, :-1], 1 - _NODES) / 2 + np.kron(_ENDS[:, 1:], 1 + _NODES) / 2
_WEIGHTS_OF_PANELS = np.kron(_ENDS[1:, 1:], _WEIGHTS / 2)
# A table's knots are at centre + width · sinh(u), for evenly spaced u.
_SPACING, _KNOTS, _STENCIL = 0.04, 601, 6
_BATCH = 16


def log_likelihood(events: PairEvents, lead: Any) -> Any:
    """Return each event's log likelihood at a gap in skills, which broadcasts against them."""
    xp = special_namespace(lead, *events[1:], *events.likelihood.parameters().values())
    if isinstance(events.likelihood, RankLikelihood):
        return events.likelihood.log_density(events.outcome, lead, xp)
    # From here on, the last axis holds nodes, in standard deviations of the performances' noise.
    peak, width = (xp.asarray(value)[..., None] for value in events.peak())
    events, lead = events.map(lambda value: value[..., None]), lead[..., None]
    sigma = xp.maximum(events.sigma, 1e-9)
    lower, upper = ((limit - lead) / sigma for limit in events.limits())
    peak, width = (peak - lead) / sigma, width / sigma
    share = 1 / (1 + width**2)
    ends = [xp.clip(peak, lower, upper) + width * _AROUND_PEAK]
    for centre, spread in ((0.0, 1.0), (share * peak, width * xp.sqrt(share))):
        # Against a limit, the mass lies the closer to it the further off the centre is.
        nearest = xp.clip(centre, lower, upper)
        ends.append(nearest + spread / (1 + xp.abs(nearest - centre) / (2 * spread)) * _AROUND_BELL)
    ends = xp.clip(xp.sort(xp.constant(xp.concatenate(ends, axis=-1)), axis=-1), lower, upper)
    z, weights = ends @ _NODES_OF_ENDS, (ends[..., 1:] - ends[..., :-1]) @ _WEIGHTS_OF_PANELS
    heights = log_pdf(z) + events.likelihood.log_density(events.outcome, lead + sigma * z, xp)
    heights = xp.where(heights > -1e300, heights, -1e300)
    top = xp.constant(heights.max(axis=-1, keepdims=True))
    return top[..., 0] + xp.log((weights * xp.exp(heights - top)).sum(axis=-1))


def tabulate(events: PairEvents) -> tuple[Floats, Any]:
    """Return a table for each distinct event, as `interpolate` reads it, and each event's number.

    A row is a centre, a width, a ceiling, and at each knot the log of the log likelihood's distance
    below the ceiling. That is smooth even where the log likelihood plunges.
    """
    arrays = [value for value in events[1:] if np.ndim(value)]
    _, examples, number = np.unique(
        np.column_stack(arrays), axis=0, return_index=True, return_inverse=True
    )
    tables = np.empty((len(examples), 3 + _KNOTS))
    knots = np.sinh(_SPACING * (np.arange(_KNOTS) - _KNOTS // 2))
    for first in range(0, len(examples), _BATCH):
        rows = examples[first : first + _BATCH, None]
        some, table = (
            events.map(lambda value, rows=rows: value[rows]),
            tables[first : first + _BATCH],
        )
        peak, width = some.peak()
        table[:, :1], table[:, 1:2] = np.clip(peak, *some.limits()), np.hypot(width, some.sigma)
        with np.errstate(all="ignore"):
            values = np.fmax(log_likelihood(some, table[:, :1] + table[:, 1:2] * knots), -1e100)
        table[:, 2] = values.max(axis=1) + 1
        table[:, 3:] = np.log(table[:, 2:3] - values)
    return tables, number.ravel()


@compiled
def interpolate(table: Floats, lead: float) -> tuple[float, float]:
    """Return the log likelihood and its derivative, by the polynomial through the nearest knots."""
    z = (lead - table[0]) / table[1]
    place = math.asinh(z) / _SPACING + _KNOTS // 2
    if not _STENCIL <= place < _KNOTS - _STENCIL:
        # Some 60,000 widths out, the table's last value holds.
        value = table[2] - math.exp(table[3 + _STENCIL if z < 0 else 3 + _KNOTS - _STENCIL])
        return value, 0.0
    first, value, slope = int(place) - _STENCIL // 2 + 1, 0.0, 0.0
    for i in range(first, first + _STENCIL):
        term, derivative = table[3 + i], 0.0
        for j in range(first, first + _STENCIL):
            if j != i:
                term, derivative = (
                    term * (place - j) / (i - j),
                    (derivative * (place - j) + term) / (i - j),
                )
        value, slope = value + term, slope + derivative
    distance = math.exp(value)
    return table[2] - distance, -distance * slope / (_SPACING * table[1] * math.sqrt(1 + z * z))
