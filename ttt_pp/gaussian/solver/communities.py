"""Communities: groups of competitors who mostly meet each other, by the Louvain method.

References
----------
Blondel, Guillaume, Lambiotte and Lefebvre (2008), Fast unfolding of communities in large networks.
Reichardt and Bornholdt (2006), Statistical mechanics of community detection, for the resolution.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from ttt_pp.model.arrays import Floats, Indices, owners_of
from ttt_pp.model.compiled import compiled

_FIRST_RESOLUTION, _LAST_RESOLUTION = 32.0, 0.01
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Communities:
    """Each competitor's community, and how often each two of those meet."""

    label: Indices
    meetings: csr_array

    @classmethod
    def unlinked(cls, label: Indices) -> Communities:
        """Return communities that never meet."""
        return cls(label, csr_array((label.max() + 1,) * 2))

    def merged(self, groups: Indices) -> Communities:
        """Return those that result from giving each community a new number."""
        ends = groups[owners_of(self.meetings.indptr)], groups[self.meetings.indices]
        meetings = csr_array((self.meetings.data, ends), (groups.max() + 1,) * 2)
        return Communities(groups[self.label], meetings)

    @cached_property
    def ordered(self) -> tuple[Indices, int]:
        """Each one's place in a row that keeps neighbours near, and how far apart any two are."""
        graph = self.meetings
        rank = np.argsort(reverse_cuthill_mckee(graph, symmetric_mode=True))
        return rank, int(np.abs(rank[owners_of(graph.indptr)] - rank[graph.indices]).max(initial=0))


def communities_of(
    count: int, one: Any, other: Any, is_few: Callable[[Communities], bool]
) -> Communities:
    """Merge competitors, given the pairs who meet, until ``is_few`` holds or none can."""
    counts = csr_array((np.ones(len(one)), (one, other)), (count, count))
    first = found = Communities(np.arange(count, dtype=np.int32), counts + counts.T)
    resolution = _FIRST_RESOLUTION
    while resolution > _LAST_RESOLUTION and not is_few(found):
        before = found.meetings.shape[0]
        moved = _moved(found.meetings, np.arange(before, dtype=np.int32), resolution)
        found = found.merged(moved)
        if is_few(found):
            # Early merges put a few in the wrong community, which they can now leave.
            mended = first.merged(_moved(first.meetings, found.label, resolution))
            return mended if is_few(mended) else found
        resolution /= 2 if moved.max() + 1 > 0.7 * before else 1
    return found


def _moved(graph: csr_array, label: Indices, resolution: float) -> Indices:
    label, volume = label.copy(), graph.sum(axis=1)
    start, other = (np.asarray(part, np.int32) for part in (graph.indptr, graph.indices))
    _move(start, other, graph.data, volume, label, resolution / max(volume.sum(), 1))
    return np.unique(label, return_inverse=True)[1].astype(np.int32)


@compiled
def _move(
    start: Indices, other: Indices, weight: Floats, volume: Floats, label: Indices, price: float
) -> None:
    """Move each node to the community with the most links to it, less a price for its volume."""
    totals, links = np.zeros(len(label)), np.zeros(len(label))
    for node in range(len(label)):
        totals[label[node]] += volume[node]
    for _ in range(_ROUNDS):
        for node in range(len(label)):
            best, cost = label[node], price * volume[node]
            totals[best] -= volume[node]
            for edge in range(start[node], start[node + 1]):
                links[label[other[edge]]] += weight[edge] * (other[edge] != node)
            gain = links[best] - cost * totals[best]
            for edge in range(start[node], start[node + 1]):
                community = label[other[edge]]
                if links[community] > 0 and links[community] - cost * totals[community] > gain:
                    best, gain = community, links[community] - cost * totals[community]
                links[community] = 0.0
            label[node] = best
            totals[best] += volume[node]
