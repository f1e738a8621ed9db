"""The errors that the package raises. Those about input are also ``ValueError``."""

import inspect
import logging
import warnings

LOG = logging.getLogger("ttt_pp")
"""Says why a wait is long. Python shows its warnings on standard error unless told otherwise."""


class InferenceError(Exception):
    """Base of every error of this package."""


class InvalidParameter(InferenceError, ValueError):
    """A value, an event, a file or a size that cannot be taken."""


class TieWithoutDrawProbability(InferenceError, ValueError):
    """A tie whose draw margin is zero, which the model calls impossible."""


class ConflictingCompetitorConfig(InferenceError, ValueError):
    """One batch gives a competitor two values of one setting."""


class UnknownKey(InferenceError, ValueError):
    """A query names a competitor that the history does not know."""


class NotConverged(InferenceError):
    """EP reached ``max_iter``, or rounding stopped it short of ``epsilon``."""


class NonFiniteResult(InferenceError):
    """The arithmetic overflowed or gave NaN."""


class ReliabilityWarning(UserWarning):
    """Something in the results or the model makes an answer likely to mislead."""


def warn(text: str) -> None:
    """Give a `ReliabilityWarning` that points at the nearest caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("ttt_pp."):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, ReliabilityWarning, stacklevel=level)
