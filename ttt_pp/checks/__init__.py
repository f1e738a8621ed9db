"""How far a fast answer is from the true posterior."""

from ttt_pp.checks.crosscheck import cross_check
from ttt_pp.checks.result import CrossCheck

__all__ = ["CrossCheck", "cross_check"]
