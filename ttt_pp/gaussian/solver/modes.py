"""``E``, the white matrix within the slow modes, and its root ``L`` with ``E = L Lᵀ``.

The hats lie in *tiers*, each of which meets only the next and the one before. Most histories have
one tier. A ladder has a long row of them, so that its cost is linear in its length.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.linalg import eigh
from scipy.sparse import csr_array

from ttt_pp.gaussian.solver.hats import MOST_KNOTS
from ttt_pp.model.arrays import Floats, Indices

_LEAST_EIGENVALUE = 1e-14


class Band(NamedTuple):
    """A square of hats, with ``(i, j)`` at ``i · stride + j``. Entries of distant tiers overlap."""

    flat: Floats
    stride: int
    size: int

    @classmethod
    def zeros(cls, tiers: Indices) -> Band:
        """Return one for tiers that begin at these hats, with room for kernels to run past them."""
        size = int(tiers[-1]) + MOST_KNOTS
        stride = min(size, 4 * (int(np.diff(tiers).max()) + MOST_KNOTS))
        return cls(np.zeros(size * (stride + 1)), stride, size)

    @property
    def square(self) -> Floats:
        """A view of it."""
        return as_strided(self.flat, (self.size, self.size), (8 * self.stride, 8))


class Modes:
    """An orthonormal basis ``V`` of the slow modes, in which ``L`` is diagonal within each tier.

    Parameters
    ----------
    coupling : Band
        ``B − I`` between the hats' modes.
    units : csr_array, shape (hats, modes)
        The combinations of each community's hats whose modes are orthonormal.
    tiers : ndarray
        Each one's run of hats.

    Attributes
    ----------
    pivots : ndarray, shape (modes,)
        The squares of ``L``'s diagonal. With one tier they are ``E``'s eigenvalues.
    """

    def __init__(self, coupling: Band, units: csr_array, tiers: Indices) -> None:
        self._tiers, self._hats = tiers, [slice(*ends) for ends in pairwise(tiers)]
        self._bases: list[Floats] = []
        self._lows: list[Floats] = []  # ``L`` between each tier and the one before
        square, pivots = coupling.square, [np.zeros(0)]
        before, earlier = slice(0, 0), np.zeros((0, 0))
        for hats in self._hats:
            own = units[hats]
            own = own[:, np.unique(own.indices)]
            low = own.T @ square[hats, before] @ earlier / np.sqrt(pivots[-1])
            rest = own.T @ (own.T @ square[hats, hats]).T - low @ low.T
            shifts, axes = eigh(rest, driver="evd") if len(rest) else (np.zeros(0), rest)
            before, earlier = hats, own @ axes
            pivots.append(np.maximum(1 + shifts, _LEAST_EIGENVALUE))
            self._bases.append(earlier)
            self._lows.append(axes.T @ low)
        self.pivots = np.concatenate(pivots)
        self._root = np.sqrt(self.pivots)[:, None]
        self._modes = [slice(*ends) for ends in pairwise(np.cumsum(list(map(len, pivots))))]
        self._links = list(zip(self._modes, self._modes[1:], self._lows[1:], strict=False))

    def from_hats(self, sums: Floats) -> Floats:
        """Return the modes' inner products with some vectors, given the hats'."""
        pairs = zip(self._bases, self._hats, strict=True)
        return np.concatenate([basis.T @ sums[hats] for basis, hats in pairs])

    def to_hats(self, modes: Floats) -> Floats:
        """Return the hats' heights in some sums of modes."""
        pairs = zip(self._bases, self._modes, strict=True)
        return np.concatenate([basis @ modes[own] for basis, own in pairs])

    def times_root(self, modes: Floats) -> Floats:
        """Return ``L @ modes``."""
        out = self._root * modes
        for before, own, low in self._links:
            out[own] += low @ modes[before]
        return out

    def over_root(self, modes: Floats) -> Floats:
        """Return ``L⁻¹ @ modes``."""
        out = modes / self._root
        for before, own, low in self._links:
            out[own] -= low @ out[before] / self._root[own]
        return out

    def over_transpose(self, modes: Floats) -> Floats:
        """Return ``L⁻ᵀ @ modes``."""
        out = modes / self._root
        for own, after, low in reversed(self._links):
            out[own] -= low.T @ out[after] / self._root[own]
        return out

    @property
    def log_excess(self) -> float:
        """The sum of ``log λ − λ + 1`` over ``E``'s eigenvalues."""
        between = sum(float((low**2).sum()) for low in self._lows)
        return float((np.log(self.pivots) - self.pivots + 1).sum()) - between

    def in_hats(self, *, own: float, itself: float) -> Band:
        """Return ``E⁻¹ + own · I + itself · E`` as a form in the hats, within adjacent tiers."""
        band, inverse = Band.zeros(self._tiers), np.zeros((0, 0))
        square, after = band.square, slice(0, 0)
        low: Floats = np.zeros((0, self._bases[-1].shape[1]))
        later: Floats = np.zeros((0, 0))
        for tier in reversed(range(len(self._hats))):
            hats, basis, root = (
                self._hats[tier],
                self._bases[tier],
                self._root[self._modes[tier], 0],
            )
            between = -inverse @ (low / root)
            inverse = np.diag(root**-2) - (low / root).T @ between
            square[after, hats] = later @ (between + itself * low * root) @ basis.T
            square[hats, after] = square[after, hats].T
            low, after, later = self._lows[tier], hats, basis
            middle = inverse + np.diag(own + itself * root**2) + itself * low @ low.T
            square[hats, hats] = basis @ middle @ basis.T
        return band

    def scaled(self, scales: Floats) -> Floats:
        """With one tier, return ``diag(scales)`` as a form in the hats."""
        (basis,) = self._bases
        return (basis * scales) @ basis.T
