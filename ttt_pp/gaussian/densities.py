"""The standard normal's log density and log distribution function, for NUTS.

EP takes its own from `tails`. The two share no code, so that each checks the other.
"""

import math
from typing import Any

from ttt_pp.model.compiled import compiled, inlined
from ttt_pp.model.namespace import namespace

_ROOT_TWO = math.sqrt(2)
_LOG_ROOT_TAU = math.log(2 * math.pi) / 2
# This many sds out, erfc is still far from underflow and its series is good to 1e-12.
_REMOTE = 30.0


def log_pdf(z: Any) -> Any:
    """Return the log density of a standard normal."""
    return -0.5 * z * z - _LOG_ROOT_TAU


def log_cdf(z: Any) -> Any:
    """Return ``log Φ(z)``. It and its derivative are finite and accurate in both tails.

    ``erfcx`` would be shorter, but numba cannot cache a function that calls it.
    """
    xp = namespace(z)
    distance = xp.where(z < 0, -z, z)
    remote = distance > _REMOTE
    near, far = xp.where(remote, 1.0, distance), xp.where(remote, distance, _REMOTE)
    x = 1 / (far * far)
    series = log_pdf(far) + xp.log((1 - x * (1 - 3 * x * (1 - 5 * x * (1 - 7 * x)))) / far)
    tail = xp.where(remote, series, xp.log(0.5 * xp.erfc(near / math.sqrt(2))))
    return xp.where(z < 0, tail, xp.log1mexp(tail))


scalar_log_pdf = inlined(log_pdf)


@compiled
def scalar_log_cdf(z: float) -> float:
    """Return ``log Φ(z)`` in a kernel."""
    if z > 0:
        return math.log1p(-0.5 * math.erfc(z / _ROOT_TWO))
    if z > -_REMOTE:
        return math.log(0.5 * math.erfc(-z / _ROOT_TWO))
    x = 1 / (z * z)
    return scalar_log_pdf(z) + math.log((1 - x * (1 - 3 * x * (1 - 5 * x * (1 - 7 * x)))) / -z)
