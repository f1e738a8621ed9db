"""Where tasks run: in this process, in local processes, or on a Dask cluster."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.machine import usable_cores
from ttt_pp.model.processes import process_pool
from ttt_pp.model.ranges import check_count
from ttt_pp.model.words import flag
from ttt_pp.studies.folder import environment
from ttt_pp.studies.study import Task
from ttt_pp.studies.tasks import Result, lost, perform

Results = Generator[Result, None, None]
Announce = Callable[[str], None]


class Work(NamedTuple):
    """Results as they finish, and what the manifest records of where they are computed."""

    results: Iterator[Result]
    facts: dict[str, Any]


@contextmanager
def started(
    tasks: Sequence[Task], workers: int | None, scheduler: str | None, announce: Announce | None
) -> Iterator[Work]:
    """Run tasks while the block lasts. Leaving it early abandons the rest."""
    if scheduler is not None:
        if workers is not None:
            raise InvalidParameter(
                f"{flag('workers')} is {workers}, but a scheduler has its own. Leave it out, or "
                f"leave out {flag('scheduler')}."
            )
        from ttt_pp.studies import cluster

        announce = announce or (lambda text: None)
        with cluster.connected(scheduler, announce) as client:
            facts = {"pool": "dask", **cluster.describe(client)}
            with closing(cluster.results_of(client, tasks, announce)) as results:
                yield Work(results, facts)
        return
    count = usable_cores() if workers is None else check_count("workers", workers)
    count = max(1, min(count, len(tasks)))
    results = (perform(task) for task in tasks) if count == 1 else _in_processes(tasks, count)
    with closing(results):
        yield Work(results, {"pool": "local", "workers": count, "environments": [environment()]})


def _in_processes(tasks: Sequence[Task], count: int) -> Results:
    """Yield every result. When a process dies, each task then under way is tried on its own."""
    waiting = deque(tasks)
    while waiting:
        suspects = yield from _until_broken(waiting, count)
        for task in suspects:
            if (yield from _until_broken(deque([task]), 1)):
                yield lost(task)


def _until_broken(waiting: deque[Task], count: int) -> Generator[Result, None, list[Task]]:
    """Work through ``waiting``, and return the tasks that were under way if a process died."""
    running: dict[Future[Result], Task] = {}
    with process_pool(count) as pool:
        try:
            while waiting or running:
                while waiting and len(running) < count:
                    future = pool.submit(perform, waiting[0])
                    running[future] = waiting.popleft()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield future.result()
                    del running[future]
        except BrokenProcessPool:
            return list(running.values())
    return []
