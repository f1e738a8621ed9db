"""The update of events between two small teams, a batch at a time."""

from ttt_pp.engines.factorized.matching import site_and_mean
from ttt_pp.engines.factorized.messages import Messages, arrive, depart, nth, replace_site
from ttt_pp.engines.factorized.plan import Sides
from ttt_pp.engines.factorized.report import (
    SUBTOTALS,
    Report,
    arrive_and_account,
    log_of,
    report_gap,
    times,
)
from ttt_pp.engines.factorized.vector_messages import States
from ttt_pp.likelihoods.tilting import NOISE, Observed, tilt, value
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import Unrolled, inlined, scratch, signed, unsigned, wide


@inlined
def _weight(sides: Sides, size: Unrolled, member: int, seat: int) -> float:
    if len(size):
        return 1.0 if seat < len(size) else -1.0
    return sides.weight[wide(member)]


@inlined
def _first_member(sides: Sides, event: int) -> int:
    return 2 * len(sides.unrolled) * event if len(sides.unrolled) else signed(sides.start[event])


@inlined
def update_sides(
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
        if report is None or not len(report.loo):
            mean, variance = arrive(chains, states, front, member, forward)
        else:
            mean, variance, term = arrive_and_account(chains, states, front, member, forward)
            evidence = times(evidence, term)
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
        if report is None or not len(report.loo):
            gradients[at], curvatures[at], remaining[at] = tilt(observed, row, gap, before)
        else:
            report.loo[row] = report_gap(observed, row, gap, before, report)
            evidence = evidence[0], evidence[1] + report.loo[row]
    if report is not None and len(report.loo):
        report.evidence[begin % SUBTOTALS] += log_of(evidence)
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
            if report is None or not len(report.loo):
                weight, cavity = _weight(sides, size, member, seat), (means[at], variances[at])
                found, mean = site_and_mean(matched, weight, cavity, others[at] + after)
                after += weight * weight * cavity[1]
                if sides.keeps_sites:
                    replace_site(chains, member, found, mean)
                depart(chains, states, front, member, forward, found)
            else:
                depart(chains, states, front, member, forward)
