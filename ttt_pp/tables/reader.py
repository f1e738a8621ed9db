"""From a source to a history: gather the sources' events, and settle the model."""

import dataclasses
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from ttt_pp.history import History, history_of
from ttt_pp.likelihoods.defaults import DEFAULT_MODEL
from ttt_pp.model.clock import Time
from ttt_pp.model.draw_rate import observed_p_draw
from ttt_pp.model.drift import Drift
from ttt_pp.model.errors import InvalidParameter, warn
from ttt_pp.model.internal import inside
from ttt_pp.model.likelihood import RankLikelihood, ScoreLikelihood
from ttt_pp.model.parameters import Fields, Model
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

_Texts = str | Sequence[str]
_Column = str | int
_Columns = _Column | Sequence[_Column]


@dataclass(frozen=True)
class Results:
    """A history, and what was understood of its source."""

    history: History
    log: Log


def read_history(
    source: Any,
    *,
    mu: float | None = None,
    sigma: float | None = None,
    beta: float | None = None,
    drift: Drift | str | None = None,
    p_draw: float | None = None,
    score_sigma: float | None = None,
    score_scale: float | None = None,
    effect_sigma: float | None = None,
    unknown_keys: Literal["reject", "prior"] | None = None,
    fields: Fields | None = None,
    rank_likelihood: RankLikelihood | str | None = None,
    score_likelihood: ScoreLikelihood | str | None = None,
    outcome: Literal["ranks", "scores", "both", "wins"] | None = None,
    importance: _Texts | Mapping[str, Mapping[Any, float]] | None = None,
    noise: _Texts | Mapping[str, Mapping[Any, float]] | None = None,
    home_advantage: bool = False,
    effect: _Texts | None = None,
    competitor_effect: _Texts | None = None,
    effect_drift_scale: float | None = None,
    covariate: _Texts | None = None,
    attributes: Any = None,
    unranked: Literal["last", "skip"] | None = None,
    zero_rank: Literal["first", "unranked"] | None = None,
    listed: Literal["once", "twice"] | None = None,
    wide: Literal["ranks", "scores"] | None = None,
    since: Time | str | None = None,
    until: Time | str | None = None,
    where: _Texts | Mapping[str, Any] | None = None,
    top_competitors: int | None = None,
    skip_bad_rows: bool = False,
    skipped: str | os.PathLike[str] | None = None,
    time_column: _Columns | None = None,
    winner_column: _Columns | None = None,
    loser_column: _Columns | None = None,
    draw_column: _Column | None = None,
    first_column: _Columns | None = None,
    second_column: _Columns | None = None,
    first_score_column: _Column | None = None,
    second_score_column: _Column | None = None,
    result_column: _Column | None = None,
    event_column: _Columns | None = None,
    competitor_column: _Column | None = None,
    team_column: _Column | None = None,
    rank_column: _Column | None = None,
    score_column: _Column | None = None,
    won_column: _Column | None = None,
    weight_column: _Column | None = None,
    home_column: _Column | None = None,
    neutral_column: _Column | None = None,
    age_column: _Columns | None = None,
    importance_column: _Column | None = None,
    noise_column: _Column | None = None,
    format: str | None = None,
    sheet: str | None = None,
    no_header: bool = False,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    time_format: str | None = None,
    member_separator: str | None = None,
    **parameters: float | None,
) -> History:
    """Read results from a file or a frame.

    A row holds a winner and a loser, two sides and their scores or result, or one participant of
    an event. Usual column names are recognised, so most files need no option. An option that ends
    in ``_column`` names a column that is not recognised, and ``""`` ignores one that would be.

    What was understood is logged to ``"ttt_pp"`` at the level INFO. Skipped rows raise a
    `ReliabilityWarning`, and so, at the first fit, does whatever is likely to spoil it.

    Parameters
    ----------
    source : path, open file, pandas or Polars frame, or a list of those
        CSV, TSV, JSON or JSON Lines (each also compressed), Parquet or a workbook. ``"-"`` is
        standard input, and a pattern such as ``"*.csv"`` every file that matches.
    mu, sigma, beta, score_sigma, score_scale, effect_sigma, unknown_keys : optional
        As in `History`, with the same defaults.
    drift, rank_likelihood, score_likelihood : optional
        As in `History`, or as text such as ``"sqrt(gamma=0.1)"`` or ``"poisson(rate=1.3)"``.
    p_draw : float, optional
        By default, the share of draws in the events of two teams, or with chained fields among all
        adjacent teams.
    fields : {"exact", "chained"}, optional
        The model of three or more teams. Unlike in `History`, the default is ``"exact"``.
    outcome : {"ranks", "scores", "both", "wins"}, optional
        Whether scores only order the teams, are observed, are observed beside who won, or count
        games won. The default is "ranks", or "scores" where a ``score_likelihood`` is given.
    importance, noise : str, list of str or mapping, optional
        A column with that number of each `Event`, or the numbers that a column's values stand for:
        ``{"cup": {"Friendly": 0.5}}`` or ``"cup:Friendly=0.5"``. Other values and empty cells
        are 1.
    home_advantage : bool
        Give the side at home the effect ``"home advantage"``. That is the first side, unless a
        column gives the venue.
    effect : str or list of str, optional
        Columns with an effect for each value, such as ``"constructor=ferrari"``.
    competitor_effect : str or list of str, optional
        Columns with an effect for each competitor and value, such as ``"Ana @ surface=Clay"``.
    effect_drift_scale : float, optional
        The ``drift_scale`` of those effects. By default they do not drift.
    covariate : str or list of str, optional
        Columns of numbers, each with one signed slope: an effect whose key is the column's name.
        ``"rest"`` also finds ``home_rest`` and ``away_rest``, and ``"rest:x,y"`` names such a pair.
    attributes : path or frame, optional
        A row for each competitor, with its name and its attributes. A birth date is ``born``.
    unranked : {"last", "skip"}, optional
        What a rank such as DNF means. By default it is refused.
    zero_rank : {"first", "unranked"}, optional
        What a rank of 0 or −1 means. By default it is unranked where events count from 1.
    listed : {"once", "twice"}, optional
        Whether each game is listed from both sides. By default the rows decide.
    wide : {"ranks", "scores"}, optional
        The table has a row for each event and a column for each competitor, which holds these.
    since, until : time or str, optional
        Keep this range, both ends included. A year, a month or a day counts whole.
    where : mapping, str or list of str, optional
        Keep the rows with ``{"tier": "tour"}``, ``["tier=tour"]`` or ``["tier!=futures"]``.
    top_competitors : int, optional
        Keep the events among this many of the most active competitors.
    skip_bad_rows : bool
        Leave out rows such as a self-match, or one with no name or time, which are else refused.
    skipped : path, optional
        Write the rows that were left out to this table, each with its reason.
    time_column : str or list of str, optional
        The date or time. Several are joined: a date's parts, or a season and a day.
    winner_column, loser_column : str or list of str, optional
        The winner and the loser, with a column for each member.
    draw_column : str, optional
        True where the winner and the loser in fact drew.
    first_column, second_column : str or list of str, optional
        The two sides, with a column for each member.
    first_score_column, second_score_column : str, optional
        The scores of the two sides, or of the winner and the loser.
    result_column : str, optional
        The result of two sides: ``2-1``, ``H``, ``D`` or ``A``, 1, 0.5 or 0, or the winner's name.
    event_column : str or list of str, optional
        With one row for each participant, what names its event.
    competitor_column, team_column : str, optional
        The participant, and its team within the event.
    rank_column, score_column, won_column : str, optional
        The participant's place, where lower is better; its score, where higher is; or if it won.
    weight_column : str, optional
        The participant's weight in its team, or beside two sides the event's importance.
    home_column, neutral_column : str, optional
        The venue of the first side, the winner or the participant; and whether it is neutral.
    age_column : str or list of str, optional
        The age of each side, which gives the attribute ``born``.
    importance_column, noise_column : str, optional
        The same as a column's name given to ``importance`` or ``noise``.
    format : str, optional
        Such as ``"csv"``, ``"jsonl.gz"``, ``"parquet"`` or ``"xlsx"``. By default, the file's
        ending decides.
    sheet : str, optional
        The sheet of a workbook, or the list in a JSON document.
    no_header : bool
        The file has no header. Name its columns by position, from 1.
    encoding, delimiter : str, optional
        The text's encoding, such as ``"cp1250"``, and the character between cells.
    decimal : {".", ","}, optional
        The decimal mark, where nothing in a column settles it.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of a date such as 01/02/2024, where nothing in its column settles it.
    time_format : str, optional
        ``"number"``, ``"unix"``, ``"unix-ms"``, ``"excel"``, or a pattern for ``strptime``.
    member_separator : str, optional
        The text between the members of a team in one cell, such as ``"/"``.
    **parameters
        Other values for the drift's or a likelihood's parameters: ``gamma=0.01``, ``score_nu=3``.

    Raises
    ------
    InvalidParameter
        Naming the file, row, column and value.
    """
    options = {k: v for k, v in locals().items() if k not in ("source", "parameters")}
    given = {name: options.pop(name) for name in Options.names()}
    model = parse_parts({k: v for k, v in options.items() if v is not None} | parameters)
    parts = {name: model[name] for name in PARTS if name in model}
    known = [*given, *options, *DEFAULT_MODEL.updated(**parts).ranges()]
    if unknown := model.keys() - set(known):
        name = min(unknown)
        raise InvalidParameter(f"read_history has no option {name!r}.{suggestion(name, known)}")
    results = read_results(source, given, model)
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
