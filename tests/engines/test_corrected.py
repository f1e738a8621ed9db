"""Corrected EP against joint EP, whose answer it estimates."""

import numpy as np
import pandas as pd
import pytest

import ttt_pp as ttt
from tests.engines import hard_histories
from tests.engines.wide_histories import wide_history
from tests.gaussian.test_gaussians import DRIFTS
from tests.gaussian.test_solver import with_own_effects
from ttt_pp import likelihoods
from ttt_pp.checks import scenarios
from ttt_pp.engines.joint import iteration
from ttt_pp.gaussian.factor import Factor
from ttt_pp.gaussian.factored import FactoredGaussian
from ttt_pp.gaussian.solver.white import White
from ttt_pp.model.internal import inside


def league(games=3_000, players=60, seed=0, **model):
    """A simulated league, in which each player has an effect for each of three surfaces."""
    rng = np.random.default_rng(seed)
    first = rng.integers(players, size=games)
    frame = pd.DataFrame(
        {
            "time": np.arange(games) // 10,
            "winner": [f"p{n}" for n in first],
            "loser": [f"p{n}" for n in (first + rng.integers(1, players, games)) % players],
            "surface": rng.choice(["clay", "grass", "hard"], games),
        }
    )
    model = {"sigma": 1, "competitor_effect": "surface", "effect_sigma": 0.4} | model
    return ttt.simulate(ttt.read_history(frame, **model), random_seed=rng)[0]


def assert_like_joint(history, *, means=0.06, sigmas=0.02, nats=0.1):
    """Beyond Monte Carlo error, the bounds are twice the move at which sites are left alone."""
    fit, joint = (history.converge(method=method) for method in ("corrected", "joint"))
    ours, theirs = inside(fit).solution, inside(joint).solution
    sigma = np.sqrt(theirs.variance)
    assert (np.abs(ours.mean - theirs.mean) <= means * sigma).all()
    allowed = sigmas * sigma + 5 * ours.state["sigma_error"]
    assert (np.abs(np.sqrt(ours.variance) - sigma) <= allowed).all()
    error = nats + 4 * fit.log_evidence_error()
    assert fit.log_evidence() == pytest.approx(joint.log_evidence(), abs=error)
    return fit, joint


@pytest.mark.parametrize("name", scenarios())
def test_each_scenario_has_joint_eps_answer(name):
    assert_like_joint(scenarios()[name].history())


@pytest.mark.parametrize("name", ["ten_straight_wins", "lone_bridge"])
def test_sites_are_updated_where_factorized_means_are_off(name):
    history = scenarios()[name].history()
    fit, joint = assert_like_joint(history)
    frame = joint.to_frame()
    assert ((history.converge().to_frame()["mu"] - frame["mu"]) / frame["sigma"]).abs().max() > 0.15
    assert fit.diagnostics["site_updates"] > 0


@pytest.mark.parametrize(("seed", "drift"), list(enumerate(DRIFTS)))
def test_every_feature_has_joint_eps_answer(seed, drift):
    history = with_own_effects(seed, DRIFTS[drift], "chained" if seed % 2 else "exact")
    # Fields keep factorized EP's sites, so means may be as far off as its own.
    plain, joint = history.converge().to_frame(), history.converge(method="joint").to_frame()
    assert_like_joint(history, means=((plain["mu"] - joint["mu"]) / joint["sigma"]).abs().max())


@pytest.mark.parametrize(
    "likelihood", [likelihoods.Poisson(), likelihoods.StudentT(4), likelihoods.Skellam()], ids=repr
)
def test_other_likelihoods_have_joint_eps_answer(likelihood):
    rng, history = (
        np.random.default_rng(0),
        ttt.History(sigma=1, score_scale=3, score_likelihood=likelihood),
    )
    for game in range(150):
        first, second = rng.choice(12, 2, replace=False).tolist()
        history.event(game).team([first]).team([second]).scores(rng.poisson(1.5, 2)).commit()
    assert_like_joint(history)


@pytest.mark.long
@pytest.mark.parametrize("make", hard_histories.ALL, ids=lambda make: make.__name__)
def test_hard_shapes_have_joint_eps_answer(make):
    # Larger histories leave sites alone up to 0.1 sigmas.
    assert_like_joint(make(np.random.default_rng(0)), means=0.2, nats=0.5)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(150))
def test_any_small_history_under_any_prior_comes_near_joint_ep(seed):
    history = wide_history(seed, 1e-2, 1e2)
    if not inside(history).record.table.is_field.any():
        assert_like_joint(history)
        return
    # Fields keep factorized EP's sites, which under a wide prior are not joint EP's.
    fit, plain, joint = (history.fit(method) for method in ("corrected", "factorized", "joint"))
    ours, theirs = (np.log(f.to_frame()["sigma"] / joint.to_frame()["sigma"]) for f in (fit, plain))
    assert ours.abs().max() < theirs.abs().max() + 0.02
    ours, theirs = (abs(f.log_evidence() - joint.log_evidence()) for f in (fit, plain))
    assert ours < theirs + 0.1 + 4 * fit.log_evidence_error()


