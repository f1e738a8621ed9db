"""A problem's events, laid out in the order of a sweep."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ttt_pp.likelihoods.fields.partial_orders import COLUMNS, kernel_address, lay_out
from ttt_pp.likelihoods.observations import Observations
from ttt_pp.likelihoods.tilting import Observed
from ttt_pp.model.arrays import Floats, Indices, take_runs
from ttt_pp.model.compiled import allocation_free
from ttt_pp.model.problem import Problem

HAS_EARLIER, HAS_LATER = 1, 2
"""Flags of a member whose effect also sits in an earlier or a later member of the same event."""


class Teams(NamedTuple):
    """Who is in which team. A history of duels, one on one with weights of 1, needs none of it.

    Attributes
    ----------
    event_start, team_start : ndarray
        Each event's run of teams, and each team's run of members.
    weight, siblings : ndarray, shape (members,)
    noise : ndarray, shape (teams,)
    work : ndarray, shape (teams, 7)
        What the update of an event keeps for each team.
    cavity : ndarray, shape (members, 2)
        And for each member: the mean and variance of its skill without its site.
    group_start, groups : ndarray
        Each event's run of groups of equal rank, which is empty unless it is a partial order.
    address : int
        That of the kernel for partial orders.
    """

    event_start: Indices
    team_start: Indices
    weight: Floats
    siblings: NDArray[np.int8]
    noise: Floats
    work: Floats
    cavity: Floats
    group_start: Indices
    groups: Any
    address: int


@dataclass(frozen=True, eq=False)
class SweepPlan:
    """Events in sweep order, and the way back to the problem's order.

    Attributes
    ----------
    event, gap, listed : ndarray
        The problem's index of each event, gap and member.
    member_start : ndarray, shape (events + 1,)
    skill, competitor : ndarray, shape (members,)
    observed : Observed
        Its rows add the gaps' prior means, and the noise that `Teams.noise` does not hold.
    """

    problem: Problem
    event: Indices
    gap: Indices
    listed: Indices
    member_start: Indices
    skill: Indices
    competitor: NDArray[np.uint32]
    observed: Observed
    teams: Teams | None
    observations: Observations

    @classmethod
    def of(cls, problem: Problem) -> SweepPlan:
        """Lay a problem out."""
        table, gaps = problem.table, problem.gaps
        event = table.layout.event_order
        noises, teams = [], None
        if len(table.competitor) == 2 * len(table) and (table.weight == 1).all():
            gap, member_start = event, table.event_start
            member = np.empty(len(table.competitor), np.int32)
            member[::2], member[1::2] = gaps.better[event], gaps.worse[event]
            noise = Problem(problem.record).team_noise  # which the problem need not keep
            noises = [noise[::2][gap], noise[1::2][gap]]
        else:
            gap, team, event_start, follows = gaps.teams_of(event)
            group_start, groups = lay_out(event_start, follows, problem.has_groups[event])
            member, team_start = take_runs(table.team_start, team)
            teams = Teams(
                event_start=event_start,
                team_start=team_start,
                weight=table.weight[member],
                siblings=np.zeros(len(member), np.int8),
                noise=problem.team_noise[team],
                work=np.zeros((len(team), COLUMNS)),
                cavity=np.empty((len(member), 2)),
                group_start=group_start,
                groups=groups,
                address=kernel_address() if len(groups) else 0,
            )
            member_start = team_start[teams.event_start]
        competitor = table.competitor[member].view(np.uint32)
        if teams is not None and problem.record.settings.effect.any():
            _pair_siblings(teams, competitor, np.full(len(table.keys), -1))
        offset = prior_gaps(problem)[gap] if problem.prior.mean.any() else 0.0
        observations, skill = Observations(problem), problem.skills.of_member[member]
        observed = observations.shifted(gap, offset, *noises)
        return cls(
            problem,
            event,
            gap,
            member,
            member_start,
            skill,
            competitor,
            observed,
            teams,
            observations,
        )


def prior_gaps(problem: Problem) -> Floats:
    """Return the prior mean of each gap, in the problem's order."""
    mean = problem.by_team(problem.prior.mean[problem.skills.of_member] * problem.table.weight)
    return mean[problem.gaps.better] - mean[problem.gaps.worse]


@allocation_free
def _pair_siblings(teams: Teams, competitor: NDArray[np.uint32], latest: NDArray[np.int64]) -> None:
    """Flag effects that sit on several teams. Between two teams only the net weight counts."""
    for event in range(len(teams.event_start) - 1):
        first_team, stop_team = teams.event_start[event], teams.event_start[event + 1]
        first = teams.team_start[first_team]
        for member in range(first, teams.team_start[stop_team]):
            earlier = latest[competitor[member]]
            latest[competitor[member]] = member
            if earlier >= first:
                teams.siblings[earlier] |= HAS_LATER
                teams.siblings[member] |= HAS_EARLIER
                if stop_team - first_team == 2:
                    teams.weight[earlier] -= teams.weight[member]
                    teams.weight[member] = 0.0
