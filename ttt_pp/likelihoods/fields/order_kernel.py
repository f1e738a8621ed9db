"""The log density of one partial order with its gradient, for NUTS's cached kernel.

It restates the graph of `order_density`, and tests hold the two equal. It shares no code with EP.
"""

import math

import numpy as np

from ttt_pp.gaussian.densities import scalar_log_cdf, scalar_log_pdf
from ttt_pp.likelihoods.fields.order_density import LEAST_WIDTH
from ttt_pp.likelihoods.probit import compiled_log_density
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import compiled


@compiled
def add_partial_order(
    tied: Indices,
    sigma: Floats,
    central: int,
    expected: Floats,
    free: Floats,
    by_expected: Floats,
    by_free: Floats,
) -> float:
    """Return an event's log density, and add its derivatives to ``by_expected`` and ``by_free``.

    ``tied`` and ``expected`` are of its gaps, ``sigma`` is of its teams, best first, and ``free``
    is of its cuts, of which there must be one at least.
    """
    teams, cuts = len(sigma), len(free)
    means, by_mean, hazard, slope = np.zeros((4, teams))
    depth, width, widening, by_cut, by_width = np.zeros((5, cuts))
    centre, variance = 0.0, sigma[0] ** 2
    for i in range(1, teams):
        means[i] = means[i - 1] - expected[i - 1]
        centre += means[i]
        variance += sigma[i] ** 2
    spread = math.sqrt(2 * variance / teams)

    total = cuts * math.log(spread) - scalar_log_pdf(free[0])
    for k in range(1, cuts):
        log_below, log_density = scalar_log_cdf(free[k]), scalar_log_pdf(free[k])
        below = math.exp(log_below)
        width[k] = spread * (free[k] * below + math.exp(log_density) + LEAST_WIDTH)
        depth[k], widening[k] = depth[k - 1] + width[k], spread * below
        total += log_below - log_density
        by_free[k] += math.exp(log_density - log_below) + free[k]
    top = centre / teams + spread * free[0] + depth[central]

    first = 0
    for k in range(cuts):
        end = first + 1
        while tied[end - 1]:
            end += 1
        cut, highest, mass = top - depth[k], -np.inf, 0.0
        for i in range(first, end):
            above, half = (means[i] - cut) / sigma[i], width[k] / (2 * sigma[i])
            inside, slope[i] = compiled_log_density(k > 0, above - half, half)
            hazard[i] = scalar_log_pdf(above) - math.log(sigma[i]) - inside
            highest = max(highest, hazard[i])
            total += inside
            # For now this holds the derivative of ``inside`` by the width: f(u) / P.
            by_mean[i] = math.exp(scalar_log_pdf(above - 2 * half) - inside) if k else 0.0
        for i in range(first, end):
            mass += math.exp(hazard[i] - highest)
        total += highest + math.log(mass)
        for i in range(first, end):
            lowest = math.exp(hazard[i] - highest) / mass
            by_width[k] += (1 - lowest) * by_mean[i] / sigma[i]
            by_mean[i] = ((1 - lowest) * slope[i] - lowest * (means[i] - cut) / sigma[i]) / sigma[i]
            by_cut[k] -= by_mean[i]
        first = end
    for i in range(first, teams):
        inside, pull = compiled_log_density(False, (top - depth[-1] - means[i]) / sigma[i], 0.0)
        total += inside
        by_mean[i] = -pull / sigma[i]
        by_cut[-1] -= by_mean[i]

    by_top, later = 0.0, 0.0
    for k in range(cuts):
        by_top += by_cut[k]
    by_free[0] += free[0] + spread * by_top
    for k in range(cuts - 1, 0, -1):
        later += by_cut[k]
        by_free[k] += widening[k] * (by_width[k] - later + (k <= central) * by_top)
    later = 0.0
    for i in range(teams - 1, 0, -1):
        later += by_mean[i] + by_top / teams
        by_expected[i - 1] -= later
    return total
