"""Each method's estimates beside a reference's, as tidy frames."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ttt_pp.checks.estimates import Estimate, Moments
from ttt_pp.engines.registry import REFERENCE
from ttt_pp.model.arrays import Floats

COVERAGE = 0.95
"""The mass of the intervals whose coverage is measured."""


def matchups(estimates: Mapping[str, Estimate]) -> list[tuple[str, str]]:
    """Return each ``(method, reference)``: all against NUTS, then all against an exact answer."""
    return [
        (method, reference)
        for reference in (REFERENCE, "exact")
        for method in estimates
        if reference in estimates and method not in (reference, "exact")
    ]


def moments_frame(
    estimates: Mapping[str, Estimate],
    part: str,
    labels: pd.DataFrame,
    draws: Floats,
    drawn: Any = slice(None),
) -> pd.DataFrame:
    """Compare one ``part`` ("skills" or "differences"), given NUTS's ``draws`` of some of it."""
    frames = []
    for method, reference in matchups(estimates):
        ours, truth = getattr(estimates[method], part), getattr(estimates[reference], part)
        share, error = np.full((2, len(labels)), np.nan)
        if reference == REFERENCE:
            share[drawn], error[drawn] = _coverage(Moments(*(each[drawn] for each in ours)), draws)
        frame = labels.assign(method=method, reference=reference, **_errors(ours, truth))
        frame = frame.assign(coverage=share, coverage_se=error)
        if estimates[method].is_partial:
            frame.loc[frame["sigma"].isna(), ["coverage", "coverage_se"]] = np.nan
            frame = frame.dropna(subset="mu")
        frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def _errors(ours: Moments, truth: Moments) -> dict[str, Floats]:
    """Return the errors in units of the reference's sigma, whose own noise is carried along."""
    error, ratio = (ours.mu - truth.mu) / truth.sigma, ours.sigma / truth.sigma
    spread = np.sqrt(ours.mu_se**2 + truth.mu_se**2 + (error * truth.sigma_se) ** 2)
    return {
        "mu": ours.mu,
        "sigma": ours.sigma,
        "reference_mu": truth.mu,
        "reference_sigma": truth.sigma,
        "mean_error": error,
        "mean_error_se": spread / truth.sigma,
        "sigma_ratio": ratio,
        "sigma_ratio_se": np.hypot(ours.sigma_se, ratio * truth.sigma_se) / truth.sigma,
    }


def _coverage(ours: Moments, draws: Floats) -> tuple[Floats, Floats]:
    """Return the share of draws inside each Gaussian interval, and its error by batch means."""
    half_width = ndtri((1 + COVERAGE) / 2) * ours.sigma
    inside = (draws >= ours.mu - half_width) & (draws <= ours.mu + half_width)
    batches = np.array_split(inside, math.isqrt(inside.shape[1]), axis=1)
    shares = np.concatenate([batch.mean(axis=1) for batch in batches])
    return inside.mean((0, 1)), shares.std(axis=0, ddof=1) / math.sqrt(len(shares))


def evidence_frame(estimates: Mapping[str, Estimate]) -> pd.DataFrame:
    """Compare the log evidences, in nats."""
    rows = []
    for method, reference in matchups(estimates):
        ours, truth = estimates[method], estimates[reference]
        rows.append(
            {
                "method": method,
                "reference": reference,
                "log_evidence": ours.log_evidence,
                "reference_log_evidence": truth.log_evidence,
                "error": ours.log_evidence - truth.log_evidence,
                "error_se": math.hypot(ours.log_evidence_se, truth.log_evidence_se),
            }
        )
    return pd.DataFrame(rows)
