"""Who is due a match and who is free to play one, at a cost that does not grow with the field."""

import heapq
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from ttt_pp.ladder.policy import Policy
from ttt_pp.ladder.workload import Player

SHORTLIST = 200
"""The most candidates of one kind that are weighed for a match. It exceeds the most seats."""
Candidate = TypeVar("Candidate")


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
            self.update(player)

    def has_met_quota(self, player: Player) -> bool:
        """Whether a version owes this round no more matches."""
        return player.booked >= self._quota

    def update(self, player: Player) -> None:
        """File a version again, after it was booked."""
        if player in self._places:
            free, place = self._places.pop(player)
            if (last := free.pop()) is not player:
                free[place], self._places[last] = last, (free, place)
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
        return sorted(found, key=lambda other: other.version)
