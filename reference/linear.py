"""Raw games as a dense linear-Gaussian model.

The skills are ``x ~ N(m, K)`` and the differences between adjacent teams are ``d = A x + noise``.
Ranks confine a difference to an interval and scores observe it with noise.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reference.answer import Array, Skill
from reference.lineup import lineup_of
from reference.outcomes import Outcome, Score, probit_margin, ranked_interval
from reference.raw import Case, importance_of, is_exact_field, model_of, nonlinear_part, settings_of

Prior = Callable[[Any, Array, np.ndarray], tuple[ArrayLike, ArrayLike]]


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
        own = settings_of(case, key)
        rate = (own["drift_scale"] * own["gamma"]) ** 2
        shared_time = np.minimum.outer(times, times) - times[0]
        return np.full(len(times), own["mu"]), own["sigma"] ** 2 + rate * shared_time

    return prior


def skill_prior(case: Case, prior: Prior | None = None) -> LinearForm:
    """Return the case's skills and their prior, with no events."""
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
    return LinearForm(skills, chains, [])


def linear_form(case: Case, prior: Prior | None = None, *, repeat: bool = False) -> LinearForm:
    """Return the case as matrices, under `prior` or else its own random walk.

    With `repeat`, an event of whole importance is listed that many times. Without it, any
    importance but 1 is refused, as is whatever else has no such form.
    """
    form, events = skill_prior(case, prior), []
    for raw in case["events"]:
        event = linear_event(case, raw, form.skills)
        if importance_of(raw) != 1 and not repeat:
            raise NotImplementedError(f"This oracle cannot take the importance of {raw}.")
        events += [event] * int(importance_of(raw))
    return replace(form, events=events)


def linear_event(case: Case, raw: Case, skills: list[Skill]) -> Event:
    """Return one copy of a probit or normal event, as differences between adjacent teams."""
    if part := "an exact field" if is_exact_field(case, raw) else nonlinear_part(case, raw):
        raise NotImplementedError(f"This oracle cannot take {part} in {raw}.")
    lineup = lineup_of(case, raw, skills)
    ranks = raw["ranks"] if "ranks" in raw else [-score for score in raw["scores"]]
    # The sort is stable, so tied teams stay in their listed order.
    pairs = list(pairwise(sorted(range(len(ranks)), key=lambda team: ranks[team])))
    design = np.array([lineup.weights[better] - lineup.weights[worse] for better, worse in pairs])
    return Event(
        time=raw["time"],
        seats=lineup.seats,
        design=design,
        noise=(design * lineup.beta**2) @ design.T,
        outcomes=[_outcome(case, raw, i, j, lineup.spread[i] + lineup.spread[j]) for i, j in pairs],
    )


def _spans(lengths: list[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(np.cumsum([0, *lengths]))]


def _outcome(case: Case, raw: Case, better: int, worse: int, spread: float) -> Outcome:
    model = model_of(case)
    if "ranks" in raw:
        margin = probit_margin(model["p_draw"], spread)
        return ranked_interval(raw["ranks"][better], raw["ranks"][worse], margin)
    scale = model["score_scale"]
    value = raw["scores"][better] / scale - raw["scores"][worse] / scale
    return Score(value, raw.get("score_sigma", model["score_sigma"]), scale)
