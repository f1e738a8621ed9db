"""Worker processes that end with their parent."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from typing import Any

from ttt_pp.model.errors import InferenceError
from ttt_pp.model.words import flag


@contextmanager
def process_pool(count: int) -> Iterator[ProcessPoolExecutor]:
    """Start the workers. Leaving the block ends them, even in the middle of a task."""
    # Forking would copy the locks of numba's and nutpie's threads.
    context = multiprocessing.get_context("spawn")
    lifeline, ours = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, context, _follow_parent, (lifeline,))
    with closing(lifeline), pool, closing(ours):
        try:
            wait_for = [pool.submit(os.getpid) for _ in range(count)]
            for future in wait_for:
                future.result()
        except BrokenProcessPool:
            raise InferenceError(
                "The worker processes died as they started, as they do without enough memory, or "
                "in a script with no `if __name__ == '__main__':`. To do without them, set "
                f"{flag('workers')} to 1."
            ) from None
        yield pool


def _follow_parent(lifeline: Any) -> None:
    """End this worker when its parent lets go of the pipe, which a killed parent does too."""

    def watch() -> None:
        try:
            lifeline.recv()
        except (EOFError, OSError):
            os._exit(0)

    # Compiling makes millions of objects, and each full collection would walk over them all.
    gc.set_threshold(50_000)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
