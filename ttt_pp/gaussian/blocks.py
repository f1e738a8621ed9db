"""The prior, rewritten as a state-space model that takes one block of events at each step.

Each competitor in the front has a *slot* there, which it keeps unless it is moved down to fill a
hole. So a step changes only the rows of those who play in it. A *run* is the terms that one
competitor has in one block.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ttt_pp.gaussian.chains import MarkovChains, advance, restart
from ttt_pp.gaussian.schedule import Schedule
from ttt_pp.gaussian.sites import noise_bands
from ttt_pp.gaussian.triplets import Triplets
from ttt_pp.model.arrays import Floats, Indices, owners_of, take_runs
from ttt_pp.model.compiled import allocation_free
from ttt_pp.model.problem import Problem


class Readings(NamedTuple):
    """Weighted sums of a block's skills: ``load @ front before the block + new noise``.

    Attributes
    ----------
    start : ndarray, shape (blocks + 1,)
        Each block's run of readings.
    load : Triplets, shapes (readings, front before)
    with_front : Triplets, shapes (readings, front after)
        The covariance of their new noise with that of the front.
    with_gaps, with_gaps_start : ndarray
        And with that of the block's gaps: dense matrices, end to end, and where each starts.
    """

    start: Any
    load: Triplets
    with_front: Triplets
    with_gaps: Floats
    with_gaps_start: Any


class Queries(NamedTuple):
    """Readings whose variances are wanted, with each one's number and its new noise's variance."""

    readings: Readings
    number: Any
    variance: Floats


class Blocks(NamedTuple):
    """The steps, ``front after = move @ front before + N(0, noise)``, and their gaps.

    ``size`` is the larger of the two fronts. Entries beyond a front are zero.
    """

    size: Any
    move: Triplets
    noise: Triplets
    gaps: Readings


class _Terms(NamedTuple):
    """The terms of some readings: each a weight on one entry of a skill's state."""

    block: Any
    row: Any
    skill: Any
    weight: Floats
    entry: Any


