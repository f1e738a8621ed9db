"""What an event says of one difference, and what that does to a Gaussian belief about it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import erfinv, roots_legendre

_NODES, _WEIGHTS = roots_legendre(64)
# A density this many nats below its peak is lost in rounding.
_NEGLIGIBLE = 45.0


class Tilted(NamedTuple):
    """The integral and the moments of a Gaussian times a likelihood."""

    log_mass: float
    mean: float
    variance: float


@dataclass(frozen=True)
class Interval:
    """A win or a tie: the difference lies between two bounds."""

    lower: float
    upper: float

    def tilt(self, mean: float, variance: float) -> Tilted:
        """Truncate ``N(mean, variance)`` to the interval.

        Gauss-Legendre quadrature around the peak needs no special case for a far tail or a
        narrow tie, and shares no formula with the engines that it checks.
        """
        sd = math.sqrt(variance)
        peak = min(max(mean, self.lower), self.upper)
        z = (peak - mean) / sd
        # At u sds from the peak the density has fallen by z u + u²/2 nats.
        reach = 2 * _NEGLIGIBLE / (math.sqrt(z * z + 2 * _NEGLIGIBLE) + abs(z))
        start = max((self.lower - peak) / sd, -reach)
        stop = min((self.upper - peak) / sd, reach)
        u = (start + stop) / 2 + (stop - start) / 2 * _NODES
        mass = _WEIGHTS * np.exp(-u * (z + u / 2))
        total = mass.sum()
        centre = mass @ u / total
        return Tilted(
            math.log(total * (stop - start) / 2 / math.sqrt(2 * math.pi)) - z * z / 2,
            peak + sd * centre,
            variance * (mass @ (u - centre) ** 2) / total,
        )


@dataclass(frozen=True)
class Score:
    """A score margin: `value` is observed as ``N(difference, sigma²)``.

    Both are in skill units. The density is in the scores' own, of which `scale` make one.
    """

    value: float
    sigma: float
    scale: float = 1.0

    def tilt(self, mean: float, variance: float) -> Tilted:
        """Condition ``N(mean, variance)`` on the margin."""
        total = variance + self.sigma**2
        surprise = self.value - mean
        return Tilted(
            -(math.log(2 * math.pi * total) + surprise**2 / total) / 2 - math.log(self.scale),
            mean + variance / total * surprise,
            variance * self.sigma**2 / total,
        )


Outcome = Interval | Score


def probit_margin(p_draw: float, variance: float) -> float:
    """Return the margin within which ``N(0, variance)`` falls with probability `p_draw`."""
    # Φ⁻¹((1 + p)/2) = √2 erf⁻¹(p), which keeps the digits of a tiny p.
    return float(erfinv(p_draw) * np.sqrt(2 * variance))


def ranked_interval(first: float, second: float, margin: float) -> Interval:
    """Return where two teams' ranks put the first one's performance less the second's."""
    if first != second:
        return Interval(margin, np.inf) if first < second else Interval(-np.inf, -margin)
    if margin == 0:
        raise ValueError("A tie has a zero margin. Give p_draw and beta above 0.")
    return Interval(-margin, margin)
