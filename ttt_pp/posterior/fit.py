"""The one kind of answer that every method gives."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from ttt_pp.model.gaussian import Gaussian
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record
from ttt_pp.model.solution import Solution
from ttt_pp.posterior.labels import find, key_index, sort_key, time_index


class Posterior:
    """What is known of every skill, given a history's results."""

    def __init__(self, record: Record, solution: Solution) -> None:
        self._record, self._solution = record, solution
        self.convergence, self.method = solution.convergence, solution.method
        self.model, self.diagnostics = record.model, solution.diagnostics
        self.parameters = solution.parameters

    @cached_property
    def _problem(self) -> Problem:
        return Problem(self._record)

    def log_evidence(self) -> float:
        return float(self._solution.log_evidence)

    def log_evidence_error(self) -> float:
        return float(self._solution.log_evidence_error)

    def loo_log_score(self) -> float:
        return float(self._solution.loo.sum())

    def pointwise_loo(self) -> Any:
        return self._solution.loo

    def learning_curve(self, key: Hashable) -> Any:
        who = find(self._record.table, key)
        if who is None:
            return None
        span = slice(*self._problem.skills.chain_start[who : who + 2])
        times = self._record.table.clock.decode(self._problem.skills.time[span])
        mean, sigma = self._solution.mean[span], np.sqrt(self._solution.variance[span])
        return list(zip(times, map(Gaussian, mean.tolist(), sigma.tolist()), strict=True))

    def learning_curves(self) -> Any:
        return {key: self.learning_curve(key) for key in self._record.table.keys}

    def _current(self) -> Any:
        start, own = self._problem.skills.chain_start, self._problem.competitors
        played = np.diff(start) > 0
        last = start[1:][played] - 1
        mu, sigma, time = own.mu.copy(), own.sigma.copy(), np.full(len(played), np.nan)
        mu[played], sigma[played] = self._solution.mean[last], self._solution.variance[last] ** 0.5
        time[played] = self._problem.skills.time[last]
        return mu, sigma, time

    def current_skill(self, key: Hashable) -> Any:
        who = find(self._record.table, key)
        return None if who is None else Gaussian(*(v[who] for v in self._current()[:2]))

    def current_skills(self) -> Any:
        mu, sigma, _ = self._current()
        return dict(zip(self._record.table.keys, map(Gaussian, mu, sigma), strict=True))

    def to_frame(self) -> Any:
        import pandas as pd

        table, skills = self._record.table, self._problem.skills
        return pd.DataFrame(
            {
                "competitor": key_index(table.keys).take(skills.competitor),
                "time": time_index(table.clock, skills.time),
                "mu": self._solution.mean,
                "sigma": np.sqrt(self._solution.variance),
            }
        )

    def leaderboard(
        self, *, time: Any = None, top: Any = None, active_since: Any = None, effects: bool = False
    ) -> Any:
        import pandas as pd

        table = self._record.table
        mu, sigma, last = self._current()
        since = -np.inf if active_since is None else table.clock.position(active_since)
        listed = np.flatnonzero((last >= since) & (effects | ~self._record.settings.effect))
        rating = mu - 3 * sigma
        who = np.array(sorted(listed, key=lambda i: (-rating[i], sort_key(table.keys[i]))), int)
        who = who[:top]
        return pd.DataFrame(
            {
                "rank": np.arange(1, len(who) + 1),
                "competitor": key_index(table.keys).take(who),
                "rating": rating[who],
                "mu": mu[who],
                "sigma": sigma[who],
                "events": self._problem.skills.event_count[who],
                "last_time": time_index(table.clock, last[who]),
            }
        )
