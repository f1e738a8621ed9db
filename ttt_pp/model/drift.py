"""The protocol that a drift follows, and sums of drifts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ttt_pp.model.attributes import Attributes
from ttt_pp.model.clock import Clock
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.parametrised import Parametrised, check_parametrised
from ttt_pp.model.ranges import Range, is_symbolic

Matrix = list[list[Any]]
"""A small matrix as rows, each entry a number or an array with one value for each step."""

# In sds of the log scale. Three degrees of freedom reach 16,000 times the variance.
_NODES = (1.1 * np.arange(-3, 13)).tolist()
# A Student-t step is a shock if its scale is over twice its sd.
_SHOCK = 4.0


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
    attributes
        What `attribute` reads.
    """

    start: NDArray[np.floating[Any]]
    end: NDArray[np.floating[Any]]
    competitor: NDArray[np.integer]
    played: NDArray[np.integer]
    played_at_start: NDArray[np.integer]
    keys: Sequence[Hashable]
    clock: Clock
    attributes: Attributes = field(default_factory=Attributes)

    def attribute(self, name: str, *, as_time: bool = False) -> NDArray[Any]:
        """Return an attribute of each step's competitor, as `History.register` set it.

        Numbers and dates are floats, the dates on the axis of ``start`` and ``end``, with NaN where
        a competitor has none. Text is an array of objects, with None there. ``as_time`` reads ISO
        text as dates too, and refuses a value that is not of the history's kind of time.
        """
        return self.attributes.column(name, self.keys, self.clock, as_time)[self.competitor]

    @property
    def elapsed(self) -> NDArray[np.floating[Any]]:
        """``end - start``."""
        return self.end - self.start


class Scales(NamedTuple):
    """Each step as a mixture of centred Gaussians. Every list has an entry for each component."""

    weights: list[Any]
    variances: list[Any]
    is_shock: list[bool]


@dataclass(frozen=True)
class Drift(Parametrised):
    """How skills move between appearances. Subclass it as a frozen dataclass.

    A random walk overrides `variance`. A drift with a trend overrides `gain`. A drift that reverts
    or has hidden state overrides `transition` and `stationary`. A walk with heavy tails overrides
    `mixture`. Each method computes from whole arrays with
    ``xp``, which is NumPy, or ``pytensor.tensor`` when a parameter is sampled.
    Drifts add with ``+``.
    """

    def variance(self, steps: Steps, xp: Any) -> Any:
        """Return the variance that each step adds to the skill."""
        if type(self).mixture is Drift.mixture:
            return 0.0
        weights, variances, *_ = self.mixture(steps, xp)
        return sum(w * v for w, v in zip(weights, variances, strict=True))

    def mixture(self, steps: Steps, xp: Any) -> Any:
        """Return the weights and the variances of the Gaussians that a step is a mixture of.

        They are two lists, with a number or an array for each component. The weights total 1. The
        first component is the ordinary one, and `Posterior.shocks` counts the others as shocks.
        """
        variance, nu = self.variance(steps, xp), self.degrees_of_freedom()
        if nu is None:
            return Scales([1.0], [variance], [False])
        # The trapezoid rule in the log of the scale, which is an inverse chi-square.
        logs = [node * (2 / nu) ** 0.5 for node in _NODES]
        heights = [xp.exp(nu / 2 * (1 - x - xp.exp(-x))) for x in logs]
        scales, spacing = [xp.exp(x) for x in logs], logs[1] - logs[0]
        # One more component sums the rule's endless tail, which near nu=2 has most of the variance.
        mass, moment = (-1 / xp.expm1(-power * spacing) for power in (nu / 2, nu / 2 - 1))
        heights.append(heights[-1] * xp.exp(-nu / 2 * spacing) * mass)
        scales.append(scales[-1] * xp.exp(spacing) * moment / mass)
        total = sum(heights)
        mean = sum(h * s for h, s in zip(heights, scales, strict=True)) / total
        scales = [scale / mean for scale in scales]
        is_shock = [not is_symbolic(scale) and scale > _SHOCK for scale in scales]
        return Scales([h / total for h in heights], [variance * s for s in scales], is_shock)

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

    def as_extra(self) -> Drift:
        """Return the form that it takes in a sum in which another part carries the prior."""
        return self

    def __add__(self, other: Drift) -> DriftSum:
        return DriftSum((self, other)) if isinstance(other, Drift) else NotImplemented


