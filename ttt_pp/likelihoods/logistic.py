"""Wins and ties under logistic noise, as in Elo and the Bradley–Terry model.

With ``σ`` the logistic function, and the gap ``x`` and margin ``m`` in units of the noise's scale,
a win has the probability ``σ(x − m)`` and a tie ``σ(x + m) σ(m − x) (1 − e⁻²ᵐ)``.

References
----------
Rao and Kupper (1967), Ties in paired-comparison experiments.
Trefethen and Weideman (2014), The exponentially convergent trapezoidal rule.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free, sqrt
from ttt_pp.model.likelihood import RankFixture, RankLikelihood, Ranks
from ttt_pp.model.namespace import special_namespace

# The scale of a logistic distribution with a standard deviation of 1.
_SCALE = math.sqrt(3) / math.pi
_NEGLIGIBLE = 1e-11


@dataclass(frozen=True)
class Logistic(RankLikelihood):
    """Like `Probit` with noise of the same variance, whose heavier tails forgive upsets more."""

    is_log_concave: ClassVar[bool] = True

    def log_density(self, outcome: Ranks, gap: Any, xp: Any) -> Any:
        lead, margin = (value / (_SCALE * outcome.sigma) for value in (gap, outcome.margin))
        width = xp.log(-xp.expm1(-2 * xp.where(outcome.tied, margin, 1.0)))
        tie = xp.log_expit(lead + margin) + xp.log_expit(margin - lead) + width
        return xp.where(outcome.tied, tie, xp.log_expit(outcome.sign * lead - margin))

    def sample(self, fixture: RankFixture, gap: Floats, rng: np.random.Generator) -> Floats:
        performance = rng.logistic(gap, _SCALE * fixture.sigma)
        return np.sign(performance) * (np.abs(performance) >= fixture.margin)

    def margin_factor(self, p_draw: Any) -> Any:
        return 2 * _SCALE * special_namespace(p_draw).arctanh(p_draw)


@allocation_free
def integrate(
    sign: float, sigma: float, margin: float, mean: float, variance: float
) -> tuple[float, float, float]:
    """Return ``Z``, and the shift of the gap's mean and its new variance, or a ``Z`` of 0.

    On equally spaced nodes both the Gaussian and the exponentials follow from the last node's by
    one product, so the trapezoid rule needs no function call for each. It declines a gap that is
    very wide or very far out, which general quadrature then takes.
    """
    scale, side = _SCALE * sigma, sign if sign else 1.0
    lead, margin, spread = side * mean / scale, margin / scale, sqrt(variance) / scale
    if not (spread < 20 and abs(lead) + margin < 100):
        return 0.0, 0.0, 0.0
    # The poles at ±iπ and the Gaussian each limit the step; both errors are then near 1e-10.
    step = 1 / sqrt(1.3 + 1.1 * spread * spread)
    odds, ratio, fall = (
        math.exp(margin - lead),
        math.exp(-step * spread),
        math.exp(-step * step / 2),
    )
    other = 0.0 if sign else math.exp(-2 * margin)
    mass, first, second = 0.0, 0.0, 0.0
    for direction in (1.0, -1.0):
        z, against, weight, decay = 0.0, odds, 1.0, fall
        if direction < 0:
            ratio = 1 / ratio
            z, against, weight, decay = -step, odds * ratio, fall, fall * fall * fall
        while True:
            term = weight / (1 + against)
            if not sign:
                term *= against / (1 + against * other)
            mass, first, second = mass + term, first + term * z, second + term * z * z
            if term < _NEGLIGIBLE * mass:
                break
            if not abs(z) < 14:
                return 0.0, 0.0, 0.0
            z, against = z + direction * step, against * ratio
            weight, decay = weight * decay, decay * fall * fall
    shift = first / mass
    total = mass * step / math.sqrt(2 * math.pi) * (1 - other)
    return total, side * shift * sqrt(variance), (second / mass - shift * shift) * variance
