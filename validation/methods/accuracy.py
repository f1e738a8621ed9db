"""Each fast method against exact answers, and where importance sampling stops being trusted."""

from pathlib import Path
from typing import Any

import numpy as np

import ttt_pp as ttt
from ttt_pp.checks import scenarios
from ttt_pp.checks.estimates import Estimate
from ttt_pp.model.internal import inside

Row = dict[str, Any]


def _errors(fit: ttt.Posterior, exact: Estimate) -> Row:
    frame, truth = fit.to_frame(), exact.skills
    ratios = frame["sigma"].to_numpy() / truth.sigma
    return {
        "mean": round(float(np.abs((frame["mu"].to_numpy() - truth.mu) / truth.sigma).max()), 4),
        "sigma": round(float(ratios[np.abs(np.log(ratios)).argmax()]), 4),
        "evidence": round(fit.log_evidence() - exact.log_evidence, 4),
    }


def accuracy(_data: Path | None) -> list[Row]:
    """Return the worst error of any skill, and that of the evidence, in each built-in scenario."""
    rows = []
    for name, scenario in scenarios().items():
        history = scenario.history()
        fits = {
            "factorized": history.converge(),
            "corrected": history.converge(method="corrected"),
            "joint": history.converge(method="joint"),
            "importance": history.sample(method="importance", random_seed=0),
        }
        exact = scenario._exact(inside(history).record)
        errors = {method: _errors(fit, exact) for method, fit in fits.items()}
        trusted = fits["importance"].convergence.converged
        rows.append({"scenario": name, "hard": scenario.hard, "trusted": trusted, **errors})
    return rows


def league(games: int, players: int, sigma: float = 1.6) -> ttt.History:
    """Return a simulated league of random pairings, in which a day has half a game a player."""
    rng, outcome = np.random.default_rng(0), ttt.Outcome.ranking([0, 1])
    fixtures = ttt.History(sigma=sigma)
    pairs = (rng.choice(players, 2, replace=False).tolist() for _ in range(games))
    fixtures.add_events(
        ttt.Event(2 * number // players, [[first], [second]], outcome)
        for number, (first, second) in enumerate(pairs)
    )
    return ttt.simulate(fixtures, random_seed=0)[0]


def _unbeaten(pairs: int) -> ttt.History:
    history = ttt.History()
    for pair, time in np.ndindex(pairs, 10):
        history.record_winner(2 * pair, 2 * pair + 1, time)
    return history


def trust(_data: Path | None) -> list[Row]:
    """Return importance sampling's diagnostics as histories grow larger, or more skewed."""
    histories = {
        f"League of {players}, {games:,} games": league(games, players)
        for games, players in ((100, 10), (1_000, 30), (1_000, 200), (1_000, 1_000))
    }
    histories |= {f"Ten straight wins, {count} times over": _unbeaten(count) for count in (3, 20)}
    rows = []
    for name, history in histories.items():
        fit = history.sample(20_000, method="importance", random_seed=0)
        rows.append(
            {
                "history": name,
                "ess": round(float(fit.diagnostics["ess"])),
                "pareto_k": round(float(fit.diagnostics["pareto_k"]), 2),
                "evidence_error": round(fit.log_evidence_error(), 3),
                "trusted": fit.convergence.converged,
            }
        )
    return rows