def is_walk(drift: Drift) -> bool:
    """Whether the drift only adds to the skill, which the engines have a fast path for."""
    if isinstance(drift, DriftSum):
        return all(map(is_walk, drift.parts))
    return type(drift).transition is Drift.transition


def has_trend(part: Drift) -> bool:
    """Whether a part of a drift has a `Drift.gain` of its own, whatever its parameters' values."""
    return getattr(part.gain, "__func__", None) is not Drift.gain


def parts_of(drift: Drift) -> tuple[Drift, ...]:
    """Return the parts of a sum, or the drift alone."""
    return drift.parts if isinstance(drift, DriftSum) else (drift,)


def is_heavy(drift: Drift) -> bool:
    """Whether the drift's steps are not Gaussian."""
    return any(
        type(part).mixture is not Drift.mixture or part.degrees_of_freedom() is not None
        for part in parts_of(drift)
    )


def scales_of(drift: Drift, steps: Steps, xp: Any) -> Scales:
    """Return a drift's mixture, in which a user need not have said what a shock is."""
    weights, variances, *more = drift.mixture(steps, xp)
    if not len(weights) == len(variances) > 0:
        raise InvalidParameter(f"The mixture of {drift} must have a variance for each weight.")
    return Scales(weights, variances, more[0] if more else [k > 0 for k in range(len(weights))])


def _has_noise(drift: Drift) -> bool:
    return is_heavy(drift) or not is_walk(drift) or type(drift).variance is not Drift.variance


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

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))

    @cached_property
    def _names(self) -> dict[str, tuple[int, str]]:
        """Map each parameter's name in the sum to its part and its name there."""
        pairs = [(i, name) for i, part in enumerate(self.parts) for name in part.ranges()]
        uses = Counter(name for _, name in pairs)
        return {name if uses[name] == 1 else f"{name}_{i + 1}": (i, name) for i, name in pairs}

    def ranges(self) -> dict[str, Range]:
        return {full: self.parts[i].ranges()[name] for full, (i, name) in self._names.items()}

    def parameters(self) -> dict[str, Any]:
        return {full: self.parts[i].parameters()[name] for full, (i, name) in self._names.items()}

    def with_parameters(self, **values: Any) -> Self:
        self._check_names(values)
        return type(self)(self._changed("with_parameters", values))

    def with_arrays(self, **values: Any) -> Self:
        return super().with_arrays(parts=self._changed("with_arrays", values))

    def _changed(self, method: str, values: dict[str, Any]) -> tuple[Drift, ...]:
        parts, names = list(self.parts), self._names
        for full, value in values.items():
            index, name = names[full]
            parts[index] = getattr(parts[index], method)(**{name: value})
        return tuple(parts)

    def variance(self, steps: Steps, xp: Any) -> Any:
        return sum(part.variance(steps, xp) for part in self.parts if is_walk(part))

    def gain(self, steps: Steps, xp: Any) -> Any:
        return sum(part.gain(steps, xp) for part in self.parts)

    def degrees_of_freedom(self) -> Any:
        noisy = list(filter(_has_noise, self.parts))
        return noisy[0].degrees_of_freedom() if len(noisy) == 1 else None

    def mixture(self, steps: Steps, xp: Any) -> Scales:
        """That of the walks together, which has a component for each choice of theirs."""
        total = [(1.0, 0.0, False)]
        for part in filter(is_walk, self.parts):
            own = list(zip(*scales_of(part, steps, xp), strict=True))
            total = [(w * x, v + y, s or z) for w, v, s in total for x, y, z in own]
        return Scales(*map(list, zip(*total, strict=True)))

    def _lead_and_extras(self) -> tuple[Drift | None, list[Drift]]:
        """Return the part that carries the prior (None for the walks) and the other states."""
        states = [part for part in self.parts if not is_walk(part)]
        if not states or any(is_walk(part) and _has_noise(part) for part in self.parts):
            return None, [part.as_extra() for part in states]
        return states[0], [part.as_extra() for part in states[1:]]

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
