"""Accuracy: each method's errors against NUTS, over the replicates that NUTS's gate passed."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ttt_pp.checks.verdicts import ASPECTS
from ttt_pp.checks.wording import name_of
from ttt_pp.engines.registry import REFERENCE
from ttt_pp.model.words import counted
from ttt_pp.studies.study import Study
from ttt_pp.studies.summaries.accuracy_figures import figures_of
from ttt_pp.studies.summaries.summary import (
    Column,
    PaperTable,
    Summary,
    Tables,
    few,
    labels,
    means_by,
    subjects,
)

_KEYS = ["history", "model", "method"]
_MEASURES = {
    "max_mean_error": Column("Worst mean error, sd", ".3f"),
    "sigma_ratio": Column("Sigma ratio", ".3f"),
    "difference_sigma_ratio": Column("Sigma ratio of differences", ".3f"),
    "coverage": Column("95% coverage", ".3f"),
    "evidence_error": Column("Evidence error, nats", "+z.2f"),
}
_RULE_OF_THUMB = 0.1
"""A method is said to fail a history if it disagrees in more than this share of replicates."""


def summarise(study: Study, tables: Tables) -> Summary:
    """Average over replicates, count verdicts, and say where each method fails."""
    errors, sampling = (_judged(tables[name]) for name in ("errors", "sampling"))
    if errors.empty:
        return Summary(["NUTS passed its gate in no task, so no method can be judged."], {}, {})
    means = means_by(errors, _KEYS, list(_MEASURES))
    if study.replicates == 1:
        means = errors[[*_KEYS, *_MEASURES, *(f"{name}_se" for name in _MEASURES)]].assign(count=1)
    noise = "Monte Carlo errors" if study.replicates == 1 else "standard errors over replicates"
    floor = errors["max_mean_error_se"].median()
    failures = errors[_KEYS].assign(**{a: errors[f"verdict_{a}"] == "disagree" for a in ASPECTS})
    failures["open"] = (errors[[f"verdict_{a}" for a in ASPECTS]] == "inconclusive").any(axis=1)
    shares = failures.groupby(_KEYS, sort=False).mean().reset_index()
    names = labels(means, *_KEYS)
    shown = {
        "accuracy": PaperTable(
            means,
            f"Each method against NUTS, with {noise}. Ratios and coverage are means over skills. "
            f"NUTS's own noise in a mean is about {floor:.3f} sd, so an exact method has a worst "
            "error of two or three times that.",
            names
            | ({"count": Column("Replicates", "d")} if study.replicates > 1 else {})
            | _MEASURES,
        ),
        "disagreement": PaperTable(
            shares,
            "The share of replicates in which some error is beyond 0.1 sd for means, 10% for "
            "sigmas or 0.2 nats for the evidence, by more than Monte Carlo error. In an open "
            "replicate, some error is too near its tolerance to tell.",
            names
            | {a: Column(aspect.label.capitalize(), ".0%") for a, aspect in ASPECTS.items()}
            | {"open": Column("Open", ".0%")},
        ),
        "worst_skills": _worst_skills(_judged(tables["skills"])),
    }
    decided = (
        f"NUTS passed its gate in {len(sampling):,} of {counted(len(study.tasks), 'task')}. In "
        f"{sampling['decided'].sum():,} its noise left no verdict open."
    )
    rules = [_rule(method, rows) for method, rows in shares.groupby("method", sort=False)]
    return Summary([decided, *rules], shown, figures_of(study, means))


def _judged(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame["status"] == "done"]


def _rule(method: str, shares: pd.DataFrame) -> str:
    clauses, sound = [], []
    for name, aspect in ASPECTS.items():
        failed = shares[name] > _RULE_OF_THUMB
        if not failed.any():
            sound.append(aspect.label)
            continue
        if failed.all():
            where = "everywhere"
        elif failed.mean() > 0.5:
            where = f"everywhere but on {few(list(subjects(shares)[~failed]))}"
        else:
            where = f"on {few(list(subjects(shares)[failed]))}"
        clauses.append(f"Its {aspect.label} {'fails' if name == 'evidence' else 'fail'} {where}.")
    if sound:
        clauses.append(f"It is nowhere shown to fail on: {', '.join(sound)}.")
    return f"{name_of(method, capital=True)}: {' '.join(clauses)}"


def _worst_skills(skills: pd.DataFrame) -> PaperTable:
    rows = skills[skills["method"] != REFERENCE].reset_index(drop=True)
    badness = np.maximum(rows["mean_error"].abs(), (rows["sigma_ratio"] - 1).abs()).fillna(0)
    worst = rows.loc[badness.groupby([rows[key] for key in _KEYS], sort=False).idxmax()]
    worst = worst.drop(columns=["status", "mu_se", "sigma_se"])
    columns = {
        "competitor": Column("Competitor"),
        "mu": Column("Mean", "z.2f"),
        "sigma": Column("Sigma", ".2f"),
        "mean_error": Column("Mean error, sd", "+z.2f"),
        "sigma_ratio": Column("Sigma ratio", ".2f"),
    }
    caption = "The skill that each method gets most wrong, over all replicates."
    return PaperTable(worst, caption, labels(worst, *_KEYS) | columns)
