"""``ttt-pp ladder``: games, seasons, members and entrants."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from ttt_pp.cli.commands.ladder_shared import (
    Db,
    GameName,
    Json,
    NamedSeason,
    PolicyFile,
    SeasonName,
    Settings,
    opened,
    read_policy,
    show_json,
    show_rows,
    show_status,
)
from ttt_pp.cli.output import note

if TYPE_CHECKING:
    from ttt_pp.ladder import Entry

Version = Annotated[int, typer.Argument(help="The version's id.")]
MemberName = Annotated[str, typer.Argument(help="The member's name.")]


def create_game(db: Db, game: GameName) -> None:
    """Add a game, creating the database if there is none."""
    from ttt_pp.ladder import Ladder

    with Ladder(db, create=True) as ladder:
        ladder.create_game(game)
    note(f"Created game {game}.")


def create_season(
    db: Db,
    game: GameName,
    season: NamedSeason,
    policy: PolicyFile = None,
    settings: Settings = None,
    private: Annotated[bool, typer.Option("--private", help="Serve it to members only.")] = False,
    as_json: Json = False,
) -> None:
    """Start a season. A game's first public season becomes its featured one."""
    from ttt_pp.ladder import Ladder

    rules = read_policy(policy, settings)
    with Ladder(db) as ladder:
        created = ladder.create_season(game, season, policy=rules, private=private)
        show_status(created.status(), as_json=as_json)


def feature(db: Db, game: GameName, season: NamedSeason) -> None:
    """Make a public season the game's featured one."""
    from ttt_pp.ladder import Ladder

    with Ladder(db) as ladder:
        ladder.feature(game, season)
    note(f"Season {season} is featured.")


def seasons(db: Db, as_json: Json = False) -> None:
    """List the seasons of every game."""
    from ttt_pp.ladder import Ladder

    with Ladder(db) as ladder:
        rows = [status for game in ladder.games() for status in ladder.seasons(game)]
    show_rows(rows, "game season state featured private round", as_json=as_json)


def policy(db: Db, game: GameName, season: SeasonName = None) -> None:
    """Print a season's policy, in the JSON that --policy reads."""
    with opened(db, game, season) as found:
        show_json(found.policy.to_dict())


def add_member(name: MemberName, db: Db, game: GameName, season: NamedSeason) -> None:
    """Print a member's new bearer token, revoking any older one."""
    with opened(db, game, season) as found:
        typer.echo(found.add_member(name))
    note("Only its hash is stored, so this token cannot be shown again.")


def remove_member(name: MemberName, db: Db, game: GameName, season: NamedSeason) -> None:
    """Revoke a member's token."""
    with opened(db, game, season) as found:
        found.remove_member(name)
    note(f"Removed {name}.")


def members(db: Db, game: GameName, season: NamedSeason, as_json: Json = False) -> None:
    """List a season's members."""
    with opened(db, game, season) as found:
        show_rows([{"name": name} for name in found.members()], "name", as_json=as_json)


def submit(
    model: Annotated[str, typer.Argument(help="The model's name.")],
    owner: Annotated[str, typer.Option(help="Whose model it is.")],
    db: Db,
    game: GameName,
    season: SeasonName = None,
    size: Annotated[int, typer.Option(help="In the unit of the policy's classes.")] = 0,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="The organiser's own opponent, admitted at once.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Submit a model's next version."""
    with opened(db, game, season) as found:
        _show(found.submit(model, owner=owner, size=size, baseline=baseline), as_json)


def enter(
    version: Version, db: Db, game: GameName, season: SeasonName = None, as_json: Json = False
) -> None:
    """Submit a version from another season of the game."""
    with opened(db, game, season) as found:
        _show(found.enter(version), as_json)


def admit(
    version: Version,
    db: Db,
    game: GameName,
    season: SeasonName = None,
    skip_trial: Annotated[bool, typer.Option("--skip-trial", help="Waive its trial.")] = False,
    as_json: Json = False,
) -> None:
    """Put a version on the ladder, in place of its model's previous one."""
    with opened(db, game, season) as found:
        _show(found.admit(version, skip_trial=skip_trial), as_json)


def withdraw(
    version: Version, db: Db, game: GameName, season: SeasonName = None, as_json: Json = False
) -> None:
    """Reject a pending version, or retire an active one."""
    with opened(db, game, season) as found:
        _show(found.withdraw(version), as_json)


def entries(db: Db, game: GameName, season: SeasonName = None, as_json: Json = False) -> None:
    """List every version submitted, in any state."""
    with opened(db, game, season) as found:
        columns = "version model owner baseline size class state mu sigma"
        show_rows(found.entries(), columns, as_json=as_json)


def _show(entry: Entry, as_json: bool) -> None:
    if as_json:
        show_json(entry)
    else:
        typer.echo(f"Version {entry.version} of {entry.model} ({entry.size_class}): {entry.state}")
