"""Joint EP against stored exact answers, a dense implementation, and Gaussian processes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import ttt_pp as ttt
from tests.support import history_of, moments, random_case
from ttt_pp.gaussian import schedule
from ttt_pp.model.internal import inside

CASES = reference.histories()


def assert_same(fit, answer):
    """Both run to a fixed point within 1e-9, so 1e-6 leaves room only for rounding."""
    mean, sigma = moments(fit, answer.skills)
    np.testing.assert_allclose(mean, answer.mean, rtol=0, atol=1e-6)
    np.testing.assert_allclose(sigma, answer.sigma, rtol=0, atol=1e-6)
    np.testing.assert_allclose(inside(fit).solution.loo, answer.loo, rtol=0, atol=1e-6)
    assert fit.log_evidence() == pytest.approx(answer.log_evidence, abs=1e-6)


def fit_in_blocks(history, width):
    """Fit with blocks so narrow that a small history has many."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schedule, "_ONE_BLOCK", 0)
        patch.setattr(schedule, "_BLOCK_RANGE", (width, width))
        return history.converge(method="joint", epsilon=1e-9)


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"ten_straight_wins"}))
def test_it_is_near_the_exact_posterior(name):
    exact = CASES[name]["exact"]
    fit = history_of(CASES[name]).converge(method="joint")
    mean, sigma = moments(fit, exact["skills"])
    true_mean, true_sigma = np.array([row[2:] for row in exact["skills"]]).T
    assert np.abs((mean - true_mean) / true_sigma).max() < 0.03
    assert np.abs(sigma / true_sigma - 1).max() < 0.03
    assert fit.log_evidence() == pytest.approx(exact["log_evidence"], abs=0.05)


def test_scores_are_exact_to_the_stored_digits_in_one_iteration():
    exact = CASES["scores"]["exact"]
    fit = history_of(CASES["scores"]).converge(method="joint", max_iter=1)
    found = np.column_stack(moments(fit, exact["skills"]))
    np.testing.assert_allclose(found, [row[2:] for row in exact["skills"]], rtol=0, atol=5e-6)
    assert fit.log_evidence() == pytest.approx(exact["log_evidence"], abs=5e-6)


@given(seed=st.integers(0, 10_000), width=st.sampled_from([1, 3, 7, 100]))
def test_it_equals_a_dense_implementation(seed, width):
    case = random_case(seed, events=14)
    assert_same(fit_in_blocks(history_of(case), width), reference.joint_ep(case))


def test_it_equals_a_dense_implementation_at_its_own_block_size():
    case = random_case(1, events=100)
    assert_same(history_of(case).converge(method="joint", epsilon=1e-9), reference.joint_ep(case))


@pytest.mark.parametrize("model", [{"beta": 0.0, "p_draw": 0}, {"beta": 1e-3}, {"gamma": 1e-9}])
def test_it_equals_a_dense_implementation_with_vanishing_variances(model):
    games = [("a", "b"), ("b", "c"), ("a", "c"), ("d", "c"), ("b", "d"), ("b", "a")]
    case = {
        "model": {"sigma": 2.0, "gamma": 0.5} | model,
        "events": [
            {"time": time, "teams": [[winner], [loser]], "ranks": [0, 1]}
            for time, (winner, loser) in enumerate(games)
        ],
    }
    assert_same(fit_in_blocks(history_of(case), 2), reference.joint_ep(case))


# A kernel takes times and gives (loading of the first skill, covariance added since then).
def walk(step):
    def kernel(times):
        added = np.cumsum([0.0, *map(step, times[:-1], times[1:])])
        return np.ones(len(times)), np.minimum.outer(added, added)

    return kernel


def reverting(variance, correlation):
    def kernel(times):
        kept = correlation(times - times[0])
        lags = np.abs(np.subtract.outer(times, times))
        return kept, variance * (correlation(lags) - np.outer(kept, kept))

    return kernel


def with_form(level, variance, correlation):
    """A walk, plus the change since the first time of a stationary process."""

    def kernel(times):
        ones, added = level(times)
        kept = correlation(times - times[0])
        lags = np.abs(np.subtract.outer(times, times))
        return ones, added + variance * (correlation(lags) - np.add.outer(kept, kept) + 1)

    return kernel


def exponential(lag):
    return np.exp(-lag / 3)


