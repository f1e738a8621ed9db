"""Running a study's tasks again, and comparing the results with the stored ones."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.ranges import check_count
from ttt_pp.model.words import counted
from ttt_pp.studies.folder import Folder, Manifest, environment, keys_in
from ttt_pp.studies.inputs import Inputs
from ttt_pp.studies.kinds import KINDS
from ttt_pp.studies.pools import Announce, started
from ttt_pp.studies.reading import read_study
from ttt_pp.studies.runner import Progress
from ttt_pp.studies.study import Study, Task
from ttt_pp.studies.summaries.summary import few
from ttt_pp.studies.tasks import Result

RISK = 0.001
"""The most probability that Monte Carlo error alone fails a whole verification."""

ROUNDING = 1e-6
"""EP's default epsilon: what other libraries or another processor may change in its results."""

ELO = 0.05
"""What another search may change in Elo's forecasts, whose tuned settings no task stores.

It is an amount plus that share of the value. In 36 small leagues, two optimisers needed 0.015.
"""

_COLUMNS = ["history", "model", "replicate", "table", "column", "row", "stored", "again"]


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Verification:
    """The result of `verify_study`.

    Attributes
    ----------
    tasks : int
        How many were run again.
    identical : int
        How many of them gave the stored result to the last bit.
    same_environment : bool
        Whether the code, the libraries, the optimiser and the processor are the manifest's. If not,
        values that have no Monte Carlo error may differ by 1e-6, and tuned ones need only
        be as good.
    differences : DataFrame
        A row for each value that differs by more than it may.
    """

    tasks: int
    identical: int
    same_environment: bool
    differences: pd.DataFrame

    @property
    def passed(self) -> bool:
        """Whether every value agrees."""
        return self.differences.empty

    def __repr__(self) -> str:
        wrong = len(self.differences)
        verdict = f"{counted(wrong, 'value')} differ{'s' * (wrong == 1)}" if wrong else "Verified"
        tasks = counted(self.tasks, "task")
        other = "" if self.same_environment else " The software or the processor has changed."
        return f"{verdict}: {tasks} run again, {self.identical:,} identical.{other}"


def verify_study(
    folder: str | Path,
    *,
    sample: int | None = None,
    data: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    random_seed: int = 0,
    progress: Progress | None = None,
    announce: Announce | None = None,
) -> Verification:
    """Run a study again: EP must agree exactly, and samplers within Monte Carlo error.

    It changes nothing in the folder. It runs the modules that are kept there.

    Parameters
    ----------
    folder : path
        What `run_study` wrote.
    sample : int, optional
        Run only this many tasks, which ``random_seed`` chooses.
    data : path, optional
        The folder of the study's data files. By default, those that lay beside the study are read
        from their copies, and any others from the folder that holds ``folder``.
    workers, scheduler, progress, announce
        As in `run_study`.
    """
    stored_in = Folder(Path(folder))
    manifest = stored_in.manifest()
    study = _stored_study(stored_in, manifest, None if data is None else Path(data))
    stored, tasks = stored_in.results(keys_in(manifest), manifest), study.tasks
    if len(stored) < len(tasks):
        raise InvalidParameter(
            f"{folder} lacks {len(tasks) - len(stored):,} of its {counted(len(tasks), 'result')}. "
            "Finish it with `ttt-pp study run`."
        )
    if sample is not None:
        rng = np.random.default_rng(check_count("random_seed", random_seed, least=0))
        tasks = [tasks[i] for i in rng.permutation(len(tasks))[: check_count("sample", sample)]]
    kinds = [_kind(one) for run in manifest["runs"] for one in run["environments"]]
    # Dask's workers are not known before they have the tasks.
    if scheduler is not None or any(kind != _kind(environment()) for kind in kinds):
        tasks = [_with_stored_values(task, stored[task.id]) for task in tasks]
    again = {}
    with started(tasks, workers, scheduler, announce) as work:
        for result in work.results:
            again[result["id"]] = result
            if progress:
                progress(len(again), len(tasks))
    kinds += map(_kind, work.facts["environments"])
    same = all(kind == kinds[0] for kind in kinds)
    values = sum(len(c) for r in again.values() for t in r["tables"].values() for c in t.values())
    kind = KINDS[study.kind]
    limits = _Limits(
        errors=-ndtri(RISK / (2 * max(values, 1))),
        rounding=0.0 if same else ROUNDING,
        elo=0.0 if same else ELO,
        ignored=kind.incidental if same else kind.incidental | kind.searched,
    )
    rows = [
        (*task.labels.values(), *difference)
        for task in tasks
        for difference in limits.differences(stored[task.id], again[task.id])
    ]
    return Verification(
        tasks=len(tasks),
        identical=sum(stored[task.id]["tables"] == again[task.id]["tables"] for task in tasks),
        same_environment=same,
        differences=pd.DataFrame(rows, columns=_COLUMNS),
    )


