"""Small raw cases with own draw margins, members' statistics, or both."""

import numpy as np

MARGINS = {"margin_sigma": 0.3, "margin_drift_scale": 0.4}
STATISTICS = {"statistic_mu": 12.0, "statistic_scale": 3.0, "statistic_sigma": 0.8}
KINDS = {"margins": MARGINS, "statistics": STATISTICS, "both": MARGINS | STATISTICS}


def case_of(kind, events=6):
    """Mix uneven teams, weights, noise, own betas, missing statistics and a shared effect."""
    rng, model = np.random.default_rng(0), KINDS[kind]
    case = {
        "model": {"mu": 0.5, "sigma": 1.2, "beta": 0.8, "gamma": 0.3, "p_draw": 0.35} | model,
        "competitors": {
            "home": {"mu": 0.0, "sigma": 1.0, "beta": 0.0, "drift_scale": 0.0, "effect": True},
            "a": {"drift_scale": 2.0, "beta": 1.5},
        },
        "events": [],
    }
    for number in range(events):
        players = rng.permutation(list("abcde")).tolist()
        teams = [players[:2], players[2 : 3 + number % 2]]
        ranks = [[0, 1], [0, 0], [1, 0]][number % 3]
        if kind == "statistics" and number % 4 == 3:
            teams, ranks = [*teams, players[4:]], [1, 0, 1]
        seen = [[float(rng.integers(6, 20)) for _ in team] for team in teams]
        seen[0][number % 2] = None
        for side in range(number % 3):
            teams[side], seen[side] = [*teams[side], "home"], [*seen[side], None]
        weights = [rng.choice([0.5, 1, 1.5], len(team)).tolist() for team in teams]
        event = {"time": number // 2, "teams": teams, "ranks": ranks, "weights": weights}
        event["noise"] = [1.0, 1.4][number % 2]
        case["events"].append(event | ({"statistics": seen} if "statistic_mu" in model else {}))
    return case
