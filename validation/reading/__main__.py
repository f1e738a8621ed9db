"""``python -m validation.reading``: ten times the rows may cost twelve times the time and memory.

Run it on an idle machine. Time is the least processor time of three reads. Memory is the peak of
Python's and NumPy's allocations plus the peak of Arrow's.
"""

import argparse
import io
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ttt_pp import InvalidParameter, read_history
from validation.reading.layouts import WRITERS

LIMIT = 12
# Arrow's buffers may outlive a read, and their pool must outlive them.
_POOLS: list[pa.MemoryPool] = []


def games_of(count: int) -> pd.DataFrame:
    """Return random games of twenty clubs in one year."""
    rng = np.random.default_rng(0)
    clubs, home = np.array([f"club {n}" for n in range(20)]), rng.integers(20, size=count)
    days = np.datetime64("2031-01-01") + np.sort(rng.integers(365, size=count))
    away = (home + rng.integers(1, 20, size=count)) % 20
    games = pd.DataFrame({"date": days.astype(str), "home": clubs[home], "away": clubs[away]})
    return games.assign(home_score=rng.poisson(1.5, count), away_score=rng.poisson(1, count))


def seconds_of(work: Callable[[], object]) -> float:
    """Return the processor time of one call."""
    start = time.process_time()
    work()
    return time.process_time() - start


def cost_of(layout: str, count: int) -> tuple[float, float]:
    """Return the seconds and the peak MiB of reading so many games."""
    with tempfile.TemporaryDirectory() as folder:
        source, options = WRITERS[layout](games_of(count), Path(folder))
        seconds = min(seconds_of(lambda: read_history(source, **options)) for _ in range(3))
        usual = pa.default_memory_pool()
        _POOLS.append(pool := pa.proxy_memory_pool(usual))
        pa.set_memory_pool(pool)
        tracemalloc.start()
        events = len(read_history(source, **options))
        peak = tracemalloc.get_traced_memory()[1] + pool.max_memory()
        tracemalloc.stop()
        pa.set_memory_pool(usual)
    if events != count:
        raise RuntimeError(f"{layout} gave {events:,} events of {count:,}.")
    return seconds, peak / 2**20


def refuse_deep_json() -> None:
    """Read ten million opening brackets."""
    try:
        read_history(io.StringIO("[" * 10**7), format="json")
    except InvalidParameter:
        return
    raise RuntimeError("Deep JSON was not refused.")


def main() -> None:
    """Print each layout's costs, and exit with status 1 if one grows too fast."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=20_000, help="The smaller number of games.")
    count, worst = parser.parse_args().games, 0.0
    warnings.simplefilter("ignore")
    print(f"{'layout':16}{'seconds':>9}{'x10':>7}{'ratio':>7}{'MiB':>9}{'x10':>7}{'ratio':>7}")
    for layout in WRITERS:
        pairs = list(zip(cost_of(layout, count), cost_of(layout, 10 * count), strict=True))
        print(f"{layout:16}" + "".join(f"{a:9.2f}{b:7.2f}{b / a:7.1f}" for a, b in pairs))
        worst = max(worst, *(large / small for small, large in pairs))
    print(f"Deep JSON is refused in {seconds_of(refuse_deep_json):.2f} s.")
    sys.exit(worst > LIMIT)


if __name__ == "__main__":
    main()
