"""Sample until the gate is passed, and gather the answer."""

import dataclasses
import math
from typing import Any

import numpy as np

from ttt_pp.engines.diagnostics import (
    MAX_R_HAT,
    MIN_CHAINS,
    MIN_ESS,
    Gate,
    gate_warning,
    judge,
    monte_carlo_errors,
)
from ttt_pp.engines.nuts.bridge import Evidence, bridge_evidence
from ttt_pp.engines.nuts.choice import target_of
from ttt_pp.engines.nuts.limits import check_draws
from ttt_pp.engines.nuts.loo import Scores, leave_one_out, log_likelihood
from ttt_pp.engines.nuts.options import Options
from ttt_pp.engines.nuts.runs import Run, run_chains
from ttt_pp.engines.nuts.target import LIKELIHOOD, NO_EVIDENCE, Target
from ttt_pp.engines.nuts.trace import read_trace, trace_of
from ttt_pp.engines.nuts.whitening import Whitening, fit_gaussian, laplace
from ttt_pp.model.arrays import Floats
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record
from ttt_pp.model.solution import Convergence, Solution
from ttt_pp.model.threads import one_thread
from ttt_pp.model.words import counted

_DRAWS, _TUNE, _PILOT_DRAWS = 1_000, 300, 250
_MAX_RUNS = 4
_MAX_DRAWS = 16_000
# A run holds a few arrays of chains × draws × unknowns. This bounds each at 400 MB.
_MAX_VALUES = 50_000_000
_MAX_EVIDENCE_ERROR = 0.2


def solve(record: Record, options: Options) -> Solution:
    """Return the posterior of a record that is within the limits of size."""
    rng = np.random.default_rng(options.random_seed)
    if not len(record.table) and options.is_plain:
        return _empty(options)
    target = target_of(record, options)
    # Threaded BLAS would compete with the chains, and round differently on each machine.
    with one_thread():
        run, gate = _sample(target, options, rng)
        if gate.divergences:
            target.explain()
        return _solution(Problem(record), target, run, gate, rng if options.evidence else None)


def adopt(record: Record, tree: Any) -> Solution:
    """Return the posterior that a user's own ``pm.sample`` drew, which has no evidence."""
    problem = Problem(record)
    skills, others, divergences = read_trace(problem.record, tree)
    gate = _gate_of(skills, others, divergences)
    evidence, scores = Evidence(np.nan, np.nan), _no_scores(len(record.table))
    return _gathered(problem, skills, others, gate, evidence, scores, proper=True)


def _sample(target: Target, options: Options, rng: np.random.Generator) -> tuple[Run, Gate]:
    """Run NUTS, and run it again, longer or more carefully, while that may pass the gate."""
    plan = dataclasses.replace(options, draws=options.draws or _DRAWS, tune=options.tune or _TUNE)
    whitening = laplace(target)
    if target.needs_pilot or not target.conditional.all():
        pilot = dataclasses.replace(plan, draws=_PILOT_DRAWS, chains=MIN_CHAINS)
        whitening = _refined(run_chains(target, whitening, pilot, rng))
    for runs_left in reversed(range(1 if options.draws else _MAX_RUNS)):
        run = run_chains(target, whitening, plan, rng)
        gate = _gate_of(run.values["skill"], _others(run), int(run.stats["diverging"].sum()))
        if not runs_left or not gate._replace(chains=MIN_CHAINS).faults():
            break
        plan, whitening = _next_plan(plan, run, gate), _refined(run)
    return run, gate


def _gate_of(skills: Floats, others: dict[str, Floats], divergences: int) -> Gate:
    flat = [values.reshape(*skills.shape[:2], -1) for values in (skills, *others.values())]
    return judge(np.concatenate(flat, axis=2), divergences)


def _refined(run: Run) -> Whitening:
    size = run.white.shape[2]
    gaussian = fit_gaussian(run.white.reshape(-1, size), run.gradient.reshape(-1, size))
    return run.whitening.refined(*gaussian)


