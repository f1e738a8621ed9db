"""A skill at any time, as a linear function of that competitor's skills plus independent noise.

Between appearances it is the skill of one more appearance, given the states at the two neighbours.
The neighbours keep their posterior, also under a drift that does not add up over sub-intervals.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ttt_pp.gaussian.latent_state import regress
from ttt_pp.model.arrays import Flags, Floats, Indices, starts_of, take_runs
from ttt_pp.model.clock import LATEST
from ttt_pp.model.drift import Steps
from ttt_pp.model.dynamics import evaluate, mixture_of
from ttt_pp.model.layout import Skills
from ttt_pp.model.problem import Problem
from ttt_pp.model.settings import Settings

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Points(NamedTuple):
    """Competitors at times.

    Attributes
    ----------
    competitor : ndarray, shape (points,)
        An index into the history's keys, or -1 for a stranger.
    time : ndarray, shape (points,)
    strangers : Settings, optional
        Those of the strangers, in the order of their points.
    """

    competitor: Indices
    time: Floats
    strangers: Settings | None = None

    @classmethod
    def at(cls, competitors: Any, time: Any, strangers: Settings | None = None) -> Points:
        """Return competitors at one time, or each at its own."""
        who = np.asarray(competitors, np.int32)
        return cls(who, np.full(len(who), time, float), strangers)

    def take(self, rows: Any) -> Points:
        """Return the chosen points."""
        who, strangers = self.competitor[rows], self.strangers
        if strangers is not None:
            strangers = strangers.take((np.cumsum(self.competitor < 0) - 1)[rows][who < 0])
        return Points(who, self.time[rows], strangers)


class Linear(NamedTuple):
    """``matrix @ skills + offset + N(0, noise)``, with independent noise in each row.

    ``simple`` marks rows that are known to use one skill at most, the latest that they may see.
    """

    matrix: csr_array
    offset: Floats
    noise: Floats
    simple: Flags

    def moments(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return each row's mean, and its variance if it is simple, from those of the skills."""
        matrix, count = self.matrix, len(self.noise)
        terms = matrix.data**2 * variance[matrix.indices]
        rows = np.repeat(np.arange(count), np.diff(matrix.indptr))
        return matrix @ mean + self.offset, self.noise + np.bincount(rows, terms, count)

    def mixed(self, mix: csr_array) -> Linear:
        """Return weighted sums of rows, none of which may use one competitor twice."""
        simple = np.zeros(mix.shape[0], bool)
        return Linear(mix @ self.matrix, mix @ self.offset, mix.power(2) @ self.noise, simple)


class _Bridge(NamedTuple):
    """``level + Σ load · state[skill] + N(0, noise)``, where a skill of -1 is no term.

    Only the skills from ``first`` up to ``stop`` may be seen. ``moved`` marks the points that
    drift has acted on; without any, ``level`` leaves out the prior means of the skills.
    """

    skill: Indices
    load: Floats
    level: Floats
    noise: Floats
    first: Indices
    stop: Indices
    moved: Flags


def skills_until(skills: Skills, who: Indices, time: Any) -> Indices:
    """Return the index just past each competitor's last skill at or before ``time``."""
    low, high = skills.chain_start[who], skills.chain_start[who + 1]
    if not len(skills.time):
        return high
    low = np.where(skills.time[high - 1] <= time, high, low)
    while (unsettled := low < high).any():
        middle = (low + high - 1) // 2
        passed = skills.time[middle] <= time
        low = np.where(unsettled & passed, middle + 1, low)
        high = np.where(unsettled & ~passed, middle, high)
    return low


def events_before(skills: Skills, who: Indices, skill: Indices) -> Indices:
    """Return each competitor's events before a skill, which may be just past its chain."""
    counts = skills.event_count[who]
    within = skill < skills.chain_start[who + 1]
    counts[within] = skills.played[skill[within]]
    return counts


def linear_of(problem: Problem, points: Points, until: float | None = None) -> Linear:
    """Return the skills at ``points``, in terms of the appearances up to ``until``."""
    return _onto_skills(problem, _bridge(problem, points, until))


def on_states(problem: Problem, points: Points) -> tuple[Indices, Floats, Floats]:
    """Return the skills at ``points`` as loads on the states at two appearances, plus noise.

    Returns
    -------
    skill : ndarray, shape (points, 2)
        The appearance before and the one after, or −1.
    load : ndarray, shape (points, 2, state)
    noise : ndarray, shape (points,)
    """
    bridge = _bridge(problem, points, None)
    return bridge.skill, bridge.load, bridge.noise


