"""A season's calendar: rounds, their notice, the finals and the close."""

from statistics import fmean

from ttt_pp.ladder import counting, entrants, matches, standings, values, workload
from ttt_pp.ladder.errors import Refused
from ttt_pp.ladder.policy import LARGEST_QUOTA
from ttt_pp.ladder.records import Status, moment
from ttt_pp.ladder.store import Scope
from ttt_pp.model.words import counted

HOUR = 3600
DAY = 24 * HOUR


def open_round(scope: Scope) -> None:
    """Open the next round now, for a full period."""
    season = scope.require("open a round", "running")
    if not scope.policy.rounds:
        raise Refused(f"Season {season['slug']!r} has no rounds: create one with rounds=true.")
    _reset(scope, scope.policy.round_quota, scope.now + scope.policy.round_days * DAY)


def open_round_if_due(scope: Scope) -> None:
    """Open one round if the reset has passed, however long ago, and keep to the calendar."""
    due = scope.row()["next_reset"]
    if due is not None and scope.now >= due:
        period = scope.policy.round_days * DAY
        _reset(scope, scope.policy.round_quota, due + period * (1 + (scope.now - due) // period))


def _reset(scope: Scope, quota: int, next_reset: float | None) -> None:
    counting.count_all(scope)
    policy, field = scope.policy, workload.players(scope)
    average = fmean(player.mu for player in field) if field else policy.mu
    for player in field:
        mu = player.mu + policy.shrink * (average - player.mu)
        entrants.set_rating(scope, player.version, mu, max(player.sigma, policy.sigma_floor))
    matches.void_unstarted(scope, "ROUND_ENDED")
    scope.run("UPDATE entries SET round_matches = 0 WHERE season = :season")
    scope.run(
        """UPDATE seasons SET round = round + 1, quota = :quota, next_reset = :next_reset
           WHERE id = :season""",
        quota=quota,
        next_reset=next_reset,
    )


def set_submissions(scope: Scope, *, accept: bool) -> None:
    """Open or close the season to new versions."""
    scope.require(f"{'open' if accept else 'close'} submissions", "running")
    scope.run("UPDATE seasons SET submissions_open = :accept WHERE id = :season", accept=accept)


def open_finals(scope: Scope, quota: int | None) -> None:
    """Open the last round."""
    season = scope.require("open the finals", "running")
    quota = scope.policy.finals_quota if quota is None else _checked_quota(quota)
    if season["submissions_open"]:
        raise Refused(f"Season {season['slug']!r} still takes submissions: close them first.")
    if pending := [entry.version for entry in entrants.entries(scope, "pending")]:
        raise Refused(
            f"Admission is pending for {counted(len(pending), 'version')}, {pending}: admit or "
            "withdraw each first."
        )
    _reset(scope, quota, None)
    field = workload.players(scope)
    if all(player.baseline for player in field):
        raise Refused(f"Season {season['slug']!r} has no finalist: admit one, or close the season.")
    workload.require_exact_quota(field, quota, scope.policy.seats)
    scope.run("UPDATE seasons SET state = 'finals' WHERE id = :season")


def set_finals_quota(scope: Scope, quota: int) -> None:
    """Change every finalist's quota, giving up unstarted matches that would exceed it."""
    scope.require("change the finals' quota", "finals")
    quota = _checked_quota(quota)
    for player in _over_quota(scope, quota):
        matches.void_unstarted(scope, "QUOTA_LOWERED", version=player.version)
    if over := _over_quota(scope, quota):
        most = max(over, key=lambda player: player.booked)
        raise Refused(
            f"Version {most.version} has already played or started {most.booked} matches, more "
            f"than {quota}: choose a quota of at least that, or close the season to stop early."
        )
    workload.require_exact_quota(workload.players(scope), quota, scope.policy.seats)
    scope.run("UPDATE seasons SET quota = :quota WHERE id = :season", quota=quota)


def _checked_quota(quota: int) -> int:
    return values.integer(quota, "quota", 1, LARGEST_QUOTA)


def _over_quota(scope: Scope, quota: int) -> list[workload.Player]:
    return [each for each in workload.players(scope) if not each.baseline and each.booked > quota]


def close_if_finals_are_over(scope: Scope) -> None:
    """Close once every finalist has met the quota and no match awaits its result."""
    season = scope.row()
    if season["state"] != "finals" or matches.awaits_a_result(scope):
        return
    if all(each.baseline or each.booked == season["quota"] for each in workload.players(scope)):
        close(scope)


def close(scope: Scope) -> None:
    """Store the podium, on every result stored so far, and close the season."""
    scope.require("close it", "running", "finals")
    counting.count_all(scope)
    standings.store_podium(scope)
    scope.run(
        """UPDATE seasons
           SET state = 'closed', closed_at = :now, next_reset = NULL, submissions_open = 0
           WHERE id = :season"""
    )


def status(scope: Scope) -> Status:
    """Report where the season stands."""
    season = scope.row()
    game = scope.run("SELECT * FROM games WHERE id = :id", id=season["game"]).fetchone()
    due, notice = season["next_reset"], None
    if due is not None and scope.now >= due - scope.policy.notice_hours * HOUR:
        notice = (
            f"Round {season['round']} ends at {moment(due):%Y-%m-%d %H:%M} UTC. "
            "The reset voids every match that has not started."
        )
    return Status(
        game=game["slug"],
        season=season["slug"],
        private=bool(season["private"]),
        featured=game["featured"] == scope.season,
        state=season["state"],
        submissions_open=bool(season["submissions_open"]),
        round=season["round"],
        quota=season["quota"],
        next_reset=moment(due),
        notice=notice,
        awaiting_admission=len(entrants.entries(scope, "pending")),
        open_matches=matches.count_open(scope),
        closed_at=moment(season["closed_at"]),
    )
