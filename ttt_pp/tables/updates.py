"""Results from several sources: files read together, or new ones on top of a history."""

import dataclasses

import numpy as np

from ttt_pp.model.clock import Clock
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.record import Record
from ttt_pp.model.settings import ATTRIBUTE, Changes
from ttt_pp.model.table import EventTable
from ttt_pp.model.words import counted, flag
from ttt_pp.tables.options import Log


def joined(past: Record, table: EventTable, changes: Changes, log: Log) -> Record:
    """Return the past with new events. Warn of those that look like ones it has."""
    old, table = _on_one_clock([past.table, table])
    fresh = {k: v for k, v in changes.items() if k in table.index and k not in old.index}
    for key in changes.keys() & old.index.keys():
        if changes[key].get("effect") and not past.settings.effect[old.index[key]]:
            raise InvalidParameter(f"{key!r} names both a competitor and an effect. Rename one.")
        known = past.settings.attributes.values
        fresh[key] = {
            name: value
            for name, value in changes[key].items()
            if name.startswith(ATTRIBUTE) and key not in known.get(name.removeprefix(ATTRIBUTE), ())
        }
    record = dataclasses.replace(past, table=old).extended(table, fresh)
    overlap = record.table.time >= table.time.min()
    marks = _fingerprints(record.table.select(overlap))
    if repeats := int(np.isin(marks[-len(table) :], marks[: -len(table)]).sum()):
        log.warnings.append(
            f"{counted(repeats, 'new event')} had the time and line-up of one in the saved fit, "
            f"and both count. If the file repeats old results, cut them off with {flag('since')}."
        )
    return record


def _on_one_clock(tables: list[EventTable]) -> list[EventTable]:
    if {table.clock for table in tables} != {Clock("date"), Clock("datetime")}:
        return tables
    return [dataclasses.replace(table, clock=Clock("datetime")) for table in tables]


def stacked(tables: list[EventTable]) -> EventTable:
    """Return the events of all the tables. Joining halves copies each only a few times."""
    if len(tables) == 1:
        return tables[0]
    half = len(tables) // 2
    return EventTable.extended(*_on_one_clock([stacked(tables[:half]), stacked(tables[half:])]))


def _fingerprints(table: EventTable) -> np.ndarray:
    """Return a number for each event that is equal where the time and the members are."""
    tags = np.random.default_rng(0).integers(2**63, size=len(table.keys), dtype=np.uint64)
    marks = table.time.view(np.uint64).copy()
    event = table.event_of_member
    np.add.at(marks, event, tags[table.competitor])
    return marks
