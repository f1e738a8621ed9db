"""Tasks on Dask distributed. A task carries its data and modules, so no disk is shared."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from ttt_pp.model.errors import InferenceError, InvalidParameter
from ttt_pp.model.version import VERSION
from ttt_pp.studies.folder import environment
from ttt_pp.studies.study import Task, canonical
from ttt_pp.studies.tasks import Result, lost, perform

try:
    import distributed
except ImportError:
    raise InvalidParameter(
        'A scheduler needs the extra "cluster". In a clone, run: pip install ".[cluster]"'
    ) from None

_WAIT_SECONDS = 60
_TASKS_PER_WORKER = 4


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yield a client of the scheduler, once that has a worker."""
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InvalidParameter(
            f"No Dask scheduler answers at {address!r} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except TimeoutError:
            raise InvalidParameter(
                f"The scheduler has had no worker for {_WAIT_SECONDS} seconds. Start one with "
                f"`dask worker {address} --nthreads 1`."
            ) from None
        yield client


def describe(client: Any) -> dict[str, Any]:
    """Return the workers' number and environments, or refuse workers with another ttt-pp."""
    remedy = f"Install ttt-pp {VERSION} on every worker."
    try:
        found = list(client.run(environment).values())
    except ImportError as error:
        raise InvalidParameter(f"A Dask worker lacks a module ({error}). {remedy}") from None
    if others := {one["versions"]["ttt-pp"] for one in found} - {VERSION}:
        raise InvalidParameter(f"A Dask worker has ttt-pp {min(others)}. {remedy}")
    distinct = {canonical(one): one for one in found}
    return {"workers": len(found), "environments": list(distinct.values())}


def results_of(client: Any, tasks: Sequence[Task]) -> Generator[Result, None, None]:
    """Yield each task's result. Dask gives the tasks of a worker that dies to another."""
    waiting, run = iter(tasks), uuid.uuid4().hex
    running: dict[str, Task] = {}
    finished = distributed.as_completed(loop=client.loop)
    while True:
        # Each task holds its history, so only a few for each worker wait in the scheduler.
        room = _TASKS_PER_WORKER * max(1, len(client.nthreads())) - len(running)
        for task in itertools.islice(waiting, max(0, room)):
            future = client.submit(perform, task, key=f"study-{run}{task.id}")
            running[future.key] = task
            finished.add(future)
        if not running:
            return
        future = next(finished)
        task = running.pop(future.key)
        try:
            yield future.result()
        except distributed.KilledWorker:
            yield lost(task)
        except (CancelledError, OSError):
            raise InferenceError(
                "The Dask scheduler went away. Finished tasks are kept: run the study again."
            ) from None
