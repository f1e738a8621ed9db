"""EP's update of each event: form the cavities, match the moments, replace the sites.

A pass with a `Report` changes no site. It records what each event looks like from its cavities.
"""

import math
from typing import NamedTuple

from ttt_pp.engines.factorized.messages import (
    Messages,
    Pair,
    arrive,
    depart,
    leave,
    nth,
    prediction,
    replace_site,
)
from ttt_pp.engines.factorized.plan import HAS_EARLIER, HAS_LATER, Sides, Teams
from ttt_pp.engines.factorized.vector_messages import States
from ttt_pp.gaussian.tails import Moments
from ttt_pp.likelihoods.fields import groups
from ttt_pp.likelihoods.fields.partial_orders import EVIDENCE, MOMENTS
from ttt_pp.likelihoods.tilting import NOISE, OFFSET, Observed, assess, site, tilt, value
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import (
    Unrolled,
    allocation_free,
    call_at,
    inlined,
    scratch,
    signed,
    unsigned,
    usually,
    wide,
)

# Columns of Teams.work: the performance's mean and variance given the cavities; the messages from
# the gaps above and below it (precision, precision-mean); and its mean one round ago.
# A partial order has the columns of `groups` instead.
_MEAN, _VARIANCE, _ABOVE, _BELOW, _BEFORE = groups.MEAN, groups.VARIANCE, 2, 4, 6
_MAX_ROUNDS = 1000
SUBTOTALS = 64
"""One running total of the evidence would gather more rounding."""


class Report(NamedTuple):
    """Arrays that a pass fills, in sweep order.

    Attributes
    ----------
    loo : ndarray, shape (events,)
        The log probability of the outcome under the cavities.
    evidence : ndarray, shape (SUBTOTALS,)
        Totals of the events' terms of the log evidence.
    gap_sites : ndarray, shape (gaps, 2)
        The location and variance of the site on each gap.
    blur : ndarray, shape (teams,)
        As in `Sites`, or empty if there is no partial order.
    """

    loo: Floats
    evidence: Floats
    gap_sites: Floats
    blur: Floats


@inlined
def _message(matched: Moments, weight: float, mean: float, other_variance: float) -> Pair:
    """Return the site on ``x``, of this cavity mean, from moments of ``weight · x + others``."""
    gradient, curvature, remaining = matched
    scale = weight / (remaining + other_variance * curvature)
    precision = weight * curvature * scale
    return precision, gradient * scale + precision * mean


@inlined
def _ratio(message: Pair, upper: Pair, lower: Pair) -> Pair:
    """Return the ratio of a site's integrals against two Gaussians (mean, variance).

    It is the root of the first result times the exponential of the second.
    """
    precision, precision_mean = message
    upper_keeps, lower_gain = 1 / (1 + precision * upper[1]), 1 + precision * lower[1]
    upper_pull = precision_mean - precision * upper[0]
    lower_pull = precision_mean - precision * lower[0]
    return lower_gain * upper_keeps, 0.5 * (
        (upper[0] - lower[0]) * (upper_pull + lower_pull)
        + upper_pull * upper_pull * upper[1] * upper_keeps
        - lower_pull * lower_pull * lower[1] / lower_gain
    )


@inlined
def _times(total: Pair, ratio: Pair) -> Pair:
    """Multiply two results of `_ratio`, and take a logarithm only before the range runs out."""
    gain, exponent = total[0] * ratio[0], total[1] + ratio[1]
    return (gain, exponent) if usually(1e-100 < gain < 1e100) else (1.0, _log((gain, exponent)))


@inlined
def _log(ratio: Pair) -> float:
    return 0.5 * math.log(ratio[0]) + ratio[1]


@inlined
def _arrive_and_account(
    chains: Messages, states: States | None, front: Floats, member: int, forward: bool
) -> tuple[float, float, Pair]:
    """Like `arrive`, and also return the member's factor of the evidence.

    The evidence is the integral of the prior times all sites, each site scaled to give its event's
    probability under its cavity. That integral is a product over the forward messages.
    """
    predicted = (0.0, 0.0) if forward else prediction(states, chains.left, member)
    cavity = arrive(chains, states, front, member, forward)
    if forward:
        predicted = prediction(states, chains.left, member)
    own = chains.sites[member, 0], chains.sites[member, 1]
    return cavity[0], cavity[1], _ratio(own, predicted, cavity)


@inlined
def _report_gap(
    observed: Observed, gap: int, mean: float, variance: float, report: Report
) -> float:
    """Record the site on a gap, and return the log probability of what was observed."""
    log_z, moments = assess(observed, gap, mean, variance)
    report.gap_sites[gap, 0], report.gap_sites[gap, 1] = site(observed, gap, mean, moments)
    return log_z


@inlined
def _site(matched: Moments, weight: float, cavity: Pair, others: float) -> tuple[Pair, float]:
    """Return a member's site and new mean, given the variance that all else adds to the match."""
    found = _message(matched, weight, cavity[0], others) if weight else (0.0, 0.0)
    return found, cavity[0] + weight * cavity[1] * matched[0]


@inlined
def _weight(sides: Sides, size: Unrolled, member: int, seat: int) -> float:
    if len(size):
        return 1.0 if seat < len(size) else -1.0
    return sides.weight[wide(member)]


