"""Whose match is made next."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from ttt_pp.ladder import counting, entrants, matches, pairing, values, workload
from ttt_pp.ladder.errors import Refused
from ttt_pp.ladder.policy import Policy
from ttt_pp.ladder.records import Entry, Match
from ttt_pp.ladder.store import Scope
from ttt_pp.ladder.waiting import Finalists, Waiting, shortlist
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
    seatings = _finals if season["state"] == "finals" else _round
    for seated in seatings(field, quota, policy, rng):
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


def _round(
    field: list[Player], quota: int, policy: Policy, rng: np.random.Generator
) -> Iterator[list[Player]]:
    """Seat whoever is most due a match, by preference with others who owe one."""
    waiting, count = Waiting(field, quota, policy), policy.seats - 1
    while (first := waiting.first()) and len(others := waiting.opponents(first, rng)) >= count:
        tier = waiting.has_met_quota
        seated = pairing.choose([first], others, count, tier=tier, policy=policy, rng=rng)
        for player in seated:
            waiting.book(player)
        yield seated


def _finals(
    field: list[Player], quota: int, policy: Policy, rng: np.random.Generator
) -> Iterator[list[Player]]:
    """Seat the finalists who owe most, with a baseline only where one is needed in any case.

    A seating is taken only if it leaves one match fewer to play, so the finals cannot reach a
    dead end; otherwise the scheduler waits for busy finalists.
    """
    finalists = Finalists(field, quota, policy)
    fewest = max(policy.seats - len(finalists.baselines), 1)
    choose = partial(pairing.choose, policy=policy, rng=rng)
    for left in reversed(range(workload.require_exact_quota(field, quota, policy.seats))):
        due = finalists.most_due()
        while len(due) >= fewest and finalists.matches_left(after=due) != left:
            due.pop()
        if len(due) < fewest:
            return
        others = finalists.opponents(due[0], len(due) - 1, rng)
        seated = choose(due[:1], others, len(due) - 1, tier=lambda player: player.booked)
        baselines = shortlist(finalists.baselines, rng)
        seated = choose(seated, baselines, policy.seats - len(due), tier=lambda player: 0)
        for player in seated:
            finalists.book(player)
        yield seated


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
