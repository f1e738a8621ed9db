"""``R``, the root of the blocks' covariance ``M⁻¹``: each competitor given all the others.

A block's own effects are drawn first, and then its chain given them. So a white vector holds a
shock for each entry of each variable's state, and after those the shocks of the own effects.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.gaussian.chains import MarkovChains
from ttt_pp.gaussian.roots import triangular_root
from ttt_pp.gaussian.solver.variables import Variables
from ttt_pp.model.arrays import Floats, Indices, owners_of
from ttt_pp.model.compiled import allocation_free, inlined, scratch, signed
from ttt_pp.model.lanes import WIDTH, filled, load, prefetch, store

AHEAD = 24
"""How many entries before its use a row is prefetched."""


class Rows(NamedTuple):
    """A sparse matrix as the kernels read it."""

    start: Indices
    column: Indices
    value: Floats

    @classmethod
    def of(cls, matrix: Any) -> Rows:
        """Return the arrays of a SciPy matrix."""
        matrix = csr_array(matrix)
        start, column = (np.asarray(part, np.int32) for part in (matrix.indptr, matrix.indices))
        return cls(start, column, matrix.data)

    @classmethod
    def identity(cls, count: int) -> Rows:
        """Return the identity."""
        numbers = np.arange(count + 1, dtype=np.int32)
        return cls(numbers, numbers[:-1], np.ones(count))

    def times(self, source: Floats, out: Floats) -> Floats:
        """Write this matrix times ``source`` into ``out``, and return that."""
        _multiply(self, source, out)
        return out


class RootArrays(NamedTuple):
    """A `Root` as kernels read it: the chains, and each variable's loads on its own effects."""

    move: Floats
    root: Floats
    first_shock: Indices
    loads: Floats


class Root:
    """The blocks under a prior, given ``D``.

    Attributes
    ----------
    chains : MarkovChains
        The variables given their blocks' own effects.
    size : int
        The length of a white vector.
    log_narrowing : float
        ``log det(K M)``.
    """

    def __init__(self, variables: Variables, prior: MarkovChains, within: csr_array) -> None:
        slot, noise = variables.slot, prior.noise
        own, slots = np.flatnonzero(slot >= 0), int(slot.max(initial=-1)) + 1
        if slots:
            noise = noise * (slot < 0)[:, None, None]
        self.chains = MarkovChains(prior.move, noise).conditioned(within.diagonal())
        self.log_narrowing, self.size = self.chains.log_narrowing, noise.shape[0] * noise.shape[1]
        self._first_shock = np.full(len(slot), self.size, np.int32)
        self._loads = np.zeros((len(slot), slots))
        if slots:
            self._add_effects(variables, within, own, np.sqrt(prior.noise[own, 0, 0]))

    def _add_effects(
        self, variables: Variables, within: csr_array, own: Indices, sigma: Floats
    ) -> None:
        """Integrate each chain out, which leaves a small precision on its own effects."""
        owners, slots = np.unique(variables.block[own]), self._loads.shape[1]
        number = owners.searchsorted(variables.block).clip(max=len(owners) - 1)
        has_effects = owners[number] == variables.block
        # How each variable moves with each effect, in units of the effect's prior sigma.
        follows = np.zeros(self._loads.shape)
        follows[own, variables.slot[own]] = sigma
        pulls = within @ follows
        follows -= self.chains.multiply(pulls)
        precision = np.tile(np.eye(slots), (len(owners), 1, 1))
        for i, j in np.ndindex(slots, slots):
            precision[:, i, j] += np.bincount(number, pulls[:, i] * follows[:, j], len(owners))
        root = triangular_root(precision)
        self.log_narrowing += 2 * float(np.log(np.diagonal(root, axis1=1, axis2=2)).sum())
        inverse = np.linalg.inv(root)
        for i in range(slots):
            self._loads[:, i] = has_effects * np.einsum("vj,vj->v", follows, inverse[number, i])
        self._first_shock += (number * slots).astype(np.int32)
        self.size += len(owners) * slots

    @cached_property
    def arrays(self) -> RootArrays:
        """What kernels read."""
        root = triangular_root(self.chains.noise)
        return RootArrays(self.chains.move, root, self._first_shock, self._loads)

    def colour(self, white: Floats, out: Floats) -> Floats:
        """Write ``R @ white`` into the first rows of ``out``, and return that."""
        _colour(self.arrays, white, out)
        return out

    def whiten(
        self, matrix: Rows, source: Floats, base: Floats, out: Floats, kept: Any = (1.0, 0.0)
    ) -> Floats:
        """Set ``out`` to ``kept[0] · base + kept[1] · out + Rᵀ matrix source``.

        Each share is one number, or one for each lane. It returns the lanes' ``base · out``.
        """
        shares, dots = np.empty((2, WIDTH)), np.empty(WIDTH)
        shares[0], shares[1] = kept
        _whiten(self.arrays, matrix, source, base, out, shares, bool(shares[1].any()), dots)
        return dots

    def variances(self, rows: csr_array | None = None, *, one_each: bool = False) -> Floats:
        """Return the variances under ``M⁻¹`` of the variables, or of sums of them.

        ``one_each`` promises that no sum has two variables of one chain, which is quicker.
        """
        if rows is None:
            return self.chains.marginal_variances() + np.einsum("vk,vk->v", *[self._loads] * 2)
        if one_each:
            total = rows.power(2) @ self.chains.marginal_variances()
        else:
            total = self.chains.variances(rows)
        row, variable = owners_of(rows.indptr), rows.indices
        for loads in self._loads.T:
            entries = rows.data * loads[variable], (row, self._first_shock[variable])
            total += csr_array(entries, (len(total), self.size)).power(2).sum(axis=1)
        return total


