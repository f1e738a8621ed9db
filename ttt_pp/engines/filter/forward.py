"""EP forward in time: each time's events reach their fixed point, and the past is never revised."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.engines.factorized import solve
from ttt_pp.engines.factorized.marginals import (
    assess,
    blank_report,
    event_scores,
    export_sites,
    import_sites,
    summarise,
)
from ttt_pp.engines.factorized.messages import Messages, arrive, carry, depart, leave
from ttt_pp.engines.factorized.passes import MIN_MEMBERS_TO_CUT, Passes
from ttt_pp.engines.factorized.plan import Sides, SweepPlan, Teams
from ttt_pp.engines.factorized.report import Report
from ttt_pp.engines.factorized.step_moments import (
    StepArrays,
    expected_variance,
    log_total,
    matched,
    set_site,
    weigh_volatilities,
)
from ttt_pp.engines.factorized.updates import sweep
from ttt_pp.engines.factorized.vector_messages import States
from ttt_pp.gaussian.sites import Sites
from ttt_pp.likelihoods.tilting import Observed
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import allocation_free, inlined, signed, unsigned
from ttt_pp.model.drifts import ConstantDrift
from ttt_pp.model.errors import NotConverged, warn
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record
from ttt_pp.model.solution import Convergence, Solution
from ttt_pp.model.words import counted

# A time that plain sweeps have not settled after this many goes to the accelerated solver.
_MAX_SWEEPS, _UNDAMPED_TURNS = 200, 40
_MAX_ITER = 10_000
# A partial order that still moves by this share of its least sigma is reported.
_SETTLED = 0.01


class _Times(NamedTuple):
    """The distinct times, and what is known of each skill, less its prior mean, at its own.

    Within one time nothing drifts, so its events form a small problem of their own: ``chains`` and
    ``front`` are those of a walk without steps, whose priors are the forecasts. Matching a step
    revises ``forecast`` by that time's own results, and ``announced`` keeps it as it was.
    """

    event_start: Indices
    member_start: Indices
    skill: Indices
    first_member: Indices
    forecast: Floats
    filtered: Floats
    chains: Messages
    front: Floats
    max_sweeps: int
    announced: Floats


@inlined
def _start_front(times: _Times, first: int, stop: int, forward: bool) -> None:
    for member in range(first, stop):
        skill, owner = times.skill[member], times.chains.owner[member]
        precision = 1 / times.forecast[skill, 1] if forward else 0.0
        times.front[owner, 0] = precision
        times.front[owner, 1] = precision * times.forecast[skill, 0]


@inlined
def _read_front(times: _Times, first: int, stop: int) -> float:
    """Record the marginals that a forward pass ends with, and return the largest move."""
    moved = 0.0
    for member in range(first, stop):
        skill, owner = times.skill[member], times.chains.owner[member]
        variance = 1 / times.front[owner, 0]
        mean = times.front[owner, 1] * variance
        moved = max(moved, abs(mean - times.filtered[skill, 0]) - 1e-14 * abs(mean))
        moved = max(moved, abs(variance - times.filtered[skill, 1]) * times.front[owner, 0])
        times.filtered[skill, 0], times.filtered[skill, 1] = mean, variance
    return moved


@inlined
def _own_site(times: _Times, skill: int) -> tuple[float, float]:
    """Return the precision and precision-mean that a skill has from its own time."""
    before, after = 1 / times.forecast[skill, 1], 1 / times.filtered[skill, 1]
    return after - before, after * times.filtered[skill, 0] - before * times.forecast[skill, 0]


@allocation_free
def _match_steps(
    steps: StepArrays,
    chains: Messages,
    states: States | None,
    times: _Times,
    first: int,
    stop: int,
    damping: float,
) -> float:
    """Match the steps that lead to one time, in its forecasts and in the messages left there."""
    moved = 0.0
    for member in range(first, stop):
        skill = signed(times.skill[member])
        if times.first_member[skill] != member or not steps.nominal[skill] > 0:
            continue
        precision, precision_mean = _own_site(times, skill)
        level = times.forecast[skill, 0] - steps.mean[skill]
        spread = times.forecast[skill, 1] - steps.variance[skill]
        shrink = 1 / (1 + precision * spread)
        pull = (precision_mean - precision * level) * shrink
        mean, variance, move = matched(steps, skill, precision * shrink, pull, damping)
        set_site(steps, chains, states, skill, mean, variance)
        mean, variance, moved = level + mean, spread + variance, max(moved, move)
        times.forecast[skill, 0], times.forecast[skill, 1] = mean, variance
        if states is None:
            chains.left[member, 0], chains.left[member, 1] = 1 / variance, mean / variance
        else:
            chains.left[member, 0], chains.left[member, states.move.shape[1]] = mean, variance
    return moved


@inlined
def _expect_step(
    steps: StepArrays, chains: Messages, states: States | None, member: int, skill: int
) -> None:
    """Give a step the variance that its competitor's volatility so far suggests."""
    if len(steps.log_odds) and steps.nominal[skill] > 0:
        who = signed(chains.owner[member])
        variance = expected_variance(steps, who, skill, log_total(steps, who))
        set_site(steps, chains, states, skill, 0.0, variance)


