"""A problem's events, laid out in the order of a sweep."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ttt_pp.model.arrays import Floats, Indices, take_runs
from ttt_pp.model.compiled import lean
from ttt_pp.model.problem import Problem

HAS_EARLIER, HAS_LATER = 1, 2
"""Flags of a slot whose effect also sits in an earlier or a later slot of the same event."""

OFFSET, NOISE, BOUND = 0, 1, 2
"""The columns of `Gaps.values`."""


class Gaps(NamedTuple):
    """The differences between adjacent teams.

    Attributes
    ----------
    kind : ndarray, shape (differences,)
    values : ndarray, shape (differences, 3)
        The prior mean, the noise that `Teams.noise` does not hold, and the bound.
    """

    kind: NDArray[np.int8]
    values: Floats


class Teams(NamedTuple):
    """Who is in which team. A history of duels, one on one with weights of 1, needs none of it.

    Attributes
    ----------
    event_start, team_start : ndarray
        Each event's run of teams, and each team's run of slots.
    weight, siblings : ndarray, shape (slots,)
    noise : ndarray, shape (teams,)
    work : ndarray, shape (teams, 7)
        What the update of an event keeps for each team.
    cavity : ndarray, shape (slots, 2)
        And for each slot: the mean and variance of its skill without its site.
    """

    event_start: Indices
    team_start: Indices
    weight: Floats
    siblings: NDArray[np.int8]
    noise: Floats
    work: Floats
    cavity: Floats


@dataclass(frozen=True, eq=False)
class Plan:
    """Events in sweep order, and the way back to the problem's order.

    Attributes
    ----------
    event, difference, member : ndarray
        The problem's index of each event, difference and slot.
    slot_start : ndarray, shape (events + 1,)
    skill, competitor : ndarray, shape (slots,)
    """

    problem: Problem
    event: Indices
    difference: Indices
    member: Indices
    slot_start: Indices
    skill: Indices
    competitor: NDArray[np.uint32]
    gaps: Gaps
    teams: Teams | None

    @classmethod
    def of(cls, problem: Problem) -> Plan:
        """Lay a problem out."""
        table, differences = problem.table, problem.differences
        event = table.layout.event_order
        noise, teams = problem.score_variance, None
        if len(table.competitor) == 2 * len(table) and (table.weight == 1).all():
            difference, slot_start = event, table.event_start
            member = np.empty(len(table.competitor), np.int32)
            member[::2], member[1::2] = differences.better[event], differences.worse[event]
            beta = problem.competitors.beta[table.competitor]
            noise = noise + beta[::2] ** 2 + beta[1::2] ** 2
        else:
            difference, gap_start = take_runs(differences.start, event)
            last = differences.worse[difference[gap_start[1:] - 1]]
            team = np.insert(differences.better[difference], gap_start[1:], last)
            member, team_start = take_runs(table.team_start, team)
            teams = Teams(
                event_start=(gap_start + np.arange(len(gap_start))).astype(np.int32),
                team_start=team_start,
                weight=table.weight[member],
                siblings=np.zeros(len(member), np.int8),
                noise=problem.team_noise[team],
                work=np.zeros((len(team), 7)),
                cavity=np.empty((len(member), 2)),
            )
            slot_start = team_start[teams.event_start]
        competitor = table.competitor[member].view(np.uint32)
        if teams is not None and problem.record.settings.effect.any():
            _pair_siblings(teams, competitor, np.full(len(table.keys), -1))
        values = np.zeros((len(difference), 3))
        values[:, NOISE], values[:, BOUND] = noise[difference], problem.bound[difference]
        if problem.prior.mean.any():
            values[:, OFFSET] = prior_differences(problem)[difference]
        gaps = Gaps(differences.kind[difference], values)
        skill = problem.skills.of_member[member]
        return cls(problem, event, difference, member, slot_start, skill, competitor, gaps, teams)


def prior_differences(problem: Problem) -> Floats:
    """Return the prior mean of each difference, in the problem's order."""
    mean = problem.by_team(problem.prior.mean[problem.skills.of_member] * problem.table.weight)
    return mean[problem.differences.better] - mean[problem.differences.worse]


@lean
def _pair_siblings(teams: Teams, competitor: NDArray[np.uint32], latest: NDArray[np.int64]) -> None:
    """Flag effects that sit on several teams. Between two teams only the net weight counts."""
    for event in range(len(teams.event_start) - 1):
        first_team, stop_team = teams.event_start[event], teams.event_start[event + 1]
        first = teams.team_start[first_team]
        for slot in range(first, teams.team_start[stop_team]):
            earlier = latest[competitor[slot]]
            latest[competitor[slot]] = slot
            if earlier >= first:
                teams.siblings[earlier] |= HAS_LATER
                teams.siblings[slot] |= HAS_EARLIER
                if stop_team - first_team == 2:
                    teams.weight[earlier] -= teams.weight[slot]
                    teams.weight[slot] = 0.0
