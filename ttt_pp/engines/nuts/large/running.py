"""Where chains run, how far they are, and the folder that keeps those that have finished."""

from __future__ import annotations

import hashlib
import sys
import threading
import zipfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ttt_pp.engines.nuts.large.chains import Chain, Density, Task, run_chain
from ttt_pp.engines.nuts.options import Options
from ttt_pp.model.files import replacing
from ttt_pp.model.machine import usable_cores
from ttt_pp.model.version import VERSION


class Runner:
    """Runs chains of one density."""

    def __init__(self, density: Density, watch: Any, options: Options) -> None:
        self._density, self._watch, self._options = density, watch, options
        if options.checkpoint is not None:
            Path(options.checkpoint).mkdir(parents=True, exist_ok=True)

    def run(self, tasks: Sequence[Task], label: str) -> Iterator[Chain]:
        """Yield each task's chain in order, and run those that the folder does not hold."""
        from rich.console import Console
        from rich.progress import Progress

        options, stopped = self._options, threading.Event()
        kept = [self._kept(task) for task in tasks]
        missing = [task for task, chain in zip(tasks, kept, strict=True) if chain is None]
        with ExitStack() as stack:
            bar = Progress(console=Console(file=sys.stderr), disable=not options.progressbar)
            line = stack.enter_context(bar).add_task(label, total=sum(map(_length, missing)))

            def tick() -> None:
                if stopped.is_set():
                    raise InterruptedError
                bar.advance(line)

            pool = options.executor or stack.enter_context(
                ThreadPoolExecutor(options.cores or usable_cores())
            )
            stack.callback(stopped.set)
            pending: dict[Task, Future[Chain]] = {}
            for task in missing:
                local = () if options.executor else (tick,)
                pending[task] = pool.submit(run_chain, self._density, self._watch, task, *local)
            stack.callback(lambda: [future.cancel() for future in pending.values()])
            for task, chain in zip(tasks, kept, strict=True):
                if chain is None:
                    chain = self._keep(task, pending.pop(task).result())
                    bar.advance(line, _length(task) if options.executor else 0)
                yield chain

    @cached_property
    def _digest(self) -> Any:
        """Know a density by its values at a random point."""
        density, digest = self._density, hashlib.sha256(VERSION.encode())
        point = np.random.default_rng(0).standard_normal(density.size)
        for part in (*density.at(point), density.skills(point), self._watch.indices):
            digest.update(np.ascontiguousarray(part).tobytes())
        return digest

    def _path(self, task: Task) -> Path:
        """Name a chain by all that it depends on, so that no other run can take it for its own."""
        digest = self._digest.copy()
        digest.update(repr(tuple(task)).encode())
        return Path(self._options.checkpoint or "") / f"chain-{digest.hexdigest()[:24]}.npz"

    def _kept(self, task: Task) -> Chain | None:
        if self._options.checkpoint is not None:
            unusable = suppress(FileNotFoundError, zipfile.BadZipFile, EOFError)
            with unusable, self._path(task).open("rb") as file, np.load(file) as arrays:
                return Chain(**arrays)
        return None

    def _keep(self, task: Task, chain: Chain) -> Chain:
        if self._options.checkpoint is not None:
            with replacing(self._path(task)) as file:
                np.savez(file, **chain._asdict())
        return chain


def _length(task: Task) -> int:
    return task.tune + task.draws
