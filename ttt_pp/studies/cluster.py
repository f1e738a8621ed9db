"""Tasks on Dask distributed. A task carries its data and modules, so no disk is shared."""

from __future__ import annotations

import itertools
import threading
import time
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from typing import Any

from ttt_pp.model.errors import InferenceError, InvalidParameter
from ttt_pp.model.version import VERSION
from ttt_pp.studies.folder import environment
from ttt_pp.studies.inputs import canonical
from ttt_pp.studies.study import Task
from ttt_pp.studies.tasks import Result, lost, perform

try:
    import distributed
except ImportError:
    raise InvalidParameter(
        'A scheduler needs the extra "cluster". In a clone, run: pip install ".[cluster]"'
    ) from None

_SCHEDULER_SECONDS = 10
_WORKER_SECONDS = 60
_LOOK_SECONDS = 2
_TASKS_PER_WORKER = 4


class _Client(distributed.Client):
    def __del__(self) -> None:
        """Do nothing. Closing a client that never connected holds up the exit for a minute."""


@contextmanager
def connected(address: str, announce: Callable[[str], None]) -> Iterator[Any]:
    """Yield a client of the scheduler, once that has a worker."""
    announce(f"Waiting up to {_SCHEDULER_SECONDS} seconds for the Dask scheduler at {address}.")
    with _connect(address) as client:
        with _scheduler_needed():
            if not client.nthreads():
                announce(f"Waiting up to {_WORKER_SECONDS} seconds for its first worker.")
            try:
                client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            except TimeoutError:
                raise InvalidParameter(
                    f"The scheduler has had no worker for {_WORKER_SECONDS} seconds. Start one "
                    f"with `dask worker {address} --nthreads 1`."
                ) from None
        yield client


def _connect(address: str) -> Any:
    """Connect in a thread that can be abandoned: Dask's own timeout leaves out the handshake."""
    attempt: Future[Any] = Future()

    def run() -> None:
        try:
            attempt.set_result(_Client(address, set_as_default=False))
        except Exception as error:  # of any type, as each transport has its own
            attempt.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return attempt.result(_SCHEDULER_SECONDS)
    except Exception as error:
        attempt.add_done_callback(lambda late: late.exception() or late.result().close())
        cause = str(error) or f"nothing within {_SCHEDULER_SECONDS} seconds"
        tls = " For tls://, Dask's configuration must name the certificates."
        raise InvalidParameter(
            f"No Dask scheduler answers at {address!r} ({cause}). Give the address that `dask "
            "scheduler` prints, as tcp://HOST:8786, and not its dashboard's or a worker's."
            + (tls if str(address).startswith("tls:") else "")
        ) from None


@contextmanager
def _scheduler_needed() -> Iterator[None]:
    try:
        yield
    except (CancelledError, OSError):
        raise InferenceError(
            "The Dask scheduler went away. Finished tasks are kept: run the study again."
        ) from None


def describe(client: Any) -> dict[str, Any]:
    """Return the workers' number and environments, or refuse workers with another ttt-pp."""
    remedy = f"Install ttt-pp {VERSION} on every worker."
    try:
        with _scheduler_needed():
            found = list(client.run(environment).values())
    except ImportError as error:
        raise InvalidParameter(f"A Dask worker lacks a module ({error}). {remedy}") from None
    if others := {one["versions"]["ttt-pp"] for one in found} - {VERSION}:
        raise InvalidParameter(f"A Dask worker has ttt-pp {min(others)}. {remedy}")
    distinct = {canonical(one): one for one in found}
    return {"workers": len(found), "environments": list(distinct.values())}


def results_of(
    client: Any, tasks: Sequence[Task], announce: Callable[[str], None]
) -> Generator[Result, None, None]:
    """Yield each task's result. Dask gives the tasks of a worker that dies to another."""
    waiting, run = iter(tasks), uuid.uuid4().hex
    running: dict[str, Task] = {}
    finished = distributed.as_completed(loop=client.loop)
    with _scheduler_needed():
        for _ in tasks:
            # Each task holds its history, so only a few for each worker wait in the scheduler.
            room = _TASKS_PER_WORKER * max(1, len(client.nthreads())) - len(running)
            for task in itertools.islice(waiting, max(0, room)):
                future = client.submit(perform, task, key=f"study-{run}{task.id}")
                running[future.key] = task
                finished.add(future)
            future = _next_finished(client, finished, announce)
            task = running.pop(future.key)
            try:
                yield future.result()
            except distributed.KilledWorker:
                yield lost(task)


def _next_finished(client: Any, finished: Any, announce: Callable[[str], None]) -> Any:
    """Wait for a task, and say so whenever the last worker has gone."""
    had_workers, looked = True, time.monotonic()
    while not finished.has_ready():
        if time.monotonic() - looked > _LOOK_SECONDS:
            has_workers, looked = bool(client.nthreads()), time.monotonic()
            if had_workers and not has_workers:
                announce("The Dask scheduler has no worker left. Waiting for one to join.")
            had_workers = has_workers
        time.sleep(0.02)
    return next(finished)
