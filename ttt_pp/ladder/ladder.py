"""The front door to a ladder's database: its games and their seasons."""

import copy
import json
import os
import sqlite3
import time
from collections.abc import Callable
from typing import Self

from ttt_pp.ladder import rounds, values
from ttt_pp.ladder.errors import NotFound, Refused
from ttt_pp.ladder.policy import Policy
from ttt_pp.ladder.records import Status
from ttt_pp.ladder.season import Season
from ttt_pp.ladder.store import Scope, Store, policy_of
from ttt_pp.model.errors import InvalidParameter


class Ladder:
    """A database of games, their seasons and their ratings.

    Any number of threads may share a `Ladder` and its seasons: their operations run whole, one at
    a time. Any number of processes may use one file, each through a `Ladder` that it opened itself.
    Close it with ``with`` or `close`.

    Parameters
    ----------
    path : path-like
        The SQLite file, or ``":memory:"`` for a new ladder that is never saved.
    create : bool
        Make the file if there is none.
    read_only : bool
        Refuse every change.
    clock : callable
        Gives the time, in seconds since 1970 UTC.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        create: bool = False,
        read_only: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._store = Store(path, create=create, read_only=read_only)
        self._clock = clock

    def close(self) -> None:
        """Close, once any other thread's operation is done. Every operation is already saved."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __replace__(self, *, clock: Callable[[], float]) -> Self:
        """Return a ladder on the same connection that reads another clock."""
        other: Self = copy.copy(self)
        other._clock = clock
        return other

    def create_game(self, game: str) -> None:
        """Add a game, named as it should appear in URLs."""
        with self._store.transaction(write=True) as db:
            query = "INSERT INTO games (slug) VALUES (?) ON CONFLICT DO NOTHING"
            if not db.execute(query, [values.slug(game, "game")]).rowcount:
                raise Refused(f"Game {game!r} already exists: add a season to it instead.")

    def games(self) -> list[str]:
        """List the games."""
        with self._store.transaction(write=False) as db:
            return [slug for (slug,) in db.execute("SELECT slug FROM games ORDER BY slug")]

    def create_season(
        self, game: str, season: str, *, policy: Policy | None = None, private: bool = False
    ) -> Season:
        """Start a season, and its first round if it has rounds.

        A game's first public season becomes its featured one. The server shows a ``private``
        season only to its members. ``policy`` is ``Policy()`` by default.
        """
        policy = Policy() if policy is None else policy
        if not isinstance(policy, Policy):
            raise InvalidParameter(f"policy is {policy!r}: give a Policy, as Policy(rounds=True).")
        with self._store.transaction(write=True) as db:
            now, owner = self._clock(), _game(db, game)
            added = db.execute(
                """INSERT INTO seasons (game, slug, private, policy, created_at)
                   VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
                (
                    owner["id"],
                    values.slug(season, "season"),
                    values.flag(private, "private"),
                    json.dumps(policy.to_dict()),
                    now,
                ),
            ).rowcount
            if not added:
                raise Refused(f"Game {game!r} already has a season {season!r}: name a new one.")
            row = _season(db, game, season)
            if owner["featured"] is None and not private:
                _feature(db, row)
            if policy.rounds:
                rounds.open_round(Scope(db, row["id"], policy, now))
        return self._opened(row)

    def season(self, game: str, season: str | None = None) -> Season:
        """Return a season by name, or the game's featured one. No token is asked for."""
        with self._store.transaction(write=False) as db:
            return self._opened(_season(db, game, season))

    def seasons(self, game: str) -> list[Status]:
        """Report on each of a game's seasons, private ones included, oldest first."""
        with self._store.transaction(write=False) as db:
            query = "SELECT * FROM seasons WHERE game = ? ORDER BY id"
            return [
                rounds.status(Scope(db, row["id"], policy_of(row), self._clock()))
                for row in db.execute(query, [_game(db, game)["id"]])
            ]

    def feature(self, game: str, season: str) -> None:
        """Make a public season the game's featured one."""
        with self._store.transaction(write=True) as db:
            row = _season(db, game, season)
            if row["private"]:
                raise Refused(f"Season {season!r} is private: feature a public one.")
            _feature(db, row)

    def _opened(self, row: sqlite3.Row) -> Season:
        return Season(self._store, row["id"], policy_of(row), self._clock)


def _game(db: sqlite3.Connection, game: str) -> sqlite3.Row:
    row = db.execute("SELECT * FROM games WHERE slug = ?", [values.slug(game, "game")]).fetchone()
    if row is None:
        raise NotFound(f"There is no game {game!r}: check the name, or create it.")
    return row


def _season(db: sqlite3.Connection, game: str, season: str | None) -> sqlite3.Row:
    owner = _game(db, game)
    if season is None:
        row = db.execute("SELECT * FROM seasons WHERE id = ?", [owner["featured"]]).fetchone()
    else:
        query = "SELECT * FROM seasons WHERE game = ? AND slug = ?"
        row = db.execute(query, [owner["id"], values.slug(season, "season")]).fetchone()
    if row is None:
        missing = "featured season" if season is None else f"season {season!r}"
        raise NotFound(f"Game {game!r} has no {missing}: name one of its seasons, or create one.")
    return row


def _feature(db: sqlite3.Connection, season: sqlite3.Row) -> None:
    db.execute("UPDATE games SET featured = ? WHERE id = ?", [season["id"], season["game"]])
