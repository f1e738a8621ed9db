"""The generative rule of ranks and scores."""

import numpy as np

from ttt_pp.model.arrays import Flags, Floats, owners_of
from ttt_pp.model.chains import running_totals
from ttt_pp.model.table import EventTable


def draw_results(
    table: EventTable,
    exact: Flags,
    rng: np.random.Generator,
    means: Floats,
    noise: Floats,
    margin_share: Floats,
    score_variance: Floats,
    score_scale: Floats,
) -> Floats:
    """Draw each team's rank or score. ``exact`` flags events, and other arrays are of teams.

    Performances are sorted, and an adjacent gap within its margin is a tie. A score margin is the
    gap plus noise; an event's lowest score is 0. An exact field keeps its groups of equal ranks,
    and fills them in order of performance.
    """
    performance = means + np.sqrt(noise) * rng.standard_normal(len(means))
    event, first = owners_of(table.event_start), table.event_start[:-1]
    order = np.lexsort((-performance, event))
    follower = np.delete(np.arange(len(order)), first)
    better, worse = order[follower - 1], order[follower]
    gap = performance[better] - performance[worse]
    margin = gap + np.sqrt(score_variance[better]) * rng.standard_normal(len(gap))
    beaten = gap >= np.sqrt(margin_share[better] + margin_share[worse])
    beaten = np.where(exact[event[follower]], ~table.layout.gaps.tied, beaten)
    steps = np.zeros(len(order))
    steps[follower] = np.where(table.scored[event[follower]], -margin * score_scale[better], beaten)
    totals, result = running_totals(steps, table.event_start), np.empty(len(order))
    result[order] = totals - np.minimum.reduceat(totals, first)[event]
    return result
