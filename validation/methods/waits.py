"""How long NUTS keeps a user waiting before it starts, once a model's kind has been compiled."""

import statistics
import time
from pathlib import Path
from typing import Any
from unittest import mock

import ttt_pp as ttt
from validation.benchmark.measuring import in_new_process
from validation.methods.accuracy import Row


class _Started(Exception):
    pass


def _waits(games: int, sampled: bool) -> list[float]:
    """Return the seconds to nutpie's first chain, imports included, for two sizes in turn."""
    found = []
    for count in (games, games + 1):
        history = ttt.History()
        for day in range(count):
            history.record_winner(day % 3, (day + 1) % 3, day)
        start, priors = time.perf_counter(), dict[str, Any]()
        if sampled:
            import pymc as pm

            priors["gamma"] = pm.HalfNormal.dist(0.5)
        with mock.patch("nutpie.sample", side_effect=_Started):
            try:
                history.sample(priors=priors or None)
            except _Started:
                found.append(time.perf_counter() - start)
    return found


def waits(_data: Path | None) -> list[Row]:
    """Time histories of new sizes, as the first of a process and as its second."""
    runs = [[in_new_process(_waits, games, kind) for kind in (0, 1)] for games in (3, 5, 7, 9)][1:]
    rows = []
    for turn, name in enumerate(("In a new process", "In the same process")):
        fixed, sampled = (statistics.median(run[kind][turn] for run in runs) for kind in (0, 1))
        rows.append(
            {
                "A history of a new size": name,
                "Fixed parameters, s": f"{fixed:.3f}",
                "A prior on gamma, s": f"{sampled:.3f}",
                "Ratio": f"{sampled / fixed:.1f}",
            }
        )
    return rows
