"""A record as a PyMC model."""

import dataclasses
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from ttt_pp.engines.compat import without_c_compiler
from ttt_pp.engines.nuts.events import FORMS
from ttt_pp.engines.nuts.heavy_steps import BEND, Mixtures, student_nu
from ttt_pp.engines.nuts.limits import check_noise
from ttt_pp.engines.nuts.observed import observe
from ttt_pp.engines.nuts.priors import add_priors, check_priors, home_of
from ttt_pp.engines.nuts.skills import (
    FreePlaces,
    PriorMap,
    chains_of,
    drift_of,
    information,
    running_totals,
)
from ttt_pp.gaussian.recursion import recur
from ttt_pp.model.drift import DriftSum, is_heavy, is_walk, parts_of
from ttt_pp.model.drifts import ConstantDrift, volatile_part
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.extensions import fixed_parameters
from ttt_pp.model.namespace import totals
from ttt_pp.model.problem import Problem
from ttt_pp.model.ranges import is_symbolic
from ttt_pp.model.record import Record

_NAMES = {"skill", "level", "step", "gap", "appearance_competitor", "appearance_time", *FORMS}


class _LightenTails(Transform):
    """``step = peak · bend · sinh(value / bend)``, under which heavy tails are light."""

    name = "asinh"
    ndim_supp = 0

    def __init__(self, peak: Any = 1.0, bend: float = 2.0) -> None:
        self._peak, self._bend = peak, bend

    def forward(self, value: Any, *_: Any) -> Any:
        return self._bend * pt.arcsinh(value / (self._peak * self._bend))

    def backward(self, value: Any, *_: Any) -> Any:
        return self._peak * self._bend * pt.sinh(value / self._bend)

    def log_jac_det(self, value: Any, *_: Any) -> Any:
        return pt.log(self._peak * pt.cosh(value / self._bend))


def build(record: Record, priors: Any = None) -> pm.Model:
    """Return the model, with a variable in place of each parameter that ``priors`` names."""
    return completed(*with_priors(record, priors))


def with_priors(record: Record, priors: Any) -> tuple[pm.Model, Record, Problem]:
    """Return a model of the priors alone, the record with their variables, and one with numbers."""
    priors, record = check_priors(record, priors), Problem(record).record
    for name, extension in fixed_parameters(record.table, record.model).items():
        if name in priors:
            raise InvalidParameter(
                f"With {extension}, {name} must be a number, and cannot have a prior. Find it with "
                f"tune(history, [{name!r}])."
            )
    if symbolic := [name for name, v in record.model.values().items() if is_symbolic(v)]:
        raise InvalidParameter(
            f"The history's {symbolic[0]} is a variable of PyMC, but must be a number. Give the "
            f"variable as priors={{{symbolic[0]!r}: ...}}."
        )
    # The history's own numbers stand in for sampled ones in checks and in choosing coordinates.
    numeric = Problem(record)
    if "beta" in priors:
        numeric = Problem(record.with_model(record.model.updated(beta=record.model.beta or 1.0)))
    _ = numeric.prior
    check_noise(numeric)
    with without_c_compiler(), home_of(priors) as model:
        if taken := _NAMES & {*priors, *model.named_vars}:
            raise InvalidParameter(
                f"The name {min(taken)!r} is that of one of to_pymc()'s own variables. Rename the "
                "parameter or variable that has it, and call to_pymc() once for each model."
            )
        _label(model, record)
        variables = add_priors(model, record, priors)
    return model, dataclasses.replace(record, model=record.model.updated(**variables)), numeric


def completed(model: pm.Model, sampled: Record, numeric: Problem) -> pm.Model:
    """Add the skills and the outcomes to what `with_priors` returned."""
    with without_c_compiler(), model:
        skill = _skills(model, sampled, numeric) if len(sampled.table) else pt.zeros(0)
        observe(model, sampled, pm.Deterministic("skill", skill, dims="appearance"))
    return model


def _label(model: pm.Model, record: Record) -> None:
    table, skills = record.table, record.table.layout.skills
    names, given = [str(key) for key in table.keys], model.coords.get("competitor")
    if given is None:
        model.add_coord("competitor", names)
    elif [str(key) for key in given] != names:
        raise InvalidParameter(
            "The model's coordinate 'competitor' must be history.competitors, in that order."
        )
    model.add_coord("appearance", np.arange(len(skills.time)))
    pm.Data("appearance_competitor", np.array(skills.competitor), dims="appearance")
    pm.Data("appearance_time", np.array(skills.time), dims="appearance")


