"""A match's life up to its stored result. Rating it is the job of ``counting``."""

import sqlite3
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby

from ttt_pp.ladder import values
from ttt_pp.ladder.errors import NotFound, Refused
from ttt_pp.ladder.records import Match, RatingChange, Seat, moment
from ttt_pp.ladder.store import Scope
from ttt_pp.model.errors import InvalidParameter, TieWithoutDrawProbability
from ttt_pp.model.words import counted

STATES = ("scheduled", "started", "finished", "counted", "void")
# A result that is stored but not yet rated can still move the standings, so it is open too.
IS_OPEN = "matches.state IN ('scheduled', 'started', 'finished')"

_MATCHES = """
    SELECT matches.*, seat, version, name, rank, score,
           mu_before, sigma_before, mu_after, sigma_after
    FROM matches JOIN seats ON seats.match = matches.id
    JOIN versions ON versions.id = version JOIN models ON models.id = model
    LEFT JOIN rating_changes USING (match, seat)
    WHERE season = :season
"""


def _select(scope: Scope, condition: str, **parameters: object) -> list[Match]:
    rows = scope.run(f"{_MATCHES} AND {condition} ORDER BY matches.id, seat", **parameters)
    return [_match(list(seats)) for _, seats in groupby(rows, key=lambda row: row["id"])]


def _match(rows: list[sqlite3.Row]) -> Match:
    head = rows[0]
    return Match(
        id=head["id"],
        round=head["round"],
        trial=bool(head["trial"]),
        state=head["state"],
        void_reason=head["void_reason"],
        result_order=head["result_order"],
        created_at=datetime.fromtimestamp(head["created_at"], UTC),
        started_at=moment(head["started_at"]),
        finished_at=moment(head["finished_at"]),
        seats=tuple(map(_seat, rows)),
    )


def _seat(row: sqlite3.Row) -> Seat:
    change = None if row["mu_after"] is None else RatingChange(*row[-4:])
    return Seat(row["seat"], row["version"], row["name"], row["rank"], row["score"], change)


def get(scope: Scope, match: int) -> Match:
    """Look one match up."""
    found = _select(scope, "matches.id = :match", match=values.integer(match, "match"))
    if not found:
        raise NotFound(f"Season {scope.row()['slug']!r} has no match {match}: see its matches.")
    return found[0]


def listing(scope: Scope, state: str | None = None) -> list[Match]:
    """List the season's matches by id, all of them or those in one state."""
    if state is None:
        return _select(scope, "1")
    if state not in STATES:
        raise InvalidParameter(f"state is {state!r}: choose one of {', '.join(STATES)}.")
    return _select(scope, "state = :state", state=state)


def count_open(scope: Scope) -> int:
    """Count the matches that are neither counted nor void."""
    query = f"SELECT count(*) FROM matches WHERE season = :season AND {IS_OPEN}"
    return scope.run(query).fetchone()[0]


def awaits_a_result(scope: Scope) -> bool:
    """Say whether any match is scheduled or being played."""
    query = "SELECT 1 FROM matches WHERE season = :season AND state IN ('scheduled', 'started')"
    return scope.run(query).fetchone() is not None


def insert(scope: Scope, versions: Sequence[int], *, trial: bool) -> Match:
    """Store a match of the current round between versions already found fit to play."""
    match = scope.run(
        """INSERT INTO matches (season, round, trial, created_at)
           SELECT id, round, :trial, :now FROM seasons WHERE id = :season""",
        trial=trial,
    ).lastrowid
    assert match is not None
    scope.db.executemany(
        "INSERT INTO seats (match, seat, version) VALUES (?, ?, ?)",
        [(match, seat, version) for seat, version in enumerate(versions)],
    )
    scope.run("UPDATE seasons SET matches_made = matches_made + 1 WHERE id = :season")
    return get(scope, match)


