"""Every engine, by name. Each loads its code when it first runs, to keep start-up short."""

import dataclasses
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from typing import Any

from ttt_pp.engines.interface import ITERATING, Engine
from ttt_pp.engines.nuts.options import Options
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.problem import Problem, StepSites
from ttt_pp.model.solution import Solution


def _lazily(module: str) -> Callable[..., Any]:
    return partial(_call, module, "solve")


def _call(module: str, name: str, /, *arguments: Any, **options: Any) -> Any:
    return getattr(import_module(f"ttt_pp.engines.{module}"), name)(*arguments, **options)


def _over_steps(module: str, name: str, /, problem: Problem, **options: Any) -> Any:
    """Run an engine that needs Gaussian steps, on the sites that factorized EP finds for others."""
    if not problem.needs_step_sites:
        return _call(module, name, problem, **options)
    first = _call(
        "factorized", "solve", problem, start=options["start"], **FACTORIZED.accepted(**options)
    )
    solution = dataclasses.replace(first, method=module)
    if first.is_finite:
        sited = Problem(problem.record, StepSites.stored(first.state))
        solution = _call(module, name, sited, **options | {"start": first})
        solution = solution[0] if name == "score" else solution
        solution = dataclasses.replace(
            solution,
            log_evidence=solution.log_evidence + float(first.state["step_log_z"].sum()),
            state={**first.state, **solution.state},
            convergence=(solution if first.convergence.converged else first).convergence,
        )
    # The evidence is not stationary in sites that another engine matched, so it has no slope.
    return (solution, None) if name == "score" else solution


def _filter(problem: Problem, start: Solution | None) -> Solution:
    from ttt_pp.engines.filter.forward import run_filter

    return run_filter(problem)


def _nuts(problem: Problem, start: Solution | None, **options: Any) -> Solution:
    from ttt_pp.engines.nuts.limits import is_large

    checked = Options(**options)
    if is_large(problem.record, is_extended=checked.model is not None):
        from ttt_pp.engines.nuts.large import sampler

        return sampler.solve(problem, checked)
    from ttt_pp.engines.nuts.sampler import solve

    return solve(problem.record, checked)


FACTORIZED = Engine(
    name="factorized", label="factorized EP", solver=_lazily("factorized"), options=ITERATING
)
JOINT = Engine(
    name="joint",
    label="joint EP",
    solver=partial(_over_steps, "joint", "solve"),
    scorer=partial(_over_steps, "joint", "score"),
    options=ITERATING,
    correlated=True,
)
CORRECTED = Engine(
    name="corrected",
    label="corrected EP",
    solver=partial(_over_steps, "corrected", "solve"),
    scorer=partial(_over_steps, "corrected", "score"),
    options=(*ITERATING, "probes", "random_seed"),
    correlated=True,
)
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
    solver=_lazily("importance.sampler"),
    options=("draws", "random_seed"),
    correlated=True,
    builds_on=JOINT,
)
ENGINES = {
    engine.name: engine for engine in (FACTORIZED, JOINT, FILTER, NUTS, IMPORTANCE, CORRECTED)
}
REFERENCE = NUTS.name
"""The method that the others are measured against."""
AUTO = "auto"
"""What stands for `engine_for`'s choice."""


def engine_named(method: Any, among: Iterable[Engine] = ENGINES.values()) -> Engine:
    """Return the engine of a method, or refuse a name that is not among those allowed."""
    names = [engine.name for engine in among]
    if method not in names:
        names += [AUTO] * (CORRECTED.name in names)
        listed = f"{', '.join(map(repr, names[:-1]))} or {names[-1]!r}"
        raise InvalidParameter(f"method is {method!r}, but must be {listed}.")
    return ENGINES[method]


def engine_for(*problems: Problem, repeated: bool = False) -> Engine:
    """Return joint EP where it is cheap on every problem, and otherwise corrected EP.

    If ``repeated``, it must be so cheap that a search can afford a hundred fits.
    """
    from ttt_pp.engines.joint.iteration import is_cheap

    return JOINT if all(is_cheap(each, repeated=repeated) for each in problems) else CORRECTED
