"""How far a fast answer is from the true posterior."""

from ttt_pp.checks.crosscheck import cross_check
from ttt_pp.checks.predictive import predictive_check
from ttt_pp.checks.result import CrossCheck
from ttt_pp.checks.suite import Scenario, scenarios

__all__ = ["CrossCheck", "Scenario", "cross_check", "predictive_check", "scenarios"]
