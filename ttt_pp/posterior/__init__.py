"""Labelled queries and predictions over any engine's result."""

from ttt_pp.likelihoods.fields.outcomes import MAX_PREDICTED_TEAMS, OutcomeDistribution
from ttt_pp.posterior.fit import Posterior, load

__all__ = ["MAX_PREDICTED_TEAMS", "OutcomeDistribution", "Posterior", "load"]
