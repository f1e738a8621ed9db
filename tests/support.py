"""Helpers that tests share: raw cases, their histories, and random ones."""

import numpy as np
import pandas as pd

import ttt_pp as ttt
from ttt_pp import likelihoods
from ttt_pp.model.internal import inside


def history_of(case, **changes):
    """Build the history of a raw case, shaped like those of ``reference.stored``."""
    model = dict(case["model"])
    drift = ttt.ConstantDrift(model.pop("gamma", 0.03))
    model["fields"] = case.get("fields", "chained")
    for kind in ("rank_likelihood", "score_likelihood"):
        for name, values in case.get(kind, {}).items():
            model[kind] = likelihoods.BUILT_IN[name](**values)
    history = ttt.History(**({"drift": drift} | model | changes))
    for key, own in case.get("competitors", {}).items():
        history.register(
            key,
            prior=ttt.Gaussian(own["mu"], own["sigma"]) if "sigma" in own else None,
            beta=own.get("beta"),
            drift_scale=own.get("drift_scale"),
            effect=own.get("beta") == 0,
        )
    history.add_events([event_of(raw) for raw in case["events"]])
    return history


def event_of(raw):
    weights = raw.get("weights") or [[1.0] * len(team) for team in raw["teams"]]
    statistics = raw.get("statistics") or [[None] * len(team) for team in raw["teams"]]
    teams = [
        [ttt.Member(key, weight=w, statistic=seen) for key, w, seen in zip(*team, strict=True)]
        for team in zip(raw["teams"], weights, statistics, strict=True)
    ]
    if "scores" in raw:
        outcome = ttt.Outcome.scores(
            raw["scores"], score_sigma=raw.get("score_sigma"), ranks=raw.get("ranks")
        )
    else:
        outcome = ttt.Outcome.ranking(raw["ranks"])
    stakes = {name: raw[name] for name in ("importance", "noise") if name in raw}
    return ttt.Event(raw["time"], teams, outcome, **stakes)


def moments(fit, labels):
    """Return a fit's means and sigmas at the given ``(key, time)`` pairs."""
    table = inside(fit).record.table
    skills = table.layout.skills
    found = zip(skills.competitor, skills.time, strict=True)
    place = {(table.keys[who], time): skill for skill, (who, time) in enumerate(found)}
    chosen = [place[key, time] for key, time, *_ in labels]
    return inside(fit).solution.mean[chosen], np.sqrt(inside(fit).solution.variance[chosen])


def random_case(seed, *, events=12, scores=0.25):
    """Return a small raw case that mixes every feature, in two pools that never meet."""
    rng = np.random.default_rng(seed)
    case = {
        "model": {
            "mu": float(rng.choice([0, 2])),
            "sigma": rng.uniform(0.5, 3),
            "beta": rng.uniform(0.5, 1.5),
            "gamma": float(rng.choice([0, 0.05, 0.3])),
            "p_draw": rng.uniform(0.05, 0.3),
            "score_sigma": rng.uniform(0.5, 2),
        },
        "competitors": {
            "home": {"mu": 0.0, "sigma": 1.0, "beta": 0.0, "drift_scale": 0.0},
            "a0": {"mu": 1.0, "sigma": 0.5, "drift_scale": 0.0},
            "a1": {"drift_scale": 2.0, "beta": 2.0},
        },
        "events": [],
    }
    for _ in range(events):
        pool = "a" if rng.random() < 0.8 else "b"
        players = [f"{pool}{number}" for number in rng.permutation(8)]
        count = rng.choice([2, 2, 2, 3, 4])
        teams = [[players.pop() for _ in range(rng.choice([1, 1, 2]))] for _ in range(count)]
        for team in teams:
            if pool == "a" and rng.random() < 0.2:
                team.append("home")
        event = {"time": int(rng.integers(8)), "teams": teams}
        if rng.random() < 0.3:
            event["weights"] = [rng.choice([0, 0.5, 1, 1.5], len(team)).tolist() for team in teams]
            for shares in event["weights"]:
                shares[0] = shares[0] or 1.0
        if rng.random() < scores:
            event["scores"] = rng.normal(0, 2, count).round(1).tolist()
        else:
            event["ranks"] = rng.integers(count + 1, size=count).tolist()
        case["events"].append(event)
    return case


def ring(players, *, games, reach, at_home=False, surfaces=0, seed=0, **model):
    """Simulated duels over 1,000 days, between players at most ``reach`` apart on a ring."""
    rng, count = np.random.default_rng(seed), players * games // 2
    first = rng.integers(players, size=count)
    second = (first + rng.integers(1, reach + 1, size=count)) % players
    skill = rng.normal(size=players)
    won = 1 * (skill[first] - skill[second] > rng.normal(0, 2**0.5, count))
    columns = {"home_team": first, "away_team": second, "home_score": won, "away_score": 1 - won}
    frame = pd.DataFrame({"time": np.arange(count) * 1000 // count, **columns})
    if surfaces:
        frame["surface"], model["competitor_effect"] = rng.integers(surfaces, size=count), "surface"
    return ttt.read_history(frame, home_advantage=at_home, **{"sigma": 1.6} | model)
