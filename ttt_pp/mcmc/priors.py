"""Priors given as data, turned into variables of the model that is being built."""

from collections.abc import Mapping
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from ttt_pp.mcmc.limits import check_draws
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.ranges import Range, is_symbolic
from ttt_pp.model.record import Record

_SHARED_BY_ALL = ("p_draw", "score_sigma", "score_scale")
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
        _check_shape(name, variable, len(record.table.keys))
        _check_support(name, variable, record.model.ranges()[name])
        if name not in model.named_vars:
            pm.Deterministic(name, variable, dims="competitor" if variable.ndim else None)
        variables[name] = variable
    return variables


def _register(model: pm.Model, name: str, prior: Any) -> Any:
    variable = prior if is_symbolic(prior) else prior(name)
    if not is_symbolic(variable):
        raise InvalidParameter(
            f"The prior of {name} returned {variable!r}, but must return a variable of PyMC, "
            f"{_EXAMPLE}."
        )
    drawn = variable.owner is not None and isinstance(variable.owner.op, pm.Distribution)
    if drawn and variable not in model.named_vars.values():
        if variable.name is not None:
            raise InvalidParameter(
                f"The prior of {name} is the variable {variable.name!r} of another model. Call "
                f"to_pymc() inside that model's with block, or give an unnamed prior, {_EXAMPLE}."
            )
        # Registering names a variable, and the caller's must stay fit to be used again.
        fresh = pm.distributions.shape_utils.change_dist_size(variable, (), expand=True)
        return model.register_rv(fresh, name, dims=("competitor",) if fresh.ndim == 1 else None)
    return variable


def _check_shape(name: str, variable: Any, competitors: int) -> None:
    shape = tuple(pt.shape(variable).eval(mode="FAST_COMPILE").tolist()) if variable.ndim else ()
    allowed = [()] if name in _SHARED_BY_ALL else [(), (competitors,)]
    if shape not in allowed or not variable.dtype.startswith("float"):
        each = "" if name in _SHARED_BY_ALL else f", or one for each of {competitors} competitors"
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
