"""Options and printing that the ladder's commands share."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ttt_pp.cli.output import print_json, print_table, warn
from ttt_pp.model.errors import InvalidParameter

if TYPE_CHECKING:
    from ttt_pp.ladder import Match, Policy, Season, Standing, Status

Db = Annotated[Path, typer.Option("--db", envvar="TTT_PP_DB", help="The ladder's SQLite file.")]
GameName = Annotated[str, typer.Option("--game", envvar="TTT_PP_GAME", help="The game.")]
_SEASON = typer.Option(
    "--season", envvar="TTT_PP_SEASON", help="The season; else the featured one."
)
SeasonName = Annotated[str | None, _SEASON]
NamedSeason = Annotated[str, typer.Option("--season", envvar="TTT_PP_SEASON", help="The season.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
PolicyFile = Annotated[
    Path | None, typer.Option("--policy", help="A JSON object of policy settings.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="A policy setting, as rounds=true. Repeatable."
    ),
]


@contextmanager
def opened(db: Path, game: str, season: str | None) -> Iterator[Season]:
    """Open the season that a command works on."""
    from ttt_pp.ladder import Ladder

    with Ladder(db) as ladder:
        yield ladder.season(game, season)


def status_command(method: str, summary: str) -> Callable[..., None]:
    """Return the command that calls a `Season` method without arguments, and prints the status."""

    def command(db: Db, game: GameName, season: SeasonName = None, as_json: Json = False) -> None:
        with opened(db, game, season) as found:
            show_status(getattr(found, method)(), as_json=as_json)

    command.__name__, command.__doc__ = method, summary
    return command


def read_policy(file: Path | None, settings: list[str] | None, **defaults: Any) -> Policy:
    """Build a policy from a file, then from ``NAME=VALUE`` settings, whose values are JSON."""
    from ttt_pp.ladder import Policy

    chosen = {} if file is None else _parsed(file.read_bytes(), f"The policy file {str(file)!r}")
    if not isinstance(chosen, dict):
        raise InvalidParameter(f'{str(file)!r} must hold one object, as {{"rounds": true}}.')
    for setting in settings or []:
        name, _, text = setting.partition("=")
        chosen[name] = text if name == "matchmaking" else _parsed(text, f"--set {setting!r}")
    return Policy.from_dict(defaults | chosen)


def _parsed(text: str | bytes, where: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidParameter(
            f"{where} is not understood ({error}): write values in JSON, as 12, 0.5 or true."
        ) from error


def show_json(records: Any) -> None:
    """Print records as JSON."""
    from ttt_pp.ladder.records import plain

    print_json(plain(records))


def show_rows(records: Sequence[Any], columns: str, *, as_json: bool) -> None:
    """Print records, or dictionaries, as a table of the named columns or as JSON in full."""
    from ttt_pp.ladder.records import plain

    if as_json:
        show_json(records)
        return
    import pandas as pd

    names = columns.split()
    frame = pd.DataFrame([[row[name] for name in names] for row in plain(records)], columns=names)
    print_table(frame)


def show_standings(rows: list[Standing], *, as_json: bool) -> None:
    """Print standings, or a podium."""
    columns = "place model owner version class size rating provisional season_matches round_matches"
    show_rows(rows, columns, as_json=as_json)


def show_matches(matches: list[Match], *, as_json: bool) -> None:
    """Print matches, one a line, with their seats in order."""
    if as_json:
        show_json(matches)
        return
    for match in matches:
        seats = ", ".join(f"{seat.model}@{seat.version}" for seat in match.seats)
        state = f"{match.state} ({match.void_reason})" if match.void_reason else match.state
        typer.echo(f"{'Trial' if match.trial else 'Match'} {match.id}, {state}: {seats}")


def show_match(match: Match, *, as_json: bool) -> None:
    """Print one match: an object in JSON, and otherwise its line."""
    if as_json:
        show_json(match)
    else:
        show_matches([match], as_json=False)


def show_status(status: Status, *, as_json: bool) -> None:
    """Print where a season stands, and raise its notice on standard error."""
    from ttt_pp.ladder.records import plain

    if as_json:
        show_json(status)
    else:
        for name, value in plain(status).items():
            if value is not None and name != "notice":
                typer.echo(f"{name.replace('_', ' ')}: {value}")
    if status.notice:
        warn(status.notice)
