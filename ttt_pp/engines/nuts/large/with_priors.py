"""The posterior of a large history and its scalar parameters, near a standard normal.

The parameters are centred where the density of `varying` is highest, which is about the mode of
their marginal. The skills keep the slow modes of that place, and follow the parameters linearly.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array

from ttt_pp.engines.nuts.build import with_priors
from ttt_pp.engines.nuts.large.density import density_of, stretched
from ttt_pp.engines.nuts.scalar_priors import ScalarPriors
from ttt_pp.engines.nuts.varying import Varying, of_outcomes, problem_at, takes_arrays
from ttt_pp.engines.nuts.whitening import climb
from ttt_pp.gaussian.solver.variables import Variables
from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.record import Record

MOST_OF_OUTCOMES = 3
"""Sampled parameters of the likelihoods, ``beta`` among them. Each makes a draw cost four times."""

_ROUNDS, _PROBE = 20, 0.05
# Newton's method stops within about this many posterior sds of the mode.
_NEAR = 0.5


class DensityWithPriors:
    """Has the methods of `Density`. A point's first entries move the priors' free variables."""

    def __init__(self, record: Record, priors: ScalarPriors, centre: Floats) -> None:
        problem = problem_at(record, priors, centre)
        self._fixed = fixed = density_of(problem, own_effects=False)
        variables, count, origin = (
            Variables(problem, own_effects=False),
            len(centre),
            0 * fixed.mode,
        )
        within = csr_array(fixed.within[::-1], (len(variables),) * 2)
        self.varying = Varying(variables, priors, within.diagonal())
        free = fixed.mode[fixed.white_size :]
        self.varying.centre_on(fixed.skills(origin)[variables.skill], free)
        self.size, self._count = self.varying.size, count
        self._centre = np.concatenate([centre, np.zeros(fixed.white_size), free])
        self._follows, self._volume = np.eye(count, self.size), fixed.log_stretch

    def _placed(self, point: Floats) -> Floats:
        found = self._centre + point[: self._count] @ self._follows
        found[self._count :] += stretched(self._fixed, point[self._count :])
        return found

    def at(self, point: Floats) -> tuple[float, Floats]:
        """Return the log density and its gradient."""
        density, gradient, *_ = self.varying.evaluate(self._placed(point))
        of_skills = stretched(self._fixed, gradient[self._count :])
        return density + self._volume, np.append(self._follows @ gradient, of_skills)

    def skills(self, point: Floats) -> Floats:
        """Return the skills."""
        return self.varying.evaluate(self._placed(point))[2][self._fixed.of_skill]

    def parameters(self, point: Floats) -> dict[str, float]:
        """Return the sampled parameters."""
        count, priors = self._count, self.varying.priors
        values = priors.at(self._centre[:count] + point[:count] @ self._follows[:, :count])[1]
        return {name: values[name] for name in priors.sampled}

    def whiten(self, reach: Floats) -> tuple[Floats, float]:
        """Measure the parameters' curvature, with the skills at their mode for each value.

        It returns Newton's step, and its length in posterior sds.
        """
        count, probes = self._count, np.diag(_PROBE * reach)
        modes = [self._mode_given(shift) for shift in (np.zeros(count), *probes)]
        slopes = np.array([self.at(mode)[1][:count] for mode in modes])
        places = np.array([self._placed(mode) for mode in modes])
        curvature = (slopes[0] - slopes[1:]) * reach / _PROBE
        precisions, axes = linalg.eigh((curvature + curvature.T) / 2)
        scales = (axes * np.abs(precisions).clip(1) ** -0.5).T
        self._centre, self._follows = places[0], scales @ (places[1:] - places[0]) / _PROBE
        self._volume += np.linalg.slogdet(self._follows[:, :count])[1]
        pull = self._follows[:, :count] @ slopes[0]
        return pull @ self._follows[:, :count], float(np.linalg.norm(pull))

    def _mode_given(self, shift: Floats) -> Floats:
        def given(rest: Floats) -> tuple[float, Floats]:
            density, gradient = self.at(np.append(shift, rest))
            return density, gradient[self._count :]

        return np.append(shift, climb(given, np.zeros(self.size - self._count)))


def density_with(record: Record, given: Any) -> DensityWithPriors:
    """Return the density, centred by Newton's method from the priors' own centre."""
    model, _, numeric = with_priors(record, given)
    if not ScalarPriors.suit(model) or len(of_outcomes(record.model, given)) > MOST_OF_OUTCOMES:
        raise InvalidParameter(
            "On a history this large, NUTS takes priors only on scalar parameters, and on at most "
            f"{MOST_OF_OUTCOMES} of beta and the likelihoods'. Fix the others, or take a slice."
        )
    if not takes_arrays(record.model.drift):
        raise InvalidParameter(
            f"On a history this large, NUTS takes no priors under {record.model.drift}, which has "
            "a __post_init__ of its own. Compute from the parameters in its methods instead."
        )
    priors = ScalarPriors(model)
    centre, reach = priors.start, _reach(priors)
    for _ in range(_ROUNDS):
        density = DensityWithPriors(numeric.record, priors, centre)
        step, distance = density.whiten(reach)
        if distance < _NEAR:
            break
        centre = centre + step / max(1, np.abs(step / reach).max())
    return density


def _reach(priors: ScalarPriors) -> Floats:
    """Return how far to move each variable at once: its prior's sd, and at most 1 in logs."""
    start, nudge = priors.start, 1e-4
    bends = [
        2 * priors.at(start)[0] - priors.at(start + move)[0] - priors.at(start - move)[0]
        for move in nudge * np.eye(len(start))
    ]
    precision = np.nan_to_num(np.array(bends) / nudge**2, posinf=1.0)
    is_unit = (precision < 1e-6) | (priors.is_transformed & (precision < 1))
    return np.where(is_unit, 1.0, precision) ** -0.5
