"""Matching all steps' sites, one competitor at a time, given the sites of the results.

Neighbouring steps compete to explain one jump, and would all take it if they were updated at once.
So they are updated in order along the chain, in passes that repeat until that chain has settled.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ttt_pp.engines.factorized.messages import Messages, arrive, carry, depart, prediction
from ttt_pp.engines.factorized.plan import SweepPlan
from ttt_pp.engines.factorized.step_moments import (
    CHANGE,
    LOG_Z,
    SHOCK,
    StepArrays,
    expected_variance,
    log_overlap,
    log_total,
    matched,
    set_site,
    weigh_volatilities,
)
from ttt_pp.engines.factorized.vector_messages import (
    States,
    predict,
    reduce_rows,
    size_of,
    width_of,
)
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import allocation_free, inlined, scratch, signed, unsigned
from ttt_pp.model.drifts import volatile_part
from ttt_pp.model.dynamics import mixture_of
from ttt_pp.model.problem import later_steps

_MOST_PASSES, _LEAST_DAMPING = 20, 0.05


class StepChains:
    """The steps' sites of one plan, with messages that have one entry for each skill."""

    def __init__(
        self, plan: SweepPlan, members: Messages, states: States | None, prior: Floats
    ) -> None:
        problem = self._problem = plan.problem
        drift, skills, (later, steps) = (
            problem.record.model.drift,
            problem.skills,
            later_steps(problem.record),
        )
        scale, count = problem.competitors.drift_scale[steps.competitor], len(skills.time)
        part = volatile_part(drift)
        own_weights, own_variances, is_shock = mixture_of(drift, steps, scale)
        weights, variances = np.zeros((2, count, len(is_shock)))
        weights[later], variances[later] = own_weights, own_variances
        if part is not None:
            weights[:] = part.mixture(steps, np)[0]
        nominal, member = np.einsum("sm,sm->s", weights, variances), np.empty(count, np.int32)
        member[plan.skill[::-1]] = np.arange(len(plan.skill), dtype=np.int32)[::-1]
        volatile = len(prior) * (part is not None)
        self.arrays = StepArrays(
            weights,
            variances,
            is_shock,
            nominal,
            (variances * (weights > 1e-250)).max(axis=1),
            np.zeros(count),
            nominal.copy(),
            np.zeros((count, 3)),
            member,
            problem.prior.noise[:, 0, 0] - nominal,
            np.tile(
                np.log(weights[:1] if volatile and count else np.ones(len(is_shock))), (volatile, 1)
            ),
            np.zeros((volatile * len(is_shock), prior.shape[1])),
        )
        left, sites = np.zeros((count, prior.shape[1])), np.zeros((count, 2))
        owner = skills.competitor.view(np.uint32)
        self._chains = Messages(owner, self.arrays.variance, self.arrays.mean, left, sites)
        self._skill, self._members = plan.skill, members
        self._states = states and states._replace(link=np.arange(count, dtype=np.int32))
        self._start, self._sigma = np.array(skills.chain_start), problem.competitors.sigma
        self._end = self._start[1:]
        self._fronts = np.array([prior, prior, prior])
        self._damping = np.ones(len(prior))

    @property
    def widening(self) -> float:
        """The geometric mean of the sites' variances over the drift's own."""
        variance, nominal = self.arrays.variance, self.arrays.nominal
        ratios = variance[variance > 0] / nominal[variance > 0]
        return float(np.exp(np.log(ratios).mean())) if len(ratios) else 1.0

    def gather(self, members: int) -> None:
        """Total the sites for each skill, and end each career within the first so many members."""
        self._end = self._start[1:]
        if members < len(self._skill):
            self._end = self._start[:-1].copy()
            np.maximum.at(self._end, self._members.owner[:members], self._skill[:members] + 1)
        _gather(self._skill, self._members.sites, self._chains.sites)

    def match(self, part: int, parts: int, tolerance: float) -> None:
        """Settle one of some equal parts of the competitors, given what was last gathered."""
        ends = self._start[-1] * np.array([part, part + 1]) // parts
        first, stop = self._start.searchsorted(ends)
        if self.is_volatile:
            _match_volatilities(*self._arrays, self._start, self._end, first, stop, self._sigma)
        else:
            runs = (
                np.arange(first, stop),
                self._start[first:stop],
                self._end[first:stop],
            )
            _match_steps(*self._arrays, self._fronts[0], *runs, self._damping, tolerance)

    def match_latest(self, members: slice, front: Floats) -> None:
        """Match once the steps to the members of some whole times, with none after them.

        ``front`` has the forward messages from before those times.
        """
        skill, sites = self._skill[members], self._chains.sites
        sites[skill] = 0.0
        np.add.at(sites, skill, self._members.sites[members])
        skill = np.unique(skill)
        who, first, count = np.unique(self._chains.owner[skill], True, return_counts=True)
        runs = who.astype(np.intp), skill[first], (skill[first] + count).astype(np.int32)
        _match_steps(*self._arrays, front, *runs, self._damping, np.inf)

    @property
    def is_volatile(self) -> bool:
        """Whether each competitor has one scale for all its steps."""
        return len(self.arrays.log_odds) > 0

    @property
    def _arrays(self) -> tuple[StepArrays, Messages, Messages, States | None, Floats]:
        return self.arrays, self._chains, self._members, self._states, self._fronts

    def start_from(self, state: Mapping[str, Any]) -> None:
        """Take the sites of a fit of the same skills, as shares of the drift's own variance."""
        steps = self.arrays
        if len(state.get("step_ratio", ())) == len(steps.mean) > 0:
            has_step = steps.nominal > 0
            sites = state["step_mean"] * has_step, state["step_ratio"] * steps.nominal
            _set_all(steps, self._members, self._states, *sites)

    def state(self) -> dict[str, Floats]:
        """Return the sites and what was found of the steps, as a solution stores them."""
        steps, found = self.arrays, self.arrays.found.T.copy()
        ratio = np.divide(
            steps.variance, steps.nominal, np.ones(len(found[0])), where=steps.nominal > 0
        )
        state = {"step_mean": steps.mean.copy(), "step_excess": steps.variance - steps.nominal}
        state |= {"step_ratio": ratio, "step_log_z": found[LOG_Z]}
        if self.is_volatile:
            from scipy.special import softmax

            return state | {"volatility": softmax(steps.log_odds, axis=1)}
        return state | {"step_shock": found[SHOCK], "step_change": found[CHANGE]}


