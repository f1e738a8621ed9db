import contextlib

import numpy as np
import pytest

import ttt_pp as ttt
from tests.engines.wide_histories import wide_history


def test_scored_teams_reach_the_means_of_the_linear_model():
    history, design, margins = ttt.History(sigma=1000), np.zeros((4, 4)), [1, 2, 1, 0]
    for row, (first, second) in enumerate([("adb", "c"), ("dbc", "a"), ("ac", "bd"), ("b", "a")]):
        history.event(0).team(list(first)).team(list(second)).scores([margins[row], 0]).commit()
        design[row] = [(key in first) - (key in second) for key in "abcd"]
    weighted = design.T / (1 + np.abs(design).sum(axis=1))
    exact = np.linalg.solve(weighted @ design + np.eye(4) / 1000**2, weighted @ margins)
    fit = history.converge(max_iter=500)
    assert [fit.current_skill(key).mu for key in "abcd"] == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize("sigma", [100, 1_000, 10_000])
def test_a_single_loop_reaches_its_sigmas_in_closed_form(sigma):
    history = ttt.History(sigma=sigma, gamma=0)
    for time in (0, 1):
        history.event(time).team(["a"]).team(["b"]).scores([time, 0]).commit()
    # Each site's precision t solves t = 1 / (3 + 1 / (prior + t)).
    prior = sigma**-2.0
    site = (np.sqrt(prior**2 + 4 * prior / 3) - prior) / 2
    found = history.converge(max_iter=500).current_skill("a").sigma
    assert found == pytest.approx((prior + 2 * site) ** -0.5, abs=1e-6)


@pytest.mark.parametrize("sigma", [1_000, 10_000])
def test_one_win_each_converges_to_mirrored_skills(sigma):
    history = ttt.History(sigma=sigma)
    history.record_winner("a", "b", 0)
    history.record_winner("b", "a", 1)
    a, b = history.converge(max_iter=500).current_skills().values()
    assert a.isclose(-b, abs_tol=2e-6)
    assert -1e-3 < a.mu < 0


@pytest.mark.parametrize(
    "seeds", [range(40), pytest.param(range(40, 2_000), marks=pytest.mark.long)], ids=str
)
@pytest.mark.parametrize("method", ["factorized", "joint", "filter"])
def test_random_histories_converge_within_500_iterations(method, seeds):
    for history in map(wide_history, seeds):
        fit = (
            history.filter()
            if method == "filter"
            else history.converge(method=method, max_iter=500)
        )
        assert np.isfinite(fit.log_evidence())


@pytest.mark.long
@pytest.mark.parametrize("ratios", [(1e-9, 1e-3), (1e3, 1e9)])
@pytest.mark.parametrize("method", ["factorized", "joint"])
def test_beyond_that_range_a_fit_ends_soon_or_raises_a_named_error(method, ratios):
    iterations = []
    for seed in range(100):
        with contextlib.suppress(ttt.NotConverged, ttt.NonFiniteResult):
            history = wide_history(seed, *ratios)
            history.converge(
                method=method, progress=lambda state: iterations.append(state.iterations)
            )
    assert max(iterations) < 2_500


def test_the_error_does_not_call_a_small_step_large():
    history = wide_history(3)
    with pytest.raises(ttt.NotConverged, match=r"At iteration 1, .* not shown to be within"):
        history.converge(max_iter=1)
