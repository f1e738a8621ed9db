"""The classic EP, which keeps each competitor's chain exact and competitors independent.

Members are numbered in the order that a sweep visits them: events by time, teams best first.
Each has a Gaussian *site*, which stands in for its event. Skills are held
less their prior means, so every chain has mean zero.

References
----------
Minka (2001), Expectation propagation for approximate Bayesian inference.
Dangauthier, Herbrich, Minka and Graepel (2007), TrueSkill Through Time.
"""

from ttt_pp.engines.factorized.iteration import solve

__all__ = ["solve"]
