"""Margins of scores with outliers: ``margin / score_scale ~ d + score_sigma · t(nu)``.

It is not log-concave. A freak result can leave the gap less certain than it was, and EP's site for
that result then has a negative precision.

References
----------
Jylänki, Vanhatalo and Vehtari (2011), Robust Gaussian process regression with a Student-t
likelihood.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ttt_pp.model.arrays import Floats
from ttt_pp.model.likelihood import ScoreFixture, ScoreLikelihood, Scores
from ttt_pp.model.parametrised import parameter


@dataclass(frozen=True)
class StudentT(ScoreLikelihood):
    """Like `Normal`, but a rout moves the ratings less than its size would say.

    Parameters
    ----------
    nu : float
        The degrees of freedom. The fewer, the heavier the tails.
    """

    nu: float = parameter(4.0, lower=0, strict=True)

    def log_density(self, outcome: Scores, gap: Any, xp: Any) -> Any:
        nu, half = self.nu, (self.nu + 1) / 2
        misfit = (outcome.margin / outcome.scale - gap) / (outcome.sigma * nu**0.5)
        spread = outcome.sigma * outcome.scale * (math.pi * nu) ** 0.5
        return xp.gammaln(half) - xp.gammaln(nu / 2) - xp.log(spread) - half * xp.log1p(misfit**2)

    def sample(self, fixture: ScoreFixture, gap: Floats, rng: np.random.Generator) -> Any:
        margin = fixture.scale * (gap + fixture.sigma * rng.standard_t(self.nu, gap.shape))
        return margin.clip(0), (-margin).clip(0)

    def peak(self, outcome: Scores, xp: Any) -> tuple[Any, Any]:
        return outcome.margin / outcome.scale, outcome.sigma

    def margin_moments(self, fixture: ScoreFixture, mean: Floats, variance: Floats) -> Any:
        with np.errstate(divide="ignore"):
            spread = np.divide(self.nu, np.maximum(self.nu - 2, 0))
        return fixture.scale * mean, fixture.scale**2 * (variance + spread * fixture.sigma**2)
