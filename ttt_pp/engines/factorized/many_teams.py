"""The update of one event among any number of teams, of any size."""

from ttt_pp.engines.factorized.matching import site_and_mean, site_from
from ttt_pp.engines.factorized.messages import (
    Messages,
    Pair,
    arrive,
    depart,
    leave,
    nth,
    replace_site,
)
from ttt_pp.engines.factorized.plan import HAS_EARLIER, HAS_LATER, Teams
from ttt_pp.engines.factorized.report import (
    SUBTOTALS,
    Report,
    arrive_and_account,
    log_of,
    ratio_of,
    report_gap,
)
from ttt_pp.engines.factorized.vector_messages import States
from ttt_pp.gaussian.tails import Moments
from ttt_pp.likelihoods.fields import groups
from ttt_pp.likelihoods.fields.partial_orders import EVIDENCE, MOMENTS
from ttt_pp.likelihoods.tilting import NOISE, OFFSET, Observed, tilt, value
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free, call_at, inlined, signed, unsigned

# Columns of Teams.work: the performance's mean and variance given the cavities; the messages from
# the gaps above and below it (precision, precision-mean); and its mean one round ago.
# A partial order has the columns of `groups` instead.
_MEAN, _VARIANCE, _ABOVE, _BELOW, _BEFORE = groups.MEAN, groups.VARIANCE, 2, 4, 6
_MAX_ROUNDS = 1000


@inlined
def _belief(work: Floats, team: int, side: int) -> Pair:
    """Return a performance's mean and variance given the gaps on one side of it."""
    shrink = 1 / (1 + work[team, _VARIANCE] * work[team, side])
    mean = work[team, _MEAN] + work[team, _VARIANCE] * work[team, side + 1]
    return mean * shrink, work[team, _VARIANCE] * shrink


@inlined
def _team_moments(work: Floats, team: int) -> Moments:
    """Return the moments of the whole event as one observation of a team's performance."""
    precision = work[team, _ABOVE] + work[team, _BELOW]
    precision_mean = work[team, _ABOVE + 1] + work[team, _BELOW + 1]
    remaining = 1 / (1 + precision * work[team, _VARIANCE])
    pull = precision_mean - precision * work[team, _MEAN]
    return pull * remaining, precision * remaining, remaining


@allocation_free
def _settle(
    observed: Observed, work: Floats, event: int, first: int, stop: int, tolerance: float
) -> None:
    """Run EP down and up the gaps of three or more teams, from where it last stopped."""
    count = stop - first - 1
    for _ in range(_MAX_ROUNDS):
        for turn in range(2 * count - 1):
            team = first + min(turn, 2 * count - 2 - turn)
            upper, lower = _belief(work, team, _ABOVE), _belief(work, team + 1, _BELOW)
            matched = tilt(observed, team - event, upper[0] - lower[0], upper[1] + lower[1])
            noise = value(observed, team - event, NOISE)
            up = site_from(matched, 1.0, upper[0], lower[1] + noise)
            down = site_from(matched, -1.0, lower[0], upper[1] + noise)
            work[team, _BELOW], work[team, _BELOW + 1] = up
            work[team + 1, _ABOVE], work[team + 1, _ABOVE + 1] = down
        moved = 0.0
        for team in range(first, stop):
            mean = work[team, _MEAN] + work[team, _VARIANCE] * _team_moments(work, team)[0]
            moved = max(moved, abs(mean - work[team, _BEFORE]) - 1e-14 * abs(mean))
            work[team, _BEFORE] = mean
        if not moved > tolerance:
            break


@allocation_free
def _report_teams(
    observed: Observed, work: Floats, event: int, first: int, stop: int, report: Report
) -> float:
    """Return EP's estimate of an event's log probability, which is exact for two teams."""
    total = 0.0
    for team in range(first + 1, stop):
        upper, lower = _belief(work, team - 1, _ABOVE), _belief(work, team, _BELOW)
        gap = team - 1 - event
        total += report_gap(observed, gap, upper[0] - lower[0], upper[1] + lower[1], report)
        above = work[team, _ABOVE], work[team, _ABOVE + 1]
        total += log_of(ratio_of(above, (work[team, _MEAN], work[team, _VARIANCE]), lower))
    return total


