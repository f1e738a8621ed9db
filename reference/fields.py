"""An event of three or more teams, as Gaussian quantities that its result observes or confines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reference.answer import Array, Skill
from reference.linear import linear_event
from reference.lineup import lineup_of, over_skills
from reference.outcomes import Interval, Score
from reference.raw import Case, is_exact_field, model_of, nonlinear_part


@dataclass(frozen=True)
class Between:
    """A performance is above some earlier ones and below others, named by negative offsets."""

    worse: list[int]
    better: list[int]


Bound = Interval | Between


@dataclass(frozen=True, eq=False)
class Field:
    """Quantities ``design @ x + N(0, noise)``, and what is known of each."""

    design: Array
    noise: Array
    outcomes: Sequence[Bound | Score]


def field_of(case: Case, event: Case, skills: list[Skill]) -> Field:
    """Return one copy of an event of three or more teams."""
    if not is_exact_field(case, event):
        chain = linear_event(case, event, skills)
        design = over_skills(chain.design, chain.seats, len(skills))
        return Field(design, chain.noise, chain.outcomes)
    if part := nonlinear_part(case, event):
        raise NotImplementedError(f"This oracle cannot take {part} in {event}.")

    lineup = lineup_of(case, event, skills)
    design = over_skills(lineup.weights, lineup.seats, len(skills))
    if "ranks" in event:
        return _partial_order(design, lineup.variance, event["ranks"])
    model = model_of(case)
    variance = lineup.variance + event.get("score_sigma", model["score_sigma"]) ** 2 / 2
    return _offset_scores(design, variance, event["scores"], model["score_scale"])


def limits(bound: Bound, earlier: Array) -> tuple[float | Array, float | Array]:
    """Return a quantity's lower and upper limits, given draws of those before it, one to a row."""
    if isinstance(bound, Interval):
        return bound.lower, bound.upper
    return (
        earlier[bound.worse].max(axis=0, initial=-np.inf),
        earlier[bound.better].min(axis=0, initial=np.inf),
    )


def _partial_order(design: Array, variance: Array, ranks: Sequence[float]) -> Field:
    """Return the teams' performances, each bounded by the earlier ones of other ranks.

    One team of each rank comes first, then a second of each, and so on. Any order is right, but
    this one locates the boundaries early, which evens out a sampler's weights.
    """
    turn = [ranks[:team].count(rank) for team, rank in enumerate(ranks)]
    order = np.lexsort([ranks, turn])
    listed = np.take(ranks, order)
    bounds = [
        Between(
            worse=[other - place for other in range(place) if listed[other] > rank],
            better=[other - place for other in range(place) if listed[other] < rank],
        )
        for place, rank in enumerate(listed)
    ]
    return Field(design[order], np.diag(variance[order]), bounds)


def _offset_scores(design: Array, variance: Array, scores: Sequence[float], scale: float) -> Field:
    """Return the differences between noisy performances, which are free of the event's offset."""
    contrast = np.diff(np.eye(len(scores)), axis=0)
    observed = [Score(value, 0.0, scale) for value in contrast @ scores / scale]
    return Field(contrast @ design, (contrast * variance) @ contrast.T, observed)
