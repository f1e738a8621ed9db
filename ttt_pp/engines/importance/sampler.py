"""Draw, weigh, estimate, and judge."""

from __future__ import annotations

import numpy as np

from ttt_pp.engines.compat import MAX_PARETO_K
from ttt_pp.engines.importance.estimates import LeftOut, corrected_moments, log_total, pareto_k
from ttt_pp.engines.importance.proposal import Proposal
from ttt_pp.engines.importance.ratios import Ratios
from ttt_pp.gaussian.factored import FactoredGaussian
from ttt_pp.gaussian.sites import Sites
from ttt_pp.likelihoods.observations import Observations
from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.problem import Problem
from ttt_pp.model.ranges import check_count
from ttt_pp.model.solution import Convergence, Solution
from ttt_pp.model.threads import one_thread
from ttt_pp.model.words import counted

MAX_VALUES = 250_000_000
"""The most draws times skills, which take 2 GB."""

_DRAWS, _FEWEST_BY_DEFAULT, _FEWEST = 20_000, 1_000, 50
_VALUES_BY_DEFAULT = 50_000_000
_BATCH_VALUES = 500_000
# With fewer effective draws, a mean's error can pass 0.05 sd.
_MIN_ESS = 400
_MAX_LOO_ERROR = 0.05


@one_thread()
def solve(
    problem: Problem,
    *,
    start: Solution,
    draws: int | None = None,
    random_seed: int | np.random.Generator | None = None,
) -> Solution:
    """Correct a Gaussian approximation by importance sampling.

    Parameters
    ----------
    problem : Problem
    start : Solution
        Joint EP's.
    draws : int, optional
        By default 20,000, or as few as 1,000 where they would take over 400 MB.
    random_seed : int or Generator, optional

    Returns
    -------
    Solution
        With ``draws`` of shape ``(1, draws, skills)``, moved by their Monte Carlo error so that
        their weighted mean is ``mean``. If the weights cannot be trusted, it has not converged,
        and ``diagnostics["warning"]`` says why.
    """
    if problem.needs_step_sites:
        raise InvalidParameter(
            f"Importance sampling needs Gaussian steps, and {problem.record.model.drift} has "
            "others. Use --method nuts (sample()), or --method auto."
        )
    if not isinstance(random_seed, np.random.Generator | np.random.SeedSequence | None):
        check_count("random_seed", random_seed, least=0)
    count, rng = _count(problem, draws), np.random.default_rng(random_seed)
    proposal = FactoredGaussian(problem, Sites.stored(problem, start.state), start.mean)
    constant = Observations(problem).constant
    log_density, left_out_density, cavity_variance = proposal.site_evidence()
    mixture = Proposal(problem, proposal, cavity_variance)
    skills, log_gaussian, log_weights, left_out = _weigh(problem, proposal, mixture, count, rng)

    log_mean_ratio = float(log_total(log_weights) - log_total(log_gaussian))
    log_weights = _normalised(log_weights)
    weights, gaussian_weights = np.exp(log_weights), np.exp(_normalised(log_gaussian))
    moments = corrected_moments(skills, weights, gaussian_weights, start.mean, start.variance)
    skills += moments.mean - moments.weighted_mean
    diagnostics = _diagnose(log_weights, left_out.errors)
    loo = left_out_density + log_mean_ratio - left_out.log_means + constant
    worst_error = float(moments.mean_error.max(initial=0.0))
    return Solution(
        method="importance",
        mean=moments.mean,
        variance=moments.variance,
        convergence=Convergence("warning" not in diagnostics, count, worst_error),
        log_evidence=log_density + log_mean_ratio + float(constant.sum()),
        log_evidence_error=float(np.sqrt(np.sum((weights - gaussian_weights) ** 2))),
        loo=np.where(problem.table.scored, loo, np.minimum(loo, 0.0)),
        state={
            "mean_error": moments.mean_error,
            "sigma_error": moments.sigma_error,
            "loo_error": left_out.errors,
        },
        draws=skills[None],
        log_weights=log_weights[None],
        diagnostics=diagnostics,
    )


def _count(problem: Problem, draws: int | None) -> int:
    skills = max(len(problem.skills.time), 1)
    if draws is None:
        draws = max(_FEWEST_BY_DEFAULT, min(_DRAWS, _VALUES_BY_DEFAULT // skills))
    if check_count("draws", draws, least=_FEWEST) * skills > MAX_VALUES:
        raise InvalidParameter(
            f"{draws:,} draws of {skills:,} skills are more than the {MAX_VALUES:,} values that "
            "importance sampling keeps. Ask for fewer draws, or check a slice of the history, such "
            "as a range of dates or the most active competitors."
        )
    return draws


def _weigh(
    problem: Problem,
    gaussian: FactoredGaussian,
    mixture: Proposal,
    count: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats, Floats, LeftOut]:
    """Return draws, their log weights toward the Gaussian and the posterior, and LOO's sums."""
    ratios, left_out = Ratios(problem, gaussian.sites), LeftOut(len(problem.table))
    skills = np.empty((count, len(problem.skills.time)))
    log_gaussian, log_weights = np.empty(count), np.empty(count)
    width = max(16, _BATCH_VALUES // max(skills.shape[1], len(problem.gaps.better), 1))
    for first in range(0, count, width):
        batch = slice(first, min(first + width, count))
        skills[batch], log_gaussian[batch] = mixture.draw(batch.stop - first, rng)
        log_ratios, log_sites = ratios.at(skills[batch], rng)
        log_weights[batch] = log_gaussian[batch] + log_ratios.sum(axis=0)
        left_out.add(log_ratios, log_sites, log_gaussian[batch])
    return skills, log_gaussian, log_weights, left_out


def _normalised(log_weights: Floats) -> Floats:
    log_weights = log_weights - log_weights.max()
    return log_weights - log_total(log_weights)


def _diagnose(log_weights: Floats, loo_errors: Floats) -> dict[str, float | bool | str]:
    ess, k = 1 / float(np.exp(2 * log_weights).sum()), pareto_k(log_weights)
    diagnostics: dict[str, float | bool | str] = {"ess": ess, "pareto_k": k}
    if not k <= MAX_PARETO_K:
        diagnostics["warning"] = (
            f"Importance sampling cannot be trusted here: its weights have a heavy tail (Pareto k "
            f"is {k:.2f}, above {MAX_PARETO_K}), so even its errors are too small. Use NUTS, or "
            "check a slice of the history."
        )
    elif not ess >= _MIN_ESS:
        diagnostics["warning"] = (
            f"Importance sampling cannot be trusted here: its {len(log_weights):,} draws are "
            f"worth {ess:,.0f} independent ones, fewer than {_MIN_ESS}. Ask for more draws, or "
            "use NUTS."
        )
    if unsure := int((loo_errors > _MAX_LOO_ERROR).sum()):
        diagnostics["loo_warning"] = (
            f"The leave-one-out scores of {unsure:,} of {counted(len(loo_errors), 'event')} may be "
            f"off by more than {_MAX_LOO_ERROR} nats, since such an event moves the posterior a "
            "long way. For it, take the gap of the evidence with and without it."
        )
    return diagnostics
