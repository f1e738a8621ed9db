"""Which of NUTS's two densities each event has, and where its free variables lie."""

import numpy as np

from ttt_pp.model.arrays import Flags, owners_of
from ttt_pp.model.problem import Problem


def free_gaps(problem: Problem) -> Flags:
    """Return which gaps have a free variable: a ranked field's, but for those inside a group."""
    table, event = problem.table, owners_of(problem.gaps.start)
    unordered = problem.gaps.tied & problem.record.is_exact_field[event]
    return (table.is_field & ~table.scored)[event] & ~unordered


def split_by_density(problem: Problem) -> tuple[Flags, Flags]:
    """Return the events whose density is of their gaps, and those whose density is of cuts.

    An event in neither says nothing: it has no importance, or is an exact field all of one rank.
    """
    start, _, _, tied = problem.gaps
    unordered = problem.record.is_exact_field & np.logical_or.reduceat(tied, start[:-1])
    return (problem.table.importance > 0) & ~unordered, problem.has_groups
