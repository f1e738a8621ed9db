"""The margin between two Poisson counts, whose total is not observed.

With ``x = d / score_scale``, a margin ``k`` has the probability
``exp(k x − 2 rate cosh x) · I_|k|(2 rate)``, where ``I`` is a modified Bessel function.

References
----------
Karlis and Ntzoufras (2009), Bayesian modelling of football outcomes: using the Skellam's
distribution for the goal difference.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ttt_pp.likelihoods.poisson import Poisson
from ttt_pp.model.arrays import Floats
from ttt_pp.model.likelihood import ScoreFixture, Scores

_TERMS = np.arange(-22.0, 23.0)


@dataclass(frozen=True)
class Skellam(Poisson):
    """Like `Poisson`, where only the margin is known or trusted. Simulated losers score 0.

    Parameters
    ----------
    rate : float
        Each team's mean score when the two perform alike.
    """

    is_log_concave: ClassVar[bool] = True

    def log_density(self, outcome: Scores, gap: Any, xp: Any) -> Any:
        return self._log_kernel(outcome, gap, xp) + _log_bessel(abs(outcome.margin), self.rate, xp)

    def sample(self, fixture: ScoreFixture, gap: Floats, rng: np.random.Generator) -> Any:
        margin = np.subtract(*super().sample(fixture, gap, rng))
        return margin.clip(0), (-margin).clip(0)

    def fault(self, outcome: Scores) -> tuple[Any, str]:
        return np.abs(outcome.margin - np.round(outcome.margin)) > 1e-9, "a whole margin"


def _log_bessel(order: Any, rate: Any, xp: Any) -> Any:
    """Return ``log I_order(2 rate)``, by the terms of its series around the largest.

    Where many terms count they form a smooth bell, so every few of them stand for the rest.
    """
    order, rate = xp.asarray(order)[..., None], xp.asarray(rate)[..., None]
    largest = xp.constant(xp.floor((xp.sqrt(order**2 + 4 * rate**2) - order) / 2))
    stride = xp.maximum(xp.floor(xp.sqrt(largest) / 1.5), 1.0)
    place = largest + stride * _TERMS
    j = xp.maximum(place, 0.0)
    terms = (2 * j + order) * xp.log(rate) - xp.gammaln(j + 1) - xp.gammaln(j + order + 1)
    top = xp.constant(terms.max(axis=-1, keepdims=True))
    return top[..., 0] + xp.log((stride * (place >= 0) * xp.exp(terms - top)).sum(axis=-1))
