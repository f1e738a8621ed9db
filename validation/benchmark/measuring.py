"""Clocks, and a fresh process for each measurement so that peak memory is its own."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")


def timed(work: Callable[..., Result], *args: Any, **options: Any) -> tuple[float, Result]:
    """Return the wall-clock seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = work(*args, **options)
    return time.perf_counter() - start, result


def peak_megabytes() -> float:
    """Return the most memory that this process has held, interpreter and libraries included."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def in_new_process(work: Callable[..., Result], *args: Any) -> Result:
    """Return the result of a call that is made in a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *args).result()
