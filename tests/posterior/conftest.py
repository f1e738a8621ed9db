import dataclasses

import numpy as np
import pytest

import ttt_pp as ttt
from tests.support import history_of, random_case
from ttt_pp.model.internal import inside
from ttt_pp.model.solution import Convergence, Solution


def _fit(history, method):
    if method == "filter":
        return history.filter()
    if method == "importance":
        return history.sample(4000, method="importance", random_seed=0)
    return history.converge(method=method, epsilon=1e-10)


def _from_draws(history, draws, **fields):
    """Return the fit that NUTS would make of the given draws, shape ``(draws, skills)``."""
    solution = Solution(
        method="nuts",
        mean=draws.mean(axis=0),
        variance=draws.var(axis=0),
        convergence=Convergence(True, len(draws), 0.0),
        log_evidence=0.0,
        loo=np.zeros(len(history)),
        draws=draws[None],
    )
    return ttt.Posterior(inside(history).record, dataclasses.replace(solution, **fields))


@pytest.fixture(scope="session")
def fit_by():
    return _fit


@pytest.fixture(scope="session")
def from_draws():
    return _from_draws


@pytest.fixture(scope="session")
def league():
    history = history_of(random_case(1, events=20))
    history.register("rookie", prior=ttt.Gaussian(1, 2))
    return history


@pytest.fixture(scope="session", params=["factorized", "filter", "joint", "importance"])
def fit(request, league):
    return _fit(league, request.param)
