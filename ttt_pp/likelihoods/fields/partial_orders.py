"""What a partial order says of independent Gaussian performances, in time linear in the teams.

The groups of equal rank form a chain, in which neighbours share one cut, and EP runs down and up
that chain. A team alone in its rank has TrueSkill's closed form. A larger group is integrated, or,
with many teams on both sides of its cuts, expanded about its mode.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from ttt_pp.gaussian.tails import LOG_ROOT_TWO_PI
from ttt_pp.likelihoods import probit
from ttt_pp.likelihoods.fields.group_quadrature import DEEP, integrate
from ttt_pp.likelihoods.fields.groups import (
    BLUR,
    CURVATURE,
    FAR,
    GROUP,
    LOCATION,
    MEAN,
    PULL,
    REMAINING,
    ROOT_PRECISION,
    VARIANCE,
    Group,
    expand,
    seek_mode,
    set_laplace_height,
    set_laplace_moments,
    step_of,
)
from ttt_pp.model.arrays import Flags, Floats, Indices, owners_of, starts_of
from ttt_pp.model.compiled import address_of, allocation_free, call_at, inlined, sqrt

COLUMNS = 7
"""Those of an array of teams. `groups` names them."""
ROUGH, MOMENTS, EVIDENCE = range(3)
"""What is wanted: sites without quadrature, the teams' moments, or also `stand_in` and log Z."""

_USUAL_ROUNDS, _MAX_ROUNDS = 8, 200
# Quadrature begins once no cut moves by this share of the least sigma.
_ROUGHLY = 0.02
# A team that performs exactly is given this share of the event's largest variance.
_LEAST_VARIANCE = 1e-12
# A team's blur is at most this times its sigma and the event's least. A gap's variance is the sum
# of two teams', in which more would swamp the other's digits.
_MOST_BLUR = 1e5
_STAND_IN_ROUNDS = 100
# In place of a hazard, these mark a site from quadrature, under the present or earlier cavities.
_INTEGRATED, _STALE = -1.0, -2.0


def lay_out(event_start: Indices, follows: Flags, chosen: Flags) -> tuple[Indices, Any]:
    """Return each event's run of groups, empty unless it is chosen, and the groups.

    Teams are sorted best first, and ``follows`` flags those of the same rank as the one before.
    """
    event = owners_of(event_start)
    opens = np.flatnonzero(~follows)
    first, stop = (ends[chosen[event[opens]]] for ends in (opens, np.append(opens[1:], len(event))))
    event, groups = event[first], np.zeros(len(first), GROUP)
    start, size = event_start[event], np.diff(event_start)[event]
    groups["first"], groups["stop"] = first - start, stop - start
    for depth, above in (("upper_depth", first - start), ("lower_depth", stop - start)):
        groups[depth] = np.where(above % size > 0, np.minimum(above, size - above), size + DEEP)
    return starts_of(np.bincount(event, minlength=len(chosen))), groups


@inlined
def _is_single(group: Group) -> bool:
    return group.stop - group.first == 1


@inlined
def _is_deep(group: Group) -> bool:
    return min(group.upper_depth, group.lower_depth) >= DEEP


@inlined
def _guess_cuts(teams: Floats, groups: Any) -> None:
    """Put the cuts at the quantiles of a logistic with the moments of all the performances."""
    count, centre, spread = len(teams), 0.0, 0.0
    for team in range(count):
        centre += teams[team, MEAN] / count
    for team in range(count):
        spread += (teams[team, VARIANCE] + (teams[team, MEAN] - centre) ** 2) / count
    upper = FAR
    for number in range(len(groups)):
        group = groups[number]
        odds = (count + 1 - group.stop) / group.stop
        is_open = group.stop == count and not _is_single(group)
        group.upper = upper
        group.lower = upper = -FAR if is_open else centre + 0.55 * sqrt(spread) * math.log(odds)
        group.upper_pull = 1 / (group.upper - group.lower) if number else 0.0
        group.upper_precision, group.coupling, group.hazard = 0.0, group.upper_pull**2, 0.0


@inlined
def _take_cavities(group: Group, teams: Floats, least: float) -> None:
    """Renew a site for new cavities of its teams, about the cuts that it has."""
    largest = 0.0
    for team in range(group.first, group.stop):
        teams[team, ROOT_PRECISION] = 1 / sqrt(max(teams[team, VARIANCE], least))
        largest = max(largest, teams[team, ROOT_PRECISION])
    group.sharpest = 1 / largest
    if _is_single(group):
        group.lower_precision = largest * largest
        group.lower_pull = (teams[group.first, MEAN] - group.lower) * largest**2 - group.upper_pull
    elif group.hazard < 0:
        group.hazard = _STALE  # Even a stale site from quadrature is nearer than Laplace's.
    else:
        expand(group, teams)