@allocation_free
def _settle_groups(
    observed: Observed, teams: Teams, event: int, tolerance: float, report: Report | None
) -> float:
    """Like `_settle` and `_report_teams`, for a partial order."""
    first, stop = teams.event_start[event], teams.event_start[event + 1]
    work, prior_mean = teams.work[first:stop], 0.0
    for team in range(1, stop - first):
        prior_mean -= value(observed, first - event + team - 1, OFFSET)
        work[team, _MEAN] += prior_mean
    chain = teams.groups[teams.group_start[event] : teams.group_start[event + 1]]
    log_z = call_at(
        teams.address,
        work,
        chain,
        tolerance,
        MOMENTS if report is None or not len(report.loo) else EVIDENCE,
    )
    if report is not None and len(report.loo):
        for team in range(stop - first):
            report.blur[first + team] = work[team, groups.BLUR]
            if team:
                gap = work[team - 1, groups.LOCATION] - work[team, groups.LOCATION]
                row = first - event + team - 1
                report.gap_sites[row, 0], report.gap_sites[row, 1] = gap, 0.0
    return log_z[0]


@inlined
def _has_groups(teams: Teams, event: int) -> bool:
    return teams.group_start[event] < teams.group_start[event + 1]


@inlined
def _update_teams(
    observed: Observed, teams: Teams, chains: Messages, event: int, first: int, stop: int
) -> None:
    work, two_teams = teams.work, stop - first == 2
    matched, variance = (0.0, 0.0, 1.0), 0.0
    if two_teams:
        mean = work[first, _MEAN] - work[first + 1, _MEAN]
        variance = work[first, _VARIANCE] + work[first + 1, _VARIANCE]
        matched = tilt(observed, first - event, mean, variance)
        variance += value(observed, first - event, NOISE)
    for team in range(first, stop):
        if _has_groups(teams, event):
            own, variance = work[team], work[team, _VARIANCE]
            matched = own[groups.PULL], own[groups.CURVATURE], own[groups.REMAINING]
        elif not two_teams:
            matched, variance = _team_moments(work, team), work[team, _VARIANCE]
        sign = -1.0 if two_teams and team > first else 1.0
        for member in range(unsigned(teams.team_start[team]), unsigned(teams.team_start[team + 1])):
            weight = sign * teams.weight[member]
            cavity = teams.cavity[member, 0], teams.cavity[member, 1]
            others = max(variance - weight * weight * cavity[1], 0.0)
            found, mean = site_and_mean(matched, weight, cavity, others)
            replace_site(chains, member, found, mean)


@inlined
def update_contest(
    observed: Observed,
    teams: Teams,
    chains: Messages,
    states: States | None,
    front: Floats,
    event: int,
    forward: bool,
    tolerance: float,
    report: Report | None,
) -> None:
    """Update one event, whose teams' means settle to ``tolerance`` if there are over two."""
    first, stop = signed(teams.event_start[event]), signed(teams.event_start[event + 1])
    ahead, behind = (HAS_LATER, HAS_EARLIER) if forward else (HAS_EARLIER, HAS_LATER)
    evidence = 0.0
    for turn in range(stop - first):
        team = nth(first, stop, turn, forward)
        start, end = teams.team_start[team], teams.team_start[team + 1]
        team_mean, team_variance = 0.0, teams.noise[team]
        for count in range(end - start):
            member = nth(start, end, count, forward)
            if report is None or not len(report.loo):
                mean, variance = arrive(chains, states, front, member, forward)
            else:
                mean, variance, term = arrive_and_account(chains, states, front, member, forward)
                evidence += log_of(term)
            if teams.siblings[member] & ahead:
                depart(chains, states, front, member, forward)
            teams.cavity[member, 0], teams.cavity[member, 1] = mean, variance
            team_mean += teams.weight[member] * mean
            team_variance += teams.weight[member] ** 2 * variance
        teams.work[team, _MEAN], teams.work[team, _VARIANCE] = team_mean, team_variance
    loo = 0.0
    if _has_groups(teams, event):
        loo = _settle_groups(observed, teams, signed(event), tolerance, report)
    elif stop - first > 2:
        _settle(observed, teams.work, signed(event), first, stop, tolerance)
    if report is None or not len(report.loo):
        _update_teams(observed, teams, chains, signed(event), first, stop)
    else:
        if not _has_groups(teams, event):
            loo = _report_teams(observed, teams.work, signed(event), first, stop, report)
        report.loo[event] = loo
        report.evidence[event % SUBTOTALS] += loo + evidence
    start, end = teams.team_start[first], teams.team_start[stop]
    for count in range(end - start):
        member = nth(start, end, count, forward)
        if teams.siblings[member] & behind:
            leave(chains, states, front, member)
        depart(chains, states, front, member, forward)
