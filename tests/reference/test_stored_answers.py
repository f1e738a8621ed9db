"""The oracles against answers that other software computed."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import reference
from reference import exact_posterior, factorized_ep, forward_filter, joint_ep

HISTORIES = reference.histories()
EXTREMES = reference.extremes()
ROUNDING = 1e-5  # The stored answers have five decimals.
STORED_ERROR = 0.003  # Of the sampled ones, in sds and in nats: see reference/cases/README.md.


@cache
def solved(oracle, name):
    return oracle(HISTORIES[name])


def stored(name, kind):
    return np.array([row[2:] for row in HISTORIES[name][kind]["skills"]]).T


@pytest.mark.parametrize("name", [name for name in HISTORIES if "factorized" in HISTORIES[name]])
def test_factorized_ep_reaches_the_stored_fixed_point(name):
    answer = solved(factorized_ep, name)
    assert answer.skills == [tuple(row[:2]) for row in HISTORIES[name]["factorized"]["skills"]]
    assert_allclose([answer.mean, answer.sigma], stored(name, "factorized"), rtol=0, atol=ROUNDING)


@pytest.mark.parametrize("name", HISTORIES)
def test_exact_posterior_is_within_four_standard_errors_of_the_stored_one(name):
    answer, truth = exact_posterior(HISTORIES[name], draws=50_000), HISTORIES[name]["exact"]
    mean, sigma = stored(name, "exact")
    error = STORED_ERROR if truth["effective_draws"] else 0.0
    assert np.all(abs(answer.mean - mean) < 4 * np.hypot(answer.mean_se, error * sigma) + ROUNDING)
    assert np.all(
        abs(answer.sigma - sigma) < 4 * np.hypot(answer.sigma_se, error * sigma) + ROUNDING
    )
    assert answer.log_evidence == pytest.approx(
        truth["log_evidence"], abs=4 * np.hypot(answer.log_evidence_se, error) + ROUNDING
    )


@pytest.mark.parametrize("oracle", [factorized_ep, forward_filter, joint_ep, exact_posterior])
@pytest.mark.parametrize("name", EXTREMES)
def test_far_tails_match_eighty_digit_answers(oracle, name):
    game = EXTREMES[name]
    answer = oracle(reference.extreme_case(game))
    assert_allclose([answer.at("a", 0), answer.at("b", 0)], game["posteriors"], 1e-10, 1e-10)
    assert_allclose(answer.log_evidence, game["log_evidence"], 1e-10, 1e-10)


# From an independent prototype. Each tolerance below is one unit of the last digit it reported.
@pytest.mark.parametrize(
    ("name", "factorized_ratio", "joint_ratio", "joint_evidence_error"),
    [
        ("rivalry", (0.10, 0.10), (1.000, 1.000), 0.000),
        ("cycle", (0.67, 0.67), (1.000, 1.000), 0.007),
        ("league", (0.73, 0.93), (0.991, 0.996), -0.017),
        ("ten_straight_wins", (0.71, 0.71), (0.942, 0.942), -0.194),
    ],
)
def test_each_ep_misses_the_truth_by_its_known_gap(
    name, factorized_ratio, joint_ratio, joint_evidence_error
):
    _, sigma = stored(name, "exact")
    factorized, joint = (solved(oracle, name).sigma / sigma for oracle in (factorized_ep, joint_ep))
    assert (factorized.min(), factorized.max()) == pytest.approx(factorized_ratio, abs=0.01)
    assert (joint.min(), joint.max()) == pytest.approx(joint_ratio, abs=0.001)
    error = solved(joint_ep, name).log_evidence - HISTORIES[name]["exact"]["log_evidence"]
    assert error == pytest.approx(joint_evidence_error, abs=0.001)


def test_cycle_has_the_leave_one_out_sum_that_trueskillthroughtime_reports():
    assert solved(factorized_ep, "cycle").loo.sum() == pytest.approx(-18.7, abs=0.05)


def test_changing_a_stored_case_does_not_reach_the_next_reader():
    reference.histories()["cycle"]["events"].clear()
    assert len(reference.histories()["cycle"]["events"]) == 3
