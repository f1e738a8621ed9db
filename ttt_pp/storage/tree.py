"""A record and a solution as a tree of arrays under a JSON header, and back."""

from __future__ import annotations

import dataclasses
import json
import platform
from collections.abc import Mapping
from importlib import metadata
from typing import Any, get_args

import numpy as np
import xarray as xr

from ttt_pp.likelihoods.defaults import DEFAULT_MODEL
from ttt_pp.model.attributes import Attributes, checked_attributes
from ttt_pp.model.clock import Clock, TimeKind
from ttt_pp.model.extensions import with_priors
from ttt_pp.model.methods import Method
from ttt_pp.model.record import Record
from ttt_pp.model.settings import ARRAYS, Settings
from ttt_pp.model.solution import Convergence, Solution
from ttt_pp.model.table import COLUMNS, EventTable
from ttt_pp.model.version import VERSION
from ttt_pp.storage.drifts import DRIFT
from ttt_pp.storage.likelihoods import LIKELIHOODS
from ttt_pp.storage.values import decode, decode_zone, encode, encode_key, encode_zone

FORMAT = "ttt-pp fit"
FORMAT_VERSION = 3

PARTS = {part.argument: part for part in (DRIFT, *LIKELIHOODS)}
"""The fields of a model that are not plain values."""

_LIBRARIES = {"numpy", "scipy", "numba", "xarray", "h5netcdf", "pymc", "nutpie", "arviz"}
_EVENTS = {name: (level,) for name, (level, _) in COLUMNS.items() if name != "repeat"}
# Only a history that has any stores this column.
_STATISTIC = {"statistic": _EVENTS.pop("statistic")}
# The format that added each column. In an older file, it has its default.
_ADDED_IN = {"importance": 2, "noise": 2, "rank": 2}
_SETTINGS = dict.fromkeys(ARRAYS, ("competitor",))
_SOLUTION = {
    "mean": ("appearance",),
    "variance": ("appearance",),
    "loo": ("event",),
    "draws": ("chain", "draw", "appearance"),
    "log_weights": ("chain", "draw"),
}
_SOME = {"draws": ("chain", "draw", "drawn_skill")}


def to_tree(record: Record, solution: Solution) -> xr.DataTree:
    """Return the tree to save, or refuse a key that it cannot hold."""
    table = record.table
    keys = np.array([json.dumps(encode_key(key)) for key in table.keys], object)
    state = {
        name: ([f"{name}_{axis}" for axis in range(array.ndim)], array)
        for name, array in solution.state.items()
    }
    attributes = record.settings.attributes.values
    rows = [
        {name: encode(own[key]) for name, own in attributes.items() if key in own}
        for key in table.keys
    ]
    texts = {"key": keys} | (
        {"attributes": np.array([json.dumps(row) for row in rows], object)} if attributes else {}
    )
    groups = {
        "events": _dataset(table, _EVENTS | _STATISTIC if table.has_statistics else _EVENTS),
        "competitors": _dataset(record.settings, _SETTINGS).assign(
            {name: ("competitor", text) for name, text in texts.items()}
        ),
        "solution": _dataset(solution, _SOLUTION | (_SOME if "drawn_skills" in state else {})),
        "state": xr.Dataset(state),
        "parameters": xr.Dataset(
            {k: (("chain", "draw"), v) for k, v in solution.parameters.items()}
        ),
    }
    if solution.trace is not None:
        groups |= {
            f"trace/{k}": _storable(v.to_dataset()) for k, v in solution.trace.children.items()
        }
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "header": json.dumps(_header(record, solution)),
        "libraries": json.dumps(_libraries()),
    }
    return tree


def _dataset(source: Any, dims: Mapping[str, tuple[str, ...]]) -> xr.Dataset:
    arrays = {name: getattr(source, name) for name in dims}
    return xr.Dataset({k: (dims[k], array) for k, array in arrays.items() if array is not None})


def _storable(group: xr.Dataset) -> xr.Dataset:
    """Turn labels of a user's own dimensions into text where netCDF has no type for them."""
    odd = {name: v for name, v in group.coords.items() if v.dtype == object}
    texts = {k: (v.dims, np.array([str(x) for x in v.values], object)) for k, v in odd.items()}
    return group.drop_encoding().assign_coords(texts)


