"""Simulation-based calibration: a truth drawn from the model ranks uniformly in its posterior."""

from __future__ import annotations

from functools import cache

import numpy as np
import pandas as pd
from scipy import stats

from ttt_pp.checks.crosscheck import _with_gaussian_steps
from ttt_pp.checks.estimates import Pairs
from ttt_pp.ep.covariance import gaussian_of
from ttt_pp.ep.truncation import observe
from ttt_pp.history import History
from ttt_pp.mcmc.diagnostics import effective_size
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.problem import Problem

METHODS = ("nuts", "factorized", "joint", "filter", "importance")
QUANTITIES = ("skill", "difference", "log likelihood")
COVERAGES = {"covered_50": 0.5, "covered_90": 0.9}
"""The columns of interval coverage, and the mass of each central interval."""

DRAWS = 99
"""The draws that a truth is ranked among. With 100 possible ranks, each is one per cent."""

_THINNING = (4, 12, 36)
_TUNE = 100
_IMPORTANCE_DRAWS = 8_000

Draws = dict[str, Floats]


def rank_truth(
    history: History, truth: Floats, method: str, replicate: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, str]:
    """Rank the skills that a history was simulated from among draws of one method's posterior.

    Ranks within one history depend on each other, so each quantity gives only one: the skills, and
    the differences, take turns from one ``replicate`` to the next. Coverage averages over all.

    Returns
    -------
    ranks : DataFrame
        A row for each ``quantity``: its ``rank`` from 0 to `DRAWS`, ``rank_se`` (0 unless the
        method samples), and the share of truths inside each interval of `COVERAGES`.
    doubt : str
        Why a sampler's draws may not be trusted, or "".
    """
    problem = Problem(history._record)
    true = _quantities(problem, truth[None])
    if method == "nuts":
        draws, doubt = _from_nuts(history, problem, rng)
    elif method == "importance":
        draws, doubt = _from_importance(_with_gaussian_steps(history)[0], problem, rng)
    else:
        draws, doubt = _from_ep(_with_gaussian_steps(history)[0], method, rng), ""
    rows = []
    for quantity in QUANTITIES:
        below, equal = (draws[quantity] < true[quantity]), (draws[quantity] == true[quantity])
        ranks = below.sum(axis=0) + rng.integers(equal.sum(axis=0) + 1)
        if len(ranks):
            rank = int(ranks[replicate % len(ranks)])
            share = (rank + 2) / (DRAWS + 4)
            noise = np.sqrt(DRAWS * share * (1 - share)) * (method in ("nuts", "importance"))
            off_centre = np.abs((ranks + 0.5) / (DRAWS + 1) - 0.5)
            covered = {name: (off_centre < mass / 2).mean() for name, mass in COVERAGES.items()}
            rows.append({"quantity": quantity, "rank": rank, "rank_se": noise, **covered})
    return pd.DataFrame(rows), doubt


def log_likelihood(problem: Problem, skills: Floats) -> Floats:
    """Return the sum over adjacent teams of their result's log probability, shape ``(draws,)``.

    For two teams that is the log likelihood. For more it treats the adjacent pairs as independent,
    and serves as well: calibration holds for any function of the skills and the results.
    """
    _, better, worse, kind = problem.differences
    variance = problem.team_noise[better] + problem.team_noise[worse] + problem.score_variance
    kinds, variances, bounds = (np.tile(x, len(skills)) for x in (kind, variance, problem.bound))
    leads = (problem.design @ skills.T).T
    return observe(kinds, leads.ravel(), variances, bounds)[0].reshape(leads.shape).sum(axis=1)


def _quantities(problem: Problem, skills: Floats) -> Draws:
    """Return each quantity of draws ``(draws, skills)``, with shape ``(draws, values)``."""
    differences = Pairs.of(problem.record).of_draws(skills)
    values = skills, differences, log_likelihood(problem, skills)[:, None]
    return dict(zip(QUANTITIES, values, strict=True))


