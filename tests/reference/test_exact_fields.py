"""Partial orders and scores with an offset, against stored answers, identities and brute force."""

from itertools import permutations
from math import factorial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_less
from scipy.stats import multivariate_normal

from reference import (
    exact_posterior,
    factorized_ep,
    field_histories,
    forward_filter,
    general_posterior,
    joint_ep,
)

DRAWS = 2**15
ERRORS = 5  # Student's t with 31 degrees of freedom is beyond 5 once in 50,000 times.
ROUNDING = 1e-5  # The stored answers have five decimals.
STORED_ERROR = 0.004  # Of the sampled ones, in sds and in nats: see reference/cases/README.md.

# Four uneven teams, two of which share an effect. Skills sort as a, b, c, car, d, e.
TEAMS = {
    "time": 0,
    "teams": [["a", "car"], ["b"], ["c", "d"], ["e", "car"]],
    "weights": [[1, 1], [1], [0.5, 0.75], [1, -0.5]],
    "noise": 1.5,
}
DESIGN = np.array(
    [[1, 0, 0, 1, 0, 0], [0, 1, 0, 0, 0, 0], [0, 0, 0.5, 0, 0.75, 0], [0, 0, 0, -0.5, 0, 1]]
)
MU = np.array([1.0, 0, 0, 0, 0, 0])
NOISE = 1.5**2 * np.array([1, 0.3**2, 0.5**2 + 0.75**2, 1])


def uneven(event, **model):
    return {
        "fields": "exact",
        "model": {"sigma": 1.0, "p_draw": 0.3, **model},
        "competitors": {"a": {"mu": 1.0}, "b": {"beta": 0.3}, "car": {"effect": True}},
        "events": [TEAMS | event],
    }


def summary(answer):
    return np.r_[answer.mean, answer.sigma, answer.log_evidence]


def errors(answer):
    return np.r_[answer.mean_se, answer.sigma_se, answer.log_evidence_se]


def assert_agree(left, right):
    allowed = ERRORS * np.hypot(errors(left), errors(right))
    assert_array_less(abs(summary(left) - summary(right)), allowed)


@pytest.mark.parametrize("name", field_histories())
@pytest.mark.long
def test_the_stored_answers_are_met(name):
    case = field_histories()[name]
    answer, truth = general_posterior(case), case["exact"]
    assert answer.skills == [tuple(row[:2]) for row in truth["skills"]]
    mean, sigma = np.array([row[2:] for row in truth["skills"]]).T
    theirs = np.r_[sigma, sigma, 1] * (STORED_ERROR if "ranks" in case["events"][0] else 0)
    assert_array_less(
        abs(summary(answer) - np.r_[mean, sigma, truth["log_evidence"]]),
        ERRORS * np.hypot(errors(answer), theirs) + ROUNDING,
    )
    assert np.all(errors(answer) < STORED_ERROR * np.r_[sigma, sigma, 1])


@pytest.mark.parametrize("ranks", [(0, 1, 1, 1), (0, 0, 1, 1), (0, 1, 1, 2)])
def test_the_partial_orders_of_given_group_sizes_total_1(ranks):
    orders = sorted(set(permutations(ranks)))
    runs = [
        general_posterior(uneven({"ranks": order}), draws=2**13, seed=seed)
        for seed, order in enumerate(orders)
    ]
    chances = np.exp([run.log_evidence for run in runs])
    error = np.linalg.norm(chances * [run.log_evidence_se for run in runs])
    assert chances.sum() == pytest.approx(1, abs=ERRORS * error)


def test_among_equals_every_partial_order_is_as_likely():
    race = {"time": 0, "teams": [[key] for key in "abcdefg"], "ranks": [5, 2, 9, 2, 5, 9, 5]}
    answer = general_posterior({"fields": "exact", "events": [race]}, draws=DRAWS)
    expected = np.log(factorial(2) * factorial(3) * factorial(2) / factorial(7))
    assert answer.log_evidence == pytest.approx(expected, abs=ERRORS * answer.log_evidence_se)


def test_a_partial_order_of_importance_2_matches_rejection_sampling():
    rng = np.random.default_rng(0)
    x = rng.normal(MU, 1, (1_000_000, 6))
    p = x @ DESIGN.T + rng.normal(0, np.sqrt(NOISE), (2, len(x), 4))
    middle = p[..., [1, 3]]
    kept = x[np.all((p[..., 0] > middle.max(-1)) & (middle.min(-1) > p[..., 2]), axis=0)]
    answer = general_posterior(uneven({"ranks": [0, 1, 2, 1], "importance": 2}), draws=DRAWS)
    # The rejection sample is far the noisier, and no posterior sd is above 1.
    expected = np.r_[kept.mean(axis=0), kept.std(axis=0), np.log(len(kept) / len(x))]
    assert_allclose(summary(answer), expected, rtol=0, atol=4 / np.sqrt(len(kept)))


def test_strict_orders_are_chained_ones_with_no_margin():
    case = uneven({"ranks": [2, 0, 3, 1]})
    chained = uneven({"ranks": [2, 0, 3, 1]}, p_draw=0) | {"fields": "chained"}
    assert_agree(general_posterior(case, draws=DRAWS), exact_posterior(chained))


def test_two_teams_are_the_same_under_both():
    duel = {"time": 0, "teams": [["a"], ["b"]]}
    events = [duel | {"ranks": [0, 0]}, duel | {"ranks": [0, 1]}, duel | {"scores": [1, 3]}]
    case = {"model": {"sigma": 1.5, "p_draw": 0.3}, "events": events}
    assert_agree(general_posterior(case | {"fields": "exact"}, draws=DRAWS), exact_posterior(case))


def test_scores_are_the_limit_of_a_wide_offset():
    scores, scale, wide = np.array([7, 1, 1, 4]), 2, 1e7
    case = uneven({"scores": scores.tolist(), "score_sigma": 0.8}, score_scale=scale)
    total = DESIGN @ DESIGN.T + np.diag(NOISE + 0.8**2 / 2) + wide
    gain = np.linalg.solve(total, DESIGN).T
    # Dividing out the offset's density leaves that of the three differences.
    log_evidence = multivariate_normal.logpdf(scores / scale, DESIGN @ MU, total)
    log_evidence += np.log(2 * np.pi * wide) / 2 - 3 * np.log(scale)
    mean, variance = MU + gain @ (scores / scale - DESIGN @ MU), 1 - np.diag(gain @ DESIGN)
    # The limit is reached as 1 / wide, times numbers below 10.
    expected = np.r_[mean, np.sqrt(variance), log_evidence]
    assert_allclose(summary(general_posterior(case)), expected, rtol=0, atol=10 / wide)


@pytest.mark.parametrize("oracle", [factorized_ep, forward_filter, joint_ep, exact_posterior])
def test_the_other_oracles_refuse_an_exact_field(oracle):
    with pytest.raises(NotImplementedError, match="an exact field"):
        oracle(uneven({"ranks": [0, 1, 2, 3]}))


def test_a_fractional_importance_and_an_unknown_kind_of_field_are_refused():
    with pytest.raises(NotImplementedError, match="fractional"):
        general_posterior(uneven({"ranks": [0, 1, 2, 3], "importance": 1.5}))
    with pytest.raises(ValueError, match="not 'partial'"):
        general_posterior(uneven({"ranks": [0, 1, 2, 3]}) | {"fields": "partial"})
