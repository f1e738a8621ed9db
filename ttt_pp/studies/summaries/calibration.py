"""Calibration: whether the truths' ranks are uniform, and how often intervals hold the truth."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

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
from ttt_pp.report.style import TOLERATED
from ttt_pp.studies.figures.canvas import Canvas, pages
from ttt_pp.studies.study import Study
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
_ROWS_ON_A_PAGE, _MARKS = 8, 4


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
    shown = {
        "calibration": PaperTable.of(
            verdicts,
            _KEYS,
            "Whether the ranks stay within their simultaneous band. A right method fails a row "
            f"with probability {study.options['risk']:g} at most. In an approximated event the "
            "likelihood is not the simulator's rule.",
            {"method": Column("Method")}
            | {"count": Column("Replicates", "d"), "approximated": Column("Approximated", ".0%")}
            | {quantity: Column(quantity.capitalize()) for quantity in QUANTITIES},
        ),
        "coverage": PaperTable.of(
            coverage,
            keys,
            "How often central intervals hold the truth, with standard errors over replicates.",
            {name: Column(f"{mass:.0%} interval", ".3f") for name, mass in COVERAGES.items()},
        ),
    }
    findings = [_finding(name, rows) for name, rows in verdicts.groupby("method", sort=False)]
    groups = list(ranks.groupby(subjects(ranks), sort=False))
    caption = (
        "The share of true values at or below each rank, less the share that a right method has, "
        "in percentage points. A right method stays within the shaded band."
    )
    figures = pages("ranks", groups, _ROWS_ON_A_PAGE, partial(_ecdfs, risk=risk), caption)
    return Summary(findings, shown, figures, {"draws": DRAWS})


def _finding(method: str, verdicts: pd.DataFrame) -> str:
    failed = (verdicts[list(QUANTITIES)] == "fail").any(axis=1)
    names = subjects(verdicts)
    parts = [
        f"{word} on {few(list(names[chosen]))}."
        for word, chosen in (("passes", ~failed), ("fails", failed))
        if chosen.any()
    ]
    return f"{name_of(method, capital=True)} {' It '.join(parts)}"


def _ecdfs(canvas: Canvas, groups: Sequence[tuple[str, pd.DataFrame]], *, risk: float) -> None:
    count = len(QUANTITIES)
    canvas.fit([count], 0, own=0, shared=4)
    labels = [""] * count * (len(groups) - 1) + [f"Rank of the true {q}, in %" for q in QUANTITIES]
    axes = canvas.panels([""] * len(labels), labels, 4 + 5 / len(groups))
    canvas.name_rows(axes, [name for name, _ in groups])
    uniform = 100 * np.arange(1, DRAWS + 1) / (DRAWS + 1)
    for place, (_, rows) in enumerate(groups):
        row, reached = axes[place * count : (place + 1) * count], [0.0]
        for ax, quantity in zip(row, QUANTITIES, strict=True):
            methods = rows[rows["quantity"] == quantity].groupby("method", sort=False)["rank"]
            for number, (method, own) in enumerate(methods):
                if not number:
                    band = 100 * np.array(simultaneous_band(len(own), risk)) / len(own) - uniform
                    ax.fill_between(uniform, *band, color=TOLERATED, linewidth=0)
                    reached += [band.min(), band.max()]
                excess = 100 * rank_counts(own.to_numpy(int)) / len(own) - uniform
                # Each method is marked at ranks of its own, where curves that coincide both show.
                step = DRAWS // _MARKS
                marks = slice(int((number + 0.5) * step / len(methods)), None, step)
                ax.plot(uniform, excess, markevery=marks, markersize=3, **canvas.series(method))
                reached += [excess.min(), excess.max()]
        for ax in row:
            canvas.span_y(ax, reached, 4)
            ax.set(xlim=(0, 100), xticks=[0, 50, 100])
            ax.tick_params(labelleft=ax is row[0])
    canvas.figure.supylabel("Excess, in percentage points", fontsize="medium")