@inlined
def _match_single(group: Group, teams: Floats, with_height: bool) -> None:
    """Match the moments of one team that performed below the upper cut."""
    mean, precision = teams[group.first, MEAN], group.lower_precision
    lower_variance, upper_variance = 1 / (precision + group.below), 1 / group.above
    lower = (precision * mean + group.below_mean) * lower_variance
    pull = height = 0.0
    if group.first:
        upper, variance = group.above_mean * upper_variance, upper_variance + lower_variance
        pull, curvature, remaining = probit.tilt_win(upper - lower, variance, 0.0)
        group.upper, group.coupling = upper + upper_variance * pull, curvature / remaining
        if with_height:
            height = probit.log_z(False, upper - lower, variance, 0.0)
            height += 0.5 * (pull * pull * variance - math.log(remaining))
    group.lower = lower - lower_variance * pull
    group.upper_pull, group.lower_pull = pull, (mean - group.lower) * precision - pull
    if with_height:
        misfit = math.log(precision) - (group.lower - mean) ** 2 * precision
        group.height = height + 0.5 * misfit - LOG_ROOT_TWO_PI


@inlined
def _pass_down(group: Group, below: Group) -> None:
    held = group.above + group.upper_precision
    share = group.coupling / (held + group.coupling)
    pull = group.above_mean - group.above * group.upper + group.upper_pull
    below.above = group.lower_precision + held * share
    below.above_mean = group.lower_pull + pull * share + below.above * group.lower


@inlined
def _pass_up(groups: Any, kept: float) -> float:
    """Renew the messages from below, and return how far the cuts' means are from their sites'.

    Each message keeps this share of what it was.
    """
    moved = 0.0
    for number in range(len(groups) - 1, -1, -1):
        group = groups[number]
        moved = max(moved, _staleness(group))
        if number:
            held, above = group.below + group.lower_precision, groups[number - 1]
            share = group.coupling / (held + group.coupling)
            pull = group.below_mean - group.below * group.lower + group.lower_pull
            precision = group.upper_precision + held * share
            precision_mean = group.upper_pull + pull * share + precision * group.upper
            if kept:
                precision += kept * (above.below - precision)
                precision_mean += kept * (above.below_mean - precision_mean)
            above.below, above.below_mean = precision, precision_mean
    return moved


@inlined
def _staleness(group: Group) -> float:
    step = step_of(group)
    return max(abs(step.upper), abs(step.lower))


@inlined
def _log_probability(groups: Any) -> float:
    """Integrate the product of the sites: their values at the means, and a determinant."""
    total = 0.0
    for number in range(len(groups)):
        group = groups[number]
        up, down, _, _, _ = step_of(group)
        total += group.height + up * (group.upper_pull - 0.5 * group.upper_precision * up)
        total += down * (group.lower_pull - 0.5 * group.lower_precision * down)
        total -= 0.5 * group.coupling * (up - down) ** 2
        # The variance of its lower cut, given the upper one.
        total += LOG_ROOT_TWO_PI - 0.5 * math.log(
            group.below + group.lower_precision + group.coupling
        )
    return total


@inlined
def _finish_moments(teams: Floats, groups: Any) -> None:
    """Complete each team's moments, whose pulls must cancel since only differences matter."""
    for number in range(len(groups)):
        group, team = groups[number], groups[number].first
        if _is_single(group):
            step = step_of(group)
            shift = group.lower + step.lower - teams[team, MEAN]
            teams[team, PULL] = shift * group.lower_precision
            teams[team, REMAINING] = step.lower_variance * group.lower_precision
        elif not group.hazard < 0:
            set_laplace_moments(group, teams)
    pull, curvature = 0.0, 1e-300
    for team in range(len(teams)):
        remaining = teams[team, REMAINING] = min(max(teams[team, REMAINING], 1e-12), 1.0)
        teams[team, CURVATURE] = (1 - remaining) * teams[team, ROOT_PRECISION] ** 2
        pull, curvature = pull + teams[team, PULL], curvature + teams[team, CURVATURE]
    for team in range(len(teams)):
        teams[team, PULL] -= pull * (teams[team, CURVATURE] / curvature)


@allocation_free
def stand_in(teams: Floats, sharpest: float) -> None:
    """Find the scores of an exact field that would give each team the same moments.

    Each team's score is at its ``LOCATION``, with noise of variance ``BLUR``. With ``t`` the
    precision of a team's score under its cavity, the shared offset leaves it the curvature
    ``t · (1 − t / Σt)``, which is solved for each team in turn.
    """
    total = 0.0
    for team in range(len(teams)):
        teams[team, BLUR] = teams[team, CURVATURE]
        total += teams[team, BLUR]
    for _ in range(_STAND_IN_ROUNDS):
        change = 0.0
        for team in range(len(teams)):
            before, curvature = teams[team, BLUR], teams[team, CURVATURE]
            others, most = max(total - before, 0.0), teams[team, ROOT_PRECISION] ** 2
            found = curvature * others / (others - curvature) if others > curvature else most
            least = min(teams[team, ROOT_PRECISION] / (_MOST_BLUR * sharpest), most / 1e3)
            teams[team, BLUR] = min(max(found, least), most)
            total = others + teams[team, BLUR]
            change = max(change, abs(teams[team, BLUR] - before) / most)
        if change < 1e-12:
            break
    for team in range(len(teams)):
        variance = 1 / teams[team, BLUR]
        teams[team, BLUR] = max(variance - teams[team, ROOT_PRECISION] ** -2, 0.0)
        teams[team, LOCATION] = teams[team, MEAN] + teams[team, PULL] * variance