def _stored_study(folder: Folder, manifest: Manifest, data: Path | None) -> Study:
    """Return the folder's copy of its study, or name what in it is not as it was run."""
    study = read_study(
        folder.study_file,
        data=data or folder.path.resolve().parent,
        profile=manifest["profile"],
        default_format=manifest["definition"]["format"],
        kept=[
            name
            for name in manifest["copies"]
            if (folder.study_file.parent / name).is_file()
            and not (data and (data.is_file() or (data / name).exists()))
        ],
    )
    changed = Inputs(manifest["definition"]).changes_in(study.inputs, only_known=True)
    if {task.id for task in study.tasks} != keys_in(manifest).keys():
        changed.append("the list of tasks")
    if changed:
        raise InvalidParameter(
            f"{folder.path} was run with other inputs than those at hand. They differ in "
            f"{few(changed)}. Use the files that it was made with, or run the study again."
        )
    return study


def _kind(place: Mapping[str, Any]) -> dict[str, Any]:
    """Return what of an environment can change a result."""
    return {**place, "machine": place["machine"] | {"cores": 0}}


def _with_stored_values(task: Task, result: Result) -> Task:
    """Return a task that keeps its result's tuned values, if its own search finds no better."""
    rows = pd.DataFrame(result["tables"].get("parameters", {}))
    return dataclasses.replace(task, stored_values=tuple(rows.to_dict("records")))


@dataclass(frozen=True)
class _Limits:
    """How far two results may be apart: so many standard ``errors``, plus ``rounding``.

    Elo's rows have the limit ``elo``.
    """

    errors: float
    rounding: float
    elo: float
    ignored: frozenset[str]

    def differences(self, stored: Result, again: Result) -> Iterator[tuple[Any, ...]]:
        """Yield ``(table, column, row, stored, again)`` for each value beyond the limits."""
        # Whether NUTS passes its gate is itself random, but failing is not.
        if (stored["status"] == "failed") != (again["status"] == "failed"):
            yield "tasks", "status", 0, stored["status"], again["status"]
            return
        for name, ours in again["tables"].items():
            theirs = stored["tables"].get(name, {})
            for column, values in ours.items():
                old = theirs.get(column, [])
                if len(old) != len(values):
                    yield name, column, 0, counted(len(old), "row"), counted(len(values), "row")
                elif not (old == values or column in self.ignored or column.endswith("_se")):
                    for row, pair in enumerate(zip(old, values, strict=True)):
                        if not self._agree(
                            *pair, _noise(theirs, ours, column, row), self._slack(ours, column, row)
                        ):
                            yield name, column, row, *pair

    def _agree(self, old: Any, new: Any, noise: float, slack: float) -> bool:
        if not (isinstance(old, int | float) and isinstance(new, int | float)):
            return old == new
        rounding = self.rounding * max(1, abs(new))
        return abs(old - new) <= self.errors * noise + rounding + slack * (1 + abs(new))

    def _slack(self, table: Mapping[str, Any], column: str, row: int) -> float:
        if not self.elo or column == "event" or table.get("method", ())[row : row + 1] != ["elo"]:
            return 0.0
        # The favourite of an even game may change sides.
        return 1.0 if column == "accuracy" else self.elo


def _noise(theirs: Mapping[str, Any], ours: Mapping[str, Any], column: str, row: int) -> float:
    """Return the standard error of the difference between two independent runs."""
    errors = (table.get(f"{column}_se", ())[row : row + 1] for table in (theirs, ours))
    return float(np.sqrt(sum(error**2 for found in errors for error in found if error)))
