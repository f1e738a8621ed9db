"""The log density of a field's outcome given the skills, as a PyTensor graph.

The gaps between adjacent teams are Gaussian with a tridiagonal covariance, since neighbouring gaps
share a team. Scores observe the gaps. Ranks confine them, so each is a smooth function of a free
variable that keeps it in range. Equal ranks in an exact field are left to `order_density`.
"""

from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt

from ttt_pp.gaussian.densities import log_pdf
from ttt_pp.gaussian.recursion import recur
from ttt_pp.model.arrays import owners_of
from ttt_pp.model.namespace import namespace, root, special_namespace
from ttt_pp.model.table import EventTable


class FieldGaps(NamedTuple):
    """What the density of adjacent teams' gaps needs besides the skills. Shapes ``(gaps,)``.

    Attributes
    ----------
    scored, tied
    bound
        The draw margin, or the observed score margin in skill units.
    spread
        The standard deviation of the gap given the skills.
    carry, precision
        A gap's surprise is its residual plus ``carry`` times the surprise of the gap before it.
        Surprises are independent, with this precision.
    constant
        The terms of the log density that depend on neither skills nor free variables.
    """

    scored: Any
    tied: Any
    bound: Any
    spread: Any
    carry: Any
    precision: Any
    constant: Any


def gaps_of(
    table: EventTable, result: Any, noise: Any, margin_share: Any, score_variance: Any, scale: Any
) -> FieldGaps:
    """Factor the gaps' covariance, given `Problem.team_variances` and ``score_scale``."""
    start, better, worse, tied = table.layout.gaps
    follows = np.ones(len(tied))
    follows[start[:-1]] = 0.0
    before = np.maximum(np.arange(len(tied)) - 1, 0)
    xp = namespace(result, noise, margin_share, score_variance, scale)
    variance = noise[better] + noise[worse] + score_variance[better]
    shared = noise[better] * follows

    # The leading minors of a tridiagonal matrix follow a linear recursion, and a pivot is the
    # ratio of two. Dividing by a typical pivot keeps them in range in an event of many teams.
    # Without noise on the margins, pivots tend to the worse team's variance.
    typical = noise[worse] + 1.25 * score_variance[better]
    typical = xp.where(typical > 0, typical, variance)
    diagonal, coupling = variance / typical, shared**2 / (typical * typical[before])
    move = xp.stack([diagonal * follows, -coupling, follows, 0 * follows], axis=1)
    first = xp.stack([diagonal * (1 - follows), 1 - follows], axis=1)
    minors = recur(move.reshape((len(tied), 2, 2)), first)
    pivot = typical * minors[:, 0] / minors[:, 1]

    scored, spread = table.scored[owners_of(start)], xp.sqrt(variance)
    margin = root(margin_share[better] + margin_share[worse])
    bound = xp.where(scored, (result[better] - result[worse]) / scale, margin)
    slope = xp.where(scored, 1 / scale, xp.where(tied, 2 * margin, spread))
    constant = xp.log(slope) - xp.log(pivot) / 2 + log_pdf(0.0)
    return FieldGaps(scored, tied, bound, spread, shared / pivot[before], 1 / pivot, constant)


def gap_log_density(gaps: FieldGaps, expected: Any, free: Any) -> Any:
    """Return each gap's log density given the gaps before it, shape ``(gaps,)``.

    A win's gap is ``bound + spread · ∫Φ(free)`` and a tie's is ``bound · (2Φ(free) − 1)``. Under
    both maps a density that is flat at the edge of its range gets a Gaussian tail. The result is
    relative to a standard normal prior on ``free``, whose average is the event's probability.
    """
    win, tie, log_below = (
        ~(gaps.scored | gaps.tied),
        gaps.tied,
        special_namespace(expected).log_ndtr(pt.as_tensor(free)),
    )
    below = pt.exp(log_below)
    excess = gaps.spread * (free * below + pt.exp(log_pdf(free)))
    gap = gaps.bound * pt.where(tie, 2 * below - 1, 1.0) + pt.where(win, excess, 0.0)
    surprise = recur(gaps.carry[:, None, None], (gap - expected)[:, None])[:, 0]
    stretch = pt.where(win, log_below - log_pdf(free), 0.0)
    return gaps.constant + stretch - 0.5 * gaps.precision * surprise**2
