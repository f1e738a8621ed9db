"""The correlations that a factorized fit leaves out, by whichever solver is quicker for a query."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from ttt_pp.ep.covariance.iterative import IterativeGaussian
from ttt_pp.ep.joint import JointGaussian
from ttt_pp.ep.joint.queries import SkillGaussian
from ttt_pp.ep.joint.schedule import Schedule, memory_limit
from ttt_pp.model.arrays import Floats
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Solution

# Costs in the time of one flop of a matrix product. Only their orders of magnitude matter.
_PLANNING_A_DIFFERENCE = 3e5
_ITERATING_A_SKILL = 5e4
_SMALL = 2_000
_FEW_COLUMNS = 4


class CorrelatedGaussian(SkillGaussian):
    """The prior times the sites on the differences.

    A small history, or a query of many rows, is factored as joint EP would. Otherwise each row
    costs one solve by conjugate gradients, which fits in memory at any size.
    """

    def __init__(self, problem: Problem, solution: Solution, until: float | None) -> None:
        super().__init__(problem)
        self._solution, self._until = solution, until

    @cached_property
    def _schedule(self) -> Schedule:
        return Schedule.of(self._problem)

    @cached_property
    def _direct(self) -> JointGaussian:
        problem, solution = self._problem, self._solution
        return JointGaussian(problem, solution, until=self._until, schedule=self._schedule)

    @cached_property
    def _iterative(self) -> IterativeGaussian:
        return IterativeGaussian(self._problem, self._solution, self._until)

    def _solver(self, columns: int) -> SkillGaussian:
        differences = len(self._problem.differences.kind)
        if differences > _SMALL and columns <= _FEW_COLUMNS:
            return self._iterative
        direct = self._schedule.flops + _PLANNING_A_DIFFERENCE * differences
        quicker = differences <= _SMALL or direct < _ITERATING_A_SKILL * self._count * columns
        fits = self._schedule.memory < memory_limit() / 4
        return self._direct if quicker and fits else self._iterative

    @cached_property
    def centre(self) -> Floats:
        """The mean of every skill, shape ``(skills,)``."""
        return self._solver(1).centre

    def _times(self, vectors: Floats) -> Floats:
        return self._solver(vectors.shape[1])._times(vectors)

    def _deviations(self, count: int, rng: np.random.Generator) -> Floats:
        return self._solver(count)._deviations(count, rng)

    def covariance(self, contrasts: Any) -> Floats:
        return self._solver(contrasts.shape[0]).covariance(contrasts)

    def variance(self, contrasts: Any) -> Floats:
        return self._solver(contrasts.shape[0]).variance(contrasts)

    def draws(self, count: int, rng: np.random.Generator, contrasts: Any = None) -> Floats:
        columns = count if contrasts is None else min(count, contrasts.shape[0])
        return self._solver(columns).draws(count, rng, contrasts)
