"""Comparison: each model's scores beside the best one's, and how clearly that wins."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ttt_pp.model.words import counted
from ttt_pp.selection.scores import error_of_total
from ttt_pp.studies.figures.canvas import Drawing, pages
from ttt_pp.studies.figures.dots import Panel, draw_dots
from ttt_pp.studies.numbers import in_prose
from ttt_pp.studies.study import Study
from ttt_pp.studies.summaries.parameters import parameters_table
from ttt_pp.studies.summaries.summary import (
    Column,
    PaperTable,
    Summary,
    Tables,
    few,
    means_by,
    unlike_models,
    without_repeats,
)

_CONTEST = ["history", "method", "replicate"]
_KEYS = ["history", "model", "method"]
_PAIR = ["history", "model", "other", "method"]
# Each score's name, its column of gaps to the yardstick, and the terms that give a gap's error.
_SCORES = {
    "integrated": ("Integrated evidence", "integrated_behind", "sequential"),
    "log_evidence": ("Log evidence", "behind", "sequential"),
    "loo": ("Leave-one-out", "loo_behind", "loo"),
    "forecast": ("Forecast", "forecast_behind", "forecast"),
}
_MEANINGS = {
    "integrated": "The integrated evidence averages over the priors of what a model tunes.",
    "log_evidence": "The log evidence is maximised over what is tuned, which favours flexibility.",
    "forecast": "The forecast is of the later events, under parameters from the earlier ones.",
}
_ERRORS = "Standard errors are over replicates or, for a single history, over its events."
_MOST_FINDINGS, _PANELS = 60, 9
_USUALLY = 0.8


def summarise(study: Study, tables: Tables) -> Summary:
    """Compare the models within each replicate in which all of them were fitted."""
    rows, margin = without_repeats(study, tables["evidence"]), study.options["margin"]
    wanted = rows["history"].map({case.name: len(case.models) for case in study.cases})
    rows = rows[rows.groupby(_CONTEST)["model"].transform("size") == wanted]
    if rows.empty:
        return Summary(["No history was fitted by all of its models, so none is compared."], {}, {})
    scores = [name for name in _SCORES if name in rows and rows[name].notna().any()]
    truths = {case.name: case.truth for case in study.cases}
    rows = _judged(rows, scores, rows["history"].map(truths), margin)
    errors = _errors_over_events(tables, rows, scores)
    means, behind = _means(rows, scores, errors), _SCORES[scores[0]][1]
    groups = [own for _, own in means.groupby(["history", "method"], sort=False)]
    shown = {
        "evidence": _evidence(means, scores, margin),
        **parameters_table(study, tables, _KEYS, "The tuned parameters."),
        **_differences(rows, scores, errors),
        "best": _best(groups, behind),
    }
    findings = [_finding(own, scores[0], truths) for own in groups[:_MOST_FINDINGS]]
    findings += unlike_models(study, "those evidences")
    return Summary(findings, shown, _figures(means, scores[0], truths, margin))


def _judged(rows: pd.DataFrame, scores: list[str], truth: pd.Series, margin: float) -> pd.DataFrame:
    """Add how far each model is behind the true one, or else the best by the first score."""
    contests = [rows[key] for key in _CONTEST]
    first = rows[scores[0]].fillna(-np.inf).groupby(contests)
    leader = rows["model"][first.transform("idxmax")].to_numpy()
    rows = rows.assign(yardstick=truth.where(truth != "", leader))
    is_yardstick = rows["model"] == rows["yardstick"]
    for name in scores:
        theirs = rows[name].where(is_yardstick).groupby(contests).transform("max")
        rows[_SCORES[name][1]] = theirs - rows[name]
    best = rows[scores[0]] == first.transform("max")
    return rows.assign(best=best, beaten=rows[_SCORES[scores[0]][1]] > margin)


def _errors_over_events(tables: Tables, rows: pd.DataFrame, scores: list[str]) -> pd.DataFrame:
    """Return the errors of each two models' differences, on histories with a single replicate.

    That of integrated evidences includes the two integrals' own.
    """
    last = rows.groupby("history")["replicate"].max()
    terms = tables.get("terms", pd.DataFrame(columns=_KEYS))
    found, integrals = [], rows.set_index(_KEYS).to_dict().get("integrated_se", {})
    singles = terms[terms["history"].isin(last.index[last == 0])]
    for (history, method), own in singles.groupby(["history", "method"], sort=False):
        columns = [_SCORES[name][2] for name in scores]
        models = {name: one[columns].to_numpy(float) for name, one in own.groupby("model")}
        for model, other in itertools.permutations(models, 2):
            gaps = (models[model] - models[other]).T
            errors = [error_of_total(gap[~np.isnan(gap)]) for gap in gaps]
            if scores[0] == "integrated":
                noise = [integrals.get((history, name, method), 0.0) for name in (model, other)]
                errors[0] = math.hypot(errors[0], *noise)
            found.append((history, model, other, method, *errors))
    return pd.DataFrame(found, columns=[*_PAIR, *scores]).set_index(_PAIR).astype(float)


def _filled(errors: pd.Series, known: pd.Series, pairs: pd.DataFrame) -> pd.Series:
    """Fill in the errors over events, where replicates give none."""
    found = known.to_dict()
    over_events = [found.get(pair, np.nan) for pair in pairs.itertuples(index=False, name=None)]
    return errors.fillna(pd.Series(over_events, errors.index, float))


def _means(rows: pd.DataFrame, scores: list[str], errors: pd.DataFrame) -> pd.DataFrame:
    keys = ["history", "method", "model"]
    means = means_by(rows, keys, [*scores, *(_SCORES[n][1] for n in scores), "best", "beaten"])
    first = rows.groupby(keys, sort=False).first().reset_index()
    pairs = first.assign(other=first["yardstick"])[_PAIR]
    for name in scores:
        column = f"{_SCORES[name][1]}_se"
        means[column] = _filled(means[column], errors[name], pairs)
    # The error of a single history's own score is the Monte Carlo one.
    for name, noise in (("integrated", "integrated_se"), ("log_evidence", "log_evidence_mcse")):
        if noise in first:
            own = np.hypot(first["log_evidence_mcse"], first[noise] * (name == "integrated"))
            means[f"{name}_se"] = means[f"{name}_se"].fillna(own)
    return means.drop(columns=["best_se", "beaten_se"])


def _evidence(means: pd.DataFrame, scores: list[str], margin: float) -> PaperTable:
    totals = {name: Column(_SCORES[name][0], ",.1f") for name in scores}
    gaps = {_SCORES[name][1]: Column(f"{_SCORES[name][0]}: behind", "z,.1f") for name in scores}
    shares = {"best": Column("Best", ".0%"), "beaten": Column("Ruled out", ".0%")}
    caption = [
        "Scores in nats, and how far each is behind that of the true model or, where none is "
        "named, the best.",
        *(_MEANINGS[name] for name in scores if name in _MEANINGS),
        _ERRORS,
    ]
    columns = {"model": Column("Model"), scores[0]: totals[scores[0]]} | gaps
    if means["count"].max() > 1:
        # For one history, a share of replicates would only be 0% or 100%.
        means = means.assign(**{name: means[name].where(means["count"] > 1) for name in shares})
        columns |= shares
        caption.append(f"A model is ruled out when the first gap exceeds {margin:g}.")
    unshown = totals | {"count": Column("Replicates", ",d")}
    return PaperTable.of(means, _KEYS, " ".join(caption), columns, unshown)


def _differences(
    rows: pd.DataFrame, scores: list[str], errors: pd.DataFrame
) -> dict[str, PaperTable]:
    """Return each model's lead over each that is listed before it."""
    ours = rows[[*_CONTEST, "model", *scores]].assign(place=rows.groupby(_CONTEST).cumcount())
    pairs = ours.merge(ours.rename(columns={"model": "other"}), on=_CONTEST, suffixes=("", "_2"))
    pairs = pairs[pairs["place"] > pairs["place_2"]]
    if pairs.empty:
        return {}
    means = means_by(pairs.assign(**{n: pairs[n] - pairs[f"{n}_2"] for n in scores}), _PAIR, scores)
    for name in scores:
        means[f"{name}_se"] = _filled(means[f"{name}_se"], errors[name], means[_PAIR])
    columns = {"model": Column("Model"), "other": Column("Against")}
    columns |= {name: Column(_SCORES[name][0], "+z,.1f") for name in scores}
    caption = f"Each model's lead over each earlier one, in nats. {_ERRORS}"
    return {"differences": PaperTable.of(means, _PAIR, caption, columns)}


