"""Variances and the log determinant: what is exact, plus a remainder from random probes.

With ``C = I − B``, the inverse is ``B⁻¹ = I + C + C B⁻¹ C``, and ``C`` has nothing within a block.
So a variance is its block's, plus that of the block's mean given all the others [1]_. The slow
modes give most of the latter, exactly. The same solves give the log determinant [2]_.

References
----------
.. [1] Sidén, Lindgren, Bolin and Villani (2018). Efficient covariance approximations for large
   sparse precision matrices. Journal of Computational and Graphical Statistics 27(4).
.. [2] Ubaru, Chen and Saad (2017). Fast estimation of tr(f(A)) via stochastic Lanczos quadrature.
   SIAM Journal on Matrix Analysis and Applications 38(4).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.sparse import csr_array

from ttt_pp.gaussian.solver.root import Rows
from ttt_pp.gaussian.solver.white import White
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free
from ttt_pp.model.lanes import WIDTH, empty_rows

_SIGNS = 1.0 - 2.0 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
# A probe's residual energy is 1 for each slow mode that is still unsolved, and bounds the error of
# its log determinant in nats.
_RESIDUAL, _RESIDUAL_AN_ENTRY = 0.02, 1e-6


class Tally(NamedTuple):
    """Sums of estimates and of their squares, shape ``(2, quantities)``, and how many each has."""

    sums: Floats
    probes: int

    @classmethod
    def of(cls, *products: tuple[float, Floats, Floats]) -> Tally:
        """Return that of ``Σ sign · left · right``, with one estimate in each lane."""
        values = np.zeros(products[0][1].shape)
        for sign, left, right in products:
            _add_products(sign, left.ravel(), right.ravel(), values.ravel())
        return cls(
            np.array([values @ np.ones(WIDTH), np.einsum("vq,vq->v", values, values)]), WIDTH
        )

    def plus(self, other: Tally | None) -> Tally:
        """Return the two together."""
        return self if other is None else Tally(self.sums + other.sums, self.probes + other.probes)

    @property
    def mean(self) -> Floats:
        """The estimate of each quantity."""
        return self.sums[0] / self.probes

    @property
    def error(self) -> Floats:
        """Its standard error."""
        return np.sqrt((self.sums[1] / self.probes - self.mean**2).clip(0) / (self.probes - 1))

    def variances(self, white: White, rows: csr_array | None = None) -> Floats:
        """Complete `Probes.remainders`: the variances of the variables, or of sums in a block."""
        slow = white.slow_variances(rows, beyond_first=True)
        return white.root.variances(rows) + (slow + self.mean).clip(0)


class Probes:
    """Eight probes: random signs ``w``, ``u = S⁻ᵀ w`` and ``x = B⁻¹ S w``, where ``P = S Sᵀ``.

    The mean of ``x uᵀ`` is ``B⁻¹``. The signs depend only on the seed, the batch's number and each
    player's skills, so models of the same results share them, with or without effects.
    """

    def __init__(self, white: White, seed: int, number: int) -> None:
        self._white, self._work = white, white.workspace()
        self._signs = _signs(white, seed, number)
        self._slow = white.restrict(self._signs, self._work)
        self._grown = white.modes.times_root(self._slow)
        self._shrunk = white.modes.over_transpose(self._slow)
        target = self._lifted(self._grown - self._slow, self._signs)
        tolerance = min(_RESIDUAL, _RESIDUAL_AN_ENTRY * white.root.size)
        self._solution, self._steps, self._ratios = white.solve(target, absolute=tolerance)

    def _lifted(self, modes: Floats, base: Floats, share: float = 1.0) -> Floats:
        return self._white.lift(modes, base, self._white.vector(), (share, 0.0))

    def log_determinants(self) -> Floats:
        """Return each probe's estimate of ``log det(K H)``.

        It sums ``log λ − λ + 1`` over the eigenvalues of ``P⁻¹ B``, whose own sum is known.
        """
        white, found = self._white, np.zeros(WIDTH)
        for lane in range(WIDTH):
            steps, ratios = (
                a[self._steps[:, lane] != 0, lane] for a in (self._steps, self._ratios)
            )
            diagonal = 1 / steps + np.append(0, ratios[1:] / steps[:-1])
            nodes, axes = eigh_tridiagonal(diagonal, np.sqrt(ratios[1:]) / steps[:-1])
            found[lane] = white.root.size * axes[0] ** 2 @ (np.log(nodes) - nodes + 1)
        return found + white.modes.log_excess + white.root.log_narrowing

    def remainders(self, rows: csr_array | None = None) -> Tally:
        """Estimate what the blocks and the slow modes leave out of some variances.

        Both probes are first rid of the slow modes, whose noise would swamp the rest.
        """
        white, work, image = self._white, self._work, self._white.vector()

        def read(vector: Floats) -> Floats:
            return white.coloured(vector) if rows is None else rows @ white.coloured(vector)

        def given_others(vector: Floats) -> Floats:
            white.apply(vector, image, work, own=0.0)
            return read(image)

        white.apply(self._signs, image, work)
        halfway = white.modes.over_root(white.restrict(image, work))
        left = given_others(self._lifted(-white.modes.over_transpose(halfway), self._signs))
        slow = self._lifted(self._shrunk, self._signs, 0.0)
        right, whole = given_others(self._solution - slow), given_others(slow)
        known = read(self._lifted(self._shrunk - self._grown, self._signs, 0.0))
        return Tally.of((1.0, left, right), (1.0, whole, whole), (-1.0, known, known))

    def _partners(self) -> tuple[Floats, Floats]:
        return self._lifted(self._shrunk - self._slow, self._signs), self._solution

    def gaps(self, design: Rows, *, with_signs: bool) -> list[Floats]:
        """Return the gaps at ``u``, at ``x``, and if asked at the signs ``w``."""
        count, colour = len(design.start) - 1, self._white.root.colour
        vectors = (*self._partners(), self._signs)[: 2 + with_signs]
        return [design.times(colour(vector, self._work), empty_rows(count)) for vector in vectors]

    def prior_pulls(self) -> list[Floats]:
        """Return ``K⁻¹ R C u`` and ``K⁻¹ R C x``, up to one sign, which need no ``K⁻¹``."""
        white, image, pulls = self._white, self._white.vector(), []
        for vector in self._partners():
            white.apply(vector, image, self._work, own=0.0)
            source = white.between.times(self._work, empty_rows(len(white.variables)))
            pulls.append(source - white.split.within @ white.coloured(image))
        return pulls


def _signs(white: White, seed: int, number: int) -> Floats:
    variables, size = white.variables, white.root.chains.size
    players_first = np.argsort(~variables.is_player, kind="stable")
    streams = np.random.default_rng([seed, number]).spawn(size + 1)
    bits = np.empty(white.root.size, np.uint8)
    for entry, rng in enumerate(streams[:-1]):
        bits[players_first * size + entry] = rng.integers(256, size=len(variables), dtype=np.uint8)
    rest = bits[len(variables) * size :]
    rest[:] = streams[-1].integers(256, size=len(rest), dtype=np.uint8)
    return _SIGNS.take(bits, axis=0, out=white.vector(), mode="clip")


@allocation_free
def _add_products(sign: float, left: Floats, right: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] += sign * left[i] * right[i]
