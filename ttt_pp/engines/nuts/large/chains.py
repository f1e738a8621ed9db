"""One chain of nutpie's NUTS, reduced as it runs to moments and a few watched quantities."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from ttt_pp.engines.compat import quiet_imports
from ttt_pp.gaussian.densities import log_pdf
from ttt_pp.model.arrays import Floats

BATCHES = 10
"""A chain's draws are cut into this many, whose means give Monte Carlo errors."""

_MAX_DEPTH = 8


class Density(Protocol):
    """A posterior in coordinates in which it is near a standard normal."""

    @property
    def size(self) -> int:
        """The unknowns."""

    def at(self, point: Floats) -> tuple[float, Floats]:
        """Return the log density and its gradient."""

    def skills(self, point: Floats) -> Floats:
        """Return the skills."""

    def parameters(self, point: Floats) -> dict[str, float]:
        """Return the sampled parameters."""


class Task(NamedTuple):
    """One chain. With a ``power`` below 1 it serves the evidence, and keeps no skill."""

    seed: int
    draws: int
    tune: int
    target_accept: float
    power: float = 1.0


class Chain(NamedTuple):
    """What is left of a chain.

    Attributes
    ----------
    halves : ndarray, shape (2, 2, skills)
        In each half, the means of each skill's distance from its mode, and of that squared.
    batches : ndarray, shape (3, skills)
        Over the batches' means of those two, the means of their squares and of their product.
    watched : ndarray, shape (draws, quantities)
        Sums of skills, and then the sampled parameters.
    log_ratio : ndarray, shape (draws,)
        The log of the posterior's density over the standard normal's.
    diverging, steps : ndarray, shape (draws,)
    """

    halves: Floats
    batches: Floats
    watched: Floats
    log_ratio: Floats
    diverging: Any
    steps: Any


class _Tally:
    """Takes each point of a chain, warm-up included."""

    def __init__(self, density: Density, watch: Any, task: Task) -> None:
        self._density, self._watch, self._task, self._seen = density, watch, task, -task.tune
        count, origin = watch.shape[1] * (task.power == 1), np.zeros(density.size)
        self._mode, width = density.skills(origin)[:count], len(density.parameters(origin))
        self._sums, self._length = np.zeros((2, count)), task.draws // BATCHES
        self.halves, self.batches = np.zeros((2, 2, count)), np.zeros((3, count))
        self.watched = np.zeros((task.draws, (watch.shape[0] + width) * (task.power == 1)))
        self.log_ratio = np.full(task.draws, np.nan)

    def add(self, point: Floats) -> None:
        draw, self._seen = self._seen, self._seen + 1
        if draw < 0:
            return
        self.log_ratio[draw] = self._density.at(point)[0] - log_pdf(point).sum()
        if not len(self._mode):
            return
        skills = self._density.skills(point)
        self.watched[draw] = np.append(
            self._watch @ skills, [*self._density.parameters(point).values()]
        )
        skills -= self._mode
        self._sums[0] += skills
        self._sums[1] += skills**2
        if self._seen % self._length == 0:
            first, second = means = self._sums / self._length
            self.halves[2 * draw // self._task.draws] += means / (BATCHES / 2)
            self.batches += np.array([first**2, second**2, first * second]) / BATCHES
            self._sums[:] = 0.0


def run_chain(
    density: Density, watch: Any, task: Task, tick: Callable[[], None] = lambda: None
) -> Chain:
    """Run a chain, whose draws must be a multiple of `BATCHES`. ``tick`` is called at each."""
    with quiet_imports():
        import nutpie

    size, tally = density.size, _Tally(density, watch, task)

    def tempered(point: Floats) -> tuple[float, Floats]:
        value, gradient = density.at(point)
        if task.power == 1:
            return value, gradient
        normal, rest = size * log_pdf(0.0) - point @ point / 2, 1 - task.power
        return task.power * value + rest * normal, task.power * gradient - rest * point

    def keep(point: Floats) -> dict[str, Floats]:
        tally.add(point)
        tick()
        return {"nothing": np.zeros(1)}

    model = nutpie.compiled_pyfunc.from_pyfunc(
        size,
        lambda: tempered,
        lambda *_: keep,
        [np.dtype(float)],
        [(1,)],
        ["nothing"],
        # nutpie takes its first scales from the gradient, which signs keep away from 0.
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).choice([-1.0, 1.0], size),
    )
    trace = nutpie.sample(
        model,
        draws=task.draws,
        tune=task.tune,
        chains=1,
        cores=1,
        seed=task.seed,
        target_accept=task.target_accept,
        maxdepth=_MAX_DEPTH,
        progress_bar=False,
        save_warmup=False,
    )
    # nutpie answers an interrupt with the draws so far.
    if np.isnan(tally.log_ratio[-1]):
        raise KeyboardInterrupt
    stats = (trace["sample_stats"][name].to_numpy()[0] for name in ("diverging", "n_steps"))
    return Chain(tally.halves, tally.batches, tally.watched, tally.log_ratio, *stats)
