"""Samplers of the true posterior: the model in PyMC, NUTS, and importance sampling.

PyMC is loaded when a model is first built or sampled, not when this package is imported.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ttt_pp.mcmc.limits import MAX_NUTS_COMPARISONS, MAX_NUTS_SIZE, check_size
from ttt_pp.mcmc.options import Options
from ttt_pp.model.record import Record
from ttt_pp.model.solution import Solution

if TYPE_CHECKING:
    import pymc as pm

__all__ = ["MAX_NUTS_COMPARISONS", "MAX_NUTS_SIZE", "build_model", "check_size", "sample_nuts"]


def build_model(record: Record, *, priors: Mapping[str, Any] | None = None) -> pm.Model:
    """Return a record as an unsampled PyMC model. `History.to_pymc` documents the arguments."""
    from ttt_pp.mcmc.build import build

    return build(record, priors)


def sample_nuts(record: Record, **options: Any) -> Solution:
    """Sample a record's posterior with NUTS. `Options` documents the options."""
    checked = Options.of(options)
    check_size(record)
    from ttt_pp.mcmc.nuts import solve

    return solve(record, checked)
