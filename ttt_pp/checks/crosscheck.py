"""Fit a history by the fast methods and by NUTS, and compare."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ttt_pp.checks.cases import kinds_of
from ttt_pp.checks.comparison import evidence_frame, moments_frame
from ttt_pp.checks.estimates import Estimate, SkillPairs, estimate_of
from ttt_pp.checks.fitting import FAST_DRAWS, METHODS, Fitter, checked_methods
from ttt_pp.checks.rating_tables import estimate_of_table
from ttt_pp.checks.result import CrossCheck
from ttt_pp.checks.verdicts import NOISE, verdict_frame
from ttt_pp.engines.diagnostics import MIN_CHAINS
from ttt_pp.engines.nuts.limits import is_large
from ttt_pp.engines.registry import ENGINES, REFERENCE
from ttt_pp.history import History
from ttt_pp.model.arguments import check_progress, check_type
from ttt_pp.model.drift import is_heavy
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import inside
from ttt_pp.model.ranges import check_count
from ttt_pp.model.record import Record
from ttt_pp.posterior import Posterior

# Agreement within 0.1 sd over hundreds of skills needs errors near 0.01 sd: 10,000 draws in all.
DRAWS = 2_500
# A second round has this many times the draws, but no more values than fit in 400 MB.
_GROWTH = 4
_MAX_VALUES = 50_000_000
_CAUTIOUS_ACCEPTANCE = 0.95
_BY_RMS = (
    "Among so many skills, a method agrees if no error is shown to be past the tolerance, and "
    "their root mean square is shown to be within it."
)


def cross_check(
    history: History,
    *,
    methods: Sequence[str] = METHODS,
    fits: Mapping[str, Posterior | pd.DataFrame] | None = None,
    nuts: Any = None,
    draws: int | None = None,
    cores: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progressbar: bool = False,
    random_seed: int | np.random.Generator | None = None,
    progress: Callable[[str], None] | None = None,
) -> CrossCheck:
    """Measure how far the fast methods are from the true posterior, which NUTS samples.

    A method agrees on means within 0.1 posterior sd, on sigmas within 10% and on the log evidence
    within 0.2 nats. Both agreement and disagreement must hold beyond Monte Carlo error.

    Parameters
    ----------
    history : History
        Where its steps are not Gaussian, importance sampling is left out by default, and
        otherwise gets the Gaussian drift of equal variance.
    methods : sequence of {"factorized", "joint", "importance", "corrected"}
        The methods to fit and judge.
    fits : mapping of Posterior or DataFrame, optional
        Other fits of the same events to judge, under names of your choice. A table from any engine
        has the columns competitor, time, mu and sigma, and any of the skills. Without time, a row
        is a competitor's last skill; without sigma, only means are judged.
    nuts : Posterior, DataTree or InferenceData, optional
        A NUTS fit of the history to use as it is, instead of sampling. It may be what
        ``pm.sample`` returned for `History.to_pymc`, which has no evidence.
    draws : int, optional
        For each of NUTS's four chains. By default 2,500, and then, if that fails the gate or
        leaves a verdict undecided, one longer run. A large history has the default of
        `History.sample`, and by default no importance sampling.
    cores : int, optional
        The chains that run at once.
    checkpoint, progressbar
        For NUTS, as in `History.sample`.
    random_seed : int or Generator, optional
        The same seed gives the same answer.
    progress : callable, optional
        Called with the name of each stage as it starts.

    Raises
    ------
    InvalidParameter
        If the history is empty or too large for NUTS, a given fit is of other events, or
        ``nuts`` has other ``fields``.
    """
    check_type("history", history, History, "See read_history and History.from_posterior.")
    check_type("fits", {} if fits is None else fits, Mapping, "Name each fit: {'mine': fit}.")
    check_progress(progress)
    record = inside(history).record
    if not isinstance(nuts, Posterior | None):
        from ttt_pp.engines.nuts.sampler import adopt

        nuts = Posterior(record, adopt(record, nuts))
    is_default = methods is METHODS
    methods, given = _checked_inputs(record, methods, fits or {}, nuts)
    large = "drawn_skills" in inside(nuts).solution.state if nuts else is_large(record)
    if (large or is_heavy(record.model.drift)) and is_default:
        methods = [name for name in methods if not ENGINES[name].samples]
    tables = {
        name: estimate_of_table(f"The table {name!r}", frame, record)
        for name, frame in (fits or {}).items()
        if isinstance(frame, pd.DataFrame)
    }
    notes: tuple[str, ...] = (_BY_RMS,) * large
    notes += tuple(
        f"{name} is a fit of another model, with fields={other!r}, so its errors include the "
        "difference between the two models."
        for name, one in given.items()
        if (other := _other_fields(one, inside(history).record))
    )
    if random_seed is None and checkpoint is not None:
        random_seed = 0
    if random_seed is None or isinstance(random_seed, np.random.Generator):
        random_seed = int(np.random.default_rng(random_seed).integers(2**32))
    seed = check_count("random_seed", random_seed, least=0)
    running = {"cores": cores, "checkpoint": checkpoint, "progressbar": progressbar}
    fitter = Fitter(history, methods, seed, progress, **running)
    fit, notes = fitter.fit, fitter.notes + notes
    found = {name: fit(name) for name in methods}
    found |= given | {
        REFERENCE: nuts or fit(REFERENCE, DRAWS if draws is None and not large else draws)
    }
    check = compared(found, tables, notes, seed)
    if check.conclusive or nuts is not None or draws is not None or large:
        return check

    room = _room(found[REFERENCE])
    undecided = set(check.verdicts.loc[check.verdicts["reason"] == NOISE, "method"])
    for name in filter(undecided.__contains__, methods):
        if ENGINES[name].samples and room > FAST_DRAWS:
            found[name] = fit(name, min(_GROWTH * FAST_DRAWS, room), again=True)
    found[REFERENCE] = longer_nuts(fitter, found[REFERENCE])
    return compared(found, tables, notes, seed)


def _room(fit: Posterior) -> int:
    pairs = SkillPairs.of(inside(fit).record)
    return _MAX_VALUES // max(len(inside(fit).solution.mean), len(pairs.first))


def longer_nuts(fitter: Fitter, first: Posterior) -> Posterior:
    """Return the run that replaces one which failed its gate or left a verdict undecided."""
    cautious = {"target_accept": _CAUTIOUS_ACCEPTANCE} if first.diagnostics["divergences"] else {}
    draws = max(DRAWS, min(_GROWTH * DRAWS, _room(first) // MIN_CHAINS))
    return fitter.fit(REFERENCE, draws, again=True, **cautious)


def compared(
    fits: Mapping[str, Posterior], known: Mapping[str, Estimate], notes: tuple[str, ...], seed: int
) -> CrossCheck:
    """Judge fits of one history against the one named "nuts". ``known`` estimates are reused."""
    nuts = fits[REFERENCE]
    pairs = SkillPairs.of(inside(nuts).record)
    estimates = {name: known.get(name) or estimate_of(fit, pairs) for name, fit in fits.items()}
    estimates |= known
    labels, solution = nuts.to_frame()[["competitor", "time"]], inside(nuts).solution
    draws, drawn = solution.draws, solution.drawn_skills
    assert draws is not None
    kinds = kinds_of(inside(nuts).record)
    frames = {
        "skills": moments_frame(estimates, "skills", labels.assign(kind=kinds), draws, drawn),
        "differences": moments_frame(
            estimates, "differences", pairs.labels(labels), pairs.drawn_in(solution)
        ),
        "evidence": evidence_frame(estimates),
    }
    return CrossCheck(
        verdicts=verdict_frame(estimates, frames),
        fits=dict(fits),
        notes=notes,
        random_seed=seed,
        _inside=estimates,
        **frames,
    )


def _checked_inputs(
    record: Record, methods: Sequence[str], fits: Mapping[str, Any], nuts: Posterior | None
) -> tuple[list[str], dict[str, Posterior]]:
    """Refuse what cannot be checked, before any fit is paid for."""
    names = checked_methods(methods)
    if not names and not fits:
        raise InvalidParameter(f"methods is empty. Name at least one of {METHODS}, or give fits.")
    if not len(record.table):
        raise InvalidParameter("The history has no events to check. Record some first.")
    for name, fit in fits.items():
        if not isinstance(name, str) or name in (*names, REFERENCE, "exact"):
            raise InvalidParameter(f"fits has the name {name!r}. Use a string that is not taken.")
        if not isinstance(fit, pd.DataFrame):
            _check_same_skills(f"fits[{name!r}]", fit, record)
    if nuts is not None:
        _check_same_skills("nuts", nuts, record)
        if nuts.method != REFERENCE:
            raise InvalidParameter(f"nuts is a {nuts.method} fit. Make it with history.sample().")
        if other := _other_fields(nuts, record):
            raise InvalidParameter(
                f"nuts is a fit of another model, with fields={other!r}. Make it with "
                "history.sample()."
            )
    return names, {name: fit for name, fit in fits.items() if isinstance(fit, Posterior)}


def _other_fields(fit: Posterior, record: Record) -> str:
    """Return a fit's model of fields if that makes it another model than the record's, or ""."""
    fields = inside(fit).record.model.fields
    return fields if fields != record.model.fields and record.table.is_field.any() else ""


def _check_same_skills(name: str, fit: Any, record: Record) -> None:
    if not isinstance(fit, Posterior):
        raise InvalidParameter(f"{name} is {fit!r}, but must be a Posterior or a DataFrame.")
    ours, theirs = record.table, inside(fit).record.table
    arrays: tuple[str, ...] = ("time", "event_start", "team_start", "competitor", "result")
    arrays += ("rank", "importance", "noise")
    if ours.keys != theirs.keys or not all(
        np.array_equal(getattr(ours, array), getattr(theirs, array), equal_nan=True)
        for array in arrays
    ):
        raise InvalidParameter(
            f"{name} is a fit of other events than the history's. Fit this history, or "
            "history.with_model(...)."
        )