def offsets(counts: Any) -> Any:
    """Return where runs of these lengths start, and where the last one ends, in 64 bits."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


class BlockPlan:
    """All of joint EP that does not depend on the sites."""

    def __init__(self, problem: Problem, schedule: Schedule | None = None) -> None:
        self.problem = problem
        self.schedule = schedule or Schedule.of(problem)
        self.schedule.require_memory()
        self.chains = MarkovChains.of(problem)
        self.order = self.schedule.order
        self.width = np.diff(self.schedule.block_start).astype(np.int64)
        _, better, worse, _ = problem.gaps
        teams = np.column_stack([better[self.order], worse[self.order]]).ravel()
        members, team_start = take_runs(problem.table.team_start, teams)
        side = owners_of(team_start)
        # Members of weight 0 stay, so that every skill is reached by some block.
        weight = problem.table.weight[members] * (1 - 2 * (side % 2))
        row, skill = side // 2, problem.skills.of_member[members].astype(np.int32)
        block = owners_of(self.schedule.block_start)[row].astype(np.int32)
        self._terms = _Terms(
            block, row.astype(np.int32), skill, weight, np.zeros(len(row), np.int8)
        )
        self._count = len(self.width)
        self.blocks = self._lay_out()

    def pull(self, on_gaps: Floats) -> Floats:
        """Return ``designᵀ @ on_gaps``: shape ``(gaps,)`` to ``(skills,)``."""
        _, row, skill, weight, _ = self._terms
        terms = weight * on_gaps[self.order][row]
        return np.bincount(skill, terms, len(self.chains.move)).astype(float, copy=False)

    def read(self, skills: Floats) -> Floats:
        """Return ``design @ skills``: shape ``(skills,)`` to ``(gaps,)``."""
        _, row, skill, weight, _ = self._terms
        out = np.empty(len(self.order))
        out[self.order] = np.bincount(row, weight * skills[skill], len(out))
        return out

    def bands_of(self, team_noise: Floats) -> Floats:
        """Return the `noise_bands` in this order, shape ``(2, gaps)``."""
        return np.array([band[self.order] for band in noise_bands(self.problem, team_noise)])

    def skill_queries(self) -> Queries:
        """Return the queries that are the skills themselves."""
        every = np.arange(len(self.chains.move), dtype=np.int32)
        return self._queries(
            every, every, every, np.ones(len(every)), np.zeros(len(every), np.int8)
        )

    def state_queries(self, skill: Indices, load: Floats) -> Queries:
        """Return the queries of two successive states that `state_variances` describes."""
        row, side, entry = np.nonzero((load != 0) & (skill >= 0)[:, :, None])
        later = np.maximum(skill[:, 0], skill[:, 1])
        return self._queries(later, row, skill[row, side], load[row, side, entry], entry)

    def _queries(self, later: Any, row: Any, skill: Any, weight: Floats, entry: Any) -> Queries:
        """Read each where its ``later`` skill is first reached, and the earlier is still held."""
        reached = np.empty(len(self.chains.move), np.int32)
        reached[self._terms.skill[::-1]] = self._terms.block[::-1]
        home = reached[later]
        number = np.argsort(home, kind="stable")
        place = np.empty_like(number)
        place[number] = np.arange(len(number))
        own = home[row], len(self.order) + place[row], skill, weight, entry
        both = zip(self._terms, own, strict=True)
        terms = _Terms(*(np.concatenate(pair, dtype=pair[0].dtype) for pair in both))
        start = offsets(np.bincount(home, minlength=self._count))
        readings, variance, _ = self._follow(*self._runs(terms), len(self.order), start)
        return Queries(readings, number, variance)

    def _runs(self, terms: _Terms) -> tuple[_Terms, Any]:
        """Sort terms by block and skill, and find where each run starts."""
        key = terms.block * np.int64(len(self.chains.move)) + terms.skill
        chosen = np.argsort(key, kind="stable")
        terms = _Terms(*(column[chosen] for column in terms))
        owner = self.problem.skills.competitor[terms.skill]
        edges = np.ones(len(owner) + 1, bool)
        edges[1:-1] = (owner[1:] != owner[:-1]) | (terms.block[1:] != terms.block[:-1])
        return terms, np.flatnonzero(edges)

    def _lay_out(self) -> Blocks:
        terms, run_start = self._runs(self._terms)
        block, skill = terms.block[run_start[:-1]], terms.skill[run_start[1:] - 1]
        who = self.problem.skills.competitor[skill].astype(np.int32)
        keys, size = len(self.problem.table.keys), self.chains.size
        self._source, self._target = np.empty((2, len(who)), np.int32)
        self._stood = terms.skill[run_start[:-1]] - 1
        hops = np.full((keys, 3), -1, np.int32)
        _seat(
            block.searchsorted(np.arange(self._count + 1)),
            (who, skill, self.schedule.last_block[who] > block),
            np.full((5, keys), -1, np.int32),
            (self._source, self._target, self._stood, hops),
        )
        gaps, _, per_run = self._follow(terms, run_start, 0, offsets(self.width))
        after, target = self.schedule.front, self._entries(self._target)
        added = np.tril(per_run[:, :size])
        kept = (added != 0) & (target >= 0)[:, :, None]
        noise = Triplets.of(
            self._count, kept, block[:, None, None], target[:, :, None], target[:, None], added
        )
        steps = np.column_stack([block, self._source, self._target])
        move = self._moves(steps, per_run[:, size:].transpose(0, 2, 1), hops[hops[:, 0] >= 0])
        return Blocks(
            np.maximum(after, np.append(0, after)[:-1]).astype(np.int64), move, noise, gaps
        )

    def _entries(self, slots: Any) -> Any:
        """Return where the states in these slots are, shape ``(slots, state)``. Below 0 is none."""
        return slots[:, None] * self.chains.size + np.arange(self.chains.size, dtype=np.int32)

    def _moves(self, steps: Any, moves: Floats, hops: Any) -> Triplets:
        """Return the front's moves. ``steps`` and ``hops`` are rows of (block, source, target)."""
        eye = np.eye(self.chains.size)
        acts = (steps[:, 1] != steps[:, 2]) | (moves != eye).any(axis=(1, 2))
        steps = np.concatenate([steps[acts], hops])
        moves = np.concatenate([moves[acts], np.broadcast_to(eye, (len(hops), *eye.shape))])
        by_block = np.argsort(steps[:, 0], kind="stable")
        (block, source, target), moves = steps[by_block].T, moves[by_block]
        # The slot of one who comes or goes is cleared, by zeros on the diagonal.
        moves[np.minimum(source, target) < 0] = 0.0
        source, target = np.where(source < 0, target, source), np.where(target < 0, source, target)
        same = (moves == eye) & (source == target)[:, None, None]
        idle = (same & same.transpose(0, 2, 1)).all(axis=2) | (source < 0)[:, None]
        kept = ((moves != 0) | (eye != 0)) & ~idle[:, :, None]
        rows, columns = self._entries(target)[:, :, None], self._entries(source)[:, None]
        return Triplets.of(self._count, kept, block[:, None, None], rows, columns, moves)

    def _follow(
        self, terms: _Terms, run_start: Any, first: int, start: Any
    ) -> tuple[Readings, Floats, Floats]:
        """Return the readings from row ``first`` on, their new variance, and each run's step.

        ``start`` is each block's run of those rows. The gaps are the first rows of all.
        """
        size, block, wanted = self.chains.size, terms.block, terms.row >= first
        with_gaps_start = offsets(np.diff(start) * self.width)
        row = terms.row - first - start[block]
        place = np.where(wanted, with_gaps_start[block] + row * self.width[block], -1)
        gap = np.where(terms.row < len(self.order), terms.row - offsets(self.width)[block], -1)
        per_term, with_gaps = np.zeros((len(block), 2, size)), np.zeros(with_gaps_start[-1])
        per_run, variance = np.zeros((len(self._stood), 2 * size, size)), np.zeros(start[-1])
        _follow(
            (self.chains.move, self.chains.noise),
            (terms.row - first, terms.skill, terms.weight, terms.entry, place, gap),
            (run_start, self._stood),
            np.zeros((2 * size + np.diff(run_start).max(initial=0) + 1, size)),
            (per_term, per_run, with_gaps, variance),
        )

        def triplets(slots: Any, values: Floats) -> Triplets:
            column = self._entries(np.repeat(slots, np.diff(run_start)))
            kept = (values != 0) & (column >= 0) & wanted[:, None]
            return Triplets.of(self._count, kept, block[:, None], row[:, None], column, values)

        sparse = triplets(self._source, per_term[:, 0]), triplets(self._target, per_term[:, 1])
        return Readings(start, *sparse, with_gaps, with_gaps_start), variance, per_run


