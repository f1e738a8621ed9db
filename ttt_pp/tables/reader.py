"""From a source to a history: choose the rows, build the events, settle the model."""

import dataclasses
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ttt_pp.history import History, history_of
from ttt_pp.likelihoods.defaults import DEFAULT_MODEL
from ttt_pp.model.arrays import Flags, Floats, Indices
from ttt_pp.model.clock import Clock
from ttt_pp.model.draw_rate import observed_p_draw
from ttt_pp.model.drift import parts_of
from ttt_pp.model.drifts import AgeDrift
from ttt_pp.model.errors import InvalidParameter, warn
from ttt_pp.model.internal import inside
from ttt_pp.model.ranges import NON_NEGATIVE
from ttt_pp.model.record import Record
from ttt_pp.model.settings import Changes
from ttt_pp.model.table import EventTable
from ttt_pp.model.words import counted, flag
from ttt_pp.tables import layouts
from ttt_pp.tables.advice import CHECKS
from ttt_pp.tables.attributes import births, with_attributes
from ttt_pp.tables.covariates import (
    covariates_of,
    numeric_effects,
    with_covariates,
    with_scaled_priors,
)
from ttt_pp.tables.drift_text import PARTS, format_likelihood, parse_parts
from ttt_pp.tables.options import STAKES, Log, Options, suggestion
from ttt_pp.tables.outcomes import read_outcomes
from ttt_pp.tables.roles import Finder
from ttt_pp.tables.seats import effect_options
from ttt_pp.tables.sheet import Sheet
from ttt_pp.tables.slices import most_active, within
from ttt_pp.tables.sources import name_of, read_sheet
from ttt_pp.tables.stakes import absent_levels, read_stakes, stakes_of
from ttt_pp.tables.times import read_times
from ttt_pp.tables.updates import joined

Rows = Literal["played", "unplayed", "all"]

FILE_MODEL = DEFAULT_MODEL.updated(fields="exact")
"""The model of a file, and of any command, where nothing else is said."""


@dataclass(frozen=True)
class Results:
    """A history, and what was understood of its source."""

    history: History
    log: Log


@dataclass(frozen=True)
class Batch:
    """The events of one source, their effects' settings, and each event's row.

    ``could_tie`` says whether the source has a way to spell a tie.
    """

    table: EventTable
    changes: Changes
    rows: Indices
    could_tie: bool


def read_history(source: Any, **options: Any) -> History:
    """Read results from a file or a frame.

    A row holds a winner and a loser, two sides and their scores or result, or one participant of
    an event. Usual column names are recognised. What was understood is logged to ``"ttt_pp"`` at
    the level INFO. Skipped rows raise a `ReliabilityWarning`, and so, at the first fit, does
    whatever is likely to spoil it.

    Parameters
    ----------
    source : path, open file, or pandas or Polars frame
        CSV, TSV or JSON Lines (each also gzipped), Parquet or xlsx. ``"-"`` is standard input.
    **options
        `History`'s arguments, and its parts' parameters by name (``gamma=0.01``). A drift or a
        likelihood may be a text, such as ``"poisson(rate=1.3)"``. Unlike in `History`,
        ``fields`` is ``"exact"`` by default, and ``p_draw`` the share of draws in the events of two
        teams, or with chained fields among all adjacent teams. Also those below.
    time_column, winner_column, loser_column, draw_column : str or list of str
    first_column, second_column, first_score_column, second_score_column, result_column : str
    event_column, competitor_column, team_column, rank_column, score_column, weight_column : str
    home_column, neutral_column : str
        Name a column that is not recognised. A side, or an event, may have several. ``""`` ignores
        one that would be.
    outcome : {"ranks", "scores", "both"}
        Whether scores only order the teams, are observed, or are observed beside who won. The
        default is "ranks", or "scores" where a ``score_likelihood`` is given.
    importance_column, noise_column : str
        A column with each event's importance, or its noise. An empty cell is 1.
    importance, noise : str, list of str or mapping
        The same, or the numbers that a column's values stand for: ``{"cup": {"Friendly": 0.5}}``
        or ``"cup:Friendly=0.5"``. Other values are 1.
    home_advantage : bool
        Give the first side the effect ``"home advantage"``, except at a neutral venue.
    effect, competitor_effect : str or list of str
        Columns with an effect for each value (``"constructor=ferrari"``), and for each competitor
        and value (``"Ana @ surface=Clay"``).
    effect_drift_scale : float
        The ``drift_scale`` of those effects. By default they do not drift.
    covariate : str or list of str
        Columns of numbers, each with one signed slope: an effect whose key is the column's name.
        ``"rest"`` also finds ``home_rest`` and ``away_rest``, and ``"rest:x,y"`` names such a pair.
    attributes : path or frame
        A row for each competitor, with its name and its attributes. A birth date is ``born``.
    age_column : str or list of str
        The age of each side, which gives ``born``, if it is not such as ``winner_age``.
    unranked : {"last", "skip"}
        What a rank such as DNF means. By default it is refused.
    since, until : time or str
        Keep this range, both ends included.
    where : mapping or list of str
        Keep the rows with ``{"tier": "tour"}``, ``["tier=tour"]`` or ``["tier!=futures"]``.
    top_competitors : int
        Keep the events among this many of the most active competitors.
    format, sheet, encoding, delimiter, decimal, date_order, time_format, member_separator : str
        How the file is written, where that cannot be seen.

    Raises
    ------
    InvalidParameter
        Naming the file, row, column and value.
    """
    names = Options.names()
    model = parse_parts({name: value for name, value in options.items() if name not in names})
    parts = {name: model[name] for name in PARTS if model.get(name) is not None}
    known = [*names, *PARTS, "unknown_keys", "fields", *DEFAULT_MODEL.updated(**parts).ranges()]
    if unknown := model.keys() - set(known):
        name = min(unknown)
        raise InvalidParameter(f"read_history has no option {name!r}.{suggestion(name, known)}")
    results = read_results(source, _only(options, *names), model)
    for text in results.log.notes:
        logging.getLogger("ttt_pp").info("%s", text)
    for text in results.log.warnings:
        warn(text)
    inside(results.history).unsaid = list(CHECKS)
    return results.history


