"""The correlations that a factorized fit leaves out, by whichever solver is quicker for a query."""

from __future__ import annotations

from ttt_pp.gaussian.factored import FactoredGaussian
from ttt_pp.gaussian.iterative import IterativeGaussian
from ttt_pp.gaussian.queries import MeasuredGaussian
from ttt_pp.gaussian.schedule import memory_limit
from ttt_pp.gaussian.sites import Sites
from ttt_pp.model.arrays import Floats
from ttt_pp.model.problem import Problem

# Costs in the time of one flop of a matrix product. Only their orders of magnitude matter.
_ITERATING_A_SKILL = 5e4
_SMALL = 2_000
_FEW_COLUMNS = 8


class CorrelatedGaussian:
    """The prior times the sites on the gaps, as `MeasuredGaussian` takes them.

    A small history, or a query of many rows, is factored as joint EP would. Otherwise each row
    costs one solve by conjugate gradients, which fits in memory at any size.
    """

    def __init__(self, problem: Problem, sites: Sites, centre: Floats | None = None) -> None:
        self._gaps, self._skills = len(sites.location), len(problem.skills.time)
        self._factored = FactoredGaussian(problem, sites, centre)
        self.iterative = IterativeGaussian(problem, sites, centre)

    def solver(self, columns: int) -> MeasuredGaussian:
        """Return the quicker solver for so many right-hand sides."""
        if self._gaps > _SMALL and columns <= _FEW_COLUMNS:
            return self.iterative
        schedule = self._factored.schedule
        quicker = (
            self._gaps <= _SMALL or schedule.cost < _ITERATING_A_SKILL * self._skills * columns
        )
        fits = schedule.memory < memory_limit() / 4
        return self._factored if quicker and fits else self.iterative
