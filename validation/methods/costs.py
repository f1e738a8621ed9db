"""Time and memory. Each function is run in a process of its own, and compiles before it times."""

from pathlib import Path
from typing import Any

import numpy as np

import ttt_pp as ttt
from ttt_pp.checks import scenarios
from ttt_pp.gaussian.schedule import Schedule
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem
from validation.benchmark.measuring import peak_megabytes, timed
from validation.benchmark.workloads import ATP, F1, FOOTBALL, TOUR, Workload
from validation.methods.accuracy import Row, league


def _row(task: str, history: ttt.History, seconds: float, note: str = "") -> Row:
    return {"task": task, "events": len(history), "seconds": round(seconds, 4), "note": note}


def _joint(name: str, history: ttt.History) -> Row:
    league(2_000, 30).converge(method="joint")
    seconds, fit = timed(history.converge, method="joint")
    schedule = Schedule.of(Problem(inside(history).record))
    note = (
        f"{fit.convergence.iterations} iterations; front of {schedule.front.max():,}; estimated "
        f"{schedule.memory / 1e6:,.0f} MB; process peak {peak_megabytes():,.0f} MB"
    )
    return _row(f"Joint EP: {name}", history, seconds, note)


def _read(workload: Workload, data: Path) -> ttt.History:
    return workload.history(workload.frame(data))


def small(_data: Path | None) -> list[Row]:
    """Time each method on the scenario ``league``: the median of 21 fits, or NUTS's second."""
    scenario, rows = scenarios()["league"], []
    calls: dict[str, Any] = {
        "Factorized EP": (21, ttt.History.converge, {}),
        "Joint EP": (21, ttt.History.converge, {"method": "joint"}),
        "Importance sampling": (21, ttt.History.sample, {"method": "importance", "random_seed": 0}),
        "NUTS": (1, ttt.History.sample, {"random_seed": 0}),
    }
    for name, (repeats, call, options) in calls.items():
        times = [timed(call, scenario.history(), **options)[0] for _ in range(repeats + 1)]
        rows.append(_row(f"{name}: `league`", scenario.history(), float(np.median(times[1:]))))
    return rows


def length(_data: Path | None) -> list[Row]:
    """Time joint EP on ever longer histories of the same 100 players."""
    return [_joint("100 simulated players", league(games, 100)) for games in (20_000, 80_000)]


def football(data: Path) -> list[Row]:
    """Time joint EP, and then trueskillthroughtime's default 30 iterations of the same model."""
    import trueskillthroughtime as peer

    history = _read(FOOTBALL, data)
    ours, model, events = _joint(FOOTBALL.name, history), history.model, list(history.events())
    days = inside(history).record.table.time
    theirs = peer.History(
        [[[member.key for member in team] for team in event.teams] for event in events],
        [[-rank for rank in event.outcome.values] for event in events],
        (days - days.min() + 1).astype(int).tolist(),
        sigma=model.sigma,
        gamma=FOOTBALL.gamma,
        p_draw=model.p_draw,
    )
    seconds, (_, iterations) = timed(theirs.convergence, verbose=False)
    note = f"{iterations} iterations; joint EP takes {ours['seconds'] / seconds:.3f} of this"
    return [ours, _row("trueskillthroughtime: the same", history, seconds, note)]


def f1(data: Path) -> list[Row]:
    """Time joint EP on races."""
    _read(F1, data).converge(method="joint")  # Fields have kernels of their own.
    return [_joint(F1.name, _read(F1, data))]


def tour(data: Path) -> list[Row]:
    """Time joint EP on the ATP tour tier."""
    return [_joint(TOUR.name, _read(TOUR, data))]


def contrast(data: Path) -> list[Row]:
    """Time a factorized fit of all of ATP, and the first `skill_difference` on it."""
    league(3_000, 30).converge().skill_difference(0, 1, time=3, other_time=50)
    history = _read(ATP, data)
    fit_seconds, fit = timed(history.converge)
    times = {"time": np.datetime64("1980-07-01"), "other_time": np.datetime64("2015-07-01")}
    seconds, gap = timed(fit.skill_difference, "Bjorn Borg", "Novak Djokovic", **times)
    note = f"Borg in July 1980 less Djokovic in July 2015: {gap.mu:.2f} ± {gap.sigma:.2f}"
    return [
        _row(f"Factorized EP: {ATP.name}", history, fit_seconds),
        _row("`skill_difference` on that fit", history, seconds, note),
    ]
