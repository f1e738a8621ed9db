import datetime as dt
import math
import pickle
import subprocess
import sys
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from scipy.sparse import eye_array

import ttt_pp as ttt
from ttt_pp.engines.beliefs import gaussian as beliefs
from ttt_pp.model.internal import inside
from ttt_pp.posterior import standings


def test_the_basic_queries_agree(fit):
    frame, curves = fit.to_frame(), fit.learning_curves()
    rows = [(key, time, *skill) for key, curve in curves.items() for time, skill in curve]
    assert list(frame.itertuples(index=False, name=None)) == rows
    assert fit.current_skill("a2") == curves["a2"][-1][1] == fit.skill_at("a2", None)
    assert fit.learning_curve("a2") == curves["a2"]
    assert fit.current_skills()["rookie"] == fit.skill_at("rookie", 3) == ttt.Gaussian(1, 2)
    assert fit.learning_curve("rookie") == []
    assert fit.learning_curve("nobody") is fit.current_skill("nobody") is None
    assert fit.loo_log_score() == pytest.approx(fit.pointwise_loo().sum())


def test_leaderboard_at_a_time(fit):
    frame, board = fit.to_frame(), fit.leaderboard(time=3.5, active_since=2)
    last = (
        frame[(frame.time <= 3.5) & (frame.competitor != "home")].groupby("competitor").time.max()
    )
    assert dict(zip(board.competitor, board.last_time, strict=True)) == last[last >= 2].to_dict()
    assert board.rating.is_monotonic_decreasing
    for row in board.itertuples():
        mu, sigma = fit.skill_at(row.competitor, 3.5)
        assert (row.mu, row.sigma, row.rating) == pytest.approx((mu, sigma, mu - 3 * sigma))
    assert list(fit.leaderboard(top=3)["rank"]) == [1, 2, 3]
    assert set(fit.leaderboard(effects=True).competitor) - set(fit.leaderboard().competitor) == {
        "home"
    }
    assert fit.leaderboard(time=-1).empty


def test_a_difference_has_the_difference_of_the_means(fit):
    found = fit.skill_difference("a2", "a3", time=2.5, other_time=30)
    assert found.mu == pytest.approx(fit.skill_at("a2", 2.5).mu - fit.skill_at("a3", 30).mu)
    assert fit.skill_difference("a2", "a2", time=2.5).sigma == pytest.approx(0, abs=1e-7)
    assert fit.skill_difference("rookie", "rookie", time=1, other_time=2) == ttt.Gaussian(0, 0)


@pytest.mark.parametrize("method", ["factorized", "filter", "joint"])
def test_differences_include_the_correlation(fit_by, method):
    history = ttt.History(drift=ttt.ConstantDrift(0))
    for time in range(8):
        history.event(time).team(["a"]).team(["b"]).scores([1, 0]).commit()
    fit = fit_by(history, method)
    exact = (1 / 72 + 8 / 3) ** -0.5  # a prior variance of 2 · 6², and 8 margins of variance 3
    assert fit.skill_difference("a", "b").sigma == pytest.approx(exact, rel=1e-6)
    assert fit.relative_skills()["a"].sigma == pytest.approx(exact / 2, rel=1e-6)
    best, chance = fit.rank_probabilities().loc["a", 1], fit.skill_difference("a", "b")
    assert best == pytest.approx(chance.probability_above(0), abs=4 * math.sqrt(0.25 / 10_000))


def test_relative_skills(fit):
    relative = fit.relative_skills(time=3.5)
    assert sum(skill.mu for skill in relative.values()) == pytest.approx(0, abs=1e-9)
    against = fit.relative_skills(["a2"], time=3.5, field=["a3"])["a2"]
    assert against.isclose(fit.skill_difference("a2", "a3", time=3.5))
    for time, skill in fit.relative_curves(["a2"])["a2"]:
        assert skill.isclose(fit.relative_skills(["a2"], time=time)["a2"])


def test_place_probabilities(fit):
    places = fit.rank_probabilities(time=4.5, draws=2000)
    assert list(places.index) == list(fit.leaderboard(time=4.5).competitor)
    assert np.allclose(places.sum(axis=0), 1) and np.allclose(places.sum(axis=1), 1)
    assert places[[1, 2]].equals(fit.rank_probabilities(time=4.5, draws=2000, top=2))
    # With fewer draws than competitors, skills are drawn without their covariance matrix.
    assert np.allclose(fit.rank_probabilities(time=4.5, draws=5).sum(axis=1), 1)


def test_a_joint_fit_keeps_its_own_marginals(fit_by, league):
    fit = fit_by(league, "joint")
    covariance = inside(fit).beliefs.covariance(eye_array(len(fit.to_frame()), format="csr"))
    assert np.sqrt(covariance.diagonal()) == pytest.approx(fit.to_frame().sigma.to_numpy())


