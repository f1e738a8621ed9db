"""The probability of a partial order, by importance sampling on fixed points.

`cuts` estimates it for independent teams. Correlated teams are independent given a correlated
part, which is drawn from a Gaussian about its likeliest value under the order. A sampler's draws
are chosen by how well they explain the order.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, ndtri, softmax

from ttt_pp.gaussian.mixture import Mixture, pick
from ttt_pp.likelihoods.fields import cuts
from ttt_pp.likelihoods.fields.groups import CURVATURE, PULL
from ttt_pp.likelihoods.fields.outcomes import Ranks
from ttt_pp.likelihoods.fields.partial_orders import EVIDENCE, PartialOrders
from ttt_pp.likelihoods.fields.performances import Performances
from ttt_pp.likelihoods.fields.simulated import even_uniform
from ttt_pp.model.arrays import Floats, starts_of
from ttt_pp.model.errors import warn
from ttt_pp.model.threads import one_thread

# The noise of drawn cuts grows with their number. Past so many teams, EP's own error is smaller.
_DRAWN_TEAMS = 50
_MOST_ROWS = 2**16
# The likelihood levels off where the order holds, so some draws get a share of its curvature.
_CURVATURE_SHARES = np.array([1.0, 1.0, 0.5, 0.1])
# An average over fewer effective draws than this is usually far too low.
_LEAST_DRAWS = 20
_DOUBTFUL_ERROR = 0.25


@one_thread()
def partial_order_log_probability(performances: Performances, ranks: Ranks) -> float:
    """Return the log probability that each team performs above all those of a worse rank."""
    if not max(ranks):
        return 0.0
    total, teams = performances.total, performances.teams
    if (variance := performances.independent_variance()) is not None:
        rows = _MOST_ROWS // 4 if _cuts_drawn(ranks) else 1
        logs = _of_independent(total.mean, variance, ranks, even_uniform(rows, _cuts_drawn(ranks)))
    elif len(total.weight) == 1:
        logs = _of_gaussian(total, ranks)
    else:
        logs = _of_draws(performances, ranks)
    rows = len(logs)
    if (error := math.sqrt(max(1 / _effective(softmax(logs)) - 1 / rows, 0))) > _DOUBTFUL_ERROR:
        warn(
            f"The log probability of this order of {teams:,} teams may be off by {error:.1f} or "
            "more. Ask about fewer teams, or fewer distinct ranks."
        )
    return min(float(logsumexp(logs)) - math.log(rows), 0.0)


def _effective(weight: Floats) -> float:
    """Return how many equal weights are as good as these, which total 1."""
    return 1 / float(weight @ weight)


def _cuts_drawn(ranks: Ranks) -> int:
    return max(ranks) if len(ranks) <= _DRAWN_TEAMS else 0


def _of_independent(mean: Floats, variance: Floats, ranks: Ranks, uniform: Floats) -> Floats:
    """Return a log estimate for each row: from drawn cuts, or without any from EP."""
    if uniform.size:
        return cuts.log_probabilities(mean, variance, ranks, uniform)
    return cuts.approximate_log_probabilities(mean, variance, ranks)


def _of_draws(performances: Performances, ranks: Ranks) -> Floats:
    """Return log estimates for a sampler's draws, or for their Gaussian if too few explain it."""
    weight, mean, variance, _ = performances.total
    rough = cuts.approximate_log_probabilities(mean, variance, ranks)
    with np.errstate(divide="ignore"):
        share = np.log(weight) + rough
    draws = _effective(weight)
    if _effective(softmax(share)) < min(_LEAST_DRAWS, draws / 10):
        if performances.teams**2 > 4 * draws:
            warn(
                f"The fit's draws are too few for an order of {performances.teams:,} teams, whose "
                "log probability may be off by more than 1. Use a joint or factorized fit."
            )
        return _of_gaussian(performances.as_gaussian().total, ranks)
    if not _cuts_drawn(ranks):
        return np.array([logsumexp(share)])
    uniform = even_uniform(_MOST_ROWS, _cuts_drawn(ranks) + 1)
    chosen = pick(softmax(share), uniform[:, 0])
    logs = cuts.log_probabilities(mean[chosen], variance[chosen], ranks, uniform[:, 1:])
    return logs - rough[chosen] + logsumexp(share)