@inlined
def _product(matrix: Rows, row: int, source: Floats, ahead: int) -> Any:
    total, last = filled(0.0), len(matrix.column) - 1
    for entry in range(signed(matrix.start[row]), signed(matrix.start[row + 1])):
        prefetch(source, matrix.column[min(max(entry + ahead, 0), last)])
        total = total + matrix.value[entry] * load(source, matrix.column[entry])
    return total


@allocation_free
def _multiply(matrix: Rows, source: Floats, out: Floats) -> None:
    for row in range(len(matrix.start) - 1):
        store(out, row, _product(matrix, row, source, AHEAD))


@allocation_free
def _colour(arrays: RootArrays, white: Floats, out: Floats) -> None:
    move, root, first_shock, loads = arrays
    size, states, state = move.shape[1], scratch(), filled(0.0)
    for i in range(2 * size):
        store(states, i, state)
    for v in range(len(move)):
        if size == 1:
            state = root[v, 0, 0] * load(white, v) + move[v, 0, 0] * state
        else:
            now, before = size * (v % 2), size * (1 - v % 2)
            for i in range(size - 1, -1, -1):
                state = filled(0.0)
                for j in range(size):
                    state = state + root[v, i, j] * load(white, v * size + j)
                    state = state + move[v, i, j] * load(states, before + j)
                store(states, now + i, state)
        value = state
        for k in range(loads.shape[1]):
            value = value + loads[v, k] * load(white, first_shock[v] + k)
        store(out, v, value)


@inlined
def _finish(row: int, value: Any, base: Floats, out: Floats, shares: Floats, adds: bool) -> Any:
    own = load(base, row)
    value = value + load(shares, 0) * own
    if adds:
        value = value + load(shares, 1) * load(out, row)
    store(out, row, value)
    return own * value


@allocation_free
def _whiten(
    arrays: RootArrays,
    matrix: Rows,
    source: Floats,
    base: Floats,
    out: Floats,
    shares: Floats,
    adds: bool,
    dots: Floats,
) -> None:
    move, root, first_shock, loads = arrays
    count, size, states = len(move), move.shape[1], scratch()
    zero = later = total = filled(0.0)
    for i in range(2 * size):
        store(states, i, zero)
    for row in range(count * size, len(out)):
        _finish(row, zero, base, out, shares, adds)
    for v in range(count - 1, -1, -1):
        pull = _product(matrix, v, source, -AHEAD)
        for k in range(loads.shape[1]):
            store(out, first_shock[v] + k, load(out, first_shock[v] + k) + loads[v, k] * pull)
        if size == 1:
            pull = pull + later
            later = move[v, 0, 0] * pull
            total = total + _finish(v, root[v, 0, 0] * pull, base, out, shares, adds)
            continue
        now, before = size * (v % 2), size * (1 - v % 2)
        store(states, now, load(states, now) + pull)
        for j in range(size):
            value = later = zero
            for i in range(size):
                value = value + root[v, i, j] * load(states, now + i)
                later = later + move[v, i, j] * load(states, now + i)
            store(states, before + j, later)
            total = total + _finish(v * size + j, value, base, out, shares, adds)
    for row in range(count * size, len(out)):
        total = total + load(base, row) * load(out, row)
    store(dots, 0, total)
