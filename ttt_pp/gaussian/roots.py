"""Square roots of covariances."""

import math

import numpy as np

from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free


def square_root(covariance: Floats) -> Floats:
    """Return ``R`` with ``R Rᵀ = covariance``, its largest axis last. It may be singular."""
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(variances.clip(0))[..., None, :]


def triangular_root(covariance: Floats) -> Floats:
    """Return Cholesky factors of small covariances, shape ``(n, k, k)``, which may be singular.

    Unlike `square_root`, they change smoothly with the covariances.
    """
    root, diagonal = np.array(covariance, float, order="C"), np.arange(covariance.shape[1])
    root[:, diagonal, diagonal] = root[:, diagonal, diagonal].clip(0)  # against rounding
    factor_in_place(root)
    return root


@allocation_free
def factor_in_place(matrices: Floats) -> None:
    """Replace covariances by their `triangular_root`. A negative variance gives NaN."""
    size = matrices.shape[1]
    for v in range(len(matrices)):
        for j in range(size):
            least = 1e-13 * matrices[v, j, j] if matrices[v, j, j] >= 0 else -math.inf
            for i in range(j, size):
                for k in range(j):
                    matrices[v, i, j] -= matrices[v, i, k] * matrices[v, j, k]
            pivot = matrices[v, j, j]
            scale = 1 / math.sqrt(pivot) if pivot > least else 0.0
            for i in range(size):
                matrices[v, i, j] *= scale * (i >= j)
