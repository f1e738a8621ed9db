"""Factorized EP's sites, with the sigmas and the evidence of the joint Gaussian that they imply.

Factorized EP finds nearly the sites that joint EP would. Its errors come afterwards, from treating
competitors as independent. This engine keeps the sites, and leaves the linear algebra to
`gaussian.solver`, whose cost is linear in the history.
"""

from ttt_pp.engines.corrected.iteration import score, solve

__all__ = ["score", "solve"]
