"""What the commands must know of any score likelihood, found by sampling it."""

import numpy as np

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.likelihood import ScoreFixture, ScoreLikelihood
from ttt_pp.tables.drift_text import format_likelihood


def _trial(likelihood: ScoreLikelihood, total: float) -> np.ndarray:
    ones = np.ones(32)
    fixture = ScoreFixture(ones, ones, total * ones)
    return np.array(likelihood.sample(fixture, 0.3 * ones, np.random.default_rng(0)))


def gives_counts(likelihood: ScoreLikelihood) -> bool:
    """Whether its scores are whole numbers."""
    return not (_trial(likelihood, 10) % 1).any()


def needs_total(likelihood: ScoreLikelihood) -> bool:
    """Whether it shares out a given number of points."""
    return not np.array_equal(_trial(likelihood, 10), _trial(likelihood, 20))


def check_total(total: int | None, likelihood: ScoreLikelihood, *, scored: bool) -> None:
    """Refuse a total that nothing would read."""
    if total is not None and not (scored and needs_total(likelihood)):
        where = f"under {format_likelihood(likelihood)}" if scored else "without scores"
        raise InvalidParameter(
            f"--total has no use {where}. Leave it out, or use --score-likelihood binomial."
        )
