"""From a task's description to the history that it fits."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.checks.suite import scenarios
from ttt_pp.history import History, history_of
from ttt_pp.likelihoods.defaults import DEFAULT_MODEL
from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import inside
from ttt_pp.studies.design import played
from ttt_pp.studies.study import Events, Task
from ttt_pp.tables.drift_text import PARTS, parse_parts

_EXAMPLES = {
    "drift": "sqrt(gamma=0.1)",
    "rank_likelihood": "logistic",
    "score_likelihood": "poisson(rate=1.3)",
}


class Subject(NamedTuple):
    """A history under the model to fit, and its true skills ``(skills,)`` if they are known."""

    history: History
    truth: Floats | None


def arguments_of(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a study file's model as arguments of `History.with_model`."""
    for name in PARTS:
        if not isinstance(settings.get(name, ""), str):
            raise InvalidParameter(
                f'{name} is {settings[name]!r}, but must be a text such as "{_EXAMPLES[name]}".'
            )
    return parse_parts(settings)


def subject_of(task: Task) -> Subject:
    """Build or simulate a task's history. The user's modules must be installed."""
    case, rng = task.case, np.random.default_rng(task.history_seed)
    own = arguments_of(case.settings)
    if case.design is not None:
        history = history_of(case.design.fixtures(DEFAULT_MODEL.updated(**own), rng))
    elif task.events:
        history = _history(task.events[-1]).with_model(**own)
    else:
        history = scenarios()[case.scenario].history().with_model(**own)
    truth = None
    if case.replay:
        stretch = case.design.lopsidedness if case.design else 1.0
        record, truth = played(inside(history).record, rng, stretch)
        if task.candidate.read != case.true_read:
            # The model meets the simulator's results, with effects of its own.
            ours = inside(_history(task.events[0]).with_model(**own)).record
            table = dataclasses.replace(
                ours.table, result=record.table.result, rank=record.table.rank
            )
            record = dataclasses.replace(ours, table=table)
            truth = None
        history = history_of(record)
    return Subject(history.with_model(**arguments_of(task.candidate.settings)), truth)


def _history(events: Events) -> History:
    record, estimated = events
    # Arrays that travelled are writable again, and numba would compile anew for those.
    table, settings = dataclasses.replace(record.table), dataclasses.replace(record.settings)
    record = dataclasses.replace(record, table=table, settings=settings)
    return history_of(record, estimated=estimated)
