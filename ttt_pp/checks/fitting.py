"""The fits that a check compares."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ttt_pp.engines.registry import ENGINES, REFERENCE
from ttt_pp.history import History
from ttt_pp.model.drift import Drift, DriftSum, Steps, is_heavy, parts_of
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import as_list
from ttt_pp.posterior import Posterior

METHODS = tuple(name for name, engine in ENGINES.items() if name != REFERENCE and not engine.causal)
FAST_DRAWS = 20_000
"""Those of a fast method that samples."""


def checked_methods(methods: Sequence[str]) -> list[str]:
    """Return each name once, or refuse one that is no fast method."""
    names = list(dict.fromkeys(as_list(methods, "methods")))
    for name in names:
        if name not in METHODS:
            raise InvalidParameter(f"A method is {name!r}, but must be one of {METHODS}.")
    return names


class Fitter:
    """Fits a history by some methods and by NUTS. No first fit's seed depends on their order.

    Attributes
    ----------
    notes : tuple of str
        Say so if a method has to fit another model.
    """

    def __init__(
        self,
        history: History,
        methods: Sequence[str],
        seed: int,
        progress: Callable[[str], None] | None = None,
        **running: Any,
    ) -> None:
        samplers = [name for name in methods if ENGINES[name].samples]
        self._history, self._progress, self._running = history, progress, running
        self._gaussian, self.notes = with_gaussian_steps(history) if samplers else (history, ())
        self._seeds = iter(np.random.SeedSequence(seed).generate_state(2 * len(ENGINES)).tolist())
        self._first_seeds = dict(zip([*samplers, REFERENCE], self._seeds, strict=False))

    def fit(
        self, method: str, draws: int | None = FAST_DRAWS, *, again: bool = False, **options: Any
    ) -> Posterior:
        """Return a method's first fit, or ``again`` one with a new seed."""
        engine = ENGINES[method]
        if engine.samples:
            seed = next(self._seeds) if again else self._first_seeds[method]
            options |= engine.accepted(draws=draws, random_seed=seed, **self._running)
        if self._progress:
            count = f", {draws:,} draws" if engine.samples and draws else ""
            self._progress(engine.label + count)
        return (self._gaussian if engine.builds_on else self._history).fit(method, **options)


@dataclass(frozen=True)
class _GaussianSteps(Drift):
    """The variance of a heavy-tailed drift, without its tails."""

    heavy: Drift

    def variance(self, steps: Steps, xp: Any) -> Any:
        return self.heavy.variance(steps, xp)

    @property
    def gain(self) -> Any:
        """The heavy drift's own method, so that `has_trend` says the same of both."""
        return self.heavy.gain


def with_gaussian_steps(history: History) -> tuple[History, tuple[str, ...]]:
    """Return the history that importance sampling can take, and a note if it is another."""
    drift = history.model.drift
    if not is_heavy(drift):
        return history, ()
    note = (
        f"NUTS sampled {drift}, but importance sampling needs Gaussian steps. It used the Gaussian "
        "stand-in of equal variance, so its errors include the difference between the two models."
    )
    parts = [_GaussianSteps(part) if is_heavy(part) else part for part in parts_of(drift)]
    stand_in = drift.gaussian() if hasattr(drift, "gaussian") else DriftSum(tuple(parts))
    return history.with_model(drift=stand_in), (note,)
