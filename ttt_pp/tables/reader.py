"""From a source to a history: gather the sources' events, and settle the model."""

import dataclasses
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ttt_pp.history import History, history_of
from ttt_pp.likelihoods.defaults import DEFAULT_MODEL
from ttt_pp.model.draw_rate import observed_p_draw
from ttt_pp.model.errors import InvalidParameter, warn
from ttt_pp.model.internal import inside
from ttt_pp.model.parameters import Model
from ttt_pp.model.record import Record
from ttt_pp.model.words import counted, flag
from ttt_pp.tables.advice import CHECKS, idle_warnings
from ttt_pp.tables.attributes import with_attributes
from ttt_pp.tables.batches import Batch, read_batch
from ttt_pp.tables.covariates import covariates_of, with_scaled_priors
from ttt_pp.tables.drift_text import PARTS, parse_parts
from ttt_pp.tables.mirrors import counted_once
from ttt_pp.tables.options import Log, Options, stakes_of, suggestion
from ttt_pp.tables.seats import effect_options
from ttt_pp.tables.slices import most_active
from ttt_pp.tables.sources import name_of, sources_in
from ttt_pp.tables.updates import joined, stacked

FILE_MODEL = DEFAULT_MODEL.updated(fields="exact")
"""The model of a file, and of any command, where nothing else is said."""


@dataclass(frozen=True)
class Results:
    """A history, and what was understood of its source."""

    history: History
    log: Log


def read_history(source: Any, **options: Any) -> History:
    """Read results from a file or a frame.

    A row holds a winner and a loser, two sides and their scores or result, or one participant of
    an event. Usual column names are recognised. What was understood is logged to ``"ttt_pp"`` at
    the level INFO. Skipped rows raise a `ReliabilityWarning`, and so, at the first fit, does
    whatever is likely to spoil it.

    Parameters
    ----------
    source : path, open file, pandas or Polars frame, or a list of those
        CSV, TSV, JSON or JSON Lines (each also gzipped), Parquet or xlsx. ``"-"`` is standard
        input, and a pattern such as ``"*.csv"`` every file that matches.
    **options
        `History`'s arguments, and its parts' parameters by name (``gamma=0.01``). A drift or a
        likelihood may be a text, such as ``"poisson(rate=1.3)"``. Unlike in `History`,
        ``fields`` is ``"exact"`` by default, and ``p_draw`` the share of draws in the events of two
        teams, or with chained fields among all adjacent teams. Also those below.
    time_column, winner_column, loser_column, draw_column : str or list of str
    first_column, second_column, first_score_column, second_score_column, result_column : str
    event_column, competitor_column, team_column, rank_column, score_column, weight_column : str
    won_column, home_column, neutral_column : str
        Name a column that is not recognised. A side, an event or the time may have several.
        ``""`` ignores one that would be.
    outcome : {"ranks", "scores", "both", "wins"}
        Whether scores only order the teams, are observed, are observed beside who won, or count
        games won. The default is "ranks", or "scores" where a ``score_likelihood`` is given.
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
    zero_rank, listed, wide : str
        Whether a rank of 0 is "first" or "unranked", whether each game is listed "once" or
        "twice", and whether a table with a column for each item holds "ranks" or "scores".
    skip_bad_rows, no_header : bool
        Leave out rows such as a self-match. Name the columns by position, from 1.
    skipped : path
        Write the rows that were left out to this table.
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
    results = read_results(source, {k: v for k, v in options.items() if k in names}, model)
    for text in results.log.notes:
        logging.getLogger("ttt_pp").info("%s", text)
    for text in results.log.warnings:
        warn(text)
    inside(results.history).unsaid = list(CHECKS)
    return results.history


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
    sources = sources_in(source)
    record, batches = _read_all(sources, options, model, log, past)
    label, index = name_of(sources), record.table.index
    settings = {key: own for b in batches for key, own in b.changes.items() if key in index}
    if options.top_competitors is not None:
        record = most_active(record, options.top_competitors).without_unplayed()
    if not len(record.table):
        chosen = options.where or {options.since, options.until, options.top_competitors} != {None}
        raise InvalidParameter(
            f"{label} has no results{' in the rows chosen' * bool(chosen)}. "
            + " ".join(log.warnings or ["It needs at least one."])
        )
    log.notes.insert(0, f"{label}: {summary(record)}.")
    if past and past.table.clock.is_calendar and not record.table.clock.is_calendar:
        raise InvalidParameter(
            f"{label} has no dates, but the earlier results do. Name their column with "
            f"{flag('time_column')}, or their form with {flag('time_format')}."
        )
    if past:
        log.warnings += [
            f"The {name} of earlier events varies, but that of the new ones is 1. To read theirs, "
            f"give {flag(name)} again."
            for name in stakes_of(past.table)
            if name not in batches[0].roles.columns
        ]
        record = joined(past.with_model(model), record.table, settings, log)
    if options.attributes is not None:
        record = with_attributes(record, options, log)
    record = with_scaled_priors(record)
    log.notes += _field_notes(record)
    estimated = "p_draw" not in changes and model.p_draw == 0 and any(b.could_tie for b in batches)
    log.warnings += idle_warnings(changes, record)
    history = history_of(
        (_with_draws(record, log) if estimated else record).checked(),
        estimated=frozenset({"p_draw"} if estimated else ()),
        starts=None if onto is None else inside(onto).starts,
    )
    pa.default_memory_pool().release_unused()  # It would keep what reading took, through the fit.
    return Results(history, log)


def _read_all(
    sources: list[Any], options: Options, model: Model, log: Log, past: Record | None
) -> tuple[Record, list[Batch]]:
    """Return the events of all the sources, with each game once."""
    batches: list[Batch] = []
    for source in sources:
        own, several = Log(), len(sources) > 1
        batches.append(read_batch(source, options, own, like=past, several=several))
        log.add(own, f"{name_of(source)}: " * several)
    if options.skipped is not None:
        from ttt_pp.tables.export import write_skipped

        write_skipped(log, options.skipped, [*sources, options.attributes])
    batches = [batch for batch in batches if len(batch.table)] or batches[:1]
    changes = {key: own for batch in batches for key, own in batch.changes.items()}
    record = Record.of(stacked([batch.table for batch in batches]), model, changes)
    if len(record.table) and options.listed != "once":
        venue = np.concatenate([batch.venue for batch in batches])
        facing = any(batch.roles.facing for batch in batches)
        if options.listed or any(batch.roles.layout == "sides" for batch in batches):
            record = counted_once(record, venue, log, told=bool(options.listed), facing=facing)
    return record, batches


def options_of(record: Record) -> dict[str, Any]:
    """Return the options that read more rows as those of a record were read."""
    scored = len(record.table) and record.table.scored.all()
    outcome = "both" if record.table.has_both.any() else "scores" if scored else None
    slopes = {"covariate": texts} if (texts := list(covariates_of(record).values())) else {}
    return effect_options(record) | slopes | {"outcome": outcome}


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
