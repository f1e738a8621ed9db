"""Games of correlated teams, or of a sampler's draws, played on fixed quasi-random points."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from ttt_pp.gaussian.mixture import Mixture, pick
from ttt_pp.gaussian.roots import square_root
from ttt_pp.likelihoods.fields.boxes import quasi_uniform
from ttt_pp.likelihoods.fields.performances import Performances
from ttt_pp.model.arrays import Floats, Indices

_SOBOL_SIZE = 1024
_BATCH_VALUES = 2**22


def even_uniform(count: int, size: int) -> Floats:
    """Return the same even points on every call, shape ``(count, size)``. ``count`` is 2ⁿ.

    In many dimensions some of Sobol's coordinates nearly repeat others, so there the points are a
    Latin hypercube.
    """
    return quasi_uniform(count, size) if size <= _SOBOL_SIZE else latin_hypercube(count, size)


def latin_hypercube(count: int, size: int) -> Floats:
    """Return the middles of ``count`` equal parts of 0 to 1, in ``size`` fixed random orders."""
    middles = np.tile((np.arange(count) + 0.5) / count, (size, 1))
    return np.random.default_rng([count, size]).permuted(middles, axis=1, out=middles).T


def games_for(teams: int) -> int:
    """Return how many games of a field are played: fewer, the larger it is."""
    few, many = (2 ** int(math.log2(values / teams)) for values in (2**22, 2**25))
    return max(min(few, 2**17), min(many, 2**12))


def simulate(total: Mixture, count: int) -> Iterator[tuple[Indices, Floats]]:
    """Yield batches of components, and of performances less their means, ``(games, teams)``."""
    uniform = even_uniform(count, total.mean.shape[1] + 1)
    root = None if total.covariance is None else square_root(total.summary()[1]).T[::-1]
    for batch in np.array_split(uniform, 1 + uniform.size // _BATCH_VALUES):
        component, normal = pick(total.weight, batch[:, 0]), ndtri(batch[:, 1:])
        spread = np.sqrt(total.variance[component])
        yield component, normal * spread if root is None else normal @ root


def simulated_places(
    performances: Performances, tops: Sequence[int]
) -> tuple[Floats, list[Floats], Floats]:
    """Return the chances to win alone and of each of ``tops``, and the expected ranks.

    A chance is the average, over the other teams' performances, of the team's exact chance to beat
    the one that it must. Each of ``tops`` is less than the number of teams.
    """
    total, teams = performances.total, performances.teams
    precision = None if total.covariance is None else np.linalg.inv(total.summary()[1])
    games, sums = games_for(teams), np.zeros((len(tops) + 2, teams))
    for component, deviation in simulate(total, games):
        centre, sigma = total.mean[component], np.sqrt(total.variance[component])
        values = centre + deviation
        if precision is not None:
            centre = values - deviation @ precision / precision.diagonal()
            sigma = precision.diagonal() ** -0.5
        order = np.argsort(-values, axis=1)
        place = np.empty_like(order)
        np.put_along_axis(place, order, np.arange(teams), axis=1)
        for row, top in enumerate([1, *tops]):
            rival = np.where(place < top, order[:, top, None], order[:, top - 1, None])
            gap = centre - np.take_along_axis(values, rival, axis=1)
            if row == 0 and performances.allows_ties:
                share = performances.margin_share[component]
                gap -= np.sqrt(share + np.take_along_axis(share, rival, axis=1))
            sums[row] += ndtr(gap / sigma).sum(axis=0)
        sums[-1] += place.sum(axis=0)
    wins, *chances, beaten_by = sums / games
    wins = wins if performances.allows_ties else wins / wins.sum()
    return wins, list(map(_totalling, chances, tops)), 1 + beaten_by


def _totalling(chances: Floats, top: int) -> Floats:
    """Return estimated chances with the error of their total shared out among them."""
    if top == 1:
        return chances / chances.sum()
    doubt = chances * (1 - chances)
    return (chances + (top - chances.sum()) * doubt / (doubt.sum() or 1)).clip(0, 1)
