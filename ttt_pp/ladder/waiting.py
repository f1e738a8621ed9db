"""Who is due a match and who is free to play one, at a cost that does not grow with the field."""

import heapq
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice
from operator import attrgetter
from typing import TypeVar

import numpy as np

from ttt_pp.ladder.policy import Policy
from ttt_pp.ladder.workload import Player, fewest_matches

SHORTLIST = 200
"""The most candidates of one kind that are weighed for a match. It exceeds the most seats."""
Candidate = TypeVar("Candidate")
_BY_ID = attrgetter("version")


def shortlist(candidates: Sequence[Candidate], rng: np.random.Generator) -> list[Candidate]:
    """Return all the candidates, or `SHORTLIST` of them by lot."""
    if len(candidates) <= SHORTLIST:
        return list(candidates)
    return [candidates[n] for n in rng.choice(len(candidates), SHORTLIST, replace=False).tolist()]


class Waiting:
    """The active versions of a running round. Booking a match can only take one off a list."""

    def __init__(self, field: Sequence[Player], quota: int, policy: Policy) -> None:
        self._quota, self._policy = quota, policy
        self._due: list[tuple[int, int, Player]] = []
        # Those who are free and owe matches, then those who are free and do not.
        self._free: tuple[list[Player], list[Player]] = [], []
        self._places: dict[Player, tuple[list[Player], int]] = {}
        for player in field:
            self._file(player)

    def has_met_quota(self, player: Player) -> bool:
        """Whether a version owes this round no more matches."""
        return player.booked >= self._quota

    def book(self, player: Player) -> None:
        """Give a free version one more match."""
        free, place = self._places.pop(player)
        if (last := free.pop()) is not player:
            free[place], self._places[last] = last, (free, place)
        player.book()
        self._file(player)

    def _file(self, player: Player) -> None:
        has_room = player.open < self._policy.max_open_matches
        if has_room or player.baseline:
            free = self._free[self.has_met_quota(player)]
            self._places[player] = free, len(free)
            free.append(player)
        if has_room and (not self.has_met_quota(player) or self._needs_placement(player)):
            heapq.heappush(self._due, (player.booked, player.version, player))

    def _needs_placement(self, player: Player) -> bool:
        provisional = player.sigma > self._policy.provisional_sigma
        return provisional or player.season_matches + player.open < self._policy.placement_matches

    def first(self) -> Player | None:
        """Return whoever has played least of those who owe matches or are not yet settled."""
        while self._due and self._due[0][0] != self._due[0][2].booked:
            heapq.heappop(self._due)
        return self._due[0][2] if self._due else None

    def opponents(self, player: Player, rng: np.random.Generator) -> list[Player]:
        """Return a shortlist of the others who are free, by id."""
        found: list[Player] = []
        for free in self._free:
            if len(found) < self._policy.seats - 1:
                found += (other for other in shortlist(free, rng) if other is not player)
        return sorted(found, key=_BY_ID)


class Finalists:
    """The active versions of the finals, by the matches that they have played or are booked for."""

    def __init__(self, field: Sequence[Player], quota: int, policy: Policy) -> None:
        self._quota, self._policy = quota, policy
        self.baselines = [player for player in field if player.baseline]
        # For each count of booked matches, how many finalists have it, and those free to play.
        self._counts: Counter[int] = Counter()
        self._free: dict[int, list[Player]] = {}
        for player in field:
            if not player.baseline:
                self._file(player)

    def book(self, player: Player) -> None:
        """Give a free finalist one more match. Those of a baseline count toward nothing."""
        if player.baseline:
            return
        free = self._free[player.booked]
        del free[bisect_left(free, player.version, key=_BY_ID)]
        if not free:
            del self._free[player.booked]
        self._counts -= Counter([player.booked])
        player.book()
        self._file(player)

    def _file(self, player: Player) -> None:
        self._counts[player.booked] += 1
        if player.booked < self._quota and player.open < self._policy.max_open_matches:
            insort(self._free.setdefault(player.booked, []), player, key=_BY_ID)

    def most_due(self) -> list[Player]:
        """Return the free finalists who owe most, in that order and then by id, to fill a match."""
        free = chain.from_iterable(self._free[booked] for booked in sorted(self._free))
        return list(islice(free, self._policy.seats))

    def matches_left(self, after: Sequence[Player] = ()) -> int | None:
        """Return `finals_left`, if these free finalists played one more."""
        counts = self._counts - Counter(player.booked for player in after)
        counts.update(player.booked + 1 for player in after)
        most = self._quota - min(counts, default=self._quota)
        total = sum((self._quota - booked) * count for booked, count in counts.items())
        return fewest_matches(most, total, self._policy.seats, len(self.baselines))

    def opponents(self, player: Player, count: int, rng: np.random.Generator) -> list[Player]:
        """Return a shortlist of the other free finalists, among them ``count`` who owe most."""
        found: list[Player] = []
        for booked in sorted(self._free):
            if len(found) >= count:
                break
            found += (other for other in shortlist(self._free[booked], rng) if other is not player)
        return found
