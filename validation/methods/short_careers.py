"""Why joint EP misses NUTS's evidence on the tour, by a calculation that uses no sampler.

Each short career is taken alone, against opponents who are as EP found them. Its true posterior
is then one chain, which a grid solves. EP's errors on those should add up to most of the gap.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage, special, stats

import ttt_pp as ttt
from ttt_pp.model.parameters import Model
from validation.benchmark.workloads import TOUR
from validation.methods.accuracy import Row

_MOST_GAMES = 20
_GRID = np.linspace(-45, 45, 3_001)


def short_careers(data: Path) -> list[Row]:
    """Sum EP's errors over the tour's short careers, by kind."""
    games = TOUR.frame(data).astype({"winner": str, "loser": str})
    games["time"] = pd.to_datetime(games["date"]).to_numpy("datetime64[D]").astype(int)
    history = ttt.read_history(games[["time", "winner", "loser"]])
    skills = history.converge(method="corrected").to_frame().rename(columns={"competitor": "other"})
    sides = pd.concat(
        games.assign(player=games[own], other=games[other], sign=sign)
        for own, other, sign in (("winner", "loser", 1), ("loser", "winner", -1))
    )
    counts = sides.groupby("player")["sign"].transform("size")
    short = sides[counts <= _MOST_GAMES].merge(skills, on=["other", "time"]).sort_values("time")
    errors = pd.DataFrame(_errors(career, history.model) for _, career in short.groupby("player"))
    return [
        {
            "Careers of up to 20 games": "Without a win" if winless else "The others",
            "Players": f"{len(kind):,}",
            "Error of the evidence, nats": f"{kind['evidence'].sum():+.1f}",
            "Mean error of the first skill": f"{kind['mean'].mean():+.3f}",
        }
        for winless, kind in errors.groupby("winless")
    ]


def _errors(career: pd.DataFrame, model: Model) -> dict[str, float]:
    """Return EP's evidence and first mean, less the grid's."""
    alone, step = ttt.History(), _GRID[1] - _GRID[0]
    later, last = np.ones(len(_GRID)), career["time"].max()
    for number, game in enumerate(career[::-1].itertuples()):
        alone.register(number, prior=ttt.Gaussian(game.mu, game.sigma))
        winner, loser = ["player", number][:: game.sign]
        alone.record_winner(winner, loser, game.time)
        if game.time < last:
            spread = model.values()["gamma"] * (last - game.time) ** 0.5
            later, last = ndimage.gaussian_filter1d(later, spread / step, truncate=8), game.time
        noise = np.hypot(game.sigma, 2**0.5 * model.beta)
        later = later * special.ndtr(game.sign * (_GRID - game.mu) / noise)
    density = later * stats.norm.pdf(_GRID, model.mu, model.sigma)
    fit = alone.converge(method="joint")
    return {
        "winless": (career["sign"] < 0).all(),
        "evidence": fit.log_evidence() - np.log(density.sum() * step),
        "mean": fit.skill_at("player", last).mu - np.average(_GRID, weights=density),
    }
