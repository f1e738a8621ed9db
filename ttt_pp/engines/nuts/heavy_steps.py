"""Steps that are not Gaussian, in coordinates that NUTS can cross.

A step, in units of its own sd, is ``peak · bend · sinh(z / bend)``. That is linear within the
narrow peak, and reaches the wide tails in a few units of ``z``.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.engines.nuts.skills import chains_of, drift_of
from ttt_pp.engines.nuts.target import Target
from ttt_pp.gaussian.densities import scalar_log_pdf
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import compiled
from ttt_pp.model.drift import parts_of, scales_of
from ttt_pp.model.dynamics import mixture_of
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.namespace import namespace
from ttt_pp.model.problem import Problem, later_steps
from ttt_pp.model.record import Record

BEND = 1.5
# No gradient finds a point mass. A component of no variance gets this share of the step's.
_LEAST_SHARE = 0.003


class Mixtures(NamedTuple):
    """Standardised steps, as arrays of shape ``(steps, components)``."""

    weights: Any
    sigmas: Any

    @classmethod
    def of(cls, record: Record, skills: Indices) -> Mixtures:
        """Return those of the steps to some skills, under parameters that may be variables."""
        drift, (later, steps) = record.model.drift, later_steps(record)
        xp = namespace(*drift.parameters().values())
        if xp is np:
            mixture_of(drift, steps, np.ones(len(later)))  # which checks it
        scales = scales_of(drift_of(drift, steps.competitor), steps, xp)
        weights, variances = (
            xp.stack([value + np.zeros(len(later)) for value in values], axis=1)[
                later.searchsorted(skills)
            ]
            for values in scales[:2]
        )
        total = (weights * variances).sum(axis=1, keepdims=True)
        shares = variances / xp.where(total > 0, total, 1.0)
        return cls(weights, xp.sqrt(xp.where(shares > 0, shares, _LEAST_SHARE)))

    @property
    def peak(self) -> Any:
        """The sd of the Gaussian that is as dense at 0."""
        return 1 / (self.weights / self.sigmas).sum(axis=1)


def student_nu(record: Record) -> Any:
    """Return the degrees of freedom if the steps are plain Student-t ones, and otherwise None."""
    drift = record.model.drift
    nu = drift.degrees_of_freedom()
    if (
        nu is not None
        and len(
            drift.transition(later_steps(record)[1], namespace(*drift.parameters().values()))[0]
        )
        > 1
    ):
        raise InvalidParameter(
            f"{type(parts_of(drift)[0]).__name__} has Student-t steps and a state of several "
            "entries. NUTS takes Student-t steps only for a state of one: write it as a sum, such "
            "as StudentTDrift() + MaternDrift()."
        )
    return nu


def with_heavy_steps(record: Record, gaussian: Target) -> Target:
    """Return the `fixed_target` of a record, with the true density of its walks' steps."""
    record, nu = Problem(record).record, student_nu(record)
    chains, slots = chains_of(record)
    size = chains.root.shape[1]
    own = np.flatnonzero(slots.step % size == 0)
    where = len(slots.level) + own
    mixtures = Mixtures(np.zeros((len(own), 0)), np.zeros((len(own), 0)))
    if nu is None:
        mixtures = Mixtures(
            *map(np.ascontiguousarray, Mixtures.of(record, slots.step[own] // size))
        )
    peak = mixtures.peak if nu is None else np.full(len(own), ((nu - 2) / nu) ** 0.5)
    shape = where, peak, *mixtures, float(nu or 0)

    def evaluate(point: Floats) -> tuple[Any, ...]:
        density, gradient, *values = gaussian.evaluate(_standard(point, where, peak))
        return density + _reweigh(point, gradient, *shape), gradient, *values

    # The mode is in every step's peak, so a pilot run has to find the scales.
    return dataclasses.replace(gaussian, evaluate=evaluate, needs_pilot=True)


@compiled
def _standard(point: Floats, where: Indices, peak: Floats) -> Floats:
    standard = point.copy()
    for k in range(len(where)):
        standard[where[k]] = peak[k] * BEND * math.sinh(point[where[k]] / BEND)
    return standard


@compiled
def _reweigh(
    point: Floats,
    gradient: Floats,
    where: Indices,
    peak: Floats,
    weights: Floats,
    sigmas: Floats,
    nu: float,
) -> float:
    """Return what the steps' own density adds to a normal's, and turn the gradient into z's."""
    total, constant = 0.0, 0.0
    if nu:
        constant = (
            math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - math.log(math.pi * (nu - 2)) / 2
        )
    for k in range(len(where)):
        sinh = math.sinh(point[where[k]] / BEND)
        cosh, step = math.sqrt(1 + sinh * sinh), peak[k] * BEND * sinh
        if nu:
            height = constant - (nu + 1) / 2 * math.log1p(step * step / (nu - 2))
            precision = (nu + 1) / (nu - 2 + step * step)
        else:
            density, precision = 0.0, 0.0
            for m in range(weights.shape[1]):
                inverse = 1 / sigmas[k, m]
                share = weights[k, m] * inverse * math.exp(scalar_log_pdf(step * inverse))
                density, precision = density + share, precision + share * inverse * inverse
            height, precision = math.log(density), precision / density
        slope = gradient[where[k]] + step * (1 - precision)
        gradient[where[k]] = slope * peak[k] * cosh + sinh / (cosh * BEND)
        total += height - scalar_log_pdf(step) + math.log(peak[k] * cosh)
    return total
