"""Margins of scores under Gaussian noise: ``margin / score_scale ~ N(d, score_sigma²)``."""

import math
from dataclasses import dataclass

from ttt_pp.gaussian.tails import LOG_ROOT_TWO_PI, Moments
from ttt_pp.model.compiled import inlined
from ttt_pp.model.likelihood import ScoreLikelihood


@dataclass(frozen=True)
class Normal(ScoreLikelihood):
    """The margin, in skill units, is the gap in performances plus noise of ``score_sigma``."""


@inlined
def tilt(mean: float, variance: float, margin: float) -> Moments:
    """The moments of ``d = margin``, where ``variance`` includes the score's noise."""
    return (margin - mean) / variance, 1 / variance, 0.0


@inlined
def log_z(mean: float, variance: float, margin: float) -> float:
    """The log density of a margin in skill units."""
    return -0.5 * (math.log(variance) + (margin - mean) ** 2 / variance) - LOG_ROOT_TWO_PI
