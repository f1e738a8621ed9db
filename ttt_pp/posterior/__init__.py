"""Labelled queries and predictions over any engine's result."""

from ttt_pp.posterior.fit import Posterior, load
from ttt_pp.posterior.prediction.outcomes import MAX_PREDICTED_TEAMS, OutcomeDistribution

__all__ = ["MAX_PREDICTED_TEAMS", "OutcomeDistribution", "Posterior", "load"]
