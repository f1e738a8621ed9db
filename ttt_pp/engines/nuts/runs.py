"""One run of nutpie's NUTS on a whitened target."""

import ctypes
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ttt_pp.engines.compat import quiet_imports
from ttt_pp.engines.nuts.options import Options
from ttt_pp.engines.nuts.target import Target
from ttt_pp.engines.nuts.whitening import Whitening
from ttt_pp.model.arrays import Floats

with quiet_imports():
    import nutpie

# Chains share the interpreter's lock except while they multiply matrices. With fewer entries than
# this in the whitening, a second core only adds contention.
_PARALLEL_ENTRIES = 100_000
_STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "step_size": "step_size",
    "n_steps": "n_steps",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "mean_tree_accept": "acceptance_rate",
}


@dataclass(frozen=True, eq=False)
class Run:
    """Draws, and what the target says at each. All arrays start with ``(chains, draws)``.

    Attributes
    ----------
    white, gradient : ndarray, shape (chains, draws, unknowns)
        In the coordinates of ``whitening``.
    density : ndarray, shape (chains, draws)
        The log density of the target's own point.
    values : dict of ndarray
        By the target's names.
    stats : dict of ndarray
        The sampler's statistics, under the names that ArviZ knows.
    """

    whitening: Whitening
    white: Floats
    gradient: Floats
    density: Floats
    values: dict[str, Floats]
    stats: dict[str, Any]


def run_chains(
    target: Target, whitening: Whitening, options: Options, rng: np.random.Generator
) -> Run:
    """Run NUTS once, with the draws, warm-up and acceptance rate of ``options``."""
    size, centre, stretch = len(target.start), whitening.centre, whitening.stretch

    def density(white: Floats) -> tuple[float, Floats]:
        value, gradient, *_ = target.evaluate(centre + stretch(white))
        return float(value), stretch(gradient)

    keep = _keeper((options.tune or 0) + (options.draws or 0))
    model = nutpie.compiled_pyfunc.from_pyfunc(
        size,
        lambda: density,
        lambda *_: keep,
        [np.dtype(float)],
        [(size,)],
        ["white"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-2, 2, size),
    )
    trace = nutpie.sample(
        model,
        draws=options.draws,
        tune=options.tune,
        chains=options.chains,
        cores=options.cores or (None if whitening.axes.size > _PARALLEL_ENTRIES else 1),
        seed=int(rng.integers(1, 2**63)),
        target_accept=options.target_accept,
        progress_bar=bool(options.progressbar),
        save_warmup=False,
    )
    white = trace["posterior"]["white"].to_numpy()
    # nutpie answers an interrupt with the draws so far.
    if white.shape[:2] != (options.chains, options.draws) or np.isnan(white).any():
        raise KeyboardInterrupt
    stats = {ours: trace["sample_stats"][theirs].to_numpy() for theirs, ours in _STATS.items()}
    points = centre + stretch(white.reshape(-1, size))
    columns = zip(*(target.evaluate(point) for point in points), strict=True)
    log_density, gradient, *values = (_by_chain(column, white) for column in columns)
    gradient = stretch(gradient.reshape(-1, size)).reshape(white.shape)
    named = dict(zip(target.names, values, strict=True))
    return Run(whitening, white, gradient, log_density, named, stats | {"lp": log_density})


def _keeper(length: int) -> Callable[[Floats], dict[str, Floats]]:
    """Return what nutpie calls with each of a chain's ``length`` draws.

    Chains run on threads that are not Python's, so each call of the density would build and free a
    thread state, which costs more than the density does. This holds one for the whole chain.
    """
    thread = threading.local()

    def keep(white: Floats) -> dict[str, Floats]:
        seen = getattr(thread, "seen", 0)
        if seen == 0:
            thread.state = ctypes.pythonapi.PyGILState_Ensure()
        thread.seen = (seen + 1) % length
        if thread.seen == 0:
            ctypes.pythonapi.PyGILState_Release(thread.state)
        return {"white": white}

    return keep


def _by_chain(column: tuple[Any, ...], white: Floats) -> Floats:
    array = np.array(column)
    return array.reshape(white.shape[:2] + array.shape[1:])
