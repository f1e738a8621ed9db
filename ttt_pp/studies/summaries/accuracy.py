"""Accuracy: each method's errors against NUTS, over the replicates that NUTS's gate passed."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ttt_pp.checks.cases import KINDS, net_rms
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
_NET = {
    "net_mean_error": Column("Rms mean error, sd", ".3f"),
    "net_sigma_error": Column("Rms sigma error", ".1%"),
}
_MORE = {
    "min_sigma_ratio": Column("Least sigma ratio", ".2f"),
    "difference_max_mean_error": Column("Worst error of a difference, sd", ".3f"),
    "log_evidence": Column("Log evidence", ",.1f"),
}
_RULE_OF_THUMB = 0.1
"""A method is said to fail a history if it disagrees in more than this share of replicates."""


def summarise(study: Study, tables: Tables) -> Summary:
    """Average over replicates, count verdicts, and say where each method fails."""
    errors, sampling, skills = (_judged(tables[name]) for name in ("errors", "sampling", "skills"))
    runs = {"sampling": _sampling(tables["sampling"])}
    if errors.empty:
        return Summary(["NUTS passed its gate in no task, so no method can be judged."], runs, {})
    # Noise moves a root mean square no more than it can move the mean of the same terms.
    errors = errors.merge(_net_errors(skills, [*_KEYS, "replicate"])).assign(
        net_mean_error_se=errors["rms_mean_error_se"].to_numpy(),
        net_sigma_error_se=errors["sigma_ratio_se"].to_numpy(),
    )
    measures = [*_NET, *_MEASURES, *_MORE]
    means = means_by(errors, _KEYS, measures)
    if study.replicates == 1:
        means = errors[[*_KEYS, *measures, *(f"{name}_se" for name in measures)]].assign(count=1)
    noise = "Monte Carlo errors" if study.replicates == 1 else "standard errors over replicates"
    floor = errors["max_mean_error_se"].median()
    failures = errors[_KEYS].assign(**{a: errors[f"verdict_{a}"] == "disagree" for a in ASPECTS})
    failures["open"] = (errors[[f"verdict_{a}" for a in ASPECTS]] == "inconclusive").any(axis=1)
    shares = failures.groupby(_KEYS, sort=False).mean().reset_index()
    method, count = {"method": Column("Method")}, {"count": Column("Replicates", "d")}
    shown = {
        "accuracy": PaperTable.of(
            means,
            _KEYS,
            f"Each method against NUTS, with {noise}. Ratios and coverage are means over skills. "
            f"NUTS's own noise in a mean is about {floor:.3f} sd, so an exact method has a worst "
            "error of two to five times that. The rms is net of that noise.",
            method | (count if study.replicates > 1 else {}) | _NET | _MEASURES,
            count | _MORE,
        ),
        "disagreement": PaperTable.of(
            shares,
            _KEYS,
            "The share of replicates in which some error is beyond 0.1 sd for means, 10% for "
            "sigmas or 0.2 nats for the evidence, by more than Monte Carlo error. In an open "
            "replicate, some error is too near its tolerance to tell.",
            method
            | {a: Column(aspect.label.capitalize(), ".0%") for a, aspect in ASPECTS.items()}
            | {"open": Column("Open", ".0%")},
        ),
        "worst_skills": _worst_skills(skills),
        **_by_kind(skills),
        **runs,
    }
    decided = (
        f"NUTS passed its gate in {len(sampling):,} of {counted(len(study.tasks), 'task')}. In "
        f"{sampling['decided'].sum():,} its noise left no verdict open."
    )
    rules = [_rule(method, rows) for method, rows in shares.groupby("method", sort=False)]
    numbers = {f"tolerance/{name}": aspect.tolerance for name, aspect in ASPECTS.items()}
    numbers |= {"passed": len(sampling), "decided": int(sampling["decided"].sum())}
    return Summary([decided, *rules], shown, figures_of(study, means, skills), numbers)


def _net_errors(skills: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return each group's root mean square errors, less what NUTS's noise adds."""
    rows = [
        (
            *key,
            len(own),
            net_rms(own["mean_error"], own["mean_error_se"]),
            net_rms(own["sigma_ratio"] - 1, own["sigma_ratio_se"]),
        )
        for key, own in skills[skills["method"] != REFERENCE].groupby(keys, sort=False)
    ]
    return pd.DataFrame(rows, columns=[*keys, "skills", *_NET])


def _by_kind(skills: pd.DataFrame) -> dict[str, PaperTable]:
    if "kind" not in skills:
        return {}
    keys = [*_KEYS, "kind"]
    frame = _net_errors(skills, keys)
    order = np.lexsort(
        [frame["kind"].map(list(KINDS).index), frame.groupby(_KEYS, sort=False).ngroup()]
    )
    caption = (
        "Errors by kind of skill over all replicates, net of NUTS's noise. A skill is of the first "
        f"kind that fits: {', '.join(KINDS.values())}."
    )
    columns = {"kind": Column("Kind"), "skills": Column("Skills", ",d")} | _NET
    return {"kinds": PaperTable.of(frame.iloc[order], keys, caption, columns)}


def _sampling(runs: pd.DataFrame) -> PaperTable:
    worst = {
        "skills": ("max", Column("Skills", ",d")),
        "draws": ("max", Column("Draws in a chain", ",d")),
        "r_hat": ("max", Column("R-hat", ".3f")),
        "ess_bulk": ("min", Column("Bulk ESS", ",.0f")),
        "ess_tail": ("min", Column("Tail ESS", ",.0f")),
        "divergences": ("max", Column("Divergences", ",d")),
    }
    frame = runs.groupby(_KEYS[:2], sort=False).agg({name: how for name, (how, _) in worst.items()})
    columns = {"history": Column("History")} | {name: one for name, (_, one) in worst.items()}
    caption = "NUTS's diagnostics, at their worst over the replicates."
    return PaperTable.of(frame.reset_index(), _KEYS[:2], caption, columns)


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
    return PaperTable.of(worst, _KEYS, caption, columns)
