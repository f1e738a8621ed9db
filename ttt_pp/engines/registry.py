"""Every engine, by name. Each loads its code when it first runs, to keep start-up short."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from ttt_pp.engines.interface import ITERATING, Engine
from ttt_pp.engines.nuts.options import Options
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Solution


def _factorized(problem: Problem, **options: Any) -> Solution:
    from ttt_pp.engines.factorized import solve

    return solve(problem, **options)


def _joint(problem: Problem, **options: Any) -> Solution:
    from ttt_pp.engines.joint import solve

    return solve(problem, **options)


def _filter(problem: Problem, start: Solution | None) -> Solution:
    from ttt_pp.engines.filter.forward import run_filter

    return run_filter(problem)


def _nuts(problem: Problem, start: Solution | None, **options: Any) -> Solution:
    from ttt_pp.engines.nuts.limits import check_size

    checked = Options(**options)
    check_size(problem.record)
    from ttt_pp.engines.nuts.sampler import solve

    return solve(problem.record, checked)


def _importance(problem: Problem, **options: Any) -> Solution:
    from ttt_pp.engines.importance.sampler import solve

    return solve(problem, **options)


FACTORIZED = Engine(name="factorized", label="factorized EP", solver=_factorized, options=ITERATING)
JOINT = Engine(name="joint", label="joint EP", solver=_joint, options=ITERATING, correlated=True)
FILTER = Engine(name="filter", label="the filter", solver=_filter, causal=True)
NUTS = Engine(
    name="nuts",
    label="NUTS",
    solver=_nuts,
    options=tuple(field.name for field in dataclasses.fields(Options)),
    correlated=True,
)
IMPORTANCE = Engine(
    name="importance",
    label="importance sampling",
    solver=_importance,
    options=("draws", "random_seed"),
    correlated=True,
    builds_on=JOINT,
)
ENGINES = {engine.name: engine for engine in (FACTORIZED, JOINT, FILTER, NUTS, IMPORTANCE)}
REFERENCE = NUTS.name
"""The method that the others are measured against."""


def engine_named(method: Any, among: Iterable[Engine] = ENGINES.values()) -> Engine:
    """Return the engine of a method, or refuse a name that is not among those allowed."""
    names = [engine.name for engine in among]
    if method not in names:
        listed = f"{', '.join(map(repr, names[:-1]))} or {names[-1]!r}"
        raise InvalidParameter(f"method is {method!r}, but must be {listed}.")
    return ENGINES[method]