def _ranked(means: pd.DataFrame, behind: str) -> pd.DataFrame:
    return means.sort_values(["best", behind], ascending=[False, True], kind="stable")


def _best(groups: list[pd.DataFrame], behind: str) -> PaperTable:
    rows = []
    for own in groups:
        first, *others = _ranked(own, behind).to_dict("records")
        row = {key: first[key] for key in ("history", "method", "model")}
        row["runner_up"] = others[0]["model"] if others else None
        rows.append(row | {"share": first["best"] if first["count"] > 1 else np.nan})
    columns = {"model": Column("Best"), "share": Column("Of replicates", ".0%")}
    columns["runner_up"] = Column("Runner-up")
    return PaperTable.of(pd.DataFrame(rows), ["history", "method"], "The best models.", columns)


def _finding(means: pd.DataFrame, score: str, truths: dict[str, str]) -> str:
    name, behind, _ = _SCORES[score]
    best, *others = ranked = _ranked(means, behind).to_dict("records")
    subject, truth = (
        f"{best['history']} ({best['method']}): {best['model']}",
        truths[best["history"]],
    )

    def told(row: dict[Any, Any], column: str) -> str:
        return in_prose(row[column], row[f"{column}_se"], "z,.1f")

    if not others:
        return f"{subject} has the {name.lower()} {told(best, score)}."
    if best["count"] > 1:
        out = ", ".join(means["model"][means["beaten"] >= _USUALLY]) or "none"
        return (
            f"{subject} has the best {name.lower()} in {best['best']:.0%} of "
            f"{counted(best['count'], 'replicate')}. Ruled out in at least {_USUALLY:.0%}: {out}."
        )
    rest = [row for row in ranked if row["model"] != (truth or best["model"])]
    gaps = few([f"{row['model']} by {told(row, behind)}" for row in rest])
    close = [row["model"] for row in rest if abs(row[behind]) < 2 * row[f"{behind}_se"]]
    return (
        f"{subject} has the best {name.lower()}. Behind {'the true model' if truth else 'it'}, in "
        f"nats: {gaps}." + f" Within two standard errors: {few(close)}." * bool(close)
    )


def _figures(
    means: pd.DataFrame, score: str, truths: dict[str, str], margin: float
) -> dict[str, Drawing]:
    name, behind, _ = _SCORES[score]
    panels: Sequence[Panel] = [
        Panel(
            title=history,
            label=f"Nats behind the {'true' if truths[history] else 'best'} model",
            points=own.assign(row=own["model"]),
            value=behind,
            limit=margin,
        )
        for history, own in means.groupby("history", sort=False)
    ]
    caption = (
        f"How far each model's {name.lower()} is behind. Each panel has its own linear scale, bars "
        f"are two standard errors, and the dashed line is at {margin:g}."
    )
    return pages("evidence", panels, _PANELS, draw_dots, caption)
