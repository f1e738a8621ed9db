"""The messages that carry careers from one pair of parts to the next.

Each career that crosses a seam has two, one in either direction. They act as the sites of an event
which says that the two sides' skills are equal: their forces cancel at the fixed point, and they
are shifted and mixed with all other sites.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.model.arrays import Floats, Indices, Singles


class _Seam(NamedTuple):
    """The competitors who cross, and the rows of their messages forward and backward."""

    who: Indices
    rows: tuple[slice, slice]


class Seams:
    """The seams between pairs of parts, given the member at which each pair ends.

    Attributes
    ----------
    sites : ndarray, shape (rows, 2)
        Room for the members' sites, and after it the messages.
    member : ndarray
        For each message, the last member of its competitor before the seam.
    """

    def __init__(self, owner: Any, step: Floats, prior: Floats, ends: list[int]) -> None:
        self._prior, self._pairs = prior, list(pairwise([0, *ends]))
        latest, seen, drift = np.full(len(prior), -1, np.int32), [], []
        for first, stop in self._pairs:
            own = owner[first:stop].astype(np.intp)
            latest[own] = np.arange(first, stop, dtype=np.int32)
            seen.append(latest.copy())
            drift.append(np.bincount(own, step[first:stop], len(prior)))
        alive = [(now >= 0) & (latest >= a) for now, (a, _) in zip(seen, self._pairs, strict=True)]
        self._spans = [slice(a.argmax(), len(a) - a[::-1].argmax()) for a in alive]
        self._seams, members, row = [], [], len(owner)
        for before, after, now in zip(alive, alive[1:], seen, strict=False):
            who = np.flatnonzero(before & after)
            rows = slice(row, row + len(who)), slice(row + len(who), row + 2 * len(who))
            self._seams.append(_Seam(who, rows))
            members += [now[who]] * 2
            row += 2 * len(who)
        # Who crosses both seams of a pair: their places in each, and their drift on the way.
        self._through = []
        for (one, two), total in zip(pairwise(self._seams), drift[1:], strict=False):
            both, *places = np.intersect1d(one.who, two.who, True, True)
            self._through.append((places, total[both]))
        self.member, self.sites = np.concatenate(members), np.zeros((row, 2))
        self._means: Floats = np.zeros(row - len(owner))
        for who, rows in self._seams:
            self.sites[rows[0]] = prior[who]

    def front(self, part: int) -> Floats:
        """Return a part's front, which needs no rows for competitors who come later."""
        return np.zeros((self._spans[part // 2].stop, 2))

    def enter(self, part: int, front: Floats) -> None:
        """Set a part's front up for an inward pass."""
        pair, backward = divmod(part, 2)
        front[self._spans[pair]] = 0.0 if backward else self._prior[self._spans[pair]]
        if 0 <= (number := pair - 1 + backward) < len(self._seams):
            who, rows = self._seams[number]
            _as_pairs(front)[who] = _as_pairs(self.sites[rows[backward]])

    def _arrived(self, fronts: list[Floats], number: int, backward: int) -> Floats:
        return fronts[2 * number + 1 + backward].take(self._seams[number].who, axis=0)

    def exchange(self, fronts: list[Floats], moved: Singles) -> None:
        """After an outward pass, take the messages that have reached the seams.

        Each was made from the old message of the seam before. So that a career with little drift
        need not wait an iteration at each seam, as much of that one's change is passed on as the
        drift between them would let through.
        """
        first = len(self.sites) - len(self._means)
        for backward in (0, 1):
            earlier = None
            for number in range(len(self._seams))[:: 1 - 2 * backward]:
                rows = self._seams[number].rows[backward]
                old, new = self.sites[rows].copy(), self._arrived(fronts, number, backward)
                if earlier is not None:
                    places, drift = self._through[number - 1 + backward]
                    source, target = places[backward], places[1 - backward]
                    was, now = (message.take(source, axis=0) for message in earlier)
                    own = new.take(target, axis=0)
                    tightest = np.maximum(np.maximum(was[:, 0], now[:, 0]), own[:, 0])
                    own += (now - was) * ((1 + drift * tightest) ** -2)[:, None]
                    _as_pairs(new)[target] = _as_pairs(own)
                self.sites[rows], earlier = new, (old, new)
                if len(moved):
                    change, mean = new - old, self._means[rows.start - first : rows.stop - first]
                    moved[rows] += change[:, 1] - change[:, 0] * mean

    def measure(self, fronts: list[Floats], marginals: Floats) -> float:
        """After an outward pass, set the messages' marginals, and return their largest gap."""
        apart = [0.0]
        for number, (_, rows) in enumerate(self._seams):
            for way in (0, 1):  # A message meets what has come the other way.
                precision, weighted = (
                    self.sites[rows[way]] + self._arrived(fronts, number, 1 - way)
                ).T
                marginals[rows[way], 0], marginals[rows[way], 1] = (
                    weighted / precision,
                    1 / precision,
                )
            one, two = marginals[rows[0]], marginals[rows[1]]
            apart.append(np.abs(one[:, 0] - two[:, 0]).max(initial=0.0))
            apart.append(np.abs(np.sqrt(one[:, 1]) - np.sqrt(two[:, 1])).max(initial=0.0))
        self._means = marginals[len(marginals) - len(self._means) :, 0].copy()
        return float(np.max(apart))

    def join(self, carry: Callable[[Floats, int, int, bool], None]) -> None:
        """Set every message by ``carry(front, first, stop, forward)`` through the whole history."""
        for backward in (0, 1):
            front = self._prior * (1 - backward)
            for number in range(len(self._seams))[:: 1 - 2 * backward]:
                carry(front, *self._pairs[number + backward], not backward)
                who, rows = self._seams[number]
                self.sites[rows[backward]] = front[who]


def _as_pairs(messages: Floats) -> Any:
    """View each row as one value, which NumPy scatters several times as fast."""
    return messages.view(np.complex128)[:, 0]
