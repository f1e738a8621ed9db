"""NUTS with default options at real size, and how far each EP is from it there."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ttt_pp as ttt
from ttt_pp.checks.wording import name_of
from ttt_pp.model.internal import inside
from ttt_pp.report import plot_errors
from ttt_pp.report.pages import new_figure, save_figure
from ttt_pp.report.validation_figures import share_legend
from validation.benchmark.measuring import peak_megabytes, timed
from validation.benchmark.workloads import FOOTBALL, TOUR, Workload
from validation.methods.accuracy import Row
from validation.pages import DOCS, shrink

_PEER = "trueskillthroughtime"


def _sampled(name: str, history: ttt.History) -> tuple[ttt.Posterior, Row]:
    seconds, fit = timed(history.sample, random_seed=0)
    found: Any = fit.diagnostics
    run = {
        "History": name,
        "Skills": f"{len(inside(fit).solution.mean):,}",
        "Gate": f"{found['chains']} chains, {'passed' if fit.convergence.converged else 'failed'}",
        "Worst R-hat, limit": f"{found['r_hat']:.3f}, {found['r_hat_limit']:.3f}",
        "ESS: bulk, tail, levels": ", ".join(
            f"{found[f'ess_{n}']:,.0f}" for n in ("bulk", "tail", "levels")
        ),
        "Evidence's error": f"{fit.log_evidence_error():.2f}",
        "Minutes": f"{seconds / 60:.1f}",
        "Peak MB": f"{peak_megabytes():,.0f}",
    }
    print(run, flush=True)
    return fit, run


def _errors(name: str, check: Any) -> list[Row]:
    rows = []
    for method, found in check.verdicts.groupby("method", sort=False):
        means, sigmas, evidence = (
            found.set_index("aspect").loc[n] for n in ("means", "sigmas", "evidence")
        )
        nats = f"{evidence.worst:+.1f} ± {evidence.worst_se:.1f}" if evidence.compared else ""
        rows.append(
            {
                "History": name,
                "Method": name_of(method, capital=True),
                "Means, sd: rms, worst": f"{means.rms:.3f}, {abs(means.worst):.2f}",
                "Sigmas: rms, worst ratio": f"{sigmas.rms:.1%}, {sigmas.worst:.2f}",
                "Evidence, nats": nats,
            }
        )
    return rows


def _peer_ratings(history: ttt.History) -> pd.DataFrame:
    """Return trueskillthroughtime's, whose default model is ours, after its 30 iterations."""
    import trueskillthroughtime as peer

    events, table = list(history.events()), inside(history).record.table
    origin = int(table.time.min()) - 1
    theirs = peer.History(
        [[[member.key for member in team] for team in event.teams] for event in events],
        [[-rank for rank in event.outcome.values] for event in events],
        (table.time - origin).astype(int).tolist(),
        p_draw=history.model.p_draw,
    )
    theirs.convergence(verbose=False)
    curves = theirs.learning_curves().items()
    rows = [(key, day + origin, s.mu, s.sigma) for key, curve in curves for day, s in curve]
    frame = pd.DataFrame(rows, columns=["competitor", "time", "mu", "sigma"])
    return frame.assign(time=table.clock.decode(frame["time"]))


def _real(workload: Workload, data: Path, methods: list[str]) -> tuple[Any, list[Row]]:
    history = ttt.read_history(workload.frame(data))
    nuts, run = _sampled(workload.name, history)
    check = ttt.cross_check(
        history, methods=methods, fits={_PEER: _peer_ratings(history)}, nuts=nuts
    )
    return check, [{"run": run, "errors": _errors(workload.name, check)}]


def nuts_football(data: Path) -> list[Row]:
    """Sample all of football under the default model. The paper has our own methods' errors."""
    return _real(FOOTBALL, data, [])[1]


def nuts_tour(data: Path) -> list[Row]:
    """Sample the tour under the default model."""
    check, rows = _real(TOUR, data, ["factorized", "corrected", "joint"])
    figure, path = new_figure(width=9, height=3.6), DOCS / "images" / "tour_against_nuts.png"
    axes = figure.subplots(1, 2)
    for ax, aspect in zip(axes, ("means", "sigmas"), strict=True):
        plot_errors(check, aspect, ax=ax)
    share_legend(axes)
    save_figure(figure, path)
    shrink(path, path)
    return rows


def nuts_league(_data: Path | None) -> list[Row]:
    """Sample a scored league, where joint EP is exact and so measures NUTS."""
    rng, games, players = np.random.default_rng(0), 6_000, 200
    home = rng.integers(players, size=games)
    sides = {"home": home, "away": (home + rng.integers(1, players, games)) % players}
    frame = pd.DataFrame({"time": np.arange(games), **sides, "home_score": 1, "away_score": 0})
    fixtures = ttt.read_history(frame, outcome="scores", score_scale=1)
    history, name = ttt.simulate(fixtures, random_seed=rng)[0], "A scored league"
    nuts, run = _sampled(name, history)
    check = ttt.cross_check(history, methods=["joint"], nuts=nuts)
    skills = check.skills
    scores = (
        skills["mean_error"] / skills["mean_error_se"],
        (skills["sigma_ratio"] - 1) / skills["sigma_ratio_se"],
    )
    worst = [round(float(each.abs().max()), 2) for each in scores]
    return [{"run": run, "errors": _errors(name, check), "worst_standard_errors": worst}]
