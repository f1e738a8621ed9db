"""What cutting a large history into many parts costs here, and what more cores would gain."""

from pathlib import Path
from time import perf_counter
from typing import Any
from unittest import mock

import numpy as np

from ttt_pp.engines.factorized import passes
from ttt_pp.model.internal import inside
from validation.benchmark.measuring import timed
from validation.benchmark.workloads import ATP, simulated


def one_thread_over_two(data: Path) -> float:
    """Return the median ratio of 21 pairs of fits of all of ATP."""
    frame = ATP.frame(data)

    def seconds(threads: int) -> float:
        return timed(ATP.history(frame).converge, threads=threads)[0]

    seconds(2)
    return float(np.median([seconds(1) / seconds(2) for _ in range(21)]))


def rows(events: int) -> dict[str, float]:
    """Fit so many simulated duels in two parts and in many, and on one thread and on many."""
    workload, each, shared = simulated(events), passes.Passes.each, []
    frame = workload.frame(Path())
    workload.history(frame[:20_000]).converge()

    def timed_each(*arguments: Any) -> Any:
        start, found = perf_counter(), each(*arguments)
        shared.append(perf_counter() - start)
        return found

    with mock.patch.object(passes.Passes, "each", timed_each):
        alone, fit = timed(workload.history(frame).converge, threads=1)
    one, serial = inside(fit).solution, 1 - sum(shared) / alone
    many = inside(workload.history(frame).converge(threads=16)).solution
    seconds = timed(workload.history(frame).converge, threads=2)[0]
    with mock.patch.object(passes, "MOST_PARTS", 2):
        in_two, fit = timed(workload.history(frame).converge, threads=2)
    names = "mean", "variance", "loo", "log_evidence"
    return {
        "Iterations": one.convergence.iterations,
        "Iterations if it were cut in two only": fit.convergence.iterations,
        "The time on two threads ÷ that if it were cut in two only": seconds / in_two,
        "One thread ÷ two": alone / seconds,
        "Values that differ in any bit between 1 thread and 16": sum(
            int(np.sum(getattr(one, name) != getattr(many, name))) for name in names
        ),
        "The share of one thread's time that no other can take": serial,
    } | {
        f"One thread ÷ {cores}, **projected** from that share": 1 / (serial + (1 - serial) / cores)
        for cores in (8, 16)
    }