def _only(values: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in names}


def read_results(
    source: Any,
    given: Mapping[str, Any],
    changes: Mapping[str, Any],
    *,
    onto: History | None = None,
) -> Results:
    """Read a source with the ``given`` options, under the model with ``changes``.

    The results are added to a copy of ``onto``, whose model and kinds of effect carry over.
    """
    log, past = Log(), None if onto is None else inside(onto).record
    changes = {name: value for name, value in changes.items() if value is not None}
    model = (past.model if past else FILE_MODEL).updated(**changes)
    options = Options.of({**(options_of(past) if past else {}), **given})
    if options.outcome is None and "score_likelihood" in changes:
        options = dataclasses.replace(options, outcome="scores")
    batch = read_batch(source, options, log, like=past)
    record = Record.of(batch.table, model, batch.changes)
    if options.top_competitors is not None:
        record = most_active(record, options.top_competitors).without_unplayed()
    if not len(record.table):
        raise InvalidParameter(
            f"{name_of(source)} has no results{' in the rows chosen' * _chooses(options)}. "
            + " ".join(log.warnings or ["It needs at least one."])
        )
    log.notes.insert(0, f"{name_of(source)}: {summary(record)}.")
    if past and past.table.clock.is_calendar and not record.table.clock.is_calendar:
        raise InvalidParameter(
            f"{name_of(source)} has no dates, but the earlier results do. Name their column with "
            f"{flag('time_column')}, or their form with {flag('time_format')}."
        )
    if past:
        log.warnings += [
            f"The {name} of earlier events varies, but that of the new ones is 1. To read theirs, "
            f"give {flag(name)} again."
            for name in stakes_of(past.table)
            if name not in options.columns
        ]
        record = joined(past.with_model(model), record.table, batch.changes, log)
    if options.attributes is not None:
        record = with_attributes(record, options, log)
    record = with_scaled_priors(record)
    log.notes += _field_notes(record)
    estimated = "p_draw" not in changes and model.p_draw == 0 and batch.could_tie
    log.warnings += idle_warnings(changes, record)
    history = history_of(
        (_with_draws(record, log) if estimated else record).checked(),
        estimated=frozenset({"p_draw"} if estimated else ()),
        starts=None if onto is None else inside(onto).starts,
    )
    return Results(history, log)


def idle_warnings(changes: Mapping[str, Any], record: Record) -> list[str]:
    """Return a warning for each parameter that was set, but that nothing in the record uses."""
    needs, scores = {}, record.model.score_likelihood
    if not record.table.scored.any():
        names = ("score_scale", "score_sigma", "score_likelihood")
        needs = dict.fromkeys(names, f"{flag('outcome')} 'scores'")
    else:
        other = f"another {flag('score_likelihood')} than {format_likelihood(scores)}"
        needs = {f"score_{n}": other for n in ("scale", "sigma") if not scores.depends_on(n)}
    if not record.table.ranked.any():
        needs["rank_likelihood"] = f"{flag('outcome')} 'ranks'"
    elif not record.can_draw.any():
        needs["p_draw"] = f"ranked events of two teams, or {flag('fields')} 'chained'"
    ages = any(isinstance(part, AgeDrift) for part in parts_of(record.model.drift))
    unaged = [
        f"The drift of age changes nothing without birth dates. Give {flag('attributes')} or "
        f"{flag('age_column')}."
    ] * (ages and not record.settings.attributes.values.get("born"))
    if not record.settings.effect.any():
        needs["effect_sigma"] = f"an effect, such as {flag('home_advantage')}"
    return unaged + [
        f"{flag(name)} changes nothing in these results without {need}."
        for name, need in needs.items()
        if name in changes
    ]


