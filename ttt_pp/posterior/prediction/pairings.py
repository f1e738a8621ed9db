"""Which match to play next: a cheap estimate of every candidate's gain, then the exact one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ttt_pp.engines.beliefs.base import Beliefs
from ttt_pp.engines.beliefs.points import Points
from ttt_pp.likelihoods.fields.information import information_gain, quality
from ttt_pp.likelihoods.fields.places import Places
from ttt_pp.likelihoods.pairs import Lead
from ttt_pp.model.arrays import Indices, owners_of, starts_of
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import Member, as_teams
from ttt_pp.posterior.labels import team_index
from ttt_pp.posterior.prediction.lineup import (
    distinct,
    effects_and_betas,
    margin_factors,
    performances_of_each,
    points_of,
)

if TYPE_CHECKING:
    import pandas as pd

_ALL_PAIRS = 1_000
_NEIGHBOURS = 32
_CORRELATED = 300


def among(
    beliefs: Beliefs, members: Sequence[Member], time: float, shortlist: int, fixed: bool
) -> list[Any]:
    """Return the likeliest-looking singles among members; with ``fixed``, against the first."""
    points = points_of(beliefs.problem, members, time)
    if fixed:
        pairs = np.column_stack([np.zeros(len(members) - 1, int), np.arange(1, len(members))])
    elif len(members) <= _ALL_PAIRS:
        pairs = np.column_stack(np.triu_indices(len(members), 1))
    else:
        pairs = _promising(*beliefs.marginals(points))
    weight = np.array([member.weight for member in members])[pairs] * [1, -1]
    starts = starts_of(np.full(len(pairs), 2))
    best = _shortlist(beliefs, points, pairs.ravel(), weight.ravel(), starts, shortlist)
    return [((members[first],), (members[second],)) for first, second in pairs[best]]


def _promising(mean: Any, variance: Any) -> Any:
    """Pair each competitor with its neighbours in skill, and with the least known of all."""
    order, unsure = mean.argsort(), variance.argsort()[-_NEIGHBOURS:]
    near = [np.column_stack([order[:-gap], order[gap:]]) for gap in range(1, _NEIGHBOURS + 1)]
    wide = np.column_stack([np.repeat(unsure, len(mean)), np.tile(order, len(unsure))])
    low, high = np.sort(np.vstack([*near, wide]), axis=1).T
    return np.column_stack(np.divmod(np.unique((low * len(mean) + high)[low < high]), len(mean)))


def of_candidates(
    beliefs: Beliefs, candidates: Sequence[Any], time: float, shortlist: int
) -> list[Any]:
    """Return the likeliest-looking of the given pairs of teams."""
    lineups = [as_teams(candidate) for candidate in candidates]
    for number, lineup in enumerate(lineups):
        if len(lineup) != 2:
            raise InvalidParameter(
                f"Candidate {number} has {len(lineup)} teams, but a pairing has two. "
                "For more, call expected_information_gain()."
            )
    if len(lineups) <= shortlist:
        return lineups
    members, place = distinct([m for lineup in lineups for team in lineup for m in team])
    signed = [
        m.weight * s for pair in lineups for s, t in zip((1, -1), pair, strict=True) for m in t
    ]
    starts = starts_of([len(first) + len(second) for first, second in lineups])
    points = points_of(beliefs.problem, members, time)
    best = _shortlist(beliefs, points, place, np.array(signed), starts, shortlist)
    return [lineups[number] for number in best]


def _shortlist(
    beliefs: Beliefs, points: Points, place: Any, weight: Any, starts: Indices, count: int
) -> Any:
    """Return the candidates with the most gain, all estimated at once.

    Each is a run of seats with signed weights. Among many competitors correlations are left out.
    """
    from scipy.sparse import csr_array

    size, row = len(starts) - 1, owners_of(starts)
    if size <= count:
        return np.arange(size)
    lead = csr_array((weight, (row, place)), (size, len(points.time)))
    if not beliefs.correlated or len(points.time) > _CORRELATED:
        mean, variance = beliefs.marginals(points)
        spread = lead.power(2) @ variance
    else:
        mean, covariance = beliefs.jointly(points).summary()
        blocks = (lead[start : start + 4096] for start in range(0, size, 4096))
        spread = np.concatenate([(block * (block @ covariance)).sum(axis=1) for block in blocks])
    beta = (beliefs.weight @ effects_and_betas(beliefs, points)[1])[place]
    noise = np.bincount(row, (beta * weight) ** 2).astype(float)
    margin = (beliefs.weight @ margin_factors(beliefs)) * np.sqrt(np.bincount(row, beta**2))
    likelihood, variance = (
        beliefs.likelihood("rank").averaged(beliefs.weight),
        np.maximum(spread + noise, 1e-100),
    )
    gain = Lead(lead @ mean, variance, noise, margin, likelihood).information()
    return np.argsort(-gain, kind="stable")[:count]


def ranked(beliefs: Beliefs, lineups: Sequence[Any], time: float, top: int) -> pd.DataFrame:
    """Return the ``top`` pairings by their exact gain. Teams of one are named by their key."""
    import pandas as pd

    performances = performances_of_each(beliefs, lineups, time)
    gain = np.array([information_gain(each) for each in performances])
    best = np.argsort(-gain, kind="stable")[:top].tolist()
    first, second = (team_index([lineups[row][side] for row in best]) for side in (0, 1))
    return pd.DataFrame(
        {
            "first": first,
            "second": second,
            "gain": gain[best],
            "quality": [quality(performances[row]) for row in best],
            "p_first": [Places(performances[row]).wins()[0] for row in best],
        }
    )
