"""Events of two teams as arrays, in the form that likelihoods are written for."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ttt_pp.model.arrays import Floats
from ttt_pp.model.likelihood import (
    Likelihood,
    RankFixture,
    RankLikelihood,
    Ranks,
    ScoreFixture,
    ScoreLikelihood,
    Scores,
)
from ttt_pp.model.namespace import root, special_namespace
from ttt_pp.model.problem import Problem

FAR = 1e100
"""Stands for no limit, and unlike infinity has a derivative."""
_LEAST_SIGMA = 1e-12


class PairEvents(NamedTuple):
    """Events of one kind, with the first team as it was listed. Each array has a value for each.

    Attributes
    ----------
    likelihood : Likelihood
    sigma, margin
        As in `RankFixture`.
    sign
        As in `Ranks`, or None for scores alone.
    first, second, scale, score_sigma
        As in `Scores`. They are unused for ranks alone.
    """

    likelihood: Likelihood
    sigma: Any
    margin: Any
    sign: Any = None
    first: Any = 0.0
    second: Any = 0.0
    scale: Any = 1.0
    score_sigma: Any = 1.0

    @classmethod
    def of(cls, problem: Problem, events: Any) -> PairEvents:
        """Return some events, which must all have ranks, all scores, or all both."""
        table, model = problem.table, problem.record.model
        first, noise = table.event_start[:-1][events], problem.performance_noise
        sigma, margin = (
            root(noise[first] + noise[first + 1]),
            problem.draw_margins(first, first + 1),
        )
        one, other = table.result[first], table.result[first + 1]
        if not table.scored[events].any():
            return cls(model.rank_likelihood, sigma, margin, np.sign(other - one))
        sign = np.sign(table.rank[first + 1] - table.rank[first])
        scale, score_sigma = model.score_scale, problem.score_variance[events] ** 0.5
        known = None if np.isnan(sign).any() else sign
        return cls(model.score_likelihood, sigma, margin, known, one, other, scale, score_sigma)

    def map(self, function: Any) -> PairEvents:
        """Apply a function to every array, and to any parameter with a value for each event."""

        def apply(value: Any) -> Any:
            return function(value) if getattr(value, "ndim", 0) else value

        own = {name: apply(value) for name, value in self.likelihood.parameters().items()}
        return PairEvents(self.likelihood.with_arrays(**own), *map(apply, self[1:]))

    @property
    def xp(self) -> Any:
        """The namespace that the arrays need."""
        return special_namespace(*self[1:], *self.likelihood.parameters().values())

    @property
    def outcome(self) -> Any:
        """What the likelihood's ``log_density`` takes."""
        if isinstance(self.likelihood, RankLikelihood):
            sigma = self.xp.maximum(self.sigma, _LEAST_SIGMA)
            return Ranks(sigma, self.margin, self.sign, self.xp.equal(self.sign, 0))
        return Scores.of(self.first, self.second, self.scale, self.score_sigma)

    def peak(self) -> tuple[Any, Any]:
        """Return about where the likelihood peaks, or levels off, and its width there."""
        if isinstance(self.likelihood, ScoreLikelihood):
            with np.errstate(all="ignore"):
                return self.likelihood.peak(self.outcome, self.xp)
        sigma = self.outcome.sigma
        return self.sign * (self.margin + 2 * sigma), sigma

    def limits(self) -> tuple[Any, Any]:
        """Return the range to which ranks beside scores confine the gap in performances."""
        if self.sign is None or isinstance(self.likelihood, RankLikelihood):
            return -FAR, FAR
        where, sign, margin = self.xp.where, self.sign, self.margin
        lower = where(sign > 0, margin, where(sign < 0, -FAR, -margin))
        return lower, where(sign < 0, -margin, where(sign > 0, FAR, margin))

    def draw(self, lead: Floats, rng: np.random.Generator) -> tuple[Any, Any, Any]:
        """Draw the two scores and the sign of the ranks, given the gap in skills."""
        if isinstance(self.likelihood, RankLikelihood):
            return (
                None,
                None,
                self.likelihood.sample(RankFixture(self.sigma, self.margin), lead, rng),
            )
        gap = rng.normal(lead, self.sigma)
        fixture = ScoreFixture(self.scale, self.score_sigma, self.first + self.second)
        first, second = self.likelihood.sample(fixture, gap, rng)
        return first, second, np.sign(gap) * (np.abs(gap) >= self.margin)


def kinds_of(problem: Problem, chosen: Any) -> list[Any]:
    """Split the chosen events (a mask) into those with ranks, with scores, and with both."""
    table = problem.table
    masks = ~table.scored, table.scored & ~table.has_both, table.has_both
    return [events for mask in masks if len(events := np.flatnonzero(mask & chosen))]
