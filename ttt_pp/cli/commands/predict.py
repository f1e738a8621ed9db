"""``ttt-pp predict``: the chances in one match-up or field, or in a file of fixtures."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ttt_pp.cli import fitting
from ttt_pp.cli.options import Reading, with_history_options
from ttt_pp.cli.output import note, print_json, print_table
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import inside

if TYPE_CHECKING:
    from ttt_pp.history import History
    from ttt_pp.model.events import Member
    from ttt_pp.posterior import Posterior
    from ttt_pp.tables.fixtures import Fixture

# With a file of results, these flags are about that file and not about the fixtures.
_RESULTS_ONLY = (
    *("since", "until", "where", "top_competitors", "format", "sheet", "result_column"),
    *("first_score_column", "second_score_column", "rank_column", "score_column", "draw_column"),
)
_NAME_TEAMS = (
    "Name two or more teams after the file, or give --entrants, --active-since or --fixtures."
)


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command()(predict)


@with_history_options
def predict(
    reading: Reading,
    file: Annotated[Path, typer.Argument(help="A saved fit, or results to fit first.")],
    teams: Annotated[
        list[str] | None, typer.Argument(help="Two or more teams. Join members with '+'.")
    ] = None,
    entrants: Annotated[
        Path | None, typer.Option(help="A text file of further teams, one on each line.")
    ] = None,
    active_since: Annotated[
        str | None, typer.Option(help="Also enter everyone who has played since then.")
    ] = None,
    top: Annotated[
        list[int] | None,
        typer.Option(min=1, help="Give the chance of the first N places. Repeatable. Default: 3."),
    ] = None,
    ranks: Annotated[
        str | None,
        typer.Option(help="Give the chance of these ranks, as 1,2,2. Any further teams are last."),
    ] = None,
    fixtures: Annotated[
        Path | None, typer.Option(help="A file of line-ups. Default: FILE's unplayed rows.")
    ] = None,
    at: Annotated[
        str | None, typer.Option(help="The date or time, where a fixture has none of its own.")
    ] = None,
    neutral: Annotated[
        bool, typer.Option("--neutral", help="Give the first team no home advantage.")
    ] = False,
    given: Annotated[
        list[str] | None,
        typer.Option(help="COLUMN=VALUE of a --competitor-effect or --covariate. Repeatable."),
    ] = None,
    newcomers: Annotated[
        bool, typer.Option("--newcomers", help="Answer for unknown names from the prior.")
    ] = False,
    noise: Annotated[
        list[str] | None,
        typer.Option(help="A number for all that is predicted; COLUMN or COLUMN:VALUE=NUMBER."),
    ] = None,
    total: Annotated[
        int | None, typer.Option(min=1, help="The points to be played, for binomial.")
    ] = None,
    lines: Annotated[
        int, typer.Option(min=0, help="How many score lines to list, where scores are counts.")
    ] = 3,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="Write the table to a .csv, .tsv, .jsonl or .parquet.")
    ] = None,
    method: fitting.MethodFlag = None,
    threads: fitting.ThreadsFlag = None,
    draws: fitting.DrawsFlag = None,
    probes: fitting.ProbesFlag = None,
    seed: fitting.SeedFlag = 0,
) -> None:
    """Forecast a match-up, a field, or each fixture in a file."""
    from ttt_pp.cli import entrants as field
    from ttt_pp.cli.forecasts import Forecaster, as_text
    from ttt_pp.cli.scoring import check_total
    from ttt_pp.tables.export import check_destination, write_table
    from ttt_pp.tables.fixtures import match_up, strangers
    from ttt_pp.tables.slices import time_of

    own_noise = _split_noise(noise or [], reading)
    is_saved = fitting.is_saved_fit(file)
    is_stream = str(file) == "-" or (file.exists() and not file.is_file())
    names = [*(teams or ()), *(field.lines_of(entrants) if entrants else ())]
    is_match = bool(names) or active_since is not None
    if len(names) == 1 and active_since is None:
        raise InvalidParameter(_NAME_TEAMS)
    conditions = bool(neutral or given or ranks is not None)
    _check_request(is_match, fixtures, is_saved or is_stream, conditions)
    if out:
        fitting.check_outputs([file, fixtures, entrants, reading.given.get("attributes")], [out])
        check_destination(out)
    history, saved = fitting.reopen(file, reading) if is_saved else (reading.history(file), None)
    record = inside(history).record
    check_total(total, record.model.score_likelihood, scored=bool(record.table.scored.any()))
    if is_saved:
        fitting.warn_of_idle(history, reading)
    time = None if at is None else time_of(at, record.table.clock)
    if is_match:
        if is_saved:
            fitting.refuse_unused(reading, "with a saved fit and one match-up")
        players = field.named(history, names, newcomers)
        if active_since is not None:
            players = field.with_active(history, players, active_since, time)
        games = [match_up(record, players, time=time, neutral=neutral, conditions=given or [])]
    else:
        if own_noise is not None:
            reading.given |= {"noise": None, "noise_column": ""}
        games = _read(fixtures or file, history, reading, is_saved, unplayed=fixtures is None)
        games = [dataclasses.replace(g, time=time) if g.time is None else g for g in games]
    if own_noise is not None:
        games = [dataclasses.replace(game, noise=own_noise) for game in games]
    wanted = None if ranks is None else field.ranks_of(ranks, len(games[0].teams))
    unseen = strangers(record, games, newcomers=newcomers)
    engine = fitting.Fitting(method=method, threads=threads, draws=draws, probes=probes, seed=seed)
    fit = _knowing(engine.run(history, reading, saved), unseen)
    _tell(games, unseen, history, reading)
    forecaster = Forecaster(fit, total, lines, top or [])
    ranking = {"ranking": forecaster.ranking(games[0], wanted)} if wanted else {}
    frame = forecaster.table(games)
    reading.tell(list(forecaster.notes), [])
    if out:
        write_table(as_text(frame), out)
        note(f"Wrote {out}.")
    if as_json:
        document = {"version": 1, "method": fit.method, "forecasts": frame}
        print_json(document | ranking | {"notes": reading.notes})
        return
    if not out:
        # The larger the field, the smaller its chances.
        digits = max(3, len(str(max(len(game.teams) for game in games))) + 1)
        print_table(as_text(frame).dropna(axis="columns", how="all"), digits=digits)
    for found in ranking.values():
        print(
            "The ranks have probability {probability:.3g} (log {log_probability:z.2f}).".format_map(
                found
            )
        )


def _split_noise(texts: list[str], reading: Reading) -> float | None:
    """Return the number among the values of --noise. The others name a column, for ``reading``."""
    from ttt_pp.model.ranges import POSITIVE

    number = None
    for text in texts:
        try:
            number = float(text)
        except ValueError:
            reading.given.setdefault("noise", []).append(text)
    return None if number is None else POSITIVE.check("--noise", number)


def _check_request(is_match: bool, fixtures: Path | None, no_rows: bool, conditions: bool) -> None:
    if is_match and fixtures:
        raise InvalidParameter("Name teams, or give --fixtures, but not both.")
    if no_rows and not is_match and not fixtures:
        raise InvalidParameter(_NAME_TEAMS)
    if conditions and not is_match:
        raise InvalidParameter(
            "--neutral, --given and --ranks describe one match-up, so name its teams. In a file of "
            "fixtures, give the first two as columns."
        )


def _read(
    path: Path, history: History, reading: Reading, is_saved: bool, *, unplayed: bool
) -> list[Fixture]:
    from ttt_pp.tables.fixtures import read_fixtures
    from ttt_pp.tables.options import Log

    ignored = () if is_saved or unplayed else _RESULTS_ONLY
    options = {name: value for name, value in reading.options.items() if name not in ignored}
    log = Log()
    games = read_fixtures(path, options, inside(history).record, log, unplayed=unplayed)
    if not games and not unplayed:
        raise InvalidParameter(f"{path} has no fixtures. It needs a row for each line-up.")
    if not games:
        raise InvalidParameter(
            f"{path} has no unplayed fixtures. Name teams, or give a file of them with --fixtures."
        )
    if not unplayed:
        reading.tell([f"{path}: {len(games):,} to predict.", *log.notes], log.warnings)
    return games


def _knowing(fit: Posterior, unseen: dict[Hashable, Member]) -> Posterior:
    """Return the same fit with more keys. They have no events, so the solution still holds."""
    from ttt_pp.history import History
    from ttt_pp.posterior import Posterior

    if not unseen:
        return fit
    history = History.from_posterior(fit)
    inside(history).add([], list(unseen.values()))
    return Posterior(inside(history).record, inside(fit).solution)


def _tell(
    games: list[Fixture], unseen: dict[Hashable, Member], history: History, reading: Reading
) -> None:
    from ttt_pp.model.words import quoted
    from ttt_pp.tables.covariates import covariates_of
    from ttt_pp.tables.seats import HOME

    notes, warnings, table = [], [], inside(history).record.table
    if unseen:
        notes.append(f"With no results, these are taken from the prior: {quoted(unseen, 5)}.")
    if games[0].row is None and any(member.key == HOME for member in games[0].teams[0]):
        notes.append(f"{games[0].names[0]} is at home. For a neutral venue, pass --neutral.")
    seated = {member.key for member in games[0].teams[0]}
    for key in covariates_of(inside(history).record) if games[0].row is None else ():
        if key not in seated:
            notes.append(f"{key!r} favours no team. To set it, pass --given '{key}=NUMBER'.")
    times = [table.clock.position(game.time) for game in games if game.time is not None]
    if times and min(times) < table.time.max():
        warnings.append(
            "The fit holds results from after a predicted time, so that is hindsight and no "
            "forecast. Cut the results off with --until, or score forecasts with ttt-pp backtest."
        )
    reading.tell(notes, warnings)
