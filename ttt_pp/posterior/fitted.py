"""The state of a `Posterior`: a record, its solution, and what follows from the two."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ttt_pp.engines.interface import Engine
from ttt_pp.engines.registry import ENGINES
from ttt_pp.model.errors import NonFiniteResult
from ttt_pp.model.problem import Problem, StepSites
from ttt_pp.model.record import Record
from ttt_pp.model.solution import Solution

if TYPE_CHECKING:
    from ttt_pp.engines.beliefs.base import Beliefs


@dataclass(frozen=True, eq=False)
class Fitted:
    """What the package may ask of a fit."""

    record: Record
    solution: Solution

    @property
    def engine(self) -> Engine:
        """The engine that found the solution."""
        return ENGINES[self.solution.method]

    @cached_property
    def problem(self) -> Problem:
        """The record in numbers."""
        return Problem(self.record, StepSites.stored(self.solution.state))

    @cached_property
    def beliefs(self) -> Beliefs:
        """What the solution says of skills at any times."""
        self.require_finite()
        return self.engine.beliefs(self.problem, self.solution)

    def require_finite(self) -> None:
        """Refuse a solution in which the arithmetic overflowed."""
        if not self.solution.is_finite:
            raise NonFiniteResult(
                f"The {self.solution.method} fit gave values that are not finite. Look for priors, "
                "scores, weights or times of an extreme size, and rescale them."
            )
