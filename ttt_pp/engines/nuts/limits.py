"""What NUTS refuses: too large a history, no smooth density, or a parameter out of range."""

import numpy as np

from ttt_pp.likelihoods.fields.latents import free_gaps
from ttt_pp.model.arrays import Floats, owners_of
from ttt_pp.model.drift import is_heavy
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.problem import Problem
from ttt_pp.model.ranges import Range
from ttt_pp.model.record import Record

MAX_NUTS_SIZE = 3_000
"""The most unknowns: each entry of a skill's state, and each free gap of a ranked field."""

MAX_NUTS_COMPARISONS = 10_000
"""The most pairs of adjacent teams, over all events. Each is scored at every draw."""

MAX_LARGE_NUTS_SIZE = 1_000_000
"""The most of either, where steps are Gaussian and the model is not extended."""

_ADVICE = (
    "Take a slice, such as a range of dates or the most active competitors (--since, --until, "
    "--top-competitors), round the times so that events share skills, or use "
    "--method auto (converge(method='auto'))."
)


def check_size(record: Record) -> None:
    """Refuse, with advice, a history that is too large for NUTS to keep all of its draws."""
    if excess := _excess(record, MAX_NUTS_SIZE, MAX_NUTS_COMPARISONS):
        raise InvalidParameter(f"{excess}. {_ADVICE}")


def is_large(record: Record, *, is_extended: bool = False) -> bool:
    """Return whether a history needs the sampler of linear cost, or refuse what that cannot do."""
    if not (excess := _excess(record, MAX_NUTS_SIZE, MAX_NUTS_COMPARISONS)):
        return False
    obstacles = {
        "with an extended model": is_extended,
        "with steps that are not Gaussian": is_heavy(record.model.drift),
    }
    for obstacle, is_there in obstacles.items():
        if is_there:
            raise InvalidParameter(f"{excess} {obstacle}. {_ADVICE}")
    if excess := _excess(record, MAX_LARGE_NUTS_SIZE, MAX_LARGE_NUTS_SIZE):
        raise InvalidParameter(f"{excess}. {_ADVICE}")
    return True


def _excess(record: Record, unknowns: int, comparisons: int) -> str:
    gaps = len(record.table.result) - len(record.table)
    if gaps > comparisons:
        return (
            f"This history compares {gaps:,} pairs of teams, and NUTS takes at most {comparisons:,}"
        )
    problem = Problem(record)
    skills, state = problem.prior.noise.shape[:2]
    if (size := skills * state + free_gaps(problem).sum()) > unknowns:
        return (
            f"This history has {size:,} unknowns for its {skills:,} skills, and NUTS takes at "
            f"most {unknowns:,}"
        )
    return ""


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
