"""Building each history under each model before a run, which finds mistakes and fits nothing."""

from __future__ import annotations

from typing import Any

import numpy as np

from ttt_pp.model.advice import harm_of_chaining
from ttt_pp.model.errors import warn
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record
from ttt_pp.model.words import quoted
from ttt_pp.studies import modules
from ttt_pp.studies.fields import choose, located
from ttt_pp.studies.histories import subject_of
from ttt_pp.studies.kinds import KINDS
from ttt_pp.studies.study import Outline, Study


def rehearse(study: Study) -> dict[tuple[str, str], Outline]:
    """Return the outline of the first replicate of each history and model."""
    kind, outlines = KINDS[study.kind], {}
    harms: dict[str, str] = {}
    for task in study.tasks_of(0):
        with (
            located(f"history {task.case.name!r}, model {task.candidate.name!r}"),
            modules.installed(task.modules, task.files),
        ):
            history = subject_of(task).history
            record, model = inside(history).record, history.model
            Problem(record).prior  # noqa: B018 (evaluating the drift checks it)
            for name in task.candidate.tune:
                choose("parameter to tune", name, model.ranges())
            kind.check(task, history)
            fixed = {k: v for k, v in model.values().items() if k not in task.candidate.tune}
            outlines[task.case.name, task.candidate.name] = Outline(
                _size(record), fixed, kind.observed(record)
            )
            if "fields" not in task.candidate.settings and (harm := harm_of_chaining(record)):
                harms.setdefault(task.case.name, harm)
    if harms:
        (name, harm), *others = harms.items()
        more = f" So too in {quoted([other for other, _ in others], 4)}." if others else ""
        warn(
            f"history {name!r}: {harm}{more} A study chains fields unless it says otherwise. Put "
            'fields = "exact" under model.'
        )
    return outlines


def _size(record: Record) -> dict[str, Any]:
    """Count what a history holds. Effects, in which its models may differ, are left out."""
    table, is_player = record.table, ~record.settings.effect
    teams, skills, gaps = np.diff(table.event_start), table.layout.skills, table.layout.gaps
    ends: list[Any] = list(table.clock.decode([table.time.min(), table.time.max()]))
    size = {
        "events": len(table),
        "competitors": np.count_nonzero(skills.event_count[is_player]),
        "entries": int(is_player[table.competitor].sum()),
        "skills": int(is_player[skills.competitor].sum()),
        "median_teams": int(np.median(teams)),
        "most_teams": int(teams.max()),
        "tied": float(np.mean(table.result[gaps.better] == table.result[gaps.worse])),
    }
    for name, time in zip(("first", "last"), ends, strict=True):
        size[name] = f"{time:.6g}" if isinstance(time, float) else str(time)
        size[f"{name}_year"] = time.year if table.clock.is_calendar else np.nan
    return size
