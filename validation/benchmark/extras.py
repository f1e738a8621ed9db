"""Measurements of this engine alone: the floor, iteration counts, refits and whole processes."""

import math
import subprocess
import sys
from pathlib import Path
from statistics import median

import numba
import numpy as np
import pandas as pd

import ttt_pp as ttt
from ttt_pp.likelihoods.probit import tilt_win
from ttt_pp.model.arrays import Floats
from ttt_pp.model.internal import inside
from validation.benchmark.measuring import timed
from validation.benchmark.workloads import ATP, DOUBLES, F1, FOOTBALL, TOUR

GRID = [(sigma, gamma) for sigma in (1.6, 6) for gamma in (0.01, 0.03)]


@numba.njit(error_model="numpy")
def _by_library(leads: Floats) -> float:
    total = 0.0
    for lead in leads:
        total += math.exp(-0.5 * lead * lead) / math.erfc(-lead * math.sqrt(0.5))
    return total


@numba.njit(error_model="numpy")
def _by_table(leads: Floats) -> float:
    total = 0.0
    for lead in leads:
        total += tilt_win(lead, 1.0, 0.0)[0]
    return total


def floor() -> dict[str, float]:
    """Return the seconds that one update's special function takes, done in each of two ways."""
    leads = np.random.default_rng(0).normal(0.5, 1, 1_000_000)
    ways = {"library": _by_library, "table": _by_table}
    return {
        name: min(timed(way, leads)[0] for _ in range(4)) / len(leads) for name, way in ways.items()
    }


def iteration_counts(data: Path) -> dict[str, list[int]]:
    """Return the iterations that each file needs at each ``(sigma, gamma)`` of `GRID`."""
    histories = {w.name: w.history(w.frame(data)) for w in (TOUR, ATP, DOUBLES, F1, FOOTBALL)}
    at_home = FOOTBALL.history(FOOTBALL.frame(data), home_advantage=True)
    histories["Football, with a home effect"] = at_home
    for tier in (TOUR, ATP):
        on_surfaces = tier.history(tier.frame(data), competitor_effect="surface")
        histories[f"{tier.name}, with surface effects"] = on_surfaces
    return {
        name: [
            history.with_model(sigma=s, gamma=g).converge().convergence.iterations for s, g in GRID
        ]
        for name, history in histories.items()
    }


def refit(data: Path) -> dict[str, float]:
    """Add the busiest week of the tour tier's last year to a fit of all that came before it."""
    frame = TOUR.frame(data)
    week = pd.to_datetime(frame["date"]).dt.to_period("W")
    busiest = week[week > week.max() - 52].value_counts().idxmax()
    frame, is_new = frame[week <= busiest], week[week <= busiest] == busiest
    history = TOUR.history(frame[~is_new])
    history.converge()
    history.add_events(TOUR.history(frame[is_new]).events())
    warm, cold = history.converge(), history.with_model().converge()
    return {
        "events": int(is_new.sum()),
        "warm": warm.convergence.iterations,
        "cold": cold.convergence.iterations,
        "apart": float(np.abs(inside(warm).solution.mean - inside(cold).solution.mean).max()),
    }


def whole_process(data: Path) -> dict[str, float]:
    """Return the seconds of ``ttt-pp rate`` on all of ATP, and of its unavoidable parts."""
    path = data / str(ATP.file)
    command = [sys.executable, "-m", "ttt_pp", "rate", str(path), "--sigma=1.6", "--gamma=0.036"]

    def rate() -> float:
        return timed(subprocess.run, command, check=True, capture_output=True)[0]

    def fit() -> float:
        return timed(ttt.read_history(path, sigma=1.6, drift=ttt.ConstantDrift(0.036)).converge)[0]

    def read() -> float:
        return timed(pd.read_csv, path)[0]

    return {way.__name__: median([way() for _ in range(4)][1:]) for way in (rate, fit, read)}
