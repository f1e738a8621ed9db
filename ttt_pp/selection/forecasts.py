"""From forecasts of skills to forecasts of results."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from ttt_pp.ep.filtering import filter_forecasts, run_filter
from ttt_pp.ep.rolling import rolling_forecasts
from ttt_pp.ep.truncation import observe
from ttt_pp.model.arrays import Flags, Floats, owners_of
from ttt_pp.model.drifts import ConstantDrift
from ttt_pp.model.layout import TIE, WIN
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record
from ttt_pp.model.settings import Settings
from ttt_pp.selection.pairs import DRAW, SECOND, Pairs, draw_share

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
    def lead(self) -> tuple[Floats, Floats]:
        """The mean and variance of each pair's first team less its second, in skill units."""
        problem, pairs = self.problem, self.pairs
        contrast, squared = pairs.contrasts
        variance = squared @ self.variance
        variance += problem.team_noise[pairs.first] + problem.team_noise[pairs.second]
        variance += problem.score_variance[problem.differences.start[pairs.event]]
        return contrast @ self.mean, np.maximum(variance, 1e-300)

    def fit_draw_band(self, events: Flags) -> float:
        """Return the score margin, in skill units, below which a forecast counts as a draw.

        It makes the forecast number of draws in the chosen scored events equal the observed one.
        Half a point would not: real margins are more often 0 than a Gaussian allows.
        """
        chosen = self.pairs.scored & events[self.pairs.event]
        if not chosen.any():
            return 0.5 / self.problem.record.model.score_scale
        mean, sigma = self.lead[0][chosen], np.sqrt(self.lead[1][chosen])
        share = draw_share(self.pairs.outcome[chosen] == DRAW)

        def excess(band: float) -> float:
            return (
                float(np.mean(ndtr((band - mean) / sigma) - ndtr((-band - mean) / sigma))) - share
            )

        return float(brentq(excess, 0, np.max(np.abs(mean) + 8 * sigma), xtol=1e-300, rtol=1e-12))

    def _margins(self, draw_band: float) -> Floats:
        margins = self.problem.draw_margins(self.pairs.first, self.pairs.second)
        return np.where(self.pairs.scored, draw_band, margins)

    def log_probability(self, outcome: np.ndarray, draw_band: float) -> Floats:
        """Return the log probability of one given outcome for each pair."""
        mean, variance = self.lead
        margin = self._margins(draw_band)
        kind = np.where(outcome == DRAW, TIE, WIN).astype(np.int8)
        impossible = (kind == TIE) & (margin == 0)
        kind[impossible] = WIN
        log_z = observe(kind, np.where(outcome == SECOND, -mean, mean), variance, margin)[0]
        return np.where(impossible, -np.inf, log_z)

    def log_probabilities(self, draw_band: float) -> Floats:
        """Return the log probabilities of a win, a draw and a loss, shape ``(pairs, 3)``."""
        count = len(self.pairs.first)
        columns = [self.log_probability(np.full(count, which), draw_band) for which in range(3)]
        return np.column_stack(columns)

    def log_scores(self) -> Floats:
        """Return the log probability of each event's whole outcome, or its scores' log density."""
        problem, pairs = self.problem, self.pairs
        pair, difference = pairs.start[:-1], problem.differences.start[:-1]
        mean, variance = (values[pair] for values in self.lead)
        swapped = problem.differences.better[difference] != pairs.first[pair]
        kind, bound = problem.differences.kind[difference], problem.bound[difference]
        scores = observe(kind, np.where(swapped, -mean, mean), variance, bound)[0]
        scores += problem.log_jacobian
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
