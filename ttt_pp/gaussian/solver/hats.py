"""``Φ``: for each community, shifts of all its skills that are piecewise linear in time."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.gaussian.solver.communities import Communities, communities_of
from ttt_pp.gaussian.solver.variables import Variables
from ttt_pp.model.arrays import Indices, owners_of, starts_of
from ttt_pp.model.problem import Problem

MOST_KNOTS = 16
"""Those of a community that lasts as long as the history."""

_VARIABLES_A_KNOT = 4
# The hats in all are about twice the root of the variables, which keeps their algebra cheap.
_FEWEST, _MOST, _OVER = 192, 1_000, 1.25
# A row of this many tiers or more, each of about so many hats, may have four entries a variable.
_ROW, _NARROWEST, _WIDEST, _ENTRIES = 6, 64, 256, 4


class Hats(NamedTuple):
    """The hat functions.

    Attributes
    ----------
    heights : csr_array, shape (variables, hats)
    community : ndarray, shape (variables,)
        An own effect has its owner's, though no hat lifts it.
    start : ndarray, shape (communities + 1,)
        Each one's run of hats, which may be empty.
    tiers : ndarray
        Runs of whole communities' hats, each of which meets only the runs beside it.
    """

    heights: csr_array
    community: Indices
    start: Indices
    tiers: Indices

    @classmethod
    def of(cls, variables: Variables, *, one_tier: bool = False) -> Hats:
        """Return the hats of the smallest communities that are few enough."""
        problem, lifted = variables.problem, variables.slot < 0
        time, effect = problem.skills.time[variables.skill], problem.record.settings.effect
        sizes = np.bincount(variables.competitor, lifted, len(effect))
        played = np.flatnonzero(sizes)
        # All communities share their knots, so that together they can follow a common shift.
        marks = np.quantile(time, np.linspace(0, 1, MOST_KNOTS))
        marks = (marks + np.linspace(marks[0], marks[-1], MOST_KNOTS)) / 2
        place = np.interp(time, marks, np.arange(MOST_KNOTS)) * (marks[-1] > marks[0])
        first = np.floor(place[variables.competitor.searchsorted(played)])
        last = np.ceil(place[variables.competitor.searchsorted(played, "right") - 1])
        # With large events, each hat costs a pass over them.
        budget = np.clip((1 + variables.is_small.all()) * math.sqrt(len(time)), _FEWEST, _MOST)

        def lay_out(label: Indices) -> tuple[Any, ...]:
            label = np.where(effect, len(effect), label)  # Shared effects are one community.
            earliest, latest = np.full((2, len(effect) + 1), [[float(MOST_KNOTS)], [0.0]])
            np.minimum.at(earliest, label[played], first)
            np.maximum.at(latest, label[played], last)
            size, span = np.bincount(label, sizes, len(latest)), (latest - earliest).clip(0)
            knots = np.minimum(1 + span, np.ceil(size / _VARIABLES_A_KNOT)).astype(np.int32)
            return label, knots, size, earliest, span

        def make_a_row(found: Communities) -> bool:
            knots, room = lay_out(found.label)[1][:-1], _ENTRIES * len(time)
            count = int(knots.sum())
            if one_tier or not (variables.is_small.all() and budget < count <= room / _NARROWEST):
                return False
            width = max((found.ordered[1] + 1) * int(knots.max()), _NARROWEST)
            return width <= min(_WIDEST, count / _ROW, room / count)

        def are_few(found: Communities) -> bool:
            return lay_out(found.label)[1].sum() <= budget or make_a_row(found)

        found = communities_of(len(effect), *meetings(problem), are_few)
        if is_row := make_a_row(found):
            label, knots, size, earliest, span = lay_out(found.ordered[0][found.label])
            knots[-1] = 0  # Shared effects would meet every tier.
        else:
            label, knots, size, earliest, span = lay_out(found.label)
            _shed_knots(knots, size, _OVER * budget)
        community, start = label[variables.block].astype(np.int32), starts_of(knots)
        steps = (knots - 1).clip(0)
        place = (place - earliest[community]) * (steps / span.clip(1))[community]
        before = np.minimum(place, (steps - 1).clip(0)[community]).clip(0).astype(np.int32)
        heights = np.column_stack([1 + before - place, place - before])
        heights *= (lifted & (knots > 0)[community])[:, None]
        columns = (start[community] + before)[:, None] + np.arange(2, dtype=np.int32)
        used = heights > 0
        entries = heights[used], columns[used], starts_of(used.sum(axis=1))
        tiers = _tiers(variables.design, community, start) if is_row else start[[0, -1]]
        return cls(csr_array(entries, (len(time), start[-1])), community, start, tiers)


def _shed_knots(knots: Indices, size: Any, most_hats: float) -> None:
    """Pools that never meet cannot merge. All but the largest give up knots, to the last."""
    smaller, most = np.argsort(-size, kind="stable")[1:], MOST_KNOTS
    while most > 1 and knots.sum() > most_hats:
        most -= 1
        knots[smaller] = knots[smaller].clip(max=most)
    knots[smaller[knots[smaller].cumsum() > most_hats]] = 0


def _tiers(design: csr_array, community: Indices, start: Indices) -> Indices:
    """Cut a row of communities so that no gap joins two tiers that are not adjacent."""
    own = community[design.indices]
    gap, own = (a[np.diff(start)[own] > 0] for a in (owners_of(design.indptr), own))
    last, furthest = np.zeros(design.shape[0], own.dtype), np.arange(len(start) - 1)
    np.maximum.at(last, gap, own)
    np.maximum.at(furthest, own, last[gap])
    reach, tiers = np.maximum.accumulate(np.append(0, furthest + 1)), [0]
    while start[tiers[-1]] < start[-1]:
        wide_enough = start.searchsorted(min(start[tiers[-1]] + _NARROWEST, start[-1]))
        tiers.append(max(reach[tiers[-1]], wide_enough))
    return start[tiers]


def meetings(problem: Problem) -> tuple[Indices, Indices]:
    """Return the pairs of players who are listed one after the other in an event."""
    table = problem.table
    plays = ~problem.record.settings.effect[table.competitor]
    who, event = table.competitor[plays], table.event_of_member[plays]
    met = np.flatnonzero(event[1:] == event[:-1])
    return who[met], who[met + 1]
