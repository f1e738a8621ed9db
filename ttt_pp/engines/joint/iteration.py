"""Joint EP's iteration: factor, find every cavity, match moments, and mix."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.engines import factorized
from ttt_pp.engines.joint.free_sites import FreeSites
from ttt_pp.engines.joint.held import Outcomes, held_evidence
from ttt_pp.engines.joint.mixing import DampedMixer
from ttt_pp.engines.joint.pacing import Pace
from ttt_pp.gaussian.blocks import BlockPlan
from ttt_pp.gaussian.schedule import Schedule, memory_limit
from ttt_pp.gaussian.sites import Cavities, Sites
from ttt_pp.gaussian.smoothed import Smoothed
from ttt_pp.likelihoods.observations import Observations
from ttt_pp.model.arrays import Flags, Floats, Indices, sum_runs
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Convergence, Held, Progress, Solution
from ttt_pp.model.threads import one_thread

MAX_FIELD = 2_000
"""The most teams in an exact field, whose cost grows with the cube of that number."""

# Iterations without a new least step, after which rounding is taken to have the last word.
_PATIENCE = 200
# From this many blocks on, a factorization costs enough to be worth saving by cheaper work.
_MANY_BLOCKS = 32
_REFINEMENTS = 2
_CHEAP = 5e10


def solve(problem: Problem, **options: Any) -> Solution:
    """Return the solution of `score`."""
    return score(problem, **options)[0]


@one_thread()
def score(
    problem: Problem,
    *,
    epsilon: float,
    max_iter: int,
    threads: int | None = None,
    start: Solution | None = None,
    progress: Progress | None = None,
) -> tuple[Solution, Held]:
    """Run joint EP, updating all sites at once. Also return its evidence with the sites held.

    Parameters
    ----------
    problem : Problem
    epsilon : float
        Stop once an iteration moves no skill's mean by more, and moment matching would move no
        gap's mean or sigma by more, in skill units.
    max_iter : int
        The most factorizations.
    threads : int, optional
        For the factorized fit that a large history starts from. It changes no bit of the result.
    start : Solution, optional
        An EP fit of these events under any model, or of the first of them.
    progress : callable, optional
        Called with a `Convergence` after each iteration.

    Raises
    ------
    InvalidParameter
        If a field is too large, or the fit would take too much memory.
    """
    teams = np.diff(problem.table.event_start) * problem.record.is_exact_field
    if teams.max(initial=0) > MAX_FIELD:
        raise InvalidParameter(
            f"The {problem.table.describe(int(teams.argmax()))} has {teams.max():,} teams, and "
            f"joint EP takes exact fields of at most {MAX_FIELD:,}. Use --method corrected "
            "(method='corrected'), whose cost is linear in the teams."
        )
    plan, observations = BlockPlan(problem), Observations(problem)
    run = _Run(plan, observations, FreeSites(problem, observations), epsilon, progress)
    solution, held = run.iterate(_first_sites(run, start, threads), max_iter)
    if solution.convergence.converged and solution.diagnostics.get("limited_sites"):
        # Limits on negative sites make the way here safe. From here, most can be lifted.
        sites, most = Sites.stored(problem, solution.state), min(max_iter, run.count + _PATIENCE)
        if (
            run.count < most
            and (freed := run.iterate(sites, most, free=True))[0].convergence.converged
        ):
            return freed
    return solution, held


class _Matched(NamedTuple):
    """The moments matched against the cavities of one Gaussian.

    ``listed`` and ``cavities`` are those of the free sites. ``mismatch`` is how far matching would
    move any gap's mean or sigma, and None if the sites are their matched values already.
    """

    fitted: Smoothed
    listed: Sites
    cavities: Cavities
    sites: Sites
    log_z: Floats
    of_orders: Floats
    mismatch: float | None

    def step(self, previous: Floats) -> float:
        """Return the larger of the last move and the next: a small damped move proves nothing."""
        move = self.fitted.mean - previous
        if self.mismatch is None:
            return 0.0 if np.isfinite(move).all() else np.nan
        return float(np.maximum(self.mismatch, np.abs(move).max()))


@dataclass
class _Run:
    """The iterations of one fit, and how many there have been."""

    plan: BlockPlan
    observations: Observations
    free_sites: FreeSites
    epsilon: float
    progress: Progress | None
    count: int = 0

    @property
    def is_long(self) -> bool:
        """Whether a factorization costs enough to be worth saving by cheaper work."""
        return len(self.plan.width) >= _MANY_BLOCKS

    def iterate(self, sites: Sites, max_iter: int, *, free: bool = False) -> tuple[Solution, Held]:
        """Go on to a fixed point. If ``free``, a negative site is limited only where it must be."""
        plan, observations, mixer = self.plan, self.observations, DampedMixer()
        listing, is_gaussian = self.free_sites, bool(observations.is_gaussian.all())
        # A partial order's sites are not one to a gap, as the short cuts need.
        is_paced = self.is_long and not len(listing.events)
        pace = Pace(plan, self.epsilon, may_be_rough=is_paced and observations.is_log_concave)
        previous, least, least_at = plan.problem.prior.mean, np.inf, self.count
        safe, is_free = sites, np.full(len(sites.location), free)
        if free:
            observations.free_sites(is_free)
        while True:
            self.count += 1
            was_rough = pace.is_rough
            fitted = pace.smoothed(sites, is_last=is_gaussian or self.count >= max_iter)
            if was_rough and not pace.is_rough:
                mixer = DampedMixer()  # It would take the undoing of rounding for an overshoot.
            if free and (fitted.improper.any() or not fitted.factor.is_proper):
                is_free &= ~_to_blame(fitted, is_free)
                observations.free_sites(is_free)
                del fitted
                fitted, mixer = Smoothed.of(plan, safe), DampedMixer()
            now = self._match(fitted)
            step, mismatch = now.step(previous), now.mismatch or 0.0
            if is_paced:
                pace.note(mismatch)
                if mismatch <= self.epsilon < step and not pace.is_rough:
                    now, step = self._confirmed(now, step)
            convergence = Convergence(step <= self.epsilon and not pace.is_rough, self.count, step)
            if self.progress is not None:
                self.progress(convergence)
            if step < least:
                least, least_at = step, self.count
            stuck = not np.isfinite(step) or self.count - least_at >= _PATIENCE
            if convergence.converged or stuck or self.count >= max_iter:
                return self._result(now, convergence)
            matched = now.sites
            if self.is_long:
                matched = _refined(fitted, observations, matched, listing.grouped_gaps)
            listed = mixer.next(now.listed, now.cavities, listing.listed(matched))
            sites = observations.within_limits(listing.placed(listed, matched), fitted.cavities)
            previous = fitted.mean
            del fitted, now  # Two factorizations at once would double the memory.

    def _match(self, fitted: Smoothed) -> _Matched:
        listing = self.free_sites
        listed, cavities = listing.listed(fitted.sites), listing.cavities(fitted)
        sites, log_z, of_orders = listing.match(fitted.cavities, cavities)
        wanted, mismatch = listing.listed(sites), None
        if not all(map(np.array_equal, listed, wanted)):
            moves = np.subtract(listed.posterior(cavities), wanted.posterior(cavities))
            mismatch = float(np.abs(moves).max())
        return _Matched(fitted, listed, cavities, sites, log_z, of_orders, mismatch)

    def _confirmed(self, now: _Matched, step: float) -> tuple[_Matched, float]:
        """Take one more step, undamped, with the same factorization. Keep it if it is the last.

        Each site keeps its variance, and moves so as to pull on its gap as the matched site would.
        To first order in the mismatch, the means then move as under a new factorization.
        """
        fitted = now.fitted
        location, variance, _ = fitted.sites
        centre = location - variance * fitted.gradient
        # Only a site too weak to matter can be this far from its matched variance.
        ratio = np.clip(variance / now.sites.variance, -2, 2)
        after = self._match(fitted.relocated(centre + ratio * (now.sites.location - centre)))
        last = after.step(fitted.mean)
        return (after, last) if last <= self.epsilon else (now, step)

    def _result(self, now: _Matched, convergence: Convergence) -> tuple[Solution, Held]:
        fitted, problem, listing = now.fitted.made_whole(), self.plan.problem, self.free_sites
        # Against its cavity, each site is scaled to have the outcome's probability Z.
        scales = sum_runs(now.log_z - fitted.site_log_densities, problem.gaps.start)
        scales[listing.events] = now.of_orders - listing.log_densities(fitted.sites, now.cavities)
        scales += self.observations.constant
        solution = Solution(
            method="joint",
            mean=fitted.mean,
            variance=fitted.inverse.variance,
            convergence=convergence,
            log_evidence=fitted.log_density + float(scales.sum()),
            loo=scales + fitted.event_log_densities(),
            state=fitted.sites.state(),
            diagnostics=self.observations.diagnostics(now.sites),
        )
        outcomes = Outcomes(fitted.sites, fitted.cavities, problem.pair_noise)
        return solution, held_evidence(self.plan.schedule, outcomes)


def is_cheap(problem: Problem, *, repeated: bool = False) -> bool:
    """Whether a fit takes seconds at most, or if ``repeated`` a twentieth of that, and has room."""
    if np.diff(problem.gaps.start).max(initial=0) >= MAX_FIELD:
        return False
    schedule = Schedule.of(problem)
    return schedule.cost <= _CHEAP / (20 if repeated else 1) and schedule.memory < memory_limit()


def _to_blame(fitted: Smoothed, is_free: Flags) -> Flags:
    """Return the free sites of competitors who have a gap without a cavity, or else all sites."""
    problem = fitted.factor.plan.problem
    takes_part, who = abs(problem.design), problem.skills.competitor
    suspect = np.bincount(who, takes_part.T @ fitted.improper, len(problem.table.keys)) > 0
    blamed = is_free & (takes_part @ (suspect & ~problem.record.settings.effect)[who] > 0)
    return blamed if (blamed & (fitted.sites.variance < 0)).any() else is_free


def _refined(fitted: Smoothed, observations: Observations, matched: Sites, held: Indices) -> Sites:
    """Improve the matched sites by a few solves with the last factorization, which is cheap.

    With the sites' variances held, one solve gives the cavities' means under new locations. Each
    location is set so that its site pulls as the outcome does, and the moments are matched again.
    The sites on the ``held`` gaps stay as they were matched.
    """
    sites, gradient, (mean, variance) = fitted.sites, fitted.gradient, fitted.cavities
    heading, limit = mean, np.sqrt(variance) / 2
    for _ in range(_REFINEMENTS):
        pull = (matched.location - heading) / (matched.variance + variance)
        # Moving a site that is under half as stiff as it should be would overshoot.
        stiff = (sites.variance > 0) & (sites.variance < 2 * matched.variance)
        lead = np.where(stiff, pull * (variance + sites.variance), sites.location - mean)
        gradient = fitted.corrected(gradient, heading + lead)
        heading = np.clip(heading + lead - gradient / fitted.curvature, mean - limit, mean + limit)
        before, matched = matched, observations.match(Cavities(heading, variance))[0]
        matched.location[held], matched.variance[held] = (
            before.location[held],
            before.variance[held],
        )
        matched = matched._replace(blur=before.blur)
    return matched


def _first_sites(run: _Run, start: Solution | None, threads: int | None) -> Sites:
    """Take the sites of an earlier fit or a rough factorized one, or else those of close games."""
    observations, listing, problem = run.observations, run.free_sites, run.plan.problem
    ranked = ~observations.is_gaussian
    luck = (
        problem.performance_noise[problem.gaps.better]
        + problem.performance_noise[problem.gaps.worse]
    )
    spread = luck + problem.record.model.sigma**2 * (luck == 0)
    own = problem.performance_noise[listing.teams]
    own = np.append(spread[listing.gaps], own + problem.record.model.sigma**2 * (own == 0))
    sites = listing.match(Cavities(np.zeros(len(luck)), spread), Cavities(0 * own, own))[0]
    covered = 0 if start is None else len(start.state["difference_precision"])
    if run.is_long and ranked[covered:].sum() > len(ranked) / 100:
        rough = 0.01 * float(np.sqrt(np.median(spread)))
        start = factorized.solve(problem, epsilon=rough, max_iter=40, threads=threads)
    if start is not None:
        known = Sites.stored(problem, start.state)
        # Under another model of fields, a partial order's sites are of another kind.
        usable = ranked[: len(known.location)].copy()
        if np.ndim(known.blur) != np.ndim(sites.blur):
            usable &= ~np.repeat(problem.table.is_field, np.diff(problem.gaps.start))[: len(usable)]
        elif np.ndim(known.blur):
            sites.blur[: len(known.blur)] = known.blur
        taken = np.flatnonzero(usable)
        sites.location[taken], sites.variance[taken] = known.location[taken], known.variance[taken]
    return observations.within_limits(sites, Cavities(np.zeros(len(luck)), spread))
