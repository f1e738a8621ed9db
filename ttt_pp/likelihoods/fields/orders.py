"""Probabilities of finishing orders, each by the most exact method that the teams allow.

Two teams have a closed form. More go on a grid if they are independent, and otherwise on fixed
quasi-random points. Nothing here depends on a seed or on earlier calls.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from ttt_pp.gaussian.mixture import resample
from ttt_pp.likelihoods.fields import grid as quadrature
from ttt_pp.likelihoods.fields.boxes import boxes_of, integrate_all
from ttt_pp.likelihoods.fields.order_sampling import partial_order_log_probability
from ttt_pp.likelihoods.fields.outcomes import (
    MAX_PREDICTED_TEAMS,
    OutcomeDistribution,
    Ranks,
    all_paths,
    dense_ranks,
    has_margins,
    outcomes_of,
)
from ttt_pp.likelihoods.fields.performances import Performances
from ttt_pp.likelihoods.fields.simulated import simulate
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import Outcome

POINTS = 2**19
"""About how many quasi-random points all outcomes of correlated teams share."""

# On an EP fit, a strict order of so many teams is integrated one team after another.
_NESTED_TEAMS = 100
# Below this, terms of the integrals have underflowed.
_SMALLEST = 1e-280
_PAIR_RANKS = np.array([[0, 1], [1, 0], [0, 0]], np.int32)


def outcome_distribution(performances: Performances) -> OutcomeDistribution:
    """Return the probability of every outcome that the model allows."""
    if performances.teams == 2:
        chances = performances.pair_chances()
        count = 3 if performances.allows_ties or chances[2] else 2
        return OutcomeDistribution(_PAIR_RANKS[:count], chances[:count])
    order, tied = all_paths(performances.margin_share.max(axis=0))
    ranks, outcome = outcomes_of(order, tied)
    if grid := grid_of(performances):
        paths = quadrature.path_probabilities(grid, order, tied)
    elif len(performances.total.weight) == 1:
        boxes = boxes_of(performances, np.zeros(len(order), np.int32), order, tied)
        paths = np.exp(integrate_all(boxes, POINTS, 16)[0])
    else:
        return OutcomeDistribution(ranks, _counted(performances, ranks))
    return OutcomeDistribution(ranks, np.bincount(outcome, paths).clip(0, 1))


def ranking_probability(performances: Performances, ranks: Iterable[float] | Outcome) -> float:
    """Return the probability of one outcome, or in an exact field of one partial order."""
    dense = dense_ranks(ranks, performances.teams)
    if _needs_cuts(performances, dense):
        return math.exp(partial_order_log_probability(performances, dense))
    return _outcome_probability(performances, dense)


def ranking_log_probability(performances: Performances, ranks: Iterable[float] | Outcome) -> float:
    """Return the log of `ranking_probability`. Only with a draw margin can it underflow."""
    dense = dense_ranks(ranks, performances.teams)
    if not _needs_cuts(performances, dense):
        found = _outcome_probability(performances, dense)
        is_strict = len(dense) > 2 and len(set(dense)) == len(dense)
        if found > _SMALLEST or performances.allows_ties or not is_strict:
            return math.log(found) if found else -math.inf
    return partial_order_log_probability(performances, dense)


def _needs_cuts(performances: Performances, ranks: Ranks) -> bool:
    is_plain = (
        len(set(ranks)) == len(ranks) <= _NESTED_TEAMS and len(performances.total.weight) == 1
    )
    return performances.exact and not is_plain


def _outcome_probability(performances: Performances, dense: Ranks) -> float:
    if performances.teams == 2:
        return float(performances.pair_chances()[_PAIR_RANKS.tolist().index(list(dense))])
    groups = _groups(dense)
    if len(groups) < len(dense) and not performances.allows_ties:
        return 0.0
    if (largest := max(map(len, groups))) > MAX_PREDICTED_TEAMS:
        raise InvalidParameter(
            f"The ranks tie {largest} teams, but a tie may be among {MAX_PREDICTED_TEAMS} at most. "
            "For the chance of winning outright, use predict_win_probabilities(). To leave teams "
            "of equal rank unordered, fit with --fields exact (fields='exact')."
        )
    if grid := grid_of(performances, tails=True):
        return min(quadrature.ranking_probability(grid, groups), 1.0)
    return min(_correlated_ranking(performances, groups), 1.0)


def grid_of(performances: Performances, *, tails: bool = False) -> quadrature.Grid | None:
    """Return the grid for nested integration, if the teams are as good as independent."""
    variance = performances.independent_variance()
    if variance is None:
        return None
    return quadrature.Grid(
        performances.total.mean[0], variance, performances.margin_share[0], tails=tails
    )


def _groups(ranks: Ranks) -> list[list[int]]:
    groups: list[list[int]] = [[] for _ in range(max(ranks) + 1)]
    for team, rank in enumerate(ranks):
        groups[rank].append(team)
    return groups


def _correlated_ranking(performances: Performances, groups: Sequence[Sequence[int]]) -> float:
    """Sum the boxes of all components and orders within ties, or of a sample if they are many."""
    weight, teams = performances.total.weight, performances.teams
    orders = math.prod(math.factorial(len(group)) for group in groups)
    most = min(2**15, max(2**22 // teams**2, 16))
    if len(weight) * orders <= most:
        within = itertools.product(*map(itertools.permutations, groups))
        listed = np.array([list(itertools.chain(*parts)) for parts in within], np.int32)
        component = np.repeat(np.arange(len(weight), dtype=np.int32), orders)
        order, share = np.tile(listed, (len(weight), 1)), weight[component]
    else:
        rng = np.random.default_rng(0)
        shuffled = [rng.permuted(np.tile(group, (most, 1)), axis=1) for group in groups]
        component, order = resample(weight, most), np.hstack(shuffled)
        share = np.full(most, math.exp(min(math.log(orders) - math.log(most), 700)))
    gaps = [place > 0 for group in groups for place in range(len(group))][1:]
    tied = np.tile(gaps, (len(order), 1))
    rows = has_margins(performances.margin_share[component[:, None], order], tied)
    if not rows.any():
        return 0.0
    boxes = boxes_of(performances, component[rows], order[rows], tied[rows])
    return float(share[rows] @ np.exp(integrate_all(boxes, min(2**15, 2**21 // teams), 4)[0]))


def _counted(performances: Performances, ranks: Indices) -> Floats:
    """Return how often each of the outcomes ``ranks`` follows from a sampler's draws."""
    ((component, deviation),) = simulate(performances.total, POINTS // 2)
    values = performances.total.mean[component] + deviation
    order = np.argsort(-values, axis=1).astype(np.int32)
    margin_share = performances.margin_share[component[:, None], order]
    gaps = -np.diff(np.take_along_axis(values, order, axis=1))
    seen, outcome = outcomes_of(order, gaps < np.sqrt(margin_share[:, :-1] + margin_share[:, 1:]))
    shares = dict(zip(map(tuple, seen.tolist()), np.bincount(outcome) / len(outcome), strict=True))
    return np.array([shares.get(tuple(row), 0.0) for row in ranks.tolist()])
