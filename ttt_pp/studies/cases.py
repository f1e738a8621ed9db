"""One ``[[histories]]`` entry of a study file, expanded into its cases."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath, PureWindowsPath
from typing import Annotated, Any

from pydantic import BaseModel, Field

from ttt_pp.checks.suite import scenarios
from ttt_pp.likelihoods.defaults import DEFAULT_MODEL
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.schemas import checked, must_be
from ttt_pp.model.words import flag
from ttt_pp.studies.design import Design
from ttt_pp.studies.fields import Fields, choose, choose_some
from ttt_pp.studies.histories import arguments_of
from ttt_pp.studies.study import DEFAULT_FIELDS, Candidate, Case

MAX_CASES = 10_000
"""The most cells of one entry's grid."""

_SHARED = ("name", "model", "models", "truth", "grid", "vary", "files")
_OWN = {"simulate": (), "scenario": ("replay",), "file": ("replay", "read", "source")}
_DEFAULT_TEXTS = {
    "drift": "constant",
    "rank_likelihood": "probit",
    "score_likelihood": "normal",
    "fields": DEFAULT_FIELDS,
}
_DESIGN = [field.name for field in dataclasses.fields(Design)]
_Levels = Annotated[
    list[bool | int | float | str],
    Field(min_length=1),
    must_be("a list of one or more numbers or texts"),
]


class _Entry(BaseModel):
    """A ``[[histories]]`` table."""

    name: str = ""
    model: dict[str, Any] = {}
    models: list[str] | None = None
    truth: str = ""
    grid: dict[str, _Levels] = {}
    vary: dict[str, _Levels] = {}
    simulate: dict[str, Any] = {}
    scenario: str = ""
    file: str = ""
    replay: bool = False
    read: dict[str, Any] = {}
    source: str = ""
    files: list[str] = []


def name_of(entry: Mapping[str, Any]) -> str:
    """Return an entry's name, which by default is that of its scenario or file."""
    default = entry.get("scenario") or PurePosixPath(str(entry.get("file", "simulated"))).name
    return checked(str, entry.get("name", str(default)), "name")


def cases_of(
    entry: Mapping[str, Any], candidates: Mapping[str, Candidate], *, replay: bool
) -> list[Case]:
    """Return a case for each cell of ``grid``, and for each step of ``vary`` away from it."""
    fields = Fields(entry).only(*_Entry.model_fields)
    table = checked(_Entry, entry)
    base, grid, vary = _base(table, fields, candidates, replay), table.grid, table.vary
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


def _base(table: _Entry, fields: Fields, candidates: Mapping[str, Candidate], replay: bool) -> Case:
    sources = [key for key in _OWN if key in fields.values]
    if len(sources) != 1:
        raise InvalidParameter(
            f"It has {' and '.join(sources) or 'no source'}, but must have exactly one of "
            "simulate, scenario and file."
        )
    source, truth = sources[0], table.truth
    fields.only(*_SHARED, source, *_OWN[source])
    own = candidates[choose("model", truth, candidates)] if truth else Candidate(name="")
    models = choose_some(
        "models", list(candidates) if table.models is None else table.models, candidates
    )
    if truth and truth not in models:
        raise InvalidParameter(f"truth is {truth!r}, which models leaves out. Add it there.")
    name = name_of(fields.values)
    case = Case(
        name=name,
        group=name,
        settings={**own.settings, **table.model},
        replay=table.replay or replay or source == "simulate",
        models=models,
        truth=truth,
        files=tuple(sorted({*own.files, *table.files})),
    )
    if source == "simulate":
        shape = Fields(table.simulate).only(*_DESIGN).values
        return dataclasses.replace(case, design=Design(**shape))
    if source == "scenario":
        return dataclasses.replace(case, scenario=choose("scenario", table.scenario, scenarios()))
    if PureWindowsPath(table.file).anchor:
        raise InvalidParameter(
            f"file is {table.file!r}, a path that no other machine has. Give the file's name, and "
            f"its folder with {flag('data')}."
        )
    true_read = own.read if case.replay else {}
    return dataclasses.replace(case, file=table.file, read=table.read, true_read=true_read)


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
    known = DEFAULT_MODEL.updated(**arguments_of(base.settings)).values() | _DEFAULT_TEXTS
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
