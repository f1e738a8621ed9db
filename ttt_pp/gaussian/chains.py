"""Independent Gauss–Markov chains: the prior over skills, or that prior given sites on skills.

Nothing here inverts a covariance, so zero and singular ones need no special case.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ttt_pp.gaussian.roots import square_root
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free, compiled, inlined
from ttt_pp.model.problem import Problem

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class MarkovChains:
    """``state = move @ previous state + N(0, noise)``, whose first entry is a skill less its mean.

    Attributes
    ----------
    move, noise : ndarray, shape (skills, state, state)
        ``move`` is zero at a chain's first skill, which is all that parts one chain from the next.
    log_narrowing : float
        After `conditioned`, ``log det(I + covariance before @ the sites' precision)``.
    """

    move: Floats
    noise: Floats
    log_narrowing: float = 0.0

    @classmethod
    def of(cls, problem: Problem, skills: Any = slice(None)) -> MarkovChains:
        """Return the prior of ``skills``, which must be whole chains."""
        _, move, noise = problem.prior
        if move is None:
            competitor = problem.skills.competitor[skills]
            move = np.zeros((len(competitor), 1, 1))
            move[1:, 0, 0] = competitor[1:] == competitor[:-1]
            return cls(move, noise[skills])
        return cls(move[skills], noise[skills])

    @property
    def size(self) -> int:
        """The entries of a state."""
        return self.move.shape[1]

    def multiply(self, vectors: Floats) -> Floats:
        """Return the skills' covariance times ``vectors``, both of shape ``(skills, q)``."""
        if self.size == 1:
            product = np.array(vectors, order="C")
            _multiply_scalars(self.move.ravel(), self.noise.ravel(), product)
            return product
        pulls = np.zeros((len(vectors), self.size, vectors.shape[1]))
        pulls[:, 0] = vectors
        pull_back(self.move, pulls)
        return self._states(self.noise @ pulls)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Return draws of the skills less their means, shape ``(skills, count)``."""
        return self.realise(rng.standard_normal((len(self.move), self.size, count)))

    def realise(self, shocks: Floats) -> Floats:
        """Return the skills less their means, for standard shocks ``(skills, state, count)``."""
        return self._states(self._roots * shocks if self.size == 1 else self._roots @ shocks)

    @cached_property
    def _roots(self) -> Floats:
        return np.sqrt(self.noise) if self.size == 1 else square_root(self.noise)

    def _states(self, shocks: Floats) -> Floats:
        carry_forward(self.move, shocks)
        return shocks[:, 0]

    def conditioned(self, precision: Floats) -> MarkovChains:
        """Return the chains given a site of this precision on each skill, which are Markov too."""
        move, noise, growth = self.move.copy(), self.noise.copy(), np.array(precision)
        if self.size == 1:
            condition_scalars(move.ravel(), noise.ravel(), growth)
        else:
            condition_states(move, noise, growth)
        return MarkovChains(move, noise, float(np.log(np.abs(growth)).sum()))

    def thinned(self, skills: Any) -> MarkovChains:
        """Return the marginal chains of the given skills, which must be sorted and distinct."""
        shape = (len(skills), self.size, self.size)
        chains = MarkovChains(np.zeros(shape), np.zeros(shape))
        _thin(self.move, self.noise, np.array(skills, np.intp), chains.move, chains.noise)
        return chains

    def marginal_variances(self) -> Floats:
        """Return the variance of each skill."""
        marginals = np.zeros(self.noise.shape)
        _marginals(self.move, self.noise, marginals)
        return marginals[:, 0, 0]

    def variances(self, contrasts: csr_array) -> Floats:
        """Return the variance of each row of ``contrasts``, whose indices must be sorted."""
        starts, skills = contrasts.indptr.astype(np.intp), contrasts.indices.astype(np.intp)
        marginals, out = np.zeros(self.noise.shape), np.zeros(len(starts) - 1)
        _marginals(self.move, self.noise, marginals)
        _contrast_variances(self.move, marginals, starts, skills, contrasts.data.copy(), out)
        return out


@allocation_free
def push(move: Floats, skill: int, vectors: Floats, stop: int) -> None:
    """Replace the first ``stop`` rows ``v`` by ``move[skill] @ v``. The last row is scratch."""
    size, last = move.shape[1], len(vectors) - 1
    for row in range(stop):
        for i in range(size):
            vectors[last, i] = vectors[row, i]
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += move[skill, i, j] * vectors[last, j]
            vectors[row, i] = total


@allocation_free
def advance(move: Floats, noise: Floats, skill: int, work: Floats, stop: int) -> None:
    """Step the covariance in the first rows of ``work`` to ``skill``, and `push` the others."""
    size = move.shape[1]
    push(move, skill, work, stop)
    for i in range(size):
        for j in range(i):
            work[i, j], work[j, i] = work[j, i], work[i, j]
    push(move, skill, work, size)
    for i in range(size):
        for j in range(size):
            work[i, j] += noise[skill, i, j]


@allocation_free
def restart(work: Floats) -> None:
    """Put a zero covariance in the first rows of ``work``, and the identity in the next."""
    size = work.shape[1]
    for i in range(2 * size):
        for j in range(size):
            work[i, j] = 1.0 if i == size + j else 0.0


@allocation_free
def _multiply_scalars(move: Floats, noise: Floats, values: Floats) -> None:
    count, width = values.shape
    for skill in range(count - 1, 0, -1):
        for q in range(width):
            values[skill - 1, q] += move[skill] * values[skill, q]
    for skill in range(count):
        previous = max(skill - 1, 0)
        for q in range(width):
            values[skill, q] = noise[skill] * values[skill, q] + move[skill] * values[previous, q]


@allocation_free
def pull_back(move: Floats, pulls: Floats) -> None:
    """Apply the transpose of `carry_forward`, in place."""
    count, size, width = pulls.shape
    for skill in range(count - 1, 0, -1):
        for i in range(size):
            for j in range(size):
                for q in range(width):
                    pulls[skill - 1, j, q] += move[skill, i, j] * pulls[skill, i, q]


@allocation_free
def carry_forward(move: Floats, states: Floats) -> None:
    """Turn shocks ``(skills, state, q)`` into the states ``move @ previous + shock``, in place."""
    count, size, width = states.shape
    for skill in range(1, count):
        for i in range(size):
            for j in range(size):
                for q in range(width):
                    states[skill, i, q] += move[skill, i, j] * states[skill - 1, j, q]


@allocation_free
def condition_scalars(move: Floats, noise: Floats, precision: Floats) -> None:
    """`condition_states` for states of one entry."""
    later = 0.0
    for skill in range(len(move) - 1, -1, -1):
        total = later + precision[skill]
        precision[skill] = 1 + noise[skill] * total
        kept = 1 / precision[skill]
        later = move[skill] * move[skill] * total * kept
        move[skill] *= kept
        noise[skill] *= kept


@inlined
def eliminate(system: Floats, size: int, width: int) -> float:
    """Solve ``system[:, :size] @ x = system[:, size:width]`` in place, with partial pivoting.

    It returns the determinant, but for its sign.
    """
    determinant = 1.0
    for k in range(size):
        pivot = k
        for i in range(k + 1, size):
            if abs(system[i, k]) > abs(system[pivot, k]):
                pivot = i
        determinant *= system[pivot, k]
        scale = 1 / system[pivot, k]
        for j in range(k, width):
            value = system[pivot, j] * scale
            system[pivot, j] = system[k, j]
            system[k, j] = value
        for i in range(size):
            if i != k:
                factor = system[i, k]
                for j in range(k, width):
                    system[i, j] -= factor * system[k, j]
    return determinant


@compiled
def condition_states(move: Floats, noise: Floats, precision: Floats) -> None:
    """With ``Λ`` the precision of this and later sites, apply ``(I + noise Λ)⁻¹`` to both.

    Each precision is replaced by the determinant of ``I + noise Λ``.
    """
    size = move.shape[1]
    later, system = np.zeros((size, size)), np.zeros((size, 3 * size))
    pulled = np.zeros((size, size))
    for skill in range(len(move) - 1, -1, -1):
        later[0, 0] += precision[skill]
        for i in range(size):
            for j in range(size):
                system[i, j], pulled[i, j] = 1.0 if i == j else 0.0, 0.0
                system[i, size + j] = move[skill, i, j]
                system[i, 2 * size + j] = noise[skill, i, j]
                for k in range(size):
                    system[i, j] += noise[skill, i, k] * later[k, j]
                    pulled[i, j] += move[skill, k, i] * later[k, j]
        precision[skill] = eliminate(system, size, 3 * size)
        for i in range(size):
            for j in range(size):
                move[skill, i, j] = system[i, size + j]
                noise[skill, i, j] = system[i, 2 * size + j]
                later[i, j] = 0.0
                for k in range(size):
                    later[i, j] += pulled[i, k] * system[k, size + j]


@compiled
def _thin(move: Floats, noise: Floats, kept: Any, new_move: Floats, new_noise: Floats) -> None:
    size, start = move.shape[1], 0
    work = np.zeros((2 * size + 1, size))
    for place in range(len(kept)):
        restart(work)
        for skill in range(start, kept[place] + 1):
            advance(move, noise, skill, work, 2 * size)
        start = kept[place] + 1
        for i in range(size):
            for j in range(size):
                new_noise[place, i, j], new_move[place, i, j] = work[i, j], work[size + j, i]


@compiled
def _marginals(move: Floats, noise: Floats, out: Floats) -> None:
    """Fill in each state's covariance with its own skill, in the first row of ``out``."""
    size = move.shape[1]
    work = np.zeros((size + 1, size))
    for skill in range(len(move)):
        advance(move, noise, skill, work, size)
        for i in range(size):
            out[skill, 0, i] = work[0, i]


@compiled
def _contrast_variances(
    move: Floats, marginals: Floats, starts: Any, skills: Any, weights: Floats, out: Floats
) -> None:
    size = move.shape[1]
    # The covariance of the current state with the part of the contrast that has been passed.
    passed = np.zeros((2, size))
    for row in range(len(out)):
        for entry in range(starts[row], starts[row + 1]):
            skill, weight = skills[entry], weights[entry]
            at = skills[entry - 1] if entry > starts[row] else skill
            alive = at < skill
            while alive and at < skill:
                at += 1
                push(move, at, passed, len(passed) - 1)
                alive = False
                for i in range(size):
                    alive |= passed[0, i] != 0
            for i in range(size):
                passed[0, i] = passed[0, i] if alive else 0.0
            out[row] += weight * (weight * marginals[skill, 0, 0] + 2 * passed[0, 0])
            for i in range(size):
                passed[0, i] += weight * marginals[skill, 0, i]
