"""The prior, rewritten as a state-space model that takes one block of events at each step."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.gaussian.chains import MarkovChains, advance, restart
from ttt_pp.gaussian.schedule import Schedule
from ttt_pp.gaussian.sites import noise_bands
from ttt_pp.gaussian.triplets import Triplets
from ttt_pp.model.arrays import Floats, Indices, owners_of, starts_of, take_runs
from ttt_pp.model.compiled import compiled
from ttt_pp.model.problem import Problem


class Readings(NamedTuple):
    """Weighted sums of a block's skills: ``load @ front before the block + new noise``.

    Attributes
    ----------
    load : Triplets, shape (readings, front before)
    with_front : Triplets, shape (readings, front after)
        The covariance of their new noise with that of the front.
    with_gaps : ndarray, shape (readings, the block's gaps)
        And with that of the gaps.
    """

    load: Triplets
    with_front: Triplets
    with_gaps: Floats


class Block(NamedTuple):
    """One step: ``front after = move @ front before + N(0, noise)``, and its gaps.

    ``rows`` is its run of `Schedule.order`. ``front`` and ``standing`` are the competitors in the
    front before it, and the skill that each of them stands at.
    """

    rows: slice
    move: Triplets
    noise: Triplets
    gaps: Readings
    front: Indices
    standing: Indices


class Terms(NamedTuple):
    """The terms of some readings: each a weight on one entry of a skill's state."""

    row: Any
    skill: Any
    weight: Floats
    entry: Any

    def take(self, chosen: Any) -> Terms:
        """Return some of the terms."""
        return Terms(*(column[chosen] for column in self))


def add_bands(covariance: Floats, bands: Floats) -> None:
    """Add a block's run of `BlockPlan.bands_of` to the covariance of its gaps."""
    flat, width = covariance.reshape(-1), len(covariance)
    flat[:: width + 1] += bands[0]
    flat[1 :: width + 1] += bands[1, :-1]
    flat[width :: width + 1] += bands[1, :-1]


class BlockPlan:
    """All of joint EP that does not depend on the sites."""

    def __init__(self, problem: Problem, schedule: Schedule | None = None) -> None:
        self.problem = problem
        self.schedule = schedule or Schedule.of(problem)
        self.schedule.require_memory()
        self.chains = MarkovChains.of(problem)
        self.order = self.schedule.order
        _, better, worse, _ = problem.gaps
        teams = np.column_stack([better[self.order], worse[self.order]]).ravel()
        members, team_start = take_runs(problem.table.team_start, teams)
        side = owners_of(team_start)
        # Members of weight 0 stay, so that every skill is reached by some block.
        weight = problem.table.weight[members] * (1 - 2 * (side % 2))
        self._terms = Terms(
            side // 2, problem.skills.of_member[members], weight, np.zeros(len(side), np.int8)
        )
        self._term_start = team_start[2 * self.schedule.block_start]
        self.slots = np.full(len(problem.table.keys), -1)
        """Scratch for finding competitors in a front: all −1 between uses."""
        self.blocks = self._lay_out()

    def pull(self, on_gaps: Floats) -> Floats:
        """Return ``designᵀ @ on_gaps``: shape ``(gaps,)`` to ``(skills,)``."""
        row, skill, weight, _ = self._terms
        terms = weight * on_gaps[self.order][row]
        return np.bincount(skill, terms, len(self.chains.move)).astype(float, copy=False)

    def read(self, skills: Floats) -> Floats:
        """Return ``design @ skills``: shape ``(skills,)`` to ``(gaps,)``."""
        row, skill, weight, _ = self._terms
        out = np.empty(len(self.order))
        out[self.order] = np.bincount(row, weight * skills[skill], len(out))
        return out

    def bands_of(self, team_noise: Floats) -> Floats:
        """Return the `noise_bands` in this order, shape ``(2, gaps)``."""
        return np.array(noise_bands(self.problem, team_noise))[:, self.order]

    def _lay_out(self) -> list[Block]:
        bands = self.bands_of(self.problem.team_noise)
        blocks = []
        front = standing = np.zeros(0, np.int32)
        for number in range(len(self.schedule.front)):
            rows = slice(*self.schedule.block_start[number : number + 2].tolist())
            width = rows.stop - rows.start
            step = _Step(self, number, self._terms_of(number), front, standing, (width, width))
            gaps = step.readings()
            add_bands(gaps.with_gaps, bands[:, rows])
            blocks.append(Block(rows, *step.transition(), gaps, front, standing))
            front, standing = step.front, step.standing
        return blocks

    def _terms_of(self, number: int) -> Terms:
        terms = self._terms.take(slice(*self._term_start[number : number + 2]))
        return terms._replace(row=terms.row - self.schedule.block_start[number])

    def skill_terms(self) -> list[Terms]:
        """Return each block's part of the readings that are the skills themselves."""
        count = len(self.chains.move)
        skill = np.column_stack([np.arange(count), np.full(count, -1)])
        return self.state_terms(skill, np.broadcast_to([[1.0], [0.0]], (count, 2, 1)))

    def state_terms(self, skill: Indices, load: Floats) -> list[Terms]:
        """Return each block's part of readings of two successive states, as `state_variances`.

        Each is read where its later skill is first reached, and the earlier one is still held.
        """
        block = np.empty(len(self.chains.move), np.int32)
        block[self._terms.skill[::-1]] = owners_of(self._term_start)[::-1]
        row, side, entry = np.nonzero((load != 0) & (skill >= 0)[:, :, None])
        home = block[skill.max(axis=1)][row]
        terms = Terms(row, skill[row, side], load[row, side, entry], entry.astype(np.int8))
        terms = terms.take(np.argsort(home, kind="stable"))
        starts = starts_of(np.bincount(home, minlength=len(self.blocks)))
        return [terms.take(slice(*ends)) for ends in pairwise(starts.tolist())]

    def readings_of(self, number: int, extra: Terms) -> tuple[Indices, Readings, Floats]:
        """Return the rows that a block's terms are of, their readings, and their new variance."""
        block, (rows, place) = self.blocks[number], np.unique(extra.row, return_inverse=True)
        width = block.rows.stop - block.rows.start
        both = zip(self._terms_of(number), extra._replace(row=width + place), strict=True)
        terms, shape = Terms(*map(np.concatenate, both)), (width + len(rows), width)
        step = _Step(self, number, terms, block.front, block.standing, shape)
        return rows, step.readings(width), step.variance[width:]


class _Step:
    """The chains of a block's competitors, each followed from where it stood to its last skill."""

    def __init__(
        self,
        plan: BlockPlan,
        number: int,
        terms: Terms,
        front: Indices,
        standing: Indices,
        shape: tuple[int, int],
    ) -> None:
        by_skill = np.argsort(terms.skill, kind="stable")
        self.terms = terms.take(by_skill)
        skill, size = self.terms.skill, plan.chains.size
        owner = plan.problem.skills.competitor[skill]
        edges = np.ones(len(skill) + 1, bool)
        edges[1:-1] = owner[1:] != owner[:-1]
        run_start, self.run = np.flatnonzero(edges), np.cumsum(edges[:-1]) - 1
        who, last = owner[run_start[:-1]], skill[run_start[1:] - 1]

        place = plan.slots
        place[front] = np.arange(len(front))
        self.source = place[who]
        place[front] = -1
        known, self.stays = self.source >= 0, plan.schedule.last_block[who] > number
        resting = np.ones(len(front), bool)
        resting[self.source[known]] = False
        self.resting = np.flatnonzero(resting)
        self.target = len(self.resting) + np.cumsum(self.stays) - 1
        self.front = np.concatenate([front[resting], who[self.stays]])
        self.standing = np.concatenate([standing[resting], last[self.stays]])
        self.before, self.after, self.size = len(front) * size, len(self.front) * size, size

        stood = skill[run_start[:-1]].astype(np.intp) - 1
        stood[known] = standing[self.source[known]]
        self.per_term = np.zeros((len(skill), 2, size))
        self.per_run, self.covariance = np.zeros((len(who), 2 * size, size)), np.zeros(shape)
        self.variance = np.zeros(shape[0])
        _follow(
            (plan.chains.move, plan.chains.noise),
            (self.terms.row.astype(np.intp), skill.astype(np.int32), *self.terms[2:]),
            (run_start, stood),
            (self.per_term, self.per_run, self.covariance, self.variance),
        )

    def _entries(self, slots: Any) -> Any:
        """Return where the states in these slots of a front are, shape ``(slots, state)``."""
        return slots[:, None] * self.size + np.arange(self.size)

    def readings(self, first: int = 0) -> Readings:
        """Return the readings from row ``first`` on."""
        chosen = self.terms.row >= first
        row, run = self.terms.row[chosen, None] - first, self.run[chosen]
        count, per_term = len(self.covariance) - first, self.per_term[chosen]
        # A newcomer's load is zero, so its slot of −1 is never kept.
        load = Triplets.of(
            row, self._entries(self.source[run]), per_term[:, 0], (count, self.before)
        )
        onward = per_term[:, 1] * self.stays[run, None]
        with_front = Triplets.of(row, self._entries(self.target[run]), onward, (count, self.after))
        return Readings(load, with_front, self.covariance[first:])

    def transition(self) -> tuple[Triplets, Triplets]:
        """Return the front's move and noise."""
        size, resting = self.size, len(self.resting)
        per_run = self.per_run[self.stays]
        moves = np.empty((len(self.front), size, size))
        moves[:resting], moves[resting:] = np.eye(size), per_run[:, size:].transpose(0, 2, 1)
        target = self._entries(np.arange(len(self.front)))
        source = self._entries(np.concatenate([self.resting, self.source[self.stays]]))
        move = Triplets.of(target[:, :, None], source[:, None], moves, (self.after, self.before))
        target = target[resting:]
        shape = (self.after, self.after)
        return move, Triplets.of(target[:, :, None], target[:, None], per_run[:, :size], shape)


@compiled
def _follow(chains: Any, terms: Any, runs: Any, results: Any) -> None:
    """Walk each run of terms along its chain, tracking the noise added since the block began.

    A term gets its load on the old state, and the covariance of its noise with the run's last
    state. A run gets its noise and, below that, its transposed move.
    """
    move, noise = chains
    row, skill, weight, entry = terms
    run_start, stood = runs
    per_term, per_run, covariance, variance = results
    size, width = move.shape[1], covariance.shape[1]
    work = np.zeros((2 * size + len(row) + 1, size))
    for run in range(len(stood)):
        first, stop, at = run_start[run], run_start[run + 1], stood[run]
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
                if row[other] == row[term]:
                    variance[row[term]] += shared * (1 + (other < term))
                if row[other] < width:
                    covariance[row[term], row[other]] += shared
                if row[term] < width and other < term:
                    covariance[row[other], row[term]] += shared
        for j in range(size):
            for term in range(first, stop):
                per_term[term, 1, j] = work[offset + term, j]
            for i in range(2 * size):
                per_run[run, i, j] = work[i, j]