def _of_gaussian(total: Mixture, ranks: Ranks) -> Floats:
    """Return log estimates for correlated teams."""
    variance, loads = _split(total)
    loads, mode, curvature = _tilt(total.mean[0], variance, loads, ranks)
    rows, size = min(2 ** int(math.log2(2**21 / len(ranks))), _MOST_ROWS), len(mode)
    uniform = even_uniform(rows, 1 + size + _cuts_drawn(ranks))
    precision = 1 + _CURVATURE_SHARES[:, None] * curvature
    chosen = (uniform[:, 0] * len(precision)).astype(int)
    step = ndtri(uniform[:, 1 : 1 + size]) / np.sqrt(precision)[chosen]
    proposed = logsumexp((np.log(precision).sum(axis=1) - step**2 @ precision.T) / 2, axis=1)
    z = mode + step
    ratio = math.log(len(precision)) - (z**2).sum(axis=1) / 2 - proposed
    mean = total.mean[0] + z @ loads.T
    return ratio + _of_independent(mean, variance, ranks, uniform[:, 1 + size :])


def _split(total: Mixture) -> tuple[Floats, Floats]:
    """Return independent variances, and the loads of standard normals that complete the gaps.

    The more is independent, the less is left to chance.
    """
    assert total.covariance is not None
    teams, variance = len(total.covariance), total.variance[0]
    floor = 1e-9 * (total.covariance.trace() + variance.sum()) / teams
    scale = np.sqrt(
        variance + 1 / np.linalg.inv(total.covariance + floor * np.eye(teams)).diagonal()
    )
    white = (total.covariance + np.diag(variance)) / np.outer(scale, scale)
    # A level that all teams share changes no gap, and becomes the one axis of no variance.
    level = (1 / scale) / np.linalg.norm(1 / scale)
    white -= np.outer(level, level @ white)
    white -= np.outer(white @ level, level)
    sizes, axes = np.linalg.eigh(white)
    least = max(sizes[1], 1e-12)
    kept = np.flatnonzero(sizes >= min(least * (1 + 1e-6), sizes[-1]))
    return least * scale**2, scale[:, None] * axes[:, kept] * np.sqrt((sizes[kept] - least).clip(0))


def _tilt(mean: Floats, variance: Floats, loads: Floats, ranks: Ranks) -> tuple[Floats, ...]:
    """Return the loads of new axes, and along each the mode and the likelihood's curvature by EP.

    The axis about which the order says most is first.
    """
    order = np.argsort(ranks, kind="stable")
    mean, variance, ranked = mean[order], variance[order], loads[order]
    event = PartialOrders(starts_of([len(order)]), np.diff(np.sort(ranks), prepend=-1) == 0)

    def misfit(z: Floats) -> tuple[float, Floats]:
        log_z = event.settle(mean + ranked @ z, variance, 1e-4, EVIDENCE)[0]
        return z @ z / 2 - log_z, z - event.teams[:, PULL] @ ranked

    start, options = np.zeros(loads.shape[1]), {"gtol": 1e-3, "ftol": 0.0, "maxfun": 1000}
    mode = minimize(misfit, start, jac=True, method="L-BFGS-B", options=options).x
    misfit(mode)
    of_teams = event.teams[:, CURVATURE] + 1e-300
    centred = ranked - of_teams @ ranked / of_teams.sum()
    curvature, axes = np.linalg.eigh((centred.T * of_teams) @ centred)
    return loads @ axes[:, ::-1], mode @ axes[:, ::-1], curvature[::-1].clip(0)