def _next_plan(plan: Options, run: Run, gate: Gate) -> Options:
    """Take smaller steps after a divergence, and as many more draws as the ESS asks for."""
    chains, draws, size = run.white.shape
    growth = 1.5 * MIN_ESS / max(1.0, min(gate.ess_bulk, gate.ess_tail))
    growth = min(max(growth, 1.0 if gate.r_hat < MAX_R_HAT else 2.0), 4.0)
    most = min(_MAX_DRAWS, _MAX_VALUES // (chains * max(size, run.values["skill"].shape[2])))
    refusal = (1 - plan.target_accept) / (4 if gate.divergences else 1)
    longer = max(draws, min(math.ceil(draws * growth / 100) * 100, most))
    return dataclasses.replace(plan, draws=longer, target_accept=1 - refusal)


def _others(run: Run) -> dict[str, Floats]:
    """Return the draws of the parameters, and of a user's own variables."""
    own = ("skill", "gap", LIKELIHOOD)
    return {name: values for name, values in run.values.items() if name not in own}


def _solution(
    problem: Problem, target: Target, run: Run, gate: Gate, rng: np.random.Generator | None
) -> Solution:
    """Gather the answer. Without ``rng``, skip the evidence and the leave-one-out scores."""
    table, skills, others = problem.table, run.values["skill"], _others(run)
    evidence, likelihood = Evidence(np.nan, np.nan), None
    scores = _no_scores(len(table))
    if rng is not None and target.proper:
        evidence = bridge_evidence(target, run, rng)
    if rng is not None and LIKELIHOOD in run.values:
        likelihood = log_likelihood(problem, run)
        efficiency = min(1.0, gate.ess_tail / run.density.size)
        scores = leave_one_out(problem, target, run, likelihood, efficiency)
    solution = _gathered(problem, skills, others, gate, evidence, scores, proper=target.proper)
    trace = trace_of(problem.record, target, run, others, likelihood)
    return dataclasses.replace(solution, trace=trace)


def _gathered(
    problem: Problem,
    skills: Floats,
    others: dict[str, Floats],
    gate: Gate,
    evidence: Evidence,
    scores: Scores,
    *,
    proper: bool,
) -> Solution:
    mean_error, sigma_error = monte_carlo_errors(skills)
    return Solution(
        method="nuts",
        mean=skills.mean(axis=(0, 1)),
        variance=skills.var(axis=(0, 1), ddof=1),
        convergence=Convergence(
            not gate.faults(), skills.shape[1], float(mean_error.max(initial=0.0))
        ),
        log_evidence=evidence.value,
        log_evidence_error=evidence.error,
        loo=scores.loo,
        state=_state(mean_error, sigma_error, scores),
        draws=skills,
        parameters=_parameters(problem, others),
        diagnostics=_diagnostics(gate, evidence, scores, proper),
    )


def _parameters(problem: Problem, others: dict[str, Floats]) -> dict[str, Floats]:
    """Return the sampled parameters. One that differs by competitor gives its players' average."""
    players = (problem.skills.event_count > 0) & ~problem.record.settings.effect
    found = {}
    for name, allowed in problem.record.model.ranges().items():
        draws = others.get(name)
        if draws is not None and draws.shape[2:] in ((), players.shape):
            check_draws(name, draws, allowed)
            each = draws[..., players] if draws.ndim > 2 and players.any() else draws
            found[name] = each.mean(axis=2) if draws.ndim > 2 else draws
    return found


def _no_scores(events: int) -> Scores:
    return Scores(np.full(events, np.nan), np.full(events, np.nan), np.zeros(events, bool))


def _state(mean_error: Floats, sigma_error: Floats, scores: Scores) -> dict[str, Any]:
    errors = {"mean_error": mean_error, "sigma_error": sigma_error}
    return errors | {"loo_pareto_k": scores.pareto_k, "loo_unreliable": scores.unreliable}


def _diagnostics(
    gate: Gate, evidence: Evidence, scores: Scores, proper: bool
) -> dict[str, float | bool | str]:
    found: dict[str, float | bool | str] = dict(gate._asdict())
    if gate.faults():
        found["warning"] = gate_warning(gate.faults())
    if not proper:
        found["evidence_warning"] = NO_EVIDENCE
    elif evidence.error > _MAX_EVIDENCE_ERROR:
        found["evidence_warning"] = (
            f"The evidence has a standard error of {evidence.error:.2f} nats, and an error so "
            "large is itself uncertain. Raise draws."
        )
    if unreliable := int(scores.unreliable.sum()):
        found["loo_warning"] = (
            f"The leave-one-out scores of {unreliable:,} of {counted(len(scores.loo), 'event')} "
            "are unreliable and tend to be too high: each moves the posterior too far. "
            "Compare models by their evidence or their forecasts instead."
        )
    return found


def _empty(options: Options) -> Solution:
    """Return the posterior of no skills, which needs no sampler and is exact."""
    draws, nothing = np.zeros((options.chains, options.draws or _DRAWS, 0)), np.zeros(0)
    return Solution(
        method="nuts",
        mean=nothing,
        variance=nothing,
        convergence=Convergence(True, draws.shape[1], 0.0),
        log_evidence=0.0,
        loo=nothing,
        state=_state(nothing, nothing, _no_scores(0)),
        draws=draws,
        diagnostics=judge(draws, 0)._asdict(),
    )
