"""A problem's events, laid out in the order of a sweep."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ttt_pp.likelihoods.fields.partial_orders import COLUMNS, kernel_address, lay_out
from ttt_pp.likelihoods.observations import Observations
from ttt_pp.likelihoods.tilting import Observed
from ttt_pp.model.arrays import Flags, Floats, Indices, even_size, freeze, take_runs
from ttt_pp.model.compiled import SCRATCH, Unrolled, allocation_free, unsigned
from ttt_pp.model.problem import Problem

HAS_EARLIER, HAS_LATER = 1, 2
"""Flags of a member whose effect also sits in an earlier or a later member of the same event."""

MIN_MEMBERS_TO_SPECIALISE = 20_000
"""A smaller history takes the general kernels, which it shares with others, unless it is duels."""
MOST_UNROLLED = 3
"""The most members of a side, and entries of a state, that get kernels of their own."""
_BATCH_MEMBERS = SCRATCH // 2
# With fewer events of one size than this, the others would break up too many batches.
_USUAL_SHARE = 0.9


class Sides(NamedTuple):
    """Who is on which side, where every event has two small teams with no member in common.

    Attributes
    ----------
    unrolled : tuple
        As long as each side, if all are equal and all weights are 1, and then
        ``start``, ``weight`` and ``is_usual`` are empty.
    usual : tuple
        As long as each side in most events, if there is such a size and all weights are 1.
    batch : ndarray, shape (events, 2)
        How many events before and after each are in its batch, in which no competitor plays twice.
    start : ndarray, shape (events + 1,)
        Each event's run of members.
    weight : ndarray, shape (members,)
        Negated on the worse side.
    is_usual : ndarray, shape (events,)
        Whether both sides have that size. It is the same throughout a batch.
    keeps_sites : bool
        A sweep that another follows at once need leave only its messages.
    """

    unrolled: Unrolled
    usual: Unrolled
    batch: NDArray[np.uint8]
    start: Indices = np.zeros(0, np.int32)
    weight: Floats = np.zeros(0)
    is_usual: Flags = np.zeros(0, bool)
    keeps_sites: bool = True


class Teams(NamedTuple):
    """Who is in which team, in any history.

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
    is_in_order : bool
        Whether those only count up. The plan then shares the problem's arrays.
    member_start : ndarray, shape (events + 1,)
    skill, competitor : ndarray, shape (members,)
    chain_start, prior_mean : ndarray
        The problem's, which a large fit lets it forget.
    observed : Observed
        Its rows add the gaps' prior means, and the noise that `Teams.noise` does not hold.
    sides, teams
        One of the two is None.
    """

    problem: Problem
    event: Indices
    gap: Indices
    listed: Indices
    is_in_order: bool
    member_start: Indices
    skill: Indices
    competitor: NDArray[np.uint32]
    chain_start: Indices
    prior_mean: Floats
    observed: Observed
    sides: Sides | None
    teams: Teams | None
    observations: Observations

    @classmethod
    def of(cls, problem: Problem) -> SweepPlan:
        """Lay a problem out."""
        table, gaps, prior_mean = problem.table, problem.gaps, problem.prior.mean
        gap = event = table.layout.event_order
        size = even_size(table.team_start) * table.is_unweighted
        is_large = len(table.competitor) >= MIN_MEMBERS_TO_SPECIALISE
        sides, teams, is_in_order = None, None, False
        noise: Any = 0.0
        if not table.is_field.any() and (size == 1 or (is_large and _has_plain_sides(problem))):
            noise = Problem(problem.record).team_noise  # which the problem need not keep
            noise = noise[::2] + noise[1::2]
            is_in_order = not (gaps.better & 1).any() and bool((event[1:] > event[:-1]).all())
            listed, member_start, sides = _lay_out_sides(problem, size, is_in_order)
            gap = event = listed[: len(event)] if is_in_order else event
        else:
            gap, listed, teams = _lay_out_teams(problem)
            member_start = teams.team_start[teams.event_start]
        members, rows = (slice(None), slice(None)) if is_in_order else (listed, gap)
        skill, competitor = problem.skills.of_member[members], table.competitor[members]
        freeze(member_start, skill, competitor)
        if sides is not None and is_large:
            _find_batches(member_start, competitor, np.full(len(table.keys), -1, np.int32), sides)
        offset = prior_gaps(problem) if prior_mean.any() else 0.0
        observations = Observations(problem)
        return cls(
            problem,
            event,
            gap,
            listed,
            is_in_order,
            member_start,
            skill,
            competitor.view(np.uint32),
            problem.skills.chain_start,
            prior_mean,
            observations.shifted(rows, offset, noise),
            sides,
            teams,
            observations,
        )

    @cached_property
    def seats(self) -> Floats:
        """How many members each competitor has."""
        seats = np.zeros(len(self.chain_start) - 1)
        np.add.at(seats, self.competitor, 1.0)
        return seats

    @property
    def arrays(self) -> tuple[Observed, Sides | None, Teams | None]:
        """What a sweep reads of the events."""
        return self.observed, self.sides, self.teams

    def swept(self, values: Any, index: Indices) -> Any:
        """Return the problem's values in sweep order, given `event`, `gap` or `listed`."""
        return values if self.is_in_order else values[index]

    def unswept(self, values: Floats, index: Indices) -> Floats:
        """Return a copy of values in the problem's order, given `event`, `gap` or `listed`."""
        out = np.empty(len(values))
        out[slice(None) if self.is_in_order else index] = values
        return out


