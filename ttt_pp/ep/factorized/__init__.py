"""The classic EP, which keeps each competitor's chain exact and competitors independent.

A *slot* is one member of one event. Slots lie in the order that a sweep visits them: events by
time, teams best first. Each has a Gaussian *site*, which stands in for its event. Skills are held
less their prior means, so every chain has mean zero.
"""

from ttt_pp.ep.factorized.iteration import solve

__all__ = ["solve"]
