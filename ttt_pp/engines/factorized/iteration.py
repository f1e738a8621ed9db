"""Iterate to the fixed point: sweep, measure, correct the levels, extrapolate."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from typing import Any

import numpy as np

from ttt_pp.engines.factorized.coarse_correction import CoarseCorrection
from ttt_pp.engines.factorized.marginals import (
    Tally,
    assess,
    export_sites,
    import_sites,
    measure,
    skill_moments,
    summarise,
)
from ttt_pp.engines.factorized.mixing import AndersonMixer
from ttt_pp.engines.factorized.passes import Passes, parts_for
from ttt_pp.engines.factorized.plan import SweepPlan
from ttt_pp.gaussian.sites import Sites
from ttt_pp.model.arrays import Floats, working_zeros
from ttt_pp.model.errors import InferenceError
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Convergence, Progress, Solution

# A way of iterating is given up when this many iterations fail to halve the step.
_PATIENCE = 15
# The most that the distance to the fixed point is taken to exceed an accelerated or a plain step.
_LEAP, _CRAWL = 20.0, 1e4
# The stiffness is measured again when the sites' total precision has changed by this factor.
_STALE = 1.5
# Within one event of many teams, means settle to this share of the last step.
_INNER_SHARE = 1e-3
# And a competitor's steps, where they have sites, to this share.
_STEPS_SHARE = 0.1
# Newton steps magnify any error, so there they settle to this share of the least sigma.
_TIGHTEST = 1e-12
_RELAXING_SWEEPS = 3
_LEAST_ATTEMPTS = 3
# Among this many competitors, communities get levels of their own when the last few iterations
# have not shrunk the step by this factor.
_MANY, _FEW_ITERATIONS, _BRISK = 50, 3, 2.5
# A fit of this many members lets its problem forget what the plan has taken from it.
_HUGE = 2**22


class _Watch:
    """Follows the steps of one way of iterating."""

    def __init__(self) -> None:
        self._steps: list[float] = []

    def __len__(self) -> int:
        return len(self._steps)

    def distance(self, step: float) -> float:
        """Note a step, and estimate how far the fixed point still is.

        Steps that shrink by a ratio r have r / (1 − r) times the last still to go. Accelerated
        steps are uneven, so that is doubled.
        """
        self._steps.append(step)
        recent = self._steps[-6:]
        if len(recent) == 1 or not step < recent[0]:
            return _LEAP * step
        ratio = (step / recent[0]) ** (1 / (len(recent) - 1))
        return step * min(max(1.0, 2 * ratio / (1 - ratio + 1e-9)), _LEAP)

    @property
    def is_slow(self) -> bool:
        """Whether the last few steps hardly shrank. The first two, from the prior, never do."""
        steps = self._steps[2:][-_FEW_ITERATIONS - 1 :]
        return len(steps) > _FEW_ITERATIONS and _BRISK * steps[-1] > steps[0]

    @property
    def has_stalled(self) -> bool:
        """Whether the largest of the last few steps is over half that of the few before.

        A run that has just come off a plateau is not given up for it.
        """
        earlier, recent = self._steps[:-_PATIENCE][-_PATIENCE:], self._steps[-_PATIENCE:]
        if not all(map(math.isfinite, recent)):
            return True
        is_level = len(earlier) == _PATIENCE and max(recent) > 0.5 * max(earlier)
        return is_level and max(recent[-5:]) > 0.1 * min(earlier)


class _Iterations:
    """A run of iterations, each of which yields its distance from the fixed point.

    Should extrapolation stall or overflow, Newton steps take turns with ever longer runs of plain
    sweeps, and a turn that ends worse than it began is undone. So whatever plain sweeps solve is
    solved. The run ends when some hundreds of them, and Newton steps, no longer gain a digit.
    """

    def __init__(self, passes: Passes, epsilon: float) -> None:
        self._passes, self._epsilon = passes, epsilon
        self.marginals = working_zeros(passes.sites.shape)
        self.step = math.inf
        self._is_unimodal = passes.plan.observations.is_log_concave and passes.steps is None

    @property
    def inner_tolerance(self) -> float:
        return _INNER_SHARE * (self.step if self._epsilon < self.step < 1 else self._epsilon)

    def _sweep(self, tolerance: float | None = None, tally: Tally | None = None) -> Any:
        if math.isnan(self.step):
            self.marginals[:] = 0.0  # a move away from NaN would count as none
        self._passes.match_steps(_STEPS_SHARE * min(self.step, 1.0))
        self._passes.iterate(tolerance or self.inner_tolerance)
        self.step, totals = measure(self._passes, self.marginals, tally)
        return totals

    def __iter__(self) -> Iterator[float]:
        passes, sites = self._passes, self._passes.chains.sites
        yield from self._accelerated()
        if passes.seams is not None and math.isfinite(self.step):
            self._cut(2)
            yield from self._accelerated(was_slow=True)
        # Whatever extrapolation left behind may be worse than nothing.
        passes.restart(0.0)
        self._cut(1)
        for attempt in count():
            earlier = self.step
            yield from self._plain(
                12 * 4**attempt, 1.0 if self._is_unimodal else 0.5 ** (1 + attempt / 2)
            )
            if math.isnan(self.step):
                return
            kept, kept_step = sites.copy(), self.step
            if passes.steps is None:
                yield from self._newton()
            if not self.step < kept_step:
                passes.restart(kept)
                self.step = kept_step
            if attempt >= _LEAST_ATTEMPTS and not self.step < earlier / 10:
                return

    def _cut(self, parts: int) -> None:
        self._passes.cut(len(self._passes.plan.event), parts)
        self.marginals = self.marginals[: len(self._passes.sites)]

    def _accelerated(self, *, was_slow: bool = False) -> Iterator[float]:
        """Iterate until that stalls or, where there are seams, until it has long been slow.

        If a loop crosses a seam, as a player and her own effect do, the two sides can swap their
        views at each exchange. An iteration has two exchanges, so mixing does not see that.
        """
        passes, watch, measured_at = self._passes, _Watch(), math.nan
        is_many = len(passes.prior) >= _MANY
        levels = CoarseCorrection(passes, over_graph=is_many and was_slow)
        may_refine = is_many and not was_slow
        with closing(AndersonMixer(passes)) as mixer:
            while not watch.has_stalled:
                force, precision = self._sweep(tally=levels.force)
                yield watch.distance(self.step)
                if may_refine and watch.is_slow and self.step > 1e2 * self._epsilon:
                    levels, may_refine = CoarseCorrection(passes, over_graph=True), False
                    force, _ = levels.force(self.marginals, (0, len(self.marginals)))
                    measured_at = math.nan
                if was_slow or (len(watch) > _PATIENCE and watch.is_slow and self._is_unimodal):
                    if passes.seams is not None:
                        return
                    mixer.include_precisions(self.marginals)
                if self.step > 1e4 * self._epsilon or math.isnan(measured_at):
                    if passes.steps is not None:
                        precision /= passes.steps.widening
                    if not measured_at / _STALE <= precision <= measured_at * _STALE:
                        levels.measure_stiffness()
                        mixer.forget()
                        measured_at = precision
                passes.exchange()
                mixer.step(levels.places, levels.shifts(force))

    def _means_and_sigmas(self) -> Floats:
        return np.array([self.marginals[:, 0], np.sqrt(self.marginals[:, 1])])

    def _newton(self) -> Iterator[float]:
        """Only the move over a whole round of both steps says how far there is to go."""
        from ttt_pp.engines.factorized import newton

        watch = _Watch()
        while not watch.has_stalled:
            before = self._means_and_sigmas()
            tolerance = _TIGHTEST * float(before[1].min())
            # ValueError is SciPy's word for a matrix that rounding has spoiled.
            with suppress(InferenceError, ValueError):
                newton.step_means(self._passes, self.marginals, tolerance)
            for _ in range(_RELAXING_SWEEPS):
                self._sweep(tolerance)
                yield math.inf
            if math.isnan(self.step):
                return
            newton.step_precisions(self._passes, self.marginals, tolerance)
            self._sweep(tolerance)
            self.step = float(np.abs(self._means_and_sigmas() - before).max())
            yield watch.distance(self.step)

    def _plain(self, turns: int, damping: float) -> Iterator[float]:
        """Where the posterior has several modes, undamped sweeps can jump between them for ever."""
        sites = self._passes.chains.sites
        for _ in range(turns):
            before = sites.copy() if damping < 1 else sites
            self._sweep()
            if damping < 1:
                sites += (1 - damping) * (before - sites)
            yield _CRAWL * self.step
            if math.isnan(self.step):
                return


def solve(
    problem: Problem,
    *,
    epsilon: float,
    max_iter: int,
    threads: int | None = None,
    start: Solution | None = None,
    progress: Progress | None = None,
) -> Solution:
    """Run factorized EP until it is within ``epsilon`` of its fixed point, or for ``max_iter``.

    ``start`` is an earlier solution, whose members are the first of this problem's.
    """
    # A model whose priors are all narrower than 1 measures skill in smaller units.
    epsilon *= min(1.0, problem.competitors.sigma.max(initial=0.0)) or 1.0
    with np.errstate(all="ignore"):
        plan = SweepPlan.of(problem)
        passes = Passes(plan, parts_for(plan))
        if len(plan.skill) >= _HUGE and passes.states is None:
            problem.forget()
        if start is not None:
            known = slice(len(start.state["member_precision"]))
            import_sites(plan, start.state, known, passes.chains.sites)
            passes.join()
            if passes.steps is not None:
                passes.steps.start_from(start.state)
        iterations = _Iterations(passes, epsilon)
        with passes.threads(threads):
            for number, distance in enumerate(iterations, start=1):
                convergence = Convergence(bool(distance <= epsilon), number, iterations.step)
                if progress is not None:
                    progress(convergence)
                if convergence.converged or number == max_iter:
                    break
            passes.drop_messages()
            mean, variance = skill_moments(plan, iterations.marginals)
            tolerance = iterations.inner_tolerance
            del iterations  # Each large array goes before the next is made.
            report = assess(passes, tolerance)
        (log_evidence, state), sites = passes.with_steps(0.0, {}), passes.chains.sites
        del passes
        state |= export_sites(plan, sites)
        del sites
        of_events, loo, of_gaps = summarise(plan, report)
        del report
        state = of_gaps.state() | state
    can_widen = not plan.observations.is_log_concave
    return Solution(
        method="factorized",
        mean=mean,
        variance=variance,
        convergence=convergence,
        log_evidence=log_evidence + of_events,
        loo=loo,
        state=state,
        diagnostics=plan.observations.diagnostics(Sites.stored(problem, state))
        if can_widen
        else {},
    )
