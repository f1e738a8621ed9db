"""Finishing orders: listing them, and a distribution over them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ttt_pp.model.arrays import Flags, Floats, Indices
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import Outcome
from ttt_pp.model.words import counted

MAX_PREDICTED_TEAMS = 6
"""The most teams whose outcomes are all listed: six have 4,683, and seven 47,293."""

Ranks = tuple[int, ...]


class OutcomeDistribution(Mapping[Ranks, float]):
    """The probability of each finishing order, the likeliest first.

    A key holds each team's rank in the order that the teams were listed in, as `Outcome.ranking`
    takes it: ``(0, 1, 1)`` means that the first team wins and the other two tie.
    """

    def __init__(self, ranks: Indices, probabilities: Floats) -> None:
        order = np.argsort(-probabilities, kind="stable")
        keys = map(tuple, ranks[order].tolist())
        self._table = dict(zip(keys, probabilities[order].tolist(), strict=True))

    def __getitem__(self, ranks: Ranks) -> float:
        return self._table[ranks]

    def __iter__(self) -> Iterator[Ranks]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        shown = ", ".join(f"{ranks}: {p:.4g}" for ranks, p in itertools.islice(self.items(), 6))
        return f"<OutcomeDistribution {shown}{', …' if len(self) > 6 else ''}>"

    def total(self) -> float:
        """Return the sum of all probabilities. Its distance from 1 shows the numerical error."""
        return sum(self._table.values())

    def most_likely(self) -> Ranks:
        """Return the ranks of the likeliest outcome."""
        return next(iter(self._table))

    def probability_of(self, ranks: Iterable[float] | Outcome) -> float:
        """Return the probability of ranks, of which only the order matters."""
        return self._table.get(dense_ranks(ranks, len(self.most_likely())), 0.0)


def dense_ranks(ranks: Iterable[float] | Outcome, teams: int) -> Ranks:
    """Return users' ranks as 0, 1, 2 and so on, or refuse them."""
    outcome = ranks if isinstance(ranks, Outcome) else Outcome.ranking(ranks)
    if outcome.kind != "ranks":
        raise InvalidParameter("The outcome is of scores. Give ranks, or use predict_margin().")
    if len(outcome.values) != teams:
        raise InvalidParameter(
            f"There are {teams} teams but {counted(len(outcome.values), 'rank')}. "
            "Give one for each team."
        )
    place = {value: number for number, value in enumerate(sorted(set(outcome.values)))}
    return tuple(place[value] for value in outcome.values)


def all_paths(margin_share: Floats) -> tuple[Indices, Flags]:
    """Return every order of the teams, with every choice of tied gaps that has a margin."""
    count = len(margin_share)
    orders = np.array(list(itertools.permutations(range(count))), np.int32)
    choices = (False, True) if margin_share.any() else (False,)
    patterns = np.array(list(itertools.product(choices, repeat=count - 1)))
    order, tied = np.repeat(orders, len(patterns), axis=0), np.tile(patterns, (len(orders), 1))
    possible = has_margins(margin_share[order], tied)
    return order[possible], tied[possible]


def has_margins(margin_share: Floats, tied: Flags) -> Flags:
    """Return whether all tied gaps of each path have a margin, given its teams' shares."""
    return np.asarray((~tied | (margin_share[:, :-1] + margin_share[:, 1:] > 0)).all(axis=1))


def outcomes_of(order: Indices, tied: Flags) -> tuple[Indices, Indices]:
    """Return the paths' distinct ranks, shape ``(outcomes, teams)``, and which each path has."""
    count = order.shape[1]
    ranks = np.zeros_like(order)
    np.put_along_axis(ranks, order[:, 1:], np.cumsum(~tied, axis=1), axis=1)
    codes = ranks @ count ** np.arange(count)[::-1]
    _, examples, outcome = np.unique(codes, return_index=True, return_inverse=True)
    return ranks[examples], outcome.astype(np.int32)
