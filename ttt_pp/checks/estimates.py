"""What is compared, and each method's estimate of it with its Monte Carlo error."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ttt_pp.engines.diagnostics import monte_carlo_errors
from ttt_pp.engines.nuts.large.chains import BATCHES
from ttt_pp.engines.nuts.large.watching import latest_skills
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.internal import inside
from ttt_pp.model.record import Record
from ttt_pp.model.solution import Solution
from ttt_pp.posterior import Posterior

MAX_PAIRS = 300
"""The most differences between competitors that a check compares."""


class Moments(NamedTuple):
    """Means and sigmas with their standard errors, in skill units. Shape ``(quantities,)``."""

    mu: Floats
    sigma: Floats
    mu_se: Floats
    sigma_se: Floats

    @classmethod
    def certain(cls, mu: Floats, variance: Floats) -> Moments:
        """Return moments that no sampling went into."""
        return cls(mu, np.sqrt(variance), np.zeros(len(mu)), np.zeros(len(mu)))


@dataclass(frozen=True, eq=False)
class Estimate:
    """One method's answer. ``warning`` says why its standard errors cannot be believed.

    If it ``is_partial``, a NaN is something that it does not give, and no fault. ``shared_noise``
    is that of a large run of NUTS: for the means and the sigmas of skills and then of differences,
    the greatest share of their Monte Carlo variance that lies along one direction.
    """

    skills: Moments
    differences: Moments
    log_evidence: float
    log_evidence_se: float
    warning: str = ""
    is_partial: bool = False
    shared_noise: tuple[float, ...] = ()


class SkillPairs(NamedTuple):
    """The skills whose differences are compared: two competitors at their last appearances."""

    first: Indices
    second: Indices

    @classmethod
    def of(cls, record: Record) -> SkillPairs:
        """Return all pairs, or an even spread of them that depends on no fit. Effects stay out."""
        skills = record.table.layout.skills
        last = latest_skills(skills)
        last = last[~record.settings.effect[skills.competitor[last]]]
        count = len(last)
        if count * (count - 1) // 2 <= MAX_PAIRS:
            first, second = np.triu_indices(count, 1)
        else:
            # Around a ring, each competitor meets the next, then one further on, and so forth.
            laps = -(-MAX_PAIRS // count)
            offsets = np.linspace(1, (count - 1) // 2, laps).astype(int)
            chosen = np.linspace(0, laps * count - 1, MAX_PAIRS).astype(int)
            first = chosen % count
            second = (first + offsets[chosen // count]) % count
        return cls(last[first], last[second])

    def contrasts(self, skills: int) -> csr_array:
        """Return the matrix of the differences, shape ``(pairs, skills)``."""
        count = len(self.first)
        places = np.tile(np.arange(count), 2), np.concatenate(self)
        return csr_array((np.repeat([1.0, -1.0], count), places), shape=(count, skills))

    def of_draws(self, draws: Floats) -> Floats:
        """Return the differences along the last axis."""
        return draws[..., self.first] - draws[..., self.second]

    def drawn_in(self, solution: Solution) -> Floats:
        """Return a sampler's draws of the differences."""
        return solution.draws_of(self.first) - solution.draws_of(self.second)

    def labels(self, skills: pd.DataFrame) -> pd.DataFrame:
        """Return each pair's labels, given each skill's competitor and time."""
        first, second = (skills.iloc[side].reset_index(drop=True) for side in self)
        return first.join(second.set_axis(["other", "other_time"], axis=1))


def estimate_of(fit: Posterior, pairs: SkillPairs) -> Estimate:
    """Return what a fit says of the skills, of their differences and of the evidence."""
    solution = inside(fit).solution
    skills = Moments.certain(solution.mean, solution.variance)
    warning = ""
    if "sigma_error" in solution.state:
        skills = skills._replace(sigma_se=solution.state["sigma_error"])
    if solution.draws is not None:
        skills = skills._replace(mu_se=solution.state["mean_error"])
        if not solution.convergence.converged:
            warning = str(solution.diagnostics.get("warning", "Its diagnostics failed."))
    shared: tuple[float, ...] = ()
    if "drawn_skills" in solution.state and solution.draws is not None:
        shared = *_shared_noise(solution.draws), *_shared_noise(pairs.drawn_in(solution))
    evidence = solution.log_evidence, solution.log_evidence_error
    return Estimate(skills, _differences(fit, pairs), *evidence, warning, shared_noise=shared)


def _shared_noise(draws: Floats) -> list[float]:
    """Return it for means and for sigmas. Having few batches can only overstate it."""
    shares, centred = [], draws - draws.mean(axis=(0, 1))
    for values in (centred, centred**2):
        batches = np.vstack([part.mean(axis=1) for part in np.array_split(values, BATCHES, axis=1)])
        batches = (batches - batches.mean(axis=0)) / batches.std(axis=0).clip(1e-300)
        variances = np.linalg.eigvalsh(batches @ batches.T)
        shares.append(float(variances[-1] / variances.sum()) if variances[-1] > 0 else 1.0)
    return shares


def _differences(fit: Posterior, pairs: SkillPairs) -> Moments:
    solution = inside(fit).solution
    if not len(pairs.first):
        return Moments.certain(np.empty(0), np.empty(0))
    if solution.draws is None:
        covariance = inside(fit).beliefs.covariance(
            pairs.contrasts(len(solution.mean)), correlated=True
        )
        return Moments.certain(pairs.of_draws(solution.mean), np.diag(covariance))
    draws = pairs.drawn_in(solution)
    if solution.log_weights is not None:
        return _weighted(draws.reshape(-1, draws.shape[-1]), np.exp(solution.log_weights).ravel())
    return Moments(draws.mean((0, 1)), draws.std((0, 1), ddof=1), *monte_carlo_errors(draws))


def _weighted(draws: Floats, weights: Floats) -> Moments:
    """Return self-normalised moments of independent draws, with delta-method errors."""
    mu = weights @ draws
    squares = (draws - mu) ** 2
    variance = weights @ squares
    variance_se = np.sqrt(weights**2 @ (squares - variance) ** 2)
    sigma = np.sqrt(variance)
    return Moments(mu, sigma, np.sqrt(weights**2 @ squares), variance_se / (2 * sigma))
