"""What NUTS refuses: too large a history, no smooth density, or a parameter out of range."""

import numpy as np

from ttt_pp.likelihoods.fields.latents import free_gaps
from ttt_pp.model.arrays import Floats, owners_of
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.problem import Problem
from ttt_pp.model.ranges import Range
from ttt_pp.model.record import Record

MAX_NUTS_SIZE = 3_000
"""The most unknowns: each entry of a skill's state, and each free gap of a ranked field."""

MAX_NUTS_COMPARISONS = 10_000
"""The most pairs of adjacent teams, over all events. Each is scored at every draw."""

_ADVICE = (
    "Take a slice, such as a range of dates or the most active competitors (--since, --until, "
    "--top-competitors), round the times so that events share skills, or use "
    "--method joint (converge(method='joint'))."
)


def check_size(record: Record) -> None:
    """Refuse a history that is too large for NUTS, with advice."""
    table = record.table
    gaps = np.diff(table.event_start) - 1
    if gaps.sum() > MAX_NUTS_COMPARISONS:
        raise InvalidParameter(
            f"This history compares {gaps.sum():,} pairs of teams, and NUTS takes at most "
            f"{MAX_NUTS_COMPARISONS:,}. {_ADVICE}"
        )
    problem = Problem(record)
    skills, state = problem.prior.noise.shape[:2]
    size = skills * state + free_gaps(problem).sum()
    if size > MAX_NUTS_SIZE:
        raise InvalidParameter(
            f"This history has {size:,} unknowns for its {skills:,} skills, and NUTS takes at "
            f"most {MAX_NUTS_SIZE:,}. {_ADVICE}"
        )


def check_noise(problem: Problem) -> None:
    """Refuse a ranked event in which two teams perform exactly at their skills.

    Their order is then a wall in the posterior, which no gradient announces. In a partial order one
    such team is enough, since it meets the cuts around its group.
    """
    table = problem.table
    event, silent = owners_of(table.event_start), problem.performance_noise == 0
    if (grouped := silent & problem.has_groups[event]).any():
        team = int(grouped.argmax())
        members = table.competitor[table.team_start[team] : table.team_start[team + 1]]
        raise InvalidParameter(
            f"The {table.describe(int(event[team]))} has equal ranks, and its team "
            f"{[table.keys[member] for member in members]} has no performance noise: each member "
            "has beta 0 or weight 0. NUTS cannot sample such a hard constraint. Give a member a "
            "positive beta and weight."
        )
    exact = np.bincount(event, silent, len(table))
    walled = (exact > 1) & table.ranked
    if walled.any():
        raise InvalidParameter(
            f"The {table.describe(int(walled.argmax()))} ranks two teams that have no performance "
            "noise: each member has beta 0 or weight 0. NUTS cannot sample such a hard "
            "constraint. Give a member a positive beta and weight, or use EP."
        )


def check_draws(name: str, draws: Floats, allowed: Range) -> None:
    """Refuse a prior that gave a parameter values outside its range."""
    outside = np.asarray(draws)[(draws < allowed.lower) | (draws > allowed.upper)]
    if len(outside):
        raise InvalidParameter(
            f"The prior of {name} allows {outside[0]:.3g}, but {name} must be {allowed}. Choose a "
            "prior within that range, or cut this one with pm.Truncated."
        )
