"""Whole passes over a history, run on all its parts at once.

The events are cut into pairs of parts. An *inward* pass goes forward through the first of each pair
and backward through the second. The two then swap fronts, and an *outward* pass returns to the
pair's ends. Each part thus always has exact messages from its partner, and `seams` joins one pair
to the next. None writes what another reads, and the cuts depend on the data alone: no result
depends on the number of threads.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from ttt_pp.engines.factorized.messages import Messages, carry
from ttt_pp.engines.factorized.plan import MIN_MEMBERS_TO_SPECIALISE, MOST_UNROLLED, SweepPlan
from ttt_pp.engines.factorized.report import NO_REPORT, Report
from ttt_pp.engines.factorized.seams import Seams
from ttt_pp.engines.factorized.step_chains import StepChains
from ttt_pp.engines.factorized.updates import sweep
from ttt_pp.engines.factorized.vector_messages import States
from ttt_pp.model.arrays import Floats, Indices, working_zeros
from ttt_pp.model.compiled import allocation_free
from ttt_pp.model.machine import usable_cores

Result = TypeVar("Result")

MIN_MEMBERS_TO_CUT = 20_000
"""Below this, waking a second thread costs more than it saves."""
MEMBERS_OF_A_PAIR, MOST_PARTS = 2**20, 16
"""Each further pair of parts needs this many members, to be worth its seam."""
# Each part has a front with a row for every competitor, which must stay small beside its members.
_MEMBERS_FOR_A_ROW = 4


@dataclass
class Part:
    """A run of events and of their members, and the messages of a pass over them."""

    number: int
    events: tuple[int, int]
    members: tuple[int, int]
    front: Floats

    @property
    def is_busy(self) -> bool:
        """Whether it has events, or is the first."""
        return self.events[0] < self.events[1] or not self.number

    def is_forward(self, inward: bool) -> bool:
        """Whether such a pass goes forward in time here."""
        return (self.number % 2 == 0) == inward


def parts_for(plan: SweepPlan) -> int:
    """Return how many parts a fit should have. Only Gaussian walks can have seams."""
    members, problem = len(plan.skill), plan.problem
    if members < MIN_MEMBERS_TO_CUT:
        return 1
    is_walk = problem.prior.move is None and not problem.needs_step_sites
    if not (is_walk and plan.observations.is_log_concave):
        return 2
    rows = 2 * _MEMBERS_FOR_A_ROW * len(problem.table.keys)
    return 2 * int(np.clip(members // max(MEMBERS_OF_A_PAIR, rows), 1, MOST_PARTS // 2))


class Passes:
    """The messages of one fit, and the passes that move them.

    Attributes
    ----------
    parts : list of Part
        An uncut history has two, the second with no events.
    sites : ndarray, shape (rows, 2)
        The members', and after them the seams'.
    """

    def __init__(self, plan: SweepPlan, parts: int = 1) -> None:
        self.plan, self.states = plan, None
        self._pool: ThreadPoolExecutor | None = None
        self._threads = 1
        self.parts: list[Part] = []
        _, move, noise = plan.problem.prior
        is_heavy = plan.problem.needs_step_sites
        members, size, competitors = len(plan.skill), noise.shape[1], len(plan.chain_start) - 1
        owner, step = plan.competitor, working_zeros(members)
        if move is None:
            _find_steps(plan.skill, owner, np.full(competitors, -1, np.int32), noise.ravel(), step)
            self.prior = np.zeros((competitors, 2))
            self.prior[:, 0] = 1 / plan.problem.competitors.sigma**2
        else:
            self.states = _states_of(plan, move, noise)
            self.prior = np.zeros((competitors, size + size * size))
        self._cut(len(plan.event), parts)
        ends = [part.members[1] for part in self.parts[1::2]]
        self.seams = Seams(owner, step, self.prior, ends) if parts > 2 else None
        self.sites = working_zeros((members, 2)) if self.seams is None else self.seams.sites
        if self.seams is not None:
            for part in self.parts:
                part.front = self.seams.front(part.number)
        left = working_zeros((members, self.prior.shape[1]))
        shift = np.zeros(members * is_heavy)
        self.chains = Messages(owner, step, shift, left, self.sites[:members])
        self.steps = StepChains(plan, self.chains, self.states, self.prior) if is_heavy else None

    def cut(self, events: int, parts: int = 1) -> None:
        """Let passes cover the first ``events`` events, as one part or two, with no seams."""
        self.seams, self.sites = None, self.chains.sites
        self._threads = min(self._threads, parts)
        self._cut(events, parts)

    def _cut(self, events: int, parts: int) -> None:
        starts = self.plan.member_start
        inner = (int(starts[events]) * np.arange(1, parts) // parts).astype(starts.dtype)
        cuts = [0, *starts.searchsorted(inner).tolist(), *[events] * (1 + (parts == 1))]
        self.parts = [
            Part(number, (a, b), (int(starts[a]), int(starts[b])), np.zeros(self.prior.shape))
            for number, (a, b) in enumerate(pairwise(cuts))
        ]
        self.parts[0].front[:] = self.prior

    @contextmanager
    def threads(self, most: int | None) -> Iterator[None]:
        """Share the parts among at most so many threads, by default one for each core."""
        self._threads = min(most or usable_cores(), len(self.busy_parts))
        with ThreadPoolExecutor(max(self._threads - 1, 1)) as self._pool:
            yield
        self._threads = 1

    def restart(self, sites: Floats | float) -> None:
        """Go back to some sites, and forget where the updates of many teams last stopped."""
        self.chains.sites[:] = sites
        if self.plan.teams is not None:
            self.plan.teams.work[:] = self.plan.teams.groups["upper"] = 0.0

    @property
    def busy_parts(self) -> list[Part]:
        """Those that have work to do."""
        return [part for part in self.parts if part.is_busy]

    @property
    def runs(self) -> list[tuple[int, int]]:
        """Each busy part's run of `sites`. The last takes the seams'."""
        *runs, last = (part.members for part in self.busy_parts)
        return [*runs, (last[0], last[1] if self.seams is None else len(self.sites))]

    def each(self, work: Callable[[Any], Result], tasks: Sequence[Any]) -> list[Result]:
        """Return ``work`` of each task."""
        count = min(self._threads, len(tasks))

        def share(thread: int) -> list[Result]:
            first, stop = (len(tasks) * end // count for end in (thread, thread + 1))
            with np.errstate(all="ignore"):
                return [work(task) for task in tasks[first:stop]]

        pending = [self._pool.submit(share, thread) for thread in range(1, count) if self._pool]
        return share(0) + [result for future in pending for result in future.result()]

    def run(self, work: Callable[[Part, bool], Result], *, inward: bool) -> list[Result]:
        """Make a pass with ``work(part, forward)``. Inward and outward passes alternate."""
        for first, second in zip(self.parts[::2], self.parts[1::2], strict=True):
            first.front, second.front = second.front, first.front

        def of_part(part: Part) -> list[Result]:
            if inward:
                self._enter(part)
            return [work(part, part.is_forward(inward))] if part.is_busy else []

        return [result for found in self.each(of_part, self.parts) for result in found]

    def _enter(self, part: Part) -> None:
        if self.seams is not None:
            self.seams.enter(part.number, part.front)
        else:
            part.front[:] = 0.0 if part.number else self.prior

    def _carry(self, part: Part, forward: bool) -> None:
        carry(self.chains, self.states, part.front, *part.members, forward)

    def carry(self, *, inward: bool) -> None:
        """Pass messages without changing a site."""
        self.run(self._carry, inward=inward)

    def exchange(self) -> None:
        """After an outward pass, send the messages that have reached the seams across them."""
        if self.seams is not None:
            self.seams.exchange([part.front for part in self.parts], self.chains.moved)

    def drop_messages(self) -> None:
        """Free the memory of what passes have left at the members, if `join` is to remake it."""
        if self.seams is not None:
            self.chains = self.chains._replace(left=np.zeros(self.chains.left.shape))

    def join(self) -> None:
        """Make the seams' messages exact for the members' sites, which takes one thread."""
        if self.seams is not None:
            self.seams.join(lambda *route: carry(self.chains, None, *route))

    def match_steps(self, tolerance: float) -> None:
        """Bring the sites of steps that are not Gaussian up to date with the members'."""
        if (steps := self.steps) is not None:
            steps.gather(self.parts[-1].members[1])
            count = len(self.busy_parts)
            self.each(lambda number: steps.match(number, count, tolerance), range(count))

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
        self.sweep(inward=False, tolerance=tolerance, keep=False)
        self.exchange()
        self.sweep(inward=True, tolerance=tolerance)

    def sweep(
        self, *, inward: bool, tolerance: float, report: Report | None = None, keep: bool = True
    ) -> None:
        """Update every event once or, with ``report``, assess it.

        Unless it is to ``keep`` them, the new sites may be in the messages alone.
        """
        if report is None and len(self.plan.skill) < MIN_MEMBERS_TO_SPECIALISE:
            report = NO_REPORT
        observed, sides, teams = self.plan.arrays
        sides = sides and sides._replace(keeps_sites=keep)
        arrays: tuple[Any, Any, Any, Any, Any] = observed, sides, teams, self.chains, self.states

        def of_part(part: Part, forward: bool) -> Report | None:
            own = report and report._replace(evidence=np.zeros(len(report.evidence)))
            sweep(*arrays, part.front, *part.events, forward, tolerance, own)
            return own

        for own in self.run(of_part, inward=inward):
            if report and own:
                report.evidence[:] += own.evidence


def _states_of(plan: SweepPlan, move: Floats, noise: Floats) -> States:
    """Lay the transitions out in sweep order, or by skill where the steps' sites rewrite them."""
    members, size = len(plan.skill), move.shape[1]
    first, link = np.empty(len(move), np.int32), np.full(members, -1, np.int32)
    first[plan.skill[::-1]] = np.arange(members, dtype=np.int32)[::-1]
    link[first] = np.arange(len(move))
    unrolled = (0,) * size * (size <= MOST_UNROLLED and members >= MIN_MEMBERS_TO_SPECIALISE)
    if plan.problem.needs_step_sites:
        return States(link, move, noise.copy(), unrolled)
    linked = np.flatnonzero(link >= 0)
    order, link[linked] = link[linked], np.arange(len(move))
    return States(link, move.take(order, axis=0), noise.take(order, axis=0), unrolled)


@allocation_free
def _find_steps(skill: Indices, owner: Any, latest: Indices, noise: Floats, step: Floats) -> None:
    for member in range(len(skill)):
        before = latest[owner[member]]
        step[member] = noise[skill[member]] if 0 <= before != skill[member] else 0.0
        latest[owner[member]] = skill[member]