@allocation_free
def _update(group: Group, teams: Floats, wanted: int, tolerance: float, turn: int) -> None:
    """Match one group to its messages."""
    if _is_single(group):
        _match_single(group, teams, wanted == EVIDENCE)
    elif wanted == ROUGH or _is_deep(group):
        # One step a round is enough, unless teams of very unlike sigmas spoil the curvature.
        seek_mode(group, teams, 0.25, math.inf if turn < _USUAL_ROUNDS else 0.02)
    elif group.hazard != _INTEGRATED or _staleness(group) > tolerance:
        seek_mode(group, teams, 1e-6, 1e-2)
        if integrate(group, teams):
            group.hazard = _INTEGRATED
        else:
            expand(group, teams)


@allocation_free
def settle(
    teams: Floats, groups: Any, tolerance: float, wanted: int
) -> tuple[float, float, float, float]:
    """Run EP on one event, from where it last stopped, until its cuts move by under ``tolerance``.

    It reads each team's cavity and writes its moments. It returns log Z and the rounds taken.
    """
    first, last, least, sharpest = groups[0], groups[len(groups) - 1], 0.0, math.inf
    is_rough = first.upper != FAR or not math.isfinite(first.lower + last.upper)
    if is_rough:
        _guess_cuts(teams, groups)
    for team in range(len(teams)):
        least = max(least, _LEAST_VARIANCE * teams[team, VARIANCE])
    for number in range(len(groups)):
        _take_cavities(groups[number], teams, least)
        sharpest = min(sharpest, groups[number].sharpest)
    # A cut that does not exist is held where it is.
    first.above, first.above_mean = 1.0, FAR
    last.below, last.below_mean = (0.0, 0.0) if _is_single(last) else (1.0, -FAR)
    _pass_up(groups, 0.0)
    moved, is_rough = math.inf, is_rough or wanted == ROUGH
    for turn in range(_MAX_ROUNDS):
        for number in range(len(groups)):
            _update(groups[number], teams, ROUGH if is_rough else wanted, tolerance, turn)
            if number + 1 < len(groups):
                _pass_down(groups[number], groups[number + 1])
        # A group's lowest performance can have two modes, between which plain rounds would swing.
        moved, before = _pass_up(groups, 0.0 if turn < 4 * _USUAL_ROUNDS else 0.6), moved
        if is_rough and wanted != ROUGH:
            is_rough = moved > _ROUGHLY * sharpest and turn < 2 * _USUAL_ROUNDS
        elif not moved > tolerance or before <= moved < 1e-8 * sharpest:
            break
    log_z, first.moved = 0.0, moved / sharpest if turn == _MAX_ROUNDS - 1 else 0.0
    if wanted == EVIDENCE:
        for number in range(len(groups)):
            if not (_is_single(groups[number]) or groups[number].hazard < 0):
                set_laplace_height(groups[number], teams)
        log_z = _log_probability(groups)
    _finish_moments(teams, groups)
    if wanted == EVIDENCE:
        stand_in(teams, sharpest)
    return log_z, turn + 1.0, 0.0, 0.0


@cache
def kernel_address() -> int:
    """Return where `call_at` finds `settle`, compiling it if need be."""
    return address_of(settle, np.zeros((1, COLUMNS)), np.zeros(1, GROUP), 0.0, 0)


@allocation_free
def _settle_each(
    address: int,
    teams: Floats,
    team_start: Indices,
    groups: Any,
    group_start: Indices,
    tolerance: float,
    wanted: int,
    log_z: Floats,
) -> None:
    for event in range(len(log_z)):
        own = teams[team_start[event] : team_start[event + 1]]
        chain = groups[group_start[event] : group_start[event + 1]]
        log_z[event] = call_at(address, own, chain, tolerance, wanted)[0]


class PartialOrders:
    """Some events with equal ranks, as `lay_out` takes them, to be matched again and again.

    Attributes
    ----------
    teams : ndarray, shape (teams, COLUMNS)
    groups : ndarray of GROUP
    """

    def __init__(self, team_start: Indices, follows: Flags) -> None:
        chosen, self._team_start = np.ones(len(team_start) - 1, bool), team_start
        self._group_start, self.groups = lay_out(team_start, follows, chosen)
        self.teams = np.zeros((len(follows), COLUMNS))

    def settle(self, mean: Floats, variance: Floats, accuracy: float, wanted: int) -> Floats:
        """Return each event's log Z. The tolerance is ``accuracy`` times the usual sigma."""
        self.teams[:, MEAN], self.teams[:, VARIANCE] = mean, variance
        log_z = np.zeros(len(self._team_start) - 1)
        arrays = self.teams, self._team_start, self.groups, self._group_start
        tolerance = accuracy * math.sqrt(np.median(variance))
        _settle_each(kernel_address(), *arrays, tolerance, wanted, log_z)
        return log_z
