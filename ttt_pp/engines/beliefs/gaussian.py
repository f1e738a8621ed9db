"""The beliefs of EP, which are one Gaussian over all skills."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.engines.beliefs.base import Beliefs, batches
from ttt_pp.engines.beliefs.points import Linear, Points, difference_of, linear_of, on_states
from ttt_pp.gaussian.correlated import CorrelatedGaussian
from ttt_pp.gaussian.factored import FactoredGaussian
from ttt_pp.gaussian.independent import IndependentChains
from ttt_pp.gaussian.mixture import Mixture
from ttt_pp.gaussian.queries import SkillGaussian
from ttt_pp.gaussian.roots import square_root
from ttt_pp.gaussian.sites import Sites
from ttt_pp.model.arrays import Floats
from ttt_pp.model.clock import LATEST
from ttt_pp.model.errors import InvalidParameter

MAX_SOLVED_VALUES = 2 * 10**9
"""The most skills times linear solves that one query may ask for, unless the fit is joint."""

_FEW_POINTS = 16


@dataclass(eq=False)
class GaussianBeliefs(Beliefs):
    """Under a causal engine, a query sees no result later than its own time."""

    def __post_init__(self) -> None:
        self._latest: dict[bool, tuple[float | None, Any]] = {}

    def gaussian(self, *, columns: int = 0, until: float | None = None) -> SkillGaussian:
        """Return the Gaussian over all skills, given the events up to ``until``.

        It has every correlation if the engine does, or if ``columns`` says for how many linear
        solves they are wanted. The latest Gaussian of each kind is kept, with what it has computed.
        """
        correlated = bool(columns) or self.correlated
        held = self._held(correlated, until)
        return held.solver(columns) if isinstance(held, CorrelatedGaussian) else held

    @property
    def _is_factored(self) -> bool:
        """Whether the fit itself was a factorization, so that one more is affordable."""
        return self.correlated and not self.probed

    def _held(self, correlated: bool, until: float | None) -> Any:
        kept = self._latest.get(correlated)
        if kept is None or kept[0] != until:
            kept = self._latest[correlated] = (until, self._make(correlated, until))
        return kept[1]

    def _make(self, correlated: bool, until: float | None) -> SkillGaussian | CorrelatedGaussian:
        problem, state, skills = self.problem, self.solution.state, self.problem.skills
        centre = None if self.causal or until is not None else self.solution.mean
        if correlated:
            kind = FactoredGaussian if self._is_factored else CorrelatedGaussian
            return kind(problem, Sites.stored(problem, state, until), centre)
        seen = 1.0 * (skills.time <= (LATEST if until is None else until))
        precision, precision_mean = (
            seen * np.bincount(skills.of_member, state[name], len(seen))
            for name in ("member_precision", "member_precision_mean")
        )
        return IndependentChains(problem, precision, precision_mean, centre)

    def _until(self, points: Points) -> float | None:
        time = float(points.time.max(initial=-np.inf))
        return time if self.causal and time < LATEST else None

    def marginals(self, points: Points) -> tuple[Floats, Floats]:
        until = self._until(points)
        matrix, offset, noise, simple = linear = linear_of(self.problem, points, until)
        mean, variance = linear.moments(self.solution.mean, self.solution.variance)
        rest = np.flatnonzero(~simple)
        if self.correlated and len(rest) > _FEW_POINTS:
            variance[rest] = self._in_one_pass(points.take(rest), matrix[rest], noise[rest])
        elif len(rest):
            gaussian, contrasts = self.gaussian(until=until), matrix[rest]
            variance[rest] = noise[rest] + gaussian.variance(contrasts).clip(0)
            if self.causal:
                mean[rest] = gaussian.mean(contrasts) + offset[rest]
        return mean, variance

    def _in_one_pass(self, points: Points, matrix: csr_array, noise: Floats) -> Floats:
        """Return the variances of many points between appearances, as the fit found its own."""
        held, facts = self._held(True, None), self.solution.diagnostics
        if self.probed:
            probes, seed = int(facts["probes"]), int(facts["random_seed"])
            return noise + held.iterative.probed_variances(matrix, probes, seed)
        skill, load, noise = on_states(self.problem, points)
        return noise + held.state_variances(skill, load)

    def jointly(self, points: Points) -> Mixture:
        if not self.correlated:
            mean, variance = self.marginals(points)
            return Mixture(self.weight, mean[None], variance[None])
        matrix, offset, noise, _ = linear_of(self.problem, points)
        mean = matrix @ self.solution.mean + offset
        return Mixture(
            self.weight, mean[None], noise[None], self.covariance(matrix, correlated=True)
        )

    def _variance(self, linear: Linear, until: float | None) -> Floats:
        if not linear.matrix.count_nonzero():
            return linear.noise
        gaussian = self.gaussian(columns=len(linear.noise), until=until)
        return gaussian.variance(linear.matrix).clip(0) + linear.noise

    def sums(self, points: Points, mix: csr_array) -> tuple[Floats, Floats]:
        until = self._until(points)
        self._check_solves(mix.shape[0], "Ask for fewer competitors, or for single times.")
        linear = linear_of(self.problem, points, until).mixed(mix)
        if self.causal:
            return mix @ self.marginals(points)[0], self._variance(linear, until)
        return linear.matrix @ self.solution.mean + linear.offset, self._variance(linear, until)

    def difference(self, pair: Points) -> tuple[float, float]:
        until = self._until(pair)
        linear = difference_of(self.problem, pair, until)
        mean = (linear.matrix @ self.solution.mean + linear.offset)[0]
        if self.causal:
            first, second = (self.marginals(pair.take([side]))[0][0] for side in (0, 1))
            mean = first - second
        return float(mean), float(self._variance(linear, until)[0])

    def draws(
        self, points: Points, count: int, rng: np.random.Generator, *, correlated: bool
    ) -> Iterator[Floats]:
        size, until = len(points.time), self._until(points)
        mean, variance = self.marginals(points)
        matrix, _, noise, _ = linear_of(self.problem, points, until)
        is_affordable = min(size, count) * len(self.solution.mean) <= MAX_SOLVED_VALUES
        correlated |= self._is_factored or (self.correlated and is_affordable)
        if not (matrix.nnz and correlated):
            for batch in batches(count, size):
                yield mean + np.sqrt(variance) * rng.standard_normal((batch, size))
            return
        self._check_solves(min(size, count), "Narrow it by active_since=, or set correlated=False.")
        gaussian = self.gaussian(columns=min(size, count), until=until)
        if size <= count:
            root = square_root(gaussian.covariance(matrix) + np.diag(noise))[:, ::-1]
            for batch in batches(count, size):
                yield mean + rng.standard_normal((batch, size)) @ root.T
            return
        mean = mean - gaussian.mean(matrix)
        for batch in batches(count, size):
            extra = np.sqrt(noise) * rng.standard_normal((batch, size))
            yield mean + gaussian.draws(batch, rng, matrix) + extra

    def covariance(self, contrasts: csr_array, *, correlated: bool = False) -> Floats:
        if not contrasts.nnz:
            return np.zeros((contrasts.shape[0],) * 2)
        return self.gaussian(columns=(correlated or self.probed) * contrasts.shape[0]).covariance(
            contrasts
        )

    def _check_solves(self, solves: int, remedy: str) -> None:
        skills = len(self.solution.mean)
        if not self._is_factored and solves * skills > MAX_SOLVED_VALUES:
            raise InvalidParameter(
                f"This query needs {solves:,} linear solves over {skills:,} skills, but their "
                f"product may be {MAX_SOLVED_VALUES:,} at most. {remedy}"
            )