@inlined
def _learn_volatility(
    steps: StepArrays, states: States | None, times: _Times, member: int, skill: int
) -> None:
    if len(steps.log_odds):
        who = signed(times.chains.owner[member])
        is_first = skill == 0 or times.chains.owner[steps.member[skill - 1]] != who
        precision, precision_mean = _own_site(times, skill)
        prior = times.forecast[skill, 1] * is_first
        weigh_volatilities(steps, states, who, skill, prior, precision, precision_mean)


@allocation_free
def _advance(
    observed: Observed,
    sides: Sides | None,
    teams: Teams | None,
    chains: Messages,
    states: States | None,
    front: Floats,
    times: _Times,
    steps: StepArrays | None,
    first_time: int,
    stop_time: int,
    is_solved: bool,
    tolerance: float,
    report: Report | None,
) -> int:
    """Filter a run of times, and return the first that did not settle, or ``stop_time``.

    ``is_solved`` resumes at such a time once its sites have been found.
    """
    for time in range(first_time, stop_time):
        begin, end = signed(times.event_start[time]), signed(times.event_start[time + 1])
        first, stop = signed(times.member_start[time]), signed(times.member_start[time + 1])
        forward = time >= 0  # a variable, where a literal would compile the callees again
        if is_solved and time == first_time:
            _start_front(times, first, stop, forward)
            carry(times.chains, None, times.front, first, stop, forward)
            _read_front(times, first, stop)
        else:
            repeats = False
            for member in range(first, stop):
                skill = times.skill[member]
                if times.first_member[skill] < 0:
                    times.first_member[skill] = member
                    if steps is not None:
                        _expect_step(steps, chains, states, member, signed(skill))
                    forecast = arrive(chains, states, front, unsigned(member), forward)
                    times.forecast[skill, 0], times.forecast[skill, 1] = forecast
                    times.announced[skill, 0], times.announced[skill, 1] = forecast
                else:
                    repeats = True
            for turn in range(2 * times.max_sweeps + 1):
                if turn == 2 * times.max_sweeps:
                    return time
                up = turn % 2 == 0
                _start_front(times, first, stop, up)
                sweep(
                    observed,
                    sides,
                    teams,
                    times.chains,
                    None,
                    times.front,
                    begin,
                    end,
                    up,
                    tolerance,
                    None,
                )
                if up:
                    moved = _read_front(times, first, stop) * repeats
                    if steps is not None and not len(steps.log_odds):
                        damping = 1.0 if turn < _UNDAMPED_TURNS else 0.5
                        move = _match_steps(steps, chains, states, times, first, stop, damping)
                        moved = max(moved, move)
                    if not moved > tolerance:
                        break
        if report is not None:
            down = not forward
            _start_front(times, first, stop, down)
            sweep(
                observed,
                sides,
                teams,
                times.chains,
                None,
                times.front,
                begin,
                end,
                down,
                tolerance,
                report,
            )
        for member in range(first, stop):
            if times.first_member[times.skill[member]] != member:
                leave(chains, states, front, unsigned(member))
            elif steps is not None:
                _learn_volatility(steps, states, times, member, signed(times.skill[member]))
            depart(chains, states, front, unsigned(member), forward)
    return stop_time


