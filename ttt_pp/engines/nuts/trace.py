"""A run's other groups for ArviZ. The skills' draws are kept apart, in `Solution.draws`."""

import numpy as np
import xarray as xr

from ttt_pp.engines.nuts.events import FORMS, forms_of, observations
from ttt_pp.engines.nuts.runs import Run
from ttt_pp.engines.nuts.target import Target
from ttt_pp.model.arrays import Floats
from ttt_pp.model.record import Record

_SAMPLE = ("chain", "draw")


def trace_of(
    record: Record,
    target: Target,
    run: Run,
    others: dict[str, Floats],
    likelihood: Floats | None,
) -> xr.DataTree:
    """Return the groups sample_stats, observed_data, and any posterior and log_likelihood."""
    coords = {dim: np.arange(size) for dim, size in zip(_SAMPLE, run.density.shape, strict=True)}
    stats = {name: (_SAMPLE, values) for name, values in run.stats.items()}
    groups = {"sample_stats": xr.Dataset(stats, coords), "observed_data": _observed(record)}
    if likelihood is not None:
        likelihood = record.table.per_recorded_event(likelihood)
        pointwise = {"outcome": ((*_SAMPLE, "event"), likelihood)}
        groups["log_likelihood"] = xr.Dataset(
            pointwise, coords | {"event": np.arange(likelihood.shape[2])}
        )
    if others:
        dims = {name: _dims(target, name, values.ndim - 2) for name, values in others.items()}
        # Sampling a parameter can add steps, and PyMC's predictions need to find their count.
        used = {"shock", *(dim for own in dims.values() for dim in own)}
        labels = {dim: np.asarray(target.coords[dim]) for dim in used & target.coords.keys()}
        variables = {name: ((*_SAMPLE, *dims[name]), values) for name, values in others.items()}
        groups["posterior"] = xr.Dataset(variables, coords | labels)
    return xr.DataTree.from_dict(groups)


def _dims(target: Target, name: str, count: int) -> list[str]:
    given = target.dims.get(name) or [None] * count
    return [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(given)]


def _observed(record: Record) -> xr.Dataset:
    variables, coords = {}, {}
    for name, events in forms_of(record).items():
        values, event = observations(record.table, name, events)
        dim = FORMS[name]
        variables[name] = (dim, values)
        coords[dim if dim.endswith("event") else f"{dim}_event"] = (dim, event)
    return xr.Dataset(variables, coords)