@allocation_free
def _gather(skill: Indices, sites: Floats, totals: Floats) -> None:
    for k in range(len(totals)):
        totals[k, 0], totals[k, 1] = 0.0, 0.0
    for member in range(len(skill)):
        totals[unsigned(skill[member]), 0] += sites[member, 0]
        totals[unsigned(skill[member]), 1] += sites[member, 1]


@allocation_free
def _set_all(
    steps: StepArrays, members: Messages, states: States | None, mean: Floats, variance: Floats
) -> None:
    for k in range(len(mean)):
        set_site(steps, members, states, k, mean[k], variance[k])


@inlined
def _copy_row(source: Floats, target: Floats, row: int, factor: float) -> None:
    for column in range(source.shape[1]):
        target[row, column] = factor * source[row, column]


@inlined
def _cavity(
    steps: StepArrays, chains: Messages, states: States | None, fronts: Floats, who: int, k: int
) -> tuple[float, float]:
    """``(I + Λ P)⁻¹ [Λ, η − Λ m]``: ``m`` and ``P`` forward, less the site; the rest backward."""
    left, (precision, precision_mean) = chains.left, (chains.sites[k, 0], chains.sites[k, 1])
    if states is None:
        precision, precision_mean = precision + left[k, 0], precision_mean + left[k, 1]
        shrink = 1 / (fronts[1, who, 0] + precision)
        pull = precision_mean * fronts[1, who, 0] - precision * fronts[1, who, 1]
        return precision * fronts[1, who, 0] * shrink, pull * shrink
    size, width, ahead, system = size_of(states), width_of(states), fronts[2], scratch()
    _copy_row(fronts[1], ahead, who, 1.0)
    predict(states, k, ahead, who)
    ahead[who, size] -= steps.variance[k]
    for i in range(size):
        row = i * width
        for j in range(width):
            system[row + j] = 1.0 * (i == j)
        system[row + size] = left[k, size + i * size] + precision * (i == 0)
        system[row + size + 1] = left[k, i] + precision_mean * (i == 0)
        for n in range(size):
            entry = left[k, size + i * size + n] + precision * (i + n == 0)
            system[row + size + 1] -= entry * ahead[who, n]
            for j in range(size):
                system[row + j] += entry * ahead[who, size + n * size + j]
    reduce_rows(states, system)
    return system[size], system[size + 1]


