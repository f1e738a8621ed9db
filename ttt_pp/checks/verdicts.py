"""From noisy errors to a verdict."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ttt_pp.checks.cases import case_of, net_rms
from ttt_pp.checks.comparison import matchups
from ttt_pp.checks.estimates import Estimate
from ttt_pp.model.arrays import Floats

Verdict = Literal["agree", "disagree", "inconclusive"]

RISK = 0.005
"""The most probability that one round of sampling gives a wrong "agree" or "disagree"."""

NOISE = "Monte Carlo error is too large to decide."
NOT_GIVEN = "A table of ratings does not give this."


class Aspect(NamedTuple):
    """One thing that a method can get right: ``frame[column]`` within a tolerance of ``ideal``."""

    label: str
    frame: str
    column: str
    ideal: float
    tolerance: float


_MEANS = Aspect("means", "skills", "mean_error", 0.0, 0.1)
_SIGMAS = Aspect("sigmas", "skills", "sigma_ratio", 1.0, 0.1)
ASPECTS = {
    "means": _MEANS,
    "sigmas": _SIGMAS,
    "difference_means": _MEANS._replace(label="means of differences", frame="differences"),
    "difference_sigmas": _SIGMAS._replace(label="sigmas of differences", frame="differences"),
    "evidence": Aspect("evidence", "evidence", "error", 0.0, 0.2),
}


def judge(
    errors: Floats, standard_errors: Floats, tolerance: float, shared_noise: float | None = None
) -> tuple[Verdict, int]:
    """Decide whether all true errors are within ``tolerance``, and count those shown not to be.

    One error beyond the tolerance is disagreement, and among many one will stray by chance, so
    that test has Bonferroni's correction. Agreement needs every error shown to be within it. It
    can be wrong only if the worst of them passes its own test, so it needs no correction.

    No practical run can show that of each of 100,000 errors. So given `Estimate.shared_noise`,
    agreement is that none is shown to be beyond, and their root mean square is shown to be within.
    Noise can shrink that only by its part along the true errors, whose variance the share bounds.
    """
    size = np.abs(errors)
    beyond = int((size + ndtri(RISK / (2 * len(size))) * standard_errors > tolerance).sum())
    if beyond:
        return "disagree", beyond
    if shared_noise is not None:
        size = np.sqrt(np.mean(errors**2))
        standard_errors = np.sqrt(shared_noise * np.mean(standard_errors**2))
    within = size - ndtri(RISK) * standard_errors <= tolerance
    return ("agree" if within.all() else "inconclusive"), 0


def verdict_frame(
    estimates: Mapping[str, Estimate], frames: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    """Return one row for each method, reference and aspect that has something to compare."""
    rows = []
    for method, reference in matchups(estimates):
        warning = estimates[reference].warning or estimates[method].warning
        shared = dict(zip(ASPECTS, estimates[reference].shared_noise, strict=False))
        for name, aspect in ASPECTS.items():
            whole = frames[aspect.frame]
            frame = whole[(whole["method"] == method) & (whole["reference"] == reference)]
            labels = {"method": method, "reference": reference, "aspect": name}
            if estimates[method].is_partial and frame[f"{aspect.column}_se"].isna().all():
                rows.append(labels | _not_given(aspect))
            elif len(frame):
                rows.append(labels | _judged(frame, aspect, warning, shared.get(name)))
    return pd.DataFrame(rows)


def _not_given(aspect: Aspect) -> dict[str, object]:
    found = {"verdict": "inconclusive", "worst": np.nan, "worst_se": np.nan}
    found |= dict.fromkeys(("rms", "within", "median", "p99"), np.nan) | {"worst_case": ""}
    return found | {"tolerance": aspect.tolerance, "compared": 0, "beyond": 0, "reason": NOT_GIVEN}


def _judged(
    frame: pd.DataFrame, aspect: Aspect, warning: str, shared: float | None
) -> dict[str, object]:
    errors = frame[aspect.column].to_numpy() - aspect.ideal
    standard_errors = frame[f"{aspect.column}_se"].to_numpy()
    verdict, beyond = judge(errors, standard_errors, aspect.tolerance, shared)
    if not warning and not np.isfinite(errors + standard_errors).all():
        warning = f"One of the two gives no finite estimate of the {aspect.label}."
    if warning:
        verdict, beyond = "inconclusive", 0
    worst = np.abs(errors).argmax()
    return {
        "verdict": verdict,
        "worst": errors[worst] + aspect.ideal,
        "worst_se": standard_errors[worst],
        "rms": net_rms(errors, standard_errors),
        "within": np.mean(np.abs(errors) <= aspect.tolerance),
        "median": np.median(np.abs(errors)),
        "p99": np.quantile(np.abs(errors), 0.99),
        "worst_case": case_of(frame.iloc[worst]),
        "tolerance": aspect.tolerance,
        "compared": len(errors),
        "beyond": beyond,
        "reason": warning or (NOISE if verdict == "inconclusive" else ""),
    }
