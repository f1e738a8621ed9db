"""The sampler for any likelihood against the other oracles, and what those others refuse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from reference import (
    exact_posterior,
    factorized_ep,
    forward_filter,
    general_posterior,
    histories,
    joint_ep,
    one_game,
)
from reference.table import tabulated

EP_ORACLES = [factorized_ep, forward_filter, joint_ep]
DRAWS = 2**15
# Student's t with 31 degrees of freedom is beyond 5 once in 50,000 times, and this file makes
# about a thousand comparisons.
ERRORS = 5
TABLES = 2e-5  # Each of up to 20 events has a table that is right to 1e-6.
SETTLED = 1e-7  # EP stops at steps of 1e-10 sd, and the error can be hundreds of steps.
DUEL = {"time": 0, "teams": [["a"], ["b"]]}
RACE = {"time": 0, "teams": [["a"], ["b"], ["c"]]}
POISSON = {"score_likelihood": {"poisson": {"rate": 1.3}}}


def summary(answer):
    return np.r_[answer.mean, answer.sigma, answer.log_evidence]


def errors(answer):
    if answer.mean_se is None:
        return 0.0
    return np.r_[answer.mean_se, answer.sigma_se, answer.log_evidence_se]


def assert_agree(left, right):
    assert left.skills == right.skills
    allowed = ERRORS * np.hypot(errors(left), errors(right)) + TABLES
    np.testing.assert_array_less(abs(summary(left) - summary(right)), allowed)


@pytest.mark.parametrize("name", histories())
@pytest.mark.long
def test_probit_and_normal_histories_match_the_exact_oracle(name):
    case = histories()[name]
    answer = general_posterior(case, draws=DRAWS)
    assert_agree(answer, exact_posterior(case, draws=DRAWS))
    # The aim is 0.002 sd with the default draws, which are four times as many.
    assert max(*answer.mean_se / answer.sigma, *answer.sigma_se / answer.sigma) < 0.004


@pytest.mark.parametrize(
    ("likelihood", "event"),
    [
        ({"rank_likelihood": {"logistic": {}}}, {"ranks": [0, 0], "importance": 2}),
        ({"score_likelihood": {"student_t": {"nu": 3}}}, {"scores": [14, 0]}),
        (POISSON, {"scores": [0, 9], "importance": 0.5}),
        (POISSON, {"scores": [1, 1], "ranks": [1, 0], "noise": 0.3}),
        ({"score_likelihood": {"skellam": {"rate": 2}}}, {"scores": [7, 1]}),
        ({"score_likelihood": {"binomial": {"point_sigma": 3}}}, {"scores": [21, 0]}),
        ({}, {"ranks": [1, 0], "importance": 0}),
    ],
)
def test_one_game_matches_quadrature(likelihood, event):
    case = likelihood | {
        "model": {"sigma": 1.5, "p_draw": 0.2, "score_scale": 1.5},
        "competitors": {"a": {"mu": 1.0, "sigma": 2.0}},
        "events": [DUEL | event],
    }
    assert_agree(general_posterior(case, draws=DRAWS), one_game(case))


def test_importance_3_is_the_event_three_times_under_any_likelihood():
    goals, later = DUEL | {"scores": [3, 1]}, RACE | {"time": 9, "ranks": [2, 0, 1]}
    case = POISSON | {"model": {"sigma": 1.5, "gamma": 0.2}}
    weighty = case | {"events": [goals | {"importance": 3}, later | {"importance": 2}]}
    repeated = case | {"events": [goals, goals, goals, later, later]}
    assert_agree(*(general_posterior(one, draws=DRAWS) for one in (weighty, repeated)))


def test_duels_races_and_scored_races_mix_under_another_prior():
    def prior(key, times, earlier_events):
        return 0.3 * earlier_events, 2 * np.exp(-abs(np.subtract.outer(times, times)) / 7)

    events = [
        DUEL | {"ranks": [1, 0], "importance": 3},
        RACE | {"time": 2, "ranks": [0, 1, 1], "importance": 2, "noise": 0.7},
        RACE | {"time": 3, "ranks": [2, 1, 0], "importance": 0},
        RACE | {"time": 5, "scores": [2, 7, 3], "importance": 2, "noise": 1.5},
        DUEL | {"time": 5, "scores": [4, 1]},
    ]
    case = {"model": {"p_draw": 0.3, "score_scale": 2}, "events": events}
    oracles = general_posterior, exact_posterior
    assert_agree(*(oracle(case, prior=prior, draws=DRAWS) for oracle in oracles))


@pytest.mark.long
def test_standard_errors_match_the_spread_over_seeds():
    case = POISSON | {"events": [DUEL | {"scores": [2, 0]}, RACE | {"ranks": [1, 0, 2]}]}
    runs = [general_posterior(case, draws=2**13, seed=seed) for seed in range(100)]
    pairs = np.triu_indices(3, 1)
    values = [np.r_[summary(run), *(part[pairs] for part in run.differences())] for run in runs]
    claimed = [
        np.r_[errors(run), run.difference_mean_se[pairs], run.difference_sigma_se[pairs]]
        for run in runs
    ]
    # An sd of n values has a relative standard error of 1/sqrt(2n). Allow four.
    assert_allclose(np.std(values, 0), np.mean(np.square(claimed), 0) ** 0.5, rtol=4 / 200**0.5)


def test_a_table_resolves_a_sharp_bend_and_does_not_extrapolate():
    def function(x):
        return stats.norm.logcdf(x, 0.3, 0.05)

    x = np.linspace(-12, 12, 10_001)
    # Midpoints are right to 1e-6, and a spline's error peaks near them.
    assert_allclose(tabulated(function, np.arange(-5.0, 6))(x), function(x), 1e-5, 1e-5)


def test_differences_use_the_covariance():
    mean, sigma = exact_posterior({"events": [DUEL | {"scores": [3, 0]}]}).differences()
    assert_allclose([mean[0, 1], sigma[0, 1]], [3 * 72 / 75, np.sqrt(72 * 3 / 75)], atol=SETTLED)


def test_an_important_event_is_one_appearance():
    told = []

    def prior(key, times, earlier_events):
        told.append(earlier_events.tolist())
        return np.zeros(2), np.eye(2)

    events = [DUEL | {"scores": [1, 0], "importance": 3}, DUEL | {"time": 1, "scores": [1, 0]}]
    exact_posterior({"events": events}, prior=prior)
    assert told == [[0, 1], [0, 1]]


@pytest.mark.parametrize("oracle", [*EP_ORACLES, exact_posterior])
def test_noise_multiplies_beta_and_the_margin_but_not_score_sigma(oracle):
    events = [DUEL | {"ranks": [0, 0]}, RACE | {"ranks": [1, 0, 2]}, RACE | {"scores": [1, 5, 2]}]
    model = {"sigma": 1.5, "p_draw": 0.2}
    noisy = {"model": model, "events": [event | {"noise": 2} for event in events]}
    erratic = {"model": model | {"beta": 2}, "events": events}
    assert_allclose(summary(oracle(noisy)), summary(oracle(erratic)), rtol=0, atol=SETTLED)


def test_an_effect_takes_its_prior_from_effect_sigma():
    case = {
        "model": {"effect_sigma": 0.5},
        "competitors": {"b": {"effect": True}},
        "events": [DUEL | {"ranks": [0, 1], "importance": 0}],
    }
    assert exact_posterior(case).sigma.tolist() == [6, 0.5]


@pytest.mark.parametrize(
    ("likelihood", "event", "message"),
    [
        ({"rank_likelihood": {"logistic": {}}}, {"ranks": [0, 1, 2]}, "logistic"),
        (POISSON, {"scores": [0, 1, 2]}, "poisson"),
        ({}, {"ranks": [0, 1, 2], "scores": [2, 1, 0]}, "together"),
        ({}, {"ranks": [0, 1, 2], "importance": 0.5}, "fractional"),
    ],
)
def test_what_an_oracle_cannot_take_is_refused_by_name(likelihood, event, message):
    duel = {name: value[:2] if isinstance(value, list) else value for name, value in event.items()}
    for oracle in [*EP_ORACLES, exact_posterior]:
        with pytest.raises(NotImplementedError, match=f"take [a-z ]*{message}"):
            oracle(likelihood | {"events": [DUEL | duel]})
    with pytest.raises(NotImplementedError, match=f"take [a-z ]*{message}"):
        general_posterior(likelihood | {"events": [RACE | event]})


@pytest.mark.parametrize("oracle", EP_ORACLES)
def test_ep_refuses_even_a_whole_importance(oracle):
    with pytest.raises(NotImplementedError, match="take the importance"):
        oracle({"events": [DUEL | {"ranks": [0, 1], "importance": 2}]})
