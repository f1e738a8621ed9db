"""The posterior under priors on scalar parameters, from kernels that are compiled once for all.

A point holds the priors' free variables, a white vector ``y``, and the free gaps of ranked fields.
Take each competitor's results as Gaussian, with the precision ``D`` and the precision-mean ``b``.
Under parameters with the prior ``N(m, K)``, and with ``R Rᵀ = (K⁻¹ + D)⁻¹``, the skills are

    m + R v,    where v = y + Rᵀ (b − D m).

So ``y`` stays near a standard normal whatever the parameters are, both where results say little and
where they say much. ``D`` and ``b`` only choose coordinates: the density is the model's.

The derivatives by the few parameters are differences. An error in a gradient could slow NUTS, but
not bias it.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from ttt_pp.engines.nuts.limits import check_draws
from ttt_pp.engines.nuts.outcome_knots import OutcomeKnots
from ttt_pp.engines.nuts.skills import information
from ttt_pp.engines.nuts.target import LIKELIHOOD, Target
from ttt_pp.engines.nuts.vectors import add_product, add_transposed, coloured, dot, whitened
from ttt_pp.engines.nuts.whitening import climb
from ttt_pp.gaussian.chains import MarkovChains
from ttt_pp.gaussian.roots import triangular_root
from ttt_pp.gaussian.solver.root import Root, RootArrays, Rows
from ttt_pp.gaussian.solver.variables import Variables
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import compiled
from ttt_pp.model.dynamics import first_covariance, scaled_transition
from ttt_pp.model.parameters import Model, drift_names, outcome_parameters
from ttt_pp.model.problem import Problem, later_steps
from ttt_pp.model.record import Record

if TYPE_CHECKING:
    from ttt_pp.engines.nuts.scalar_priors import ScalarPriors

_NUDGE = 1e-7


def of_outcomes(model: Model, names: Any) -> list[str]:
    """Return those of the parameters that the likelihoods read. The rest are the prior's."""
    return [name for name in names if name in ("beta", *outcome_parameters(model))]


def problem_at(record: Record, priors: ScalarPriors, free: Floats) -> Problem:
    """Return the problem whose parameters are fixed where the priors' variables are ``free``."""
    values = priors.at(free)[1]
    model = record.model.updated(**{name: values[name] for name in priors.sampled})
    return Problem(dataclasses.replace(record, model=model))


class _Priors:
    """`Problem.prior` of the variables, quickly, under other values of some parameters."""

    def __init__(self, variables: Variables, names: list[str]) -> None:
        problem = self._problem = variables.problem
        model, own, skills = problem.record.model, problem.competitors, problem.skills
        self._kept = variables.skill if len(variables) < len(skills.time) else slice(None)
        self._later, self._steps = later_steps(problem.record)
        self._first = skills.chain_start[:-1][np.diff(skills.chain_start) > 0]
        entrant = skills.competitor[self._first]
        self._scales = own.drift_scale[self._steps.competitor], own.drift_scale[entrant]
        self._of_drift = {full: own for full, own in drift_names(model).items() if full in names}
        self._mean, self._sigma, self._slopes = own.mu[skills.competitor], own.sigma[entrant], []
        for name in sorted(set(names) - self._of_drift.keys()):
            value = model.values()[name]
            more = problem.record.settings.resolve(model.updated(**{name: value + 1}))
            slopes = (more.mu - own.mu)[skills.competitor], (more.sigma - own.sigma)[entrant]
            self._slopes.append((name, value, *map(np.round, slopes)))

    def at(self, values: Mapping[str, float]) -> tuple[Floats, MarkovChains]:
        drift, mean, sigma = self._problem.record.model.drift, self._mean, self._sigma
        if self._of_drift:
            drift = drift.with_parameters(**{own: values[k] for k, own in self._of_drift.items()})
        for name, value, of_mean, of_sigma in self._slopes:
            change = values[name] - value
            mean, sigma = mean + change * of_mean, sigma + change * of_sigma
        moves, noises, gain = scaled_transition(drift, self._steps, self._scales[0], np)
        size = len(moves)
        firsts = first_covariance(drift, size, sigma, self._scales[1], np)
        move, noise = np.zeros((2, len(mean), size, size))
        for i in range(size):
            for j in range(size):
                move[:, i, j][self._later] = moves[i][j]
                noise[:, i, j][self._later] = noises[i][j]
                noise[:, i, j][self._first] = firsts[i][j]
        if not isinstance(gain, float) or gain:
            gains = np.zeros(len(mean))
            gains[self._later] = gain
            mean = mean + self._problem.walk(gains)
        return mean[self._kept], MarkovChains(move[self._kept], noise[self._kept])


