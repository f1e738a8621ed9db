"""A skill under a sum of drifts, split into its level, its passing states and its mean's gains.

Results depend on the parts only through their total ``x``. So the prior alone regresses a part on
one competitor's skills, as ``W x + N(0, R)``, and its posterior variance is ``W Cov(x) Wᵀ + R``.
"""

from __future__ import annotations

from collections import Counter

import numpy as np
import pandas as pd
from scipy.sparse import eye_array

from ttt_pp.engines.beliefs.points import Points
from ttt_pp.gaussian.latent_state import regress
from ttt_pp.gaussian.mixture import Mixture, resample
from ttt_pp.model.arrays import Floats
from ttt_pp.model.drift import Drift, has_trend, is_walk, parts_of
from ttt_pp.model.drifts import BUILT_IN
from ttt_pp.model.dynamics import evaluate
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.parameters import drift_names
from ttt_pp.model.problem import Problem, later_steps
from ttt_pp.posterior.fitted import Fitted
from ttt_pp.posterior.labels import time_index

LEVEL = "level"
"""The name of the part that carries the prior."""

# Where the prior's parameters were sampled, each draw needs its own regression.
_DRAWS = 1_000


class _Chain:
    """One competitor's prior, and where each part lies in it.

    Attributes
    ----------
    names : list of str
        The level, the extra states, and then the gains.
    loads : ndarray, shape (1 + extra states, state)
        Those parts as weights on the state, whose first entry is their total.
    offsets : ndarray, shape (parts, skills)
        Each part's prior mean.
    """

    def __init__(self, problem: Problem, who: int) -> None:
        self.span = slice(*problem.skills.chain_start[who : who + 2])
        self.prior, parts = problem.prior, _named(problem.record.model.drift)
        self.mean, size = self.prior.mean[self.span], self.prior.noise.shape[1]
        heads, gains = _heads(parts, size), _gains(parts, problem, who)
        self.names = [LEVEL, *heads, *(name + " gain" * (name in heads) for name in gains)]
        self.loads = np.eye(size)[[0, *heads.values()]]
        self.loads[0] -= self.loads[1:].sum(axis=0)
        level = self.mean - sum(gains.values())
        self.offsets = np.array([level, *[0 * level] * len(heads), *gains.values()])

    @property
    def has_extras(self) -> bool:
        """Whether the level is not all that is random."""
        return len(self.loads) > 1

    def _dynamics(self) -> tuple[Floats, Floats]:
        assert self.prior.move is not None
        return self.prior.move[self.span], self.prior.noise[self.span]

    def _with_offsets(self, means: Floats, variances: Floats) -> Floats:
        moments = np.stack([self.offsets, np.zeros_like(self.offsets)])
        moments[:, : len(self.loads)] += means, variances
        return moments

    def alone(self, mean: Floats, variance: Floats) -> Floats:
        """Return the parts' means and variances, ``(2, parts, skills)``, if there are no extras."""
        return self._with_offsets((mean - self.mean)[None], variance[None])

    def smoothed(self, mean: Floats, covariance: Floats | None) -> Floats:
        """Like `alone`, from the skills' mean and covariance, or from skills that are known."""
        count, (move, noise) = len(mean), self._dynamics()
        found = np.empty((2, len(self.loads), count))
        first, starts = np.zeros(count, np.int32), count * np.arange(count + 1, dtype=np.int32)
        for part, load in enumerate(self.loads):
            loads = np.eye(count).reshape(-1, 1) * load
            flat, found[1, part] = regress(move.copy(), noise.copy(), first, starts, loads)
            weights = flat.reshape(count, count)
            found[0, part] = weights @ (mean - self.mean)
            if covariance is not None:
                found[1, part] += ((weights @ covariance) * weights).sum(axis=1)
        return self._with_offsets(*found)

    def filtered(self, mean: Floats, variance: Floats) -> Floats:
        """Like `alone`, by a Kalman filter in which each skill ends at the filter's moments."""
        state, spread = np.zeros(self.loads.shape[1]), np.zeros((self.loads.shape[1],) * 2)
        found = np.empty((2, len(self.loads), len(mean)))
        for step, (move, noise) in enumerate(zip(*self._dynamics(), strict=True)):
            state, spread = move @ state, move @ spread @ move.T + noise
            slope = spread[0] / (spread[0, 0] or 1.0)
            state = state + slope * (mean[step] - self.mean[step] - state[0])
            spread = spread + np.outer(slope, slope) * (variance[step] - spread[0, 0])
            found[:, :, step] = self.loads @ state, (self.loads @ spread @ self.loads.T).diagonal()
        return self._with_offsets(*found)


