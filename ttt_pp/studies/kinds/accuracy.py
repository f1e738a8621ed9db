"""Accuracy: each fast method against NUTS."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ttt_pp.checks.cases import kinds_of
from ttt_pp.checks.crosscheck import cross_check
from ttt_pp.checks.fitting import METHODS
from ttt_pp.checks.result import CrossCheck
from ttt_pp.checks.verdicts import ASPECTS
from ttt_pp.engines.nuts.limits import check_noise, is_large
from ttt_pp.engines.registry import REFERENCE
from ttt_pp.history import History
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record
from ttt_pp.studies.fields import Fields, advising, choose
from ttt_pp.studies.histories import Subject
from ttt_pp.studies.kinds.kind import Kind, Measured
from ttt_pp.studies.study import Task

_ERRORS = ["mean_error", "mean_error_se", "sigma_ratio", "sigma_ratio_se"]
_DIAGNOSTICS = ("r_hat", "ess_bulk", "ess_tail", "divergences")


def _options(fields: Fields) -> dict[str, Any]:
    draws = fields.only("draws", "cores").values.get("draws", "gate")
    if isinstance(draws, str):
        draws = choose("rule for draws", draws, ("gate", "verdicts"))
    else:
        draws = fields.count("draws", 0, least=20)
    return {"draws": draws, "cores": fields.count("cores", 1)}


def check_samplable(history: History, check_size: Callable[[Record], object]) -> None:
    """Refuse a history that NUTS would refuse."""
    record = inside(history).record
    with advising("Simulate less, or take a slice of a file with since or until under read."):
        check_size(record)
    with advising("Give the model a positive beta, and the members positive weights."):
        check_noise(Problem(record))


def _measure(task: Task, subject: Subject) -> Measured:
    history, draws, cores = subject.history, task.options["draws"], task.options["cores"]
    rng = np.random.default_rng(task.seed)
    nuts = None
    if draws != "verdicts":
        nuts = history.sample(None if draws == "gate" else draws, random_seed=rng, cores=cores)
    check = cross_check(history, methods=task.methods, nuts=nuts, cores=cores, random_seed=rng)
    nuts = check.fits[REFERENCE]
    diagnostics = {name: nuts.diagnostics[name] for name in _DIAGNOSTICS}
    sampling = {
        "events": len(history),
        "skills": len(inside(nuts).solution.mean),
        "draws": nuts.convergence.iterations,
        **diagnostics,
        "decided": bool(check.conclusive),
    }
    tables = {
        "errors": pd.DataFrame([_errors(check, method) for method in task.methods]),
        "skills": pd.concat([_skills(check, method) for method in check.fits]),
        "sampling": pd.DataFrame([sampling]),
    }
    if task.format > 1:
        tables["skills"]["kind"] = np.tile(kinds_of(inside(history).record), len(check.fits))
    return Measured(tables, "" if check.gate_passed else str(nuts.diagnostics["warning"]))


def _skills(check: CrossCheck, method: str) -> pd.DataFrame:
    """Return a method's skills, and unless it is NUTS their errors."""
    labels = check.fits[method].to_frame()[["competitor", "time"]].astype(str)
    frame = labels.assign(method=method, **inside(check)[method].skills._asdict())
    if method != REFERENCE:
        frame[_ERRORS] = check.skills.loc[check.skills["method"] == method, _ERRORS].to_numpy()
    return frame


def _errors(check: CrossCheck, method: str) -> dict[str, Any]:
    """Return one row on a method. Each standard error is a bound."""
    row: dict[str, Any] = {"method": method}
    shared = inside(check)[REFERENCE].shared_noise
    for prefix, frame, shares in (
        ("", check.skills, shared[:2]),
        ("difference_", check.differences, shared[2:]),
    ):
        own = frame[frame["method"] == method]
        error, ratio = own["mean_error"], own["sigma_ratio"]
        means, sigmas, coverage = own["mean_error_se"], own["sigma_ratio_se"], own["coverage_se"]
        of_means, of_sigmas, of_coverage = (*shares, 1.0) if shares else (None,) * 3
        for name, value, noise in (
            ("rms_mean_error", np.sqrt((error**2).mean()), _noise_of_average(means, of_means)),
            ("max_mean_error", error.abs().max(), means.max()),
            ("sigma_ratio", ratio.mean(), _noise_of_average(sigmas, of_sigmas)),
            ("min_sigma_ratio", ratio.min(), sigmas.max()),
            ("coverage", own["coverage"].mean(), _noise_of_average(coverage, of_coverage)),
        ):
            row |= {prefix + name: value, f"{prefix}{name}_se": noise}
    evidence = check.evidence.set_index("method").loc[method]
    verdicts = check.verdicts[check.verdicts["method"] == method].set_index("aspect")["verdict"]
    return row | {
        "log_evidence": evidence["log_evidence"],
        "log_evidence_se": inside(check)[method].log_evidence_se,
        "evidence_error": evidence["error"],
        "evidence_error_se": evidence["error_se"],
        **{f"verdict_{aspect}": verdicts.get(aspect) for aspect in ASPECTS},
    }


def _noise_of_average(errors: pd.Series, share: float | None) -> float:
    """Return that of the noisiest term, unless a large run knows the share of noise in common."""
    return errors.max() if share is None else np.sqrt(share * (errors**2).mean())


KIND = Kind(
    methods=METHODS,
    default_methods=("factorized", "joint"),
    options=_options,
    check=lambda task, history: check_samplable(history, is_large),
    measure=_measure,
    incidental=frozenset(["draws", "decided", *_DIAGNOSTICS, *(f"verdict_{a}" for a in ASPECTS)]),
)
