"""Small random histories with every feature, under priors from far too narrow to far too wide."""

import numpy as np

import ttt_pp as ttt


def _drift(rng, gamma):
    walk = ttt.ConstantDrift(gamma)
    drifts = [
        walk,
        walk,
        walk,
        ttt.ConstantDrift(0),
        ttt.SqrtDrift(gamma),
        ttt.SaturatingDrift(gamma, 3),
        ttt.PerAppearanceDrift(gamma),
        ttt.JumpDrift([2, 5], gamma),
        ttt.MeanRevertingDrift(gamma, 20),
        ttt.MaternDrift(gamma, 10),
        walk + ttt.ExperienceDrift(gamma, 5),
        walk + ttt.MeanRevertingDrift(gamma, 2),
    ]
    return drifts[rng.integers(len(drifts))]


def wide_history(seed, low=1e-3, high=1e3):
    """Return a history whose sigma ÷ beta is from ``low`` to ``high``, a third at one of them."""
    rng = np.random.default_rng(seed)
    ratio = low * (high / low) ** np.clip(rng.uniform(-0.1, 1.4), 0, 1)
    beta = rng.choice([1, 1, 25 / 6, 0.1])
    history = ttt.History(
        mu=rng.choice([0, 0, 25]) * beta,
        sigma=ratio * beta,
        beta=beta,
        drift=_drift(rng, rng.choice([0.03, 0.3]) * beta),
        p_draw=rng.choice([0.01, 0.1, 0.3]),
        score_sigma=rng.choice([0.3, 1, 3]) * beta,
        score_scale=rng.choice([1, 3]) / beta,
    )
    players, span = rng.integers(2, 13), rng.choice([1, 3, 8, 50])
    scores, ties, weights, effects, teams, fields = rng.random(6) < 0.5
    if rng.random() < 0.3:
        history.register(0, prior=ttt.Gaussian(beta, beta / 2), drift_scale=0)
        history.register(1, beta=2 * beta, drift_scale=2)
    for _ in range(rng.choice([2, 4, 6, 12, 40])):
        count = min(rng.choice([2, 3, 5]) if fields else 2, players)
        size = rng.integers(count, min(players, 3 * count) + 1) if teams else count
        cuts = np.sort(rng.choice(np.arange(1, size), count - 1, replace=False))
        lineup = []
        for keys in np.split(rng.permutation(players)[:size], cuts):
            shares = rng.choice([0, 0.5, 1, 1.5], len(keys)) if weights else np.ones(len(keys))
            shares[0] = shares[0] or 1
            lineup.append([ttt.Member(int(k), weight=w) for k, w in zip(keys, shares, strict=True)])
            if effects and rng.random() < 0.3:
                lineup[-1].append(ttt.Member(f"car {rng.integers(2)}", effect=True))
        if scores and rng.random() < 0.7:
            outcome = ttt.Outcome.scores(rng.integers(5, size=count))
        else:
            ranks = rng.integers(count + 1, size=count) if ties else rng.permutation(count)
            outcome = ttt.Outcome.ranking(ranks)
        history.add_events([ttt.Event(int(rng.integers(span)), lineup, outcome)])
    return history
