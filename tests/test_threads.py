"""What threads may do with a history and a fit."""

import copy
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  It loads the second BLAS.
from threadpoolctl import threadpool_info, threadpool_limits

import ttt_pp as ttt
from tests.support import history_of, random_case


@pytest.fixture(autouse=True)
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize(
    "look", [lambda history: history.competitors, lambda history: history.converge(threads=1)]
)
def test_no_result_is_lost_to_other_writers_or_to_a_reader(look):
    history, done = ttt.History(), threading.Event()

    def write(name):
        for time in range(1_000):
            history.record_winner(*[name, time % 7][:: time % 2 or -1], time)

    def read():
        while not done.is_set():
            look(history)

    with ThreadPoolExecutor(3) as pool:
        reader = pool.submit(read)
        try:
            list(pool.map(write, "ab"))
        finally:
            done.set()
        reader.result()
    assert sorted(event.time for event in history.events()) == sorted([*range(1_000)] * 2)


@pytest.mark.parametrize("method", ["factorized", "joint"])
def test_threads_get_the_answers_of_one(method):
    history = history_of(random_case(0, events=60))

    def ask(fit, time):
        difference = fit.skill_difference("a1", "a2", time=time)
        return [*difference, *fit.predict_win_probabilities([["a3"], ["a4"], ["a5"]], time=time)]

    times, shared, alone = np.arange(24) / 3, *(history.converge(method=method) for _ in "12")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, [shared] * 24, times)) == [ask(alone, time) for time in times]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_history_can_still_be_copied(duplicate):
    history = ttt.History()
    history.record_winner("a", "b", 0)
    other = duplicate(history)
    other.record_winner("a", "c", 1)
    assert (len(history), len(other)) == (1, 2)


def blas_threads():
    return {
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    }


def test_a_limit_that_is_lifted_during_a_fit_stays_lifted():
    with threadpool_limits(2, "blas"):
        theirs = threadpool_limits(1, "blas")
        history = history_of(random_case(0))
        history.converge(method="joint", progress=lambda _: theirs.restore_original_limits())
        assert blas_threads() == {2}


def test_nuts_that_outlasts_a_joint_fit_leaves_blas_as_it_was(monkeypatch):
    from ttt_pp.engines.nuts import sampler as nuts

    history, sampling, fitted = history_of(random_case(0)), threading.Event(), threading.Event()
    laplace, runs = nuts.laplace, []

    def pause(target):
        sampling.set()
        fitted.wait()
        assert blas_threads() == {1}
        return laplace(target)

    def start_sampling(_):
        if not runs:
            runs.append(pool.submit(history.sample, 30, chains=1, evidence=False, random_seed=0))
            sampling.wait(120)

    monkeypatch.setattr(nuts, "laplace", pause)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        try:
            history.converge(method="joint", progress=start_sampling)
        finally:
            fitted.set()
        runs[0].result()
        assert blas_threads() == {2}
