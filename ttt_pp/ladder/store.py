"""The SQLite file: opening it, checking its schema, and transactions."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from ttt_pp.ladder.errors import LadderFileError, Refused
from ttt_pp.ladder.policy import Policy

APPLICATION_ID = 0x7474744C  # "tttL"
SCHEMA_VERSION = 1
MEMORY = ":memory:"
LOCK_WAIT_SECONDS = 60.0


class Store:
    """One connection to a ladder's database, at which threads take turns."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool, read_only: bool) -> None:
        self.path = os.fspath(path)
        self._read_only, self._closed = read_only, False
        self._turn = threading.RLock()
        in_memory = self.path == MEMORY
        if not (create or in_memory or os.path.exists(self.path)):
            raise LadderFileError(
                f"There is no ladder at {self.path!r}: check the path, or make one with "
                "`ttt-pp ladder create-game` or Ladder(path, create=True)."
            )
        with self._named_errors():
            self._db = sqlite3.connect(
                MEMORY if in_memory else Path(path).absolute().as_uri(),
                uri=True,
                isolation_level=None,
                timeout=LOCK_WAIT_SECONDS,
                check_same_thread=False,
            )
        try:
            self._prepare(create=create or in_memory)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._turn:
            self._closed = True
            self._db.close()

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        """Run one operation: all of it or none, on one snapshot."""
        if write and self._read_only:
            raise Refused(f"{self.path!r} was opened read-only: open it without read_only=True.")
        with self._turn, self._named_errors():
            if self._closed:
                raise Refused(f"The ladder {self.path!r} was closed: open it again.")
            # A writer locks before it reads, so what it read still holds when it writes.
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._db:
                yield self._db

    def _prepare(self, *, create: bool) -> None:
        self._db.row_factory = sqlite3.Row
        with self._named_errors():
            self._db.execute("PRAGMA foreign_keys = ON")
            self._db.execute(f"PRAGMA query_only = {int(self._read_only)}")
            if create and self._is_blank():
                self._create_schema()
            application, version = self._identity()
        if application != APPLICATION_ID:
            raise LadderFileError(
                f"{self.path!r} is not a ttt-pp ladder: name a ladder's file, or create a new one."
            )
        if version != SCHEMA_VERSION:
            raise LadderFileError(
                f"{self.path!r} has ladder schema {version} and this release reads schema "
                f"{SCHEMA_VERSION}: upgrade ttt-pp."
            )

    def _identity(self) -> tuple[int, int]:
        query = "SELECT * FROM pragma_application_id, pragma_user_version"
        return tuple(self._db.execute(query).fetchone())

    def _is_blank(self) -> bool:
        tables = self._db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
        return tables == 0 and self._identity() == (0, 0)

    def _create_schema(self) -> None:
        schema = files(__package__).joinpath("schema.sql").read_text(encoding="utf-8")
        with self.transaction(write=True) as db:
            if not self._is_blank():  # another process got there first
                return
            for statement in schema.split(";\n"):
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
        self._db.execute("PRAGMA journal_mode = WAL")  # readers never wait for the writer

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise  # faults of the program, not of the file
        except sqlite3.DatabaseError as error:
            raise LadderFileError(
                f"Cannot use {self.path!r} as a ladder ({error}): check that it is a ladder's "
                "file, in a folder you can write to, and that no other program holds it locked."
            ) from error


def policy_of(season: sqlite3.Row) -> Policy:
    """Return the policy stored in a season's row."""
    return Policy.from_dict(json.loads(season["policy"]))


@dataclass(frozen=True)
class Scope:
    """What every rule works on: one season, inside one transaction, at one instant."""

    db: sqlite3.Connection
    season: int
    policy: Policy
    now: float

    def run(self, sql: str, **parameters: object) -> sqlite3.Cursor:
        """Execute SQL in which ``:season`` and ``:now`` are already bound."""
        return self.db.execute(sql, {"season": self.season, "now": self.now, **parameters})

    def row(self) -> sqlite3.Row:
        """Read the season's own row."""
        return self.run("SELECT * FROM seasons WHERE id = :season").fetchone()

    def require(self, action: str, *states: str) -> sqlite3.Row:
        """Read the season's row, refusing ``action`` unless it is in one of ``states``."""
        row = self.row()
        if row["state"] not in states:
            why = {
                "running": "has not reached its finals: open them first",
                "finals": "is in its finals: finish them, then create a new season",
                "closed": "is closed: create a new season",
            }
            raise Refused(f"Cannot {action}, as season {row['slug']!r} {why[row['state']]}.")
        return row
