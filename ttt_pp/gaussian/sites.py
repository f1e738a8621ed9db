"""Gaussian sites on the gaps of performances, and the noise of those gaps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.model.arrays import Floats, owners_of
from ttt_pp.model.problem import Problem

FLAT = 1e60
"""A site of this variance says nothing, in any sane unit, and products of a few stay in range."""


class Cavities(NamedTuple):
    """Each gap given every site but its own. Arrays have shape ``(gaps,)``."""

    mean: Floats
    variance: Floats


class Sites(NamedTuple):
    """Each gap as if it had been measured: ``location ~ N(gap, variance)``.

    Between two teams the variance may be negative, and the site then widens what it multiplies.
    A partial order is stood in for by scores: its gaps are measured exactly, but between
    performances with more noise. ``blur`` is that variance for each team, or 0 if none has any.
    """

    location: Floats
    variance: Floats
    blur: Any = 0.0

    @classmethod
    def from_natural(cls, precision: Floats, precision_mean: Floats) -> Sites:
        """Return the sites with these natural parameters, of which a precision may be 0."""
        variance = np.where(precision < 0, -1, 1) / np.clip(np.abs(precision), 1 / FLAT, FLAT)
        return cls(precision_mean * variance * (precision != 0), variance)

    @classmethod
    def stored(
        cls, problem: Problem, state: Mapping[str, Any], until: float | None = None
    ) -> Sites:
        """Return the sites in a solution's ``state``, those later than ``until`` made flat."""
        precision = state["difference_precision"]
        if until is not None:
            time = problem.table.time[owners_of(problem.gaps.start)]
            precision = np.where(time <= until, precision, 0.0)
        sites = cls.from_natural(precision, state["difference_precision_mean"])
        return sites._replace(blur=state.get("team_blur", 0.0))

    @property
    def natural(self) -> Floats:
        """The precisions and the precision-means, shape ``(2, gaps)``."""
        return np.array([1 / self.variance, self.location / self.variance])

    def state(self) -> dict[str, Floats]:
        """Return the natural parameters, as a solution stores them."""
        precision, precision_mean = 1 / self.variance, self.location / self.variance
        state = {"difference_precision": precision, "difference_precision_mean": precision_mean}
        return state | ({"team_blur": self.blur} if np.ndim(self.blur) else {})

    def posterior(self, cavities: Cavities) -> tuple[Floats, Floats]:
        """Return the mean and sigma of each cavity times its site."""
        share = cavities.variance / (cavities.variance + self.variance)
        mean = cavities.mean + share * (self.location - cavities.mean)
        return mean, np.sqrt(share * self.variance)


def noise_bands(problem: Problem, team_noise: Floats) -> tuple[Floats, Floats]:
    """Return the variance that some noise of the teams gives each gap, and it and the next.

    Adjacent gaps of an event share a team, which is the worse in one and the better in the
    other. Both arrays have shape ``(gaps,)``.
    """
    start, better, worse, _ = problem.gaps
    beside = -team_noise[worse]
    beside[start[1:] - 1] = 0.0
    return team_noise[better] + team_noise[worse], beside


def draw_noise(problem: Problem, sites: Sites, count: int, rng: np.random.Generator) -> Floats:
    """Draw the sites' locations less what the skills explain, shape ``(gaps, count)``."""
    _, better, worse, _ = problem.gaps
    if len(better) == len(problem.table):
        variance = problem.pair_noise + sites.variance
        return np.sqrt(variance)[:, None] * rng.standard_normal((len(better), count))
    noise = problem.team_noise + sites.blur
    luck = np.sqrt(noise)[:, None] * rng.standard_normal((len(noise), count))
    own = np.sqrt(sites.variance)[:, None] * rng.standard_normal((len(better), count))
    return own + luck[better] - luck[worse]
