"""A run's other groups for ArviZ, and reading such groups. The skills' draws are kept apart."""

from typing import Any

import numpy as np
import xarray as xr

from ttt_pp.engines.nuts.events import FORMS, forms_of, observations
from ttt_pp.engines.nuts.runs import Run
from ttt_pp.engines.nuts.target import Target
from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import InvalidParameter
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


def read_trace(record: Record, tree: Any) -> tuple[Floats, dict[str, Floats], int]:
    """Return the skills, the sampled parameters and the divergences in PyMC's output."""
    remedy = "Give what pm.sample(model=history.to_pymc()) returned, or history.sample()."

    def variable(group: str, name: str) -> Any:
        found = getattr(tree, group, None)
        return found[name].to_numpy() if found is not None and name in found else None

    if (skills := variable("posterior", "skill")) is None:
        raise InvalidParameter(f"nuts is a {type(tree).__name__} with no draws of skill. {remedy}")
    labels = record.table.layout.skills
    expected = {
        ("observed_data", name): values.to_numpy() for name, values in _observed(record).items()
    }
    expected["constant_data", "appearance_competitor"] = labels.competitor
    expected["constant_data", "appearance_time"] = labels.time
    given = ((variable(group, str(name)), values) for (group, name), values in expected.items())
    if skills.shape[2:] != labels.time.shape or not all(
        theirs is None or np.array_equal(theirs, ours) for theirs, ours in given
    ):
        raise InvalidParameter(f"nuts was sampled for other events than the history's. {remedy}")
    if (diverging := variable("sample_stats", "diverging")) is None or skills.shape[1] < 20:
        raise InvalidParameter(
            f"nuts does not hold 20 draws of NUTS with their statistics. {remedy}"
        )
    sampled = {name: variable("posterior", name) for name in record.model.ranges()}
    others = {name: values.copy() for name, values in sampled.items() if values is not None}
    return skills.astype(float), others, int(diverging.sum())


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
