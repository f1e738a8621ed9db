"""The first score out of the total, each point won with the probability ``Φ(d / point_sigma)``."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.likelihood import ScoreFixture, ScoreLikelihood, Scores
from ttt_pp.model.parametrised import parameter


@dataclass(frozen=True)
class Binomial(ScoreLikelihood):
    """Points, games or frames that each go to one of two teams. Their number is taken as given.

    Parameters
    ----------
    point_sigma : float
        The luck in one point, in skill units.
    """

    point_sigma: float = parameter(5.0, lower=0, strict=True)

    is_log_concave: ClassVar[bool] = True

    def log_density(self, outcome: Scores, gap: Any, xp: Any) -> Any:
        won, lost, lead = outcome.first, outcome.second, gap / self.point_sigma
        ways = xp.gammaln(outcome.total + 1) - xp.gammaln(won + 1) - xp.gammaln(lost + 1)
        return ways + won * xp.log_ndtr(lead) + lost * xp.log_ndtr(-lead)

    def sample(self, fixture: ScoreFixture, gap: Floats, rng: np.random.Generator) -> Any:
        from scipy.special import ndtr

        if np.isnan(fixture.total).any():
            raise InvalidParameter(f"{self} needs the number of points played. Give it as total.")
        won = rng.binomial(np.asarray(fixture.total).astype(np.int64), ndtr(gap / self.point_sigma))
        return 1.0 * won, fixture.total - won

    def fault(self, outcome: Scores) -> tuple[Any, str]:
        scores = np.array([outcome.first, outcome.second])
        return ((scores < 0) | (scores % 1 > 0)).any(axis=0), "whole numbers from 0"

    def peak(self, outcome: Scores, xp: Any) -> tuple[Any, Any]:
        # A tenth of a point for each side keeps the peak of a whitewash finite.
        share, count = (outcome.first + 0.1) / (outcome.total + 0.2), outcome.total + 0.2
        lead = math.sqrt(2) * xp.erfinv(2 * share - 1)
        width = xp.sqrt(2 * math.pi * share * (1 - share) / count) * xp.exp(lead**2 / 2)
        return self.point_sigma * lead, self.point_sigma * xp.minimum(width, 1.0)
