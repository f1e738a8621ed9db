"""The dense algebra of the front."""

import numpy as np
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


def signed_inverse_root(matrix: Floats) -> tuple[Floats, Floats, float]:
    """Return ``W`` and signs with ``matrix⁻¹ = Wᵀ diag(signs) W``, and ``log |det matrix|``."""
    scale = np.abs(matrix.diagonal()) ** -0.5
    sizes, axes = np.linalg.eigh(matrix * scale * scale[:, None])
    log_determinant = np.log(np.abs(sizes)).sum() - 2 * np.log(scale).sum()
    return axes.T * scale / np.sqrt(np.abs(sizes))[:, None], np.sign(sizes), float(log_determinant)


def subtract_product(target: Floats, left: Floats, right: Floats) -> None:
    """Subtract ``leftᵀ right``, which is symmetric, from the C-contiguous ``target``, in place."""
    if target.size:
        dgemm(-1.0, left.T, right.T, beta=1.0, c=target.T, trans_b=True, overwrite_c=True)