def test_own_effects_lose_the_bias_that_factorized_ep_has():
    history = league()
    fit, joint = assert_like_joint(history)
    assert history.converge().log_evidence() < joint.log_evidence() - 10
    assert fit.log_evidence_error() < 0.1
    assert fit.diagnostics["sigma_error_rms"] < 0.01


def test_reported_errors_are_the_spread_over_seeds():
    history = league(400, 300, competitor_effect=None, effect_sigma=None)
    fits = [history.converge(method="corrected", probes=32, random_seed=s) for s in range(30)]
    evidence = np.array([[fit.log_evidence(), fit.log_evidence_error()] for fit in fits])
    sigmas = np.array([fit.to_frame()["sigma"] for fit in fits])
    spread = np.sqrt(np.mean(sigmas.var(axis=0, ddof=1) / sigmas.mean(axis=0) ** 2))
    # The spread of 30 has a relative error of 13%, and that of hundreds of skills far less.
    assert evidence[:, 0].std(ddof=1) == pytest.approx(evidence[:, 1].mean(), rel=0.45)
    assert spread == pytest.approx(
        np.mean([f.diagnostics["sigma_error_rms"] for f in fits]), rel=0.2
    )
    precise = history.converge(method="corrected", probes=512)
    assert precise.log_evidence_error() == pytest.approx(evidence[:, 1].mean() / 4, rel=0.2)


def test_a_repeat_has_the_same_bits_on_any_threads_and_after_saving(tmp_path):
    history = league()
    one, two = (history.converge(method="corrected", threads=count) for count in (1, 2))
    one.save(tmp_path / "fit.nc")
    time = {"time": 150.5}
    for other in (two, ttt.load(tmp_path / "fit.nc")):
        assert (other.method, other.diagnostics) == ("corrected", one.diagnostics)
        assert other.log_evidence() == one.log_evidence()
        assert other.leaderboard(**time).equals(one.leaderboard(**time))
    assert history.converge(method="corrected", random_seed=1).log_evidence() != one.log_evidence()


def test_auto_is_joint_where_that_is_cheap_and_fits_in_memory(monkeypatch):
    history = league(200, 10)
    assert history.converge(method="auto", probes=32).method == "joint"
    with monkeypatch.context() as patch:
        patch.setenv("TTT_PP_MEMORY_GB", "1e-6")
        assert history.fit("auto").method == "corrected"
    monkeypatch.setattr(iteration, "_CHEAP", 0)
    assert history.converge(method="auto", probes=32).diagnostics["probes"] >= 32
    assert history.converge().method == "factorized"


@pytest.mark.parametrize("method", ["corrected", "auto"])
def test_an_empty_history_has_no_evidence(method):
    assert ttt.History().converge(method=method).log_evidence() == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "corrected", "probes": 4}, "probes is 4"),
        ({"method": "corrected", "random_seed": -1}, "random_seed"),
        ({"probes": 64}, "no option 'probes'"),
        ({"method": "best"}, "'corrected' or 'auto'"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(ttt.InvalidParameter, match=words):
        league(20, 5).converge(**options)


@pytest.mark.parametrize("drift", [ttt.ConstantDrift(0.1), DRIFTS["singular state"]], ids=str)
@pytest.mark.parametrize("time", [20.5, 70])
def test_a_past_leaderboard_takes_one_pass_and_has_each_skills_own_sigma(drift, time, monkeypatch):
    history = league(600, 40, drift=drift)
    for method, tolerance in (("joint", 1e-8), ("corrected", 0.04)):  # four errors of 1% at most
        fit = history.converge(method=method)
        with monkeypatch.context() as patch:
            patch.delattr(Factor, "whitened")
            patch.delattr(White, "multiply")
            board = fit.leaderboard(time=time)
        alone = [fit.skill_at(key, time).sigma for key in board["competitor"]]
        assert board["sigma"].to_numpy() == pytest.approx(alone, rel=tolerance)


@pytest.mark.parametrize("method", ["joint", "corrected"])
def test_best_pairings_ask_for_their_skills_together(method, monkeypatch):
    fit, calls = league(600, 40).converge(method=method), []
    covariance = FactoredGaussian.covariance
    monkeypatch.setattr(
        FactoredGaussian, "covariance", lambda *a: calls.append(1) or covariance(*a)
    )
    best = fit.best_pairings(top=5)
    assert len(calls) == 2  # to make the shortlist, and to rank it
    alone = [
        fit.expected_information_gain([[row.first], [row.second]]) for row in best.itertuples()
    ]
    assert best["gain"].to_numpy() == pytest.approx(alone, rel=1e-8)
