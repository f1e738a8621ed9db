"""A record that grows one checked batch at a time."""

import dataclasses
import threading
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ttt_pp.model.advice import Check
from ttt_pp.model.clock import read_time
from ttt_pp.model.errors import warn
from ttt_pp.model.events import Event, Member
from ttt_pp.model.extensions import check_unreserved
from ttt_pp.model.parameters import Model
from ttt_pp.model.record import Record
from ttt_pp.model.settings import Changes, collect_changes
from ttt_pp.model.solution import Solution
from ttt_pp.model.table import EventTable


class Ledger:
    """The state of a `History`: a frozen record, the events since, and what it remembers of fits.

    Adding an event costs the same however long the record is.

    A refused batch changes nothing. Even reading `record` changes the state, so all holds `lock`.

    Attributes
    ----------
    estimated : frozenset of str
        Parameters that were read off all the results, which a backtest must not rely on.
    unsaid : list
        The advice that has not been given yet. Histories made by `with_model` share it.
    starts : dict of Solution
        For each method, a fit made before the record last grew.
    """

    def __init__(
        self,
        record: Record,
        *,
        estimated: frozenset[str] = frozenset(),
        unsaid: list[Check] | None = None,
        starts: Mapping[str, Solution] | None = None,
    ) -> None:
        self.lock = threading.RLock()
        self.estimated, self.starts = estimated, dict(starts or {})
        self.unsaid = [] if unsaid is None else unsaid
        self._fitted: Record | None = None
        self._fits: dict[str, Solution] = {}
        self._reset(record)

    def __getstate__(self) -> dict[str, Any]:
        with self.lock:
            self._reset(self.record)
            return vars(self) | {"lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())

    def advised(self) -> Record:
        """Return the record for a fit, after warning of anything new that is likely to spoil it."""
        with self.lock:
            record = self.record
            if record is not self._fitted:
                self.starts, self._fitted, self._fits = self.starts | self._fits, record, {}
                for check in tuple(self.unsaid) if len(record.table) else ():
                    if text := check(record):
                        self.unsaid[:] = [other for other in self.unsaid if other is not check]
                        warn(text)
            return record

    def remember(self, record: Record, solution: Solution) -> None:
        """Keep a fit to start from once the record grows. Until then a call repeats to the bit."""
        with self.lock:
            if record is self._fitted:
                self._fits[solution.method] = solution

    def _reset(self, record: Record) -> None:
        self._record = record
        self._clock = record.table.clock
        self._events: list[Event] = []
        self._keys: dict[Hashable, None] = {}
        self._changes: Changes = {}

    def __len__(self) -> int:
        with self.lock:
            return len(self._record.table) + len(self._events)

    def __contains__(self, key: Hashable) -> bool:
        with self.lock:
            return self._record.table.find(key) is not None or key in self._keys

    @property
    def record(self) -> Record:
        """Everything so far."""
        with self.lock:
            if self._events or self._keys:
                table = _keys_alone(self._keys).extended(EventTable.from_events(self._events))
                self._reset(self._record.extended(table, self._changes))
            return self._record

    def add(self, events: Sequence[Event], registered: Sequence[Member] = ()) -> None:
        """Add a batch of events, and competitors that need not be in any."""
        with self.lock:
            self._add(events, registered)

    def _add(self, events: Sequence[Event], registered: Sequence[Member]) -> None:
        members = [*registered, *(m for event in events for team in event.teams for m in team)]
        changes = collect_changes(members)
        keys = dict.fromkeys(member.key for member in members)
        if self._record.model.extensions:
            check_unreserved(keys)
        if any(self._could_spoil_the_past(key, values) for key, values in changes.items()):
            table = _keys_alone(keys).extended(EventTable.from_events(events))
            self._reset(self.record.extended(table, changes).checked())
            if self._record.model.margin_sigma is not None:
                # A player that became an effect has lost its margin's seats in old events.
                self.starts, self._fits = {}, {}
            return
        clock = self._clock
        for event in events:
            clock = clock.joined(read_time(event.time)[0], event.time)
        model = self._record.model
        if doubtful := [
            e for e in events if _needs_a_closer_look(e, model) or self._may_lack_margin(e, changes)
        ]:
            table = EventTable.from_events(doubtful)
            settings = {key: self._rules_of(key) | changes.get(key, {}) for key in table.keys}
            Record.of(table, self._record.model, settings).checked()
        self._clock = clock
        self._events.extend(events)
        self._keys.update(keys)
        for key, values in changes.items():
            self._changes.setdefault(key, {}).update(values)

    def _may_lack_margin(self, event: Event, changes: Changes) -> bool:
        """Whether an event has equal ranks that are not plainly allowed."""
        outcome, model = event.outcome, self._record.model
        if outcome.kind == "scores" or len(set(outcome.values)) == len(outcome.values):
            return False
        if len(event.teams) > 2 or not model.p_draw > 0:
            return True
        key = event.teams[0][0].key
        rules: dict[str, Any] = self._rules_of(key) | changes.get(key, {})
        return bool(rules["effect"] or rules["beta"] == 0 or not model.beta > 0)

    def _rules_of(self, key: Hashable) -> dict[str, object]:
        """Return the two settings that decide which events a competitor may be in."""
        rules: dict[str, object] = {"beta": np.nan, "effect": False}
        if (number := self._record.table.index.get(key)) is not None:
            rules = {name: getattr(self._record.settings, name)[number] for name in rules}
        return rules | self._changes.get(key, {})

    def _could_spoil_the_past(self, key: Hashable, values: dict[str, object]) -> bool:
        """Whether new settings might take an old tie's margin, or an effect's second seat."""
        if key not in self:
            return False
        old = self._rules_of(key)
        new = old | values
        return bool(new["effect"] != old["effect"] or (new["beta"] == 0 and old["beta"] != 0))


def _keys_alone(keys: Iterable[Hashable]) -> EventTable:
    return dataclasses.replace(EventTable.from_events([]), keys=tuple(keys))


def _needs_a_closer_look(event: Event, model: Model) -> bool:
    """Whether an event has anything else that `Record` may refuse, such as a repeated key."""
    members, outcome = [m for team in event.teams for m in team], event.outcome
    unusual = outcome.kind == "scores" and (
        outcome.ranks is not None or not model.score_likelihood.is_gaussian
    )
    if len(event.teams) > 2:
        unusual |= event.importance != 1 or not model.rank_likelihood.is_gaussian
    unusual |= model.margin_sigma is not None
    unusual |= any(member.weight < 0 or member.statistic is not None for member in members)
    return unusual or len({m.key for m in members if m.weight}) < len(members)
