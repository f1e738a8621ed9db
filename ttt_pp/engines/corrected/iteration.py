"""The corrected fit: probe the sites' Gaussian, move the sites if that matters, and probe on."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from ttt_pp.engines import factorized
from ttt_pp.engines.corrected.held import Reading, held_evidence, read
from ttt_pp.engines.corrected.linearised import Linearised
from ttt_pp.engines.joint.mixing import DampedMixer
from ttt_pp.gaussian.gap_noise import GapNoise
from ttt_pp.gaussian.sites import Cavities, Sites
from ttt_pp.gaussian.solver.hats import Hats
from ttt_pp.gaussian.solver.probes import Probes, Tally
from ttt_pp.gaussian.solver.root import Rows
from ttt_pp.gaussian.solver.variables import Variables
from ttt_pp.gaussian.solver.white import White
from ttt_pp.likelihoods.observations import Observations
from ttt_pp.model.arguments import generator_of
from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import warn
from ttt_pp.model.lanes import WIDTH
from ttt_pp.model.problem import Problem
from ttt_pp.model.ranges import check_count
from ttt_pp.model.solution import Held, Solution
from ttt_pp.model.threads import one_thread

PROBES, SCORING_PROBES, LEAST_PROBES = 64, 16, 16
"""Those that a fit starts with, those of each fit in a search, and the fewest that give errors."""
SCORING_SEED = 0

# By default, probes are added until the sigmas' relative errors have this root mean square, and
# at most this share of them is likely to be beyond 5%. Large histories stop at four times PROBES.
_RMS_ERROR, _STRAY_SHARE = 0.01, 0.005
_MOST_PROBES, _MOST_VALUES = 1_024, 3 * 10**7
# Sites are updated while that would move a skill by this many sigmas, over the root of the probes
# that give the cavities. That is 0.1 sigmas on a large history, and 0.025 on a small one.
# Once begun, updates go on to a third of that.
_MATTERS = 0.4
_CAVITY_VALUES = 10**6
_MOST_UPDATES = 40


class _Found(NamedTuple):
    """What one batch of probes gives."""

    log_determinants: Floats
    skills: Tally | None
    gaps: Tally
    reading: Reading | None


class _Run:
    """One fit. While ``scoring``, it finds the evidence's slope in place of the variances.

    The first ``pilot`` probes decide whether the sites are updated.
    """

    def __init__(
        self,
        problem: Problem,
        first: Solution,
        seed: int,
        pilot: int,
        threads: int | None,
        *,
        scoring: bool,
    ) -> None:
        self._seed, self._scoring, self._threads = seed, scoring, threads
        self.first = first
        self.now, self._observations = Linearised.of(problem, self.first), Observations(problem)
        self._as_factorized = self.now
        self.variables = Variables(problem)
        self._hats, self._design = Hats.of(self.variables), Rows.of(self.variables.design)
        self._pilot = pilot
        self.updates = 0

    def settle(self) -> None:
        """Update the sites between two teams, while the joint cavities move them enough."""
        mixer, observations = DampedMixer(), self._observations
        free = np.flatnonzero(self.now.is_pair & ~observations.is_gaussian)
        self.white = White(self.variables, self._hats, self.now.noise)

        def listed(arrays: Any) -> Any:
            return type(arrays)(arrays[0][free], arrays[1][free])

        def placed(chosen: Sites) -> Sites:
            location, variance = self.now.sites.location.copy(), self.now.sites.variance.copy()
            location[free], variance[free] = chosen[:2]
            return self.now.sites._replace(location=location, variance=variance)

        while True:
            self._forget()
            self.probe(self._pilot)
            assert self._gaps is not None
            self._exact_part = _gap_variances(self.white)
            self.cavities: Cavities = self.now.cavities(self._exact_part, self._gaps)
            matched = observations.match(self.cavities)[0]
            self.move = self.now.move_to(placed(listed(matched)), self.white, self._exact_part)
            self.is_settled = self.move <= _MATTERS / math.sqrt(self.probes) / (
                3 if self.updates else 1
            )
            if self.is_settled or self.updates == _MOST_UPDATES or not math.isfinite(self.move):
                return
            self.updates += 1
            mixed = mixer.next(listed(self.now.sites), listed(self.cavities), listed(matched))
            sites = observations.within_limits(placed(mixed), self.cavities)
            self.white = White(self.variables, self._hats, GapNoise(self.now.problem, sites))
            self.now = self.now.with_sites(sites, self.white)

    def _forget(self) -> None:
        self._determinants: Floats = np.zeros(0)
        self._skills: Tally | None = None
        self._gaps: Tally | None = None
        self.readings: list[Reading] = []

    @property
    def probes(self) -> int:
        """How many the present sites have had."""
        return len(self._determinants)

    def probe(self, total: int) -> None:
        """Go on until there have been at least ``total`` probes."""
        batches = range(self.probes // WIDTH, -(-total // WIDTH))
        for found in self.white.each(self._look, batches, self._threads):
            self._determinants = np.append(self._determinants, found.log_determinants)
            self._skills = found.skills and found.skills.plus(self._skills)
            self._gaps = found.gaps.plus(self._gaps)
            self.readings += [found.reading] if found.reading else []

    def _look(self, number: int) -> _Found:
        probes = Probes(self.white, self._seed, number)
        left, right, *_ = vectors = probes.gaps(self._design, with_signs=self._scoring)
        gaps = Tally.of((1.0, left, right), (-1.0, left, left))
        reading = read(probes, vectors, self.now.noise) if self._scoring else None
        del left, right, vectors
        skills = None if self._scoring else probes.remainders()
        return _Found(probes.log_determinants(), skills, gaps, reading)

    def variances(self) -> tuple[Floats, Floats]:
        """Return each skill's variance, and the standard error of its sigma."""
        assert self._skills is not None
        variance = self._skills.variances(self.white)
        error = self._skills.error / (2 * np.sqrt(variance)).clip(1e-300)
        return variance[self.variables.of_skill], error[self.variables.of_skill]

    def solution(self, variance: Floats, state: dict[str, Floats], **diagnostics: Any) -> Solution:
        """Return the answer, given the skills' variances."""
        now, first, table = self.now, self.first, self.now.problem.table

        def scores(cavities: Cavities) -> Floats:
            log_z = self._observations.match(cavities)[1][now.problem.gaps.start[:-1]]
            return np.where(table.is_field, first.loo, log_z + self._observations.constant)

        assert self._gaps is not None
        loo = scores(now.cavities(self._exact_part, self._gaps, cautious=False))
        # Against its cavity, each event's site is scaled to have the outcome's probability.
        densities = np.where(
            table.is_field,
            self._as_factorized.site_log_densities(self.cavities),
            now.site_log_densities(self.cavities),
        )
        scales = (scores(self.cavities) - densities).sum()
        estimates = scales + now.log_density_at_mean - self._determinants / 2
        diagnostics |= {"probes": self.probes, "random_seed": self._seed}
        diagnostics |= {"site_updates": self.updates, "site_move": self.move}
        if not self.is_settled:
            diagnostics["warning"] = (
                f"After {self.updates} updates, corrected EP's sites would still move a skill by "
                f"{self.move:.2g} sigmas. Use more probes, or --method joint (method='joint')."
            )
        return dataclasses.replace(
            first,
            method="corrected",
            mean=now.mean,
            variance=variance,
            log_evidence=float(estimates.mean()),
            log_evidence_error=float(estimates.std(ddof=1) / math.sqrt(len(estimates))),
            loo=loo,
            state={**first.state, **now.sites.state(), "probe_log_evidence": estimates, **state},
            diagnostics={**first.diagnostics, **diagnostics},
        )


