"""``ttt-pp ladder``: reading, exporting and serving a season."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ttt_pp.cli.commands.ladder_shared import (
    Db,
    GameName,
    Json,
    SeasonName,
    opened,
    show_match,
    show_matches,
    show_rows,
    show_standings,
)
from ttt_pp.cli.output import note
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.files import write_whole


def standings(
    db: Db,
    game: GameName,
    season: SeasonName = None,
    ladder: Annotated[str, typer.Option(help="open, or a class.")] = "open",
    retired: Annotated[
        bool, typer.Option("--retired", help="Add superseded and withdrawn versions.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show the table."""
    with opened(db, game, season) as found:
        show_standings(found.standings(ladder=ladder, retired=retired), as_json=as_json)


def podium(db: Db, game: GameName, season: SeasonName = None, as_json: Json = False) -> None:
    """Show the top three stored when the season closed."""
    with opened(db, game, season) as found:
        show_standings(found.podium(), as_json=as_json)


def matches(
    db: Db,
    game: GameName,
    season: SeasonName = None,
    state: Annotated[
        str | None, typer.Option(help="scheduled, started, finished, counted or void.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the matches."""
    with opened(db, game, season) as found:
        show_matches(found.matches(state=state), as_json=as_json)


def match(
    match: Annotated[int, typer.Argument(help="The match's id.")],
    db: Db,
    game: GameName,
    season: SeasonName = None,
    as_json: Json = False,
) -> None:
    """Show a match's result and rating changes."""
    from ttt_pp.ladder.records import plain

    with opened(db, game, season) as found:
        detail = found.match(match)
    show_match(detail, as_json=as_json)
    if not as_json:
        seats = plain(detail.seats)
        columns = ["seat model version rank score", *(seats[0]["rating_change"] or {})]
        rows = [seat | (seat["rating_change"] or {}) for seat in seats]
        show_rows(rows, " ".join(columns), as_json=False)


def export(
    out: Annotated[Path, typer.Argument(help="A .json file, or a table: .csv, .parquet, ...")],
    db: Db,
    game: GameName,
    season: SeasonName = None,
    by: Annotated[str, typer.Option(help="A table's competitors: version or model.")] = "version",
) -> None:
    """Write the whole season as JSON, or its rated matches as a table that rate reads."""
    with opened(db, game, season) as found:
        if out.exists() and out.samefile(db):
            raise InvalidParameter(f"{str(out)!r} is the ladder itself: export to another file.")
        if out.suffix.lower() == ".json":
            write_whole(out, json.dumps(found.to_dict(), indent=2) + "\n")
        else:
            from ttt_pp.tables.export import write_table

            write_table(found.to_frame(by=by), out)
            if found.policy.seats > 2:
                note(f"The season's model has --fields chained --p-draw {found.policy.p_draw:g}.")
    note(f"Wrote {out}.")


def serve(
    db: Db,
    port: Annotated[int, typer.Option(help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Serve standings and matches over HTTP, read-only."""
    try:
        from ttt_pp.ladder import server
    except ModuleNotFoundError as error:
        raise InvalidParameter(str(error)) from error

    server.serve(db, host=host, port=port, announce=lambda url: note(f"Serving on {url}"))
