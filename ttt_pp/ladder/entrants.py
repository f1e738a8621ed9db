"""Models and their versions: submission, admission, succession and withdrawal."""

import sqlite3

from ttt_pp.ladder import counting, values
from ttt_pp.ladder.errors import NotFound, Refused
from ttt_pp.ladder.policy import class_of
from ttt_pp.ladder.records import Entry
from ttt_pp.ladder.store import Scope
from ttt_pp.model.words import counted, flag

_ENTRIES = """
    SELECT version, name, owner, baseline, size, class, state, mu, sigma,
           season_matches, round_matches
    FROM entries JOIN versions ON versions.id = version JOIN models ON models.id = model
    WHERE season = :season
"""


def _entries(scope: Scope, condition: str, **parameters: object) -> list[Entry]:
    rows = scope.run(f"{_ENTRIES} AND {condition} ORDER BY version", **parameters)
    return [Entry(row[0], row[1], row[2], bool(row[3]), *row[4:]) for row in rows]


def entries(scope: Scope, state: str | None = None) -> list[Entry]:
    """List the season's versions by id, all of them or those in one state."""
    return _entries(scope, "(:state IS NULL OR state = :state)", state=state)


def entry(scope: Scope, version: int) -> Entry:
    """Look one version up."""
    found = _entries(scope, "version = :version", version=values.integer(version, "version"))
    if not found:
        raise NotFound(f"Season {scope.row()['slug']!r} has no version {version}: see its entries.")
    return found[0]


def submit(scope: Scope, model: str, owner: str, size: int, baseline: bool) -> Entry:
    """Create a model's next version and enter it."""
    model_id = _model_id(
        scope,
        values.name(model, "model"),
        values.name(owner, "owner"),
        values.flag(baseline, "baseline"),
    )
    version = scope.run(
        "INSERT INTO versions (model, size) VALUES (:model, :size)",
        model=model_id,
        size=values.integer(size, "size"),
    ).lastrowid
    assert version is not None
    return enter(scope, version)


def _model_id(scope: Scope, name: str, owner: str, baseline: bool) -> int:
    model = {"game": scope.row()["game"], "name": name, "owner": owner, "baseline": baseline}
    scope.run(
        """INSERT INTO models (game, name, owner, baseline) VALUES (:game, :name, :owner, :baseline)
           ON CONFLICT DO NOTHING""",
        **model,
    )
    row = scope.run("SELECT * FROM models WHERE game = :game AND name = :name", **model).fetchone()
    if row["owner"] != owner:
        raise Refused(
            f"Model {name!r} belongs to {row['owner']!r}, not {owner!r}: choose another name."
        )
    if row["baseline"] != baseline:
        kind = "a baseline" if row["baseline"] else "a competitor"
        raise Refused(f"Model {name!r} is {kind}: submit it as one, or choose another name.")
    return row["id"]


def enter(scope: Scope, version: int) -> Entry:
    """Enter an existing version. A baseline is admitted at once, even in the finals."""
    season = scope.require("enter a version", "running", "finals")
    row = _version_row(scope, season["game"], values.integer(version, "version"))
    if not (row["baseline"] or season["submissions_open"]):
        scope.require("enter a version", "running")
        raise Refused(f"Submissions to season {season['slug']!r} are closed: reopen them first.")
    added = scope.run(
        """INSERT INTO entries (season, version, class, state)
           VALUES (:season, :version, :size_class, 'pending') ON CONFLICT DO NOTHING""",
        version=row["id"],
        size_class=class_of(scope.policy, row["size"]),
    ).rowcount
    if not added:
        raise Refused(f"Version {version} is already in this season: submit a new version.")
    return admit(scope, version, skip_trial=True) if row["baseline"] else entry(scope, version)


def _version_row(scope: Scope, game: int, version: int) -> sqlite3.Row:
    row = scope.run(
        """SELECT versions.id, size, baseline FROM versions JOIN models ON models.id = model
           WHERE versions.id = :version AND game = :game""",
        version=version,
        game=game,
    ).fetchone()
    if row is None:
        raise NotFound(f"This game has no version {version}: see its other seasons' entries.")
    return row


def trials(scope: Scope, version: int) -> tuple[int, int]:
    """Count a version's trial matches: those with a result, and those still to be played."""
    query = """
        SELECT count(result_order), count(*) - count(result_order)
        FROM seats CROSS JOIN matches ON matches.id = match
        WHERE version = :version AND season = :season AND trial AND state != 'void'"""
    return tuple(scope.run(query, version=version).fetchone())


def admit(scope: Scope, version: int, *, skip_trial: bool) -> Entry:
    """Give a pending version its rating, in place of its model's previous version."""
    scope.require("admit a version", "running", "finals")
    candidate, policy = entry(scope, version), scope.policy
    if candidate.state != "pending":
        raise Refused(f"Version {version} is {candidate.state}: only a pending one is admitted.")
    finished, _ = trials(scope, candidate.version)
    if finished < policy.trial_matches and not skip_trial:
        raise Refused(
            f"Version {version} has finished {finished} of "
            f"{counted(policy.trial_matches, 'trial match')}: schedule and record the rest, or "
            f"pass {flag('skip_trial')}."
        )
    mu, sigma = policy.mu, policy.sigma
    # A withdrawn predecessor counts too, or withdrawing would wipe a bad rating.
    if admitted := _entries(scope, "name = :name AND mu IS NOT NULL", name=candidate.model):
        counting.count_all(scope)
        previous = entry(scope, admitted[-1].version)
        assert previous.mu is not None and previous.sigma is not None
        if previous.version > candidate.version:
            raise Refused(
                f"Version {version} of {candidate.model!r} is older than version "
                f"{previous.version}, which was admitted: withdraw it."
            )
        mu, sigma = previous.mu, min(policy.successor_factor * previous.sigma, policy.sigma)
        if previous.state == "active":
            _set_state(scope, previous.version, "superseded")
    _set_state(scope, candidate.version, "active")
    set_rating(scope, candidate.version, mu, sigma)
    return entry(scope, version)


def withdraw(scope: Scope, version: int) -> Entry:
    """Reject a pending version, or take an active one off the ladder."""
    scope.require("withdraw a version", "running", "finals")
    leaving = entry(scope, version)
    if leaving.state not in ("pending", "active"):
        raise Refused(f"Version {version} is already {leaving.state}: nothing is left to withdraw.")
    _set_state(scope, leaving.version, "rejected" if leaving.state == "pending" else "withdrawn")
    return entry(scope, version)


def set_rating(scope: Scope, version: int, mu: float, sigma: float) -> None:
    """Store a version's rating."""
    scope.run(
        "UPDATE entries SET mu = :mu, sigma = :sigma WHERE season = :season AND version = :version",
        version=version,
        mu=mu,
        sigma=sigma,
    )


def _set_state(scope: Scope, version: int, state: str) -> None:
    scope.run(
        "UPDATE entries SET state = :state WHERE season = :season AND version = :version",
        version=version,
        state=state,
    )