def options_of(record: Record) -> dict[str, Any]:
    """Return the options that read more rows as those of a record were read."""
    scored = len(record.table) and record.table.scored.all()
    outcome = "both" if record.table.has_both.any() else "scores" if scored else None
    slopes = {"covariate": texts} if (texts := list(covariates_of(record).values())) else {}
    return effect_options(record) | slopes | {"outcome": outcome}


def _chooses(options: Options) -> bool:
    limits = (options.since, options.until, options.top_competitors)
    return bool(options.where) or any(limit is not None for limit in limits)


def summary(record: Record) -> str:
    """Say how many events, competitors and effects a record has, and over what time."""
    table, effects = record.table, int(record.settings.effect.sum())
    first, last = table.clock.decode([table.time.min(), table.time.max()])
    return (
        f"{counted(len(table), 'event')} among {counted(len(table.keys) - effects, 'competitor')}"
        f"{' and ' + counted(effects, 'effect') if effects else ''}, from {first} to {last}"
    )


def _field_notes(record: Record) -> list[str]:
    if not (exact := record.is_exact_field).any():
        return []
    gaps = record.table.layout.gaps
    ties = int(gaps.tied[np.repeat(exact, np.diff(gaps.start))].sum())
    unordered = f" Equal ranks there ({counted(ties, 'adjacent tie')}) are unordered, not drawn."
    return [
        f"Fields are exact in {counted(int(exact.sum()), 'event')} of three or more teams."
        f"{unordered * bool(ties)} Chain them with {flag('fields')}."
    ]


def _with_draws(record: Record, log: Log) -> Record:
    if not (share := observed_p_draw(record)):
        return record
    draws, noun = record.draws, "two-team event" if record.is_exact_field.any() else "comparison"
    log.notes.append(
        f"p_draw is {share:.4g}, from {counted(int(draws.sum()), 'tie')} in "
        f"{counted(len(draws), noun)}. Set another with {flag('p_draw')}."
    )
    return dataclasses.replace(record, model=record.model.updated(p_draw=share))


def read_batch(
    source: Any, options: Options, log: Log, *, like: Record | None = None, rows: Rows = "played"
) -> Batch:
    """Read the events of a source, with keys of the type that ``like`` has.

    Unless only the "played" ``rows`` are read, results are left at 0 and a missing time is NaN.
    """
    sheet = read_sheet(source, Finder(name_of(source), options, fixtures=rows == "all"), log)
    log.notes.append(f"Columns: {sheet.roles}.")
    is_file = isinstance(source, str | os.PathLike) or hasattr(type(source), "read")
    context = layouts.Context(options, log, as_text=is_file)
    if rows == "played":
        log.warnings += absent_levels(sheet, options)
    sheet = sheet.filtered(options, log)
    clock, time = _times(sheet, context, fixtures=rows != "played")
    kept = within(time, clock, options.since, options.until) | np.isnan(time)
    sheet, time = sheet.take(kept), _take(time, kept)
    one_a_row = sheet.roles.layout == "participants"
    if rows == "unplayed":
        kept = np.isnan(read_outcomes(sheet, context)[:, 0])
        if one_a_row:
            event = layouts.event_numbers(sheet, time)
            kept &= ~np.isin(event, event[~kept])
        sheet, time = sheet.take(kept), time[kept]
    if rows != "played":
        context = dataclasses.replace(context, options=dataclasses.replace(options, outcome=None))
        outcomes: Floats = np.zeros((len(time), 1 if one_a_row else 2))
    else:
        outcomes = read_outcomes(sheet, context)
        kept = _played(sheet, time, outcomes, log)
        sheet, time, outcomes = sheet.take(kept), _take(time, kept), _take(outcomes, kept)
        if "rank" in sheet and not context.both:
            _check_places_of_zero(sheet, time, outcomes[:, 0], log)
    build = layouts.participants if one_a_row else layouts.two_sided
    events = build(sheet, time, outcomes, context)
    shared = one_a_row and any(name in sheet for name in STAKES)
    stakes = read_stakes(sheet, options, layouts.event_numbers(sheet, time) if shared else None)
    arrays: dict[str, Any] = {"scored": np.array(context.scored), **events.arrays, **stakes}
    table = EventTable(clock=clock, **arrays)
    if like is not None:
        own = {str(key): key for key in like.table.keys}
        table = dataclasses.replace(table, keys=tuple(own.get(str(k), k) for k in table.keys))
    could_tie = options.outcome != "scores" and (sheet.roles.layout != "winners" or "draw" in sheet)
    changes = _effects(table.keys[events.players :], options)
    if "age" in sheet and rows == "played" and len(table):
        changes |= births(table, events.players, sheet, events.teams, "age" in options.columns)
    table, slopes = with_covariates(table, sheet, events.teams, log)
    log.warnings += numeric_effects(sheet) if rows == "played" else []
    return Batch(table, changes | slopes, events.rows, could_tie)