class Varying:
    """The density, in coordinates chosen for ``variables.problem``, given ``D`` as ``within``.

    ``D`` is diagonal, unless it ``has_blocks`` of competitors with their own effects.

    Attributes
    ----------
    anchor : ndarray, shape (variables,)
        ``b``.
    white_size, size : int
        The lengths of ``y`` and of a point.
    """

    def __init__(
        self,
        variables: Variables,
        priors: ScalarPriors,
        within: csr_array,
        *,
        has_blocks: bool = False,
    ) -> None:
        problem, model = variables.problem, variables.problem.record.model
        self.priors, self.variables, self._matrix = priors, variables, within
        self._within, self._design = Rows.of(within), Rows.of(variables.design)
        self._diagonal, outcomes = within.diagonal(), of_outcomes(model, priors.sampled)
        self._has_blocks = has_blocks and (variables.slot >= 0).any()
        self._of_prior = [name for name in priors.sampled if name not in outcomes]
        self._skills = _Priors(variables, self._of_prior)
        self._knots = OutcomeKnots(problem, outcomes)
        self._ranges = {name: model.ranges()[name] for name in priors.sampled}
        self._roots: dict[tuple[float, ...], tuple[RootArrays, Floats, float]] = {}
        self._strayed: dict[str, float] = {}
        mean, chains = self._skills.at(model.values())
        self.anchor, self.white_size = within @ mean, self._root(chains)[2]
        self.size = len(priors.start) + self.white_size + self._knots.terms.free_count

    def centre_on(self, values: Floats, free: Floats) -> None:
        """Set ``b`` so that ``y = 0`` gives these values of the variables, if they are the mode."""
        gaps = self.variables.design @ values
        slopes = self._knots.slopes(gaps, free)
        self.anchor = self._matrix @ values + self.variables.design.T @ slopes

    def evaluate(self, point: Floats) -> tuple[Any, ...]:
        """Return the log density, its gradient, the variables, the events' terms and the values."""
        count, stop = len(self.priors.start), len(self.priors.start) + self.white_size
        level, values = self.priors.at(point[:count])
        try:
            if math.isfinite(level) and self._is_allowed(values):
                with np.errstate(all="ignore"):
                    return self._evaluate(point, count, stop, level, values)
        except (ArithmeticError, ValueError):  # A leap far out, to where a range's end is reached.
            pass
        nothing = np.zeros(len(self.variables)), np.zeros(len(self.variables.problem.table))
        return -np.inf, np.zeros(len(point)), *nothing, values

    def _evaluate(
        self, point: Floats, count: int, stop: int, level: float, values: dict[str, float]
    ) -> tuple[Any, ...]:
        white, free, knots = point[count:stop], point[stop:], self._knots
        root, mean, volume = placed = self._root_at(values)
        prior, skills, held = _place(root, self._within, self.anchor, mean, white)
        gaps, cell = np.zeros(len(knots.terms.places)), knots.cell(values)
        add_product(self._design, skills, gaps)
        of_events, by_gaps, by_free = knots.around(cell, gaps, free)
        weights, totals = knots.weights(values, cell), of_events.sum(axis=1)
        gradient, pulls = np.empty(len(point)), np.zeros(len(skills))
        add_transposed(self._design, weights @ by_gaps, pulls)
        gradient[count:stop] = whitened(root, pulls, len(white)) + held
        gradient[stop:] = weights @ by_free - free
        for k in range(count):
            nudged = point[:count].copy()
            nudged[k] += _NUDGE
            other_level, others = self.priors.at(nudged)
            change = other_level - level
            if cell:
                change += (knots.weights(others, cell) - weights) @ totals
            if (other := self._root_at(others)) is not placed:
                moved = _place(other[0], self._within, self.anchor, other[1], white)
                change += moved[0] - prior + other[2] - volume + pulls @ (moved[1] - skills)
            gradient[k] = change / _NUDGE
        normal = free @ free + (len(point) - count) * math.log(2 * math.pi)
        density = level + prior + volume + weights @ totals - normal / 2
        return density, gradient, skills, weights @ of_events, values

    def _root_at(self, values: Mapping[str, float]) -> tuple[RootArrays, Floats, float]:
        """Return ``R``, ``m`` and ``−log det(I + K D) / 2``, of which the last few are kept."""
        key = tuple(values[name] for name in self._of_prior)
        if (found := self._roots.get(key)) is None:
            if len(self._roots) > 2 * len(self.priors.start) + 2:
                self._roots = {}
            mean, chains = self._skills.at(values)
            root, narrowing, _ = self._root(chains)
            found = self._roots[key] = root, mean, -narrowing / 2
        return found

    def _root(self, prior: MarkovChains) -> tuple[RootArrays, float, int]:
        if self._has_blocks:
            root = Root(self.variables, prior, self._matrix)
            return root.arrays, root.log_narrowing, root.size
        chains, count = prior.conditioned(self._diagonal), len(self._diagonal)
        no_effects = self.variables.slot, np.zeros((count, 0))
        arrays = RootArrays(chains.move, triangular_root(chains.noise), *no_effects)
        return arrays, chains.log_narrowing, count * chains.size

    def _is_allowed(self, values: Mapping[str, float]) -> bool:
        for name, allowed in self._ranges.items():
            if values[name] not in allowed:
                self._strayed[name] = values[name]
                return False
        return True

    def check_strays(self) -> None:
        """Refuse a prior that has led sampling out of a parameter's range."""
        for name, value in self._strayed.items():
            check_draws(name, np.array([value]), self._ranges[name])


