"""The standard normal's log density and log distribution function, for NUTS.

EP takes its own from `tails`. The two share no code, so that each checks the other.
"""

import math
from typing import Any

from ttt_pp.model.compiled import compiled, inlined
from ttt_pp.model.namespace import REMOTE

_ROOT_TWO = math.sqrt(2)
_LOG_ROOT_TAU = math.log(2 * math.pi) / 2


def log_pdf(z: Any) -> Any:
    """Return the log density of a standard normal."""
    return -0.5 * z * z - _LOG_ROOT_TAU


scalar_log_pdf = inlined(log_pdf)


@compiled
def scalar_log_cdf(z: float) -> float:
    """Return ``log Φ(z)`` in a kernel."""
    if z > 0:
        return math.log1p(-0.5 * math.erfc(z / _ROOT_TWO))
    if z > -REMOTE:
        return math.log(0.5 * math.erfc(-z / _ROOT_TWO))
    x = 1 / (z * z)
    return scalar_log_pdf(z) + math.log((1 - x * (1 - 3 * x * (1 - 5 * x * (1 - 7 * x)))) / -z)