def prior_gaps(problem: Problem) -> Floats:
    """Return the prior mean of each gap, in the problem's order."""
    mean = problem.by_team(problem.prior.mean[problem.skills.of_member] * problem.table.weight)
    return mean[problem.gaps.better] - mean[problem.gaps.worse]


def _has_plain_sides(problem: Problem) -> bool:
    table = problem.table
    starts = table.team_start[table.event_start]
    fits = np.diff(starts).max() <= _BATCH_MEMBERS
    return fits and not len(_siblings(problem, starts, table.competitor)[0])


def _lay_out_sides(
    problem: Problem, size: int, is_in_order: bool
) -> tuple[Indices, Indices, Sides]:
    """Return the members in sweep order, each event's run of them, and the sides."""
    table, gaps, event = problem.table, problem.gaps, problem.table.layout.event_order
    if is_in_order:
        team_start = table.team_start
        listed = team_start[:-1] if size == 1 else np.arange(team_start[-1], dtype=np.int32)
    else:
        team = np.column_stack([gaps.better[event], gaps.worse[event]]).ravel()
        listed, team_start = (
            (team, table.team_start) if size == 1 else take_runs(table.team_start, team)
        )
    start = table.event_start if size == 1 else team_start[::2].copy()
    batch = np.zeros((len(event), 2), np.uint8)
    if 0 < size <= MOST_UNROLLED:
        return listed, start, Sides((0,) * size, (0,) * size, batch)
    sizes = np.diff(team_start)
    weight = np.tile([1.0, -1.0], len(event)).repeat(sizes)
    size = round(sizes.mean())
    is_usual = (sizes[::2] == size) & (sizes[1::2] == size)
    if not table.is_unweighted:
        weight *= table.weight[listed]
    if not table.is_unweighted or size > MOST_UNROLLED or is_usual.mean() < _USUAL_SHARE:
        return listed, start, Sides((), (), batch, start.copy(), weight)
    return listed, start, Sides((), (0,) * size, batch, start.copy(), weight, is_usual)


def _lay_out_teams(problem: Problem) -> tuple[Indices, Indices, Teams]:
    """Return the gaps and the members in sweep order, and the teams."""
    table, event = problem.table, problem.table.layout.event_order
    gap, team, event_start, follows = problem.gaps.teams_of(event)
    group_start, groups = lay_out(event_start, follows, problem.has_groups[event])
    listed, team_start = take_runs(table.team_start, team)
    weight, siblings = table.weight[listed], np.zeros(len(listed), np.int8)
    member_start = team_start[event_start]
    earlier, later = _siblings(problem, member_start, table.competitor[listed])
    siblings[earlier] |= HAS_LATER
    siblings[later] |= HAS_EARLIER
    # Between two teams only the net weight counts.
    netted = np.diff(event_start)[member_start.searchsorted(later, "right") - 1] == 2
    weight[earlier[netted]] -= weight[later[netted]]
    weight[later[netted]] = 0.0
    teams = Teams(
        event_start=event_start,
        team_start=team_start,
        weight=weight,
        siblings=siblings,
        noise=problem.team_noise[team],
        work=np.zeros((len(team), COLUMNS)),
        cavity=np.empty((len(listed), 2)),
        group_start=group_start,
        groups=groups,
        address=kernel_address() if len(groups) else 0,
    )
    return gap, listed, teams


def _siblings(problem: Problem, start: Indices, competitor: Indices) -> tuple[Indices, Indices]:
    """Return the pairs of members of one event that are the same effect, the earlier first."""
    earlier = np.full(len(competitor) * problem.record.settings.effect.any(), -1, np.int32)
    if len(earlier):
        freeze(competitor)
        _find_siblings(start, competitor, np.full(len(problem.table.keys), -1), earlier)
    later = np.flatnonzero(earlier >= 0)
    return earlier[later], later


@allocation_free
def _find_siblings(start: Indices, competitor: Indices, latest: Indices, earlier: Indices) -> None:
    for event in range(len(start) - 1):
        for member in range(start[event], start[event + 1]):
            if latest[competitor[member]] >= start[event]:
                earlier[member] = latest[competitor[member]]
            latest[competitor[member]] = member


@allocation_free
def _find_batches(start: Indices, competitor: Indices, latest: Indices, sides: Sides) -> None:
    begin, batch, kind = 0, sides.batch, sides.is_usual
    for event in range(len(batch)):
        last = -1
        for member in range(unsigned(start[event]), unsigned(start[event + 1])):
            who = unsigned(competitor[member])
            last, latest[who] = max(last, latest[who]), event
        is_full = start[event + 1] - start[unsigned(begin)] > _BATCH_MEMBERS
        is_other = len(kind) > 0 and kind[event] != kind[unsigned(begin)]
        begin = event if (last >= begin) | is_full | is_other else begin
        batch[event, 0] = event - begin
    for event in range(len(batch) - 1, 0, -1):
        batch[unsigned(event - 1), 1] = (batch[unsigned(event), 1] + 1) * (
            batch[unsigned(event), 0] > 0
        )
