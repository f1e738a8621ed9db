"""Check many scenarios at once.

On a first run, compiling is half of the work. EP and NUTS share almost no kernel, so the
jobs lie in one row with EP's at one end and NUTS's at the other, and workers start at either end.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import pandas as pd

from ttt_pp.checks.crosscheck import DRAWS, compared, longer_nuts
from ttt_pp.checks.estimates import Estimate, SkillPairs, estimate_of
from ttt_pp.checks.fitting import Fitter, checked_methods
from ttt_pp.checks.result import CrossCheck
from ttt_pp.checks.sense import check_sense
from ttt_pp.checks.suite import Scenario, exact_answer
from ttt_pp.engines.registry import REFERENCE
from ttt_pp.model.internal import inside
from ttt_pp.model.processes import process_pool
from ttt_pp.posterior import Posterior

Job = Callable[[], Any]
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
    fast = [partial(_fast_fits, one, methods, random_seed) for one in scenarios]
    slow = [partial(_nuts_fit, one, methods, random_seed, draws) for one in scenarios]
    with _from_both_ends(
        [*fast, *[partial(check_sense, random_seed)] * sense, *slow[::-1]], count
    ) as row:
        checks: list[Callable[[], CrossCheck]] = [
            partial(_check, one, row[place], row[-1 - place], random_seed)
            for place, one in enumerate(scenarios)
        ]
        yield checks, row[len(scenarios)] if sense else None


@contextmanager
def _from_both_ends(jobs: Sequence[Job], workers: int) -> Iterator[Sequence[Job]]:
    """Yield for each job a function that returns its result. One worker is this process."""
    if workers < 2:
        yield jobs
        return
    results: list[Future[Any]] = [Future() for _ in jobs]
    row = deque(zip(jobs, results, strict=True))

    def work(pool: Executor, take: Callable[[], tuple[Job, Future[Any]]]) -> None:
        with suppress(IndexError):  # the row is empty
            while True:
                job, result = take()
                try:
                    result.set_result(pool.submit(job).result())
                except BaseException as error:
                    result.set_exception(error)

    with ExitStack() as stack:
        for number in range(workers):
            # Once compiled, NUTS is three quarters of the work.
            given = stack.enter_context(process_pool(1)), row.pop if number % 4 else row.popleft
            threading.Thread(target=work, args=given, daemon=True).start()
        stack.callback(row.clear)
        yield [result.result for result in results]


def _fast_fits(scenario: Scenario, methods: Sequence[str], seed: int) -> Fits:
    fitter = Fitter(scenario.history(), methods, seed)
    return {name: _estimated(fitter.fit(name)) for name in methods}


def _nuts_fit(scenario: Scenario, methods: Sequence[str], seed: int, draws: int | None) -> Fits:
    fitter = Fitter(scenario.history(), methods, seed)
    fit = fitter.fit(REFERENCE, DRAWS if draws is None else draws)
    is_final = draws is not None or fit.convergence.converged
    return {REFERENCE: _estimated(fit if is_final else longer_nuts(fitter, fit))}


def _estimated(fit: Posterior) -> tuple[Posterior, Estimate]:
    return fit, estimate_of(fit, SkillPairs.of(inside(fit).record))


def _check(scenario: Scenario, fast: Job, slow: Job, seed: int) -> CrossCheck:
    found: Fits = fast() | slow()
    fits = {name: fit for name, (fit, _) in found.items()}
    estimates = {name: estimate for name, (_, estimate) in found.items()}
    estimates["exact"] = exact_answer(scenario, inside(fits[REFERENCE]).record)
    return compared(fits, estimates, (), seed)
