"""A normal distribution over one skill."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.ranges import FINITE, NON_NEGATIVE, Range


@dataclass(frozen=True, slots=True)
class Gaussian:
    """The normal distribution ``N(mu, sigma²)``.

    ``+`` and ``-`` give the sum and difference of independent variables. ``*`` and ``/`` between
    two Gaussians multiply and divide their densities; with a number they scale the variable.

    Parameters
    ----------
    mu : float
        The mean.
    sigma : float
        The standard deviation: 0 for a known value, infinite for no knowledge.
    """

    mu: float = 0.0
    sigma: float = 6.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "mu", FINITE.check("mu", self.mu))
        if self.sigma != math.inf:
            object.__setattr__(self, "sigma", NON_NEGATIVE.check("sigma", self.sigma))

    @property
    def variance(self) -> float:
        """``sigma²``."""
        return self.sigma * self.sigma

    @property
    def precision(self) -> float:
        """``1 / sigma²``."""
        return 1 / self.variance if self.variance else math.inf

    @property
    def precision_mean(self) -> float:
        """``mu / sigma²``."""
        return self.mu * self.precision if self.mu else 0.0

    def __iter__(self) -> Iterator[float]:
        return iter((self.mu, self.sigma))

    def __neg__(self) -> Gaussian:
        return Gaussian(-self.mu, self.sigma)

    def __add__(self, other: Gaussian | float) -> Gaussian:
        if isinstance(other, Gaussian):
            return Gaussian(self.mu + other.mu, math.hypot(self.sigma, other.sigma))
        if isinstance(other, Real):
            return Gaussian(self.mu + other, self.sigma)
        return NotImplemented

    __radd__ = __add__

    def __sub__(self, other: Gaussian | float) -> Gaussian:
        return self + -other

    def __rsub__(self, other: float) -> Gaussian:
        return -self + other

    def __mul__(self, other: Gaussian | float) -> Gaussian:
        if isinstance(other, Real):
            return Gaussian(self.mu * other, self.sigma * abs(other) if other else 0.0)
        if not isinstance(other, Gaussian):
            return NotImplemented
        narrow, wide = (self, other) if self.sigma <= other.sigma else (other, self)
        if wide.sigma == 0 and narrow.mu != wide.mu:
            raise InvalidParameter(f"{self} and {other} exclude each other; they have no product.")
        if narrow.sigma == 0 or wide.sigma == math.inf:
            return narrow
        return narrow._with_density(wide.mu, (narrow.sigma / wide.sigma) ** 2)

    __rmul__ = __mul__

    def __truediv__(self, other: Gaussian | float) -> Gaussian:
        if isinstance(other, Real):
            return self * (1 / other)
        if not isinstance(other, Gaussian):
            return NotImplemented
        if other.sigma == math.inf:
            return self
        if self == other:
            return Gaussian(0, math.inf)
        if other.sigma <= self.sigma:
            raise InvalidParameter(
                f"{self} / {other} is no distribution: the divisor must be the wider of the two."
            )
        return self._with_density(other.mu, -((self.sigma / other.sigma) ** 2))

    def _with_density(self, mu: float, relative_precision: float) -> Gaussian:
        total = 1 + relative_precision
        shift = (mu - self.mu) * relative_precision / total
        return Gaussian(self.mu + shift, self.sigma / math.sqrt(total))

    def forget(self, gamma: float, elapsed: float = 1.0) -> Gaussian:
        """Return this belief after a random walk has added ``gamma² · elapsed`` to its variance."""
        step = NON_NEGATIVE.check("gamma", gamma) * NON_NEGATIVE.check("elapsed", elapsed) ** 0.5
        return Gaussian(self.mu, math.hypot(self.sigma, step))

    def isclose(self, other: Gaussian, *, rel_tol: float = 1e-9, abs_tol: float = 1e-6) -> bool:
        """Whether both means and sigmas are close, as in ``math.isclose(rel_tol=, abs_tol=)``."""
        return all(
            math.isclose(mine, theirs, rel_tol=rel_tol, abs_tol=abs_tol)
            for mine, theirs in zip(self, other, strict=True)
        )

    def probability_below(self, value: float) -> float:
        """``P(X < value)``, to full relative accuracy far into the lower tail."""
        if math.isnan(value):
            raise InvalidParameter("value is nan, but must be a number.")
        if self.sigma == 0 or math.isinf(value):
            return float(self.mu < value)
        return 0.5 * math.erfc((self.mu - value) / self.sigma / math.sqrt(2))

    def probability_above(self, value: float) -> float:
        """``P(X > value)``, to full relative accuracy far into the upper tail."""
        return (-self).probability_below(-value)

    def interval(self, probability: float = 0.95) -> tuple[float, float]:
        """Return the central interval that holds ``probability`` of the mass."""
        mass = Range(0, 1, strict=True).check("probability", probability)
        reach = -NormalDist().inv_cdf((1 - mass) / 2) * self.sigma
        return self.mu - reach, self.mu + reach
