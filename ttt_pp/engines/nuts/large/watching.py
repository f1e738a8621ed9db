"""What a large run keeps every draw of: some skills, and the directions that mix most slowly."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.gaussian.pools import pools_of
from ttt_pp.model.arrays import Indices, take_runs
from ttt_pp.model.errors import InvalidParameter, UnknownKey
from ttt_pp.model.layout import Skills
from ttt_pp.model.problem import Problem

RANDOM_SKILLS, LAST_SKILLS = 500, 1_500
"""The skills that are kept by lot, and the competitors whose last skill is: the latest to play."""

MAX_NAMED_SKILLS = 20_000
_POOLS, _ERAS = 20, 10


def kept_skills(problem: Problem, named: Iterable[Hashable]) -> Indices:
    """Return those, and every skill of the named competitors. The lot has a fixed seed."""
    table, skills, numbers = problem.table, problem.skills, []
    for key in named:
        if (number := table.find(key)) is None:
            raise UnknownKey(f"keep names {key!r}, who is in none of the events.")
        numbers.append(number)
    chosen = take_runs(skills.chain_start, np.array(numbers, np.int32))[0]
    if len(chosen) > MAX_NAMED_SKILLS:
        raise InvalidParameter(
            f"keep names competitors with {len(chosen):,} skills, but may have "
            f"{MAX_NAMED_SKILLS:,} at most. Name fewer."
        )
    lot = np.random.default_rng(0).permutation(len(skills.time))[:RANDOM_SKILLS]
    return np.unique(np.concatenate([chosen, latest_skills(skills), lot])).astype(np.int32)


def latest_skills(skills: Skills) -> Indices:
    """Return, in order, the last skills of the `LAST_SKILLS` competitors who played last."""
    last = skills.chain_start[1:][np.diff(skills.chain_start) > 0] - 1
    return np.sort(last[np.argsort(-skills.time[last], kind="stable")[:LAST_SKILLS]])


def levels(problem: Problem) -> csr_array:
    """Return the weights of the largest pools' mean skills, each in up to ten eras."""
    skills, effect = problem.skills, problem.record.settings.effect
    skill = np.flatnonzero(~effect[skills.competitor])
    _, pool, sizes = np.unique(
        pools_of(problem.table, effect)[skills.competitor[skill]],
        return_inverse=True,
        return_counts=True,
    )
    chosen = np.isin(pool, np.argsort(-sizes, kind="stable")[:_POOLS])
    skill, pool, time = skill[chosen], pool[chosen], skills.time[skill[chosen]]
    era = ((time - skills.time.min()) / (np.ptp(skills.time) or 1) * _ERAS).astype(int)
    cell = pool * _ERAS + era.clip(max=_ERAS - 1)
    _, row, counts = np.unique(cell, return_inverse=True, return_counts=True)
    return csr_array((1 / counts[row], (row, skill)), (len(counts), len(skills.time)))
