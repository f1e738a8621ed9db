"""``Φ``: for each community, shifts of all its skills that are piecewise linear in time."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.gaussian.solver.communities import communities_of
from ttt_pp.gaussian.solver.variables import Variables
from ttt_pp.model.arrays import Indices, owners_of, starts_of
from ttt_pp.model.problem import Problem

MOST_KNOTS = 16
"""Those of a community that lasts as long as the history."""

_VARIABLES_A_KNOT = 4
# The hats in all are about twice the root of the variables, which keeps their algebra cheap.
_FEWEST, _MOST, _OVER = 192, 1_000, 1.25


class Hats(NamedTuple):
    """The hat functions.

    Attributes
    ----------
    heights : csr_array, shape (variables, hats)
    community : ndarray, shape (variables,)
        An own effect has its owner's, though no hat lifts it.
    start : ndarray, shape (communities + 1,)
        Each one's run of hats, which may be empty.
    """

    heights: csr_array
    community: Indices
    start: Indices

    @classmethod
    def of(cls, variables: Variables) -> Hats:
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

        found = communities_of(
            len(effect), *meetings(problem), lambda c: lay_out(c.label)[1].sum() <= budget
        ).label
        label, knots, size, earliest, span = lay_out(found)
        # Pools that never meet cannot merge. All but the largest give up knots, to the last.
        smaller, most = np.argsort(-size, kind="stable")[1:], MOST_KNOTS
        while most > 1 and knots.sum() > _OVER * budget:
            most -= 1
            knots[smaller] = knots[smaller].clip(max=most)
        knots[smaller[knots[smaller].cumsum() > _OVER * budget]] = 0
        community, start = label[variables.block].astype(np.int32), starts_of(knots)
        steps = (knots - 1).clip(0)
        place = (place - earliest[community]) * (steps / span.clip(1))[community]
        before = np.minimum(place, (steps - 1).clip(0)[community]).clip(0).astype(np.int32)
        heights = np.column_stack([1 + before - place, place - before])
        heights *= (lifted & (knots > 0)[community])[:, None]
        columns = (start[community] + before)[:, None] + np.arange(2, dtype=np.int32)
        used = heights > 0
        entries = heights[used], columns[used], starts_of(used.sum(axis=1))
        return cls(csr_array(entries, (len(time), start[-1])), community, start)


def meetings(problem: Problem) -> tuple[Indices, Indices]:
    """Return the pairs of players who are listed one after the other in an event."""
    table = problem.table
    plays = ~problem.record.settings.effect[table.competitor]
    who, event = table.competitor[plays], owners_of(table.team_start[table.event_start])[plays]
    met = np.flatnonzero(event[1:] == event[:-1])
    return who[met], who[met + 1]
