"""Square roots of covariances."""

import numpy as np

from ttt_pp.model.arrays import Floats


def square_root(covariance: Floats) -> Floats:
    """Return ``R`` with ``R Rᵀ = covariance``, its largest axis last. It may be singular."""
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(variances.clip(0))[..., None, :]


def triangular_root(covariance: Floats) -> Floats:
    """Return Cholesky factors of small covariances, shape ``(n, k, k)``, which may be singular.

    Unlike `square_root`, they change smoothly with the covariances.
    """
    root, rest = np.zeros(covariance.shape), covariance
    for k in range(covariance.shape[1]):
        pivot = rest[:, k, k]
        root[:, k:, k] = rest[:, k:, k] / np.sqrt(
            np.where(pivot > 1e-13 * covariance[:, k, k], pivot, np.inf)[:, None]
        )
        if k + 1 < covariance.shape[1]:
            rest = rest - root[:, :, k, None] * root[:, None, :, k]
    return root
