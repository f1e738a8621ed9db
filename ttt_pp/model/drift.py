"""The protocol that a drift follows, and sums of drifts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ttt_pp.model.clock import Clock
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.parametrised import Parametrised, check_parametrised
from ttt_pp.model.ranges import Range

Matrix = list[list[Any]]
"""A small matrix as rows, each entry a number or an array with one value for each step."""


@dataclass(frozen=True, eq=False)
class Steps:
    """Moves of competitors from one appearance to the next. Arrays have shape ``(steps,)``.

    Attributes
    ----------
    start, end : ndarray of float
        The two times. Dates count in days since 1970.
    competitor : ndarray of int
        Who moves, as an index into ``keys``.
    played : ndarray of int
        The competitor's events before ``end``.
    played_at_start : ndarray of int
        Its events before ``start``.
    keys : sequence
        Every competitor's key.
    clock : Clock
        ``clock.position(time)`` puts a date on the axis of ``start`` and ``end``.
    """

    start: NDArray[np.floating[Any]]
    end: NDArray[np.floating[Any]]
    competitor: NDArray[np.integer]
    played: NDArray[np.integer]
    played_at_start: NDArray[np.integer]
    keys: Sequence[Hashable]
    clock: Clock

    @property
    def elapsed(self) -> NDArray[np.floating[Any]]:
        """``end - start``."""
        return self.end - self.start


@dataclass(frozen=True)
class Drift(Parametrised):
    """How skills move between appearances. Subclass it as a frozen dataclass.

    A random walk overrides `variance`. A drift with a trend overrides `gain`. A drift that reverts
    or has hidden state overrides `transition` and `stationary`. Each method computes from whole
    arrays with ``xp``, which is NumPy, or ``pytensor.tensor`` when a parameter is sampled.
    Drifts add with ``+``.
    """

    def variance(self, steps: Steps, xp: Any) -> Any:
        """Return the variance that each step adds to the skill."""
        return 0.0

    def gain(self, steps: Steps, xp: Any) -> Any:
        """Return what each step adds to the skill's prior mean."""
        return 0.0

    def transition(self, steps: Steps, xp: Any) -> tuple[Matrix, Matrix]:
        """Return ``A`` and ``Q`` of ``state' = A state + N(0, Q)``.

        The first entry of the state is the skill less its prior mean.
        """
        return [[1.0]], [[self.variance(steps, xp)]]

    def stationary(self, xp: Any) -> Matrix | None:
        """Return the state's long-run covariance, or None for a walk, which has none."""
        return None

    def degrees_of_freedom(self) -> Any:
        """Return those of Student-t steps with the stated variance, or None for Gaussian steps."""
        return None

    def __add__(self, other: Drift) -> DriftSum:
        return DriftSum((self, other)) if isinstance(other, Drift) else NotImplemented


def is_walk(drift: Drift) -> bool:
    """Whether the drift only adds to the skill, which the engines have a fast path for."""
    if isinstance(drift, DriftSum):
        return all(map(is_walk, drift.parts))
    return type(drift).transition is Drift.transition


def _has_noise(drift: Drift) -> bool:
    return not is_walk(drift) or type(drift).variance is not Drift.variance


def check_drift(drift: Any) -> None:
    """Refuse anything that is not a usable drift."""
    check_parametrised("drift", drift, Drift, "ConstantDrift(0.03)")