@allocation_free
def _seat(block_start: Any, runs: Any, scratch: Any, results: Any) -> None:
    """Find each run's slot before and after its block, or −1, and the skill that it starts from.

    Newcomers take the slots of those who leave. Any other hole is filled from the top, which is a
    *hop* if that competitor has no run in the block.
    """
    who, last_skill, stays = runs
    source, target, stood, hops = results
    slot, standing, seen, occupant, hole = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
    )
    count = hopped = 0
    for block in range(len(block_start) - 1):
        holes, first, stop = 0, block_start[block], block_start[block + 1]
        for run in range(first, stop):
            source[run], seen[who[run]] = slot[who[run]], block
            if source[run] >= 0:
                stood[run] = standing[who[run]]
                if not stays[run]:
                    hole[holes], occupant[source[run]], slot[who[run]] = source[run], -1, -1
                    holes += 1
            standing[who[run]] = last_skill[run]
        for run in range(first, stop):
            if stays[run] and source[run] < 0:
                if holes:
                    holes -= 1
                    slot[who[run]] = hole[holes]
                else:
                    slot[who[run]] = count
                    count += 1
                occupant[slot[who[run]]] = who[run]
        top, count = count - 1, count - holes
        for k in range(holes):
            if hole[k] < count:
                while occupant[top] < 0:
                    top -= 1
                mover = occupant[top]
                occupant[top], occupant[hole[k]], slot[mover] = -1, mover, hole[k]
                if seen[mover] != block:
                    hops[hopped, 0], hops[hopped, 1], hops[hopped, 2] = block, top, hole[k]
                    hopped += 1
        for run in range(first, stop):
            target[run] = slot[who[run]]


@allocation_free
def _follow(chains: Any, terms: Any, runs: Any, work: Floats, results: Any) -> None:
    """Walk each run of terms along its chain, tracking the noise added since the block began.

    A term gets its load on the old state, and the covariance of its noise with the run's last
    state. A run gets its noise and, below that, its transposed move. ``place`` is where a term's
    row of ``with_gaps`` starts and ``gap`` is its column, each −1 if it has none.
    """
    move, noise = chains
    row, skill, weight, entry, place, gap = terms
    run_start, stood = runs
    per_term, per_run, with_gaps, variance = results
    size = move.shape[1]
    for run in range(len(stood)):
        first, stop, at = run_start[run], run_start[run + 1], stood[run] + 0
        offset = 2 * size - first
        restart(work)
        for term in range(first, stop):
            while at < skill[term]:
                at += 1
                advance(move, noise, at, work, offset + term)
            for i in range(size):
                per_term[term, 0, i] = weight[term] * work[size + i, entry[term]]
                work[offset + term, i] = weight[term] * work[entry[term], i]
            for other in range(first, term + 1):
                shared = weight[term] * work[offset + other, entry[term]]
                if place[term] >= 0 and row[other] == row[term]:
                    variance[row[term]] += shared * (1 + (other < term))
                if place[term] >= 0 and gap[other] >= 0:
                    with_gaps[place[term] + gap[other]] += shared
                if place[other] >= 0 and gap[term] >= 0 and other < term:
                    with_gaps[place[other] + gap[term]] += shared
        for j in range(size):
            for term in range(first, stop):
                per_term[term, 1, j] = work[offset + term, j]
            for i in range(2 * size):
                per_run[run, i, j] = work[i, j]
