"""Whose match is made next."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from ttt_pp.ladder import counting, entrants, matches, pairing, values, workload
from ttt_pp.ladder.errors import Refused
from ttt_pp.ladder.policy import Policy
from ttt_pp.ladder.records import Entry, Match
from ttt_pp.ladder.store import Scope
from ttt_pp.ladder.waiting import Waiting, shortlist
from ttt_pp.ladder.workload import Player
from ttt_pp.model.errors import InvalidParameter


def schedule(scope: Scope, limit: int | None) -> list[Match]:
    """Make up to ``limit`` of the matches that are due now."""
    if limit is not None:
        limit = values.integer(limit, "limit")
    counting.count_all(scope)
    return list(islice(_due(scope), limit))


def _due(scope: Scope) -> Iterator[Match]:
    season, policy = scope.row(), scope.policy
    if season["state"] == "closed":
        return
    rng = np.random.default_rng([policy.random_seed, season["matches_made"]])
    for versions in _trials(scope, rng):
        yield matches.insert(scope, rng.permutation(versions).tolist(), trial=True)
    field, quota = workload.players(scope), season["quota"] or 0
    waiting, is_final = Waiting(field, quota, policy), season["state"] == "finals"
    while seated := (
        _next_final(field, quota, policy, rng) if is_final else _next_match(waiting, policy, rng)
    ):
        for player in seated:
            player.open += 1
            player.booked += 1
            waiting.update(player)
        versions = [player.version for player in seated]
        yield matches.insert(scope, rng.permutation(versions).tolist(), trial=False)


def _trials(scope: Scope, rng: np.random.Generator) -> Iterator[list[int]]:
    """Seat pending versions against baselines, then active versions, then each other."""
    pending = entrants.entries(scope, "pending")
    field = pending + entrants.entries(scope, "active") if pending else []
    if len(field) < scope.policy.seats:
        return
    kinds: dict[tuple[bool, bool], list[int]] = {}
    for place, other in enumerate(field):
        kinds.setdefault(_trial_order(other), []).append(place)
    for entry in pending:
        for _ in range(scope.policy.trial_matches - sum(entrants.trials(scope, entry.version))):
            listed = sorted(place for kind in kinds.values() for place in shortlist(kind, rng))
            others = sorted(
                (field[place] for place in listed if field[place] is not entry),
                key=lambda other: (*_trial_order(other), rng.random()),
            )
            yield [each.version for each in [entry, *others[: scope.policy.seats - 1]]]


def _trial_order(entry: Entry) -> tuple[bool, bool]:
    return not entry.baseline, entry.state != "active"


def _next_match(waiting: Waiting, policy: Policy, rng: np.random.Generator) -> list[Player]:
    """Seat whoever is most due a match, by preference with others who owe one."""
    if (first := waiting.first()) is None:
        return []
    others, count = waiting.opponents(first, rng), policy.seats - 1
    if len(others) < count:
        return []
    tier = waiting.has_met_quota
    return pairing.choose([first], others, count, tier=tier, policy=policy, rng=rng)


def _next_final(
    field: list[Player], quota: int, policy: Policy, rng: np.random.Generator
) -> list[Player]:
    """Seat the finalists who owe most, with a baseline only where one is needed in any case.

    A seating is taken only if it leaves one match fewer to play, so the finals cannot reach a
    dead end; otherwise the scheduler waits for busy finalists.
    """
    left = workload.require_exact_quota(field, quota, policy.seats)
    baselines = [player for player in field if player.baseline]
    free = [
        player
        for player in field
        if not player.baseline and player.booked < quota and player.open < policy.max_open_matches
    ]
    free.sort(key=lambda player: player.booked)
    fewest = max(policy.seats - len(baselines), 1)
    for count in range(min(policy.seats, len(free)), fewest - 1, -1):
        after = {player.version for player in free[:count]}
        if workload.finals_left(field, quota, policy.seats, after=after) == left - 1:
            seated = pairing.choose(
                free[:1], free[1:], count - 1, tier=lambda p: p.booked, policy=policy, rng=rng
            )
            return pairing.choose(
                seated, baselines, policy.seats - count, tier=lambda p: 0, policy=policy, rng=rng
            )
    return []


def add_match(scope: Scope, versions: Iterable[int], *, trial: bool) -> Match:
    """Make a match between chosen versions."""
    season = scope.require("make a match", "running", "finals")
    listed = values.ordered(versions, "versions")
    values.integer(len(listed), "The number of seats", 2, values.MOST_SEATS)
    seated = [values.integer(version, "version") for version in listed]
    if len(set(seated)) < len(seated):
        raise InvalidParameter(f"versions is {seated}: seat each version once.")
    for entry in (entrants.entry(scope, version) for version in seated):
        if entry.state != "active" and not (trial and entry.state == "pending"):
            raise Refused(
                f"Version {entry.version} is {entry.state}: seat active versions, or pending ones "
                "in a trial."
            )
    if season["state"] == "finals" and not trial:
        field, quota = workload.players(scope), season["quota"]
        if workload.finals_left(field, quota, scope.policy.seats, after=seated) is None:
            raise Refused(
                f"After a match of {seated}, not every finalist could end on exactly {quota} "
                "matches: let the scheduler choose, or raise the quota."
            )
    return matches.insert(scope, seated, trial=trial)
