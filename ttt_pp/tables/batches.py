"""The events of one source: check its columns, choose its rows, and build the arrays."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.clock import Clock
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.ranges import NON_NEGATIVE
from ttt_pp.model.record import Record
from ttt_pp.model.settings import Changes
from ttt_pp.model.table import EventTable
from ttt_pp.model.words import flag
from ttt_pp.tables import layouts
from ttt_pp.tables.attributes import births
from ttt_pp.tables.columns import BadRows
from ttt_pp.tables.covariates import numeric_effects, with_covariates
from ttt_pp.tables.guesses import checked
from ttt_pp.tables.options import Log, Options
from ttt_pp.tables.outcomes import read_outcomes
from ttt_pp.tables.places import placed
from ttt_pp.tables.roles import Finder, Roles
from ttt_pp.tables.shapes import holds_counts, one_game_a_row
from ttt_pp.tables.sheet import Sheet, absences
from ttt_pp.tables.slices import within
from ttt_pp.tables.sources import name_of, read_sheet
from ttt_pp.tables.times import read_joined_times

Rows = Literal["played", "unplayed", "all"]


@dataclass(frozen=True)
class Batch:
    """The events of one source, their effects' settings, and each event's row.

    ``could_tie`` says whether the source has a way to spell a tie. ``venue`` is 1 where a row
    puts its first side at home, and -1 where away.
    """

    table: EventTable
    changes: Changes
    rows: Indices
    could_tie: bool
    roles: Roles
    venue: Indices


def read_batch(
    source: Any,
    options: Options,
    log: Log,
    *,
    like: Record | None = None,
    rows: Rows = "played",
    several: bool = False,
) -> Batch:
    """Read the events of a source, with keys of the type that ``like`` has.

    Unless only the "played" ``rows`` are read, results are left at 0 and a missing time is NaN.
    """
    finder = Finder(name_of(source), options, log, fixtures=rows == "all")
    sheet = checked(read_sheet(source, finder), several)
    log.notes.insert(0, f"Columns: {sheet.roles}.")
    if rows == "played":
        for name, levels in options.levels.items():
            log.warnings += absences(sheet[name], levels, name)
        log.warnings += numeric_effects(sheet)
    sheet = sheet.filtered()
    while True:
        try:
            batch = _batch(dataclasses.replace(sheet, log=(own := Log())), like, rows)
        except BadRows as fault:
            if not options.skip_bad_rows:
                hint = f"To leave such rows out, pass {flag('skip_bad_rows')}."
                raise InvalidParameter(f"{fault} {hint}") from None
            sheet = sheet.without(np.isin(sheet.rows, fault.rows), fault.reason)
        else:
            log.add(own)
            return batch


def _batch(sheet: Sheet, like: Record | None, rows: Rows) -> Batch:
    options, one_a_row = sheet.options, sheet.roles.layout == "participants"
    clock, time = _times(sheet, fixtures=rows != "played")
    kept = within(time, clock, options.since, options.until) | np.isnan(time)
    sheet = dataclasses.replace(sheet, time=time).take(kept)
    if rows != "all" and one_a_row:
        sheet = placed(sheet)
    elif rows != "all" and holds_counts(sheet):
        sheet.log.notes.append(
            f"The scores count games won. If not, set {flag('outcome')} to 'ranks'."
        )
        sheet = one_game_a_row(sheet)
    if rows == "played":
        sheet, outcomes = _played(sheet, read_outcomes(sheet))
    else:
        sheet = _unplayed(sheet) if rows == "unplayed" else sheet
        sheet = dataclasses.replace(sheet, options=dataclasses.replace(options, outcome=None))
        outcomes = np.zeros((len(sheet.rows), 1 if one_a_row else 2))
    events = (layouts.participants if one_a_row else layouts.two_sided)(sheet, outcomes)
    arrays: dict[str, Any] = {"scored": np.array(sheet.options.scored), **events.arrays}
    table = EventTable(clock=clock, **arrays)
    if like is not None:
        own = {str(key): key for key in like.table.keys}
        table = dataclasses.replace(table, keys=tuple(own.get(str(k), k) for k in table.keys))
    could_tie = options.outcome != "scores" and (sheet.roles.layout != "winners" or "draw" in sheet)
    changes = _effects(table.keys[events.players :], options)
    if "age" in sheet and rows == "played" and len(table):
        changes |= births(table, events.players, sheet, events.teams)
    table, slopes = with_covariates(table, sheet, events.teams)
    venue = np.zeros(len(table), np.int8)
    if "home" in sheet and "first" in sheet:
        venue += sheet["home"].matches("home").astype(np.int8) - sheet["home"].matches("away")
    return Batch(table, changes | slopes, events.rows, could_tie, sheet.roles, venue)


def _times(sheet: Sheet, fixtures: bool) -> tuple[Clock, Floats]:
    if "time" not in sheet:
        if not fixtures:
            sheet.log.warnings.append(
                "No column of times was found, so all events are at time 0 and no skill changes. "
                f"Name one with {flag('time_column')}."
            )
        return Clock("integer"), np.full(len(sheet.rows), np.nan if fixtures else 0.0)
    clock, time = read_joined_times(sheet)
    if sheet.is_file and clock == Clock("datetime") and not (time % 1 > 0).any():
        return Clock("date"), time  # Parquet from pandas holds dates as midnights.
    return clock, time


def _unplayed(sheet: Sheet) -> Sheet:
    """Return the rows of the events in which nobody has a result."""
    kept = np.isnan(read_outcomes(sheet)[:, 0])
    if sheet.roles.layout == "participants":
        event = layouts.event_numbers(sheet)
        kept &= ~np.isin(event, event[~kept])
    return sheet.take(kept)


def _played(sheet: Sheet, outcomes: Floats) -> tuple[Sheet, Floats]:
    """Return the rows that have a result and an opponent, and count the others."""
    if (unplayed := np.isnan(outcomes[:, 0])).any():
        sheet, outcomes = sheet.without(unplayed, "with no result yet"), outcomes[~unplayed]
    for column in sheet.all("time")[:1]:
        fault = "is no time, but the row has a result. Fill it in."
        column.refuse(np.isnan(sheet.time), fault, "with no time")
    if sheet.roles.layout != "participants":
        return sheet, outcomes
    sheet["event"].refuse(
        sheet["event"].blank, "names no event. Fill it in on each row.", "with no event"
    )
    event = of_team = layouts.event_numbers(sheet)
    if "team" in sheet:
        of_team = event[np.unique(layouts.team_numbers(sheet, event), return_index=True)[1]]
    alone = np.bincount(of_team, minlength=len(event))[event] < 2
    advice = f" Check {flag('event_column')} and {flag('time_column')}."
    reason = "with no opponent in the same event at the same time"
    return sheet.without(alone, reason, advice), outcomes[~alone]


def _effects(keys: tuple[Any, ...], options: Options) -> Changes:
    settings: dict[str, Any] = {"effect": True}
    if options.effect_drift_scale is not None:
        scale = NON_NEGATIVE.check(flag("effect_drift_scale"), options.effect_drift_scale)
        settings["drift_scale"] = scale
    return dict.fromkeys(keys, settings)
