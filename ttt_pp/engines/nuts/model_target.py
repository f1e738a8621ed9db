"""The density of any PyMC model with the variable "skill", compiled for that model alone."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import graph_inputs

from ttt_pp.engines.compat import compile_function, without_c_compiler
from ttt_pp.engines.nuts.events import forms_of, observations
from ttt_pp.engines.nuts.limits import MAX_NUTS_SIZE
from ttt_pp.engines.nuts.priors import SAMPLED
from ttt_pp.engines.nuts.target import LIKELIHOOD, Target
from ttt_pp.model.errors import LOG, InvalidParameter
from ttt_pp.model.record import Record

_OWN = ("level", "step", "gap")
_REMEDY = "Extend what to_pymc() returns for this very history."


def model_target(record: Record, model: Any) -> Target:
    """Return a model's posterior. A point holds its free variables, unconstrained, in order."""
    with without_c_compiler():
        _check_model(record, model)
        starts = starts_of(model)
        named = {name: model[name] for name in _reported(model)}
        values = dict(zip(named, model.replace_rvs_by_values(list(named.values())), strict=True))
        terms = dict(zip(_terms(model), model.logp(_terms(model), sum=False), strict=True))
        forms = forms_of(record)
        if all(model.named_vars.get(name) in model.observed_RVs for name in forms):
            values[LIKELIHOOD] = pt.zeros(len(record.table))
            for name, events in forms.items():
                event = observations(record.table, name, events)[1]
                values[LIKELIHOOD] = values[LIKELIHOOD][event].inc(terms[model[name]])
        point = pt.dvector()
        density = sum(term.sum() for term in terms.values())
        density, *others = as_function_of(
            point, [density, *values.values()], model.value_vars, starts
        )
        density = rewrite_pregrad(density)
    start = np.concatenate([value.ravel() for value in starts]).astype(float)
    own = [model.values_to_rvs[value].name in _OWN for value in model.value_vars]
    # Queries find each competitor's own value of a parameter by this dimension.
    each = [name for name in model.coords.get(SAMPLED, ()) if model[name].ndim]
    coords = {dim: labels for dim, labels in model.coords.items() if labels is not None}
    if "appearance_competitor" in model.named_vars:
        coords["competitor"] = [str(key) for key in record.table.keys]
    LOG.warning("Compiling the density of this model and history, which can take a minute.")
    target = Target(
        evaluate=compile_function(point, density, others, start),
        start=start,
        conditional=np.repeat(own, [value.size for value in starts]),
        names=tuple(values),
        dims=dict(model.named_vars_to_dims) | dict.fromkeys(each, ("competitor",)),
        coords=coords,
        proper=is_proper(model),
    )
    shape, skills = np.shape(target.evaluate(start)[2]), len(record.table.layout.skills.time)
    if shape != (skills,):
        raise InvalidParameter(
            f"The model's skill has shape {shape}, but this history has {skills} skills. {_REMEDY}"
        )
    return target


def is_proper(model: pm.Model) -> bool:
    """Whether no prior is flat."""
    return not any(isinstance(each.owner.op, pm.Flat | pm.HalfFlat) for each in model.free_RVs)


def _terms(model: pm.Model) -> list[Any]:
    return [*model.free_RVs, *model.observed_RVs, *model.potentials]


def _reported(model: pm.Model) -> list[str]:
    """Return "skill" and then the other unobserved variables, without its standardised parts."""
    names = [variable.name for variable in model.unobserved_RVs]
    return ["skill", *(name for name in names if name not in ("skill", "level", "step"))]


def starts_of(model: pm.Model) -> list[Any]:
    """Return each free variable's initial value, unconstrained."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        point = make_initial_point_fn(model=model, return_transformed=True)(0)
    starts = [np.asarray(point[value.name]) for value in model.value_vars]
    if (size := sum(value.size for value in starts)) > 2 * MAX_NUTS_SIZE:
        raise InvalidParameter(
            f"The model has {size:,} unknowns, and an extended model may have at most "
            f"{2 * MAX_NUTS_SIZE:,}. Make it smaller, or give it to pm.sample()."
        )
    return starts


def as_function_of(
    point: Any, outputs: list[Any], values: list[Any], starts: list[Any]
) -> list[Any]:
    """Rewrite graphs as functions of one vector, with the model's data as constants."""
    replacements, first = {}, 0
    for value, start in zip(values, starts, strict=True):
        piece = point[first : first + start.size].reshape(start.shape)
        replacements[value] = value.type.filter_variable(piece.astype(value.dtype))
        first += start.size
    for source in graph_inputs(outputs):
        if isinstance(source, SharedVariable) and isinstance(source.type, pt.TensorType):
            replacements[source] = pt.constant(source.get_value(), dtype=source.dtype)
    return clone_replace(outputs, replacements, rebuild_strict=False)


def _check_model(record: Record, model: Any) -> None:
    if not isinstance(model, pm.Model):
        raise InvalidParameter(f"model is {model!r}, but must be a pymc.Model. {_REMEDY}")
    if "skill" not in model.named_vars or not model.free_RVs:
        raise InvalidParameter(f"The model has no variable 'skill' to sample. {_REMEDY}")
    if discrete := model.discrete_value_vars:
        raise InvalidParameter(
            f"The model's variable {discrete[0].name!r} is discrete, and NUTS needs gradients. "
            "Sum it out, for example with pm.Mixture."
        )
    fixed = record.model.ranges().keys() - set(model.coords.get(SAMPLED, ()))
    if "appearance_competitor" in model.named_vars and (taken := fixed & set(_reported(model))):
        raise InvalidParameter(
            f"The model's variable {min(taken)!r} is not the history's parameter of that name, "
            "but queries would take it to be. Rename it, or give it to to_pymc(priors=...)."
        )
    skills = record.table.layout.skills
    expected = {"appearance_competitor": skills.competitor, "appearance_time": skills.time}
    for name, events in forms_of(record).items():
        expected[name] = observations(record.table, name, events)[0]
    for name in filter(model.named_vars.__contains__, expected):
        given = model.rvs_to_values.get(model[name], model[name])
        if model[name] in model.free_RVs or not np.array_equal(
            given.eval(mode="FAST_COMPILE"), expected[name]
        ):
            raise InvalidParameter(f"The model's {name} is not this history's. {_REMEDY}")
