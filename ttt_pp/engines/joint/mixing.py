"""How far to move the sites toward their matched values.

Updating all sites at once overshoots where many results say the same thing, as in a lopsided
pair. So the moves are damped whenever they turn back, and once the posterior has nearly settled
they are extrapolated by Anderson mixing.
"""

import numpy as np

from ttt_pp.gaussian.sites import Cavities, Sites
from ttt_pp.model.arrays import Floats

_DEPTH = 6
_RIDGE = 1e-10
_LEAST_DAMPING, _LEAST_CEILING = 1e-3, 0.1
# Settled: no gap's mean has moved by this many sigmas, nor its log sigma by as much.
_SETTLED = 0.3


class DampedMixer:
    """Keeps the last few sites and residuals, as natural parameters of shape ``(2, sites)``."""

    def __init__(self) -> None:
        self._points: list[Floats] = []
        self._residuals: list[Floats] = []
        self._damping = self._ceiling = 1.0
        self._mean: Floats = np.zeros(0)
        self._sigma: Floats = np.zeros(0)

    def next(self, sites: Sites, cavities: Cavities, matched: Sites) -> Sites:
        """Return the sites to try, given the last ones, their cavities and their matched values."""
        settled = self._follow(*sites.posterior(cavities))
        point, target = sites.natural, matched.natural
        residual = target - point
        if self._residuals:
            self._adapt(self._scaled(self._residuals[-1]), self._scaled(residual), settled)
        kept = slice(-_DEPTH, None) if settled else slice(0)
        self._points = [*self._points[kept], point]
        self._residuals = [*self._residuals[kept], residual]
        mixed = (1 - self._damping) * point + self._damping * target
        if len(self._points) > 1:
            jump = self._extrapolation()
            # No site's precision changes by over half, so it keeps its sign.
            size = np.abs(mixed[0])
            mixed += jump * (size / np.maximum(size, 2 * np.abs(jump[0])))
        return Sites.from_natural(*mixed)

    def _follow(self, mean: Floats, sigma: Floats) -> bool:
        """Note the gaps' posterior, and return whether it has nearly settled."""
        settled = len(self._mean) > 0 and bool(
            (np.abs(mean - self._mean) < _SETTLED * np.maximum(sigma, self._sigma)).all()
            and (np.abs(np.log(sigma / self._sigma)) < _SETTLED).all()
        )
        self._mean, self._sigma = mean, sigma
        return settled

    def _scaled(self, change: Floats) -> Floats:
        """Return what a change of each site alone does to its gap, in the Fisher metric."""
        precision, precision_mean = change[..., 0, :], change[..., 1, :]
        on_mean = (precision_mean - precision * self._mean) * self._sigma
        return np.concatenate([precision * self._sigma**2 / np.sqrt(2), on_mean], axis=-1)

    def _adapt(self, before: Floats, now: Floats, settled: bool) -> None:
        was, size, along = before @ before, now @ now, before @ now
        if along < -was / 2 or size > 4 * was:
            self._damping = max(self._damping / 2, _LEAST_DAMPING)
            # A falling ceiling ends any cycle of speeding up and overshooting.
            self._ceiling = max(0.95 * self._ceiling, _LEAST_CEILING)
        elif along > 0 or size < was:
            self._damping = min(1.3 * self._damping, 1.0 if settled else self._ceiling)

    def _extrapolation(self) -> Floats:
        changes = np.diff(self._residuals, axis=0)
        scaled = self._scaled(changes)
        gram = scaled @ scaled.T
        np.fill_diagonal(gram, gram.diagonal() * (1 + _RIDGE) + 1e-300)
        shares = np.linalg.solve(gram, scaled @ self._scaled(self._residuals[-1]))
        moves = np.diff(self._points, axis=0) + self._damping * changes
        return -np.einsum("k,kij->ij", shares, moves)