def _take(values: Floats, kept: Flags) -> Floats:
    return values if kept.all() else values[kept]


def _times(sheet: Sheet, context: layouts.Context, fixtures: bool) -> tuple[Clock, Floats]:
    if "time" not in sheet:
        if not fixtures:
            context.log.warnings.append(
                "No column of times was found, so all events are at time 0 and no skill changes. "
                f"Name one with {flag('time_column')}."
            )
        return Clock("integer"), np.full(len(sheet.rows), np.nan if fixtures else 0.0)
    clock, time = read_times(sheet["time"], context.options, sheet.decimal, context.log)
    if not clock.is_calendar:
        _refuse_restarts(sheet, time)
    if context.as_text and clock == Clock("datetime") and not (time % 1 > 0).any():
        return Clock("date"), time  # Parquet from pandas holds dates as midnights.
    return clock, time


def _refuse_restarts(sheet: Sheet, time: Floats) -> None:
    """Refuse a day, week or month that counts within a larger period, and so is out of order."""
    column, dated = sheet["time"], ~np.isnan(time)
    for period in sheet.witnesses("period"):
        known = dated & ~period.blank
        if len(np.unique(period.codes[known])) > 1 and time[known].max() <= 366:
            column.refuse(
                known,
                f"may count from the start of each {period.name!r}, which would put the events out "
                f"of order. Add a column of whole dates or, if it runs on, name it with "
                f"{flag('time_column')}.",
            )


def _played(sheet: Sheet, time: Floats, outcomes: Floats, log: Log) -> Flags:
    """Return the rows that have a result and an opponent, and count the others."""
    played = ~np.isnan(outcomes[:, 0])
    if not played.all():
        log.warnings.append(f"Skipped {sheet.tally(~played)} with no result yet.")
    if (undated := played & np.isnan(time)).any():
        sheet["time"].refuse(
            undated, "is no time, but the row has a result. Fill it in, or drop the row."
        )
    if sheet.roles.layout != "participants":
        return played
    if "event" in sheet and (unnamed := played & sheet["event"].blank).any():
        sheet["event"].refuse(unnamed, "names no event. Fill it in on each of the event's rows.")
    event = layouts.event_numbers(sheet, time)
    of_team = event[played]
    if "team" in sheet:
        of_team = of_team[
            np.unique(layouts.team_numbers(sheet, event)[played], return_index=True)[1]
        ]
    alone = played & (np.bincount(of_team, minlength=len(event))[event] < 2)
    if alone.any():
        log.warnings.append(
            f"Skipped {sheet.tally(alone)} with no opponent in the same event at the same time. "
            f"Check {flag('event_column')}, and the time: if that is a finishing time, set "
            f"{flag('time_column')} to ''."
        )
    return played & ~alone


def _check_places_of_zero(sheet: Sheet, time: Floats, ranks: Floats, log: Log) -> None:
    """Warn of a place of 0 where other events count from 1, for it may mean "did not finish"."""
    if (zero := ranks == 0).any():
        event = layouts.event_numbers(sheet, time)
        if not np.isin(event[ranks == 1], event[zero]).all():
            log.warnings.append(
                f"In {sheet.tally(zero)} the place is 0, which beats 1. If that means no finish, "
                f"write DNF and set {flag('unranked')}."
            )


def _effects(keys: tuple[Any, ...], options: Options) -> Changes:
    settings: dict[str, Any] = {"effect": True}
    if options.effect_drift_scale is not None:
        scale = NON_NEGATIVE.check(flag("effect_drift_scale"), options.effect_drift_scale)
        settings["drift_scale"] = scale
    return dict.fromkeys(keys, settings)