def on_latest_states(problem: Problem, points: Points) -> tuple[Indices, Floats, Floats, Floats]:
    """Return known competitors' skills as ``level + load · state + N(0, noise)``.

    The state is that of the latest appearance up to each point's own time. The first result is
    the index of that skill, or −1 if there is none, and then ``load`` is zero.
    """
    bridge = _bridge(problem, points, points.time)
    skill, load = bridge.skill[:, 0], np.zeros((len(points.time), problem.prior.noise.shape[1]))
    load[:, : bridge.load.shape[2]] = bridge.load[:, 0]
    level = np.where((skill < 0) | bridge.moved, bridge.level, problem.prior.mean[skill])
    return skill, load, level, bridge.noise


def difference_of(problem: Problem, pair: Points, until: float | None = None) -> Linear:
    """Return the first point's skill less the second's. They may be one competitor's."""
    from scipy.sparse import csr_array

    bridge = _bridge(problem, pair, until)
    if pair.competitor[0] != pair.competitor[1] or pair.competitor[0] < 0:
        return _onto_skills(problem, bridge).mixed(csr_array([[1.0, -1.0]]))
    sigma = np.sqrt(bridge.noise)
    apart = 1 - _noise_correlation(problem, pair, bridge)
    change = _Bridge(
        bridge.skill.reshape(1, -1),
        np.concatenate([bridge.load[0], -bridge.load[1]])[None],
        bridge.level[:1] - bridge.level[1:],
        (sigma[:1] - sigma[1:]) ** 2 + 2 * sigma.prod() * apart,
        bridge.first[:1],
        bridge.stop[:1],
        np.array([bridge.moved.any()]),
    )
    return _onto_skills(problem, change)._replace(simple=np.zeros(1, bool))


def _bridge(problem: Problem, points: Points, until: Floats | float | None) -> _Bridge:
    skills, own = problem.skills, problem.competitors
    known = points.competitor >= 0
    who, time = points.competitor[known], points.time[known]
    first, stop, after = np.zeros((3, len(known)), np.int32)
    first[known] = skills.chain_start[who]
    stop[known] = skills_until(skills, who, LATEST if until is None else until)
    after[known] = skills_until(skills, who, time)
    seen = stop > first

    level, noise = np.zeros((2, len(known)))
    level[known], noise[known] = own.mu[who], own.sigma[who] ** 2
    if points.strangers is not None:
        theirs = points.strangers.resolve(problem.record.model)
        level[~known], noise[~known] = theirs.mu, theirs.sigma**2
    level[seen] = noise[seen] = 0.0

    # No drift is added before the first skill, so that is also the skill at any earlier time.
    skill = np.full((len(known), 2), -1, np.int32)
    skill[seen, 0] = np.maximum(after - 1, first)[seen]
    moved = seen & (points.time < LATEST)
    moved[moved] = points.time[moved] > skills.time[skill[moved, 0]]
    load = np.zeros((len(known), 2, problem.prior.noise.shape[1] if moved.any() else 1))
    load[seen, 0, 0] = 1.0
    bridge = _Bridge(skill, load, level, noise, first, stop, moved)
    if moved.any():
        level[seen] = problem.prior.mean[skill[seen, 0]]
        _add_drift(problem, points, bridge)
    return bridge


def _add_drift(problem: Problem, points: Points, bridge: _Bridge) -> None:
    """Fill in the moved points: one step on from an appearance, then pinned by the next if any."""
    rows = np.flatnonzero(bridge.moved)
    left, time = bridge.skill[rows, 0], points.time[rows]
    move, noise, gain = _step(problem, left, None, time)
    bridge.level[rows] += gain
    bridge.load[rows, 0], bridge.noise[rows] = move[:, 0], noise[:, 0, 0]
    inside = left + 1 < bridge.stop[rows]
    if not inside.any():
        return
    rows, left, time, move, noise = (part[inside] for part in (rows, left, time, move, noise))
    onward, later_noise, _ = _step(problem, left, time, problem.skills.time[left + 1])
    pull = noise @ onward.mT @ _inverse(onward @ noise @ onward.mT + later_noise)
    keep = np.eye(move.shape[1]) - pull @ onward
    bridge.skill[rows, 1] = left + 1
    bridge.load[rows, 0], bridge.load[rows, 1] = (keep @ move)[:, 0], pull[:, 0]
    if problem.step_sites is not None:
        bridge.level[rows] += pull[:, 0, 0] * problem.step_sites.mean[left + 1]
    # Joseph's form does not cancel close to the next appearance.
    bridge.noise[rows] = (keep @ noise @ keep.mT + pull @ later_noise @ pull.mT)[:, 0, 0].clip(0)


