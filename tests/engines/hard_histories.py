"""Histories on which plain sweeps crawl, or parallel ones diverge."""

import numpy as np

import ttt_pp as ttt


def _played(fixtures, *, truth=1.5, **model):
    """Give fixtures of (time, teams) outcomes drawn from skills of a moderate spread."""
    history = ttt.History(**(model | {"sigma": truth}))
    history.add_events(
        [ttt.Event(time, teams, ttt.Outcome.ranking(range(len(teams)))) for time, teams in fixtures]
    )
    return ttt.simulate(history, random_seed=0)[0].with_model(sigma=model.get("sigma", 6))


def _pairs(rng, players, games, span=100, offset=0):
    chosen = (rng.choice(players, 2, replace=False) + offset for _ in range(games))
    return [(int(rng.integers(span)), [[a], [b]]) for a, b in chosen]


def _teams(rng, players, sizes):
    chosen = iter(rng.choice(players, sum(sizes), replace=False).tolist())
    return [[next(chosen) for _ in range(size)] for size in sizes]


def fixed_rosters(rng, games=300):
    rosters = np.arange(30).reshape(6, 5)
    return _played([(t, rng.choice(rosters, 2, replace=False).tolist()) for t in range(games)])


def free_for_all(rng):
    return _played([(t, rng.permutation(1000)[:, None].tolist()) for t in range(2)])


def lopsided_pair(rng):
    history = ttt.History()
    for time in range(300):
        history.record_winner("a", "b", time)
    return history


def one_time(rng):
    return _played(_pairs(rng, 30, 2000, span=1))


def wide_prior(rng):
    return _played(_pairs(rng, 20, 1000), sigma=1000)


def no_drift(rng):
    return _played(_pairs(rng, 20, 2000), drift=ttt.ConstantDrift(0))


def separate_pools(rng):
    return _played([game for pool in range(40) for game in _pairs(rng, 5, 80, offset=5 * pool)])


def barely_connected(rng):
    games = [game for pool in range(8) for game in _pairs(rng, 6, 300, offset=6 * pool)]
    return _played(games + [(50, [[6 * pool], [6 * pool + 6]]) for pool in range(7)])


def uneven_teams(rng):
    sizes = ([1, 2], [2, 2], [3, 2, 1])
    return _played([(t // 5, _teams(rng, 25, sizes[t % 3])) for t in range(900)], mu=1)


def rarely_uneven(rng):
    return _played([(t // 5, _teams(rng, 25, [2, 2 + (t % 200 == 0)])) for t in range(1000)])


def weights(rng):
    def weighted(team):
        return [ttt.Member(key, weight=rng.uniform(0.2, 1)) for key in team]

    return _played([(t // 5, list(map(weighted, _teams(rng, 25, [2, 2])))) for t in range(800)])


def effects(rng):
    cars = [ttt.Member(f"car{number}", effect=True) for number in range(4)]
    return _played(
        [(t, [[*team, cars[team[0] % 4]] for team in _teams(rng, 16, [1] * 8)]) for t in range(120)]
    )


def elo_scale(rng):
    model = {"mu": 1500, "sigma": 400, "beta": 200, "drift": ttt.ConstantDrift(4), "p_draw": 0.2}
    return _played(_pairs(rng, 20, 1000), truth=300, **model)


ALL = [
    fixed_rosters,
    free_for_all,
    lopsided_pair,
    one_time,
    wide_prior,
    no_drift,
    separate_pools,
    barely_connected,
    uneven_teams,
    rarely_uneven,
    weights,
    effects,
    elo_scale,
]
