"""Writers of one table of games in each layout that `read_history` takes.

The table has ``date`` (within one year, as ISO text), ``home``, ``away``, ``home_score`` and
``away_score``. A writer returns the source to read, and its options.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

Written = tuple[Path, dict[str, Any]]
WRITERS: dict[str, Callable[[pd.DataFrame, Path], Written]] = {}


def _as_csv(shape: Callable[[pd.DataFrame], pd.DataFrame], **options: Any) -> None:
    def write(games: pd.DataFrame, folder: Path) -> Written:
        shape(games).to_csv(folder / "games.csv", index=False, header="no_header" not in options)
        return folder / "games.csv", options

    WRITERS[shape.__name__] = write


def _by_result(games: pd.DataFrame, won: Any, drawn: Any, lost: Any) -> np.ndarray:
    lead = games.home_score - games.away_score
    return np.where(lead > 0, won, np.where(lead == 0, drawn, lost))


def _long(games: pd.DataFrame, column: str, *cells: Any) -> pd.DataFrame:
    rows = games[["date"]].assign(game=range(len(games)))
    home = rows.assign(player=games.home, **{column: _by_result(games, *cells)})
    away = rows.assign(player=games.away, **{column: _by_result(games, *cells[::-1])})
    return pd.concat([home, away]).sort_values("game", kind="stable")


def scores(games: pd.DataFrame) -> pd.DataFrame:
    """Two sides and their scores."""
    return games


def venues(games: pd.DataFrame) -> pd.DataFrame:
    """The winner first, with its venue, at a season and a day."""
    days = pd.to_datetime(games.date).dt
    winner = _by_result(games, games.home, games.home, games.away)
    loser = _by_result(games, games.away, games.away, games.home)
    sides = pd.DataFrame({"WTeamID": winner, "LTeamID": loser}, games.index)
    sides = sides.assign(WLoc=_by_result(games, "H", "H", "A"), tie=_by_result(games, 0, 1, 0))
    return sides.assign(Season=days.year, DayNum=days.day_of_year - 1)


def both_sides(games: pd.DataFrame) -> pd.DataFrame:
    """Each game from both sides."""
    home = games.set_axis(["date", "team", "opponent", "gf", "ga"], axis=1).assign(venue="Home")
    away = games.set_axis(["date", "opponent", "team", "ga", "gf"], axis=1).assign(venue="Away")
    return pd.concat([home, away]).sort_values("team", kind="stable")


def printed_places(games: pd.DataFrame) -> pd.DataFrame:
    """A row for each side, with a dead heat or a null marker."""
    return _long(games, "place", "1st", "1=", "\\N")


def won_flags(games: pd.DataFrame) -> pd.DataFrame:
    """A row for each side, with won or lost."""
    return _long(games, "result", "W", "D", "L")


def wide(games: pd.DataFrame) -> pd.DataFrame:
    """A column for each competitor."""
    rows = _long(games, "place", 1, 1, 2)
    return rows.pivot(index=["game", "date"], columns="player", values="place").reset_index()


def counts(games: pd.DataFrame) -> pd.DataFrame:
    """Wins, draws and losses of each pair on each day."""
    wins = dict(zip(("home_wins", "draws", "away_wins"), np.eye(3, dtype=int), strict=True))
    rows = games.assign(**{name: _by_result(games, *cells) for name, cells in wins.items()})
    return rows.groupby(["date", "home", "away"], as_index=False)[list(wins)].sum()


def by_position(games: pd.DataFrame) -> pd.DataFrame:
    """No header."""
    return games


def bad_rows(games: pd.DataFrame) -> pd.DataFrame:
    """With self-matches, and rows that lack a name or a date."""
    some = games[::10]
    return pd.concat(
        [games, some.assign(away=some.home), some.assign(home=""), some.assign(date="")]
    )


def _arena(games: pd.DataFrame, folder: Path) -> Written:
    battles = games[["home", "away"]].set_axis(["model_a", "model_b"], axis=1)
    battles["winner"] = _by_result(games, "model_a", "tie (bothbad)", "model_b")
    battles["tstamp"] = (pd.to_datetime(games.date) - pd.Timestamp(0)).dt.total_seconds()
    battles.to_json(folder / "battles.json", orient="records")
    return folder / "battles.json", {}


def _nested(games: pd.DataFrame, folder: Path) -> Written:
    matches = [
        {"date": date, "team1": home, "team2": away, "score": {"ft": goals}}
        for date, home, away, *goals in games.itertuples(index=False)
    ]
    (folder / "cup.json").write_text(json.dumps({"name": "Cup", "matches": matches}))
    return folder / "cup.json", {}


def _several_files(games: pd.DataFrame, folder: Path) -> Written:
    step = 2 + int(len(games) ** 0.5) * (len(games) > 100) * 10
    for start in range(0, len(games), step):
        games[start : start + step].to_csv(folder / f"part{start:09}.csv", index=False)
    return folder / "part*.csv", {}


_POSITIONS = ("time", "first", "second", "first_score", "second_score")
_as_csv(scores)
_as_csv(venues, time_column=["Season", "DayNum"], home_advantage=True)
_as_csv(both_sides, home_advantage=True)
_as_csv(printed_places, unranked="last")
_as_csv(won_flags)
_as_csv(wide, wide="ranks")
_as_csv(counts)
_as_csv(by_position, no_header=True, **{f"{n}_column": i for i, n in enumerate(_POSITIONS, 1)})
_as_csv(bad_rows, skip_bad_rows=True)
WRITERS |= {"arena": _arena, "nested_json": _nested, "several_files": _several_files}
