"""The cores and memory that this process may use, within any container's quota."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_GROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_ASSUMED_MEMORY = 16e9


def _quotas(controller: str, *names: str) -> Iterator[list[float]]:
    """Yield the numbers in these files, for this process's control group and each one above it.

    Version 2 of Linux's control groups has one hierarchy, whose ``controller`` is ``""``.
    """
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if controller in controllers.split(","):
            for level in (Path(group), *Path(group).parents):
                folder = _GROUPS / controller / level.relative_to("/")
                # A group with no quota has no such file, or the word "max" or -1 in it.
                with suppress(OSError, ValueError):
                    words = " ".join((folder / name).read_text() for name in names).split()
                    if float(words[0]) > 0:
                        yield [float(word) for word in words]


@cache
def usable_cores() -> int:
    """Return how many threads can run at once."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    quotas = [*_quotas("", "cpu.max"), *_quotas("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores, *(math.ceil(time / period) for time, period in quotas)])


@cache
def usable_memory() -> float:
    """Return the bytes of memory."""
    memory = _ASSUMED_MEMORY
    if hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    quotas = [*_quotas("", "memory.max"), *_quotas("memory", "memory.limit_in_bytes")]
    return min([memory, *(size for (size,) in quotas)])
