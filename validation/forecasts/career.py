"""A drift for the rise and wear of a career."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import ttt_pp as ttt


@dataclass(frozen=True)
class CareerDrift(ttt.Drift):
    """Skill grows with the logarithm of events played, and ``wear`` a year takes it away.

    ``growth`` is the gain from each e-fold of ``1 + played / games``, and ``bend`` lets that gain
    itself change with experience. ``wear`` is the yearly loss after 100 events, and ``rust`` the
    cost of absences beyond about three months. It adds no variance.
    """

    growth: float = ttt.parameter(0.3)
    games: float = ttt.parameter(1.0, lower=0, strict=True)
    bend: float = ttt.parameter(0.0)
    wear: float = ttt.parameter(0.0)
    rust: float = ttt.parameter(0.0)

    def gain(self, steps: ttt.Steps, xp: Any) -> Any:
        before, after = (xp.log1p(n / self.games) for n in (steps.played_at_start, steps.played))
        learned = self.growth * (after - before) + self.bend * (after**2 - before**2) / 10
        years = steps.elapsed / 365
        lost = self.wear * years * steps.played / 100 + self.rust * np.log1p((4 * years) ** 2)
        return learned - lost