def _from_nuts(history: History, problem: Problem, rng: np.random.Generator) -> tuple[Draws, str]:
    """Thin one chain. It is run longer until it holds `DRAWS` effective draws of each quantity."""
    for attempt, step in enumerate(_THINNING):
        fit = history.sample(
            DRAWS * step,
            chains=1,
            tune=_TUNE * (1 + attempt),
            target_accept=0.95 if attempt == len(_THINNING) - 1 else None,
            evidence=False,
            random_seed=rng,
        )
        assert fit._solution.draws is not None
        draws = _quantities(problem, fit._solution.draws[0])
        size = float(np.nanmin(effective_size(np.hstack(list(draws.values()))[None])))
        diverged = fit.diagnostics["divergences"]
        if trusted := size >= DRAWS and not diverged:
            break
    doubt = "" if trusted else f"NUTS had {size:.0f} effective draws and {diverged} divergences."
    return {name: values[::step] for name, values in draws.items()}, doubt


def _from_importance(
    history: History, problem: Problem, rng: np.random.Generator
) -> tuple[Draws, str]:
    solution = history.sample(_IMPORTANCE_DRAWS, method="importance", random_seed=rng)._solution
    assert solution.draws is not None and solution.log_weights is not None
    weights = np.exp(solution.log_weights[0])
    skills = rng.choice(solution.draws[0], DRAWS, p=weights / weights.sum())
    return _quantities(problem, skills), str(solution.diagnostics.get("warning", ""))


def _from_ep(history: History, method: str, rng: np.random.Generator) -> Draws:
    """Draw from what a user is given: the marginals, and differences with their correlations."""
    if method == "filter":
        fit = history.filter()
    else:
        fit = history.converge(method="joint" if method == "joint" else "factorized", threads=1)
    problem, solution = Problem(history._record), fit._solution
    draws = _quantities(problem, gaussian_of(problem, solution).draws(DRAWS, rng))
    draws["skill"] = rng.normal(solution.mean, np.sqrt(solution.variance), draws["skill"].shape)
    contrasts = Pairs.of(problem.record).contrasts(len(solution.mean))
    if contrasts.shape[0]:
        gaussian = gaussian_of(problem, solution, correlated=True)
        sigma = np.sqrt(gaussian.variance(contrasts))
        draws["difference"] = rng.normal(contrasts @ solution.mean, sigma, (DRAWS, len(sigma)))
    return draws


def rank_counts(ranks: Indices) -> Indices:
    """Return how many ranks are at most 0, 1, …, ``DRAWS − 1``: the ECDF times their number."""
    return np.cumsum(np.bincount(ranks, minlength=DRAWS + 1))[:-1]


@cache
def simultaneous_band(count: int, risk: float) -> tuple[Floats, Floats]:
    """Return limits that the `rank_counts` of uniform ranks leave with probability ≤ ``risk``.

    They are binomial quantiles at one pointwise level, which is found by bisection on the exact
    probability of staying inside everywhere. Both have shape ``(DRAWS,)`` and are inclusive.
    """
    shares = np.arange(1, DRAWS + 1) / (DRAWS + 1)

    def limits(level: float) -> tuple[Floats, Floats]:
        return stats.binom.ppf(level / 2, count, shares), stats.binom.isf(level / 2, count, shares)

    # Bonferroni's level is always wide enough.
    safe, unsafe = risk / DRAWS, risk
    for _ in range(10):
        level = (safe * unsafe) ** 0.5
        if _chance_inside(count, *limits(level)) >= 1 - risk:
            safe = level
        else:
            unsafe = level
    return limits(safe)


def _chance_inside(count: int, lower: Floats, upper: Floats) -> float:
    """Follow the running count: each next rank takes a binomial share of those that remain."""
    totals, chances = np.zeros(1, int), np.ones(1)
    for rank in range(DRAWS):
        allowed = np.arange(int(lower[rank]), int(upper[rank]) + 1)
        moves = stats.binom.pmf(allowed[:, None] - totals, count - totals, 1 / (DRAWS + 1 - rank))
        totals, chances = allowed, moves @ chances
    return float(chances.sum())


def is_uniform(ranks: Indices, risk: float) -> bool:
    """Return whether independent ranks stay within their `simultaneous_band`."""
    lower, upper = simultaneous_band(len(ranks), risk)
    counts = rank_counts(ranks)
    return bool(((lower <= counts) & (counts <= upper)).all())
