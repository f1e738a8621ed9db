"""Clocks, and a fresh process for each measurement so that peak memory is its own."""

import multiprocessing
import os
import platform
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path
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


def machine(*packages: str) -> str:
    """Return a sentence on the processor, and on the versions of Python and these packages."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    versions = [f"Python {platform.python_version()}", *(f"{p} {version(p)}" for p in packages)]
    processor = names[0] if names else platform.machine()
    return f"Measured on {os.cpu_count()} cores of an {processor}, with {', '.join(versions)}."
