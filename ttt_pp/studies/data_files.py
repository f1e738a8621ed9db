"""A study's data files: where they are, and their events under each way of reading them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import inside
from ttt_pp.model.schemas import checked
from ttt_pp.model.table import EventTable
from ttt_pp.model.words import counted, flag
from ttt_pp.studies.fields import located
from ttt_pp.studies.inputs import canonical, readings
from ttt_pp.studies.study import DEFAULT_FIELDS, Candidate, Case, Events
from ttt_pp.tables.drift_text import PARTS


def _readings(case: Case, candidate: Candidate) -> list[dict[str, Any]]:
    return readings(vars(case), vars(candidate))


def locate(
    cases: Iterable[Case],
    candidates: Mapping[str, Candidate],
    origins: Mapping[str, str],
    *,
    data: Path,
    folder: Path,
    kept: Collection[str],
) -> dict[str, Path]:
    """Return the path of each file of results, and of each table of attributes.

    ``data`` is their folder, or the only file of results itself. Those ``kept`` are in the study's
    own ``folder``, where a table of attributes may be too.
    """
    results, attributes = {}, {}
    for case in (case for case in cases if case.file):
        results[case.file] = data / case.file
        for read in (one for name in case.models for one in _readings(case, candidates[name])):
            if name := checked(str, read.get("attributes", ""), "read.attributes"):
                places = [place / name for place in (data, folder, Path())]
                attributes[name] = next(filter(Path.is_file, places), places[0])
    if data.is_file() and len(results) == 1:
        results = dict.fromkeys(results, data)
    paths = {n: folder / n if n in kept else path for n, path in (attributes | results).items()}
    for name, path in paths.items():
        if not path.is_file():
            origin = f" Get it from {origins[name]}" if name in origins else ""
            raise InvalidParameter(
                f"There is no file {path}. Name the folder that holds {name} with "
                f"{flag('data')}.{origin}"
            )
    return paths


def read_events(
    cases: Iterable[Case],
    candidates: Mapping[str, Candidate],
    paths: Mapping[str, Path],
    *,
    same_outcomes: bool,
) -> dict[tuple[str, str], tuple[Events, ...]]:
    """Return the `readings` of each history and model. Workers get these arrays, not the files.

    A history's models must read the same events. Where it is replayed, and with
    ``same_outcomes``, they must also observe the same of them.
    """
    read: dict[str, Events] = {}

    def events(file: str, options: dict[str, Any]) -> Events:
        if (key := canonical([file, options])) not in read:
            read[key] = _read(file, options, paths)
        return read[key]

    found = {}
    for case in cases:
        for name in case.models:
            candidate = candidates[name]
            with located(f"history {case.group!r}" + f", model {name!r}" * bool(candidate.read)):
                if candidate.read and not case.file:
                    raise InvalidParameter(
                        "The model has read, but the history is no file. Leave that model out of "
                        "the history's models."
                    )
                found[case.name, name] = tuple(
                    events(case.file, options) for options in _readings(case, candidate)
                )
                if not case.file:
                    continue
                ours, *simulated = (one.record.table for one in found[case.name, name])
                first = found[case.name, case.models[0]][0].record.table
                _check_same(ours, first, f"the model {case.models[0]!r}", same_outcomes)
                for table in simulated:
                    _check_same(ours, table, "the simulator", True)
    return found


def _read(file: str, options: dict[str, Any], paths: Mapping[str, Path]) -> Events:
    from ttt_pp.tables import read_history

    if parts := options.keys() & PARTS:
        raise InvalidParameter(f"read has a {min(parts)}. Give it under model.")
    attributes = paths.get(options.get("attributes", ""))
    options = {"fields": DEFAULT_FIELDS, **options, "attributes": attributes}
    state = inside(read_history(paths[file], **options))
    return Events(state.record, state.estimated)


def _orders(table: EventTable) -> np.ndarray:
    """Return whether each team beat, tied or lost to the one listed before it in its event."""
    scored = np.repeat(table.scored, np.diff(table.event_start))
    places = np.where(np.isnan(table.rank), np.where(scored, -1, 1) * table.result, table.rank)
    return np.delete(np.sign(np.diff(places)), table.event_start[1:-1] - 1)


def _check_same(one: EventTable, other: EventTable, whose: str, same_outcomes: bool) -> None:
    def differ(*columns: str) -> list[str]:
        pairs = {name: (getattr(one, name), getattr(other, name)) for name in columns}
        return [name for name, pair in pairs.items() if not np.array_equal(*pair, equal_nan=True)]

    if one is other:
        return
    if differ("time", "event_start") or not np.array_equal(_orders(one), _orders(other)):
        raise InvalidParameter(
            f"It reads {counted(len(one), 'event')}, but {whose} {len(other):,} that are not the "
            "same or have other winners. Models are compared event by event, so choose the rows "
            "under the history's read, or make another history."
        )
    if same_outcomes and (columns := differ("scored", "result", "rank", "importance")):
        what = "importance" if columns == ["importance"] else "outcomes"
        raise InvalidParameter(
            f"It reads other {what} than {whose}, so the two have no evidence or replay in "
            'common. Set them against each other on real results, with kind = "forecast".'
        )
