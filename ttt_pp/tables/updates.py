"""New results on top of a history that was read earlier."""

import dataclasses

import numpy as np

from ttt_pp.model.arrays import owners_of
from ttt_pp.model.clock import Clock
from ttt_pp.model.record import Record
from ttt_pp.model.settings import Changes
from ttt_pp.model.table import EventTable
from ttt_pp.model.words import counted, flag
from ttt_pp.tables.options import Log


def joined(past: Record, table: EventTable, changes: Changes, log: Log) -> Record:
    """Return the past with new events. Warn of those that look like ones it has."""
    old = past.table
    if {old.clock, table.clock} == {Clock("date"), Clock("datetime")}:
        old, table = (dataclasses.replace(t, clock=Clock("datetime")) for t in (old, table))
    fresh = {k: v for k, v in changes.items() if k in table.index and k not in old.index}
    record = dataclasses.replace(past, table=old).extended(table, fresh)
    overlap = record.table.time >= table.time.min()
    marks = _fingerprints(record.table.select(overlap))
    if repeats := int(np.isin(marks[-len(table) :], marks[: -len(table)]).sum()):
        log.warnings.append(
            f"{counted(repeats, 'new event')} had the time and line-up of one in the saved fit, "
            f"and both count. If the file repeats old results, cut them off with {flag('since')}."
        )
    return record


def _fingerprints(table: EventTable) -> np.ndarray:
    """Return a number for each event that is equal where the time and the members are."""
    tags = np.random.default_rng(0).integers(2**63, size=len(table.keys), dtype=np.uint64)
    marks = table.time.view(np.uint64).copy()
    event = owners_of(table.team_start[table.event_start])
    np.add.at(marks, event, tags[table.competitor])
    return marks
