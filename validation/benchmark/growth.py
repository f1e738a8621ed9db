"""Costs that should grow no faster than their input, each as a ratio of two times in one run."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import ttt_pp as ttt
from ttt_pp.engines.filter import rolling
from ttt_pp.ladder import Ladder, Policy
from validation.benchmark.measuring import timed

GROWTH = 4
LIBRARIES = ("numpy", "numba", "pandas", "pyarrow.compute", "pyarrow.csv", "typer")
"""What ``ttt-pp rate`` cannot do without: arrays, kernels, its leaderboard, files and flags."""


def rows(data: Path, *, whole_sweeps: bool = True) -> dict[str, float]:
    """Return every measurement by its label. ``whole_sweeps`` is by far the slowest of them."""
    longer = smoothed_backtest()  # first, as it compiles what `smoothed_atp` times only once
    slower, loss = smoothed_atp(data)
    rounds, finals = scheduling()
    found = {
        f"Smoothed backtest, {GROWTH} times the days": longer,
        f"`relative_curves` on a filter, {GROWTH} times the days": relative_curves(),
        f"`Season.schedule` in a round, {GROWTH} times the versions": rounds,
        f"`Season.schedule` in the finals, {GROWTH} times the versions": finals,
        "`record_draw` ÷ `record_winner`": recording_draws(),
        "A warm `ttt-pp rate --example` ÷ importing its libraries": start_up(),
        "Smoothed backtest of ATP 1991–2017 ÷ the filter's": slower,
    }
    if whole_sweeps:
        found["Its log loss less that of whole sweeps"] = loss - loss_of_whole_sweeps(data)
    return found


def _ratio(work: Callable[[], Any], unit: Callable[[], Any], repeats: int = 7) -> float:
    """Return the median time of ``work`` over that of ``unit``. They take turns."""
    return float(np.median([timed(work)[0] / timed(unit)[0] for _ in range(repeats)]))


def _league(players: int, games_a_day: int, days: int) -> ttt.History:
    """Return random duels among players whose skills walk as the model says."""
    rng, gamma = np.random.default_rng(0), 0.03
    day = np.repeat(np.arange(days), games_a_day)
    first = rng.integers(players, size=len(day))
    second = (first + rng.integers(1, players, size=len(day))) % players
    skill = rng.normal(size=players) + rng.normal(0, gamma, (days, players)).cumsum(axis=0)
    won = skill[day, first] - skill[day, second] > rng.normal(0, 2**0.5, len(day))
    columns = {"winner": np.where(won, first, second), "loser": np.where(won, second, first)}
    frame = pd.DataFrame({"time": day, **columns})
    return ttt.read_history(frame, sigma=1, drift=ttt.ConstantDrift(gamma))


def smoothed_backtest(days: int = 1_000) -> float:
    """Return how many times as long it takes on `GROWTH` times the days of one league."""
    backtest = partial(ttt.backtest, parameters=[], train_share=0.1, method="smoother")
    long, short = (_league(200, 25, count) for count in (GROWTH * days, days))
    return _ratio(partial(backtest, long), partial(backtest, short))


def relative_curves(days: int = 1_000) -> float:
    """Return how many times as long everybody's take on a filter of `GROWTH` times the days."""
    long, short = (_league(50, 5, count).filter() for count in (GROWTH * days, days))
    return _ratio(long.relative_curves, short.relative_curves)


def scheduling(versions: int = 1_000) -> tuple[float, float]:
    """Return how many times as long `GROWTH` times the versions take: a round, and the finals."""
    _scheduling_seconds(10)  # loads the matchmaker
    turns = [
        _scheduling_seconds(GROWTH * versions) / _scheduling_seconds(versions) for _ in range(3)
    ]
    rounds, finals = np.median(turns, axis=0)
    return float(rounds), float(finals)


def _scheduling_seconds(versions: int) -> Any:
    with Ladder(":memory:") as ladder:
        ladder.create_game("game")
        season = ladder.create_season("game", "season", policy=Policy(rounds=True))
        for number in range(versions):
            season.admit(season.submit(f"m{number}", owner="owner").version, skip_trial=True)
        season.close_submissions()
        seconds = []
        # Each opening voids the matches that were scheduled before it.
        for opening in [season.open_round] * 3 + [season.open_finals]:
            opening()
            seconds.append(timed(season.schedule)[0])
        for _ in range(2):
            for match in season.matches(state="scheduled"):
                season.void(match.id)
            seconds.append(timed(season.schedule)[0])
    return np.reshape(seconds, (2, 3)).mean(axis=1)


def recording_draws(games: int = 3_000) -> float:
    """Return the time of `History.record_draw` over that of `History.record_winner`."""

    def record(method: Callable[..., None]) -> None:
        history = ttt.History(p_draw=0.25)
        for game in range(games):
            method(history, game % 100, 100 + game % 101, game)

    return _ratio(
        partial(record, ttt.History.record_draw), partial(record, ttt.History.record_winner)
    )


def start_up(repeats: int = 7) -> float:
    """Return the time of a warm ``ttt-pp rate --example`` over that of importing `LIBRARIES`."""
    with tempfile.TemporaryDirectory() as bytecode:
        # Both get cached bytecode, as after an installation, whatever this environment says.
        environment = os.environ | {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
        run = partial(subprocess.run, check=True, capture_output=True, env=environment)
        rate = partial(run, [sys.executable, "-m", "ttt_pp", "rate", "--example"])
        imports = partial(run, [sys.executable, "-c", f"import {', '.join(LIBRARIES)}"])
        return _ratio(rate, imports, repeats + 1)


def _atp_backtest(data: Path) -> Callable[..., Any]:
    """The plain walk on the first window of `validation.forecasts.atp`, untuned."""
    model: dict[str, Any] = {"sigma": 0.45, "drift": ttt.ConstantDrift(0.035)}
    history = ttt.read_history(data / "atp_details.csv.gz", until="2017", **model)
    return partial(ttt.backtest, history, [], test_from="2011-09-12")


def smoothed_atp(data: Path) -> tuple[float, float]:
    """Return the smoothed backtest's time over the filter's, and its log loss."""
    backtest = _atp_backtest(data)
    filtered = min(timed(backtest)[0] for _ in range(2))
    smoothed, result = timed(backtest, method="smoother")
    return smoothed / filtered, result.log_loss


def loss_of_whole_sweeps(data: Path) -> float:
    """Return the log loss of `smoothed_atp` if each time is followed by sweeps of all the past."""
    with mock.patch.object(rolling, "_first_due", lambda before, stop: 0):
        return float(_atp_backtest(data)(method="smoother").log_loss)
