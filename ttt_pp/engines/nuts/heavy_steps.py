"""Steps that are not Gaussian, in coordinates that NUTS can cross.

A step, in units of its own sd, is ``peak · bend · sinh(z / bend)``. That is linear within the
narrow peak, and reaches the wide tails in a few units of ``z``.
"""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from ttt_pp.engines.nuts.skills import chains_of, drift_of
from ttt_pp.engines.nuts.target import Target
from ttt_pp.gaussian.densities import log_pdf
from ttt_pp.model.arrays import Floats, Indices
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
    mixtures = Mixtures.of(record, slots.step[own] // size) if nu is None else None
    peak = ((nu - 2) / nu) ** 0.5 if mixtures is None else mixtures.peak

    def evaluate(point: Floats) -> tuple[Any, ...]:
        standard, angle = point.copy(), (point[where] / BEND).clip(-100, 100)
        standard[where] = steps = peak * BEND * np.sinh(angle)
        density, gradient, *values = gaussian.evaluate(standard)
        heights, slopes = _student(steps, nu) if mixtures is None else _mixed(steps, mixtures)
        stretch = peak * np.cosh(angle)
        gradient[where] = (gradient[where] + steps + slopes) * stretch + np.tanh(angle) / BEND
        return density + (heights - log_pdf(steps) + np.log(stretch)).sum(), gradient, *values

    # The mode is in every step's peak, so a pilot run has to find the scales.
    return dataclasses.replace(gaussian, evaluate=evaluate, needs_pilot=True)


def _student(steps: Floats, nu: float) -> tuple[Floats, Floats]:
    constant = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(np.pi * (nu - 2)) / 2
    squares = steps * steps / (nu - 2)
    return constant - (nu + 1) / 2 * np.log1p(squares), -(nu + 1) / (nu - 2) * steps / (1 + squares)


def _mixed(steps: Floats, mixtures: Mixtures) -> tuple[Floats, Floats]:
    weights, sigmas = mixtures
    logs = np.where(weights > 0, log_pdf(steps[:, None] / sigmas), -np.inf)
    top = logs.max(axis=1, initial=-np.inf)
    shares = np.exp(logs - top[:, None]) * weights / sigmas
    total = shares.sum(axis=1)
    return top + np.log(total), -steps * (shares / sigmas**2).sum(axis=1) / total