def test_keys_of_mixed_types_break_ties_and_stay_whole():
    winners = [(1, "x"), "b", 10, dt.date(2020, 1, 1), 2.5, "a", (1, 2), frozenset("z")]
    history = ttt.History()
    for number, key in enumerate(winners):
        history.record_winner(key, f"loser {number}", 1)
    fit = history.filter()
    order = [2.5, 10, "a", "b", (1, 2), (1, "x"), frozenset("z"), dt.date(2020, 1, 1)]
    assert list(fit.leaderboard(top=8).competitor) == order
    assert list(map(type, fit.to_frame().competitor[::2])) == list(map(type, winners))
    assert fit.rank_probabilities(draws=10).shape == (16, 16)


@pytest.mark.parametrize(
    "time",
    [
        7,
        7.5,
        dt.date(2024, 2, 29),
        dt.datetime(2024, 2, 29, 12, 30, 1),
        dt.datetime(2024, 7, 1, 9, tzinfo=ZoneInfo("Asia/Tokyo")),
    ],
    ids=repr,
)
def test_times_come_back_in_their_kind(time):
    history = ttt.History()
    history.record_winner("a", "b", time)
    fit = history.converge()
    frames = fit.to_frame().time.tolist() + fit.leaderboard(time=time).last_time.tolist()
    for found in [fit.learning_curve("a")[0][0], fit.relative_curves()["a"][0][0], *frames]:
        assert found == time and isinstance(found, type(time))
    with pytest.raises(ttt.InvalidParameter, match="history's times are"):
        fit.skill_at("a", 3 if isinstance(time, dt.date) else dt.date(2020, 1, 1))


@pytest.mark.parametrize("method", ["factorized", "filter", "joint"])
def test_an_empty_history(fit_by, method):
    fit = fit_by(ttt.History(unknown_keys="prior"), method)
    assert fit.log_evidence() == 0 and fit.current_skills() == fit.relative_curves() == {}
    for table in (fit.to_frame(), fit.leaderboard(), fit.rank_probabilities(), fit.best_pairings()):
        assert table.empty
    assert fit.predict_win_probabilities([["a"], ["b"]], time=3) == [0.5, 0.5]
    assert fit.skill_difference("a", "b").variance == pytest.approx(72)
    assert fit.skill_difference("a", "a") == ttt.Gaussian(0, 0)
    assert fit.to_datatree(draws=2)["posterior"]["skill"].shape == (4, 2, 0)


def test_a_fit_cannot_be_changed(fit):
    before = fit.to_frame().copy(), fit.loo_log_score(), fit.skill_at("a2", 2.5)
    frame = fit.to_frame()
    frame.loc[:, "mu"] = 0.0
    fit.pointwise_loo()[:] = 0
    fit.diagnostics["mine"] = 1
    fit.to_datatree(draws=2)["posterior"]["skill"].values[:] = 0
    with pytest.raises(AttributeError, match="never changes"):
        fit.convergence = None
    for same in (fit, pickle.loads(pickle.dumps(fit))):
        assert same.to_frame().equals(before[0]) and "mine" not in same.diagnostics
        assert (same.loo_log_score(), same.skill_at("a2", 2.5)) == before[1:]


def test_queries_past_a_limit_are_refused_with_advice(league, monkeypatch):
    fit = league.converge()
    monkeypatch.setattr(beliefs, "MAX_SOLVED_VALUES", 10)
    with pytest.raises(ttt.InvalidParameter, match="correlated=False"):
        fit.rank_probabilities()
    assert np.allclose(fit.rank_probabilities(correlated=False, draws=50).sum(axis=1), 1)
    monkeypatch.setattr(standings, "MAX_TABLE_CELLS", 10)
    with pytest.raises(ttt.InvalidParameter, match="top="):
        fit.rank_probabilities()
    monkeypatch.setattr(standings, "MAX_RELATIVE_TERMS", 10)
    with pytest.raises(ttt.InvalidParameter, match="field="):
        fit.relative_curves()


@pytest.mark.long
def test_a_fit_and_its_queries_load_no_heavy_library():
    script = """
import sys, ttt_pp as ttt
history = ttt.History()
history.record_winner("a", "b", 1)
history.record_winner("b", "c", 2)
fit = history.converge()
fit.leaderboard(time=3), fit.skill_difference("a", "b"), fit.predict_outcome(["a", "b", "c"])
fit.best_pairings(), fit.to_datatree(draws=2)
print(sorted({"pymc", "pytensor", "arviz", "matplotlib"} & sys.modules.keys()))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "[]"
