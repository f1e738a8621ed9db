"""The posterior under priors on scalar parameters, from kernels that are compiled once for all.

A point holds the priors' free variables, a white vector ``y``, and the free gaps of ranked fields.
`sampled_chains` leads from ``y`` to the skills, and `outcome_knots` gives the likelihood.

The derivatives by the few parameters are differences. An error in a gradient could slow NUTS, but
not bias it.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from ttt_pp.engines.nuts.limits import check_draws
from ttt_pp.engines.nuts.outcome_knots import OutcomeKnots
from ttt_pp.engines.nuts.sampled_chains import SampledChains
from ttt_pp.engines.nuts.skills import information
from ttt_pp.engines.nuts.target import LIKELIHOOD, Target
from ttt_pp.engines.nuts.vectors import add_product, add_transposed, whitened
from ttt_pp.engines.nuts.whitening import climb
from ttt_pp.gaussian.densities import log_pdf
from ttt_pp.gaussian.solver.root import Rows
from ttt_pp.gaussian.solver.variables import Variables
from ttt_pp.model.arrays import Floats
from ttt_pp.model.drift import Drift, parts_of
from ttt_pp.model.parameters import Model, outcome_parameters
from ttt_pp.model.problem import Problem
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


def takes_arrays(drift: Drift) -> bool:
    """Whether no part computes anything from its parameters when it is made."""
    return all(
        type(part).__post_init__.__module__.startswith("ttt_pp.") for part in parts_of(drift)
    )


class Varying:
    """The density, in coordinates that suit ``variables.problem`` and results of this precision.

    Attributes
    ----------
    chains : SampledChains
    size : int
        The length of a point.
    """

    def __init__(self, variables: Variables, priors: ScalarPriors, precision: Floats) -> None:
        problem, model = variables.problem, variables.problem.record.model
        self.priors, self.variables, self._design = priors, variables, Rows.of(variables.design)
        outcomes = of_outcomes(model, priors.sampled)
        others = [name for name in priors.sampled if name not in outcomes]
        self.chains = SampledChains(variables, others, precision)
        self._knots, count = OutcomeKnots(problem, outcomes), len(priors.start)
        self._ranges = {name: model.ranges()[name] for name in priors.sampled}
        self._nudges = np.eye(count + 1, count, -1) * _NUDGE
        self._cases = 1 + count * bool(others)
        self._strayed: dict[str, float] = {}
        self.size = count + self.chains.size + self._knots.terms.free_count

    def centre_on(self, values: Floats, free: Floats) -> None:
        """Let ``y = 0`` give these values of the variables, if they are the mode."""
        design = self.variables.design
        slopes = self._knots.slopes(design @ values, free)
        self.chains.anchor = self.chains.precision * values + design.T @ slopes

    def evaluate(self, point: Floats) -> tuple[Any, ...]:
        """Return the log density, its gradient, the variables, the events' terms and the values."""
        nudged = point[: len(self.priors.start)] + self._nudges
        levels, values = zip(*map(self.priors.at, nudged), strict=True)
        # A leap far out can reach the very end of a range.
        with np.errstate(all="ignore"), suppress(ArithmeticError, ValueError):
            if math.isfinite(levels[0]) and self._is_allowed(values[0]):
                return self._evaluate(point, np.array(levels), values)
        nothing = np.zeros(len(self.variables)), np.zeros(len(self.variables.problem.table))
        return -np.inf, np.zeros(len(point)), *nothing, values[0]

    def _evaluate(
        self, point: Floats, totals: Floats, values: Sequence[dict[str, float]]
    ) -> tuple[Any, ...]:
        """``totals`` and ``values`` are the priors' at the point, and then after each nudge."""
        count, knots = len(values) - 1, self._knots
        stop = count + self.chains.size
        white, free = point[count:stop], point[stop:]
        densities, skills, root, held = self.chains.place(values[: self._cases], white)
        gaps, pulls = np.zeros(len(knots.terms.places)), np.zeros(skills.shape[1])
        add_product(self._design, skills[0], gaps)
        likelihoods, of_events, by_gaps, by_free = knots.at(values, gaps, free)
        add_transposed(self._design, by_gaps, pulls)
        totals += densities + likelihoods + (skills - skills[0]) @ pulls
        of_white = whitened(root, pulls, len(white)) + held
        gradient = np.concatenate(((totals[1:] - totals[0]) / _NUDGE, of_white, by_free - free))
        density = totals[0] + len(free) * log_pdf(0.0) - free @ free / 2
        return density, gradient, skills[0], of_events, values[0]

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
    variables = Variables(problem, own_effects=False)
    guess = np.bincount(variables.of_skill, information(problem)).astype(float)
    varying = Varying(variables, priors, guess)
    start = np.append(priors.start, np.zeros(varying.size - count))
    conditional, first_free = np.arange(varying.size) >= count, count + varying.chains.size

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