def _header(record: Record, solution: Solution) -> dict[str, Any]:
    table, model = record.table, record.model
    fields = {f.name: getattr(model, f.name) for f in dataclasses.fields(model)}
    moment = next(iter(table.clock.decode(table.time[-1:])), None)
    return {
        "model": fields | {name: part.encode(record) for name, part in PARTS.items()},
        "clock": {"kind": table.clock.kind, "zone": encode_zone(table.clock.zone, moment)},
        "method": solution.method,
        "convergence": {name: encode(value) for name, value in vars(solution.convergence).items()},
        "log_evidence": float(solution.log_evidence),
        "log_evidence_error": float(solution.log_evidence_error),
        "diagnostics": {name: encode(value) for name, value in solution.diagnostics.items()},
    }


def _libraries() -> dict[str, str]:
    found = {
        name: d.version for name in sorted(_LIBRARIES) for d in metadata.distributions(name=name)
    }
    return {"ttt-pp": VERSION, "python": platform.python_version(), **found}


def from_tree(tree: xr.DataTree) -> tuple[Record, Solution]:
    """Return what `to_tree` was given. Any fault raises ValueError, KeyError or TypeError."""
    header = json.loads(tree.attrs["header"])
    record = _record(tree, header)
    solution = Solution(
        method=header["method"],
        convergence=Convergence(**header["convergence"]),
        log_evidence=float(header["log_evidence"]),
        log_evidence_error=float(header["log_evidence_error"]),
        diagnostics=dict(header["diagnostics"]),
        state=_arrays(tree["state"]),
        parameters=_arrays(tree["parameters"]),
        trace=tree.children["trace"].copy() if "trace" in tree.children else None,
        **_arrays(tree["solution"]),
    )
    _check_solution(record, solution)
    return record, solution


def _arrays(group: Any) -> dict[str, Any]:
    return {name: variable.to_numpy() for name, variable in group.variables.items()}


def _record(tree: xr.DataTree, header: dict[str, Any]) -> Record:
    own, kind = _arrays(tree["competitors"]), header["clock"]["kind"]
    keys = tuple(decode(json.loads(text)) for text in own.pop("key"))
    rows = zip(keys, map(json.loads, own.pop("attributes", ())), strict=False)
    own["attributes"] = Attributes().updated(
        {key: checked_attributes({k: decode(v) for k, v in row.items()}) for key, row in rows}
    )
    clock = Clock(kind, decode_zone(header["clock"]["zone"]))
    events = _arrays(tree["events"])
    stored = [name for name in _EVENTS if _ADDED_IN.get(name, 1) <= tree.attrs["format_version"]]
    stored += _STATISTIC.keys() & events.keys()
    table = EventTable(keys=keys, clock=clock, **{name: events[name] for name in stored})
    _require(kind in (None, *get_args(TimeKind)), "the kind of time is unknown")
    _check_table(table)
    # A field that the header lacks is newer than the file. Its default is the earlier behaviour.
    model = DEFAULT_MODEL.updated(
        **{k: PARTS[k].decode(v) if k in PARTS else v for k, v in header["model"].items()}
    )
    settings = Settings(**own)
    if model.extensions:
        settings = with_priors(table, settings, model)
    return Record(table, settings, model).checked()


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _check_table(table: EventTable) -> None:
    """Check every index, since compiled code does not."""
    levels = (
        (table.event_start, len(table.time), len(table.result)),
        (table.team_start, len(table.result), len(table.competitor)),
    )
    for starts, runs, items in levels:
        whole = len(starts) == runs + 1 and starts[0] == 0 and starts[-1] == items
        _require(whole and (np.diff(starts) > 0).all(), "events, teams and members do not match")
    _require(len(table.index) == len(table.keys), "a key is repeated")
    known = (table.competitor >= 0) & (table.competitor < len(table.keys))
    _require(known.all(), "a member is none of the competitors")


def _check_solution(record: Record, solution: Solution) -> None:
    _require(solution.method in get_args(Method), "the method is unknown")
    table, solved = record.table, record.as_solved.table
    skills, gaps = len(table.layout.skills.time), len(solved.result) - len(solved)
    sizes = {
        "member": len(solved.competitor),
        "difference": gaps,
        "forecast": skills,
        "step": skills,
    }
    matches = [solution.mean.shape == (skills,), solution.loo.shape == (len(table),)]
    for name, array in solution.state.items():
        size = sizes.get(name.split("_")[0])
        matches.append(size is None or array.shape == (size,))
    _require(all(matches), "the fit does not match the events")
