"""The range of a number, stated once for validation, tuning and sampling."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from ttt_pp.model.errors import InvalidParameter


@dataclass(frozen=True)
class Range:
    """The finite numbers from ``lower`` up to, but without, ``upper``.

    ``strict`` leaves out ``lower`` too.
    """

    lower: float = -math.inf
    upper: float = math.inf
    strict: bool = False

    def __contains__(self, value: float) -> bool:
        above = value > self.lower if self.strict else value >= self.lower
        return above and value < self.upper and math.isfinite(value)

    def __str__(self) -> str:
        limits = []
        if self.lower > -math.inf:
            limits.append(f" {'above' if self.strict else 'of at least'} {self.lower:g}")
        if self.upper < math.inf:
            limits.append(f" below {self.upper:g}")
        return "a finite number" + " and".join(limits)

    def check(self, name: str, value: Any) -> float:
        """Return ``value`` as a float, or refuse it under ``name``."""
        if not isinstance(value, float | int | Real) or float(value) not in self:
            raise InvalidParameter(f"{name} is {value!r}, but must be {self}.")
        return float(value)


FINITE = Range()
NON_NEGATIVE = Range(0)
POSITIVE = Range(0, strict=True)
PROBABILITY = Range(0, 1)


def check_count(name: str, value: Any, *, least: int = 1) -> int:
    """Return ``value`` as an integer of at least ``least``, or refuse it under ``name``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InvalidParameter(
            f"{name} is {value!r}, but must be a whole number of at least {least}."
        )
    return int(value)


def is_symbolic(value: Any) -> bool:
    """Whether ``value`` is a PyTensor variable, which has no number to check yet."""
    return hasattr(value, "owner") and hasattr(value, "eval")
