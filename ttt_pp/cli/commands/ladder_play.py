"""``ttt-pp ladder``: matches, rounds, finals and the close."""

from typing import Annotated

import typer

from ttt_pp.cli.commands.ladder_shared import (
    Db,
    GameName,
    Json,
    SeasonName,
    opened,
    show_json,
    show_match,
    show_matches,
    show_status,
)
from ttt_pp.cli.output import note
from ttt_pp.model.errors import InvalidParameter

MatchId = Annotated[int, typer.Argument(help="The match's id.")]
Limit = Annotated[int | None, typer.Option(help="At most this many matches.")]


def schedule(
    db: Db, game: GameName, season: SeasonName = None, limit: Limit = None, as_json: Json = False
) -> None:
    """Make the matches that are due, after opening a round whose time has come."""
    with opened(db, game, season) as found:
        made = found.schedule(limit=limit)
    show_matches(made, as_json=as_json)
    if not made:
        note("No match can be made now: nobody is due one, or too few versions are free.")


def add_match(
    versions: Annotated[list[int], typer.Argument(help="Version ids, in seat order.")],
    db: Db,
    game: GameName,
    season: SeasonName = None,
    trial: Annotated[bool, typer.Option("--trial", help="Rate nobody.")] = False,
    as_json: Json = False,
) -> None:
    """Schedule a match between versions of your choice."""
    with opened(db, game, season) as found:
        show_match(found.add_match(versions, trial=trial), as_json=as_json)


def start(
    db: Db,
    game: GameName,
    match: Annotated[int | None, typer.Argument(help="Its id; else the oldest scheduled.")] = None,
    season: SeasonName = None,
    as_json: Json = False,
) -> None:
    """Claim a scheduled match and mark it as being played."""
    with opened(db, game, season) as found:
        started = found.start_next() if match is None else found.start(match)
    if started is not None:
        show_match(started, as_json=as_json)
    elif as_json:
        show_json(None)
    else:
        note("No match is scheduled.")


def record(
    match: MatchId,
    ranks: Annotated[list[int], typer.Argument(help="In seat order; lower is better.")],
    db: Db,
    game: GameName,
    season: SeasonName = None,
    scores: Annotated[str | None, typer.Option(help="In seat order, as 21,9. Not rated.")] = None,
    as_json: Json = False,
) -> None:
    """Store a match's result, for count to rate."""
    try:
        points = None if scores is None else [float(score) for score in scores.split(",")]
    except ValueError as error:
        raise InvalidParameter(f"--scores is {scores!r}: give numbers, as 21,9.5.") from error
    with opened(db, game, season) as found:
        show_match(found.record(match, ranks, scores=points), as_json=as_json)


def void(
    match: MatchId,
    db: Db,
    game: GameName,
    season: SeasonName = None,
    reason: Annotated[str, typer.Option(help="Stored with the match.")] = "CANCELLED",
    as_json: Json = False,
) -> None:
    """Cancel a match that has no result."""
    with opened(db, game, season) as found:
        show_match(found.void(match, reason=reason), as_json=as_json)


def count(
    db: Db, game: GameName, season: SeasonName = None, limit: Limit = None, as_json: Json = False
) -> None:
    """Rate the stored results. Safe to kill, and to run twice at once."""
    with opened(db, game, season) as found:
        counted, state = found.count(limit=limit), found.status().state
    if as_json:
        show_json({"counted": counted, "state": state})
    else:
        typer.echo(f"Counted: {len(counted)}. Season: {state}.")


def open_finals(
    db: Db,
    game: GameName,
    season: SeasonName = None,
    quota: Annotated[int | None, typer.Option(help="Matches each; else the policy's.")] = None,
    as_json: Json = False,
) -> None:
    """Open the last round, after which the season closes by itself."""
    with opened(db, game, season) as found:
        show_status(found.open_finals(quota=quota), as_json=as_json)


def set_finals_quota(
    quota: Annotated[int, typer.Argument(help="Matches for each finalist.")],
    db: Db,
    game: GameName,
    season: SeasonName = None,
    as_json: Json = False,
) -> None:
    """Change the quota for all finalists."""
    with opened(db, game, season) as found:
        show_status(found.set_finals_quota(quota), as_json=as_json)
