"""From forecasts of skills to forecasts of results."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ttt_pp.engines.filter.forward import filter_forecasts, run_filter
from ttt_pp.engines.filter.rolling import rolling_forecasts
from ttt_pp.likelihoods.events import PairEvents
from ttt_pp.likelihoods.observations import Observations
from ttt_pp.likelihoods.pairs import Lead
from ttt_pp.model.arrays import Flags, Floats
from ttt_pp.model.drifts import ConstantDrift
from ttt_pp.model.extensions import with_own_margins
from ttt_pp.model.likelihood import ScoreFixture
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record
from ttt_pp.model.rewriting import luck_variances, margin_weights
from ttt_pp.model.settings import Settings
from ttt_pp.posterior.prediction.margins import chances_given
from ttt_pp.selection.pairs import DRAW, Pairs, draw_share

# Tuning differentiates forecasts numerically, so they must be smooth far below its step.
_TOLERANCE = 1e-7


class DrawBand(NamedTuple):
    """How a forecast of the gap becomes one of who scores more, where the likelihood cannot say.

    Attributes
    ----------
    margin : float
        The margin of scores, in skill units, below which a forecast counts as a draw.
    noise : float
        The variance that stands in for that of scores which are not Gaussian.
    """

    margin: float
    noise: float = 0.0


@dataclass(frozen=True, eq=False)
class Forecast:
    """Each skill given strictly earlier times, as independent Gaussians of shape ``(skills,)``."""

    record: Record
    pairs: Pairs
    mean: Floats
    variance: Floats

    @classmethod
    def filtered(cls, record: Record, pairs: Pairs) -> Forecast:
        """Return the forecasts of one forward pass."""
        return cls(record, pairs, *filter_forecasts(Problem(record), tolerance=_TOLERANCE))

    @cached_property
    def problem(self) -> Problem:
        """The events as they are scored: once each, whatever their importance to the ratings."""
        return Problem(self.record.with_plain_importance())

    def smoothed_from(self, time: float, iterations: int) -> Forecast:
        """Return these forecasts, replaced from ``time`` on by those of an updated smoother."""
        mean, variance = rolling_forecasts(
            Problem(self.record), first_time=time, iterations=iterations
        )
        later = self.problem.skills.time >= time
        return dataclasses.replace(
            self,
            mean=np.where(later, mean, self.mean),
            variance=np.where(later, variance, self.variance),
        )

    @cached_property
    def lead(self) -> Lead:
        """Each pair's first team less its second, in performance."""
        problem, pairs = self.problem, self.pairs
        contrast, squared = pairs.contrasts
        noise = problem.performance_noise[pairs.first] + problem.performance_noise[pairs.second]
        variance = np.maximum(squared @ self.variance + noise, 1e-300)
        margin = problem.draw_margins(pairs.first, pairs.second)
        return Lead(
            contrast @ self.mean, variance, noise, margin, self.record.model.rank_likelihood
        )

    def team_means(self) -> Floats:
        """Return each team's expected performance."""
        problem = self.problem
        return problem.by_team(self.mean[problem.skills.of_member] * problem.table.weight)

    def _of_scores(self, band: DrawBand, pairs: Flags) -> Lead:
        """Return some pairs' leads in scores, in skill units, as if their noise were Gaussian."""
        lead, noise = self.lead.take(pairs), np.full(pairs.sum(), band.noise)
        if self.record.model.score_likelihood.is_gaussian:
            noise = self.problem.score_variance[self.pairs.event[pairs]]
        margin = band.margin * self.pairs.may_draw[pairs]
        return Lead(lead.mean, lead.variance + noise, noise, margin)

    @cached_property
    def _count_chances(self) -> Floats | None:
        model, lead = self.record.model, self.lead.take(self.pairs.scored)
        return model.score_likelihood.log_chances(model.score_scale, lead.mean, lead.variance)

    @cached_property
    def _own(self) -> Flags:
        """Whether the competitors' own draw margins decide each event."""
        return with_own_margins(self.record.table, self.record.model)

    @cached_property
    def _own_chances(self) -> Floats:
        """The log probabilities of the three outcomes, in each of those events."""
        problem, pair = self.problem, self.pairs.start[:-1][self._own]
        table, beta, lead = problem.table, problem.competitors.beta, self.lead.take(pair)
        share, skill = margin_weights(table, beta, self.record.model), problem.skills.of_member
        centre = problem.by_team(share * self.mean[skill])
        spread = problem.by_team(share**2 * (self.variance[skill] + luck_variances(table, beta)))
        sides = self.pairs.first[pair], self.pairs.second[pair]
        mean = np.column_stack([lead.mean, *(centre[side] for side in sides)])
        variance = np.column_stack([lead.variance, *(spread[side] for side in sides)])
        with np.errstate(divide="ignore"):
            return np.log(chances_given(mean, variance[..., None] * np.eye(3)))

    def fit_draw_band(self, events: Flags) -> DrawBand:
        """Return the band that makes the forecast number of draws in some events the observed one.

        Half a point would not: real margins are more often 0 than a Gaussian allows.
        """
        chosen = self.pairs.scored & self.pairs.may_draw & events[self.pairs.event]
        band = DrawBand(0.5 / self.record.model.score_scale)
        if not chosen.any() or self._count_chances is not None:
            return band
        if not self.record.model.score_likelihood.is_gaussian:
            width = PairEvents.of(self.problem, self.pairs.event[chosen]).peak()[1]
            band = band._replace(noise=float(np.median(width)) ** 2)
        share = draw_share(self.pairs.outcome[chosen] == DRAW)
        return band._replace(margin=self._of_scores(band, chosen).margin_for(share))

    def log_probability(self, outcome: np.ndarray | int, band: DrawBand) -> Floats:
        """Return the log probability of one given outcome for each pair."""
        scored, outcome = self.pairs.scored, np.broadcast_to(outcome, len(self.pairs.first))
        found, own = np.empty(len(scored)), self._own[self.pairs.event]
        if (ranked := ~scored & ~own).any():
            found[ranked] = self.lead.take(ranked).observe(DRAW - outcome[ranked])[0]
        if own.any():
            found[own] = self._own_chances[np.arange(own.sum()), outcome[own]]
        if scored.any() and self._count_chances is not None:
            found[scored] = self._count_chances[np.arange(scored.sum()), outcome[scored]]
        elif scored.any():
            found[scored] = self._of_scores(band, scored).observe(DRAW - outcome[scored])[0]
        return found

    def log_probabilities(self, band: DrawBand) -> Floats:
        """Return the log probabilities of a win, a draw and a loss, shape ``(pairs, 3)``."""
        return np.column_stack([self.log_probability(which, band) for which in range(3)])

    def margins(self) -> tuple[Floats, Floats]:
        """Return the mean and variance of each pair's margin in the scores' own units, or NaN."""
        model, pairs, table = self.record.model, self.pairs, self.problem.table
        scored, found = table.scored[pairs.event], np.full((2, len(pairs.first)), np.nan)
        sigma = np.sqrt(self.problem.score_variance[pairs.event[scored]])
        total = table.result[pairs.first[scored]] + table.result[pairs.second[scored]]
        fixture = ScoreFixture(model.score_scale, sigma, total)
        found[:, scored] = model.score_likelihood.margin_moments(
            fixture, *self.lead.take(scored)[:2]
        )
        return found[0], found[1]

    def log_scores(self) -> Floats:
        """Return the log probability of each event's whole outcome, or its scores' log density."""
        is_field = self.problem.table.is_field
        scores = np.empty(len(is_field))
        if (usual := ~is_field & ~self._own).any():
            scores[usual] = self._log_scores_of_two(usual)
        if self._own.any():
            outcome = self.pairs.outcome[self.pairs.start[:-1][self._own]]
            scores[self._own] = self._own_chances[np.arange(len(outcome)), outcome]
        if is_field.any():
            scores[is_field] = run_filter(Problem(self._apart(is_field))).loo
        return scores

    def _log_scores_of_two(self, events: Flags) -> Floats:
        problem, pairs, observations = self.problem, self.pairs, Observations(self.problem)
        pair, gap = pairs.start[:-1][events], problem.gaps.start[:-1][events]
        mean = np.where(problem.gaps.better[gap] == pairs.first[pair], 1, -1) * self.lead.mean[pair]
        variance = (pairs.contrasts[1] @ self.variance)[pair] + problem.pair_noise[gap]
        scores = observations.rows.take(gap).at(mean, np.maximum(variance, 1e-300)).log_z
        return scores + observations.constant[events]

    def _apart(self, events: Flags) -> Record:
        """Return the chosen events, each with competitors of its own whose priors are forecasts."""
        problem, table = self.problem, self.problem.table.select(events)
        skill = problem.skills.of_member[problem.table.members_of(events)]
        event = table.event_of_member.astype(np.int64)
        seats, competitor = np.unique(event * len(self.mean) + skill, return_inverse=True)
        skill = seats % len(self.mean)
        who = problem.skills.competitor[skill]
        settings = Settings(
            mu=self.mean[skill],
            sigma=np.sqrt(self.variance[skill]),
            beta=problem.competitors.beta[who],
            drift_scale=np.zeros(len(skill)),
            effect=problem.record.settings.effect[who],
        )
        table = dataclasses.replace(table, keys=tuple(range(len(skill))), competitor=competitor)
        return Record(table, settings, problem.record.model.updated(drift=ConstantDrift(0)))
