"""What an engine is: a solver, and the facts that other code may ask in place of its name."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ttt_pp.model.arguments import check_progress
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.problem import Problem
from ttt_pp.model.ranges import POSITIVE, check_count
from ttt_pp.model.solution import Held, Solution

if TYPE_CHECKING:
    from ttt_pp.engines.beliefs.base import Beliefs

EPSILON, MAX_ITER = 1e-6, 10_000
ITERATING = ("epsilon", "max_iter", "threads", "progress")
"""The options of an engine that iterates to a fixed point."""


@dataclass(frozen=True, kw_only=True)
class Engine:
    """One way to solve the model.

    Attributes
    ----------
    name, label : str
        What ``method=`` takes, and what prose calls it.
    solver : callable
        Takes a `Problem`, ``start`` and the options, and returns a `Solution`.
    options : tuple of str
    correlated : bool
        It keeps the correlations between competitors.
    causal : bool
        No skill is informed by a later result.
    scorer : callable, optional
        Like ``solver``, for a search: it also returns the `Held` evidence, and may skip variances.
    builds_on : Engine, optional
        The engine whose solution of the same problem is its ``start``.
    """

    name: str
    label: str
    solver: Callable[..., Solution]
    options: tuple[str, ...] = ()
    correlated: bool = False
    causal: bool = False
    scorer: Callable[..., tuple[Solution, Held | None]] | None = None
    builds_on: Engine | None = None

    @property
    def iterates(self) -> bool:
        """Whether it runs to a fixed point, and so gains from an earlier fit as its ``start``."""
        return "epsilon" in self.options

    @property
    def samples(self) -> bool:
        """Whether its answer is a set of draws."""
        return "draws" in self.options

    @property
    def probes(self) -> bool:
        """Whether its variances and evidence are estimated by random probes, at linear cost."""
        return "probes" in self.options

    def accepted(self, **options: Any) -> dict[str, Any]:
        """Return those of the options that this engine takes."""
        return {name: value for name, value in options.items() if name in self.options}

    def solve(self, problem: Problem, *, start: Solution | None = None, **options: Any) -> Solution:
        """Check the options, in which None stands for the default, and solve."""
        return _recorded(problem, self.solver(problem, start=start, **self._checked(options)))

    def score(
        self, problem: Problem, *, start: Solution | None = None, **options: Any
    ) -> tuple[Solution, Held | None]:
        """Like `solve`, for the evidence, and its slope if that can be had without more fits."""
        if self.scorer is None:
            return self.solve(problem, start=start, **options), None
        solution, held = self.scorer(problem, start=start, **self._checked(options))
        # A site at its limit does not match the moments, so the evidence is not stationary in it.
        is_stationary = not solution.diagnostics.get("limited_sites")
        return _recorded(problem, solution), held if is_stationary else None

    def _checked(self, options: dict[str, Any]) -> dict[str, Any]:
        if unknown := options.keys() - set(self.options):
            raise InvalidParameter(
                f"{self.label[0].upper()}{self.label[1:]} has no option {min(unknown)!r}. "
                f"It takes {', '.join(self.options) or 'none'}."
            )
        given = {name: value for name, value in options.items() if value is not None}
        for name in given.keys() & {"max_iter", "threads", "draws"}:
            given[name] = check_count(name, given[name])
        if self.iterates:
            check_progress(given.get("progress"))
            epsilon = POSITIVE.check("epsilon", given.get("epsilon", EPSILON))
            given = {"max_iter": MAX_ITER} | given | {"epsilon": epsilon}
        return given

    def beliefs(self, problem: Problem, solution: Solution) -> Beliefs:
        """Return what one of this engine's solutions says of skills at any times."""
        from ttt_pp.engines.beliefs.gaussian import GaussianBeliefs
        from ttt_pp.engines.beliefs.sampled import SampledBeliefs

        kind = SampledBeliefs if self.samples else GaussianBeliefs
        facts = {"correlated": self.correlated, "causal": self.causal, "probed": self.probes}
        return kind(problem, solution, **facts)


def _recorded(problem: Problem, solution: Solution) -> Solution:
    """Return a solution with one score for each recorded event, whatever its copies."""
    combine = problem.table.per_recorded_event
    # An event is as doubtful as the worst of its copies.
    doubts = {k: combine(v, np.maximum) for k, v in solution.state.items() if k.startswith("loo_")}
    state = {**solution.state, **doubts}
    return dataclasses.replace(solution, loo=combine(solution.loo), state=state)
