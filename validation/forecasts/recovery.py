"""Check tuning and comparison on simulated leagues, whose true model is known."""

import math
from collections import Counter
from typing import Any

import numpy as np

import ttt_pp as ttt
from ttt_pp.model.arrays import Floats
from validation.forecasts import protocol
from validation.pages import table


def league(
    seed: int,
    *,
    players: int = 8,
    rounds: int = 30,
    size: int = 2,
    scored: bool = False,
    **model: Any,
) -> ttt.History:
    """Return a league in which everyone plays once a round, with results drawn from the model."""
    rng = np.random.default_rng(seed)
    history = ttt.History(sigma=1.5, drift=ttt.ConstantDrift(0.2)).with_model(**model)
    outcome = (ttt.Outcome.scores if scored else ttt.Outcome.ranking)(list(range(size)))
    history.add_events(
        ttt.Event(time, [[f"p{who}"] for who in group], outcome)
        for time in range(rounds)
        for group in rng.permutation(players).reshape(-1, size)
    )
    return ttt.simulate(history, random_seed=rng)[0]


def coverage(
    names: list[str], leagues: int, *, level: float = 0.95, method: Any = "auto", **design: Any
) -> dict[str, float]:
    """Return how often each interval holds the truth. Searches start from the usual defaults."""
    covered = dict.fromkeys(names, 0)
    for seed in range(leagues):
        history = league(seed, **design)
        truth, start = history.model.values(), history.with_model(sigma=6, gamma=0.03)
        for name, ends in ttt.tune(start, names, level=level, method=method).intervals.items():
            covered[name] += ends[0] <= truth[name] <= ends[1]
    shares = {name: count / leagues for name, count in covered.items()}
    return shares | {"leagues": leagues, "error": math.sqrt(level * (1 - level) / leagues)}


def gamma_by_curve_and_nuts(history: ttt.History, *, scale: float = 0.5) -> dict[str, Any]:
    """Return gamma's posterior under a half-normal prior, from each evidence curve and by NUTS."""
    import pymc as pm

    from ttt_pp.engines.diagnostics import monte_carlo_errors

    fit = history.sample(priors={"gamma": pm.HalfNormal.dist(scale)}, random_seed=1)
    draws = np.asarray(fit.parameters["gamma"])
    errors = monte_carlo_errors(draws[:, :, None])
    found: dict[str, Any] = {
        "nuts": {"mean": draws.mean(), "sd": draws.std(), "converged": fit.convergence.converged},
        "nuts_error": {"mean": errors[0][0], "sd": errors[1][0]},
    }
    grid = (np.arange(100) + 0.5) * 3 * scale / 100
    for method in ("joint", "factorized", "filter"):
        engine: Any = method
        curve = ttt.tune(history, ["gamma"], method=engine, level=None).curve("gamma", grid)
        found[method] = _moments(grid, curve - (grid / scale) ** 2 / 2)
    return found


def _moments(grid: Floats, log_density: Floats) -> dict[str, float]:
    weights = np.exp(log_density - log_density.max())
    mean = float(np.average(grid, weights=weights))
    return {"mean": mean, "sd": math.sqrt(np.average((grid - mean) ** 2, weights=weights))}


DRIFTS = {
    "walk": ttt.ConstantDrift(0.3),
    "reverting": ttt.MeanRevertingDrift(0.8, 5),
    "jumps": ttt.ConstantDrift(0.1) + ttt.JumpDrift((20, 40), 1.5),
}


def choices(leagues: int) -> dict[str, dict[str, int]]:
    """Count, for each generating drift, which drift the comparison puts first."""
    counts = {}
    for name, truth in DRIFTS.items():
        picks = []
        for seed in range(leagues):
            history = league(seed, players=12, rounds=60, scored=True, drift=truth)
            models = {other: history.with_model(drift=drift) for other, drift in DRIFTS.items()}
            picks.append(ttt.compare(models, ["gamma", "timescale", "jump"]).best)
        counts[name] = dict(Counter(picks))
    return counts


def _tables(results: dict[str, Any]) -> str:
    covered = [
        [name, ", ".join(f"`{p}` {row[p]:.1%}" for p in row if p not in ("leagues", "error"))]
        for name, row in results["coverage"].items()
    ]
    gamma = results["gamma"]
    errors = {"nuts": {n: f" ± {error:.4f}" for n, error in gamma["nuts_error"].items()}}
    moments = [
        [name, *(f"{gamma[name][n]:.4f}{errors.get(name, {}).get(n, '')}" for n in ("mean", "sd"))]
        for name in ("nuts", "joint", "factorized", "filter")
    ]
    picks = [[name, *(row.get(n, 0) for n in DRIFTS)] for name, row in results["choices"].items()]
    tables = [
        table(["Outcomes, engine", "95% intervals that hold the truth"], covered),
        table(["Posterior of `gamma` by", "Mean", "Standard deviation"], moments),
        table(["True drift", *(f"Picks {name}" for name in DRIFTS)], picks),
    ]
    return "\n\n".join(tables)


def main() -> None:
    """Run the three checks."""
    ranked: dict[str, Any] = {"players": 12, "rounds": 40, "p_draw": 0.2}
    names = ["sigma", "gamma", "p_draw"]
    scored = ["sigma", "gamma", "score_sigma"]
    results = {
        "coverage": {
            "ranks, joint": coverage(names, 200, **ranked),
            "ranks, factorized": coverage(names, 200, method="factorized", **ranked),
            "scores, joint": coverage(scored, 200, players=12, rounds=40, scored=True),
        },
        "gamma": gamma_by_curve_and_nuts(league(0, **ranked)),
        "choices": choices(10),
    }
    protocol.publish("recovery", results, _tables(results))


if __name__ == "__main__":
    main()
