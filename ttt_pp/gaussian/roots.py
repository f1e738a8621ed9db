"""Square roots of covariances."""

import numpy as np

from ttt_pp.model.arrays import Floats


def square_root(covariance: Floats) -> Floats:
    """Return ``R`` with ``R Rᵀ = covariance``, its largest axis last. It may be singular."""
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(variances.clip(0))[..., None, :]