def matern(lag):
    return (1 + np.sqrt(3) * lag / 4) * np.exp(-np.sqrt(3) * lag / 4)


STEADY = walk(lambda start, end: 0.09 * (end - start))
DRIFTS = {
    "constant": (ttt.ConstantDrift(0.3), STEADY),
    "none": (ttt.ConstantDrift(0), walk(lambda start, end: 0)),
    "sqrt": (ttt.SqrtDrift(0.3), walk(lambda start, end: 0.09 * np.sqrt(end - start))),
    "saturating": (
        ttt.SaturatingDrift(0.3, 2),
        walk(lambda start, end: 0.18 * (1 - np.exp((start - end) / 2))),
    ),
    "per appearance": (ttt.PerAppearanceDrift(0.3), walk(lambda start, end: 0.09)),
    "jump": (
        ttt.JumpDrift([2, 5], 0.7),
        walk(lambda start, end: 0.49 * sum(start < time <= end for time in (2, 5))),
    ),
    "experience": (ttt.ConstantDrift(0.3) + ttt.ExperienceDrift(1.5, 4), STEADY),
    "mean reverting": (ttt.MeanRevertingDrift(0.6, 3), reverting(0.54, exponential)),
    "matern": (ttt.MaternDrift(1.2, 4), reverting(1.44, matern)),
    "matern with no noise": (ttt.MaternDrift(0, 4), reverting(0, matern)),
    "level and form": (
        ttt.ConstantDrift(0.3) + ttt.MeanRevertingDrift(0.6, 3),
        with_form(STEADY, 0.54, exponential),
    ),
    "fixed level and smooth form": (
        ttt.ConstantDrift(0) + ttt.MaternDrift(1.2, 4),
        with_form(walk(lambda start, end: 0), 1.44, matern),
    ),
}


def process_of(case, name):
    def prior(key, times, earlier_events):
        own = case["model"] | {"drift_scale": 1.0} | case["competitors"].get(key, {})
        times, scale = np.array(times, float), own["drift_scale"]
        mean = np.full(len(times), own["mu"], float)
        if scale == 0:
            return mean, np.full((len(times),) * 2, own["sigma"] ** 2)
        if name == "experience":
            mean += 1.5 * (1 - np.exp(-np.array(earlier_events) / 4))
        loading, added = DRIFTS[name][1](times)
        return mean, own["sigma"] ** 2 * np.outer(loading, loading) + scale**2 * added

    return prior


@pytest.mark.parametrize("scores", [1.0, 0.0], ids=["scores", "ranks"])
@pytest.mark.parametrize("name", DRIFTS)
def test_every_gaussian_drift_equals_its_dense_process(name, scores):
    case = random_case(3, events=20, scores=scores)
    answer = reference.joint_ep(case, prior=process_of(case, name))
    for width in (2, 9, 100):
        assert_same(fit_in_blocks(history_of(case, drift=DRIFTS[name][0]), width), answer)


def test_scaled_scores_keep_their_density_in_their_own_units():
    case = random_case(5, scores=1.0)
    plain = history_of(case).converge(method="joint")
    margins = np.array([len(event["teams"]) - 1 for event in case["events"]])
    for event in case["events"]:
        event["scores"] = [10 * score for score in event["scores"]]
    scaled = history_of(case, score_scale=10).converge(method="joint")
    np.testing.assert_allclose(
        inside(scaled).solution.mean, inside(plain).solution.mean, atol=1e-10
    )
    np.testing.assert_allclose(
        inside(scaled).solution.loo, inside(plain).solution.loo - margins * np.log(10)
    )
    assert scaled.log_evidence() == pytest.approx(plain.log_evidence() - margins.sum() * np.log(10))


@pytest.mark.parametrize("name", reference.extremes())
def test_one_game_is_exact_far_in_the_tails(name):
    game = reference.extremes()[name]
    case = reference.extreme_case(game)
    case["model"]["gamma"] = 0
    fit = history_of(case).converge(method="joint")
    event = case["events"][0]
    found = moments(fit, [(team[0], event["time"]) for team in event["teams"]])
    np.testing.assert_allclose(np.column_stack(found), game["posteriors"], rtol=1e-6, atol=1e-6)
    assert fit.log_evidence() == pytest.approx(game["log_evidence"], rel=1e-6, abs=1e-6)
