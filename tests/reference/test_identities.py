"""The oracles against closed forms, brute force and each other."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm

from reference import (
    exact_posterior,
    factorized_ep,
    forward_filter,
    histories,
    joint_ep,
    random_walk,
)

ORACLES = [factorized_ep, forward_filter, joint_ep, exact_posterior]
SETTLED = 1e-7  # EP stops at steps of 1e-10 sd, and the error can be hundreds of steps.


def win(time, winner, loser):
    return {"time": time, "teams": [[winner], [loser]], "ranks": [0, 1]}


def summary(answer):
    return np.r_[answer.mean, answer.sigma, answer.log_evidence]


def assert_close(left, right):
    assert_allclose(left, right, rtol=0, atol=SETTLED)


def with_events(case, events):
    return {**case, "events": events}


def mean_reverting(key, times, earlier_events):
    return 0.3 * earlier_events, 2 * np.exp(-abs(np.subtract.outer(times, times)) / 7)


@pytest.mark.parametrize("oracle", ORACLES)
def test_an_empty_history_has_evidence_one(oracle):
    answer = oracle({"events": []})
    assert (answer.skills, answer.mean.shape, answer.log_evidence) == ([], (0,), 0.0)


@pytest.mark.parametrize("oracle", ORACLES)
def test_one_game_with_a_shared_effect_and_an_idle_member(oracle):
    case = {
        "model": {"mu": 1.0, "sigma": 2.0, "p_draw": 0.2},
        "competitors": {"car": {"effect": True, "beta": 0.5}, "b": {"mu": 3.0}},
        "events": [
            {
                "time": 0,
                "teams": [["b", "car"], ["a", "car", "idle"]],
                "weights": [[1, 0.25], [0.5, 1, 0]],
                "ranks": [1, 0],
            }
        ],
    }
    coefficient, prior_mean = np.array([0.5, -1, 0.75, 0]), np.array([1, 3, 0, 1])
    sd = np.sqrt(4 * coefficient @ coefficient + 0.5**2 + 1 + 0.25 * (1 + 0.25**2))
    z = (coefficient @ prior_mean - norm.ppf(0.6) * np.sqrt(3 + 2 * 0.25)) / sd
    v, slope = norm.pdf(z) / norm.cdf(z), 4 * coefficient / sd
    expected = np.r_[prior_mean + slope * v, np.sqrt(4 - slope**2 * v * (v + z)), norm.logcdf(z)]
    assert_close(summary(oracle(case)), expected)


@pytest.mark.parametrize("oracle", ORACLES)
def test_an_event_overrides_score_sigma(oracle):
    event = {"time": 0, "teams": [["a"], ["b"]], "scores": [1, 4], "score_sigma": 3}
    answer, total = oracle({"events": [event]}), 2 * 36 + 2 + 9
    assert_close(answer.at("b", 0), (3 * 36 / total, np.sqrt(36 - 36**2 / total)))
    assert_close(answer.log_evidence, norm.logpdf(3, 0, np.sqrt(total)))


@pytest.mark.parametrize("oracle", ORACLES)
def test_a_tie_with_no_margin_is_refused(oracle):
    with pytest.raises(ValueError, match="zero margin"):
        oracle({"events": [{"time": 0, "teams": [["a"], ["b"]], "ranks": [0, 0]}]})


@pytest.mark.parametrize("oracle", [factorized_ep, forward_filter, joint_ep])
def test_running_out_of_sweeps_is_an_error(oracle):
    with pytest.raises(RuntimeError, match="did not settle"):
        oracle(histories()["league"], max_sweeps=2)


def test_a_prior_is_told_the_times_and_the_counts_of_earlier_events():
    race = {"time": 2, "teams": [["a", "car"], ["b", "car"], ["c"]], "ranks": [0, 1, 2]}
    case = {"events": [win(9, "a", "car"), race, win(2, "b", "a"), win(5, "a", "b")]}
    told = {}

    def prior(key, times, earlier_events):
        told[key] = times.tolist(), earlier_events.tolist()
        return random_walk(case)(key, times, earlier_events)

    joint_ep(case, prior=prior)
    assert told["a"] == ([2, 5, 9], [0, 2, 3])
    assert told["car"] == ([2, 9], [0, 1])


def test_exact_posterior_matches_rejection_sampling_under_another_prior():
    race = {"time": 4, "teams": [["a"], ["b"], ["c"]], "ranks": [1, 0, 1]}
    case = {"model": {"p_draw": 0.5}, "events": [win(0, "a", "b"), race]}
    rng, draws = np.random.default_rng(0), 400_000
    chain = mean_reverting("a", np.array([0, 4]), np.array([0, 1]))
    a, b = rng.multivariate_normal(*chain, size=(2, draws))
    x = np.c_[a, b, rng.normal(0, np.sqrt(2), draws)]
    a0, a4, b0, b4, c4 = (x + rng.standard_normal(x.shape)).T
    margin = norm.ppf(0.75) * np.sqrt(2)
    kept = x[(a0 - b0 > margin) & (b4 - a4 > margin) & (abs(a4 - c4) <= margin)]

    answer = exact_posterior(case, prior=mean_reverting, draws=200_000)
    # Four standard errors of the rejection sample, which is far the smaller of the two.
    error, scale = 4 / np.sqrt(len(kept)), np.outer(answer.sigma, answer.sigma)
    assert np.all(abs(answer.mean - kept.mean(axis=0)) < error * answer.sigma)
    assert np.all(abs(answer.covariance - np.cov(kept.T)) < error * np.sqrt(2) * scale)
    assert answer.log_evidence == pytest.approx(np.log(len(kept) / draws), abs=error)


def test_standard_errors_match_the_spread_over_seeds():
    runs = [exact_posterior(histories()["chain"], draws=1000, seed=seed) for seed in range(200)]
    claimed = np.mean([np.r_[run.mean_se, run.sigma_se, run.log_evidence_se] for run in runs], 0)
    # An sd of n values has a relative standard error of 1/sqrt(2n). Allow four.
    assert_allclose(np.std([summary(run) for run in runs], axis=0), claimed, rtol=4 / np.sqrt(400))


@pytest.mark.parametrize("prior", [None, mean_reverting])
def test_scores_make_joint_ep_exact_and_factorized_means_too(prior):
    case = histories()["scores"]
    events = case["events"]
    exact, joint = exact_posterior(case, prior=prior), joint_ep(case, prior=prior)
    assert_close(summary(joint), summary(exact))
    assert_close(joint.covariance, exact.covariance)
    assert_close(factorized_ep(case, prior=prior).mean, exact.mean)
    for index, event in enumerate(events):
        # A margin with this much noise says nothing, yet its players still appear.
        muted = [*events[:index], {**event, "score_sigma": 1e9}, *events[index + 1 :]]
        others = exact_posterior(with_events(case, muted), prior=prior).log_evidence
        assert_close(joint.loo[index], exact.log_evidence - others + 2 * norm.logpdf(0, 0, 1e9))


@pytest.mark.parametrize("prior", [None, mean_reverting])
def test_without_loops_factorized_ep_is_joint_ep(prior):
    race = {"time": 1, "teams": [["c"], ["a", "d"], ["e"], ["f"]], "ranks": [2, 0, 1, 1]}
    goals = {"time": 6, "teams": [["g"], ["a"]], "scores": [2, 0]}
    case = {"model": {"p_draw": 0.2, "gamma": 0.5}, "events": [win(3, "b", "a"), race, goals]}
    factorized, joint = factorized_ep(case, prior=prior), joint_ep(case, prior=prior)
    assert_close(summary(factorized), summary(joint))
    assert_close(factorized.loo, joint.loo)
    assert_close(np.sqrt(np.diag(joint.covariance)), joint.sigma)


def test_each_seat_of_an_effect_in_a_race_has_its_own_message():
    # Gaussian belief propagation has exact means only if a cavity keeps the other seat's message.
    race = {"time": 0, "teams": [["a", "car"], ["b"], ["c", "car"]], "scores": [5, 1, 3]}
    case = {"model": {"sigma": 1.0}, "competitors": {"car": {"effect": True}}, "events": [race]}
    factorized, exact = factorized_ep(case), exact_posterior(case)
    assert_close(factorized.mean, exact.mean)
    assert abs(factorized.at("car", 0)[1] - exact.at("car", 0)[1]) > 1000 * SETTLED


def test_the_filter_fits_each_time_alone_from_the_drifted_past():
    case = histories()["draws"]
    case["events"].reverse()
    answer, last, log_evidence = forward_filter(case), {}, 0.0
    for now in (0, 5, 10, 15):
        priors = {
            key: {"mu": mu, "sigma": np.sqrt(sigma**2 + case["model"]["gamma"] ** 2 * (now - then))}
            for key, (then, mu, sigma) in last.items()
        }
        today = {index: event for index, event in enumerate(case["events"]) if event["time"] == now}
        start = {"model": case["model"], "competitors": priors}
        step = factorized_ep(with_events(start, list(today.values())))
        assert_close(answer.loo[list(today)], step.loo)
        for index, event in today.items():
            alone = exact_posterior(with_events(start, [event]))
            assert_close(answer.forecast[index], alone.log_evidence)
        for key, _ in step.skills:
            assert_close(answer.at(key, now), step.at(key, now))
            last[key] = now, *step.at(key, now)
        log_evidence += step.log_evidence
    assert_close(answer.log_evidence, log_evidence)


@pytest.mark.parametrize("oracle", [factorized_ep, joint_ep])
@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(order=st.permutations(range(14)))
def test_the_order_of_events_changes_only_the_order_of_their_scores(oracle, order):
    case = histories()["draws"]
    listed = oracle(case)
    shuffled = oracle(with_events(case, [case["events"][index] for index in order]))
    assert_close(summary(shuffled), summary(listed))
    assert_close(shuffled.loo, listed.loo[list(order)])


@pytest.mark.parametrize("oracle", ORACLES)
def test_an_opponent_of_known_skill_stays_put(oracle):
    case = {
        "competitors": {"anchor": {"mu": 2.0, "sigma": 0.0, "drift_scale": 0.0}},
        "events": [win(0, "a", "anchor"), win(1, "anchor", "a")],
    }
    answer = oracle(case)
    assert answer.at("anchor", 1) == (2.0, 0.0)
    assert np.all(np.isfinite(summary(answer)))