@dataclass(frozen=True, repr=False)
class DriftSum(Drift):
    """Independent drifts, added: ``ConstantDrift(0.01) + MeanRevertingDrift(0.05, 30)``.

    The walks together carry the competitor's prior; if there is none, the first part does. Every
    other part is extra state, which starts at its stationary distribution. A parameter's name that
    several parts share gets the part's number: ``gamma_1``, ``gamma_2``.
    """

    parts: tuple[Drift, ...]

    def __post_init__(self) -> None:
        parts: list[Drift] = []
        for part in self.parts:
            check_drift(part)
            parts.extend(part.parts if isinstance(part, DriftSum) else [part])
        object.__setattr__(self, "parts", tuple(parts))
        if self.degrees_of_freedom() is not None and sum(map(_has_noise, parts)) > 1:
            raise InvalidParameter(
                f"{self} adds other noise to Student-t steps, and that sum is not Student-t. "
                "Add only a gain, such as ExperienceDrift."
            )

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))

    def _names(self) -> dict[str, tuple[int, str]]:
        """Map each parameter's name in the sum to its part and its name there."""
        pairs = [(i, name) for i, part in enumerate(self.parts) for name in part.ranges()]
        uses = Counter(name for _, name in pairs)
        return {name if uses[name] == 1 else f"{name}_{i + 1}": (i, name) for i, name in pairs}

    def ranges(self) -> dict[str, Range]:
        return {full: self.parts[i].ranges()[name] for full, (i, name) in self._names().items()}

    def parameters(self) -> dict[str, Any]:
        return {full: self.parts[i].parameters()[name] for full, (i, name) in self._names().items()}

    def with_parameters(self, **values: Any) -> Self:
        self._check_names(values)
        parts = list(self.parts)
        for full, value in values.items():
            index, name = self._names()[full]
            parts[index] = parts[index].with_parameters(**{name: value})
        return type(self)(tuple(parts))

    def variance(self, steps: Steps, xp: Any) -> Any:
        return sum(part.variance(steps, xp) for part in self.parts if is_walk(part))

    def gain(self, steps: Steps, xp: Any) -> Any:
        return sum(part.gain(steps, xp) for part in self.parts)

    def degrees_of_freedom(self) -> Any:
        found = (part.degrees_of_freedom() for part in self.parts)
        return next((nu for nu in found if nu is not None), None)

    def _lead_and_extras(self) -> tuple[Drift | None, list[Drift]]:
        """Return the part that carries the prior (None for the walks) and the other states."""
        states = [part for part in self.parts if not is_walk(part)]
        if not states or any(is_walk(part) and _has_noise(part) for part in self.parts):
            return None, states
        return states[0], states[1:]

    def transition(self, steps: Steps, xp: Any) -> tuple[Matrix, Matrix]:
        lead, extras = self._lead_and_extras()
        first = lead.transition(steps, xp) if lead else super().transition(steps, xp)
        blocks = [first, *(part.transition(steps, xp) for part in extras)]
        move, heads = _block_diagonal([block[0] for block in blocks])
        noise, _ = _block_diagonal([block[1] for block in blocks])
        # Change basis so that entry 0 is the total of the blocks' first entries: with
        # T = I + Σ e₀eₕᵀ, the move is T A T⁻¹ and the noise is T Q Tᵀ.
        for head in heads[1:]:
            for matrix, sign, source, target in ((move, -1, 0, head), (noise, 1, head, 0)):
                matrix[0] = [a + b for a, b in zip(matrix[0], matrix[head], strict=True)]
                for row in matrix:
                    row[target] = row[target] + sign * row[source]
        return move, noise

    def stationary(self, xp: Any) -> Matrix | None:
        """Only the block of the extra state is meaningful: a sum may have no long run."""
        lead, extras = self._lead_and_extras()
        first = (lead.stationary(xp) if lead else None) or [[0.0]]
        blocks = [part.stationary(xp) for part in extras]
        for part, block in zip(extras, blocks, strict=True):
            if block is None:
                raise InvalidParameter(f"{part} must define stationary() to be added to a drift.")
        return _block_diagonal([first, *filter(None, blocks)])[0]


def _block_diagonal(blocks: list[Matrix]) -> tuple[Matrix, list[int]]:
    """Return the blocks along one diagonal, and where each begins."""
    size = sum(map(len, blocks))
    rows: Matrix = []
    heads = []
    for block in blocks:
        head = len(rows)
        heads.append(head)
        rows.extend([*[0.0] * head, *row, *[0.0] * (size - head - len(row))] for row in block)
    return rows, heads
