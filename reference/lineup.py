"""Who plays in one event, and how their skills and their luck add up to performances."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reference.answer import Array, Skill
from reference.raw import Case, settings_of


@dataclass(frozen=True, eq=False)
class Lineup:
    """The teams of an event, as listed, which perform at ``weights @ x[seats] + N(0, variance)``.

    Attributes
    ----------
    seats : list of int
        Each member's place among the skills. An effect on several teams has a seat on each.
    weights : ndarray, shape (teams, seats)
    beta : ndarray, shape (seats,)
        The sd of each member's performance, times the event's ``noise``.
    spread : ndarray, shape (teams,)
        The sum of ``beta²`` over each team, unweighted, from which margins are made.
    """

    seats: list[int]
    weights: Array
    beta: Array
    spread: Array

    @property
    def variance(self) -> Array:
        """The variance of each team's performance, given the skills."""
        return self.weights**2 @ self.beta**2


def lineup_of(case: Case, event: Case, skills: Sequence[Skill]) -> Lineup:
    """Return an event's lineup, with seats that index `skills`."""
    teams = event["teams"]
    keys = [key for team in teams for key in team]
    team_of = [number for number, team in enumerate(teams) for _ in team]
    member = np.equal.outer(range(len(teams)), team_of)
    weights = np.concatenate(event.get("weights") or [np.ones(len(keys))], dtype=float)
    beta = np.array([settings_of(case, key)["beta"] for key in keys], dtype=float)
    beta *= event.get("noise", 1.0)
    seats = [skills.index((key, event["time"])) for key in keys]
    return Lineup(seats, member * weights, beta, member @ beta**2)


def over_skills(design: Array, seats: Sequence[int], size: int) -> Array:
    """Turn coefficients on an event's seats into coefficients on all `size` skills."""
    return design @ np.equal.outer(seats, range(size))