def _named(drift: Drift) -> dict[str, Drift]:
    """Name the parts as commands do. As with parameters, a shared name gets the part's number."""
    known, parts = {kind: name for name, kind in BUILT_IN.items()}, parts_of(drift)
    names = [known.get(type(part), type(part).__name__) for part in parts]
    uses = Counter([LEVEL, *names])
    return {
        name if uses[name] == 1 else f"{name}_{number}": part
        for number, (name, part) in enumerate(zip(names, parts, strict=True), 1)
    }


def _heads(parts: dict[str, Drift], size: int) -> dict[str, int]:
    """Return where each extra state begins. They fill the state from its end, up to the level."""
    heads = {}
    for name, part in reversed(parts.items()):
        if not is_walk(part) and (size := size - len(part.as_extra().stationary(np) or [0])) > 0:
            heads[name] = size
    return dict(reversed(heads.items()))


def _gains(parts: dict[str, Drift], problem: Problem, who: int) -> dict[str, Floats]:
    """Return what each part that moves the mean has added since the first appearance."""
    steps = later_steps(problem.record)[1]
    own, scale = steps.competitor == who, problem.competitors.drift_scale[steps.competitor]
    gains = {}
    for name, part in parts.items():
        if has_trend(part):
            gain = evaluate(part, steps, scale).gain
            gains[name] = np.append(0, np.zeros(own.sum()) if gain is None else gain[own]).cumsum()
    return gains


def _sampled(fit: Fitted, who: int) -> dict[str, Floats]:
    """Return the draws of each sampled parameter of one competitor's prior."""
    names = "mu", "sigma", "effect_sigma", *drift_names(fit.record.model)
    draws = {name: fit.beliefs.parameter(name, np.array([who], np.int32))[:, 0] for name in names}
    return {name: values for name, values in draws.items() if np.ptp(values) > 0}


def _over_draws(fit: Fitted, who: int, span: slice, sampled: dict[str, Floats]) -> Floats:
    table, weight = fit.record.table, fit.beliefs.weight
    record = fit.record.select(np.unique(table.event_of_member[table.competitor == who]))
    times = fit.problem.skills.time[span]
    skills, found = fit.beliefs.jointly(Points.at([who] * len(times), times)).mean, []
    for draw in resample(weight, min(_DRAWS, len(weight))):
        model = record.model.updated(**{name: float(v[draw]) for name, v in sampled.items()})
        chain, own = _Chain(Problem(record.with_model(model)), who), skills[draw]
        found.append(chain.smoothed(own, None) if chain.has_extras else chain.alone(own, 0 * own))
    mean, variance = np.reshape(found, (len(found), 2, -1)).swapaxes(0, 1)
    moments = Mixture(np.full(len(found), 1 / len(found)), mean, variance).marginals()
    return np.reshape(moments, found[0].shape)


def skill_parts(fit: Fitted, who: int) -> pd.DataFrame:
    """See `Posterior.skill_parts`."""
    problem, solution = fit.problem, fit.solution
    if not problem.skills.event_count[who]:
        raise InvalidParameter(
            f"{fit.record.table.keys[who]!r} has not played, so its skill has no parts yet."
        )
    chain = _Chain(problem, who)
    mean, variance = solution.mean[chain.span], solution.variance[chain.span]
    if chain.has_extras and problem.needs_step_sites:
        raise InvalidParameter(
            f"{fit.engine.label} keeps only the skills, which under heavy tails do not say how a "
            f"step is shared between {' and '.join(chain.names[: len(chain.loads)])}. "
            "Use converge(method='joint')."
        )
    if sampled := _sampled(fit, who):
        mu, spread = _over_draws(fit, who, chain.span, sampled)
        mu[0] = mean - mu[1:].sum(axis=0)
    elif not chain.has_extras:
        mu, spread = chain.alone(mean, variance)
    elif fit.engine.causal:
        mu, spread = chain.filtered(mean, variance)
    else:
        own = eye_array(len(mean), len(solution.mean), k=chain.span.start, format="csr")
        mu, spread = chain.smoothed(mean, fit.beliefs.covariance(own))
    times = np.tile(problem.skills.time[chain.span], len(mu))
    return pd.DataFrame(
        {
            "part": np.repeat(chain.names, len(mean)),
            "time": time_index(fit.record.table.clock, times),
            "mu": mu.ravel(),
            "sigma": np.sqrt(spread.clip(0)).ravel(),
        }
    )
