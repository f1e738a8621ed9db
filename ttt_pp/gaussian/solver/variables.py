"""The unknowns and their blocks, which depend on who played and on no parameter."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.gaussian.pools import effect_owners
from ttt_pp.model.arrays import Indices
from ttt_pp.model.problem import Problem

# A block takes in at most this many effects, the most used first.
_MOST_OWN_EFFECTS = 8
# Two teams of at most this many members in all have their part of N written out.
_FEW_MEMBERS = 8


class Variables:
    """One variable for each skill, or for all skills of a competitor who does not drift.

    An effect that never plays without one competitor, such as her skill on clay, is her *own*.
    Results tell little but their sum, so the two share a block, unless ``own_effects`` is off.

    Attributes
    ----------
    skill, competitor, block : ndarray, shape (variables,)
        Each one's first skill, whose it is, and the competitor whose block holds it.
    slot : ndarray, shape (variables,)
        Its number among its block's own effects, or −1.
    of_skill : ndarray, shape (skills,)
    teams, design : csr_array
        The weight of each variable in each team, and in each gap.
    is_small : ndarray of bool, shape (gaps,)
        Whether the gap is that of two small teams.
    """

    def __init__(self, problem: Problem, *, own_effects: bool = True) -> None:
        self.problem = problem
        skills, table, gaps = problem.skills, problem.table, problem.gaps
        fixed = problem.competitors.drift_scale == 0
        is_new = ~fixed[skills.competitor] | (np.diff(skills.competitor, prepend=-1) != 0)
        self.skill, self.of_skill = np.flatnonzero(is_new), np.cumsum(is_new, dtype=np.int32) - 1
        self.competitor = skills.competitor[self.skill]
        owner, slot = _own_effects(problem, fixed & problem.record.settings.effect & own_effects)
        self.block, self.slot = owner[self.competitor], slot[self.competitor]
        self.teams = self.rows_of(problem.team_design)
        self.design = self.rows_of(problem.design)
        members = np.diff(table.team_start[table.event_start])
        self.is_small = np.repeat(~table.is_field & (members <= _FEW_MEMBERS), np.diff(gaps.start))

    def __len__(self) -> int:
        return len(self.skill)

    def rows_of(self, contrasts: Any) -> csr_array:
        """Return weighted sums of skills as sums of variables."""
        contrasts = csr_array(contrasts, dtype=float)
        entries = contrasts.data, self.of_skill[contrasts.indices], contrasts.indptr
        rows = csr_array(entries, (contrasts.shape[0], len(self)), copy=True)
        rows.sum_duplicates()
        return rows

    @cached_property
    def is_player(self) -> Any:
        """Whether each variable is not an effect."""
        return ~self.problem.record.settings.effect[self.competitor]


def _own_effects(problem: Problem, candidate: Any) -> tuple[Indices, Indices]:
    """Return each competitor's owner, who is usually itself, and its slot in the owner's block."""
    table, count = problem.table, len(candidate)
    owner = effect_owners(table, candidate, problem.record.settings.effect)[0]
    slot, own = np.full(count, -1, np.int32), np.flatnonzero(owner != np.arange(count))
    own = own[np.lexsort((-problem.skills.event_count[own], owner[own]))]
    place = np.arange(len(own)) - owner[own].searchsorted(owner[own])
    is_kept = place < _MOST_OWN_EFFECTS
    slot[own[is_kept]], owner[own[~is_kept]] = place[is_kept], own[~is_kept]
    return owner, slot
