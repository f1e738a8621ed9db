"""From forecasts of skills to forecasts of results."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ttt_pp.engines.filter.forward import filter_forecasts, run_filter
from ttt_pp.engines.filter.rolling import rolling_forecasts
from ttt_pp.likelihoods.observations import Observations
from ttt_pp.likelihoods.pairs import Lead
from ttt_pp.model.arrays import Flags, Floats, owners_of
from ttt_pp.model.drifts import ConstantDrift
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record
from ttt_pp.model.settings import Settings
from ttt_pp.selection.pairs import DRAW, Pairs, draw_share

# Tuning differentiates forecasts numerically, so they must be smooth far below its step.
_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Forecast:
    """Each skill given strictly earlier times, as independent Gaussians of shape ``(skills,)``."""

    problem: Problem
    pairs: Pairs
    mean: Floats
    variance: Floats

    @classmethod
    def filtered(cls, record: Record, pairs: Pairs) -> Forecast:
        """Return the forecasts of one forward pass."""
        problem = Problem(record)
        return cls(problem, pairs, *filter_forecasts(problem, tolerance=_TOLERANCE))

    def smoothed_from(self, time: float, iterations: int) -> Forecast:
        """Return these forecasts, replaced from ``time`` on by those of an updated smoother."""
        mean, variance = rolling_forecasts(self.problem, first_time=time, iterations=iterations)
        later = self.problem.skills.time >= time
        return dataclasses.replace(
            self,
            mean=np.where(later, mean, self.mean),
            variance=np.where(later, variance, self.variance),
        )

    @cached_property
    def lead(self) -> Lead:
        """Each pair's first team less its second, in skill units, with any noise of the scores."""
        problem, pairs = self.problem, self.pairs
        contrast, squared = pairs.contrasts
        noise = problem.team_noise[pairs.first] + problem.team_noise[pairs.second]
        noise += problem.score_variance[pairs.event]
        variance = np.maximum(squared @ self.variance + noise, 1e-300)
        margin = problem.draw_margins(pairs.first, pairs.second)
        return Lead(contrast @ self.mean, variance, noise, margin)

    def fit_draw_band(self, events: Flags) -> float:
        """Return the score margin, in skill units, below which a forecast counts as a draw.

        It makes the forecast number of draws in the chosen scored events equal the observed one.
        Half a point would not: real margins are more often 0 than a Gaussian allows.
        """
        chosen = self.pairs.scored & events[self.pairs.event]
        if not chosen.any():
            return 0.5 / self.problem.record.model.score_scale
        lead = Lead(*(values[chosen] for values in self.lead))
        return lead.margin_for(draw_share(self.pairs.outcome[chosen] == DRAW))

    def log_probability(self, outcome: np.ndarray | int, draw_band: float) -> Floats:
        """Return the log probability of one given outcome for each pair."""
        margin = np.where(self.pairs.scored, draw_band, self.lead.margin)
        return self.lead._replace(margin=margin).observe(DRAW - outcome)[0]

    def log_probabilities(self, draw_band: float) -> Floats:
        """Return the log probabilities of a win, a draw and a loss, shape ``(pairs, 3)``."""
        return np.column_stack([self.log_probability(which, draw_band) for which in range(3)])

    def log_scores(self) -> Floats:
        """Return the log probability of each event's whole outcome, or its scores' log density."""
        problem, pairs, observations = self.problem, self.pairs, Observations(self.problem)
        pair, gap = pairs.start[:-1], problem.gaps.start[:-1]
        mean = np.where(problem.gaps.better[gap] == pairs.first[pair], 1, -1) * self.lead.mean[pair]
        variance = (pairs.contrasts[1] @ self.variance)[pair] + problem.pair_noise[gap]
        scores = observations.rows.take(gap).at(mean, np.maximum(variance, 1e-300)).log_z
        scores += observations.constant
        crowded = np.diff(problem.table.event_start) > 2
        if crowded.any():
            scores[crowded] = run_filter(Problem(self._apart(crowded))).loo
        return scores

    def _apart(self, events: Flags) -> Record:
        """Return the chosen events, each with competitors of its own whose priors are forecasts."""
        problem, table = self.problem, self.problem.table.select(events)
        skill = problem.skills.of_member[problem.table.members_of(events)]
        event = owners_of(table.team_start[table.event_start]).astype(np.int64)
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
