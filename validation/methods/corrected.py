"""Corrected EP against joint EP at real size, and what tuning by its evidence recovers."""

from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import ttt_pp as ttt
from ttt_pp.selection.objectives import Scorer
from validation.benchmark.measuring import peak_megabytes, timed
from validation.benchmark.workloads import ATP, FOOTBALL, TOUR
from validation.methods.accuracy import Row, league

_SEEDS = 20
_EFFECTS, _REPLICATES = (0.0, 0.1, 0.2, 0.3), 5


def regions(count: int = 10, size: int = 100, games: int = 40_000) -> ttt.History:
    """Return a simulated league in which one game in 500 may leave its region."""
    rng = np.random.default_rng(0)
    home = rng.integers(count, size=games)
    away = np.where(rng.random(games) < 0.002, rng.integers(count, size=games), home)
    first = rng.integers(size, size=games)
    second = (first + rng.integers(1, size, games)) % size
    columns = {"winner": home * size + first, "loser": away * size + second}
    frame = pd.DataFrame({"time": np.sort(rng.integers(2_000, size=games)), **columns})
    return ttt.simulate(ttt.read_history(frame, sigma=1.6, gamma=0.02), random_seed=rng)[0]


def _fastest(history: ttt.History, **options: Any) -> tuple[float, ttt.Posterior]:
    return min((timed(history.converge, **options) for _ in range(3)), key=lambda run: run[0])


def _against_joint(name: str, history: ttt.History) -> Row:
    (plain_seconds, plain), joint = (
        _fastest(history),
        history.converge(method="joint", epsilon=1e-4),
    )
    seconds, fit = _fastest(history, method="corrected")
    errors = {
        label: (one.to_frame()["sigma"] / joint.to_frame()["sigma"] - 1).abs()
        for label, one in (("factorized", plain), ("corrected", fit))
    }
    return {
        "History": name,
        "Sigmas' rms error": f"{np.sqrt((errors['corrected'] ** 2).mean()):.2%}",
        "As reported": f"{fit.diagnostics['sigma_error_rms']:.2%}",
        "Within 5%": f"{(errors['corrected'] <= 0.05).mean():.2%}",
        "Evidence's error": f"{fit.log_evidence() - joint.log_evidence():+.2f} ± "
        f"{fit.log_evidence_error():.2f}",
        "Factorized: sigmas, evidence": f"{np.sqrt((errors['factorized'] ** 2).mean()):.0%}, "
        f"{plain.log_evidence() - joint.log_evidence():+.0f}",
        "Time ÷ factorized": f"{seconds / plain_seconds:.0f}",
    }


def corrected(data: Path) -> list[Row]:
    """Set the default corrected fit beside joint EP's."""
    histories = {one.name: one.history(one.frame(data)) for one in (FOOTBALL, TOUR)}
    histories["Ten barely connected regions"] = regions()
    return [_against_joint(name, history) for name, history in histories.items()]


def corrected_errors(data: Path) -> list[Row]:
    """Set the reported errors on football beside the spread over seeds."""
    history = FOOTBALL.history(FOOTBALL.frame(data))
    fits = [history.converge(method="corrected", random_seed=seed) for seed in range(_SEEDS)]
    sigmas = np.array([fit.to_frame()["sigma"] for fit in fits])
    spread = np.sqrt(np.mean(sigmas.var(axis=0, ddof=1) / sigmas.mean(axis=0) ** 2))
    reported = np.array([[f.log_evidence_error(), f.diagnostics["sigma_error_rms"]] for f in fits])
    evidence, sigma = np.sqrt((reported**2).mean(axis=0))
    seen = np.std([fit.log_evidence() for fit in fits], ddof=1)
    return [
        {"Football": name, "Evidence, nats": f"{nats:.2f}", "Sigmas, rms": f"{share:.2%}"}
        for name, nats, share in (
            ("Reported error", evidence, sigma),
            (f"Spread over {_SEEDS} seeds", seen, spread),
        )
    ]


def corrected_size(data: Path) -> list[Row]:
    """Time a corrected fit of all of ATP."""
    league(3_000, 30).converge(method="corrected")
    history = ATP.history(ATP.frame(data))
    seconds, fit = timed(history.converge, method="corrected")
    note = f"{fit.diagnostics['probes']} probes; process peak {peak_megabytes():,.0f} MB"
    task = f"Corrected EP: {ATP.name}"
    return [{"task": task, "events": len(history), "seconds": round(seconds, 4), "note": note}]


