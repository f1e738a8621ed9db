"""Labelled queries and predictions over any engine's result."""

from ttt_pp.posterior.fit import Posterior

__all__ = ["Posterior"]
