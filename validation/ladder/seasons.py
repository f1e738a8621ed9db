"""Play one field of entrants under each policy, and score every way of ranking it."""

from collections.abc import Mapping

import numpy as np

from ttt_pp.ladder import Ladder, Policy, Season, SimulatedVersion
from ttt_pp.ladder.simulation import Simulation
from ttt_pp.model.arrays import Floats

MODELS, WEEKS = 12, 4

# Each policy is scored on the eve of its finals and, where they are played, after them.
POLICIES = {
    "no rounds": (Policy(), True),
    "no rounds, information": (Policy(matchmaking="information"), False),
    "rounds, no floor": (Policy(rounds=True, sigma_floor=0), False),
    "rounds": (Policy(rounds=True), True),
    "rounds, information": (Policy(rounds=True, matchmaking="information"), True),
}

Measures = dict[str, float]
Cell = tuple[str, str]  # a policy and a way of ranking


def play(seed: int) -> dict[Cell, Measures]:
    """Return the measures of every cell. The seed gives each policy the same entrants."""
    cells: dict[Cell, Measures] = {}
    for name, (policy, finals) in POLICIES.items():
        with Ladder(":memory:") as ladder:
            run = Simulation(
                ladder,
                "game",
                "season",
                random_seed=seed,
                policy=Policy.from_dict(policy.to_dict() | {"random_seed": seed}),
                models=MODELS,
                weeks=WEEKS,
            )
            run.play_weeks()
            cells |= _score(name, run.season, run.truth)
            if finals:
                run.play_finals()
                cells |= _score(f"{name}, finals", run.season, run.truth)
    return cells


def _score(
    name: str, season: Season, truth: Mapping[int, SimulatedVersion]
) -> dict[Cell, Measures]:
    rows = [row for row in season.standings() if not row.baseline]
    skill = np.array([truth[row.version].skill for row in rows])
    founders = {version.model for version in truth.values() if version.day == 0}
    early = np.array([row.model in founders for row in rows])
    history = season.to_history()
    by_version, by_model = history.converge(), season.to_history(by="model").converge()
    prior = season.policy.mu, season.policy.sigma
    fitted = [by_version.current_skill(f"{row.model}@{row.version}") for row in rows]
    mu, sigma = np.array([(each.mu, each.sigma) if each else prior for each in fitted]).T
    pooled = [by_model.current_skill(row.model) for row in rows]
    rankings = {
        "mu - 3 sigma": np.array([row.rating for row in rows]),
        "mu": np.array([row.mu for row in rows]),
        "re-rated mu - 3 sigma": mu - 3 * sigma,
        "re-rated mu": mu,
        "re-rated mu by model": np.array([each.mu if each else prior[0] for each in pooled]),
    }
    return {
        (name, ranking): {"matches": len(history), **measure(scores, skill, early)}
        for ranking, scores in rankings.items()
    }


def measure(scores: Floats, skill: Floats, early: np.ndarray) -> Measures:
    """Compare one ranking with the truth. All three arrays have shape ``(models,)``."""
    order, true_order = np.argsort(-scores, kind="stable"), np.argsort(-skill, kind="stable")
    excess, places_gained = scores - skill, np.argsort(true_order) - np.argsort(order)
    return {
        "early_points": float(excess[early].mean() - excess[~early].mean()),
        "early_places": float(places_gained[early].mean() - places_gained[~early].mean()),
        "place_error": float(np.abs(places_gained).mean()),
        "podium": float(set(order[:3]) == set(true_order[:3])),
        "podium_in_order": float(np.array_equal(order[:3], true_order[:3])),
    }
