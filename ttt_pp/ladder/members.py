"""Who may read a private season."""

import hashlib
import secrets

from ttt_pp.ladder import values
from ttt_pp.ladder.errors import NotFound
from ttt_pp.ladder.store import Scope


def digest(token: str) -> str:
    """Hash a token. It holds 256 random bits, so neither salt nor a slow hash would add safety."""
    return hashlib.sha256(token.encode()).hexdigest()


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