def varying_target(record: Record, priors: ScalarPriors, coords: Mapping[str, Any]) -> Target:
    """Return the posterior of a small history."""
    problem, count = problem_at(record, priors, priors.start), len(priors.start)
    variables = Variables(problem)
    guess = np.bincount(variables.of_skill, information(problem))
    varying = Varying(variables, priors, diags_array(guess, format="csr"))
    start = np.append(priors.start, np.zeros(varying.size - count))
    conditional, first_free = np.arange(varying.size) >= count, count + varying.white_size

    def given_start(rest: Floats) -> tuple[float, Floats]:
        density, gradient, *_ = varying.evaluate(np.append(priors.start, rest))
        return density, gradient[count:]

    mode = np.append(priors.start, climb(given_start, start[count:]))
    varying.centre_on(varying.evaluate(mode)[2], mode[first_free:])
    start[first_free:] = mode[first_free:]

    def evaluate(point: Floats) -> tuple[Any, ...]:
        density, gradient, skills, of_events, values = varying.evaluate(point)
        found = skills[variables.of_skill], of_events, point[first_free:]
        return density, gradient, *found, *values.values()

    return Target(
        evaluate=evaluate,
        start=start,
        conditional=conditional,
        names=("skill", LIKELIHOOD, "gap", *priors.names),
        coords=coords,
        proper=priors.proper,
        explain=varying.check_strays,
    )


@compiled
def _place(
    root: RootArrays, within: Rows, anchor: Floats, mean: Floats, white: Floats
) -> tuple[float, Floats, Floats]:
    """Return ``(xᵀ D x − vᵀ v) / 2`` for ``x = R v``, then ``m + x``, and the first's gradient."""
    pulls = np.zeros(len(mean))
    add_product(within, mean, pulls)
    state = whitened(root, anchor - pulls, len(white))
    state += white
    shifts = coloured(root, state)
    pulls[:] = 0.0
    add_product(within, shifts, pulls)
    value = 0.5 * (dot(shifts, pulls) - dot(state, state))
    gradient = whitened(root, pulls, len(white))
    gradient -= state
    shifts += mean
    return value, shifts, gradient
