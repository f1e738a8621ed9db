"""The built-in drifts. Times are in the history's unit, which is days for dates."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ttt_pp.model.clock import Time
from ttt_pp.model.drift import Drift, Matrix, Scales, Steps, is_heavy, parts_of
from ttt_pp.model.errors import InvalidParameter, warn
from ttt_pp.model.events import as_list
from ttt_pp.model.parametrised import parameter

# At a mean of four, more than these have a probability of 1 in 13,000.
_MOST_SHOCKS = 13
VOLATILITIES = np.linspace(-4, 4, 21).tolist()


@dataclass(frozen=True)
class ConstantDrift(Drift):
    """A random walk: adds the variance ``gamma² · elapsed``.

    Parameters
    ----------
    gamma : float
        The standard deviation of the change over one unit of time, in skill units.
    """

    gamma: float = parameter(0.03, lower=0)

    def variance(self, steps: Steps, xp: Any) -> Any:
        return self.gamma**2 * steps.elapsed


@dataclass(frozen=True)
class SqrtDrift(Drift):
    """Adds the variance ``gamma² · sqrt(elapsed)``: long absences count for less.

    Parameters
    ----------
    gamma : float
        The standard deviation of the change over one unit of time, in skill units.
    """

    gamma: float = parameter(0.03, lower=0)

    def variance(self, steps: Steps, xp: Any) -> Any:
        return self.gamma**2 * np.sqrt(steps.elapsed)


@dataclass(frozen=True)
class SaturatingDrift(Drift):
    """A random walk over short gaps, but no gap adds more than ``gamma² · timescale``.

    The variance is ``gamma² · timescale · (1 − exp(−elapsed / timescale))``.

    Parameters
    ----------
    gamma : float
        The standard deviation of the change over one unit of time, in skill units.
    timescale : float
        The gap beyond which a longer one adds little more, in the history's unit of time.
    """

    gamma: float = parameter(0.03, lower=0)
    timescale: float = parameter(365.0, lower=0, strict=True)

    def variance(self, steps: Steps, xp: Any) -> Any:
        return -(self.gamma**2) * self.timescale * xp.expm1(-steps.elapsed / self.timescale)


@dataclass(frozen=True)
class PerAppearanceDrift(Drift):
    """Adds the variance ``gamma²`` from one appearance to the next, however long that takes.

    Parameters
    ----------
    gamma : float
        The standard deviation of one step, in skill units.
    """

    gamma: float = parameter(0.03, lower=0)

    def variance(self, steps: Steps, xp: Any) -> Any:
        return self.gamma**2 * (steps.elapsed > 0).astype(float)


@dataclass(frozen=True)
class JumpDrift(Drift):
    """Adds the variance ``jump²`` at each of ``times``: an off-season, a patch.

    An event at such a time is played after the jump.

    Parameters
    ----------
    times : list of times
        When the jumps happen. Dates may be ISO text.
    jump : float
        The standard deviation of one jump, in skill units.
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

    Parameters
    ----------
    growth : float
        The whole gain, in skill units.
    games : float
        The events after which 63% of it has been made.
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

    Parameters
    ----------
    gamma : float
        As in `ConstantDrift`.
    timescale : float
        The time in which a deviation falls to 37%, in the history's unit of time.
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

    Parameters
    ----------
    amplitude : float
        The long-run standard deviation, in skill units.
    timescale : float
        The lag at which the correlation is about one half, in the history's unit of time.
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

    Parameters
    ----------
    gamma : float
        The standard deviation of the change over one unit of time, in skill units.
    nu : float
        The degrees of freedom, above 2. The fewer, the heavier the tails.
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


@dataclass(frozen=True)
class ShockDrift(Drift):
    """A Poisson number of shocks, ``rate`` in each unit of time, each adding ``N(0, size²)``.

    Parameters
    ----------
    rate : float
        The mean number of shocks in one unit of time.
    size : float
        The standard deviation of one shock, in skill units.
    """

    rate: float = parameter(0.001, lower=0)
    size: float = parameter(1.0, lower=0)

    def variance(self, steps: Steps, xp: Any) -> Any:
        return self.rate * self.size**2 * steps.elapsed

    def mixture(self, steps: Steps, xp: Any) -> Any:
        """Past four expected shocks, the counts are those of four, with the true mean and sd."""
        expected = self.rate * steps.elapsed
        few = xp.minimum(expected, 4.0)
        heights = [xp.ones_like(few)]
        for count in range(1, _MOST_SHOCKS + 1):
            heights.append(heights[-1] * few / count)
        total, stretch = sum(heights), xp.sqrt(xp.maximum(expected, 4.0) / 4)
        counts = [4 * stretch * (stretch - 1) + n * stretch for n in range(len(heights))]
        is_shock = [n > 0 for n in range(len(heights))]
        return Scales([h / total for h in heights], [self.size**2 * n for n in counts], is_shock)


@dataclass(frozen=True)
class VolatileDrift(Drift):
    """A random walk in which each competitor has its own ``gamma · exp(spread · N(0, 1))``.

    Parameters
    ----------
    gamma : float
        That of the median competitor, as in `ConstantDrift`.
    spread : float
        The standard deviation of the logarithms of the competitors' gammas.
    """

    gamma: float = parameter(0.03, lower=0)
    spread: float = parameter(0.5, lower=0)

    def gammas(self, xp: Any = np) -> list[Any]:
        """Return the values that EP lets a competitor's gamma take."""
        return [self.gamma * xp.exp(self.spread * node) for node in VOLATILITIES]

    def mixture(self, steps: Steps, xp: Any) -> Any:
        """All steps of one competitor are of the same component."""
        heights = np.exp(-np.square(VOLATILITIES) / 2)
        return (heights / heights.sum()).tolist(), [g**2 * steps.elapsed for g in self.gammas(xp)]


