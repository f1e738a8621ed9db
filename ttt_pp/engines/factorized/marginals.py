"""The skills' marginals under the present sites, and the answer made from them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ttt_pp.engines.factorized.coarse_correction import CoarseCorrection, Places
from ttt_pp.engines.factorized.messages import Messages, arrive, depart, nth
from ttt_pp.engines.factorized.passes import Half, Passes
from ttt_pp.engines.factorized.plan import SweepPlan
from ttt_pp.engines.factorized.updates import Report
from ttt_pp.engines.factorized.vector_messages import States
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free, sqrt


@allocation_free
def _measure(
    chains: Messages,
    states: States | None,
    front: Floats,
    first: int,
    stop: int,
    forward: bool,
    marginals: Floats,
    places: Places,
    share: Floats | None,
    force: Floats,
) -> float:
    """Replace ``marginals``, add up the force at each knot, and return the largest move."""
    largest, poison = 0.0, 0.0
    knot, on_knot, on_next = 0, 0.0, 0.0
    for count in range(stop - first):
        member = nth(first, stop, count, forward)
        mean, variance = arrive(chains, states, front, member, forward)
        precision, precision_mean = chains.sites[member, 0], chains.sites[member, 1]
        shrink = 1 / (1 + precision * variance)
        pull = (precision_mean - precision * mean) * shrink
        mean, sigma = mean + variance * pull, sqrt(variance * shrink)
        moved = max(abs(mean - marginals[member, 0]), abs(sigma - marginals[member, 1]))
        largest, poison = max(largest, moved), poison + 0 * (mean + sigma)
        marginals[member, 0], marginals[member, 1] = mean, sigma
        if places.knot[member] != knot:
            force[knot], force[knot + 1] = force[knot] + on_knot, force[knot + 1] + on_next
            knot, on_knot, on_next = places.knot[member], 0.0, 0.0
        if share is not None:
            pull *= share[member]
        on_knot += pull - pull * places.fraction[member]
        on_next += pull * places.fraction[member]
        depart(chains, states, front, member, forward)
    force[knot], force[knot + 1] = force[knot] + on_knot, force[knot + 1] + on_next
    return largest + poison


def measure(passes: Passes, marginals: Floats, levels: CoarseCorrection) -> tuple[float, Floats]:
    """Refresh each member's mean and sigma in an outward pass.

    Returns
    -------
    step : float
        The largest move of either, or NaN if any is not finite.
    force : ndarray
        The sites' total force at each knot of ``levels``.
    """

    def of_half(half: Half) -> tuple[float, Floats]:
        force, forward = np.zeros(levels.size), half.is_forward(inward=False)
        route = passes.chains, half.states, half.front, *half.members, forward
        return _measure(*route, marginals, levels.places, levels.share, force), force

    passes.turn(inward=False)
    steps, forces = zip(*passes.each(of_half), strict=True)
    return float(np.max(steps)), sum(forces[1:], forces[0])


def skill_moments(plan: SweepPlan, marginals: Floats) -> tuple[Floats, Floats]:
    """Return each skill's mean and variance, from the members' marginals."""
    mean, variance = np.empty((2, len(plan.problem.prior.mean)))
    mean[plan.skill], variance[plan.skill] = marginals[:, 0], marginals[:, 1]
    mean += plan.problem.prior.mean
    return mean, np.square(variance, out=variance)


def blank_report(plan: SweepPlan) -> Report:
    """Return a report for a pass to fill."""
    events = len(plan.event)
    blur = np.zeros(len(plan.problem.table.result) if plan.problem.has_groups.any() else 0)
    return Report(np.empty(events), np.empty(events), np.empty((len(plan.gap), 2)), blur)


def assess(passes: Passes, tolerance: float) -> Report:
    """After an outward pass, look at every event from its cavities."""
    report = blank_report(passes.plan)
    passes.sweep(inward=True, tolerance=tolerance, report=report)
    return report


def event_scores(plan: SweepPlan, report: Report) -> Floats:
    """Return each event's log probability under its cavities, in the problem's order."""
    loo = plan.observations.constant.copy()
    loo[plan.event] += report.loo
    return loo


def summarise(plan: SweepPlan, report: Report) -> tuple[float, Floats, dict[str, Floats]]:
    """Return the log evidence, each event's score and the gaps' sites, in problem order."""
    sites = np.empty((2, len(plan.gap)))
    log_evidence = float(report.evidence.sum() + plan.observations.constant.sum())
    sites[0, plan.gap], sites[1, plan.gap] = report.gap_sites.T
    found = plan.observations.sites(*sites)
    if len(report.blur):
        found = found._replace(blur=np.empty(len(report.blur)))
        found.blur[plan.problem.gaps.teams_of(plan.event)[1]] = report.blur
    return log_evidence, event_scores(plan, report), found.state()


def export_sites(plan: SweepPlan, sites: Floats) -> dict[str, Floats]:
    """Return the members' sites in the problem's order, prior means included."""
    precision, precision_mean = np.empty((2, len(sites)))
    precision[plan.listed], precision_mean[plan.listed] = sites.T
    problem = plan.problem
    if problem.prior.mean.any():
        precision_mean += precision * problem.prior.mean[problem.skills.of_member]
    return {"member_precision": precision, "member_precision_mean": precision_mean}


def import_sites(plan: SweepPlan, state: Mapping[str, Floats], members: Any, sites: Floats) -> None:
    """Set the sites of some members (indices or a slice) to what `export_sites` gave."""
    member = np.empty_like(plan.listed)
    member[plan.listed] = np.arange(len(member), dtype=np.int32)
    member, precision = member[members], state["member_precision"]
    prior_mean = plan.problem.prior.mean[plan.skill[member]]
    sites[member, 0] = precision
    sites[member, 1] = state["member_precision_mean"] - precision * prior_mean
