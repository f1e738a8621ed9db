"""The log density of partial orders given the skills, as a PyTensor graph.

Teams of equal rank are a *group*, and a group's lowest performance is its *cut*. Every group but
the last has one. Given the cut ``u`` above it, a group has its own at ``l`` with the density

    −∂/∂l Π P_i = Π P_i · Σ f_i(l) / P_i,    where P_i = F_i(u) − F_i(l),

and the last group lies below ``u`` with probability ``Π F_i(u)``.

Each cut has one free variable. An event's first places its most central cut, which the skills fix
best, at ``mean performance + spread · free``. Each later one gives its group the width
``spread · ∫Φ(free)``, which keeps the cuts in order.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from ttt_pp.gaussian.densities import log_pdf
from ttt_pp.likelihoods.probit import Probit
from ttt_pp.model.arrays import Indices, owners_of, starts_of
from ttt_pp.model.likelihood import Ranks
from ttt_pp.model.namespace import special_namespace, totals
from ttt_pp.model.table import EventTable

LEAST_WIDTH = 1e-100
"""This many spreads are added to each width, so that none underflows. They hold no mass."""


def central_cuts(table: EventTable) -> Indices:
    """Return which of each event's cuts, from 0, splits its teams most evenly."""
    start, _, _, tied = table.layout.gaps
    event = owners_of(start)
    off_centre = np.abs(2 * np.arange(len(tied)) + 1 - start[event] - start[event + 1])
    central = np.lexsort((off_centre, tied, event))[start[:-1]]
    earlier = starts_of(~tied)
    return earlier[central] - earlier[start[:-1]]


def cut_log_density(table: EventTable, means: Any, noise: Any, free: Any) -> Any:
    """Return each event's log density, relative to a standard normal prior on ``free``.

    ``means`` and ``noise`` are the moments of the teams' performances. ``free`` has an entry for
    each gap that is no tie, and every event must have one. Averaged over ``free``, the density is
    the partial order's probability.
    """
    start, _, _, tied = gaps = table.layout.gaps
    xp, count, of_team = special_namespace(means), len(table), owners_of(table.event_start)
    of_cut = owners_of(start)[~tied]
    first = np.diff(of_cut, prepend=-1) > 0
    first_cut = np.searchsorted(of_cut, of_cut)
    sizes = np.diff(table.event_start)
    centre = (totals(means, of_team, count) / sizes)[of_cut]
    spread = pt.sqrt(2 * totals(noise, of_team, count) / sizes)[of_cut]

    log_below = xp.log_ndtr(free)
    width = spread * (free * pt.exp(log_below) + pt.exp(log_pdf(free)) + LEAST_WIDTH)
    width = pt.where(first, 0.0, width)
    depth = pt.cumsum(width)
    pivot = first_cut + central_cuts(table)[of_cut]
    cut = centre + spread * free[first_cut] + depth[pivot] - depth
    stretch = pt.log(spread) + pt.where(first, 0.0, log_below) - log_pdf(free)

    # The teams best first, each with its group's cut or, in the last group, the one above.
    team = gaps.teams_of(slice(None))[1]
    own = np.cumsum(np.insert(~tied, start[:-1], False))
    last = own == np.searchsorted(of_cut, of_team, "right")
    own = own - last.astype(int)
    sign = np.where(last, -1, first[own].astype(int))
    sigma, above = pt.sqrt(noise[team]), means[team] - cut[own]
    half = pt.where(sign == 0, width[own] / 2, 0.0)
    inside = Probit().log_density(Ranks(sigma, half, sign, sign == 0), above - half, xp)
    hazard = (log_pdf(above / sigma) - pt.log(sigma) - inside)[np.flatnonzero(~last)]
    lowest = _log_totals(hazard, own[~last])
    return totals(inside, of_team, count) + totals(lowest + stretch, of_cut, count)


def _log_totals(logs: Any, owners: Indices) -> Any:
    """Return ``log Σ exp`` over each owner's run, for the sorted owners 0, 1, 2, and so on."""
    sizes = np.bincount(owners)
    ends, highest = np.cumsum(sizes), disconnected_grad(logs)
    # Each pass doubles the reach of a running maximum, until a run's first entry has seen it all.
    for doubling in range(int(sizes.max() - 1).bit_length()):
        ahead = np.minimum(np.arange(len(owners)) + 2**doubling, ends[owners] - 1)
        highest = pt.maximum(highest, highest[ahead])
    highest = highest[ends - sizes]
    return highest + pt.log(totals(pt.exp(logs - highest[owners]), owners, len(sizes)))
