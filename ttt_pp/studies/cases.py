"""One ``[[histories]]`` entry of a study file, expanded into its cases."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from ttt_pp.checks.suite import scenarios
from ttt_pp.likelihoods.defaults import DEFAULT_MODEL
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.words import flag
from ttt_pp.studies.design import Design
from ttt_pp.studies.fields import Fields, choose
from ttt_pp.studies.histories import arguments_of
from ttt_pp.studies.study import Candidate, Case

MAX_CASES = 10_000
"""The most cells of one entry's grid."""

_SHARED = ("name", "model", "models", "truth", "grid", "vary")
_OWN = {"simulate": (), "scenario": ("replay",), "file": ("replay", "read", "source")}
_DESIGN = [field.name for field in dataclasses.fields(Design)]


def name_of(entry: Mapping[str, Any]) -> str:
    """Return an entry's name, which by default is that of its scenario or file."""
    default = entry.get("scenario") or PurePosixPath(str(entry.get("file", "simulated"))).name
    return Fields(entry).get("name", str, str(default))


def cases_of(
    entry: Mapping[str, Any], candidates: Mapping[str, Candidate], *, replay: bool
) -> list[Case]:
    """Return a case for each cell of ``grid``, and for each step of ``vary`` away from it."""
    fields = Fields(entry)
    base = _base(fields, candidates, replay)
    grid, vary = _axes(fields, "grid"), _axes(fields, "vary")
    if both := grid.keys() & vary.keys():
        raise InvalidParameter(f"{min(both)} is in both grid and vary. Keep it in one.")
    count = math.prod(map(len, grid.values())) * (1 + sum(map(len, vary.values())))
    if count > MAX_CASES:
        raise InvalidParameter(f"It has {count:,} cells, and {MAX_CASES:,} is the most. Split it.")
    centre = {factor: _base_value(base, factor) for factor in vary}
    return [
        _changed(base, dict(zip(grid, cell, strict=True)) | step, centre, next(iter(step), ""))
        for cell in itertools.product(*grid.values())
        for step in _steps(vary, centre)
    ]


def _base(fields: Fields, candidates: Mapping[str, Candidate], replay: bool) -> Case:
    fields.only(*_SHARED, *_OWN, *_OWN["file"])
    sources = [key for key in _OWN if key in fields.values]
    if len(sources) != 1:
        raise InvalidParameter(
            f"It has {' and '.join(sources) or 'no source'}, but must have exactly one of "
            "simulate, scenario and file."
        )
    source = sources[0]
    fields.only(*_SHARED, source, *_OWN[source]).get("source", str, "")
    truth = fields.get("truth", str, "")
    own = candidates[choose("model", truth, candidates)].settings if truth else {}
    models = fields.choices("models", "model", candidates, list(candidates))
    if truth and truth not in models:
        raise InvalidParameter(f"truth is {truth!r}, which models leaves out. Add it there.")
    name = name_of(fields.values)
    case = Case(
        name=name,
        group=name,
        settings={**own, **fields.get("model", dict, {})},
        replay=fields.get("replay", bool, False) or replay or source == "simulate",
        models=tuple(models),
        truth=truth,
    )
    if source == "simulate":
        shape = Fields(fields.get("simulate", dict)).only(*_DESIGN).values
        return dataclasses.replace(case, design=Design(**shape))
    if source == "scenario":
        scenario = choose("scenario", fields.values["scenario"], scenarios())
        return dataclasses.replace(case, scenario=scenario)
    file = fields.get("file", str)
    if PureWindowsPath(file).anchor:
        raise InvalidParameter(
            f"file is {file!r}, a path that no other machine has. Give the file's name, and its "
            f"folder with {flag('data')}."
        )
    return dataclasses.replace(case, file=file, read=fields.get("read", dict, {}))


def _axes(fields: Fields, key: str) -> dict[str, list[Any]]:
    axes = fields.get(key, dict, {})
    for factor, values in axes.items():
        plain = isinstance(values, list) and all(isinstance(v, int | float | str) for v in values)
        if not (plain and values):
            raise InvalidParameter(
                f"{key}.{factor} is {values!r}, but must be a list of one or more numbers or texts."
            )
    return axes


def _steps(vary: Mapping[str, list[Any]], centre: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    yield {}
    for factor, values in vary.items():
        yield from ({factor: value} for value in values if value != centre[factor])


def _base_value(base: Case, factor: str) -> Any:
    if base.design is not None and factor in _DESIGN:
        return getattr(base.design, factor)
    if factor in base.settings:
        return base.settings[factor]
    if base.design is None:
        raise InvalidParameter(f"vary has {factor!r}, so model must give its base value.")
    known = DEFAULT_MODEL.updated(**arguments_of(base.settings)).values() | {"drift": "constant"}
    return known[choose("factor", factor, [*_DESIGN, *known])]


def _changed(base: Case, changes: dict[str, Any], centre: dict[str, Any], varied: str) -> Case:
    shape = {k: v for k, v in changes.items() if base.design is not None and k in _DESIGN}
    return dataclasses.replace(
        base,
        name=", ".join([base.name, *(f"{k}={v}" for k, v in sorted(changes.items()))]),
        design=base.design and dataclasses.replace(base.design, **shape),
        settings={**base.settings, **{k: v for k, v in changes.items() if k not in shape}},
        factors=centre | changes,
        varied=varied,
    )