def start(scope: Scope, match: int) -> Match:
    """Mark a match as being played. Only one caller can, so starting also claims it."""
    found = get(scope, match)
    if found.state != "scheduled":
        raise Refused(f"Match {match} is {_describe(found)}: start a scheduled one.")
    scope.run("UPDATE matches SET state = 'started', started_at = :now WHERE id = :id", id=found.id)
    return get(scope, match)


def start_next(scope: Scope) -> Match | None:
    """Start the oldest scheduled match, if there is one."""
    query = "SELECT min(id) FROM matches WHERE season = :season AND state = 'scheduled'"
    match = scope.run(query).fetchone()[0]
    return None if match is None else start(scope, match)


def record(scope: Scope, match: int, ranks: Iterable[int], scores: Iterable[float] | None) -> Match:
    """Store a result and queue it for counting."""
    found = get(scope, match)
    if found.state == "void":
        raise Refused(f"Match {match} is {_describe(found)}: its result cannot be recorded.")
    result = _checked_result(scope, found, ranks, scores)
    if found.result_order is not None:
        stored = [(seat.rank, seat.score) for seat in found.seats]
        if stored != result:
            raise Refused(
                f"Match {match} already has the (rank, score) pairs {stored}, not {result}: "
                "a stored result is final."
            )
        return found
    scope.db.executemany(
        "UPDATE seats SET rank = ?, score = ? WHERE match = ? AND seat = ?",
        [(rank, score, found.id, seat) for seat, (rank, score) in enumerate(result)],
    )
    scope.run(
        """UPDATE matches
           SET state = 'finished', started_at = coalesce(started_at, :now), finished_at = :now,
               result_order = 1 + coalesce(
                   (SELECT max(result_order) FROM matches WHERE season = :season), 0)
           WHERE id = :id""",
        id=found.id,
    )
    return get(scope, match)


def _checked_result(
    scope: Scope, match: Match, ranks: Iterable[int], scores: Iterable[float] | None
) -> list[tuple[int, float | None]]:
    places = [
        values.integer(rank, f"A rank in match {match.id}")
        for rank in _one_a_seat(match, ranks, "rank")
    ]
    if scope.policy.p_draw == 0 and not match.trial and len(set(places)) < len(places):
        raise TieWithoutDrawProbability(
            f"The ranks {places} of match {match.id} hold a tie, but the season has p_draw=0: "
            "break the tie, or void the match."
        )
    if scores is None:
        return [(rank, None) for rank in places]
    largest = sys.float_info.max
    return [
        (rank, values.number(score, f"A score in match {match.id}", -largest, largest))
        for rank, score in zip(places, _one_a_seat(match, scores, "score"), strict=True)
    ]


def _one_a_seat(match: Match, given: object, what: str) -> list[object]:
    items = values.ordered(given, f"{what}s")
    if len(items) != len(match.seats):
        raise InvalidParameter(
            f"Match {match.id} has {len(match.seats)} seats but got {counted(len(items), what)}: "
            "give one for each seat, in seat order."
        )
    return items


def void(scope: Scope, match: int, reason: str) -> Match:
    """Cancel a match that has no result."""
    found = get(scope, match)
    if found.state not in ("scheduled", "started"):
        raise Refused(f"Match {match} is {_describe(found)}: void one that awaits its result.")
    scope.run(
        "UPDATE matches SET state = 'void', void_reason = :reason WHERE id = :id",
        id=found.id,
        reason=values.name(reason, "reason"),
    )
    return get(scope, match)


def void_unstarted(scope: Scope, reason: str, *, version: int | None = None) -> None:
    """Cancel the scheduled matches: all of them, or those that seat one version."""
    scope.run(
        """UPDATE matches SET state = 'void', void_reason = :reason
           WHERE season = :season AND state = 'scheduled'
           AND (:version IS NULL OR id IN (SELECT match FROM seats WHERE version = :version))""",
        reason=reason,
        version=version,
    )


def _describe(match: Match) -> str:
    return f"void ({match.void_reason})" if match.state == "void" else match.state
