"""What other models and other shapes of history cost, beside the plain walk."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import ttt_pp as ttt
from ttt_pp import likelihoods
from ttt_pp.model import drifts
from validation.benchmark.measuring import timed
from validation.benchmark.workloads import FOOTBALL, TOUR, ring, simulated

Make = Callable[[], ttt.History]


def _turns(makers: list[Make], count: int) -> Any:
    """Return the seconds and iterations of fits of new histories, shape ``(turns, makers, 2)``."""

    def fit(make: Make) -> tuple[float, int]:
        seconds, found = timed(make().converge)
        return seconds, found.convergence.iterations

    return np.array([[fit(make) for make in makers] for _ in range(count)])


def _over_first(makers: list[Make], count: int) -> list[float]:
    """Return the median ratio of each other history's time to the first's."""
    seconds = _turns(makers, count)[:, :, 0]
    return list(np.median(seconds[:, 1:] / seconds[:, :1], axis=0))


def rows(data: Path) -> dict[str, float]:
    """Return the times of the best forecasters, and of rings, over those of plain fits."""
    tour = partial(TOUR.history, TOUR.frame(data))
    form = ttt.ConstantDrift(0.02) + ttt.MeanRevertingDrift(0.04, 90)
    models: dict[str, dict[str, Any]] = {
        "an effect for each player and surface, `effect_sigma` 0.3": {
            "competitor_effect": "surface",
            "effect_sigma": 0.3,
        },
        "those effects under the default prior": {"competitor_effect": "surface"},
        "a walk plus mean-reverting form": {"drift": form},
    }
    ratios = _over_first([partial(tour, **model) for model in ({}, *models.values())], 15)
    found = {
        f"Tour tier with {name} ÷ the plain fit": x for name, x in zip(models, ratios, strict=True)
    }
    for players in (400, 4_000):
        frames = [ring(players, reach) for reach in (players - 1, 1, 3)]
        label = f"A ring of {players:,} ÷ random pairings, the worse of 2 and 6 neighbours"
        found[label] = max(_over_first([partial(simulated(0).history, f) for f in frames], 5))
    return found


def every_model(data: Path) -> dict[str, list[float]]:
    """Return the seconds and iterations of football under each built-in drift and likelihood."""
    frame, walk = FOOTBALL.frame(data), ttt.ConstantDrift(FOOTBALL.gamma)
    models: dict[str, dict[str, Any]] = {}
    for name, kind in drifts.BUILT_IN.items():
        summers = [f"{year}-08-01" for year in range(1872, 2025)]
        options: dict[str, Any] = {"times": summers} if name == "jump" else {}
        drift = kind(**options | ({"gamma": walk.gamma} if hasattr(kind, "gamma") else {}))
        models[f"Drift `{name}`"] = {"drift": drift if hasattr(kind, "gamma") else walk + drift}
    for name, likelihood in likelihoods.BUILT_IN.items():
        models[f"Likelihood `{name}`"] = (
            {"rank_likelihood": likelihood()}
            if issubclass(likelihood, likelihoods.RankLikelihood)
            else {"score_likelihood": likelihood(), "score_scale": 2}
        )
    makers: list[Make] = [partial(FOOTBALL.history, frame, **model) for model in models.values()]
    return dict(zip(models, _turns(makers, 2).min(axis=0).tolist(), strict=True))
