"""Who may read a private season."""

import hashlib
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from ttt_pp.ladder import values
from ttt_pp.ladder.errors import NotFound
from ttt_pp.ladder.store import Scope, Store, policy_of


def digest(token: str) -> str:
    """Hash a token. It holds 256 random bits, so neither salt nor a slow hash would add safety."""
    return hashlib.sha256(token.encode()).hexdigest()


@contextmanager
def visit(
    path: str | os.PathLike[str],
    game: str,
    *,
    token: str | None,
    season: str | None = None,
    match: int | None = None,
) -> Iterator[Scope]:
    """Read a season as a visitor may: a public one, or with a token that token's own.

    One query and one error serve every miss, so that hidden and absent look alike.
    """
    store = Store(path, create=False, read_only=True)
    with closing(store), store.transaction(write=False) as db:
        row = db.execute(
            """SELECT seasons.* FROM seasons JOIN games ON games.id = game
               WHERE games.slug = :game
               AND iif(:digest IS NULL, NOT private,
                       seasons.id = (SELECT season FROM members WHERE token_sha256 = :digest))
               AND CASE
                   WHEN :match IS NOT NULL
                       THEN seasons.id = (SELECT season FROM matches WHERE id = :match)
                   WHEN :slug IS NOT NULL THEN seasons.slug = :slug
                   ELSE :digest IS NOT NULL OR seasons.id = featured END""",
            {
                "game": game,
                "slug": season,
                "match": match,
                "digest": None if token is None else digest(token),
            },
        ).fetchone()
        if row is None:
            raise NotFound(f"No such {'season' if match is None else 'match'}.")
        yield Scope(db, row["id"], policy_of(row), time.time())


def add(scope: Scope, name: str) -> str:
    """Issue a member's token, in place of any earlier one."""
    token = secrets.token_hex(32)
    scope.run(
        "INSERT OR REPLACE INTO members VALUES (:season, :name, :digest)",
        name=values.name(name, "member"),
        digest=digest(token),
    )
    return token


def remove(scope: Scope, name: str) -> None:
    """Revoke a member's token."""
    query = "DELETE FROM members WHERE season = :season AND name = :name"
    if not scope.run(query, name=values.name(name, "member")).rowcount:
        raise NotFound(f"Season {scope.row()['slug']!r} has no member {name!r}: see its members.")


def names(scope: Scope) -> list[str]:
    """List the members."""
    query = "SELECT name FROM members WHERE season = :season ORDER BY name"
    return [name for (name,) in scope.run(query)]
