"""Dense algebra whose bits do not depend on the number of cores."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from scipy.linalg.blas import dgemm
from scipy.linalg.lapack import dpotrf, dtrtri
from threadpoolctl import ThreadpoolController

from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import NonFiniteResult

_controller = cache(ThreadpoolController)
_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS to one thread, because its threads split sums and so change their rounding.

    The limit is the whole process's, so it is lifted when the last of its holders leaves.
    """
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


def inverse_root(covariance: Floats) -> Floats:
    """Return ``L⁻¹``, where ``L Lᵀ = covariance`` and ``L`` is lower triangular."""
    root, failed = dpotrf(covariance.T, lower=True)
    if failed:
        raise NonFiniteResult(
            "Joint EP lost a variance to rounding. Either some results contradict each other under "
            "a beta of 0, or a prior's sigma is over a million times the noise of a result. "
            "Raise beta or score_sigma, or narrow the prior."
        )
    return dtrtri(root, lower=True, overwrite_c=True)[0]


def subtract_gram(target: Floats, rows: Floats) -> None:
    """Subtract ``rowsᵀ rows`` from the C-contiguous ``target``, in place."""
    if target.size:
        dgemm(-1.0, rows.T, rows.T, beta=1.0, c=target.T, trans_b=True, overwrite_c=True)
