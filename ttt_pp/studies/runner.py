"""Running a study: do the tasks that are missing, then write the outputs."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from pathlib import Path

from ttt_pp.model.words import counted
from ttt_pp.studies.folder import Folder, Survey
from ttt_pp.studies.kinds import KINDS
from ttt_pp.studies.outputs import StudyResult, write_outputs
from ttt_pp.studies.pools import Announce, started
from ttt_pp.studies.reading import read_study
from ttt_pp.studies.study import FORMAT
from ttt_pp.studies.summaries.summary import few

Progress = Callable[[int, int], None]


def run_study(
    study: str | Path,
    out: str | Path,
    *,
    data: str | Path | None = None,
    profile: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    retry_failed: bool = False,
    progress: Progress | None = None,
    announce: Announce | None = None,
) -> StudyResult:
    """Run a study file, or what of it is missing, and write its tables, figures and report.

    Parameters
    ----------
    study : path
        The TOML file. It may import the modules that it names.
    out : path
        A new or empty folder, or that of an earlier run. Results whose inputs are unchanged
        are kept, and the others move to its ``set_aside/``.
    data : path, optional
        The folder of the study's data files, or its only such file. By default the study's folder.
    profile : str, optional
        One of the file's ``[profiles]``.
    workers : int, optional
        Local processes, by default one for each core within any container's quota. With 1, tasks
        run in this process. With more, a script must call this under
        ``if __name__ == "__main__":``.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the tasks.
    retry_failed : bool
        Run failed tasks again, as if they were missing.
    progress : callable, optional
        Called with the numbers of finished tasks and of all tasks, at first and after each.
    announce : callable, optional
        Called with a sentence when results are set aside or the format is old, and whenever the run
        waits for a Dask scheduler or for a worker.

    Raises
    ------
    InvalidParameter
        Before any task runs, for a mistake in the file or a folder that is no study's.
    """
    # A task may change the working directory, while this thread stores another's result.
    folder = Folder(Path(out).absolute())
    earlier = folder.earlier()
    plan = read_study(
        Path(study),
        data=None if data is None else Path(data),
        profile=profile,
        default_format=earlier["definition"]["format"] if earlier else FORMAT,
    )
    survey = folder.survey(plan, earlier)
    results = survey.results
    if retry_failed:
        results = {key: one for key, one in results.items() if one["status"] != "failed"}
    missing = [task for task in plan.tasks if task.id not in results]
    with started(missing, workers, scheduler, announce) as work:
        folder.prepare(plan, earlier, survey, work.facts if missing else None)
        if announce and (survey.stale or survey.returning):
            announce(_moves(survey, Path(out)))
        if announce and plan.format < FORMAT and KINDS[plan.kind].later_options:
            announce(
                f"This study has format {plan.format}. With format = {FORMAT} at its top, its "
                "tasks would run again and measure more, such as intervals."
            )
        if progress:
            progress(len(results), len(plan.tasks))
        for result in work.results:
            folder.store(result)
            results[result["id"]] = result
            if progress:
                progress(len(results), len(plan.tasks))
    return dataclasses.replace(
        write_outputs(plan, folder, results),
        folder=Path(out),
        ran=len(missing),
        set_aside=len(survey.stale),
        changed=survey.changed,
    )


def _moves(survey: Survey, out: Path) -> str:
    parts = [f"Changed: {few(survey.changed)}."] * bool(survey.changed)
    if survey.stale:
        parts.append(f"Set aside {counted(len(survey.stale), 'result')} in {out / 'set_aside'}.")
    if survey.returning:
        parts.append(f"Took back {counted(len(survey.returning), 'result')} from an earlier run.")
    return " ".join(parts)
