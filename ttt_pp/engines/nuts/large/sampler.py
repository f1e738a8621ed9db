"""Add chains until the gate is passed, and then integrate for the evidence.

The evidence is by thermodynamic integration [1]_. Under the density ``normal¹⁻ᵗ · posteriorᵗ``, the
mean of ``log(posterior / normal)`` is the slope of the log normaliser in ``t``.

References
----------
.. [1] Gelman and Meng (1998). Simulating normalizing constants: from importance sampling to bridge
   sampling to path sampling. Statistical Science 13(2).
"""

from __future__ import annotations

import math

import numpy as np
from scipy.sparse import eye_array, vstack

from ttt_pp.engines.diagnostics import effective_size, gate_warning
from ttt_pp.engines.nuts.large.chains import BATCHES, Density, Task
from ttt_pp.engines.nuts.large.density import density_of
from ttt_pp.engines.nuts.large.pooling import Pool
from ttt_pp.engines.nuts.large.running import Runner
from ttt_pp.engines.nuts.large.watching import kept_skills, levels
from ttt_pp.engines.nuts.options import Options
from ttt_pp.engines.nuts.target import NO_EVIDENCE
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Convergence, Solution
from ttt_pp.model.threads import one_thread

_DRAWS, _TUNE, _MOST_ROUNDS = 300, 50, 6
_NODES, _NODE_DRAWS = 6, 120
# Rounds of the integral are added while its error is over this, and they are cheap.
_WANTED_ERROR, _MOST_INTEGRALS, _INTEGRAL_UNKNOWNS = 0.7, 8, 120_000


@one_thread()
def solve(problem: Problem, options: Options) -> Solution:
    """Return the posterior of a history with Gaussian steps."""
    # A run can be resumed only if it can be repeated.
    is_resumable = options.checkpoint is not None and options.random_seed is None
    rng = np.random.default_rng(0 if is_resumable else options.random_seed)
    kept, count = kept_skills(problem, options.keep), len(problem.skills.time)
    density, is_proper = _density(problem, options)
    origin = np.zeros(density.size)
    watch = vstack([eye_array(count, format="csr")[kept], levels(problem)], "csr")
    runner, pool = Runner(density, watch, options), Pool(count, len(kept))
    draws = BATCHES * math.ceil((options.draws or _DRAWS) / BATCHES)
    for _ in range(1 if options.draws else _MOST_ROUNDS):
        tasks = [_task(options, rng, draws) for _ in range(options.chains)]
        for chain in runner.run(tasks, "Sampling"):
            pool.add(chain)
        # More chains mend no divergence.
        if not (gate := pool.gate()).faults() or gate.divergences:
            break
    evidence = error = math.nan
    if options.evidence and is_proper:
        evidence, error = _integrate(runner, options, rng, _INTEGRAL_UNKNOWNS // density.size)
    diagnostics: dict[str, float | bool | str] = dict(gate._asdict())
    diagnostics["steps"] = float(np.mean([chain.steps for chain in pool.chains]))
    diagnostics["loo_warning"] = "On a history this large, NUTS gives no leave-one-out scores."
    if not is_proper:
        diagnostics["evidence_warning"] = NO_EVIDENCE
    if gate.faults():
        diagnostics["warning"] = gate_warning(gate.faults())
    shift, variance, mean_error, sigma_error = pool.moments()
    names, watched = list(density.parameters(origin)), pool.watched
    return Solution(
        method="nuts",
        mean=density.skills(origin) + shift,
        variance=variance,
        convergence=Convergence(not gate.faults(), draws, float(mean_error.max())),
        log_evidence=evidence,
        log_evidence_error=error,
        loo=np.full(len(problem.table), np.nan),
        state={"mean_error": mean_error, "sigma_error": sigma_error, "drawn_skills": kept},
        draws=watched[..., : len(kept)].copy(),
        parameters={name: watched[..., k - len(names)].copy() for k, name in enumerate(names)},
        diagnostics=diagnostics,
    )


def _density(problem: Problem, options: Options) -> tuple[Density, bool]:
    """Return the density, and whether its priors integrate to 1."""
    if options.is_plain:
        return density_of(problem), True
    from ttt_pp.engines.nuts.large.with_priors import density_with

    density = density_with(problem.record, options.priors)
    return density, density.varying.priors.proper


def _task(options: Options, rng: np.random.Generator, draws: int, power: float = 1.0) -> Task:
    seed = int(rng.integers(1, 2**63))
    return Task(seed, draws, options.tune or _TUNE, options.target_accept, power)


def _integrate(
    runner: Runner, options: Options, rng: np.random.Generator, affordable: int
) -> tuple[float, float]:
    """Use Gauss–Legendre nodes in the root of ``t``, since the mean changes fastest near 0."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    roots = (1 + nodes) / 2
    weights, rounds = weights * roots, []
    for _ in range(np.clip(affordable, 1, _MOST_INTEGRALS)):
        # Each node gets draws by its weight.
        tasks = [
            _task(
                options,
                rng,
                BATCHES * max(4, round(weight * _NODES * _NODE_DRAWS / BATCHES)),
                float(root**2),
            )
            for root, weight in zip(roots, weights, strict=True)
        ]
        rounds.append([chain.log_ratio for chain in runner.run(tasks, "The evidence")])
        ratios = [np.array(chains) for chains in zip(*rounds, strict=True)]
        noise = [
            each.var(ddof=1) / min(effective_size(each[..., None])[0], each.size) for each in ratios
        ]
        if (error := math.sqrt(weights**2 @ noise)) <= _WANTED_ERROR:
            break
    return float(weights @ [each.mean() for each in ratios]), error