@allocation_free
def _match_steps(
    steps: StepArrays,
    chains: Messages,
    members: Messages,
    states: States | None,
    fronts: Floats,
    entering: Floats,
    competitors: Indices,
    begins: Indices,
    ends: Indices,
    damping: Floats,
    tolerance: float,
) -> None:
    """Settle a run of each competitor's skills, given the forward message ``entering`` it.

    ``fronts`` holds each competitor's prior, its message under way, and a spare.
    """
    front, forward = fronts[1], len(ends) >= 0
    for run in range(len(ends)):
        who, begin, end, earlier = competitors[run], signed(begins[run]), signed(ends[run]), np.inf
        has_steps = end - begin > 1 or (end > begin and steps.nominal[begin] > 0)
        for _ in range(_MOST_PASSES if has_steps else 0):
            _copy_row(fronts[0], front, who, 0.0)
            carry(chains, states, front, begin, end, not forward)
            _copy_row(entering, front, who, 1.0)
            moved = 0.0
            for k in range(begin, end):
                if steps.nominal[k] > 0:
                    precision, precision_mean = _cavity(steps, chains, states, fronts, who, k)
                    mean, variance, move = matched(
                        steps, k, precision, precision_mean, damping[who]
                    )
                    set_site(steps, members, states, k, mean, variance)
                    moved = max(moved, move)
                if states is None:
                    arrive(chains, states, front, unsigned(k), forward)
                    depart(chains, states, front, unsigned(k), forward)
                else:
                    carry(chains, states, front, k, k + 1, forward)
            if not moved > tolerance:
                break
            if earlier < np.inf:
                factor = 0.6 if moved > earlier else 1.1
                damping[who] = min(max(damping[who] * factor, _LEAST_DAMPING), 1.0)
            earlier = moved


@allocation_free
def _match_volatilities(
    steps: StepArrays,
    chains: Messages,
    members: Messages,
    states: States | None,
    fronts: Floats,
    begins: Indices,
    ends: Indices,
    first: int,
    stop: int,
    sigma: Floats,
) -> None:
    """Weigh each volatility exactly, given the results' sites. The steps get the mean variance."""
    sites, front = chains.sites, fronts[1]
    for who in range(first, stop):
        begin, end = signed(begins[who]), signed(ends[who])
        if end == begin:
            continue
        for k in range(begin, end):
            prior = sigma[who] ** 2 * (k == begin)
            weigh_volatilities(steps, states, who, k, prior, sites[k, 0], sites[k, 1])
        total = log_total(steps, who)
        for k in range(begin + 1, end):
            set_site(steps, members, states, k, 0.0, expected_variance(steps, who, k, total))
        _copy_row(fronts[0], front, who, 1.0)
        carry(chains, states, front, begin, end, first >= 0)
        for k in range(begin, end):
            mean, variance = prediction(states, chains.left, k)
            total -= log_overlap(mean, variance, sites[k, 0], sites[k, 1])
        steps.found[begin, LOG_Z] = total
