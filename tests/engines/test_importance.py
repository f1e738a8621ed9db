"""Importance sampling against exact answers, and its honesty about its own errors."""

import math
import subprocess
import sys

import numpy as np
import pytest

import reference
import ttt_pp as ttt
from tests.support import history_of, moments, random_case
from ttt_pp.engines.importance.estimates import pareto_k
from ttt_pp.model.internal import inside

CASES = reference.histories()


def sampled(history, draws=None, seed=0):
    return history.sample(draws, method="importance", random_seed=seed)


def unbeaten(pairs):
    history = ttt.History()
    for pair in range(pairs):
        for time in range(10):
            history.record_winner(("winner", pair), ("loser", pair), time)
    return history


@pytest.mark.parametrize("name", CASES)
def test_it_is_near_the_exact_posterior(name):
    exact = CASES[name]["exact"]
    fit = sampled(history_of(CASES[name]))
    mean, sigma = moments(fit, exact["skills"])
    true_mean, true_sigma = np.array([row[2:] for row in exact["skills"]]).T
    assert fit.convergence.converged
    assert "warning" not in fit.diagnostics
    assert np.abs((mean - true_mean) / true_sigma).max() < 0.03
    assert np.abs(sigma / true_sigma - 1).max() < 0.03
    assert fit.log_evidence() == pytest.approx(exact["log_evidence"], abs=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_the_oracle_on_every_feature(seed):
    case = random_case(seed, events=8)
    exact, fit = reference.exact_posterior(case, draws=40_000), sampled(history_of(case))
    mean, sigma = moments(fit, exact.skills)
    state = inside(fit).solution.state
    # Five standard errors of the two together.
    assert (
        np.abs(mean - exact.mean) < 5 * np.hypot(exact.mean_se, state["mean_error"].max())
    ).all()
    limit = 5 * np.hypot(exact.sigma_se, state["sigma_error"].max())
    assert (np.abs(sigma - exact.sigma) < limit).all()
    limit = 5 * math.hypot(exact.log_evidence_se, fit.log_evidence_error())
    assert fit.log_evidence() == pytest.approx(exact.log_evidence, abs=limit)


@pytest.mark.parametrize("beta", [0, 1, 20])
def test_each_order_of_equals_is_equally_likely(beta):
    history = ttt.History(beta=beta)
    history.add_events([ttt.Event(0, [[n] for n in range(5)], ttt.Outcome.ranking(range(5)))])
    fit = sampled(history, 80_000)
    assert fit.log_evidence() == pytest.approx(-math.log(120), abs=4 * fit.log_evidence_error())
    assert fit.loo_log_score() == pytest.approx(fit.log_evidence())


def test_a_minute_draw_margin_scales_the_evidence():
    def evidence(p_draw):
        history = ttt.History(p_draw=p_draw)
        history.add_events([ttt.Event(0, [["a"], ["b"], ["c"]], ttt.Outcome.ranking([0, 0, 1]))])
        return sampled(history, 2000).log_evidence() - math.log(p_draw)

    # The same seed leaves only terms of the order of p_draw.
    assert evidence(1e-13) == pytest.approx(evidence(1e-4), abs=1e-3)


def test_scores_need_no_correction():
    history = history_of(random_case(0, scores=1.0), score_scale=3)
    joint, found = (
        inside(history.converge(method="joint")).solution,
        inside(sampled(history, 500)).solution,
    )
    for name in ("mean", "variance", "loo", "log_evidence"):
        np.testing.assert_allclose(getattr(found, name), getattr(joint, name), atol=1e-9)
    assert found.log_evidence_error == 0
    assert found.diagnostics["ess"] == pytest.approx(500)


@pytest.mark.long
def test_stated_errors_match_the_spread_over_seeds():
    history = history_of(CASES["ten_straight_wins"])
    fits = [inside(sampled(history, 2000, seed)).solution for seed in range(60)]
    values = [(f.mean[0], f.variance[0] ** 0.5, f.log_evidence) for f in fits]
    errors = [
        (f.state["mean_error"][0], f.state["sigma_error"][0], f.log_evidence_error) for f in fits
    ]
    # An sd from 60 values has a relative error of 0.09.
    np.testing.assert_allclose(np.std(values, axis=0, ddof=1), np.mean(errors, axis=0), rtol=0.36)


def test_leave_one_out_is_a_ratio_of_evidences():
    case = CASES["free_for_all"]
    events, found = case["events"], inside(sampled(history_of(case))).solution
    whole = reference.exact_posterior(case, draws=20_000)
    for number in range(len(events)):
        rest = case | {"events": events[:number] + events[number + 1 :]}
        without = reference.exact_posterior(rest, draws=20_000)
        errors = (whole.log_evidence_se, without.log_evidence_se, found.state["loo_error"][number])
        expected = whole.log_evidence - without.log_evidence
        assert found.loo[number] == pytest.approx(expected, abs=5 * math.hypot(*errors))


def test_it_warns_of_events_too_influential_to_leave_out():
    assert "3 of 3 events" in sampled(history_of(CASES["cycle"])).diagnostics["loo_warning"]
    assert "loo_warning" not in sampled(history_of(CASES["rivalry"])).diagnostics


def test_the_weighted_draws_have_the_stated_mean():
    found = inside(sampled(history_of(CASES["league"]), 1000)).solution
    assert found.draws.shape == (1, 1000, len(found.mean))
    np.testing.assert_allclose(np.exp(found.log_weights[0]) @ found.draws[0], found.mean, atol=1e-9)


def test_a_seed_repeats_its_result():
    history = history_of(CASES["free_for_all"])
    first, again, other = (inside(sampled(history, 500, seed)).solution for seed in (1, 1, 2))
    assert np.array_equal(first.draws, again.draws)
    assert first.log_evidence == again.log_evidence != other.log_evidence


@pytest.mark.parametrize(
    ("pairs", "draws", "reason"), [(30, 3000, "heavy tail"), (1, 100, "worth")]
)
def test_it_says_when_it_cannot_be_trusted(pairs, draws, reason):
    fit = sampled(unbeaten(pairs), draws)
    assert not fit.convergence.converged
    assert "cannot be trusted" in fit.diagnostics["warning"]
    assert reason in fit.diagnostics["warning"]


@pytest.mark.parametrize("shape", [0.2, 0.5, 1.0])
def test_pareto_k_recovers_a_known_tail(shape):
    log_weights = shape * np.random.default_rng(0).exponential(size=20_000)
    assert pareto_k(log_weights) == pytest.approx(shape, rel=4 / math.sqrt(425))


def test_an_empty_history():
    fit = sampled(ttt.History())
    assert fit.convergence.converged
    assert fit.log_evidence() == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 3}, "at least 50"),
        ({"draws": 10**9}, "fewer draws"),
        ({"chains": 2}, "no option 'chains'"),
        ({"random_seed": -1}, "random_seed"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        unbeaten(1).sample(method="importance", **options)


@pytest.mark.long
def test_it_loads_neither_pymc_nor_arviz():
    script = (
        "import sys, ttt_pp; history = ttt_pp.History(); history.record_winner('a', 'b', 0);"
        "history.sample(100, method='importance'); assert not {'pymc', 'arviz'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