@inlined
def _first_member(sides: Sides, event: int) -> int:
    return 2 * len(sides.unrolled) * event if len(sides.unrolled) else signed(sides.start[event])


@inlined
def _two_sides(
    observed: Observed,
    sides: Sides,
    size: Unrolled,
    chains: Messages,
    states: States | None,
    front: Floats,
    begin: int,
    end: int,
    forward: bool,
    report: Report | None,
) -> None:
    """Update events that share no competitor, in stages that the processor can overlap.

    ``size`` is that of all their sides, or empty for any sizes and weights.
    """
    first, stop = _first_member(sides, begin), _first_member(sides, end)
    means, variances, others = scratch(), scratch(), scratch()
    gradients, curvatures, remaining, evidence = scratch(), scratch(), scratch(), (1.0, 0.0)
    for count in range(stop - first):
        member = nth(first, stop, count, forward)
        if report is None:
            mean, variance = arrive(chains, states, front, member, forward)
        else:
            mean, variance, term = _arrive_and_account(chains, states, front, member, forward)
            evidence = _times(evidence, term)
        at = unsigned(member - first)
        means[at], variances[at] = mean, variance
    for event in range(begin, end):
        start, gap, before = _first_member(sides, event), -0.0, -0.0
        for seat in range(2 * len(size) or _first_member(sides, event + 1) - start):
            weight, at = _weight(sides, size, start + seat, seat), wide(start + seat - first)
            # The variances before and after a seat are summed apart, as a difference cancels.
            others[at] = before
            gap, before = gap + weight * means[at], before + weight * weight * variances[at]
        row, at = unsigned(event), wide(event - begin)
        if report is None:
            gradients[at], curvatures[at], remaining[at] = tilt(observed, row, gap, before)
        else:
            report.loo[row] = _report_gap(observed, row, gap, before, report)
            evidence = evidence[0], evidence[1] + report.loo[row]
    if report is not None:
        report.evidence[begin % SUBTOTALS] += _log(evidence)
    for count in range(end - begin):
        row = nth(begin, end, count, forward)
        start, after, at = (
            _first_member(sides, signed(row)),
            value(observed, row, NOISE),
            wide(row - begin),
        )
        matched = gradients[at], curvatures[at], remaining[at]
        seats = 2 * len(size) or _first_member(sides, signed(row) + 1) - start
        for turn in range(seats):
            seat = seats - 1 - turn
            member, at = unsigned(start + seat), wide(start + seat - first)
            if report is None:
                weight, cavity = _weight(sides, size, member, seat), (means[at], variances[at])
                found, mean = _site(matched, weight, cavity, others[at] + after)
                after += weight * weight * cavity[1]
                if sides.keeps_sites:
                    replace_site(chains, member, found, mean)
                depart(chains, states, front, member, forward, found)
            else:
                depart(chains, states, front, member, forward)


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
            up = _message(matched, 1.0, upper[0], lower[1] + noise)
            down = _message(matched, -1.0, lower[0], upper[1] + noise)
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
        total += _report_gap(observed, gap, upper[0] - lower[0], upper[1] + lower[1], report)
        above = work[team, _ABOVE], work[team, _ABOVE + 1]
        total += _log(_ratio(above, (work[team, _MEAN], work[team, _VARIANCE]), lower))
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
    log_z = call_at(teams.address, work, chain, tolerance, MOMENTS if report is None else EVIDENCE)
    if report is not None:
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
            found, mean = _site(matched, weight, cavity, others)
            replace_site(chains, member, found, mean)


@inlined
def _contest(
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
    first, stop = signed(teams.event_start[event]), signed(teams.event_start[event + 1])
    ahead, behind = (HAS_LATER, HAS_EARLIER) if forward else (HAS_EARLIER, HAS_LATER)
    evidence = 0.0
    for turn in range(stop - first):
        team = nth(first, stop, turn, forward)
        start, end = teams.team_start[team], teams.team_start[team + 1]
        team_mean, team_variance = 0.0, teams.noise[team]
        for count in range(end - start):
            member = nth(start, end, count, forward)
            if report is None:
                mean, variance = arrive(chains, states, front, member, forward)
            else:
                mean, variance, term = _arrive_and_account(chains, states, front, member, forward)
                evidence += _log(term)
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
    if report is None:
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


@allocation_free
def sweep(
    observed: Observed,
    sides: Sides | None,
    teams: Teams | None,
    chains: Messages,
    states: States | None,
    front: Floats,
    first: int,
    stop: int,
    forward: bool,
    tolerance: float,
    report: Report | None,
) -> None:
    """Visit events ``first:stop``. Within one of many teams, means settle to ``tolerance``."""
    if sides is not None:
        while first < stop:
            if forward:
                begin, end = first, min(first + sides.batch[unsigned(first), 1] + 1, stop)
            else:
                begin, end = max(stop - 1 - sides.batch[unsigned(stop - 1), 0], first), stop
            rest = chains, states, front, begin, end, forward, report
            if len(sides.usual) == len(sides.unrolled) or sides.is_usual[unsigned(begin)]:
                _two_sides(observed, sides, sides.usual, *rest)
            else:
                _two_sides(observed, sides, sides.unrolled, *rest)
            first, stop = (end, stop) if forward else (first, begin)
    if teams is not None:
        for count in range(stop - first):
            event = nth(first, stop, count, forward)
            _contest(observed, teams, chains, states, front, event, forward, tolerance, report)
