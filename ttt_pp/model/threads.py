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
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which is found once loaded.

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS to one thread.

    The setting is the whole process's, so the last holder to leave undoes it. It undoes only what
    was done here: a limit that other code set before, or has set since, is that code's to lift.
    """
    # From version 3.8 on, threadpoolctl obeys only the thread that last set a limit, until that
    # thread leaves a block such as this one, which limits nothing.
    with _blas().select(user_api=[]).limit():
        _change_holders(+1)
        try:
            yield
        finally:
            _change_holders(-1)


def _change_holders(change: int) -> None:
    global _holders
    with _lock:
        _holders += change
        for library in _blas().lib_controllers:
            threads = library.num_threads
            if change > 0 and threads != 1:
                _lowered.setdefault(library, threads)
                library.set_num_threads(1)
            elif not _holders and (before := _lowered.pop(library, None)) and threads == 1:
                library.set_num_threads(before)
                if library.num_threads != before and hasattr(library, "clear_controlling_thread"):
                    library.clear_controlling_thread(force=True)
                    library.set_num_threads(before)
