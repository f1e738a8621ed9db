"""All that differs between PyMC 5 with ArviZ 0.23, and PyMC 6 with ArviZ 1.

Each function imports what it needs, so importing this module costs nothing.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from scipy.special import log_softmax

from ttt_pp.model.arrays import Floats

MAX_PARETO_K = 0.7
"""Above this, importance weights have too heavy a tail for any practical number of draws."""


@contextmanager
def quiet_imports() -> Iterator[None]:
    """Hide ArviZ 0.23's daily notice of its next version."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
        yield


@contextmanager
def without_c_compiler() -> Iterator[None]:
    """Stop PyTensor 2 from compiling C for each constant that it folds, a second at a time."""
    import pytensor

    with pytensor.config.change_flags(cxx=""):
        yield


def compile_function(
    point: Any, density: Any, others: Sequence[Any], start: Floats
) -> Callable[..., tuple[Any, ...]]:
    """Return a compiled function of a density, its gradient by the point, and ``others``.

    With no density it is of ``others`` alone. It keeps no state and checks no argument, so that it
    is quick and chains can share it.
    """
    import pytensor
    from pytensor.graph.rewriting.basic import GraphRewriter

    class PackConstants(GraphRewriter):
        """numba caches no function that holds a strided array, as a folded slice is."""

        def apply(self, fgraph: Any) -> None:
            for variable in fgraph.variables:
                data = getattr(variable, "data", None)
                if isinstance(data, np.ndarray) and not data.flags.forc:
                    variable.data = data.copy()

    mode = pytensor.compile.get_mode("NUMBA").register((PackConstants(), 200))
    with without_c_compiler(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Cannot cache compiled function")
        warnings.filterwarnings("ignore", "Loop fusion failed")
        own = [] if density is None else [density, pytensor.grad(density, point)]
        outputs = [*own, *others]
        function = pytensor.function([point], outputs, mode=mode).vm.jit_fn
        function(start)  # numba compiles, and warns, at the first call
    return function


def smooth_log_weights(log_weights: Floats, efficiency: float) -> tuple[Floats, Floats]:
    """Return Pareto-smoothed, normalised log weights ``(n, draws)`` and each row's Pareto k."""
    count = log_weights.shape[1]
    if count < 25:  # the tail is a fifth of the draws at most, and needs five to fit
        return log_softmax(log_weights, axis=1), np.full(len(log_weights), np.inf)
    with quiet_imports():
        import arviz

    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if arviz.__version__.startswith("0."):
            smoothed, k = arviz.psislw(log_weights, reff=efficiency)
        else:
            from arviz_stats.base import array_stats

            # This version takes log likelihoods, and negates them itself.
            smoothed, k = array_stats.psislw(-log_weights, r_eff=efficiency, axis=-1)
    return np.asarray(smoothed), np.asarray(k)


def elpd_data(
    pointwise: Floats,
    *,
    unreliable: bool = False,
    pareto_k: Floats | None = None,
    draws: int = 0,
    effective_parameters: float = np.nan,
) -> Any:
    """Return each event's log score as the ``ELPDData`` that ``arviz.compare`` takes.

    Scores that come from no draws have no effective number of parameters and no Pareto k.
    """
    from xarray import DataArray

    with quiet_imports():
        import arviz

    count = len(pointwise)
    terms, k = (
        None if values is None else DataArray(values, {"event": np.arange(count)}, "event")
        for values in (pointwise, pareto_k)
    )
    total, error = float(pointwise.sum()), float(np.sqrt(count * pointwise.var())) if count else 0.0
    shared = {"n_samples": draws, "n_data_points": count, "warning": unreliable}
    tails = {"pareto_k": k, "scale": "log", "good_k": None if k is None else MAX_PARETO_K}
    if arviz.__version__.startswith("0."):
        fields: dict[str, Any] = {"elpd_loo": total, "se": error, "p_loo": effective_parameters}
        fields |= shared | {"loo_i": terms} | {n: v for n, v in tails.items() if v is not None}
        return arviz.ELPDData(data=list(fields.values()), index=list(fields))
    from arviz_stats import utils

    # The kind of score is an argument up to ArviZ 1.2, and a subclass after it.
    make = getattr(utils, "ELPDDataLOO", partial(utils.ELPDData, kind="loo"))
    return make(elpd=total, se=error, p=effective_parameters, elpd_i=terms, **shared, **tails)
