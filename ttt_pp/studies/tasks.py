"""Doing one task, in whichever process it lands."""

from __future__ import annotations

import math
import threading
import time
import traceback
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from ttt_pp.studies import modules
from ttt_pp.studies.histories import subject_of
from ttt_pp.studies.kinds import KINDS
from ttt_pp.studies.study import FORMAT, Task

Result = dict[str, Any]
"""A task's result as JSON: its status, a message, its CPU time and its tables by column."""

STATUSES = ("done", "inconclusive", "failed")

# Users' modules, the working directory, BLAS's threads and the CPU clock belong to the process.
_ONE_AT_A_TIME = threading.Lock()


def perform(task: Task) -> Result:
    """Return a task's result. An error makes it a failed one, and is never raised."""
    with _ONE_AT_A_TIME, threadpool_limits(1):
        start = time.process_time()
        try:
            with modules.installed(task.modules, task.files):
                frames, doubt = KINDS[task.kind].measure(task, subject_of(task))
            tables = {name: _columns(frame) for name, frame in frames.items()}
            result = result_of(task, "inconclusive" if doubt else "done", doubt, tables)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            text = error.strerror if isinstance(error, OSError) and error.strerror else error
            message = f"{type(error).__name__}: {text} ({Path(place.filename).name}:{place.lineno})"
            result = result_of(task, "failed", message)
        return result | {"cpu_seconds": round(time.process_time() - start, 3)}


def result_of(task: Task, status: str, message: str, tables: Any = None) -> Result:
    """Return a result that took no time."""
    return {
        "format": FORMAT,
        "id": task.id,
        "key": task.key,
        **task.labels,
        "status": status,
        "message": message,
        "cpu_seconds": 0.0,
        "tables": tables or {},
    }


def lost(task: Task) -> Result:
    """Return the result of a task that takes down every process that tries it."""
    return result_of(task, "failed", "Its process died, again and again. It may need more memory.")


def _columns(frame: pd.DataFrame) -> dict[str, list[Any]]:
    """Return a frame as strict JSON: null for what is not finite, and text for keys and times."""

    def plain(value: Any) -> Any:
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        return value if value is None or isinstance(value, int | str) else str(value)

    return {str(name): [plain(v) for v in column.tolist()] for name, column in frame.items()}
