"""Comparison: each model's scores as `compare` has them, after tuning what the model names."""

from __future__ import annotations

import ast
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ttt_pp.engines.registry import AUTO, ENGINES, FACTORIZED
from ttt_pp.history import History
from ttt_pp.model.advice import tied_or_scored_fields
from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import inside
from ttt_pp.model.ranges import POSITIVE, Range
from ttt_pp.model.record import Record
from ttt_pp.posterior import Posterior
from ttt_pp.selection.backtesting import split_time
from ttt_pp.selection.comparison import held_out_scores, sequential_scores
from ttt_pp.selection.integration import integrate, log_prior
from ttt_pp.selection.objectives import BIASED, EVIDENCE_METHODS, Scorer
from ttt_pp.selection.space import Space
from ttt_pp.selection.tuning import Tuning, tune
from ttt_pp.studies.fields import Fields, choose
from ttt_pp.studies.histories import Subject
from ttt_pp.studies.inputs import digest
from ttt_pp.studies.kinds.kind import AS_GOOD, Kind, Measured, level_of, parameter_frame
from ttt_pp.studies.study import Task

_SCORES = ("integrated", "loo", "forecast")
_LATER = ("scores", "level", "train_share")


def _options(fields: Fields) -> dict[str, Any]:
    given = fields.only("margin", *_LATER).values
    scores = {choose("score", name, _SCORES) for name in fields.list_of("scores", str, [*_SCORES])}
    return {
        "margin": POSITIVE.check("margin", given.get("margin", 3.0)),
        "scores": sorted(scores),
        "level": level_of(fields),
        "train_share": Range(0, 1, strict=True).check("train_share", given.get("train_share", 0.7)),
    }


def _priors(task: Task) -> dict[str, Any]:
    """Return the SciPy distribution that each of a model's texts names."""
    found = {}
    for parameter, text in task.candidate.priors.items():
        choose("tuned parameter", parameter, task.candidate.tune)
        try:
            call: Any = ast.parse(text.strip(), mode="eval").body
            family = getattr(stats, call.func.id)
            values = [float(ast.literal_eval(value)) for value in call.args]
            named = {word.arg: float(ast.literal_eval(word.value)) for word in call.keywords}
            if not isinstance(family, stats.rv_continuous):
                raise TypeError
            found[parameter] = family(*values, **named)
        except (SyntaxError, ValueError, TypeError, AttributeError):
            raise InvalidParameter(
                f"The prior of {parameter} is {text!r}, but must be a continuous distribution of "
                'scipy.stats, such as "halfnorm(scale=0.1)".'
            ) from None
    return found


def _check(task: Task, history: History) -> None:
    if task.candidate.priors and "integrated" not in task.options.get("scores", ()):
        raise InvalidParameter(
            'Its priors would not be used. Integrate over them, with format = 2 and "integrated" '
            "among the scores, or remove them."
        )
    log_prior(Space.of(inside(history).record, task.candidate.tune), _priors(task))


def _observed(record: Record) -> frozenset[str]:
    model, table = record.model, record.table
    phrases = {
        "chains fields with ties or scores, which then have no true probability": (
            model.fields == "chained" and tied_or_scored_fields(table).any()
        ),
        "has own draw margins, which inflate EP's evidence": model.margin_sigma is not None,
        "observes members' statistics": table.has_statistics,
    }
    return frozenset(phrase for phrase, holds in phrases.items() if holds)


def _measure(task: Task, subject: Subject) -> Measured:
    history, wanted = subject.history, task.options.get("scores", ())
    scores, values, terms = [], [], []
    doubts: list[str] = []
    held_out = {"forecast": _held_out(task, history)} if "forecast" in wanted else {}
    for method in task.methods:
        tuning, tuned, evidence, fit = _best(task, history, method)
        values.append(parameter_frame(tuned, tuning))
        values[-1].insert(0, "method", method)
        doubts += [*(tuning.warnings if tuning else ()), *[BIASED] * (method == FACTORIZED.name)]
        scores.append(row := {"method": method, "events": len(history), "log_evidence": evidence})
        if fit is None or task.format == 1:
            continue
        row |= {"engine": fit.method, "log_evidence_mcse": fit.log_evidence_error()}
        if "integrated" in wanted:
            cost, row["integrated_se"] = _cost_of_tuning(task, history, fit, method)
            row["integrated"] = evidence - cost
        pointwise = held_out | ({"loo": fit.pointwise_loo()} if "loo" in wanted else {})
        row |= {name: pd.Series(each).sum(min_count=1) for name, each in pointwise.items()}
        # Where there are more replicates, their spread gives the errors of differences.
        if task.replicate == 0:
            pointwise["sequential"] = sequential_scores(inside(fit).record)
            terms.append(
                pd.DataFrame({"method": method, "event": range(len(history)), **pointwise})
            )
    tables = {"evidence": pd.DataFrame(scores), "parameters": pd.concat(values)}
    tables |= {"terms": pd.concat(terms)} if terms else {}
    return Measured(tables, " ".join(dict.fromkeys(doubts)))


def _best(
    task: Task, history: History, method: Any
) -> tuple[Tuning | None, dict[str, float], float, Posterior | None]:
    """Return the tuning, the values that stand, and their evidence and fit."""
    fit: Posterior | None
    if not task.candidate.tune:
        fit = history.fit(method)
        return None, {}, fit.log_evidence(), fit
    tuning = tune(history, task.candidate.tune, method=method, level=task.options.get("level"))
    values, stored = tuning.values, task.values_stored_for(method)
    fit, evidence = None, tuning.score
    # A whole fit has more probes than a search, and shares them with untuned models.
    if task.format > 1 or ENGINES[tuning.method].probes:
        fit = tuning.history.fit(tuning.method)
        evidence = fit.log_evidence()
    if stored != values and stored.keys() == values.keys():
        theirs = history.with_model(**stored).fit(tuning.method)
        if theirs.log_evidence() >= evidence - AS_GOOD:
            return tuning, stored, theirs.log_evidence(), theirs
    return tuning, values, evidence, fit


def _cost_of_tuning(
    task: Task, history: History, fit: Posterior, method: str
) -> tuple[float, float]:
    """Return how far the integrated evidence is below that of a fit, and the Monte Carlo error."""
    if not task.candidate.tune:
        return 0.0, 0.0
    record, engine = inside(history).record, fit.method
    space = Space.of(record, task.candidate.tune)
    surface = Scorer(record, "evidence", engine).surface(space)  # type: ignore[arg-type]
    peak = surface.clip(Space.of(inside(fit).record, task.candidate.tune).start)
    rng = np.random.default_rng([task.seed, int(digest(method)[:8], 16)])
    integrated, error = integrate(surface, peak, log_prior(space, _priors(task)), rng)
    return surface(peak) - integrated, error


def _held_out(task: Task, history: History) -> Floats:
    """Return the later events' log scores under the earlier ones' parameters, and NaN for those."""
    record = inside(history).record
    if np.ptp(record.table.time) == 0:
        return np.full(len(history), np.nan)
    earlier = record.table.time < split_time(record, task.options["train_share"], None)
    return np.where(earlier, np.nan, held_out_scores(history, task.candidate.tune, earlier))


KIND = Kind(
    methods=(*EVIDENCE_METHODS, AUTO),
    default_methods=("joint",),
    options=_options,
    later_options=_LATER,
    check=_check,
    measure=_measure,
    searched=frozenset(["lower", "upper", "forecast"]),
    observed=_observed,
    same_outcomes=True,
    tunes=True,
    integrates=True,
)
