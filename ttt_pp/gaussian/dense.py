"""The dense algebra of the front."""

from scipy.linalg.blas import dgemm
from scipy.linalg.lapack import dpotrf, dtrtri

from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import NonFiniteResult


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
