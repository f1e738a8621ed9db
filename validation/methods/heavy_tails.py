"""EP's sites on steps that are not Gaussian: against NUTS, against the truth, and on the tour."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ttt_pp as ttt
from validation.benchmark.measuring import timed
from validation.benchmark.workloads import TOUR
from validation.methods.accuracy import Row

_LEAGUES = 50
_DRIFTS = {
    "Student-t": ttt.StudentTDrift(0.3, nu=3),
    "Shocks on a walk": ttt.ConstantDrift(0.15) + ttt.ShockDrift(0.07, 1.0),
}


def league(drift: ttt.Drift, seed: int, players: int, days: int, games: int, **model: Any) -> Any:
    """Simulate a league in which everyone has so many games a day. ``outcome`` may be "scores"."""
    rng = np.random.default_rng(seed)
    pairs = np.concatenate([rng.permutation(players) for _ in range(days * games)]).reshape(-1, 2)
    frame = pd.DataFrame(pairs, columns=["home", "away"])
    frame = frame.assign(time=frame.index // (games * players // 2), home_score=1, away_score=0)
    with warnings.catch_warnings(action="ignore"):
        fixtures = ttt.read_history(frame, sigma=1.5, drift=drift, **model)
    return ttt.simulate(fixtures, random_seed=rng)


def heavy_against_nuts(_data: Path | None) -> list[Row]:
    """Compare joint EP, and the Gaussian of equal variance, with NUTS on leagues of wins."""
    rows = []
    for name, drift in _DRIFTS.items():
        frames, gates, failures = [], 0, 0
        for seed in range(_LEAGUES):
            history = league(drift, seed, 8, 10, 3)[0]
            try:
                fits = {"EP": history.converge(method="joint")}
            except ttt.NotConverged:
                failures += 1
                continue
            fits["Gaussian"] = history.with_model(drift=_equal_walk(drift)).converge(method="joint")
            nuts = history.sample(evidence=False, target_accept=0.9, random_seed=seed)
            gates += nuts.convergence.converged
            frames.append(ttt.cross_check(history, methods=[], fits=fits, nuts=nuts).skills)
        for method, skills in pd.concat(frames).groupby("method", sort=False):
            means, sigmas = skills["mean_error"].abs(), (skills["sigma_ratio"] - 1).abs()
            rows.append(
                {
                    "Steps": name,
                    "Fit": "Joint EP" if method == "EP" else "A walk of equal variance",
                    "Converged": f"{_LEAGUES - failures * (method == 'EP')} of {_LEAGUES}",
                    "NUTS's gate": f"{gates} passed",
                    "Means within 0.1 sd, worst": f"{(means < 0.1).mean():.1%}, {means.max():.2f}",
                    "Sigmas within 15%, worst": f"{(sigmas < 0.15).mean():.1%}, {sigmas.max():.0%}",
                }
            )
    return rows


def _equal_walk(drift: ttt.Drift) -> ttt.Drift:
    own = drift.parameters()
    return ttt.ConstantDrift(
        (own["gamma"] ** 2 + own.get("rate", 0) * own.get("size", 0) ** 2) ** 0.5
    )


def heavy_evidence(_data: Path | None) -> list[Row]:
    """Ask whether the evidence tells shocks from a walk of equal variance."""
    shocks, rows = ttt.ConstantDrift(0.05) + ttt.ShockDrift(0.03, 2.0), []
    for name, truth in (("Shocks", shocks), ("A walk", _equal_walk(shocks))):
        leads = []
        for seed in range(_LEAGUES):
            history = league(truth, seed, 20, 30, 3, outcome="scores", score_scale=1)[0]
            drifts = shocks, _equal_walk(shocks)
            fits = [history.with_model(drift=drift).converge(method="joint") for drift in drifts]
            leads.append(fits[0].log_evidence() - fits[1].log_evidence())
        rows.append(
            {
                "The truth": name,
                "Shocks preferred": f"{np.sum(np.array(leads) > 0)} of {_LEAGUES}",
                "Their lead, nats": f"{np.mean(leads):+.1f} (sd {np.std(leads):.1f})",
            }
        )
    return rows


def heavy_recovery(_data: Path | None) -> list[Row]:
    """Count how often `tune`'s 95% intervals hold the truth."""
    rows, leagues = [], 40
    for drift, start in (
        (ttt.StudentTDrift(0.4, 3), {"gamma": 0.25, "nu": 6}),
        (ttt.ConstantDrift(0.05) + ttt.ShockDrift(0.05, 2), {"rate": 0.1, "size": 1}),
        (ttt.VolatileDrift(0.3, 0.6), {"gamma": 0.2, "spread": 0.3}),
    ):
        found = []
        for seed in range(leagues):
            history = league(drift, seed, 30, 30, 3, outcome="scores", score_scale=1)[0]
            tuned = ttt.tune(history.with_model(**start), list(start), method="joint")
            found.append([[tuned.values[name], *tuned.intervals[name]] for name in start])
        for name, (values, low, high) in zip(start, np.transpose(found, (1, 2, 0)), strict=True):
            truth = drift.parameters()[name]
            held = ((low <= truth) & (truth <= high)).sum()
            rows.append(
                {
                    "Drift": repr(drift),
                    "Parameter": name,
                    "Median estimate": f"{np.median(values):.3g}",
                    "Intervals that hold it": f"{held} of {leagues}",
                }
            )
    return rows


def heavy_tour(data: Path) -> list[Row]:
    """Time Student-t steps on the tour, and list the likeliest shocks."""
    plain = ttt.read_history(TOUR.frame(data), sigma=1.6, gamma=0.036)
    drifts = {"plain": plain.model.drift, "heavy": ttt.StudentTDrift(0.036, nu=3)}
    seconds, fits = {}, {}
    for name, drift in drifts.items():
        runs = [timed(plain.with_model(drift=drift).converge) for _ in range(4)]
        seconds[name], fits[name] = min(run[0] for run in runs), runs[0][1]
    largest = fits["heavy"].shocks()
    cost = {
        "Iterations: plain, Student-t": ", ".join(
            str(f.convergence.iterations) for f in fits.values()
        ),
        "Time ÷ the plain fit's": f"{seconds['heavy'] / seconds['plain']:.1f}",
    }
    listed = [
        {
            "Player": row.competitor,
            "Between": f"{row.start:%Y-%m-%d} and {row.end:%Y-%m-%d}",
            "Probability": f"{row.probability:.2f}",
            "Change": f"{row.change:+.1f}",
        }
        for row in largest.head(8).itertuples()
    ]
    return [{"cost": cost, "shocks": listed}]
