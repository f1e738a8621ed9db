"""The skills' prior under several values of its parameters at once, and coordinates that follow it.

Take each competitor's results as Gaussian, with a diagonal precision ``D`` and the precision-mean
``b``. Under the prior ``N(m, K)``, and with ``R Rᵀ = (K⁻¹ + D)⁻¹``, the skills are

    m + R v,    where v = y + Rᵀ (b − D m).

So ``y`` stays near a standard normal whatever the parameters are, both where results say little and
where they say much. ``D`` and ``b`` only choose coordinates: the density is the model's.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ttt_pp.engines.nuts.vectors import coloured, whitened
from ttt_pp.gaussian.chains import condition_scalars, condition_states
from ttt_pp.gaussian.roots import factor_in_place
from ttt_pp.gaussian.solver.root import RootArrays
from ttt_pp.gaussian.solver.variables import Variables
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import compiled
from ttt_pp.model.dynamics import first_covariance, scaled_transition
from ttt_pp.model.parameters import drift_names
from ttt_pp.model.problem import later_steps

_STEP_ARRAYS = ("start", "end", "competitor", "played", "played_at_start")


class SampledChains:
    """The variables of a problem, as functions of the parameters ``names`` and of ``y``.

    Attributes
    ----------
    precision, anchor : ndarray, shape (variables,)
        ``D`` and ``b``.
    size : int
        The length of ``y``.
    """

    def __init__(self, variables: Variables, names: Sequence[str], precision: Floats) -> None:
        problem, who = variables.problem, variables.competitor
        model, own, self._names = problem.record.model, problem.competitors, names
        self.precision, self.anchor = precision, precision * problem.prior.mean[variables.skill]
        self._drift, self.size = model.drift, len(who) * problem.prior.noise.shape[1]
        is_first = np.diff(who, prepend=-1) != 0
        self._entrant = np.where(is_first, np.cumsum(is_first) - 1, -1).astype(np.int32)
        # A first skill gets a step of zeros, so that all arrays have a value for each variable.
        later, steps = later_steps(problem.record)
        step = np.where(is_first, len(later), later.searchsorted(variables.skill))
        arrays: Any = {name: np.append(getattr(steps, name), 0)[step] for name in _STEP_ARRAYS}
        self._steps, entrants = dataclasses.replace(steps, **arrays), who[is_first]
        self._scales = own.drift_scale[who], own.drift_scale[entrants]
        self._of_drift = {full: own for full, own in drift_names(model).items() if full in names}
        self._first, self._slopes = np.array([own.mu, own.sigma])[:, None, entrants], {}
        for name in sorted(set(names) - self._of_drift.keys()):
            value = model.values()[name]
            more = problem.record.settings.resolve(model.updated(**{name: value + 1}))
            slopes = np.array([more.mu, more.sigma])[:, None, entrants] - self._first
            self._slopes[name] = value, np.round(slopes)

    def place(
        self, values: Sequence[Mapping[str, float]], white: Floats
    ) -> tuple[Floats, Floats, RootArrays, Floats]:
        """Return the log density of ``y`` and the variables, with a row for each set of values.

        For the first set, it also returns ``R`` and the density's gradient.
        """
        given = {name: np.array([[each[name]] for each in values]) for name in self._names}
        drift, first, count = self._drift, self._first, len(values)
        if self._of_drift:
            drift = drift.with_arrays(**{own: given[k] for k, own in self._of_drift.items()})
        for name, (value, slopes) in self._slopes.items():
            first = first + (given[name] - value) * slopes
        moves, noises, gain = scaled_transition(drift, self._steps, self._scales[0], np)
        size = len(moves)
        covariances = first_covariance(drift, size, first[1], self._scales[1], np)
        steps = np.empty((2, count, len(self._entrant), size, size))
        starts = np.empty((count, first.shape[2], size + 1, size))
        for i in range(size):
            for j in range(size):
                steps[0, :, :, i, j], steps[1, :, :, i, j] = moves[i][j], noises[i][j]
                starts[:, :, i, j] = covariances[i][j]
        means = np.empty((count, len(self._entrant)))
        means[:], starts[:, :, size, 0] = gain, first[0]
        densities, gradient, loads = _place(
            steps, starts, means, self._entrant, self.precision, self.anchor, white
        )
        return (
            densities,
            means,
            RootArrays(steps[0, 0], steps[1, 0], self._entrant, loads),
            gradient,
        )


@compiled
def _place(
    steps: Floats,
    starts: Floats,
    means: Floats,
    entrant: Indices,
    precision: Floats,
    anchor: Floats,
    white: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Turn ``steps`` into the moves and roots of ``R``, and the gains in ``means`` into skills.

    ``starts`` holds each first state's covariance, and under it the mean.
    """
    count, size = len(entrant), steps.shape[3]
    densities, gradient, loads = np.zeros(len(means)), white, np.zeros((count, 0))
    growth, pulls = np.empty(count), np.empty(count)
    for case in range(len(means)):
        move, noise, mean = steps[0, case], steps[1, case], means[case]
        for v in range(count):
            mean[v] = mean[v] + mean[v - 1] if entrant[v] < 0 else starts[case, entrant[v], size, 0]
            growth[v], pulls[v] = precision[v], anchor[v] - precision[v] * mean[v]
            for i in range(size if entrant[v] >= 0 else 0):
                for j in range(size):
                    move[v, i, j], noise[v, i, j] = 0.0, starts[case, entrant[v], i, j]
        if size == 1:
            condition_scalars(move.reshape(count), noise.reshape(count), growth)
        else:
            condition_states(move, noise, growth)
        factor_in_place(noise)
        root = RootArrays(move, noise, entrant, loads)
        state, twice = whitened(root, pulls, len(white)), 0.0
        for k in range(len(white)):
            state[k] += white[k]
            twice -= state[k] * state[k]
        shifts = coloured(root, state)
        for v in range(count):
            pulls[v] = precision[v] * shifts[v]
            twice += pulls[v] * shifts[v] - math.log(abs(growth[v]))
            mean[v] += shifts[v]
        densities[case] = 0.5 * (twice - len(white) * math.log(2 * math.pi))
        if case == 0:
            gradient = whitened(root, pulls, len(white))
            for k in range(len(white)):
                gradient[k] -= state[k]
    return densities, gradient, loads
