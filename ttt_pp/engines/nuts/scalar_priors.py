"""Priors on scalar parameters as one small compiled function, which owes nothing to the history."""

from __future__ import annotations

import threading
from collections import deque
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import equal_computations

from ttt_pp.engines.compat import compile_function, without_c_compiler
from ttt_pp.engines.nuts.model_target import as_function_of, is_proper, starts_of
from ttt_pp.engines.nuts.priors import SAMPLED
from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import LOG

_MOST_VARIABLES = 16
_compiled: deque[tuple[Any, Any, Any]] = deque(maxlen=32)
_lock = threading.Lock()


class ScalarPriors:
    """The variables of a model that holds priors alone. A point holds the free ones, unconstrained.

    Attributes
    ----------
    names : tuple of str
        Every variable.
    sampled : tuple of str
        Those that are parameters.
    start : ndarray, shape (free,)
    is_transformed : ndarray of bool, shape (free,)
    proper : bool
    """

    def __init__(self, model: pm.Model) -> None:
        self.names = tuple(variable.name for variable in model.unobserved_RVs)
        self.sampled, self.proper = tuple(model.coords[SAMPLED]), is_proper(model)
        self.is_transformed = np.array([bool(model.rvs_to_transforms[v]) for v in model.free_RVs])
        with without_c_compiler():
            starts, point = starts_of(model), pt.dvector()
            values = model.replace_rvs_by_values(model.unobserved_RVs)
            found = pt.stack([model.logp(), *values])
            self._graph = point, *as_function_of(point, [found], model.value_vars, starts)
        self.start = np.array(starts, float)

    @staticmethod
    def suit(model: pm.Model) -> bool:
        """Whether a model has nothing but a few continuous scalars."""
        variables = model.unobserved_RVs
        others = model.observed_RVs or model.potentials or model.discrete_value_vars
        is_few = len(model.free_RVs) > 0 and len(variables) <= _MOST_VARIABLES
        return is_few and not others and not any(variable.ndim for variable in variables)

    def at(self, point: Floats) -> tuple[float, dict[str, float]]:
        """Return the log density, and each variable's value."""
        density, *values = self._function(point)[0].tolist()
        return density, dict(zip(self.names, values, strict=True))

    @cached_property
    def _function(self) -> Any:
        point, output = self._graph
        with _lock:
            for other_point, other, function in _compiled:
                if equal_computations([output], [other], [point], [other_point]):
                    return function
            LOG.info("Compiling the priors.")
            function = compile_function(point, None, [output], self.start)
            _compiled.append((point, output, function))
        return function

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps({k: v for k, v in vars(self).items() if k != "_function"})

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))