def volatile_part(drift: Drift) -> VolatileDrift | None:
    """Return the part that gives each competitor a volatility, if there is one."""
    heavy = list(filter(is_heavy, parts_of(drift)))
    found = next((part for part in heavy if isinstance(part, VolatileDrift)), None)
    if found is not None and len(heavy) > 1:
        raise InvalidParameter(
            f"{drift} adds a VolatileDrift to other steps that are not Gaussian. Keep one of them."
        )
    return found


@dataclass(frozen=True)
class CareerDrift(Drift):
    """The mean grows with the logarithm of events played, and falls with wear and absence.

    After ``n`` events the mean is up by ``growth · L + bend · L² / 10``, where
    ``L = log(1 + n / games)``. Each step of ``y`` years, of 365 units of time, then costs
    ``wear · y · n / 100 + rust · log(1 + 16 y²)``. It adds no variance. The defaults are of men's
    tennis, in days.

    Parameters
    ----------
    growth : float
        The gain from each unit of ``L``, in skill units.
    games : float
        The events after which the gain slows to a logarithm.
    bend : float
        Lets that gain itself change with experience.
    wear : float
        The loss in a year, after 100 events.
    rust : float
        The cost of absences beyond about three months.
    """

    growth: float = parameter(0.2)
    games: float = parameter(0.2, lower=0, strict=True)
    bend: float = parameter(0.16)
    wear: float = parameter(0.01)
    rust: float = parameter(0.007)

    def gain(self, steps: Steps, xp: Any) -> Any:
        before, after = (xp.log1p(n / self.games) for n in (steps.played_at_start, steps.played))
        learned = self.growth * (after - before) + self.bend * (after**2 - before**2) / 10
        years = steps.elapsed / 365
        lost = self.wear * years * steps.played / 100 + self.rust * np.log1p((4 * years) ** 2)
        return learned - lost


@dataclass(frozen=True)
class AgeDrift(Drift):
    """The mean follows a curve of age, for competitors with the attribute ``born``.

    The curve is two half parabolas. It adds no variance, and warns if nobody has ``born``.

    Parameters
    ----------
    peak : float
        The age at which they meet. Dates give ages in years, and other times in their own unit.
    rise, decline : float
        The gain over the ten years before the peak, and the loss over the ten after, in skill
        units.
    """

    peak: float = parameter(26.0, lower=0, strict=True)
    rise: float = parameter(1.0)
    decline: float = parameter(0.5)

    def curve(self, age: Any, xp: Any = np) -> Any:
        """Return the mean at each age, less that at the peak."""
        decades = (age - self.peak) / 10
        return -xp.where(decades < 0, self.rise, self.decline) * decades**2

    def ages(self, steps: Steps) -> tuple[Any, Any]:
        """Return the age at each step's start and at its end, or NaN without ``born``."""
        born, year = steps.attribute("born", as_time=True), 365.25 if steps.clock.is_calendar else 1
        return (steps.start - born) / year, (steps.end - born) / year

    def gain(self, steps: Steps, xp: Any) -> Any:
        if len(steps.start) and not steps.attributes.values.get("born"):
            warn(
                "AgeDrift changes nothing, because nobody has the attribute 'born'. Read ages or "
                "birth dates with the results, or call register(key, attributes={'born': ...})."
            )
        before, after = map(np.nan_to_num, self.ages(steps))
        return self.curve(after, xp) - self.curve(before, xp)


@dataclass(frozen=True)
class _Rotation(Drift):
    """The state is a wave's height, and its height a quarter of a period later."""

    amplitude: float = parameter(0.3, lower=0)
    period: float = parameter(365.25, lower=0, strict=True)

    def transition(self, steps: Steps, xp: Any) -> tuple[Matrix, Matrix]:
        angle = 2 * math.pi * steps.elapsed / self.period
        cos, sin = xp.cos(angle), xp.sin(angle)
        return [[cos, sin], [-sin, cos]], [[0.0, 0.0], [0.0, 0.0]]

    def stationary(self, xp: Any) -> Matrix | None:
        return [[self.amplitude**2, 0.0], [0.0, self.amplitude**2]]


@dataclass(frozen=True)
class PeriodicDrift(_Rotation):
    """Seasons: the skill changes as ``a · cos(2πt / period) + b · sin(2πt / period)`` does.

    Each competitor has its own ``a`` and ``b``, from ``N(0, amplitude²)``.

    Parameters
    ----------
    amplitude : float
        The standard deviation of the wave at any one time, in skill units.
    period : float
        The length of one cycle, in the history's unit of time.
    """

    def as_extra(self) -> Drift:
        return _Rotation().with_arrays(amplitude=self.amplitude, period=self.period)

    def transition(self, steps: Steps, xp: Any) -> tuple[Matrix, Matrix]:
        return (ConstantDrift(0) + self).transition(steps, xp)

    def stationary(self, xp: Any) -> Matrix | None:
        return (ConstantDrift(0) + self).stationary(xp)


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
    "shock": ShockDrift,
    "volatile": VolatileDrift,
    "career": CareerDrift,
    "age": AgeDrift,
    "periodic": PeriodicDrift,
}
"""The names that commands, study files and saved fits know the built-in drifts by."""
