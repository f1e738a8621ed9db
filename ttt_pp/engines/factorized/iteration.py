"""Iterate to the fixed point: sweep, measure, correct the levels, extrapolate."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

import numpy as np

from ttt_pp.engines.factorized.coarse_correction import CoarseCorrection
from ttt_pp.engines.factorized.marginals import (
    assess,
    export_sites,
    import_sites,
    measure,
    skill_moments,
    summarise,
)
from ttt_pp.engines.factorized.mixing import AndersonMixer
from ttt_pp.engines.factorized.passes import Passes, second_thread
from ttt_pp.engines.factorized.plan import SweepPlan
from ttt_pp.gaussian.sites import Sites
from ttt_pp.model.arrays import Floats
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


class _Watch:
    """Follows the steps of one way of iterating."""

    def __init__(self) -> None:
        self._steps: list[float] = []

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
        self.marginals = np.zeros_like(passes.chains.sites)
        self.step = math.inf

    @property
    def inner_tolerance(self) -> float:
        return _INNER_SHARE * (self.step if self._epsilon < self.step < 1 else self._epsilon)

    def _sweep(self, levels: CoarseCorrection, tolerance: float | None = None) -> Floats:
        if math.isnan(self.step):
            self.marginals[:] = 0.0  # a move away from NaN would count as none
        self._passes.match_steps(_STEPS_SHARE * min(self.step, 1.0))
        self._passes.iterate(tolerance or self.inner_tolerance)
        self.step, force = measure(self._passes, self.marginals, levels)
        return force

    def __iter__(self) -> Iterator[float]:
        passes, sites = self._passes, self._passes.chains.sites
        levels = CoarseCorrection(passes.plan)
        yield from self._accelerated(levels)
        # Whatever extrapolation left behind may be worse than nothing.
        passes.restart(0.0)
        passes.cut(len(passes.plan.event), in_two=False)
        is_unimodal = passes.plan.observations.is_log_concave and passes.steps is None
        for attempt in count():
            earlier = self.step
            yield from self._plain(
                levels, 12 * 4**attempt, 1.0 if is_unimodal else 0.5 ** (1 + attempt / 2)
            )
            if math.isnan(self.step):
                return
            kept, kept_step = sites.copy(), self.step
            if passes.steps is None:
                yield from self._newton(levels)
            if not self.step < kept_step:
                passes.restart(kept)
                self.step = kept_step
            if attempt >= _LEAST_ATTEMPTS and not self.step < earlier / 10:
                return

    def _accelerated(self, levels: CoarseCorrection) -> Iterator[float]:
        mixer, watch, measured_at = AndersonMixer(self._passes), _Watch(), math.nan
        while not watch.has_stalled:
            force = self._sweep(levels)
            yield watch.distance(self.step)
            if self.step > 1e4 * self._epsilon or math.isnan(measured_at):
                precision = float(self._passes.chains.sites[:, 0].sum())
                if self._passes.steps is not None:
                    precision /= self._passes.steps.widening
                if not measured_at / _STALE <= precision <= measured_at * _STALE:
                    levels.measure_stiffness(self._passes)
                    mixer.forget()
                    measured_at = precision
            mixer.step(self.marginals, levels, levels.shifts(force))

    def _newton(self, levels: CoarseCorrection) -> Iterator[float]:
        """Only the move over a whole round of both steps says how far there is to go."""
        from ttt_pp.engines.factorized import newton

        watch = _Watch()
        while not watch.has_stalled:
            before, tolerance = self.marginals.copy(), _TIGHTEST * float(self.marginals[:, 1].min())
            # ValueError is SciPy's word for a matrix that rounding has spoiled.
            with suppress(InferenceError, ValueError):
                newton.step_means(self._passes, self.marginals, tolerance)
            for _ in range(_RELAXING_SWEEPS):
                self._sweep(levels, tolerance)
                yield math.inf
            if math.isnan(self.step):
                return
            newton.step_precisions(self._passes, self.marginals, tolerance)
            self._sweep(levels, tolerance)
            self.step = float(np.abs(self.marginals - before).max())
            yield watch.distance(self.step)

    def _plain(self, levels: CoarseCorrection, turns: int, damping: float) -> Iterator[float]:
        """Where the posterior has several modes, undamped sweeps can jump between them for ever."""
        sites = self._passes.chains.sites
        for _ in range(turns):
            before = sites.copy() if damping < 1 else sites
            self._sweep(levels)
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
    with second_thread(threads) as pool, np.errstate(all="ignore"):
        plan = SweepPlan.of(problem)
        passes = Passes(plan, pool)
        if start is not None:
            known = slice(len(start.state["member_precision"]))
            import_sites(plan, start.state, known, passes.chains.sites)
            if passes.steps is not None:
                passes.steps.start_from(start.state, passes.halves[0].states)
        iterations = _Iterations(passes, epsilon)
        for number, distance in enumerate(iterations, start=1):
            convergence = Convergence(bool(distance <= epsilon), number, iterations.step)
            if progress is not None:
                progress(convergence)
            if convergence.converged or number == max_iter:
                break
        log_evidence, loo, state = summarise(plan, assess(passes, iterations.inner_tolerance))
        log_evidence, state = passes.with_steps(log_evidence, state)
        mean, variance = skill_moments(plan, iterations.marginals)
    return Solution(
        method="factorized",
        mean=mean,
        variance=variance,
        convergence=convergence,
        log_evidence=log_evidence,
        loo=loo,
        state=state | export_sites(plan, passes.chains.sites),
        diagnostics=plan.observations.diagnostics(Sites.stored(problem, state)),
    )
