"""``ttt-pp ladder``: the group of commands, and ``simulate``."""

from collections.abc import Callable
from typing import Annotated

import typer

from ttt_pp.cli.commands import ladder_play as play
from ttt_pp.cli.commands import ladder_read as read
from ttt_pp.cli.commands import ladder_setup as setup
from ttt_pp.cli.commands.ladder_shared import (
    Db,
    GameName,
    Json,
    NamedSeason,
    PolicyFile,
    Settings,
    read_policy,
    show_rows,
    status_command,
)
from ttt_pp.cli.output import note, progress


def simulate(
    db: Db,
    game: GameName,
    season: NamedSeason,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the entrants and their luck.")] = 0,
    models: Annotated[int, typer.Option(help="How many compete.")] = 12,
    weeks: Annotated[int, typer.Option(help="Length before the finals.")] = 4,
    policy: PolicyFile = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Create and feature a season, and play it to its podium from known true skills."""
    from ttt_pp.ladder import Ladder, simulate_season
    from ttt_pp.ladder.records import plain

    rules = read_policy(policy, settings, rounds=True)
    with Ladder(db, create=True) as ladder:
        with progress("Playing the season"):
            truth = simulate_season(
                ladder, game, season, random_seed=seed, policy=rules, models=models, weeks=weeks
            )
        played = ladder.season(game, season)
        table, podium = played.standings(), played.podium()
    rows = [
        plain(row) | {"true_skill": truth[row.version].skill, "day": truth[row.version].day}
        for row in table
    ]
    columns = "place model version class day season_matches rating mu sigma true_skill"
    show_rows(rows, columns, as_json=as_json)
    note(f"Podium: {', '.join(row.model for row in podium)}.")


_PANELS: dict[str, list[Callable[..., None]]] = {
    "Seasons": [setup.create_game, setup.create_season, setup.feature, setup.seasons, simulate],
    "Members": [setup.add_member, setup.remove_member, setup.members],
    "Entrants": [setup.submit, setup.enter, setup.admit, setup.withdraw, setup.entries],
    "Matches": [play.schedule, play.add_match, play.start, play.record, play.void, play.count],
    "Rounds and finals": [
        status_command(
            "advance",
            "Open the next round if its time has come, and raise the notice if it is near.",
        ),
        status_command("open_round", "Open the next round now."),
        status_command("close_submissions", "Take no more versions."),
        status_command("open_submissions", "Take versions again."),
        play.open_finals,
        play.set_finals_quota,
        status_command(
            "close", "Store the podium and close the season for good, stopping any finals early."
        ),
    ],
    "Reading": [
        read.standings,
        read.podium,
        status_command("status", "Show the season's state, round and next reset."),
        setup.policy,
        read.matches,
        read.match,
        read.export,
        read.serve,
    ],
}


def register(app: typer.Typer) -> None:
    """Add the ``ladder`` group to the application."""
    group = typer.Typer(no_args_is_help=True, help="Run a rated ladder: seasons, rounds, finals.")
    for panel, commands in _PANELS.items():
        for command in commands:
            group.command(rich_help_panel=panel)(command)
    app.add_typer(group, name="ladder")
