"""Calibration: whether the truths' ranks are uniform, and how often intervals hold the truth."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ttt_pp.checks.calibration import (
    COVERAGES,
    DRAWS,
    QUANTITIES,
    is_uniform,
    rank_counts,
    simultaneous_band,
)
from ttt_pp.checks.wording import name_of
from ttt_pp.report.pages import Picture, new_figure
from ttt_pp.report.style import TOLERATED, look_of, plain, prepared
from ttt_pp.studies.study import Study
from ttt_pp.studies.summaries.summary import (
    MOST_PANELS,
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


def summarise(study: Study, tables: Tables) -> Summary:
    """Test every method on every history. Inconclusive tasks count: leaving them out would bias."""
    # The quantities share the risk, so that it is that of failing a right method on a history.
    ranks, risk = tables["ranks"], study.options["risk"] / len(QUANTITIES)
    keys = [*_KEYS, "quantity"]
    coverage = means_by(ranks, keys, list(COVERAGES))
    uniform = [
        is_uniform(r.to_numpy(int), risk) for _, r in ranks.groupby(keys, sort=False)["rank"]
    ]
    coverage["verdict"] = np.where(uniform, "pass", "fail")
    verdicts = coverage.groupby(_KEYS, sort=False)["count"].max().to_frame()
    verdicts = verdicts.join(coverage.pivot(index=_KEYS, columns="quantity", values="verdict"))
    verdicts = verdicts.reindex(columns=["count", *QUANTITIES]).reset_index()
    events = tables["events"].groupby("history")[["approximated", "events"]].sum()
    verdicts["approximated"] = verdicts["history"].map(events["approximated"] / events["events"])
    names = labels(verdicts, *_KEYS)
    shown = {
        "calibration": PaperTable(
            verdicts,
            "Whether the ranks stay within their simultaneous band. A right method fails a row "
            f"with probability {study.options['risk']:g} at most. In an approximated event the "
            "likelihood is not the simulator's rule.",
            names
            | {"count": Column("Replicates", "d"), "approximated": Column("Approximated", ".0%")}
            | {quantity: Column(quantity.capitalize()) for quantity in QUANTITIES},
        ),
        "coverage": PaperTable(
            coverage,
            "How often central intervals hold the truth, with standard errors over replicates.",
            names
            | {"quantity": Column("Quantity")}
            | {name: Column(f"{mass:.0%} interval", ".3f") for name, mass in COVERAGES.items()},
        ),
    }
    findings = [_finding(name, rows) for name, rows in verdicts.groupby("method", sort=False)]
    return Summary(findings, shown, {"ranks": _ecdfs(ranks, risk)})


def _finding(method: str, verdicts: pd.DataFrame) -> str:
    failed = (verdicts[list(QUANTITIES)] == "fail").any(axis=1)
    names = subjects(verdicts)
    parts = [
        f"{word} on {few(list(names[chosen]))}."
        for word, chosen in (("passes", ~failed), ("fails", failed))
        if chosen.any()
    ]
    return f"{name_of(method, capital=True)} {' It '.join(parts)}"


def _ecdfs(ranks: pd.DataFrame, risk: float) -> Picture:
    groups = list(ranks.groupby(subjects(ranks), sort=False))[:MOST_PANELS]
    figure = new_figure(height=0.9 + 1.6 * len(groups))
    axes = figure.subplots(len(groups), len(QUANTITIES), sharex=True, squeeze=False)
    uniform, handles = np.arange(1, DRAWS + 1) / (DRAWS + 1), {}
    for row, (name, rows) in zip(axes, groups, strict=True):
        row[0].set_title(plain(name), loc="left", fontsize="medium")
        for ax, quantity in zip(row, QUANTITIES, strict=True):
            prepared(ax)
            methods = rows[rows["quantity"] == quantity].groupby("method", sort=False)["rank"]
            for place, (method, own) in enumerate(methods):
                if not place:
                    band = np.array(simultaneous_band(len(own), risk)) / len(own) - uniform
                    ax.fill_between(uniform, *band, color=TOLERATED, linewidth=0)
                excess = rank_counts(own.to_numpy(int)) / len(own) - uniform
                (handles[name_of(method, capital=True)],) = ax.plot(
                    uniform, excess, color=look_of(method, place)[0], linewidth=1.2
                )
    for ax, quantity in zip(axes[-1], QUANTITIES, strict=True):
        ax.set(xlabel=f"Rank of the true {quantity}", xlim=(0, 1))
    figure.supylabel("ECDF − uniform", fontsize="medium")
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=5, frameon=False)
    return Picture(figure, "The ECDF of the truth's rank, less the uniform one, over its band.")
