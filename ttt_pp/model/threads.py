"""Holding BLAS to one thread, whose others would split sums and so change their rounding."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_holders = 0
_lowered: dict[Any, int] = {}


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which is found once loaded.

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS to one thread.

    The setting is the whole process's, so the last holder to leave undoes it. It undoes only what
    was done here: a limit that other code set before, or has set since, is that code's to lift.
    """
    global _holders
    with _lock:
        _holders += 1
        for library in _libraries():
            if (threads := library.num_threads) != 1:
                _lowered.setdefault(library, threads)
                library.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            while _lowered and not _holders:
                library, threads = _lowered.popitem()
                if library.num_threads == 1:
                    library.set_num_threads(threads)
