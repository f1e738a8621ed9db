"""Whole passes over a history, run from both ends at once.

The events are cut at their middle into two halves. An *inward* pass goes forward through the first
half and backward through the second. The halves then swap fronts, and an *outward* pass returns to
the two ends. Each half thus always has exact messages from the other, neither writes what the other
reads, and the cut depends on the data alone: no result depends on the number of threads.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ttt_pp.engines.factorized.messages import Messages, carry
from ttt_pp.engines.factorized.plan import SweepPlan
from ttt_pp.engines.factorized.step_chains import StepChains
from ttt_pp.engines.factorized.updates import Report, sweep
from ttt_pp.engines.factorized.vector_messages import States
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import allocation_free
from ttt_pp.model.machine import usable_cores

Result = TypeVar("Result")

MIN_MEMBERS_TO_CUT = 20_000
"""Below this, waking a second thread costs more than it saves."""


@dataclass
class Half:
    """A run of events and of their members, and what a thread needs to pass over them."""

    number: int
    events: tuple[int, int]
    members: tuple[int, int]
    front: Floats
    states: States | None

    def is_forward(self, inward: bool) -> bool:
        """Whether such a pass goes forward in time here."""
        return (self.number == 0) == inward


@contextmanager
def second_thread(threads: int | None) -> Iterator[ThreadPoolExecutor | None]:
    """Yield a pool for the second half, or None if only one thread may run."""
    if (threads or usable_cores()) == 1:
        yield None
        return
    with ThreadPoolExecutor(1) as pool:
        yield pool


class Passes:
    """The messages of one fit, and the passes that move them."""

    def __init__(self, plan: SweepPlan, pool: ThreadPoolExecutor | None = None) -> None:
        self.plan, self.pool = plan, pool
        _, move, noise = plan.problem.prior
        is_heavy = plan.problem.needs_step_sites
        members, size = len(plan.skill), noise.shape[1]
        owner, step, self._states = plan.competitor, np.zeros(members), None
        if move is None:
            latest = np.full(len(plan.problem.table.keys), -1, np.int32)
            _find_steps(plan.skill, owner, latest, noise.ravel(), step)
            self.prior = np.zeros((len(latest), 2))
            self.prior[:, 0] = 1 / plan.problem.competitors.sigma**2
        else:
            link = np.full(members, -1, np.int32)
            link[np.unique(plan.skill, return_index=True)[1]] = 0
            link[link == 0] = plan.skill[link == 0]
            self._states = States(link, move, noise.copy() if is_heavy else noise, np.empty(0))
            self.prior = np.zeros((len(plan.problem.table.keys), size + size * size))
        left = np.zeros((members, self.prior.shape[1]))
        self.chains = Messages(
            owner, step, np.zeros(members * is_heavy), left, np.zeros((members, 2))
        )
        self.steps = StepChains(plan, self.chains, self.prior) if is_heavy else None
        self.cut(len(plan.event), in_two=members >= MIN_MEMBERS_TO_CUT)

    def cut(self, events: int, *, in_two: bool) -> None:
        """Let passes cover the first ``events`` events, in two halves or as one."""
        starts = self.plan.member_start
        middle = int(starts.searchsorted(starts[events] // 2)) if in_two else events
        runs = [(0, middle, self.prior.copy()), (middle, events, np.zeros_like(self.prior))]
        self.halves = [
            Half(number, (a, b), (int(starts[a]), int(starts[b])), front, self.states())
            for number, (a, b, front) in enumerate(runs)
        ]

    def restart(self, sites: Floats | float) -> None:
        """Go back to some sites, and forget where the updates of many teams last stopped."""
        self.chains.sites[:] = sites
        if self.plan.teams is not None:
            self.plan.teams.work[:] = self.plan.teams.groups["upper"] = 0.0

    def states(self) -> States | None:
        """Return the transitions, with scratch space for one thread."""
        if self._states is None:
            return None
        size = self._states.move.shape[1]
        # Spare rows keep two threads' scratch off one cache line.
        return self._states._replace(scratch=np.empty((size + 8, 2 * size + 1)))

    def each(self, work: Callable[[Half], Result]) -> list[Result]:
        """Return ``work`` of each half that has events."""
        first, second = self.halves
        if second.events[0] == second.events[1]:
            return [work(first)]
        if self.pool is None:
            return [work(first), work(second)]
        pending = self.pool.submit(work, second)
        return [work(first), pending.result()]

    def turn(self, inward: bool) -> None:
        """Set the fronts up for a pass. Inward and outward passes alternate."""
        first, second = self.halves
        if inward:
            first.front[:], second.front[:] = self.prior, 0.0
        else:
            first.front, second.front = second.front, first.front

    def carry(self, *, inward: bool) -> None:
        """Pass messages without changing a site."""
        self.turn(inward)
        self.each(lambda h: carry(self.chains, h.states, h.front, *h.members, h.is_forward(inward)))

    def match_steps(self, tolerance: float) -> None:
        """Bring the sites of steps that are not Gaussian up to date with the members'."""
        if (steps := self.steps) is not None:
            steps.gather()
            parts = 1 + (self.halves[1].events[0] < self.halves[1].events[1])
            self.each(lambda half: steps.match(half.number, parts, half.states, tolerance))

    def with_steps(
        self, log_evidence: float, state: dict[str, Floats]
    ) -> tuple[float, dict[str, Floats]]:
        """Add the steps' sites to a solution's evidence and state."""
        if self.steps is None:
            return log_evidence, state
        state = state | self.steps.state()
        return log_evidence + float(state["step_log_z"].sum()), state

    def iterate(self, tolerance: float) -> None:
        """Bring the messages up to date with the sites, then sweep out and in."""
        self.carry(inward=True)
        self.sweep(inward=False, tolerance=tolerance)
        self.sweep(inward=True, tolerance=tolerance)

    def sweep(self, *, inward: bool, tolerance: float, report: Report | None = None) -> None:
        """Update every event once or, with ``report``, assess it."""
        self.turn(inward)
        arrays: tuple[Any, Any, Any] = self.plan.observed, self.plan.teams, self.chains
        self.each(
            lambda h: sweep(
                *arrays, h.states, h.front, *h.events, h.is_forward(inward), tolerance, report
            )
        )


@allocation_free
def _find_steps(skill: Indices, owner: Any, latest: Indices, noise: Floats, step: Floats) -> None:
    for member in range(len(skill)):
        before = latest[owner[member]]
        step[member] = noise[skill[member]] if 0 <= before != skill[member] else 0.0
        latest[owner[member]] = skill[member]
