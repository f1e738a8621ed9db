"""Priors given as data, turned into variables of the model that is being built."""

from collections.abc import Mapping
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable

from ttt_pp.engines.nuts.limits import check_draws
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.parameters import outcome_parameters
from ttt_pp.model.ranges import Range, is_symbolic
from ttt_pp.model.record import Record

SAMPLED = "sampled_parameter"
"""The coordinate that lists the parameters with priors. It survives copying a model."""

_EXAMPLE = "such as pm.HalfNormal.dist(0.1) or lambda name: pm.HalfNormal(name, 0.1)"


def check_priors(record: Record, priors: Any) -> dict[str, Any]:
    """Return the priors as a dict, or refuse names and values that cannot be priors."""
    if priors is None:
        return {}
    if not isinstance(priors, Mapping):
        raise InvalidParameter(f"priors is {priors!r}, but must map parameters' names to priors.")
    known = record.model.ranges()
    for name, prior in priors.items():
        if name not in known:
            raise InvalidParameter(
                f"priors names {name!r}, but the model's parameters are {', '.join(known)}."
            )
        if isinstance(prior, type) or not (is_symbolic(prior) or callable(prior)):
            raise InvalidParameter(
                f"The prior of {name} is {prior!r}, but must be a distribution, {_EXAMPLE}. "
                f"To fix its value, use with_model({name}=...)."
            )
    return dict(priors)


def home_of(priors: Mapping[str, Any]) -> pm.Model:
    """Return the open model if a prior is one of its variables, and otherwise a new model."""
    outer = pm.Model.get_context(error_if_none=False)
    symbols = [prior for prior in priors.values() if is_symbolic(prior)]
    if outer is not None and set(ancestors(symbols)) & set(outer.named_vars.values()):
        return outer
    return pm.Model(model=None)


def add_priors(model: pm.Model, record: Record, priors: Mapping[str, Any]) -> dict[str, Any]:
    """Add each prior to the open model, under its parameter's name, and return the variables."""
    variables = {}
    for name, prior in priors.items():
        variable = _register(model, name, prior)
        _check_sources(model, name, variable)
        _check_shape(name, variable, record)
        _check_support(name, variable, record.model.ranges()[name])
        if name not in model.named_vars:
            pm.Deterministic(name, variable, dims="competitor" if variable.ndim else None)
        variables[name] = variable
    if priors:
        model.add_coord(SAMPLED, list(priors))
    return variables


def _register(model: pm.Model, name: str, prior: Any) -> Any:
    variable = prior if is_symbolic(prior) else prior(name)
    if not is_symbolic(variable):
        raise InvalidParameter(
            f"The prior of {name} returned {variable!r}, but must return a variable of PyMC, "
            f"{_EXAMPLE}."
        )
    if model.named_vars.get(name, variable) is not variable:
        raise InvalidParameter(
            f"The model's variable {name!r} is not the prior of {name}, whose draws need that "
            "name. Rename the variable."
        )
    if _is_drawn(variable) and variable.name is None:
        # Registering names a variable, and the caller's must stay fit to be used again.
        fresh = pm.distributions.shape_utils.change_dist_size(variable, (), expand=True)
        return model.register_rv(fresh, name, dims=("competitor",) if fresh.ndim == 1 else None)
    return variable


def _is_drawn(variable: Any) -> bool:
    kinds = (RandomVariable, pm.SymbolicRandomVariable)
    return variable.owner is not None and isinstance(variable.owner.op, kinds)


def _check_sources(model: pm.Model, name: str, variable: Any) -> None:
    """Refuse a prior that depends on a random variable which this model would not sample."""
    own = model.basic_RVs
    # The unnamed inputs of a mixture and its like are part of its distribution.
    composite = [v for v in own if isinstance(v.owner.op, pm.SymbolicRandomVariable)]
    for source in ancestors([variable], blockers=composite):
        if not _is_drawn(source) or source in own:
            continue
        if source.name is not None:
            raise InvalidParameter(
                f"The prior of {name} uses the variable {source.name!r} of another model. Call "
                f"to_pymc() inside that model's with block, or give an unnamed prior, {_EXAMPLE}."
            )
        raise InvalidParameter(
            f"The prior of {name} is computed from an unnamed distribution, which cannot be "
            "sampled. Name it in a function, such as lambda name: 2 * pm.HalfNormal('half', 1)."
        )


def _check_shape(name: str, variable: Any, record: Record) -> None:
    competitors, is_shared = len(record.table.keys), name in outcome_parameters(record.model)
    shape = tuple(pt.shape(variable).eval(mode="FAST_COMPILE").tolist()) if variable.ndim else ()
    allowed = [()] if is_shared else [(), (competitors,)]
    if shape not in allowed or not variable.dtype.startswith("float"):
        each = "" if is_shared else f", or one for each of {competitors} competitors"
        raise InvalidParameter(
            f"The prior of {name} has shape {shape} and type {variable.dtype}, but must be of "
            f"one continuous number{each}."
        )


def _check_support(name: str, variable: Any, allowed: Range) -> None:
    """Refuse a prior with much mass out of range. `check_draws` catches the rest afterwards."""
    try:
        draws = pm.draw(variable, 200, random_seed=0, mode="FAST_COMPILE")
    except NotImplementedError:  # a flat prior has no draws
        return
    check_draws(name, draws, allowed)
