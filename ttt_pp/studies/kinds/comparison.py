"""Comparison: each model's evidence, after tuning the parameters that it names."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ttt_pp.engines.registry import AUTO, ENGINES, FACTORIZED
from ttt_pp.model.ranges import POSITIVE
from ttt_pp.selection.objectives import BIASED, EVIDENCE_METHODS
from ttt_pp.selection.tuning import tune
from ttt_pp.studies.fields import Fields
from ttt_pp.studies.histories import Subject
from ttt_pp.studies.kinds.kind import AS_GOOD, Kind, Measured
from ttt_pp.studies.study import Task


def _options(fields: Fields) -> dict[str, Any]:
    return {"margin": POSITIVE.check("margin", fields.only("margin").values.get("margin", 3.0))}


def _measure(task: Task, subject: Subject) -> Measured:
    history, scores, values = subject.history, [], []
    doubts: list[str] = []
    method: Any
    for method in task.methods:
        if task.candidate.tune:
            tuning = tune(history, task.candidate.tune, method=method, level=None)
            evidence, tuned = tuning.score, tuning.values
            if ENGINES[tuning.method].probes:
                # A whole fit has more probes than a search, and shares them with untuned models.
                evidence = tuning.history.fit(tuning.method).log_evidence()
            if (
                stored := task.values_stored_for(method)
            ) != tuned and stored.keys() == tuned.keys():
                theirs = history.with_model(**stored).fit(method).log_evidence()
                if theirs >= evidence - AS_GOOD:
                    evidence, tuned = theirs, stored
            values += [(method, name, value) for name, value in tuned.items()]
            doubts += tuning.warnings
        else:
            evidence = history.fit(method).log_evidence()
        doubts += [BIASED] * (method == FACTORIZED.name)
        scores.append((method, len(history), evidence))
    tables = {
        "evidence": pd.DataFrame(scores, columns=["method", "events", "log_evidence"]),
        "parameters": pd.DataFrame(values, columns=["method", "parameter", "value"]),
    }
    return Measured(tables, " ".join(dict.fromkeys(doubts)))


KIND = Kind(
    methods=(*EVIDENCE_METHODS, AUTO),
    default_methods=("joint",),
    options=_options,
    measure=_measure,
    tunes=True,
)
