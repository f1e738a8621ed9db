"""How much care the next factorization of a large history needs, foreseen from the last ones.

While the sites are far from their fixed point, single precision moves them as well as double, in
half the time. And the last factorization should find the skills' variances on its way back. A
wrong guess costs only time: no fit ends in single precision.
"""

import math

import numpy as np

from ttt_pp.gaussian.blocks import BlockPlan
from ttt_pp.gaussian.sites import Sites
from ttt_pp.gaussian.smoothed import Smoothed
from ttt_pp.model.errors import NonFiniteResult

# The flops of an iteration from which single precision saves enough to be worth compiling.
_MANY_FLOPS = 5e9
# What the first iteration is taken to leave of the mismatch, and the most that counts as progress.
_USUAL_RATE, _SLOW_RATE = 0.03, 0.5
# Single precision is used where rounding is under this share of the least noise's sigma,
_ROUGHEST = 1e-4
# and that noise is within this factor of 1. Sites weaker than it by as much are raised to there.
_RANGE = 1e8


class Pace:
    """Follows the mismatch of the moments, which falls by about the same factor each time.

    Attributes
    ----------
    is_rough : bool
        Whether the last factorization was in single precision.
    """

    def __init__(self, plan: BlockPlan, epsilon: float, *, may_be_rough: bool) -> None:
        self._plan, self._epsilon = plan, epsilon
        self.is_rough = may_be_rough and plan.schedule.flops >= _MANY_FLOPS
        self._last = self._expected = math.inf

    def note(self, mismatch: float) -> None:
        """Take the mismatch that the last factorization found."""
        rate = mismatch / self._last if 0 < self._last < math.inf else _USUAL_RATE
        self._last, self._expected = mismatch, mismatch * rate if rate < _SLOW_RATE else math.nan

    def smoothed(self, sites: Sites, *, is_last: bool) -> Smoothed:
        """Return the prior times the sites, with as much care as is needed."""
        is_last |= self._expected <= 2 * self._epsilon
        if self.is_rough and not is_last and (fitted := self._rough(sites)) is not None:
            return fitted
        self.is_rough = False
        return Smoothed.of(self._plan, sites, whole=is_last)

    def _rough(self, sites: Sites) -> Smoothed | None:
        least = float((self._plan.problem.pair_noise + sites.variance).min())
        if not 1 / _RANGE < least < _RANGE:
            return None
        # Rounding is relative to the widest variance that the front holds.
        widest = max(float(self._plan.chains.marginal_variances().max()), least)
        rounding = float(np.finfo(np.float32).eps) * widest / math.sqrt(least)
        if not (rounding < _ROUGHEST * math.sqrt(least) and rounding < self._expected):
            return None
        raised = sites._replace(variance=np.minimum(sites.variance, _RANGE * least))
        try:
            with np.errstate(all="ignore"):
                fitted = Smoothed.of(self._plan, raised, np.float32)
        except NonFiniteResult:
            return None
        return fitted if np.isfinite(fitted.cavities).all() else None
