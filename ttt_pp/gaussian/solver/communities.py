"""Communities: groups of competitors who mostly meet each other, by the Louvain method.

References
----------
Blondel, Guillaume, Lambiotte and Lefebvre (2008), Fast unfolding of communities in large networks.
Reichardt and Bornholdt (2006), Statistical mechanics of community detection, for the resolution.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.model.arrays import Floats, Indices, owners_of
from ttt_pp.model.compiled import compiled
from ttt_pp.model.problem import Problem

_FIRST_RESOLUTION, _LAST_RESOLUTION = 32.0, 0.01
_ROUNDS = 4


def communities_of(problem: Problem, is_few: Callable[[Indices], bool]) -> Indices:
    """Return each competitor's community, merging them until ``is_few`` holds or none can.

    The numbers may have gaps. An effect is a community by itself.
    """
    label = np.arange(len(problem.table.keys), dtype=np.int32)
    if is_few(label):
        return label
    graph = merged = _meetings(problem)
    resolution = _FIRST_RESOLUTION
    while resolution > _LAST_RESOLUTION:
        moved = _moved(merged, np.arange(merged.shape[0], dtype=np.int32), resolution)
        label, count = moved[label], moved.max() + 1
        if is_few(label):
            break
        resolution /= 2 if count > 0.7 * len(moved) else 1
        ends = moved[owners_of(merged.indptr)], moved[merged.indices]
        merged = csr_array((merged.data, ends), (count, count))
    # Early merges put a few in the wrong community, which they can now leave.
    return _moved(graph, label, resolution)


def _meetings(problem: Problem) -> csr_array:
    """Count how often two players are listed one after the other in an event."""
    table = problem.table
    plays = ~problem.record.settings.effect[table.competitor]
    who, event = table.competitor[plays], owners_of(table.team_start[table.event_start])[plays]
    met = np.flatnonzero(event[1:] == event[:-1])
    counts = csr_array((np.ones(len(met)), (who[met], who[met + 1])), (len(table.keys),) * 2)
    return counts + counts.T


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
