"""Margins of scores under Gaussian noise: ``margin / score_scale ~ N(d, score_sigma²)``."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ttt_pp.gaussian.tails import LOG_ROOT_TWO_PI, Moments
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import inlined
from ttt_pp.model.likelihood import ScoreFixture, ScoreLikelihood, Scores


@dataclass(frozen=True)
class Normal(ScoreLikelihood):
    """The margin, in skill units, is the gap in performances plus noise of ``score_sigma``."""

    is_gaussian: ClassVar[bool] = True
    is_log_concave: ClassVar[bool] = True

    def log_density(self, outcome: Scores, gap: Any, xp: Any) -> Any:
        misfit = (outcome.margin / outcome.scale - gap) / outcome.sigma
        return -0.5 * misfit**2 - (xp.log(outcome.sigma * outcome.scale) + LOG_ROOT_TWO_PI)

    def sample(self, fixture: ScoreFixture, gap: Floats, rng: np.random.Generator) -> Any:
        margin = fixture.scale * rng.normal(gap, fixture.sigma)
        return margin.clip(0), (-margin).clip(0)

    def peak(self, outcome: Scores, xp: Any) -> tuple[Any, Any]:
        return outcome.margin / outcome.scale, outcome.sigma

    def margin_moments(self, fixture: ScoreFixture, mean: Floats, variance: Floats) -> Any:
        return fixture.scale * mean, fixture.scale**2 * (variance + fixture.sigma**2)


@inlined
def tilt(mean: float, variance: float, margin: float) -> Moments:
    """The moments of ``d = margin``, where ``variance`` includes the score's noise."""
    return (margin - mean) / variance, 1 / variance, 0.0


@inlined
def log_z(mean: float, variance: float, margin: float) -> float:
    """The log density of a margin in skill units."""
    return -0.5 * (math.log(variance) + (margin - mean) ** 2 / variance) - LOG_ROOT_TWO_PI


def log_constant(variance: Floats, power: Floats, scale: float) -> Floats:
    """Return what turns ``log N(margin; d, variance / power)`` into the powered log density.

    That density is in the scores' own units, and ``variance`` is the margin's given the skills.
    """
    spread = (1 - power) * (0.5 * np.log(variance) + LOG_ROOT_TWO_PI) - 0.5 * np.log(power)
    return spread - power * math.log(scale)
