"""The built-in drifts. Times are in the history's unit, which is days for dates."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ttt_pp.model.clock import Time
from ttt_pp.model.drift import Drift, Matrix, Steps
from ttt_pp.model.events import as_list
from ttt_pp.model.parametrised import parameter


@dataclass(frozen=True)
class ConstantDrift(Drift):
    """A random walk: adds the variance ``gamma² · elapsed``."""

    gamma: float = parameter(0.03, lower=0)

    def variance(self, steps: Steps, xp: Any) -> Any:
        return self.gamma**2 * steps.elapsed


@dataclass(frozen=True)
class SqrtDrift(Drift):
    """Adds the variance ``gamma² · sqrt(elapsed)``: long absences count for less."""

    gamma: float = parameter(0.03, lower=0)

    def variance(self, steps: Steps, xp: Any) -> Any:
        return self.gamma**2 * np.sqrt(steps.elapsed)


@dataclass(frozen=True)
class SaturatingDrift(Drift):
    """A random walk over short gaps, but no gap adds more than ``gamma² · timescale``.

    The variance is ``gamma² · timescale · (1 − exp(−elapsed / timescale))``.
    """

    gamma: float = parameter(0.03, lower=0)
    timescale: float = parameter(365.0, lower=0, strict=True)

    def variance(self, steps: Steps, xp: Any) -> Any:
        return -(self.gamma**2) * self.timescale * xp.expm1(-steps.elapsed / self.timescale)


@dataclass(frozen=True)
class PerAppearanceDrift(Drift):
    """Adds the variance ``gamma²`` from one appearance to the next, however long that takes."""

    gamma: float = parameter(0.03, lower=0)

    def variance(self, steps: Steps, xp: Any) -> Any:
        return self.gamma**2 * (steps.elapsed > 0).astype(float)


@dataclass(frozen=True)
class JumpDrift(Drift):
    """Adds the variance ``jump²`` at each of ``times``: an off-season, a patch.

    An event at such a time is played after the jump.
    """

    times: tuple[Time | str, ...]
    jump: float = parameter(0.5, lower=0)

    def __post_init__(self) -> None:
        object.__setattr__(self, "times", tuple(as_list(self.times, "times of JumpDrift")))
        super().__post_init__()

    def variance(self, steps: Steps, xp: Any) -> Any:
        jumps = np.sort([steps.clock.position(time) for time in self.times])
        passed = jumps.searchsorted(steps.end, "right") - jumps.searchsorted(steps.start, "right")
        return self.jump**2 * passed.astype(float)


@dataclass(frozen=True)
class ExperienceDrift(Drift):
    """Newcomers improve: after ``n`` events the mean is up by ``growth · (1 − exp(−n / games))``.

    It adds no variance, so add it to a drift that does.
    """

    growth: float = parameter(1.0)
    games: float = parameter(30.0, lower=0, strict=True)

    def gain(self, steps: Steps, xp: Any) -> Any:
        before, after = steps.played_at_start.astype(float), steps.played.astype(float)
        return self.growth * (xp.exp(-before / self.games) - xp.exp(-after / self.games))


@dataclass(frozen=True)
class MeanRevertingDrift(Drift):
    """An Ornstein–Uhlenbeck process around the competitor's prior mean.

    Over short gaps it is ``ConstantDrift(gamma)``. A deviation decays by ``exp(−elapsed /
    timescale)``, and the long-run variance is ``gamma² · timescale / 2``.
    """

    gamma: float = parameter(0.03, lower=0)
    timescale: float = parameter(365.0, lower=0, strict=True)

    def transition(self, steps: Steps, xp: Any) -> tuple[Matrix, Matrix]:
        decay = -steps.elapsed / self.timescale
        return [[xp.exp(decay)]], [[-self.stationary(xp)[0][0] * xp.expm1(2 * decay)]]

    def stationary(self, xp: Any) -> Matrix:
        return [[self.gamma**2 * self.timescale / 2]]


@dataclass(frozen=True)
class MaternDrift(Drift):
    """A smooth Matérn 3/2 process around the competitor's prior mean.

    Its long-run covariance at lag ``t`` is ``amplitude² · (1 + r) · exp(−r)``, where
    ``r = √3 · t / timescale``. The extra state is the slope, per unit of ``r``.
    """

    amplitude: float = parameter(1.0, lower=0)
    timescale: float = parameter(365.0, lower=0, strict=True)

    def transition(self, steps: Steps, xp: Any) -> tuple[Matrix, Matrix]:
        r = math.sqrt(3) * steps.elapsed / self.timescale
        decay = xp.exp(-r)
        move = [[(1 + r) * decay, r * decay], [-r * decay, (1 - r) * decay]]
        # Q = amplitude² (I − A Aᵀ). Its first entry is of order r³, so it needs a series.
        x = 2 * r
        lost, small = xp.exp(-x), xp.minimum(x, 0.1)
        series = sum(small**k / float(math.factorial(k)) for k in range(3, 12))
        level = xp.where(x < 0.1, lost * series, 1 - lost * (1 + x + x**2 / 2))
        cross = lost * x**2 / 2
        size = self.amplitude**2
        return move, [[size * level, size * cross], [size * cross, size * (level + 2 * x * lost)]]

    def stationary(self, xp: Any) -> Matrix:
        return [[self.amplitude**2, 0.0], [0.0, self.amplitude**2]]


@dataclass(frozen=True)
class StudentTDrift(Drift):
    """Heavy-tailed steps with ``nu`` degrees of freedom and the variance ``gamma² · elapsed``.

    Only NUTS and the simulator take it. `gaussian` is its stand-in for EP.
    """

    gamma: float = parameter(0.03, lower=0)
    nu: float = parameter(4.0, lower=2, strict=True)

    def variance(self, steps: Steps, xp: Any) -> Any:
        return self.gamma**2 * steps.elapsed

    def degrees_of_freedom(self) -> Any:
        return self.nu

    def gaussian(self) -> ConstantDrift:
        """Return the Gaussian drift of equal variance."""
        return ConstantDrift(self.gamma)


BUILT_IN: dict[str, type[Drift]] = {
    "constant": ConstantDrift,
    "sqrt": SqrtDrift,
    "saturating": SaturatingDrift,
    "per-appearance": PerAppearanceDrift,
    "jump": JumpDrift,
    "experience": ExperienceDrift,
    "mean-reverting": MeanRevertingDrift,
    "matern": MaternDrift,
    "student-t": StudentTDrift,
}
"""The names that commands, study files and saved fits know the built-in drifts by."""
