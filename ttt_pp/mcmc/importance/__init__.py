"""Importance sampling from joint EP: the true posterior with no compiling and no Markov chain."""

from ttt_pp.mcmc.importance.proposal import Approximation
from ttt_pp.mcmc.importance.sampler import MAX_VALUES, importance_sample

__all__ = ["MAX_VALUES", "Approximation", "importance_sample"]
