"""Each engine on one workload: building, iterating, and reaching the fixed point."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist, median
from time import perf_counter
from typing import Any

import numpy as np

import ttt_pp as ttt
from ttt_pp.engines.factorized.marginals import measure, skill_moments
from ttt_pp.engines.factorized.passes import Passes
from ttt_pp.engines.factorized.plan import SweepPlan
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem
from validation.benchmark.measuring import peak_megabytes, timed
from validation.benchmark.workloads import SIGMA, TOUR, Workload, simulated

PEER_DISTANCE = 1e-3
_MOST_PLAIN_SWEEPS = 5000


@dataclass
class Row:
    """One engine on one workload. Times are in seconds."""

    workload: str
    engine: str
    events: int
    build: float
    iteration: float
    iterations: int | None
    fit: float | None
    peak_megabytes: float
    extrapolated: bool = False
    distance: float | None = None
    fit_on_one_thread: float | None = None


def run_ours(workload: Workload, data: Path) -> Row:
    """Time whole fits of new histories, so that each pays for its own layout."""
    small = simulated(20_000) if workload.file is None else workload
    small.history(small.frame(data)).converge()
    frame = workload.frame(data)
    times: dict[str, list[float]] = {"build": [], "iteration": [], "one": [], "two": []}
    is_huge, peak = len(frame) > 2e7, 0.0
    for _ in range(5 if len(frame) < 2e6 else 1):
        for label, threads in (("two", 2), ("one", 1))[: 2 - is_huge]:
            build, history = timed(workload.history, frame)
            seconds, gaps = _fit_once(history, threads)
            times["build"].append(build)
            times[label].append(seconds)
            events, peak = len(history), peak or peak_megabytes()
            if threads == 2:
                times["iteration"].append(median(gaps))
            del history
    build, iteration, two = (median(times[name]) for name in ("build", "iteration", "two"))
    row = Row(workload.name, "ttt-pp", events, build, iteration, len(gaps) + 1, two, peak)
    if not is_huge:
        history = workload.history(frame)
        fits = [inside(history.converge(epsilon=epsilon)).solution.mean for epsilon in (1e-6, 1e-9)]
        row.distance, row.fit_on_one_thread = (
            float(np.abs(np.subtract(*fits)).max()),
            median(times["one"]),
        )
    return row


def _fit_once(history: ttt.History, threads: int) -> tuple[float, list[float]]:
    marks: list[float] = []
    seconds, _ = timed(
        history.converge, threads=threads, progress=lambda _: marks.append(perf_counter())
    )
    return seconds, np.diff(marks).tolist()


def plain_sweeps_needed(workload: Workload, data: Path) -> int | None:
    """Count the unaccelerated iterations that bring every mean within `PEER_DISTANCE`."""
    history = workload.history(workload.frame(data))
    target = inside(history.converge()).solution.mean
    passes = Passes(SweepPlan.of(Problem(inside(history).record)))
    marginals = np.zeros_like(passes.chains.sites)
    passes.carry(inward=True)
    for count in range(1, _MOST_PLAIN_SWEEPS + 1):
        passes.sweep(inward=False, tolerance=1e-6)
        passes.sweep(inward=True, tolerance=1e-6)
        if count % 5 == 0:
            measure(passes, marginals)
            passes.carry(inward=True)
            if np.abs(skill_moments(passes.plan, marginals)[0] - target).max() < PEER_DISTANCE:
                return count
    return None


Games = list[tuple[int, list[list[str]], list[float]]]


def _games(workload: Workload, data: Path) -> tuple[Games, float]:
    """Return (day, teams best first, ranks) in order of time, and the draw probability."""
    history, games = workload.history(workload.frame(data)), []
    for event in history.events():
        order = np.argsort(event.outcome.values, kind="stable")
        teams = [[str(member.key) for member in event.teams[team]] for team in order]
        day = int(inside(history).record.table.clock.position(event.time))
        games.append((day, teams, sorted(event.outcome.values)))
    first = min(day for day, _, _ in games) - 1
    games = [(day - first, teams, ranks) for day, teams, ranks in games]
    return sorted(games, key=lambda game: game[0]), history.model.p_draw


def run_trueskillthroughtime(workload: Workload, data: Path) -> Row:
    """Time one iteration. Converging would take hours, so that figure is extrapolated."""
    import trueskillthroughtime as peer

    games, p_draw = _games(workload, data)
    days, teams, ranks = map(list, zip(*games, strict=True))
    results = [[-rank for rank in each] for each in ranks]
    model = {"sigma": SIGMA, "gamma": workload.gamma, "p_draw": p_draw}
    build, history = timed(peer.History, teams, results, days, **model)
    iteration, _ = timed(history.iteration)
    peak, count = peak_megabytes(), plain_sweeps_needed(workload, data)
    fit = None if count is None else count * iteration
    name = "trueskillthroughtime"
    return Row(workload.name, name, len(games), build, iteration, count, fit, peak, True)


def run_kickscore(workload: Workload, data: Path) -> Row:
    """Time an iteration of the same model, whose probit has unit noise."""
    import kickscore

    games, p_draw = _games(workload, data)
    noise = 2 * len(games[0][1][0])

    def build_model(games: Games) -> Any:
        margin = NormalDist().inv_cdf((1 + p_draw) / 2)
        model: Any = kickscore.TernaryModel(margin=margin) if p_draw else kickscore.BinaryModel()
        for day, teams, ranks in games:
            for key in (key for team in teams for key in team if key not in model.item):
                walk = kickscore.kernel.Wiener(workload.gamma**2 / noise, day, SIGMA**2 / noise)
                model.add_item(key, kernel=walk)
            model.observe(*teams, t=day, **({"tie": ranks[0] == ranks[1]} if p_draw else {}))
        return model

    build_model(games[:100]).fit(max_iter=2)
    build, model = timed(build_model, games)
    once, _ = timed(model.fit, max_iter=1, tol=0)
    thrice, _ = timed(model.fit, max_iter=3, tol=0)
    iteration = (thrice - once) / 2
    return Row(
        workload.name, "kickscore", len(games), build, iteration, None, None, peak_megabytes()
    )


def run_whr(workload: Workload, data: Path) -> Row:
    """Time an iteration, and on the tour tier its own way to converge. Its model is logistic."""
    import whr

    games, _ = _games(workload, data)
    # A logistic of slope 1.702 is nearest to the probit; the noise of a difference is √2.
    elo_a_unit = 1.702 / math.sqrt(2) * 400 / math.log(10)

    def build_base() -> Any:
        base = whr.Base(w2=(workload.gamma * elo_a_unit) ** 2)
        base.create_games(
            [[a, b, "D" if ranks[0] == ranks[1] else "B", day] for day, ([a], [b]), ranks in games]
        )
        return base

    build, base = timed(build_base)
    once, _ = timed(base.iterate, 1)
    iteration = (timed(base.iterate, 6)[0] - once) / 5
    peak, fit = peak_megabytes(), None
    if workload == TOUR:
        fit, _ = timed(build_base().iterate_until_converge, verbose=False)
    return Row(workload.name, "whr", len(games), build, iteration, None, fit, peak)


Runner = Callable[[Workload, Path], Row]
