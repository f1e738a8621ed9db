"""A small scored league under sums of drifts, and its exact posterior by dense algebra.

The oracle writes each part as a Gaussian process from its published formula. It uses no state, no
transition and no code of the package.
"""

from datetime import date, timedelta

import numpy as np
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

import ttt_pp as ttt

MU, SIGMA, START = 0.4, 1.3, date(2000, 1, 1)
BORN = {"a": date(1976, 3, 1), "b": date(1969, 7, 9), "c": None}
_rng = np.random.default_rng(0)
# Day, two players and the margin. Some days have two games, and the gaps reach years.
GAMES = [
    (int(day), *map(str, _rng.permutation(list(BORN))[:2]), float(_rng.normal(0, 2)))
    for day in np.cumsum([0, 0, 3, 40, 0, 1, 200, 30, 0, 700, 9, 90, 500, 20])
]

PARTS = {
    "walk": ttt.ConstantDrift(0.03),
    "mean-reverting": ttt.MeanRevertingDrift(0.15, 60),
    "matern": ttt.MaternDrift(0.7, 150),
    "periodic": ttt.PeriodicDrift(0.8, 310),
    "career": ttt.CareerDrift(growth=0.3, games=0.7, bend=-0.4, wear=2.0, rust=0.1),
    "age": ttt.AgeDrift(peak=27, rise=3.0, decline=1.5),
}


def _matern(lag):
    r = 3**0.5 * lag / 150
    return 0.7**2 * (1 + r) * np.exp(-r)


KERNELS = {
    "mean-reverting": lambda lag: 0.15**2 * 60 / 2 * np.exp(-lag / 60),
    "matern": _matern,
    "periodic": lambda lag: 0.8**2 * np.cos(2 * np.pi * lag / 310),
}


def days_of(key, games=GAMES):
    return np.unique([day for day, *sides, _ in games if key in sides])


def career(key, days):
    played = np.array([sum(key in game and game[0] < day for game in GAMES) for day in days])
    folds, gaps = np.log(1 + played / 0.7), np.diff(days, prepend=days[0])
    losses = 2.0 * gaps / 365 * played / 100 + 0.1 * np.log(1 + (gaps / 91.25) ** 2)
    return 0.3 * folds - 0.04 * folds**2 - losses.cumsum()


def age(key, days):
    if BORN[key] is None:
        return 0.0 * days
    years = ((START - BORN[key]).days + days) / 365.25 - 27
    curve = -0.03 * years.clip(None, 0) ** 2 - 0.015 * years.clip(0) ** 2
    return curve - curve[0]


GAINS = {"career": career, "age": age}


def history_of(names, games=GAMES, drift=None):
    """Return the league under the sum of the named parts."""
    drift = drift or sum((PARTS[name] for name in names[1:]), PARTS[names[0]])
    history = ttt.History(mu=MU, sigma=SIGMA, drift=drift)
    for key, born in BORN.items():
        history.register(key, attributes={"born": born})
    for day, one, other, margin in games:
        history.event(START + timedelta(day)).team([one]).team([other]).scores([margin, 0]).commit()
    return history


def _prior(names, key, days, steps):
    """Return each part's mean and loads on independent processes, and those processes' covariance.

    The first skill is N(MU, SIGMA²) in all, so the level starts at it less the passing states.
    """
    count, lag = len(days), np.abs(days[:, None] - days)
    states = [name for name in names if name in KERNELS]
    totals = np.append(0, np.cumsum(steps))
    lasting, kept = np.minimum.outer(totals, totals), np.ones(count)
    if "walk" not in names and states[:1] == ["mean-reverting"]:
        kept = np.exp(-lag[0] / 60)
        lasting = KERNELS[states.pop(0)](lag) - np.outer(kept, kept) * 0.15**2 * 30
    blocks = [SIGMA**2 * np.outer(kept, kept) + lasting, *(KERNELS[n](lag) for n in states)]
    pick = np.split(np.eye(count * len(blocks)), len(blocks))
    parts = {"level": (np.full(count, MU), pick[0] - sum(np.outer(kept, p[0]) for p in pick[1:]))}
    parts |= {name: (np.zeros(count), p) for name, p in zip(states, pick[1:], strict=True)}
    parts |= {name: (GAINS[name](key, days), 0 * pick[0]) for name in names if name in GAINS}
    parts["skill"] = tuple(map(sum, zip(*parts.values(), strict=True)))
    return parts, block_diag(*blocks)


def exact(names, games=GAMES, steps=None):
    """Return the means and sigmas of every ``(key, part)``, "skill" included, and the evidence.

    ``steps`` may give, for some keys, the variance of each step of the walk.
    """
    days = {key: days_of(key, games) for key in BORN if len(days_of(key, games))}
    walks = {key: 0.03**2 * np.diff(days[key]) * ("walk" in names) for key in days} | (steps or {})
    priors = {key: _prior(names, key, days[key], walks[key]) for key in days}
    covariance = block_diag(*(block for _, block in priors.values()))
    parts, first = {}, 0
    for key, (own, block) in priors.items():
        place, first = np.eye(len(covariance))[first : first + len(block)], first + len(block)
        parts |= {(key, name): (mean, loads @ place) for name, (mean, loads) in own.items()}

    def skill(key, day):
        return [values[days[key].searchsorted(day)] for values in parts[key, "skill"]]

    expected, design = (
        np.array([skill(one, day)[n] - skill(other, day)[n] for day, one, other, _ in games])
        for n in (0, 1)
    )
    # Two performances and the score each add a variance of 1.
    total = design @ covariance @ design.T + 3 * np.eye(len(games))
    misfit = np.array([game[3] for game in games]) - expected
    gain = np.linalg.solve(total, design @ covariance).T
    covariance = covariance - gain @ design @ covariance
    found = {
        name: (mean + loads @ gain @ misfit, np.diag(loads @ covariance @ loads.T).clip(0) ** 0.5)
        for name, (mean, loads) in parts.items()
    }
    return found, multivariate_normal.logpdf(misfit, cov=total)
