"""The evidence by bridge sampling (Meng and Wong, 1996), with its standard error."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

from ttt_pp.engines.diagnostics import effective_size
from ttt_pp.engines.nuts.runs import Run
from ttt_pp.engines.nuts.target import Target
from ttt_pp.engines.nuts.whitening import fit_gaussian
from ttt_pp.model.arrays import Floats

# Draws from the proposal cost one evaluation each, a tenth of a draw of NUTS, so take more of them
# while the standard error, in nats, is above this.
_WANTED_ERROR = 0.02
_PROPOSALS_PER_DRAW = (1, 8)


class Evidence(NamedTuple):
    """A log marginal likelihood and its standard error."""

    value: float
    error: float


def bridge_evidence(target: Target, run: Run, rng: np.random.Generator) -> Evidence:
    """Bridge from each half of the draws to a Gaussian fitted to the other half, and average.

    A proposal fitted to the very draws that it is evaluated on would bias the estimate downward.
    """
    middle = run.white.shape[1] // 2
    halves = slice(None, middle), slice(middle, None)
    first, second = (_from_half(target, run, *pair, rng) for pair in (halves, halves[::-1]))
    # Each half's errors shift the other's proposal, which ties the two estimates a little. Half
    # their difference is a second view of the error that needs no independence of draws.
    error = max(np.hypot(first.error, second.error), abs(first.value - second.value)) / 2
    return Evidence((first.value + second.value) / 2, float(error))


def _from_half(
    target: Target, run: Run, fitted: slice, used: slice, rng: np.random.Generator
) -> Evidence:
    whitening, size = run.whitening, run.white.shape[2]
    mean, precision = fit_gaussian(
        run.white[:, fitted].reshape(-1, size), run.gradient[:, fitted].reshape(-1, size)
    )
    factor = linalg.cholesky(precision, lower=True)
    constant = np.log(np.diag(factor)).sum() - size * np.log(2 * np.pi) / 2 - whitening.log_jacobian

    def log_proposal(standard: Floats) -> Floats:
        return constant - (standard**2).sum(axis=-1) / 2

    def propose(count: int) -> Floats:
        standard = rng.standard_normal((count, size))
        white = mean + linalg.solve_triangular(factor, standard.T, lower=True, trans="T").T
        points = whitening.centre + whitening.stretch(white)
        density = np.array([target.evaluate(point)[0] for point in points])
        return np.where(np.isfinite(density), density, -np.inf) - log_proposal(standard)

    at_draws = run.density[:, used] - log_proposal((run.white[:, used] - mean) @ factor)
    batches: list[Floats] = []
    for wanted in _PROPOSALS_PER_DRAW:
        batches.extend(propose(at_draws.size) for _ in range(wanted - len(batches)))
        evidence = solve_bridge(at_draws, np.concatenate(batches))
        if evidence.error <= _WANTED_ERROR * np.sqrt(2):
            break
    return evidence


def solve_bridge(at_draws: Floats, at_proposals: Floats) -> Evidence:
    """Return the optimal bridge's estimate from log ratios of the density to the proposal's.

    Parameters
    ----------
    at_draws : ndarray, shape (chains, draws)
        At correlated draws from the posterior.
    at_proposals : ndarray, shape (proposals,)
        At independent draws from the proposal.
    """
    effective = min(effective_size(at_draws[..., None])[0], at_draws.size)
    odds = np.log(effective / len(at_proposals))

    def terms(value: float) -> tuple[Floats, Floats]:
        return (
            special.log_expit(value - odds - at_draws),
            special.log_expit(at_proposals + odds - value),
        )

    def imbalance(value: float) -> float:
        of_draws, of_proposals = terms(value)
        total = special.logsumexp(of_draws) - np.log(of_draws.size) + np.log(effective)
        return float(total - special.logsumexp(of_proposals))

    reachable = at_proposals[np.isfinite(at_proposals)]
    if not len(reachable):
        return Evidence(np.nan, np.nan)
    ends = np.array([at_draws.min(), at_draws.max(), reachable.max()])
    value = optimize.brentq(imbalance, ends.min() - 50, ends.max() + 50)
    # The relative errors of the two averages add (Frühwirth-Schnatter, 2004).
    of_draws, of_proposals = (np.exp(term - term.max()) for term in terms(value))
    variance = of_draws.var() / of_draws.mean() ** 2 / effective_size(of_draws[..., None])[0]
    variance += of_proposals.var() / of_proposals.mean() ** 2 / len(of_proposals)
    return Evidence(float(value), float(np.sqrt(variance)))
