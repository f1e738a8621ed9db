"""Skills less a weighted sum of a field's states, each given the sites up to its own time.

One Kalman filter gives all their variances. Its state is the front: those who have played and will
play again, each in a slot that a later entrant reuses. Whoever has left still counts in the field,
but only through one sum for each later time. Those sums have few directions (under a walk, one),
so the state ends in a basis of them, the *remains*, which an SVD renews at each departure.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.blas import dgemm
from scipy.linalg.lapack import dpotrf
from scipy.sparse import csr_array

from ttt_pp.gaussian.chains import MarkovChains
from ttt_pp.gaussian.dense import signed_inverse_root
from ttt_pp.gaussian.sites import Sites, noise_bands
from ttt_pp.model.arrays import Floats, Indices, starts_of, take_runs
from ttt_pp.model.problem import Problem
from ttt_pp.model.threads import one_thread

# The gaps that are measured at once.
_WIDTH = 128
# A direction of the remains is dropped under this share of the largest. Rounding is well below it.
_NEGLIGIBLE = 1e-11
# Costs in the time of one flop of a matrix product. Only their orders of magnitude matter.
_A_STAGE, _PASSING_A_NUMBER = 1e7, 30


class FieldFilter:
    """The plan of a filter that is read at some sorted, distinct times of appearances.

    A *stage* is a run of times in which nobody has two skills, and only the last is read.
    """

    def __init__(self, problem: Problem, times: Floats) -> None:
        self._problem, skills = problem, problem.skills
        self._seen = np.flatnonzero(skills.time <= times[-1])
        who = skills.competitor[self._seen]
        self._moments, moment = np.unique(skills.time[self._seen], return_inverse=True)
        self._stage = _stages(who, moment, self._moments.searchsorted(times))
        self._times, self._count = times, int(self._stage[-1]) + 1
        keys, stage = len(problem.table.keys), self._stage[moment]
        self._first, self._last = np.full(keys, self._count), np.full(keys, self._count)
        is_first = np.diff(who, prepend=-1) != 0
        is_last = np.roll(is_first, -1)
        self._first[who[is_first]], self._last[who[is_last]] = stage[is_first], stage[is_last]
        slot, size = _slots(self._first, self._last, who[is_first]), problem.prior.noise.shape[1]
        self._entries = slot[:, None] * size + np.arange(size)
        self._width = int(self._entries.max()) + 1

    @property
    def cost(self) -> float:
        """The time of `variances`, in that of one flop of a matrix product."""
        gaps = np.diff(self._problem.gaps.start)[self._problem.table.time <= self._times[-1]].sum()
        passes = 2.0 * gaps + _PASSING_A_NUMBER * self._count
        return float(passes * self._width**2 + _A_STAGE * self._count)

    @property
    def memory(self) -> float:
        """The bytes of the front's covariance, and of a copy as the remains grow."""
        return 16.0 * self._width**2

    @one_thread()
    def variances(self, sites: Sites, chosen: Indices, field: Indices, loads: Floats) -> Floats:
        """Return the variance of each chosen skill less ``Σ load · state`` at its time.

        ``loads`` has shape ``(times, field, state)``. Each is on a member's state at its latest
        appearance by that time, and is zero before its first.
        """
        skills, chains = self._problem.skills, MarkovChains.of(self._problem)
        entries, first, last = self._entries[field], self._first[field], self._last[field]
        own, variance = self._entries[skills.competitor[chosen], 0], np.empty(len(chosen))
        front = _Front(self._width, len(self._times))
        stages = zip(
            self._by_stage(self._stage_at(skills.time[self._seen])),
            self._measurements(sites),
            self._by_stage(self._stage_at(skills.time[chosen])),
            self._by_stage(last),
            strict=True,
        )
        for stage, (stepping, measurements, asked, leaving) in enumerate(stages):
            new = self._seen[stepping]
            front.advance(
                self._entries[skills.competitor[new]], chains.move[new], chains.noise[new]
            )
            for design, noise in measurements:
                front.measure(design, noise)
            if len(asked):
                present = (first <= stage) & (stage <= last)
                variance[asked] = front.read(own[asked], entries[present], loads[0, present])
                loads = loads[1:]
            if len(leaving) and len(loads):
                front.retire(entries[leaving], loads[:, leaving])
        return variance.clip(0)

    def _stage_at(self, time: Floats) -> Indices:
        return self._stage[self._moments.searchsorted(time)]

    def _by_stage(self, stage: Indices) -> Iterator[Indices]:
        """Yield for each stage the items that belong to it."""
        order = np.argsort(stage, kind="stable")
        starts = stage[order].searchsorted(np.arange(self._count + 1))
        return (order[first:stop] for first, stop in pairwise(starts.tolist()))

    def _measurements(self, sites: Sites) -> Iterator[Iterator[tuple[csr_array, Floats]]]:
        """Yield each stage's events in batches: their design on the front, and their noise."""
        problem = self._problem
        events, time = problem.table.layout.event_order, problem.table.time
        events = events[time[events] <= self._times[-1]]
        gaps, starts = take_runs(problem.gaps.start, events)
        on_skills = problem.design[gaps]
        columns = self._entries[problem.skills.competitor[on_skills.indices], 0]
        design = csr_array((on_skills.data, columns, on_skills.indptr), (len(gaps), self._width))
        own, beside = noise_bands(problem, problem.team_noise + sites.blur)
        own, beside = (own + sites.variance)[gaps], beside[gaps]

        def batch(first: int, stop: int) -> tuple[csr_array, Floats]:
            upper = np.diag(beside[first : stop - 1], 1)
            return design[first:stop], np.diag(own[first:stop]) + upper + upper.T

        for played in self._by_stage(self._stage_at(time[events])):
            opens = starts[played]
            cuts = opens[np.unique((opens - opens[0]) // _WIDTH, return_index=True)[1]]
            yield (batch(*ends) for ends in pairwise([*cuts, starts[played[-1] + 1]]))


def _stages(who: Indices, moment: Indices, read: Indices) -> Indices:
    """Return the stage of each distinct time, given the competitor and the time of each skill."""
    before = starts_of(np.bincount(moment)).tolist()
    # The earliest time at which the stage of each may begin.
    earliest, follows = np.zeros(len(before) - 1, int), who[1:] == who[:-1]
    np.maximum.at(earliest, moment[1:][follows], moment[:-1][follows] + 1)
    earliest[read[:-1] + 1] = read[:-1] + 1
    opens, start = np.zeros(len(earliest), np.int32), 0
    for time, bound in enumerate(earliest.tolist()):
        if start < bound or before[time] - before[start] > 2 * _WIDTH:
            opens[time], start = 1, time
    return opens.cumsum()


def _slots(first: Indices, last: Indices, who: Indices) -> Indices:
    """Give each of ``who`` a slot that nobody else has from its first stage to its last."""
    slot, free = np.full(len(first), -1), list(range(len(who)))[::-1]
    for change in np.argsort(np.append(first[who], last[who]), kind="stable").tolist():
        if change < len(who):
            slot[who[change]] = free.pop()
        else:
            free.append(slot[who[change - len(who)]])
    return slot


class _Front:
    """The covariance of the slots and then of the remains, and each later reading's load on these.

    ``entries`` are the places of some competitors' states, shape ``(competitors, state)``.
    """

    def __init__(self, width: int, readings: int) -> None:
        self._width, self._covariance = width, np.zeros((width, width))
        self._on_remains = np.zeros((readings, 0))

    def _replace(self, places: Indices, rows: Floats) -> None:
        self._covariance[places], self._covariance[:, places] = rows, rows.T

    def advance(self, entries: Indices, move: Floats, noise: Floats) -> None:
        """Take a step of each chain. An entrant's move is zero, which clears its slot."""
        moves = (move != np.eye(move.shape[1])).any(axis=(1, 2))
        if moves.any():
            moved, move = entries[moves], move[moves]
            rows = np.einsum("cij,cjn->cin", move, self._covariance[moved]).reshape(moved.size, -1)
            rows[:, moved] = np.einsum("ncj,cij->nci", rows[:, moved], move)
            self._replace(moved.ravel(), rows)
        self._covariance[entries[:, :, None], entries[:, None, :]] += noise

    def measure(self, design: csr_array, noise: Floats) -> None:
        """Condition on ``design @ slots + N(0, noise)``, where a negative site may be in noise."""
        shared = design @ self._covariance[: self._width]
        total = design @ shared[:, : self._width].T + noise
        root, is_indefinite = dpotrf(total, lower=True)
        if is_indefinite:
            whiten, signs, _ = signed_inverse_root(total)
            white = whiten @ shared
        else:
            white, signs = (
                solve_triangular(root, shared, lower=True, check_finite=False),
                np.ones(1),
            )
        signed, target = signs[:, None] * white, self._covariance.T
        dgemm(-1.0, white.T, signed.T, beta=1.0, c=target, trans_b=True, overwrite_c=True)

    def read(self, own: Indices, entries: Indices, loads: Floats) -> Floats:
        """Return the variances of some entries less the field's sum, at the next reading."""
        weights, remains = np.zeros(len(self._covariance)), self._on_remains[0]
        weights[entries], weights[self._width : self._width + len(remains)] = loads, remains
        self._on_remains = self._on_remains[1:]
        shared = self._covariance @ weights
        return self._covariance[own, own] - 2 * shared[own] + weights @ shared

    def retire(self, entries: Indices, loads: Floats) -> None:
        """Take states into the remains, given their loads in all later readings."""
        sources = np.append(self._width + np.arange(self._on_remains.shape[1]), entries)
        loads = np.hstack([self._on_remains, loads.reshape(len(loads), -1)])
        left, sizes, right = np.linalg.svd(loads, full_matrices=False)
        kept = sizes > _NEGLIGIBLE * sizes[0]
        self._on_remains, basis = left[:, kept] * sizes[kept], right[kept]
        if (more := self._width + len(basis) - len(self._covariance)) > 0:
            self._covariance = np.pad(self._covariance, (0, more))
        places, rows = self._width + np.arange(len(basis)), basis @ self._covariance[sources]
        rows[:, places] = rows[:, sources] @ basis.T
        self._replace(places, rows)
