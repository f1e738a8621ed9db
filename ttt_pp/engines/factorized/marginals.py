"""The skills' marginals under the present sites, and the answer made from them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ttt_pp.engines.factorized.messages import Messages, arrive, depart, nth
from ttt_pp.engines.factorized.passes import Part, Passes
from ttt_pp.engines.factorized.plan import SweepPlan
from ttt_pp.engines.factorized.report import SUBTOTALS, Report
from ttt_pp.engines.factorized.vector_messages import States
from ttt_pp.gaussian.sites import Sites
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import allocation_free, assume, sqrt, unsigned, usually

Tally = Callable[[Floats, tuple[int, int]], tuple[Any, ...]]


@allocation_free
def _measure(
    chains: Messages,
    states: States | None,
    front: Floats,
    first: int,
    stop: int,
    forward: bool,
    marginals: Floats,
) -> float:
    """Replace ``marginals``, and return the largest move of a mean or a sigma."""
    assume(marginals.shape[1] == 2)
    largest, poison = 0.0, 0.0
    for count in range(stop - first):
        member = nth(first, stop, count, forward)
        site = chains.sites[member, 0], chains.sites[member, 1]
        mean, variance = arrive(chains, states, front, member, forward, site)
        move, change = abs(mean - marginals[member, 0]), variance - marginals[member, 1]
        # The roots are slow, and are taken only where the sigma may have moved that far.
        if not usually((move <= largest) & (change * change <= largest * largest * variance)):
            largest = max(largest, move, abs(sqrt(variance) - sqrt(marginals[member, 1])))
            poison += 0 * (mean + sqrt(variance))
        marginals[member, 0], marginals[member, 1] = mean, variance
        depart(chains, states, front, member, forward, site)
    return largest + poison


def measure(passes: Passes, marginals: Floats, tally: Tally | None = None) -> tuple[float, Any]:
    """Refresh the mean and variance at each site in an outward pass.

    It returns the largest move of a mean or a sigma, or NaN if any is not finite, and the sums of
    ``tally``'s values over the runs of sites, each tallied by the thread that has just measured it.
    """

    def of_part(part: Part, forward: bool) -> tuple[float, Any]:
        route = part.front, *part.members, forward
        step = _measure(passes.chains, passes.states, *route, marginals)
        return step, tally(marginals, part.members) if tally else ()

    found = passes.run(of_part, inward=False)
    if passes.seams is not None:
        step = passes.seams.measure([part.front for part in passes.parts], marginals)
        rest = len(passes.chains.sites), len(passes.sites)
        found.append((step, tally(marginals, rest) if tally else ()))
    steps, tallies = zip(*found, strict=True)
    totals = tuple(map(sum, zip(*tallies, strict=True)))
    return math.nan if math.isnan(sum(steps)) else max(steps), totals


def skill_moments(plan: SweepPlan, marginals: Floats) -> tuple[Floats, Floats]:
    """Return each skill's mean and variance, from the members' marginals."""
    mean, variance = np.empty((2, len(plan.prior_mean)))
    _scatter(plan.skill, marginals, plan.prior_mean, mean, variance)
    return mean, variance


@allocation_free
def _scatter(
    skill: Indices, marginals: Floats, prior: Floats, mean: Floats, variance: Floats
) -> None:
    for member in range(len(skill)):
        own = unsigned(skill[member])
        mean[own], variance[own] = marginals[member, 0] + prior[own], marginals[member, 1]


def blank_report(plan: SweepPlan) -> Report:
    """Return a report for a pass to fill."""
    events = len(plan.event)
    blur = np.zeros(len(plan.problem.table.result) if plan.problem.has_groups.any() else 0)
    return Report(np.empty(events), np.zeros(SUBTOTALS), np.empty((len(plan.gap), 2)), blur)


def assess(passes: Passes, tolerance: float) -> Report:
    """After an outward pass, look at every event from its cavities."""
    if passes.seams is not None:  # The evidence is a product over exact forward messages.
        passes.join()
        passes.carry(inward=True)
        passes.carry(inward=False)
    report = blank_report(passes.plan)
    passes.sweep(inward=True, tolerance=tolerance, report=report)
    return report


def event_scores(plan: SweepPlan, report: Report) -> Floats:
    """Return each event's log probability under its cavities, in the problem's order."""
    return plan.unswept(report.loo, plan.event) + plan.observations.constant


def summarise(plan: SweepPlan, report: Report) -> tuple[float, Floats, Sites]:
    """Return the log evidence, each event's score and the gaps' sites, in problem order."""
    log_evidence = float(report.evidence.sum() + plan.observations.constant.sum())
    loo, gaps = event_scores(plan, report), report.gap_sites
    found = plan.observations.sites(
        plan.unswept(gaps[:, 0], plan.gap), plan.unswept(gaps[:, 1], plan.gap)
    )
    if len(report.blur):
        found = found._replace(blur=np.empty(len(report.blur)))
        found.blur[plan.problem.gaps.teams_of(plan.event)[1]] = report.blur
    return log_evidence, loo, found


def export_sites(plan: SweepPlan, sites: Floats) -> dict[str, Floats]:
    """Return the members' sites in the problem's order, prior means included."""
    precision, precision_mean = (plan.unswept(part, plan.listed) for part in sites.T)
    if plan.prior_mean.any():
        precision_mean += precision * plan.unswept(plan.prior_mean[plan.skill], plan.listed)
    return {"member_precision": precision, "member_precision_mean": precision_mean}


def import_sites(plan: SweepPlan, state: Mapping[str, Floats], members: Any, sites: Floats) -> None:
    """Set the sites of some members (indices or a slice) to what `export_sites` gave."""
    member = np.empty_like(plan.listed)
    member[plan.listed] = np.arange(len(member), dtype=np.int32)
    member, precision = member[members], state["member_precision"]
    prior_mean = plan.prior_mean[plan.skill[member]]
    sites[member, 0] = precision
    sites[member, 1] = state["member_precision_mean"] - precision * prior_mean
