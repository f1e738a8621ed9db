"""Beliefs about skills at any times: what every method can say, and how EP says it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Solution
from ttt_pp.posterior.labels import LATEST
from ttt_pp.posterior.mixture import Mixture, square_root
from ttt_pp.posterior.points import Linear, Points, difference_of, linear_of

if TYPE_CHECKING:
    from ttt_pp.ep.covariance import SkillGaussian

MAX_SOLVED_VALUES = 2 * 10**9
"""The most skills times linear solves that one query on a factorized or filter fit may ask for."""

_ONE = np.ones(1)
_BATCH_VALUES = 2**22


class Beliefs(ABC):
    """What every method can say. Unless stated, points are distinct competitors at one time."""

    weight = _ONE

    def __init__(self, problem: Problem, solution: Solution) -> None:
        self.problem, self.solution = problem, solution

    @property
    def is_independent(self) -> bool:
        """Whether the method keeps no correlation between competitors."""
        return self.solution.method in ("factorized", "filter")

    def parameter(self, name: str, competitors: Indices | None = None) -> Floats:
        """Return a number of the model, shape ``(components, 1 or competitors)``."""
        return np.full((len(self.weight), 1), getattr(self.problem.record.model, name))

    @abstractmethod
    def marginals(self, points: Points) -> tuple[Floats, Floats]:
        """Return the mean and variance of each point's skill."""

    @abstractmethod
    def jointly(self, points: Points) -> Mixture:
        """Return the points' skills, with the correlations that the method keeps."""

    @abstractmethod
    def sums(self, points: Points, mix: csr_array) -> tuple[Floats, Floats]:
        """Return the means and variances of weighted sums of skills, correlations included.

        Each sum is over distinct competitors. Only on a filter must all points share one time.
        """

    @abstractmethod
    def difference(self, pair: Points) -> tuple[float, float]:
        """Return the mean and variance of one skill less another, at any two times."""

    @abstractmethod
    def draws(
        self, points: Points, count: int, rng: np.random.Generator, *, correlated: bool
    ) -> Iterator[Floats]:
        """Yield ``count`` draws of the points' skills, in batches of shape ``(draws, points)``."""

    @abstractmethod
    def covariance(self, contrasts: csr_array, *, correlated: bool) -> Floats:
        """Return the covariance of ``contrasts @ skills``."""


class GaussianBeliefs(Beliefs):
    """The beliefs of EP. On a filter, a query sees no result later than its own time."""

    def __init__(self, problem: Problem, solution: Solution) -> None:
        super().__init__(problem, solution)
        self._latest: dict[bool, tuple[float | None, SkillGaussian]] = {}

    def gaussian(self, *, correlated: bool = False, until: float | None = None) -> SkillGaussian:
        """Return the Gaussian over all skills. The latest of each kind is kept."""
        from ttt_pp.ep.covariance import gaussian_of

        correlated = correlated or self.solution.method == "joint"
        kept = self._latest.get(correlated)
        if kept is None or kept[0] != until:
            made = gaussian_of(self.problem, self.solution, correlated=correlated, until=until)
            kept = self._latest[correlated] = (until, made)
        return kept[1]

    def _until(self, points: Points) -> float | None:
        time = float(points.time.max(initial=-np.inf))
        return time if self.solution.method == "filter" and time < LATEST else None

    def marginals(self, points: Points) -> tuple[Floats, Floats]:
        until = self._until(points)
        matrix, offset, noise, simple = linear = linear_of(self.problem, points, until)
        mean, variance = linear.moments(self.solution.mean, self.solution.variance)
        if not simple.all():
            rest = np.flatnonzero(~simple)
            gaussian, contrasts = self.gaussian(until=until), matrix[rest]
            variance[rest] = noise[rest] + gaussian.variance(contrasts).clip(0)
            if self.solution.method == "filter":
                mean[rest] = gaussian.mean(contrasts) + offset[rest]
        return mean, variance

    def jointly(self, points: Points) -> Mixture:
        if self.solution.method != "joint":
            mean, variance = self.marginals(points)
            return Mixture(_ONE, mean[None], variance[None])
        matrix, offset, noise, _ = linear_of(self.problem, points)
        mean = matrix @ self.solution.mean + offset
        return Mixture(_ONE, mean[None], noise[None], self.covariance(matrix, correlated=True))

    def _variance(self, linear: Linear, until: float | None) -> Floats:
        if not linear.matrix.count_nonzero():
            return linear.noise
        gaussian = self.gaussian(correlated=True, until=until)
        return gaussian.variance(linear.matrix).clip(0) + linear.noise

    def sums(self, points: Points, mix: csr_array) -> tuple[Floats, Floats]:
        until = self._until(points)
        self._check_solves(mix.shape[0], "Ask for fewer competitors, or for single times.")
        linear = linear_of(self.problem, points, until).mixed(mix)
        if self.solution.method == "filter":
            return mix @ self.marginals(points)[0], self._variance(linear, until)
        return linear.matrix @ self.solution.mean + linear.offset, self._variance(linear, until)

    def difference(self, pair: Points) -> tuple[float, float]:
        until = self._until(pair)
        linear = difference_of(self.problem, pair, until)
        mean = (linear.matrix @ self.solution.mean + linear.offset)[0]
        if self.solution.method == "filter":
            first, second = (self.marginals(pair.take([side]))[0][0] for side in (0, 1))
            mean = first - second
        return float(mean), float(self._variance(linear, until)[0])

    def draws(
        self, points: Points, count: int, rng: np.random.Generator, *, correlated: bool
    ) -> Iterator[Floats]:
        size, until = len(points.time), self._until(points)
        mean, variance = self.marginals(points)
        matrix, _, noise, _ = linear_of(self.problem, points, until)
        if not (matrix.nnz and (correlated or self.solution.method == "joint")):
            for batch in batches(count, size):
                yield mean + np.sqrt(variance) * rng.standard_normal((batch, size))
            return
        self._check_solves(min(size, count), "Narrow it by active_since=, or set correlated=False.")
        gaussian = self.gaussian(correlated=True, until=until)
        if size <= count:
            root = square_root(gaussian.covariance(matrix) + np.diag(noise))
            for batch in batches(count, size):
                yield mean + rng.standard_normal((batch, size)) @ root.T
            return
        mean = mean - gaussian.mean(matrix)
        for batch in batches(count, size):
            extra = np.sqrt(noise) * rng.standard_normal((batch, size))
            yield mean + gaussian.draws(batch, rng, matrix) + extra

    def covariance(self, contrasts: csr_array, *, correlated: bool) -> Floats:
        if not contrasts.nnz:
            return np.zeros((contrasts.shape[0],) * 2)
        return self.gaussian(correlated=correlated).covariance(contrasts)

    def _check_solves(self, solves: int, remedy: str) -> None:
        skills = len(self.solution.mean)
        if self.solution.method != "joint" and solves * skills > MAX_SOLVED_VALUES:
            raise InvalidParameter(
                f"This query needs {solves:,} linear solves over {skills:,} skills, but their "
                f"product may be {MAX_SOLVED_VALUES:,} at most. {remedy}"
            )


def batches(count: int, size: int) -> list[int]:
    """Split ``count`` draws of ``size`` values into batches that fit in memory."""
    most = max(1, _BATCH_VALUES // max(size, 1))
    return [min(most, count - done) for done in range(0, count, most)]
