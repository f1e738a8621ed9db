"""Calibration: where simulated truths fall in each method's posterior."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ttt_pp.checks.calibration import COVERAGES, METHODS, rank_truth
from ttt_pp.engines.nuts.limits import check_size
from ttt_pp.engines.registry import REFERENCE
from ttt_pp.history import History
from ttt_pp.model.internal import inside
from ttt_pp.model.ranges import Range
from ttt_pp.studies.fields import Fields
from ttt_pp.studies.histories import Subject
from ttt_pp.studies.inputs import digest
from ttt_pp.studies.kinds.accuracy import check_samplable
from ttt_pp.studies.kinds.kind import Kind, Measured
from ttt_pp.studies.study import Task


def _options(fields: Fields) -> dict[str, Any]:
    risk = fields.only("risk").values.get("risk", 0.01)
    return {"risk": Range(1e-6, 1).check("risk", risk)}


def _check(task: Task, history: History) -> None:
    if REFERENCE in task.methods:
        check_samplable(history, check_size)


def _measure(task: Task, subject: Subject) -> Measured:
    assert subject.truth is not None
    frames, doubts = [], []
    for method in task.methods:
        rng = np.random.default_rng([task.seed, int(digest(method)[:8], 16)])
        ranks, doubt = rank_truth(subject.history, subject.truth, method, task.replicate, rng)
        frames.append(ranks.assign(method=method))
        doubts.append(doubt)
    # The likelihood is the simulator's rule except for ties and scores in chained fields,
    # and where one result counts more or less than once. To ignore a result is exact.
    record = inside(subject.history).record
    table, start = record.table, record.table.layout.gaps.start
    loose = table.scored | np.logical_or.reduceat(table.layout.gaps.tied, start[:-1])
    loose = (loose & table.is_field & ~record.is_exact_field) | (table.importance != 1)
    approximated = int((loose & (table.importance > 0)).sum())
    events = pd.DataFrame({"events": [len(loose)], "approximated": [approximated]})
    return Measured({"ranks": pd.concat(frames), "events": events}, " ".join(filter(None, doubts)))


KIND = Kind(
    methods=METHODS,
    default_methods=("nuts", "factorized", "joint"),
    options=_options,
    check=_check,
    measure=_measure,
    incidental=frozenset(COVERAGES),
    simulates=True,
)
