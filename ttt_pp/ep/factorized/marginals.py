"""The skills' marginals under the present sites, and the answer made from them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ttt_pp.ep.factorized.chains import Chains, arrive, depart, nth
from ttt_pp.ep.factorized.levels import Levels, Places
from ttt_pp.ep.factorized.passes import Half, Passes
from ttt_pp.ep.factorized.plan import Plan
from ttt_pp.ep.factorized.states import States
from ttt_pp.ep.factorized.updates import Report
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import lean, sqrt
from ttt_pp.model.layout import SCORE


@lean
def _measure(
    chains: Chains,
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
        slot = nth(first, stop, count, forward)
        mean, variance = arrive(chains, states, front, slot, forward)
        precision, precision_mean = chains.sites[slot, 0], chains.sites[slot, 1]
        shrink = 1 / (1 + precision * variance)
        pull = (precision_mean - precision * mean) * shrink
        mean, sigma = mean + variance * pull, sqrt(variance * shrink)
        moved = max(abs(mean - marginals[slot, 0]), abs(sigma - marginals[slot, 1]))
        largest, poison = max(largest, moved), poison + 0 * (mean + sigma)
        marginals[slot, 0], marginals[slot, 1] = mean, sigma
        if places.knot[slot] != knot:
            force[knot], force[knot + 1] = force[knot] + on_knot, force[knot + 1] + on_next
            knot, on_knot, on_next = places.knot[slot], 0.0, 0.0
        if share is not None:
            pull *= share[slot]
        on_knot += pull - pull * places.fraction[slot]
        on_next += pull * places.fraction[slot]
        depart(chains, states, front, slot, forward)
    force[knot], force[knot + 1] = force[knot] + on_knot, force[knot + 1] + on_next
    return largest + poison


def measure(passes: Passes, marginals: Floats, levels: Levels) -> tuple[float, Floats]:
    """Refresh each slot's mean and sigma in an outward pass.

    Returns
    -------
    step : float
        The largest move of either, or NaN if any is not finite.
    force : ndarray
        The sites' total force at each knot of ``levels``.
    """

    def of_half(half: Half) -> tuple[float, Floats]:
        force, forward = np.zeros(levels.size), half.is_forward(inward=False)
        route = passes.chains, half.states, half.front, *half.slots, forward
        return _measure(*route, marginals, levels.places, levels.share, force), force

    passes.turn(inward=False)
    steps, forces = zip(*passes.each(of_half), strict=True)
    return float(np.max(steps)), sum(forces[1:], forces[0])


def skill_moments(plan: Plan, marginals: Floats) -> tuple[Floats, Floats]:
    """Return each skill's mean and variance, from the slots' marginals."""
    mean, variance = np.empty((2, len(plan.problem.prior.mean)))
    mean[plan.skill], variance[plan.skill] = marginals[:, 0], marginals[:, 1]
    mean += plan.problem.prior.mean
    return mean, np.square(variance, out=variance)


def blank_report(plan: Plan) -> Report:
    """Return a report for a pass to fill."""
    events = len(plan.event)
    return Report(np.empty(events), np.empty(events), np.empty((len(plan.difference), 2)))


def assess(passes: Passes, tolerance: float) -> Report:
    """After an outward pass, look at every event from its cavities."""
    report = blank_report(passes.plan)
    passes.sweep(inward=True, tolerance=tolerance, report=report)
    return report


def summarise(plan: Plan, report: Report) -> tuple[float, Floats, dict[str, Floats]]:
    """Return the log evidence, each event's score and the differences' sites, in problem order."""
    problem = plan.problem
    loo = problem.log_jacobian
    log_evidence = float(report.evidence.sum() + loo.sum())
    loo[plan.event] += report.loo
    precision, precision_mean = np.empty((2, len(plan.difference)))
    precision[plan.difference], precision_mean[plan.difference] = report.gap_sites.T
    scored = problem.differences.kind == SCORE
    precision[scored] = 1 / problem.score_variance[scored]
    precision_mean[scored] = problem.bound[scored] * precision[scored]
    sites: dict[str, Floats] = {
        "difference_precision": precision,
        "difference_precision_mean": precision_mean,
    }
    return log_evidence, loo, sites


def export_sites(plan: Plan, sites: Floats) -> dict[str, Floats]:
    """Return the slots' sites as sites on the members' own skills, prior means included."""
    precision, precision_mean = np.empty((2, len(sites)))
    precision[plan.member], precision_mean[plan.member] = sites.T
    problem = plan.problem
    if problem.prior.mean.any():
        precision_mean += precision * problem.prior.mean[problem.skills.of_member]
    return {"member_precision": precision, "member_precision_mean": precision_mean}


def import_sites(plan: Plan, state: Mapping[str, Floats], members: Any, sites: Floats) -> None:
    """Set the sites of some members (indices or a slice) to what `export_sites` gave."""
    slot = np.empty_like(plan.member)
    slot[plan.member] = np.arange(len(slot), dtype=np.int32)
    slot, precision = slot[members], state["member_precision"]
    prior_mean = plan.problem.prior.mean[plan.skill[slot]]
    sites[slot, 0] = precision
    sites[slot, 1] = state["member_precision_mean"] - precision * prior_mean
