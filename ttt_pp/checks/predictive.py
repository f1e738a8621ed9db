"""Posterior predictive checks, which show a wrong model even where all engines agree on it.

For each draw of the skills the fixtures are played again, and each statistic is taken of the real
results and of the replay, both given that draw [1]_.

References
----------
.. [1] Gelman, Meng and Stern (1996). Posterior predictive assessment of model fitness via realized
   discrepancies. Statistica Sinica 6(4).
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ttt_pp.checks.wording import listed
from ttt_pp.engines.beliefs.base import batches
from ttt_pp.engines.beliefs.gaussian import GaussianBeliefs
from ttt_pp.gaussian.mixture import resample
from ttt_pp.model.arguments import check_type, generator_of
from ttt_pp.model.arrays import Floats, owners_of
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import inside
from ttt_pp.model.likelihood import ScoreFixture
from ttt_pp.model.problem import Problem
from ttt_pp.model.ranges import check_count
from ttt_pp.model.record import Record
from ttt_pp.posterior import Posterior
from ttt_pp.posterior.fitted import Fitted
from ttt_pp.simulation import played_with

STATISTICS = {
    "upsets": "Share of decided results that the weaker side won",
    "big upsets": "The same, against a lead of over 1.5 sigmas of luck",
    "draws": "Share of results that were drawn",
    "margins": "Root mean square of the margins' surprises, in units of the scores",
    "margins' tails": "Kurtosis of those surprises, which is 3 for a Gaussian",
}
CAPTION = (
    "The fixtures are played again under draws of the skills. A statistic is flagged where under "
    "0.5% of the replays are as high, or as low. That is a fault of the model, not of a method."
)

_TAIL, _BIG_LEAD = 0.005, 1.5
_LEAST_DRAWS = 200


def predictive_check(
    fit: Posterior, *, draws: int = 600, random_seed: int | np.random.Generator | None = 0
) -> pd.DataFrame:
    """Set upsets, draws and margins beside those of replays from the posterior.

    Parameters
    ----------
    fit : Posterior
        By any method but the filter.
    draws : int
        The replays, 200 or more.
    random_seed : int or Generator, optional
        The same seed gives the same answer.

    Returns
    -------
    DataFrame
        A row for each ``statistic`` that the results have: its mean ``observed`` and
        ``replicated``, the replays' 95% range from ``low`` to ``high``, ``p_higher``, the chance
        that a replay has more of it, and the ``verdict``: "pass", "too high" or "too low".
    """
    check_type("fit", fit, Posterior, "Make one with converge() or sample().")
    count, rng = check_count("draws", draws, least=_LEAST_DRAWS), generator_of(random_seed)
    fitted = inside(fit)
    if fitted.engine.causal or not len(fitted.record.table):
        raise InvalidParameter(
            "A predictive check needs skills given all the results, which a filter or an empty "
            "history does not have. Use converge(method='auto') on some events."
        )
    pairs, found = _Pairs(fitted.record, rng), []
    for record, skills in _draws(fitted, count, rng):
        replay = played_with(record, skills, rng)
        found.append(pairs.statistics(record, skills, replay))
    rows = []
    for name, values in zip(STATISTICS, np.transpose(found, (2, 1, 0)), strict=True):
        observed, replicated = values[:, ~np.isnan(values).any(axis=0)]
        if len(observed) >= count / 2 and (observed.any() or replicated.any()):
            higher = float((replicated > observed).mean() + (replicated == observed).mean() / 2)
            verdict = "too high" if higher < _TAIL else "too low" if 1 - higher < _TAIL else "pass"
            ends = np.quantile(replicated, [0.025, 0.975])
            rows.append((name, observed.mean(), replicated.mean(), *ends, higher, verdict))
    columns = ["statistic", "observed", "replicated", "low", "high", "p_higher", "verdict"]
    return pd.DataFrame(rows, columns=columns)


def misfit(table: pd.DataFrame) -> str:
    """Say what a predictive check flagged, or return ""."""
    flagged = table[table["verdict"] != "pass"]
    parts = [
        f"{row.statistic} ({row.observed:.3g}, against {row.replicated:.3g} in replays)"
        for row in flagged.itertuples()
    ]
    return f"The model itself does not fit the results' {listed(parts)}." if parts else ""


def _draws(fitted: Fitted, count: int, rng: np.random.Generator) -> Iterator[tuple[Record, Floats]]:
    """Yield draws of the skills, each with the record under its own sampled parameters."""
    record, solution, beliefs = fitted.record, fitted.solution, fitted.beliefs
    if isinstance(beliefs, GaussianBeliefs):
        for batch in batches(count, len(solution.mean)):
            yield from ((record, row) for row in beliefs.gaussian(columns=count).draws(batch, rng))
        return
    skills = solution.draws_of(np.arange(len(solution.mean))).reshape(len(beliefs.weight), -1)
    for row in resample(beliefs.weight, count, rng.random()):
        values = {name: float(draws.flat[row]) for name, draws in solution.parameters.items()}
        yield record.with_model(record.model.updated(**values)) if values else record, skills[row]


class _Pairs:
    """Pairs of teams within each event. They are random, as teams may be listed by result."""

    def __init__(self, record: Record, rng: np.random.Generator) -> None:
        table = record.table
        event = owners_of(table.event_start)
        order = np.lexsort((rng.random(len(event)), event))
        place = np.flatnonzero((event[1:] == event[:-1]) & (table.importance[event[1:]] > 0))
        self._first, self._second, self._event = order[place], order[place + 1], event[place]
        self._scored = table.scored[self._event]
        scores = record.model.score_likelihood
        counts = scores.log_chances(record.model.score_scale, np.zeros(1), np.ones(1)) is not None
        self._can_draw = (record.can_draw | (table.scored & counts))[self._event]

    def statistics(self, record: Record, skills: Floats, replay: Record) -> Floats:
        """Return the `STATISTICS` of the real results and of a replay, NaN where there is none."""
        problem = Problem(record.with_plain_importance())
        means = problem.by_team(skills[problem.skills.of_member] * problem.table.weight)
        noise, first, second = problem.performance_noise, self._first, self._second
        lead = means[first] - means[second]
        is_big = lead**2 > _BIG_LEAD**2 * (noise[first] + noise[second])
        expected, found = self._expected_margins(problem, lead), []
        for table in (record.table, replay.table):
            margin = (table.result[first] - table.result[second]) * np.where(self._scored, 1, -1)
            won = np.where(
                table.has_both[self._event], table.rank[second] - table.rank[first], margin
            )
            upset, square = won * lead < 0, (margin[self._scored] - expected) ** 2
            shares = upset[won != 0], upset[(won != 0) & is_big], won[self._can_draw] == 0
            size = _mean(square)
            found.append([*map(_mean, shares), size**0.5, _mean(square**2) / (size**2 or np.nan)])
        return np.array(found)

    def _expected_margins(self, problem: Problem, lead: Floats) -> Floats:
        first, second = self._first[self._scored], self._second[self._scored]
        if not len(first):
            return np.zeros(0)
        model, result, noise = problem.record.model, problem.table.result, problem.performance_noise
        sigma = np.sqrt(problem.score_variance[self._event[self._scored]])
        fixture = ScoreFixture(model.score_scale, sigma, result[first] + result[second])
        luck = noise[first] + noise[second]
        return model.score_likelihood.margin_moments(fixture, lead[self._scored], luck)[0]


def _mean(values: Floats) -> float:
    return float(values.mean()) if len(values) else np.nan
