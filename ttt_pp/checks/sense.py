"""A check that needs no second engine: ratings must follow skills as well as average places do.

Engines can agree on a model that is itself senseless. But no function of the results correlates
better with the true skills than their posterior mean does, so a plain average must not.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import stats

from ttt_pp.checks.verdicts import RISK
from ttt_pp.checks.wording import listed
from ttt_pp.history import History, history_of
from ttt_pp.likelihoods.defaults import DEFAULT_MODEL
from ttt_pp.model.arrays import Floats
from ttt_pp.model.clock import read_time
from ttt_pp.model.internal import inside
from ttt_pp.model.record import Record
from ttt_pp.model.table import EventTable
from ttt_pp.posterior import Posterior
from ttt_pp.simulation import replay

_LEAGUES = {5: 200, 20: 50, 200: 12, 2_000: 6}
"""For each number of entrants, the independent leagues. Larger fields vary less."""

_EVENTS = 3
_MODEL = DEFAULT_MODEL.updated(sigma=1.0, fields="exact")
# Each kind of result, as the ranks of the places 0, 1, 2 and so on. Scores take no pattern.
_RESULTS: dict[str, Callable[[Floats], Floats]] = {
    "tied points": lambda places: places * min(8, len(places) // 2 + 1) // len(places),
    "winner only": np.sign,
    "scores": np.zeros_like,
    "full ranks": np.copy,
}
# Where ratings are a linear function of the average, only EP's tolerance separates the two.
_ROUNDING = 1e-6

CAPTION = (
    f"Correlation with the true skills after {_EVENTS} simulated events, averaged over leagues. "
    "Factorized EP's ratings may trail the average place by the allowance, which Monte Carlo error "
    f"exceeds anywhere in at most {RISK:.1%} of runs."
)


def check_sense(
    random_seed: int, fit: Callable[[History], Posterior] = History.converge
) -> pd.DataFrame:
    """Simulate leagues under exact fields, and judge the ratings that ``fit`` gives them.

    Returns
    -------
    DataFrame
        A row for each kind of ``results`` and number of ``entrants``: the ``leagues``, the mean
        correlations of ``ratings`` and ``average_place`` with the true skills, the ``allowance``
        for Monte Carlo error in their difference, and the ``verdict``, "pass" or "fail".
    """
    rng, rows = np.random.default_rng(random_seed), []
    cells = list(itertools.product(_RESULTS, _LEAGUES.items()))
    for kind, (entrants, leagues) in cells:
        record, skills = replay(_fixtures(kind, entrants, leagues), rng)
        results = record.table.result.reshape(_EVENTS, leagues, entrants)
        # Tied entrants share the mean of their places, counted here from the last.
        places = stats.rankdata(results if kind == "scores" else -results, axis=2)
        ratings = inside(fit(history_of(record))).solution.mean
        ours, plain = (_correlations(v, skills, leagues) for v in (ratings, places.mean(axis=0)))
        error = stats.t.isf(RISK / len(cells), leagues - 1) * stats.sem(ours - plain) + _ROUNDING
        rows.append(
            {
                "results": kind,
                "entrants": entrants,
                "leagues": leagues,
                "ratings": ours.mean(),
                "average_place": plain.mean(),
                "allowance": error,
                "verdict": "pass" if ours.mean() >= plain.mean() - error else "fail",
            }
        )
    return pd.DataFrame(rows)


def failures(sense: pd.DataFrame) -> str:
    """Name the fields on which the check failed, or return ""."""
    failed = sense[sense["verdict"] == "fail"].groupby("results", sort=False)["entrants"]
    return "; ".join(f"{kind} among {listed(f'{n:,}' for n in sizes)}" for kind, sizes in failed)


def _fixtures(kind: str, entrants: int, leagues: int) -> Record:
    """Return leagues that never meet. Each one's entrants all play in each of its events."""
    count = entrants * leagues
    table = EventTable(
        keys=tuple(range(count)),
        clock=read_time(0)[0],
        time=np.zeros(_EVENTS * leagues),
        scored=np.array(kind == "scores"),
        event_start=np.arange(0, _EVENTS * count + 1, entrants, dtype=np.int32),
        result=np.tile(_RESULTS[kind](np.arange(entrants, dtype=float)), _EVENTS * leagues),
        team_start=np.arange(_EVENTS * count + 1, dtype=np.int32),
        competitor=np.tile(np.arange(count, dtype=np.int32), _EVENTS),
    )
    return Record.of(table, _MODEL).checked()


def _correlations(values: Floats, skills: Floats, leagues: int) -> Floats:
    """Return Pearson's correlation in each league, which is 0 where the values are all equal."""
    x, y = values.reshape(leagues, -1), stats.zscore(skills.reshape(leagues, -1), axis=1)
    return (x * y).mean(axis=1) / np.maximum(x.std(axis=1), _ROUNDING**0.5)