def _gap_variances(white: White) -> Floats:
    """Return those under the preconditioner: the blocks', and what the slow modes add."""
    design = white.variables.design
    return white.root.variances(design, one_each=True) + white.slow_variances(design)


@one_thread()
@np.errstate(all="ignore")
def solve(
    problem: Problem,
    *,
    probes: int | None = None,
    random_seed: int | np.random.Generator = 0,
    **options: Any,
) -> Solution:
    """Fit by factorized EP with its ``options``, and correct the sigmas and the evidence.

    ``probes`` is rounded up to a multiple of eight. By default it is chosen by the errors.
    """
    wanted = PROBES if probes is None else check_count("probes", probes, least=LEAST_PROBES)
    affordable = min(_CAVITY_VALUES // max(len(problem.skills.time), 1), probes or 4 * PROBES)
    pilot = max(LEAST_PROBES, wanted // 4, affordable)
    if not isinstance(random_seed, int) or random_seed < 0:
        random_seed = int(generator_of(random_seed).integers(2**32))
    first = factorized.solve(problem, **options)
    if not (first.is_finite and len(problem.table)):
        return dataclasses.replace(first, method="corrected")
    run = _Run(problem, first, random_seed, pilot, options.get("threads"), scoring=False)
    run.settle()
    run.probe(wanted)
    variance, error = run.variances()
    if probes is None and (more := _probes_needed(error / np.sqrt(variance), run.probes)):
        run.probe(more)
        variance, error = run.variances()
    shares = np.nan_to_num(error / np.sqrt(variance))
    solution = run.solution(
        variance,
        {"sigma_error": error},
        sigma_error_rms=float(np.sqrt(np.mean(shares**2))),
        sigma_error_max=float(shares.max()),
    )
    if not run.is_settled:
        warn(str(solution.diagnostics["warning"]))
    return solution


def _probes_needed(shares: Floats, done: int) -> int:
    """Return how many probes in all would make the sigmas' errors small, or 0 if these do."""
    most = np.clip(_MOST_VALUES // len(shares), 4 * PROBES, _MOST_PROBES)
    shares, count = np.nan_to_num(shares), done
    while count < most:
        errors = shares * math.sqrt(done / count)
        if (
            np.mean(errors**2) <= _RMS_ERROR**2
            and np.mean(2 * ndtr(-0.05 / errors)) <= _STRAY_SHARE
        ):
            break
        count += max(2 * WIDTH, count // 4)
    return int(min(count, most)) if count > done else 0


@one_thread()
@np.errstate(all="ignore")
def score(problem: Problem, **options: Any) -> tuple[Solution, Held | None]:
    """Return a fit with a few fixed probes and uncorrected variances, and its held evidence."""
    first = factorized.solve(problem, **options)
    if not (first.is_finite and first.convergence.converged):
        return first, None
    run = _Run(problem, first, SCORING_SEED, SCORING_PROBES, options.get("threads"), scoring=True)
    run.settle()
    held = held_evidence(run.now, run.cavities, run.white.split, run.readings)
    return run.solution(run.first.variance, {}), held