def _step(
    problem: Problem, left: Indices, start: Floats | None, end: Floats
) -> tuple[Floats, Floats, Floats | float]:
    """Return move, noise and gain of steps after the skills ``left``; from them if no ``start``."""
    skills, table = problem.skills, problem.table
    who = skills.competitor[left]
    played = events_before(skills, who, left + 1)
    steps = Steps(
        start=skills.time[left] if start is None else start,
        end=end,
        competitor=who,
        played=played,
        played_at_start=skills.played[left] if start is None else played,
        keys=table.keys,
        clock=table.clock,
        attributes=problem.record.settings.attributes,
    )
    scale = problem.competitors.drift_scale[who]
    move, noise, gain = evaluate(problem.record.model.drift, steps, scale)
    if (sites := problem.step_sites) is not None and sites.volatility is not None:
        weights, variances, _ = mixture_of(problem.record.model.drift, steps, scale)
        excess = ((sites.volatility[who] - weights) * variances).sum(axis=1)
        # Within a career, each step has its own site. A filter's owes nothing to later results.
        inner = np.flatnonzero(left + 1 < skills.chain_start[who + 1])
        whole = skills.time[left[inner] + 1] - skills.time[left[inner]]
        excess[inner] = sites.excess[left[inner] + 1] * steps.elapsed[inner] / whole
        noise[:, 0, 0] = np.maximum(noise[:, 0, 0] + excess, 0)
    return np.ones_like(noise) if move is None else move, noise, 0.0 if gain is None else gain


def _inverse(covariance: Floats) -> Floats:
    """Return generalised inverses of covariances, whose entries may differ widely in scale."""
    sigma = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2).clip(0))
    scale = np.divide(1, sigma, out=np.zeros_like(sigma), where=sigma > 1e-150)
    scale = scale[:, :, None] * scale[:, None, :]
    if covariance.shape[1] == 1:
        return scale
    return np.linalg.pinv(covariance * scale, rcond=1e-12, hermitian=True) * scale


def _noise_correlation(problem: Problem, pair: Points, bridge: _Bridge) -> float:
    """Return the correlation of one competitor's noise at two times, which needs a common gap."""
    left = bridge.skill[:1, 0]
    if left[0] < 0 or pair.time[0] == pair.time[1]:
        return 1.0
    if left[0] != bridge.skill[1, 0] or not bridge.noise.all():
        return 0.0
    early, late = np.sort(pair.time)[:, None]
    first = _step(problem, left, None, early)[1]
    move, noise, _ = _step(problem, left, early, late)
    size = first.shape[1]
    joint = np.block([[first, first @ move.mT], [move @ first, move @ first @ move.mT + noise]])
    if bridge.skill[0, 1] >= 0:
        move, noise, _ = _step(problem, left, late, problem.skills.time[left + 1])
        with_end = joint[:, :, size:] @ move.mT
        joint -= with_end @ _inverse(move @ with_end[:, size:] + noise) @ with_end.mT
    product = joint[0, 0, 0] * joint[0, size, size]
    return float(np.clip(joint[0, 0, size] / np.sqrt(product), -1, 1)) if product > 0 else 1.0


def _onto_skills(problem: Problem, bridge: _Bridge) -> Linear:
    """Replace loads on states by weights on skills."""
    from scipy.sparse import csr_array

    shape = (len(bridge.level), len(problem.skills.time))
    hidden = np.asarray(bridge.load[:, :, 1:].any(axis=(1, 2)))
    used = (bridge.skill >= 0) & ~hidden[:, None]
    terms = used.sum(axis=1)
    matrix = csr_array((bridge.load[:, :, 0][used], bridge.skill[used], starts_of(terms)), shape)
    matrix.sum_duplicates()
    noise, offset = bridge.noise, bridge.level
    if hidden.any():
        weights, residual = _regress_hidden(problem, bridge, hidden)
        matrix, noise = matrix + csr_array(weights, shape), noise + residual
    if bridge.moved.any():
        offset = offset - matrix @ problem.prior.mean
    return Linear(matrix, offset, noise, ~hidden & (terms < 2))


def _regress_hidden(problem: Problem, bridge: _Bridge, hidden: Flags) -> tuple[Any, Floats]:
    """Return the entries of a sparse matrix of weights, and the variance that these leave."""
    spans = np.stack([bridge.first, np.where(hidden, bridge.stop, bridge.first)], axis=1).ravel()
    columns, starts = take_runs(spans, np.arange(0, len(spans), 2))
    row, term = np.nonzero((bridge.skill >= 0) & hidden[:, None])
    loads = np.zeros((len(columns), bridge.load.shape[2]))
    place = starts[row] + bridge.skill[row, term] - bridge.first[row]
    np.add.at(loads, place, bridge.load[row, term])
    _, move, noise = problem.prior
    assert move is not None
    weights, residual = regress(move, noise, np.array(bridge.first), starts, loads)
    return (weights, columns, starts), residual
