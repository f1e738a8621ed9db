"""Anderson mixing of the cavities, with damping for where parallel updates overshoot."""

import numpy as np

from ttt_pp.ep.joint.sites import Cavities
from ttt_pp.model.arrays import Floats

_DEPTH = 8
_LEAST_DAMPING = 1 / 64
_RIDGE = 1e-10
# An extrapolation may go this far beyond a plain step, in cavity sigmas or in log variance.
_REACH = 1.0


class Mixer:
    """Seeks cavities that reproduce themselves through the sites which they imply.

    Mixing cavities, as means and log variances, can never give an invalid site.
    """

    def __init__(self) -> None:
        self._points: list[Floats] = []
        self._residuals: list[Floats] = []
        self._damping = 1.0
        self._last_norm = np.inf

    def next(self, tried: Cavities, found: Cavities) -> Cavities:
        """Return the cavities to try next, given those that the last try led to."""
        point = np.concatenate([tried.mean, np.log(tried.variance)])
        residual = np.concatenate([found.mean, np.log(found.variance)]) - point
        spread = np.sqrt(np.maximum(tried.variance, found.variance))
        weight = np.concatenate([1 / spread, np.full(len(spread), 0.5)])
        self._adapt(float(np.linalg.norm(weight * residual)))
        self._points = [*self._points[-_DEPTH:], point]
        self._residuals = [*self._residuals[-_DEPTH:], residual]
        point = point + self._damping * residual + self._extrapolation(weight)
        return Cavities(point[: len(spread)], np.exp(point[len(spread) :]))

    def _adapt(self, norm: float) -> None:
        if norm > 1.5 * self._last_norm:
            self._damping = max(self._damping / 2, _LEAST_DAMPING)
            del self._points[:-1], self._residuals[:-1]
        elif norm < self._last_norm:
            self._damping = min(self._damping * 1.25, 1.0)
        self._last_norm = norm

    def _extrapolation(self, weight: Floats) -> Floats | float:
        if len(self._points) < 2:
            return 0.0
        changes = np.diff(self._residuals, axis=0)
        weighted = changes * weight
        gram = weighted @ weighted.T
        gram.reshape(-1)[:: len(gram) + 1] = gram.diagonal() * (1 + _RIDGE) + 1e-300
        shares = np.linalg.solve(gram, weighted @ (weight * self._residuals[-1]))
        jump = -shares @ (np.diff(self._points, axis=0) + self._damping * changes)
        return jump / max(1.0, float(np.abs(weight * jump).max()) / _REACH)
