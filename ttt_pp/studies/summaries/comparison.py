"""Comparison: each model's evidence beside the best, and how clearly the true model wins."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ttt_pp.model.words import counted
from ttt_pp.report.pages import Picture, new_figure
from ttt_pp.report.style import GREY, PALE, PALETTE, plain, prepared
from ttt_pp.studies.study import Study
from ttt_pp.studies.summaries.summary import Column, PaperTable, Summary, Tables, labels, means_by

_CONTEST = ["history", "method", "replicate"]
_MOST_ROWS = 60


def summarise(study: Study, tables: Tables) -> Summary:
    """Compare the models within each replicate in which all of them were fitted."""
    rows, margin = tables["evidence"], study.options["margin"]
    wanted = rows["history"].map({case.name: len(case.models) for case in study.cases})
    rows = rows[rows.groupby(_CONTEST)["model"].transform("size") == wanted]
    if rows.empty:
        return Summary(["No history was fitted by all of its models, so none is compared."], {}, {})
    truth = rows["history"].map({case.name: case.truth for case in study.cases})
    contests = [rows[key] for key in _CONTEST]
    evidence, is_true = rows["log_evidence"], rows["model"] == truth
    best = evidence.groupby(contests).transform("max")
    # Without a named truth, the best model of each replicate is the yardstick.
    yardstick = evidence.where(is_true).groupby(contests).transform("max").fillna(best)
    rows = rows.assign(
        behind=yardstick - evidence, best=evidence == best, beaten=yardstick - evidence > margin
    )
    keys = ["history", "method", "model"]
    means = means_by(rows, keys, ["log_evidence", "behind", "best", "beaten"])
    means = means.drop(columns=["best_se", "beaten_se"])
    shown = {
        "evidence": PaperTable(
            means,
            "Each model's log evidence, maximised over what it tunes, which favours flexible "
            "models. It is behind the true model or, where none is named, the best. A model is "
            f"ruled out when that gap exceeds {margin:g} nat{'s' * (margin != 1)}.",
            labels(means, *keys)
            | {
                "log_evidence": Column("Log evidence", ",.1f"),
                "behind": Column("Behind, nats", "z.1f"),
                "best": Column("Best", ".0%"),
                "beaten": Column("Ruled out", ".0%"),
            },
        )
    }
    if "parameters" in tables:
        values = means_by(tables["parameters"], [*keys, "parameter"], ["value"])
        columns = labels(values, *keys, "parameter") | {"value": Column("Value", ".3g")}
        shown["parameters"] = PaperTable(values, "The tuned parameters.", columns)
    groups = means.groupby(["history", "method"], sort=False)
    findings = [_finding(history, method, own) for (history, method), own in groups][:_MOST_ROWS]
    return Summary(findings, shown, {"evidence": _gaps(means, margin)})


def _finding(history: str, method: str, means: pd.DataFrame) -> str:
    best = means.loc[means["best"].idxmax()]
    out = ", ".join(means["model"][means["beaten"] >= 0.8]) or "none"
    return (
        f"{history} ({method}): {best['model']} is best in {best['best']:.0%} of "
        f"{counted(best['count'], 'replicate')}. Ruled out in at least 80%: {out}."
    )


def _gaps(means: pd.DataFrame, margin: float) -> Picture:
    several = means["method"].nunique() > 1
    places, names = pd.factorize(
        means["history"] + (" (" + means["method"] + ")" if several else "")
    )
    means, names = means.assign(place=places)[places < _MOST_ROWS], names[:_MOST_ROWS]
    figure = new_figure(width=8, height=1.4 + 0.38 * len(names))
    ax = prepared(figure.subplots())
    models = means.groupby("model", sort=False)
    handles: list[Any] = []
    for number, (_, own) in enumerate(models):
        rows = own["place"] + 0.6 * ((number + 0.5) / len(models) - 0.5)
        style: Any = {"fmt": "o", "ms": 4, "lw": 1, "color": PALETTE[number % len(PALETTE)]}
        handles.append(ax.errorbar(own["behind"], rows, None, 2 * own["behind_se"], **style))
    ax.set_xscale("symlog", linthresh=margin)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.axvline(margin, color=GREY, linestyle="--", linewidth=0.8)
    ax.set_yticks(range(len(names)), [plain(name) for name in names])
    ax.set(ylim=(len(names) - 0.5, -0.5), xlabel="Log evidence behind the true or best model")
    ax.grid(axis="y", color=PALE, linewidth=0.5)
    legend = [plain(name) for name, _ in models]
    figure.legend(handles, legend, loc="outside upper center", ncols=5, frameon=False)
    caption = "Bars are two standard errors. A model beyond the dashed line is ruled out."
    return Picture(figure, caption)
