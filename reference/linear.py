"""Raw games as a dense linear-Gaussian model.

The skills are ``x ~ N(m, K)`` and the differences between adjacent teams are ``d = A x + noise``.
Ranks confine a difference to an interval and scores observe it with noise.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfinv

from reference.answer import Array, Skill
from reference.outcomes import Interval, Outcome, Score

Case = Mapping[str, Any]
Prior = Callable[[Any, Array, np.ndarray], tuple[ArrayLike, ArrayLike]]

_MODEL = {"mu": 0.0, "sigma": 6.0, "beta": 1.0, "gamma": 0.03, "p_draw": 0.0, "score_sigma": 1.0}
_EFFECT = {"mu": 0.0, "beta": 0.0, "drift_scale": 0.0}


@dataclass(frozen=True, eq=False)
class Chain:
    """The prior of one competitor, whose skills are ``x[span]``."""

    span: slice
    mean: Array
    covariance: Array


@dataclass(frozen=True, eq=False)
class Event:
    """One event, whose differences are ``design @ x[seats] + N(0, noise)``."""

    time: float
    seats: list[int]
    design: Array
    noise: Array
    outcomes: list[Outcome]


@dataclass(frozen=True, eq=False)
class LinearForm:
    """A whole history, with its events in input order."""

    skills: list[Skill]
    chains: list[Chain]
    events: list[Event]

    def outcomes(self) -> list[Outcome]:
        """Return what is known of each difference."""
        return [outcome for event in self.events for outcome in event.outcomes]

    def rows(self) -> list[slice]:
        """Return where each event's differences lie in ``d``."""
        return _spans([len(event.outcomes) for event in self.events])

    def joint(self) -> tuple[Array, Array]:
        """Return the prior mean and covariance of ``x`` followed by ``d``."""
        skills, differences = len(self.skills), len(self.outcomes())
        mean, covariance = np.zeros(skills), np.zeros((skills, skills))
        for chain in self.chains:
            mean[chain.span] = chain.mean
            covariance[chain.span, chain.span] = chain.covariance
        design, noise = np.zeros((differences, skills)), np.zeros((differences, differences))
        for event, rows in zip(self.events, self.rows(), strict=True):
            noise[rows, rows] = event.noise
            for seat, column in zip(event.seats, event.design.T, strict=True):
                design[rows, seat] += column
        stack = np.vstack([np.eye(skills), design])
        joint = stack @ covariance @ stack.T
        joint[skills:, skills:] += noise
        return stack @ mean, joint


def random_walk(case: Case) -> Prior:
    """Return the case's own prior, in which variance grows by ``(drift_scale gamma)² elapsed``."""

    def prior(key: Hashable, times: Array, earlier_events: np.ndarray) -> tuple[Array, Array]:
        own = _settings(case, key)
        rate = (own["drift_scale"] * own["gamma"]) ** 2
        shared_time = np.minimum.outer(times, times) - times[0]
        return np.full(len(times), own["mu"]), own["sigma"] ** 2 + rate * shared_time

    return prior


def linear_form(case: Case, prior: Prior | None = None) -> LinearForm:
    """Return the case as matrices, under `prior` or else its own random walk."""
    prior = prior or random_walk(case)
    appearances: dict[Hashable, list[float]] = {}
    for event in case["events"]:
        for key in dict.fromkeys(key for team in event["teams"] for key in team):
            appearances.setdefault(key, []).append(event["time"])

    skills: list[Skill] = []
    chains = []
    for key in sorted(appearances, key=str):
        times = sorted(set(appearances[key]))
        earlier_events = np.searchsorted(sorted(appearances[key]), times)
        mean, covariance = prior(key, np.array(times, dtype=float), earlier_events)
        span = slice(len(skills), len(skills) + len(times))
        chains.append(Chain(span, np.asarray(mean, float), np.asarray(covariance, float)))
        skills += [(key, time) for time in times]

    position = {skill: index for index, skill in enumerate(skills)}
    return LinearForm(skills, chains, [_event(case, raw, position) for raw in case["events"]])


def _model(case: Case) -> dict[str, float]:
    return {**_MODEL, **case.get("model", {})}


def _settings(case: Case, key: Hashable) -> dict[str, float]:
    own = case.get("competitors", {}).get(key, {})
    return {**_model(case), "drift_scale": 1.0, **(_EFFECT if own.get("effect") else {}), **own}


def _spans(lengths: list[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(np.cumsum([0, *lengths]))]


def _event(case: Case, raw: Case, position: dict[Skill, int]) -> Event:
    teams = raw["teams"]
    weights = raw.get("weights") or [[1.0] * len(team) for team in teams]
    keys = [key for team in teams for key in team]
    beta = np.array([_settings(case, key)["beta"] for key in keys], dtype=float)
    spans = _spans([len(team) for team in teams])

    team_weights = np.zeros((len(teams), len(keys)))
    for team, span in enumerate(spans):
        team_weights[team, span] = weights[team]
    ranks = raw["ranks"] if "ranks" in raw else [-score for score in raw["scores"]]
    # The sort is stable, so tied teams stay in their listed order.
    pairs = list(pairwise(sorted(range(len(teams)), key=lambda team: ranks[team])))
    design = np.array([team_weights[better] - team_weights[worse] for better, worse in pairs])

    spread = [float(np.sum(beta[span] ** 2)) for span in spans]
    return Event(
        time=raw["time"],
        seats=[position[key, raw["time"]] for key in keys],
        design=design,
        noise=(design * beta**2) @ design.T,
        outcomes=[_outcome(case, raw, i, j, spread[i] + spread[j]) for i, j in pairs],
    )


def _outcome(case: Case, raw: Case, better: int, worse: int, sum_beta_squared: float) -> Outcome:
    model = _model(case)
    if "ranks" not in raw:
        sigma = raw.get("score_sigma", model["score_sigma"])
        return Score(raw["scores"][better] - raw["scores"][worse], sigma)
    # Φ⁻¹((1 + p)/2) = √2 erf⁻¹(p), which keeps the digits of a tiny p.
    margin = float(erfinv(model["p_draw"]) * np.sqrt(2 * sum_beta_squared))
    if raw["ranks"][better] != raw["ranks"][worse]:
        return Interval(margin, np.inf)
    if margin == 0:
        raise ValueError(f"The tie in {raw} has a zero margin. Give p_draw and beta above 0.")
    return Interval(-margin, margin)