def _surfaces(data: Path, **options: Any) -> tuple[ttt.History, ttt.History]:
    """Return the tour since 2015, without and with an effect for each player and surface."""
    frame = TOUR.frame(data)
    model: dict[str, Any] = {"since": 2015, "sigma": 1, "gamma": 0.015} | options
    effects = ttt.read_history(frame, competitor_effect="surface", effect_sigma=0.2, **model)
    return ttt.read_history(frame, **model), effects


def _without_effects(history: ttt.History) -> ttt.History:
    plain = ttt.History(sigma=history.model.sigma, drift=history.model.drift)
    plain.add_events(
        ttt.Event(event.time, [[team[0].key] for team in event.teams], event.outcome)
        for event in history.events()
    )
    return plain


def _lead(plain: ttt.History, effects: ttt.History, **options: Any) -> str:
    table = ttt.compare({"plain": plain, "surfaces": effects}, ["effect_sigma"], **options).table
    lead = table.loc["surfaces", "integrated"] - table.loc["plain", "integrated"]
    return f"{lead:+.1f} ± {table['integrated_se'].max():.1f} ({table['engine'].iloc[0]})"


def effects(data: Path) -> list[Row]:
    """Tune and compare with default options, on simulated results and on the real ones."""
    (plain, fixtures), rows = _surfaces(data), []
    for place, truth in enumerate(_EFFECTS):
        model = fixtures.with_model(effect_sigma=max(truth, 1e-9))
        seeds = range(place * _REPLICATES, (place + 1) * _REPLICATES)
        replays = [
            ttt.simulate(model, random_seed=s)[0].with_model(effect_sigma=0.2) for s in seeds
        ]
        found = [ttt.tune(replay, ["effect_sigma"]) for replay in replays]
        ends = np.array([tuning.intervals["effect_sigma"] for tuning in found])
        held = ((ends[:, 0] <= truth) & (truth <= ends[:, 1])).sum()
        values = ", ".join(f"{tuning.values['effect_sigma']:.2f}" for tuning in found)
        lead = _lead(_without_effects(replays[0]), replays[0])
        rows.append((f"Simulated with {truth:g}", values, f"{held} of {_REPLICATES}", lead))
    real = ttt.tune(fixtures, ["effect_sigma"])
    interval = "{:.2f} to {:.2f}".format(*real.intervals["effect_sigma"])
    rows.append(("Real", f"{real.values['effect_sigma']:.2f}", interval, _lead(plain, fixtures)))
    few = _surfaces(data, top_competitors=120)
    for method in ("auto", "joint"):
        tuned = ttt.tune(few[1], ["effect_sigma"], method=method, level=None)
        gain = tuned.score - few[0].fit(tuned.method).log_evidence()
        value, how = (
            f"{tuned.values['effect_sigma']:.2f}",
            f"{gain:+.1f} at the best ({tuned.method})",
        )
        rows.append(("Real, the 120 most active", value, "", how))
    rows.append(("The same, integrated", "", "", _lead(*few)))
    header = "Results", "Tuned `effect_sigma`", "95% intervals", "Surfaces' lead, nats"
    return [dict(zip(header, row, strict=True)) for row in rows]


def gradients(data: Path) -> list[Row]:
    """Tune five parameters on the tour, with the fixed point's gradients and by differences."""
    drift = ttt.ConstantDrift(0.015) + ttt.ExperienceDrift(0.5, 20)
    history = ttt.read_history(
        TOUR.frame(data), sigma=1, drift=drift, competitor_effect="surface", effect_sigma=0.2
    )
    runs = {"With gradients": timed(ttt.tune, history, level=None)}
    with mock.patch.object(Scorer, "slopes", return_value=None):
        runs["Without"] = timed(ttt.tune, history, level=None)
    return [
        {
            "Search": name,
            "Fits": t.fits,
            "Seconds": round(seconds),
            "Best evidence": f"{t.score:,.2f}",
        }
        for name, (seconds, t) in runs.items()
    ]
