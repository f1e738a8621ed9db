"""An event of three or more teams, as Gaussian quantities that its result observes or confines."""

from collections.abc import Sequence
from dataclasses import dataclass

from reference.answer import Array, Skill
from reference.linear import linear_event
from reference.lineup import over_skills
from reference.outcomes import Interval, Score
from reference.raw import Case

Bound = Interval


@dataclass(frozen=True, eq=False)
class Field:
    """Quantities ``design @ x + N(0, noise)``, and what is known of each."""

    design: Array
    noise: Array
    outcomes: Sequence[Bound | Score]


def field_of(case: Case, event: Case, skills: list[Skill]) -> Field:
    """Return one copy of an event of three or more teams."""
    chain = linear_event(case, event, skills)
    return Field(over_skills(chain.design, chain.seats, len(skills)), chain.noise, chain.outcomes)


def limits(bound: Bound, earlier: Array) -> tuple[float, float | Array]:
    """Return a quantity's lower and upper limits, given draws of those before it, one to a row."""
    return bound.lower, bound.upper
