"""The share of pairs that ratings put in the right order, which Elo-MMR is judged by [1]_.

References
----------
.. [1] Ebtekar and Liu (2021). Elo-MMR: a rating system for massive multiplayer competitions.
   The Web Conference 2021.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from ttt_pp.model.arrays import Floats, Indices, owners_of, starts_of
from ttt_pp.model.compiled import compiled
from ttt_pp.model.errors import InvalidParameter

MIN_EARLIER_EVENTS = 5
"""The earlier events that an entrant needs, to count in Elo-MMR's measure."""


def pairs_right(
    event_start: ArrayLike, ranks: ArrayLike, means: ArrayLike, counted: ArrayLike
) -> tuple[Floats, Indices]:
    """Return each event's share of rightly ordered pairs, in O(n log n).

    A pair is right if its ranks are equal, or if the better ranked has the strictly higher mean.
    `mean_share` averages the result over events.

    Parameters
    ----------
    event_start : array, shape (events + 1,)
        Each event's run of entrants, who may be in any order within it.
    ranks, means : array, shape (entrants,)
        The result, where lower is better, and the rating before it, where higher is.
    counted : array of bool, shape (entrants,)
        Only pairs of these entrants count.

    Returns
    -------
    share, entrants : ndarray, shape (events,)
        The share, and how many entrants counted. With fewer than two, they are NaN and 0.
    """
    starts, chosen = np.asarray(event_start), np.asarray(counted, bool)
    if not np.shape(ranks) == np.shape(means) == chosen.shape == (starts[-1],):
        raise InvalidParameter(
            f"ranks, means and counted have the shapes {np.shape(ranks)}, {np.shape(means)} and "
            f"{chosen.shape}, but each must have one value for each of {starts[-1]:,} entrants."
        )
    rank, mean = (np.asarray(values, float)[chosen] for values in (ranks, means))
    if np.isnan(rank).any() or np.isnan(mean).any():
        raise InvalidParameter("A counted entrant's rank or mean is NaN. Leave it out of counted.")
    event = owners_of(starts)[chosen]
    entrants = np.bincount(event, minlength=len(starts) - 1)
    level = np.unique(mean, return_inverse=True)[1]
    order = np.lexsort((-level, -rank, event))
    right = _count_right(starts_of(entrants), rank[order], level[order] + 1)
    entrants[entrants < 2] = 0
    return right / np.where(entrants, entrants * (entrants - 1) / 2, np.nan), entrants


def mean_share(share: ArrayLike, entrants: ArrayLike) -> float:
    """Return the mean of events' shares, weighted by their entrants, or NaN if there are none."""
    weights = np.asarray(entrants)
    return (
        float(np.nansum(np.asarray(share, float) * weights) / weights.sum())
        if weights.any()
        else math.nan
    )


@compiled
def _count_right(start: Indices, rank: Floats, level: Indices) -> Floats:
    """Count each event's right pairs, given its entrants worst first, and equals by falling level.

    Each entrant is right against the earlier ones of its own rank, and against those of a lower
    level, which a Fenwick tree counts. Levels start at 1.
    """
    right, tree = np.zeros(len(start) - 1), np.zeros(len(level) + 1, np.int32)
    for event in range(len(right)):
        first_equal = start[event]
        for entrant in range(start[event], start[event + 1]):
            if rank[entrant] != rank[first_equal]:
                first_equal = entrant
            right[event] += entrant - first_equal
            node = level[entrant] - 1
            while node > 0:
                right[event] += tree[node]
                node -= node & -node
            node = level[entrant]
            while node < len(tree):
                tree[node] += 1
                node += node & -node
        for entrant in range(start[event], start[event + 1]):
            node = level[entrant]
            while node < len(tree) and tree[node]:
                tree[node] = 0
                node += node & -node
    return right