def _skills(model: pm.Model, record: Record, numeric: Problem) -> Any:
    entrants = np.flatnonzero(np.diff(numeric.skills.chain_start))
    model.add_coord("entrant", [model.coords["competitor"][number] for number in entrants])
    record = _with_volatilities(record, entrants)
    chains, slots = chains_of(record)
    size = numeric.prior.noise.shape[1]
    standard = pt.zeros((len(numeric.skills.time), size))
    if len(slots.step):
        model.add_coord("shock", np.arange(len(slots.step)))
        standard = scatter(_steps(record, numeric.record, slots.step, size), slots.step, chains)
    if not is_heavy(record.model.drift) and not any(map(is_symbolic, chains)):
        standard += scatter(pm.Normal("level", dims="entrant"), slots.level, chains)
        return chains.mean + deviations(chains, standard, record)
    return _around_levels(record, numeric, chains, slots, deviations(chains, standard, record))


def deviations(chains: PriorMap, standard: Any, record: Record) -> Any:
    """Return the skills less their prior means, given ``standard`` of shape ``(skills, state)``.

    A walk is written as a cumulative sum, which every backend of PyTensor has.
    """
    if is_walk(record.model.drift):
        return running_totals(chains.root[:, 0, 0] * standard[:, 0], record)
    return recur(chains.move, (standard[:, None, :] * chains.root).sum(axis=2))[:, 0]


def scatter(values: Any, slots: Any, chains: PriorMap) -> Any:
    """Return an array of shape ``(skills, state)`` that is zero outside ``slots``."""
    count, size = chains.root.shape[0], chains.root.shape[1]
    return pt.zeros(count * size)[slots].inc(values).reshape((count, size))


def _with_volatilities(record: Record, entrants: Any) -> Record:
    """Replace a `VolatileDrift` by a walk whose gamma is a variable for each competitor."""
    if (own := volatile_part(record.model.drift)) is None:
        return record
    normal = pt.zeros(len(record.table.keys))[entrants].set(pm.Normal("volatility", dims="entrant"))
    walk = ConstantDrift(own.gamma * pt.exp(own.spread * normal))
    parts = tuple(walk if part is own else part for part in parts_of(record.model.drift))
    return dataclasses.replace(record, model=record.model.updated(drift=DriftSum(parts)))


def _steps(record: Record, numeric: Record, slots: Any, size: int) -> Any:
    """Return the steps of the states, each of variance 1."""
    if not is_heavy(record.model.drift):
        return pm.Normal("step", dims="shock")
    if student_nu(record) is not None:
        competitors = record.table.layout.skills.competitor[slots // size]
        nu = drift_of(record.model.drift, competitors).degrees_of_freedom()
        step = pm.StudentT("step", nu=nu, dims="shock", default_transform=_LightenTails())
        return step * ((nu - 2) / nu) ** 0.5
    # The other entries of a state are mixtures too, of components that are all alike.
    own = 1.0 * (slots % size == 0)
    weights, sigmas = Mixtures.of(record, slots // size)
    peak = Mixtures.of(numeric, slots // size).peak
    return pm.NormalMixture(
        "step",
        w=weights,
        mu=np.zeros(()),
        sigma=sigmas * own[:, None] + (1 - own[:, None]),
        dims="shock",
        default_transform=_LightenTails(peak * own + (1 - own), BEND),
    )


def _around_levels(
    record: Record, numeric: Problem, chains: PriorMap, slots: FreePlaces, path: Any
) -> Any:
    """Return the skills, with each competitor's first one in coordinates that suit any parameters.

    Results fix a competitor's average skill. Were its first skill the variable, every change of
    gamma would have to be undone by that variable, along a curved ridge. So ``level`` is the first
    skill standardised by a rough guess at its posterior given the steps. It is non-centred where
    results say little and centred where they say much, and the prior is the same either way.
    """
    size, owner = numeric.prior.noise.shape[1], numeric.skills.competitor
    first = slots.level // size
    entrant = np.searchsorted(owner[first], owner)
    unit = np.zeros((len(owner), size))
    unit[first, 0] = 1.0
    response = deviations(chains, unit, record)
    shifted = path + chains.mean - numeric.competitors.mu[owner]
    weight = information(numeric) * response
    precision = 1 + totals(weight * response, entrant, len(first))
    scale = precision**-0.5
    pull = totals(weight * shifted, entrant, len(first)) * scale
    level = pm.Normal("level", pull, 1 / scale, dims="entrant")
    return chains.mean + path + response * ((level - pull) * scale)[entrant]
