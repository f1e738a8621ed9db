"""Beliefs about skills at any times: what every method can say."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.engines.beliefs.points import Points
from ttt_pp.gaussian.mixture import Mixture
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Solution

_BATCH_VALUES = 2**22


@dataclass(eq=False)
class Beliefs(ABC):
    """A solution and its engine's facts. By default, points are distinct competitors at a time."""

    problem: Problem
    solution: Solution
    _: KW_ONLY
    correlated: bool
    causal: bool
    probed: bool = False
    weight = np.ones(1)

    def parameter(self, name: str, competitors: Indices | None = None) -> Floats:
        """Return a number of the model, shape ``(components, 1 or competitors)``."""
        return np.full((len(self.weight), 1), self.problem.record.model.values()[name])

    def likelihood(self, kind: str) -> Any:
        """Return that of ``"rank"`` or ``"score"``, with any sampled parameter as an array."""
        likelihood = getattr(self.problem.record.model, f"{kind}_likelihood")
        sampled = (
            name for name in likelihood.ranges() if f"{kind}_{name}" in self.solution.parameters
        )
        return likelihood.with_arrays(
            **{name: self.parameter(f"{kind}_{name}")[:, 0] for name in sampled}
        )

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
    def covariance(self, contrasts: csr_array, *, correlated: bool = False) -> Floats:
        """Return the covariance of ``contrasts @ skills``."""


def batches(count: int, size: int) -> list[int]:
    """Split ``count`` draws of ``size`` values into batches that fit in memory."""
    most = max(1, _BATCH_VALUES // max(size, 1))
    return [min(most, count - done) for done in range(0, count, most)]
