"""Gaussian sites on the differences of performances, and the noise of those differences."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.ep.truncation import observe
from ttt_pp.model.arrays import Floats, owners_of
from ttt_pp.model.layout import SCORE
from ttt_pp.model.problem import Problem

# A site of this variance says nothing, in any sane unit, and products of a few stay in range.
_FLAT = 1e60


class Cavities(NamedTuple):
    """Each difference given every site but its own. Arrays have shape ``(differences,)``."""

    mean: Floats
    variance: Floats


class Sites(NamedTuple):
    """Each difference as if it had been measured: ``location ~ N(difference, variance)``."""

    location: Floats
    variance: Floats

    @classmethod
    def from_natural(cls, precision: Floats, precision_mean: Floats) -> Sites:
        """Return the sites with these natural parameters, of which a precision may be 0."""
        variance = 1 / np.clip(precision, 1 / _FLAT, _FLAT)
        return cls(precision_mean * variance * (precision > 0), variance)

    @classmethod
    def stored(
        cls, problem: Problem, state: Mapping[str, Any], until: float | None = None
    ) -> Sites:
        """Return the sites in a solution's ``state``, those later than ``until`` made flat."""
        precision = state["difference_precision"]
        if until is not None:
            time = problem.table.time[owners_of(problem.differences.start)]
            precision = np.where(time <= until, precision, 0.0)
        return cls.from_natural(precision, state["difference_precision_mean"])

    @property
    def natural(self) -> Floats:
        """The precisions and the precision-means, shape ``(2, differences)``."""
        return np.array([1 / self.variance, self.location / self.variance])

    def state(self) -> dict[str, Floats]:
        """Return the natural parameters, as a solution stores them."""
        precision, precision_mean = self.natural
        return {"difference_precision": precision, "difference_precision_mean": precision_mean}

    def posterior(self, cavities: Cavities) -> tuple[Floats, Floats]:
        """Return the mean and sigma of each cavity times its site."""
        share = cavities.variance / (cavities.variance + self.variance)
        mean = cavities.mean + share * (self.location - cavities.mean)
        return mean, np.sqrt(share * self.variance)


def match(problem: Problem, cavities: Cavities) -> tuple[Sites, Floats]:
    """Return the sites that give each cavity its true moments, and each outcome's ``log Z``."""
    kind, noise = problem.differences.kind, problem.score_variance
    log_z, gradient, curvature, remaining = observe(
        kind, cavities.mean, cavities.variance + noise, problem.bound
    )
    # The floor on curvature leaves the site of a foregone conclusion flat, at its cavity's mean.
    curvature = np.maximum(curvature, 1 / _FLAT)
    scored = kind == SCORE
    location = np.where(scored, problem.bound, cavities.mean + gradient / curvature)
    variance = np.where(scored, noise, remaining / curvature)
    return Sites(location, np.maximum(variance, 1 / _FLAT)), log_z


def noise_bands(problem: Problem) -> tuple[Floats, Floats]:
    """Return the variance of each difference given the skills, and its covariance with the next.

    Adjacent differences of an event share a team, which is the worse in one and the better in the
    other. Both arrays have shape ``(differences,)``.
    """
    start, better, worse, _ = problem.differences
    beside = -problem.team_noise[worse]
    beside[start[1:] - 1] = 0.0
    return problem.team_noise[better] + problem.team_noise[worse], beside


def draw_noise(problem: Problem, sites: Sites, count: int, rng: np.random.Generator) -> Floats:
    """Draw the sites' locations less what the skills explain, shape ``(differences, count)``."""
    _, better, worse, _ = problem.differences
    if len(better) == len(problem.table):
        variance = noise_bands(problem)[0] + sites.variance
        return np.sqrt(variance)[:, None] * rng.standard_normal((len(better), count))
    luck = np.sqrt(problem.team_noise)[:, None] * rng.standard_normal(
        (len(problem.team_noise), count)
    )
    own = np.sqrt(sites.variance)[:, None] * rng.standard_normal((len(better), count))
    return own + luck[better] - luck[worse]
