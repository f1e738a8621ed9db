"""Simulation-based calibration: a truth drawn from the model ranks uniformly in its posterior."""

from __future__ import annotations

from functools import cache

import numpy as np
import pandas as pd
from scipy import stats

from ttt_pp.checks.estimates import SkillPairs
from ttt_pp.checks.fitting import with_gaussian_steps
from ttt_pp.engines.beliefs.gaussian import GaussianBeliefs
from ttt_pp.engines.diagnostics import effective_size
from ttt_pp.engines.registry import ENGINES
from ttt_pp.history import History
from ttt_pp.likelihoods.observations import Observations
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem
from ttt_pp.posterior.fitted import Fitted

METHODS = tuple(ENGINES)
QUANTITIES = ("skill", "difference", "log likelihood")
COVERAGES = {"covered_50": 0.5, "covered_90": 0.9}
"""The columns of interval coverage, and the mass of each central interval."""

DRAWS = 99
"""The draws that a truth is ranked among. With 100 possible ranks, each is one per cent."""

_THINNING = (4, 12, 36)
_TUNE = 100
_WEIGHTED_DRAWS = 8_000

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
    problem = Problem(inside(history).record)
    true = _quantities(problem, truth[None])
    engine = ENGINES[method]
    if "chains" in engine.options:
        draws, doubt = _from_chain(history, method, problem, rng)
    else:
        options = engine.accepted(draws=_WEIGHTED_DRAWS, random_seed=rng, threads=1)
        fit = (with_gaussian_steps(history)[0] if engine.samples else history).fit(
            method, **options
        )
        draws = (_from_weights if engine.samples else _from_gaussian)(inside(fit), rng)
        doubt = str(fit.diagnostics.get("warning", ""))
    rows = []
    for quantity in QUANTITIES:
        below, equal = (draws[quantity] < true[quantity]), (draws[quantity] == true[quantity])
        ranks = below.sum(axis=0) + rng.integers(equal.sum(axis=0) + 1)
        if len(ranks):
            rank = int(ranks[replicate % len(ranks)])
            share = (rank + 2) / (DRAWS + 4)
            noise = np.sqrt(DRAWS * share * (1 - share)) * engine.samples
            off_centre = np.abs((ranks + 0.5) / (DRAWS + 1) - 0.5)
            covered = {name: (off_centre < mass / 2).mean() for name, mass in COVERAGES.items()}
            rows.append({"quantity": quantity, "rank": rank, "rank_se": noise, **covered})
    return pd.DataFrame(rows), doubt


def log_likelihood(problem: Problem, skills: Floats) -> Floats:
    """Return the sum over adjacent teams of their result's log probability, shape ``(draws,)``.

    For two teams that is the log likelihood. For more it treats the adjacent pairs as independent,
    and serves as well: calibration holds for any function of the skills and the results.
    """
    rows = Observations(problem).rows
    return rows.at(problem.design @ skills.T, problem.pair_noise[:, None]).log_z.sum(axis=0)


def _quantities(problem: Problem, skills: Floats) -> Draws:
    """Return each quantity of draws ``(draws, skills)``, with shape ``(draws, values)``."""
    differences = SkillPairs.of(problem.record).of_draws(skills)
    values = skills, differences, log_likelihood(problem, skills)[:, None]
    return dict(zip(QUANTITIES, values, strict=True))


def _from_chain(
    history: History, method: str, problem: Problem, rng: np.random.Generator
) -> tuple[Draws, str]:
    """Thin one chain. It is run longer until it holds `DRAWS` effective draws of each quantity."""
    for attempt, step in enumerate(_THINNING):
        fit = history.fit(
            method,
            draws=DRAWS * step,
            chains=1,
            tune=_TUNE * (1 + attempt),
            target_accept=0.95 if attempt == len(_THINNING) - 1 else None,
            evidence=False,
            random_seed=rng,
        )
        chains = inside(fit).solution.draws
        assert chains is not None
        draws = _quantities(problem, chains[0])
        size = float(np.nanmin(effective_size(np.hstack(list(draws.values()))[None])))
        diverged = fit.diagnostics["divergences"]
        if trusted := size >= DRAWS and not diverged:
            break
    doubt = "" if trusted else f"NUTS had {size:.0f} effective draws and {diverged} divergences."
    return {name: values[::step] for name, values in draws.items()}, doubt


def _from_weights(fitted: Fitted, rng: np.random.Generator) -> Draws:
    assert fitted.solution.draws is not None
    skills = rng.choice(fitted.solution.draws[0], DRAWS, p=fitted.beliefs.weight)
    return _quantities(fitted.problem, skills)


def _from_gaussian(fitted: Fitted, rng: np.random.Generator) -> Draws:
    """Draw from what a user is given: the marginals, and differences with their correlations."""
    solution, beliefs = fitted.solution, fitted.beliefs
    assert isinstance(beliefs, GaussianBeliefs)
    draws = _quantities(fitted.problem, beliefs.gaussian().draws(DRAWS, rng))
    draws["skill"] = rng.normal(solution.mean, np.sqrt(solution.variance), draws["skill"].shape)
    contrasts = SkillPairs.of(fitted.record).contrasts(len(solution.mean))
    if count := contrasts.shape[0]:
        sigma = np.sqrt(beliefs.gaussian(columns=count).variance(contrasts))
        draws["difference"] = rng.normal(contrasts @ solution.mean, sigma, (DRAWS, count))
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
