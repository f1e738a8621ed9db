"""Check many scenarios at once.

On a first run, compiling is half of the work. EP and NUTS share almost no kernel, so each has
workers of its own, and little is compiled twice.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import pandas as pd

from ttt_pp.checks.crosscheck import DRAWS, compared
from ttt_pp.checks.estimates import Estimate, SkillPairs, estimate_of
from ttt_pp.checks.fitting import FAST_DRAWS, Fitter, checked_methods
from ttt_pp.checks.result import CrossCheck
from ttt_pp.checks.sense import check_sense
from ttt_pp.checks.suite import Scenario, exact_answer
from ttt_pp.engines.registry import REFERENCE
from ttt_pp.model.internal import inside
from ttt_pp.model.processes import process_pool
from ttt_pp.posterior import Posterior

Fits = dict[str, tuple[Posterior, Estimate]]
# With fewer, a process costs more to start than it saves.
_SCENARIOS_A_WORKER = 3


@contextmanager
def started(
    scenarios: Sequence[Scenario],
    workers: int,
    *,
    sense: bool,
    methods: Sequence[str],
    draws: int | None,
    random_seed: int,
) -> Iterator[tuple[list[Callable[[], CrossCheck]], Callable[[], pd.DataFrame] | None]]:
    """Start the work. Yield functions that wait for each `Scenario.check` and `check_sense`."""
    methods, count = checked_methods(methods), min(workers, len(scenarios) // _SCENARIOS_A_WORKER)
    options: dict[str, Any] = {"methods": methods, "random_seed": random_seed}
    with ExitStack() as stack:
        fast = slow = None
        if count > 1:
            sizes = max(1, count // 4), count - max(1, count // 4)
            fast, slow = (stack.enter_context(process_pool(size)) for size in sizes)
        nuts_draws = DRAWS if draws is None else draws
        checks: list[Callable[[], CrossCheck]] = [
            partial(
                _check,
                scenario,
                _later(fast, _fit, scenario, methods, FAST_DRAWS, **options),
                _later(slow, _fit, scenario, [REFERENCE], nuts_draws, **options),
                draws=draws,
                **options,
            )
            for scenario in scenarios
        ]
        yield checks, _later(fast, check_sense, random_seed) if sense else None


def _later(pool: Executor | None, work: Callable[..., Any], *given: Any, **named: Any) -> Any:
    job = partial(work, *given, **named)
    return job if pool is None else pool.submit(job).result


def _fit(
    scenario: Scenario, own: Sequence[str], draws: int, methods: Sequence[str], random_seed: int
) -> Fits:
    history = scenario.history()
    fitter, pairs = Fitter(history, methods, random_seed), SkillPairs.of(inside(history).record)
    fits = {name: fitter.fit(name, draws) for name in own}
    return {name: (fit, estimate_of(fit, pairs)) for name, fit in fits.items()}


def _check(
    scenario: Scenario, fast: Callable[[], Fits], slow: Callable[[], Fits], **options: Any
) -> CrossCheck:
    found = fast() | slow()
    nuts = found[REFERENCE][0]
    if options["draws"] is None and not nuts.convergence.converged:
        return scenario.check(**options)
    fits = {name: fit for name, (fit, _) in found.items()}
    estimates = {name: estimate for name, (_, estimate) in found.items()}
    estimates["exact"] = exact_answer(scenario, inside(nuts).record)
    return compared(fits, estimates, (), options["random_seed"])
