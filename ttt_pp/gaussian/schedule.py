"""The order in which events are taken, the blocks that they are cut into, and what that costs."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from ttt_pp.gaussian.pools import pools_of
from ttt_pp.model.arrays import Indices, owners_of, starts_of, take_runs
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.machine import usable_memory
from ttt_pp.model.problem import Problem

MEMORY_VARIABLE = "TTT_PP_MEMORY_GB"
"""The environment variable that overrides how much memory joint EP may take."""

_ONE_BLOCK = 128
_OVERHEAD_A_GAP = 1e5
_BLOCK_RANGE = (24, 96)
_MEMBERS_PER_DIFFERENCE = 8


@dataclass(frozen=True, eq=False)
class Schedule:
    """Blocks of whole events, by pool and then by time.

    Attributes
    ----------
    order : ndarray, shape (gaps,)
        The gaps in the order that they are taken in.
    block_start : ndarray, shape (blocks + 1,)
        Each block's run of ``order``.
    last_block : ndarray, shape (competitors,)
        The block after which a competitor leaves the front.
    front : ndarray, shape (blocks,)
        The entries of the front's state after each block.
    members : ndarray, shape (blocks,)
        The members of each block's events.
    state : int
        The entries of a competitor's state.
    """

    order: Indices
    block_start: Indices
    last_block: Indices
    front: Any
    members: Any
    state: int

    @classmethod
    def of(cls, problem: Problem) -> Schedule:
        """Choose blocks wide enough for BLAS to be fast, and narrow beside the front."""
        table, start = problem.table, problem.gaps.start
        member_start = table.team_start[table.event_start]
        load = np.maximum(np.diff(start), np.diff(member_start) // _MEMBERS_PER_DIFFERENCE)
        events = table.layout.event_order
        block: Any = np.zeros(len(events), np.int32)
        if load.sum() > _ONE_BLOCK:
            pool = pools_of(problem.table)[table.competitor[member_start[events]]]
            events = events[np.argsort(pool, kind="stable")]
            widest = _fronts(problem, events, np.arange(len(events), dtype=np.int32))[1].max()
            width = np.clip(widest // 8, *_BLOCK_RANGE)
            block = np.unique(starts_of(load[events])[:-1] // width, return_inverse=True)[1]
        order, event_start = take_runs(start, events)
        block_start = event_start[starts_of(np.bincount(block))]
        members = np.bincount(block, np.diff(member_start)[events])
        last_block, front = _fronts(problem, events, block.astype(np.int32))
        return cls(order, block_start, last_block, front, members, problem.prior.noise.shape[1])

    @property
    def segment(self) -> int:
        """The blocks between two stored copies of the front's covariance."""
        return max(1, 2 * math.isqrt(len(self.front)))

    @property
    def flops(self) -> float:
        """The arithmetic of one iteration."""
        width, front = np.diff(self.block_start).astype(float), self.front
        return float(np.sum(width * (3 * front**2 + 6 * front * width + 3 * width**2)))

    @property
    def cost(self) -> float:
        """The time of one iteration with its planning, in that of one flop of a matrix product."""
        return self.flops + _OVERHEAD_A_GAP * len(self.order)

    @property
    def memory(self) -> float:
        """The bytes that a fit takes at its peak, beyond the history itself."""
        if not len(self.front):
            return 0.0
        width, members = np.diff(self.block_start).astype(float), self.members
        front = np.maximum(self.front, np.append(0.0, self.front[:-1]))
        segments = np.arange(0, len(front), self.segment)
        factor = np.sum(width * (front + 2 * width + 50)) + np.sum(front[segments] ** 2)
        # The skills' variances take most: a row for each, on its block's gaps and on the front.
        skills = np.sum(members * (width + 20 + 10 * self.state**2))
        skills += np.add.reduceat(members * front + width**2, segments).max()
        working = (
            3 * front.max() ** 2 + 2 * np.max(members * (front + width)) + 6 * width.max() ** 2
        )
        return 8 * float(factor + skills + working)

    def require_memory(self) -> None:
        """Refuse a history that will not fit, before anything large is allocated."""
        if self.memory > (limit := memory_limit()):
            raise InvalidParameter(
                f"Joint EP would take about {self.memory / 1e9:.3g} GB, and may take "
                f"{limit / 1e9:.3g} GB. It carries up to {self.front.max():,} active skills "
                f"through {len(self.order):,} results, {np.diff(self.block_start).max():,} at a "
                "time. Use --method corrected (method='corrected'), which gives nearly the same "
                "answers at any size; or fit a shorter span or the most active "
                f"competitors; or set {MEMORY_VARIABLE} to allow more."
            )


def _fronts(problem: Problem, events: Indices, block: Indices) -> tuple[Indices, Any]:
    """Return each competitor's last block, and the size of the front after each block."""
    table, count = problem.table, int(block.max(initial=-1)) + 1
    members, starts = take_runs(table.team_start[table.event_start], events)
    who, when = table.competitor[members], block[owners_of(starts)]
    first, last = np.full(len(table.keys), count, np.int32), np.zeros(len(table.keys), np.int32)
    np.minimum.at(first, who, when)
    np.maximum.at(last, who, when)
    stays = first < last
    change = np.bincount(first[stays], minlength=count) - np.bincount(last[stays], minlength=count)
    return last, np.cumsum(change) * problem.prior.noise.shape[1]


def memory_limit() -> float:
    """Return the bytes allowed: what `MEMORY_VARIABLE` says, or half of the usable memory."""
    text = os.environ.get(MEMORY_VARIABLE)
    if text is None:
        return usable_memory() / 2
    try:
        gigabytes = float(text)
    except ValueError:
        gigabytes = math.nan
    if not gigabytes > 0:
        raise InvalidParameter(f"{MEMORY_VARIABLE} is {text!r}, but must be a positive number.")
    return 1e9 * gigabytes