class Filter:
    """A forward pass that can stop after any time and carry on.

    Attributes
    ----------
    passes : Passes
        Its first part holds the forward messages so far.
    time, event_start : ndarray
        Each distinct time, and its run of events in the plan.
    """

    def __init__(self, problem: Problem, tolerance: float) -> None:
        plan = SweepPlan.of(problem)
        self.passes, self._tolerance = Passes(plan), tolerance
        self.time, starts = np.unique(problem.table.time[plan.event], return_index=True)
        self.event_start = np.append(starts, len(plan.event)).astype(np.int32)
        members, skills = len(plan.skill), len(problem.prior.mean)
        self._times = _Times(
            self.event_start,
            plan.member_start[self.event_start],
            plan.skill,
            np.full(skills, -1, np.int32),
            np.full((skills, 2), np.nan),
            np.zeros((skills, 2)),
            self.passes.chains._replace(
                step=np.zeros(members), shift=np.zeros(0), left=np.zeros((members, 2))
            ),
            np.zeros((len(problem.table.keys), 2)),
            _MAX_SWEEPS,
            np.full((skills, 2), np.nan),
        )

    def advance(self, first: int, stop: int, report: Report | None = None) -> None:
        """Forecast and then absorb the times numbered ``first:stop``."""
        passes, is_solved = self.passes, False
        steps = passes.steps.arrays if passes.steps else None
        arrays: tuple[Any, Any, Any, Any, Any, Any, Any, Any] = (
            *passes.plan.arrays,
            passes.chains,
            passes.states,
            passes.parts[0].front,
            self._times,
            steps,
        )
        while (first := _advance(*arrays, first, stop, is_solved, self._tolerance, report)) < stop:
            self._solve_alone(first)
            is_solved = True

    def _solve_alone(self, time: int) -> None:
        """Find one time's sites with the accelerated solver, the forecasts as its priors."""
        plan, problem = self.passes.plan, self.passes.plan.problem
        events = plan.event[slice(*self.event_start[time : time + 2])]
        members = problem.table.members_of(events)
        skill, who = problem.skills.of_member[members], problem.table.competitor[members]
        mu, sigma = np.zeros(len(problem.table.keys)), np.ones(len(problem.table.keys))
        mu[who] = self._times.forecast[skill, 0] + problem.prior.mean[skill]
        sigma[who] = np.sqrt(self._times.forecast[skill, 1])
        record = Record(
            problem.table.select(events),
            dataclasses.replace(problem.record.settings, mu=mu, sigma=sigma),
            problem.record.model.updated(drift=ConstantDrift(0)),
        )
        self.adopt(record, members)

    def adopt(self, record: Record, members: Indices) -> None:
        """Converge a part of the history, whose members these are, and take over its sites."""
        found = solve(Problem(record), epsilon=self._tolerance, max_iter=_MAX_ITER, threads=1)
        if found.is_finite and not found.convergence.converged:
            raise NotConverged(
                f"The events up to the {record.table.describe(int(record.table.time.argmax()))} "
                f"still move by {found.convergence.step:.3g}. Try a narrower prior."
            )
        import_sites(self.passes.plan, found.state, members, self.passes.chains.sites)

    def forecasts(self) -> tuple[Floats, Floats]:
        """Return each skill's mean and variance given strictly earlier times."""
        return self._with_prior_mean(self._times.announced)

    def filtered(self) -> tuple[Floats, Floats]:
        """Return each skill's mean and variance given its own time and earlier ones."""
        return self._with_prior_mean(self._times.filtered)

    def _with_prior_mean(self, moments: Floats) -> tuple[Floats, Floats]:
        return moments[:, 0] + self.passes.plan.problem.prior.mean, moments[:, 1].copy()


def filter_forecasts(problem: Problem, *, tolerance: float = 1e-6) -> tuple[Floats, Floats]:
    """Return only each skill's mean and variance given strictly earlier times, which is quicker."""
    forward = Filter(problem, tolerance)
    forward.advance(0, len(forward.time))
    return forward.forecasts()


def _warn_of_unsettled(plan: SweepPlan) -> None:
    if plan.teams is None or not (plan.teams.groups["moved"] > _SETTLED).any():
        return
    moved = plan.teams.groups["moved"]
    event = plan.event[plan.teams.group_start.searchsorted(moved.argmax(), "right") - 1]
    warn(
        f"The update did not settle in {counted(int((moved > _SETTLED).sum()), 'event')}, worst in "
        f"the {plan.problem.table.describe(int(event))}, where teams of very unlike sigmas share a "
        "rank. Narrow the prior, or raise the least beta."
    )


def _left_out(passes: Passes, tolerance: float) -> Floats:
    """After the forward pass, score each event given the sites of all others."""
    plan = passes.plan
    if not plan.problem.has_groups.any():
        passes.carry(inward=False)
        return event_scores(plan, assess(passes, tolerance))
    # Partial orders are worth a second thread. Their scores err by the square of the tolerance.
    passes.cut(len(plan.event), 1 + (len(plan.skill) >= MIN_MEMBERS_TO_CUT))
    with passes.threads(None):
        passes.carry(inward=True)
        passes.carry(inward=False)
        return event_scores(plan, assess(passes, 1e4 * tolerance))


@np.errstate(all="ignore")
def run_filter(problem: Problem, *, tolerance: float = 1e-9) -> Solution:
    """Filter a history. The evidence is the sum of each time's, given earlier times."""
    forward = Filter(problem, tolerance)
    passes, plan = forward.passes, forward.passes.plan
    report = blank_report(plan)
    forward.advance(0, len(forward.time), report)
    _warn_of_unsettled(plan)
    log_evidence, _, sites = summarise(plan, report)
    log_evidence, state = passes.with_steps(log_evidence, sites.state())
    state["forecast_mean"], state["forecast_variance"] = forward.forecasts()
    mean, variance = forward.filtered()
    return Solution(
        method="filter",
        mean=mean,
        variance=variance,
        convergence=Convergence(converged=True, iterations=1, step=0.0),
        log_evidence=log_evidence,
        loo=_left_out(passes, tolerance),
        state=state | export_sites(plan, passes.chains.sites),
        diagnostics=plan.observations.diagnostics(Sites.stored(problem, state)),
    )
