import json

import numpy as np
import pytest

import reference
import ttt_pp as ttt
from ttt_pp.checks import scenarios
from ttt_pp.model.drifts import BUILT_IN
from ttt_pp.model.internal import inside
from validation.scenarios.__main__ import exact_answer
from validation.scenarios.cases import cases

SCENARIOS = scenarios()
ONE_OF_EACH_DRIFT = [
    "home_advantage",
    "scaled_scores",
    "off_season",
    "newcomers",
    "mean_reversion",
    "smooth",
    "level_and_form",
    "careers",
]


def test_the_shipped_scenarios_are_those_that_the_script_writes():
    shipped = [
        {name: value for name, value in one._stored.items() if name != "exact"}
        for one in SCENARIOS.values()
    ]
    assert shipped == json.loads(json.dumps(cases()))
    stored = SCENARIOS["scaled_scores"]._stored
    again = exact_answer(stored, replicates=2)
    assert again["log_evidence"] == pytest.approx(stored["exact"]["log_evidence"], abs=2e-6)


@pytest.mark.parametrize(("name", "case"), reference.histories().items())
def test_the_shipped_answers_match_independent_ones(name, case):
    ours = {(key, time): rest for key, time, *rest in SCENARIOS[name]._stored["exact"]["skills"]}
    draws = case["exact"]["effective_draws"] or np.inf
    for key, time, mu, sigma in case["exact"]["skills"]:
        # Four standard errors of the noisier answer, and its rounding.
        assert ours[key, time][:2] == pytest.approx([mu, sigma], abs=4 * sigma / draws**0.5 + 1e-5)


def test_the_drift_scenarios_cover_every_gaussian_drift():
    used = {drift for name in ONE_OF_EACH_DRIFT for drift in SCENARIOS[name]._stored["drift"]}
    assert used == BUILT_IN.keys() - {"student-t", "shock", "volatile"}


@pytest.mark.parametrize("name", ONE_OF_EACH_DRIFT)
@pytest.mark.long
def test_every_gaussian_drift_passes_the_cross_check_with_joint_ep(name):
    verdicts = SCENARIOS[name].check(methods=["joint"], random_seed=0).verdicts
    assert len(verdicts) == 15
    assert set(verdicts["verdict"]) == {"agree"}, verdicts.to_string()


@pytest.mark.parametrize("name", ["tied_fields", "winner_only", "scored_fields"])
@pytest.mark.long
def test_nuts_and_joint_ep_are_right_on_exact_fields_and_a_chained_fit_is_not(name):
    history = SCENARIOS[name].history()
    chained = history.with_model(fields="chained", p_draw=0.5).converge(method="joint")
    check = SCENARIOS[name].check(methods=["joint"], fits={"chained": chained}, random_seed=0)
    rows = check.verdicts[check.verdicts["reference"] == "exact"].set_index("method")["verdict"]
    assert set(rows[["nuts", "joint"]]) == {"agree"}, check.verdicts.to_string()
    assert "disagree" in set(rows["chained"])
    assert "another model, with fields='chained'" in check.notes[0]


def test_nuts_under_other_fields_is_refused_as_a_judge():
    history = SCENARIOS["scored_fields"].history()
    nuts = history.with_model(fields="chained").sample(20, tune=20, evidence=False, random_seed=0)
    with pytest.raises(ttt.InvalidParameter, match="another model, with fields='chained'"):
        ttt.cross_check(history, nuts=nuts)


@pytest.mark.parametrize("name", SCENARIOS)
def test_joint_ep_errs_only_on_hard_scenarios_and_there_in_a_known_way(name):
    history = SCENARIOS[name].history()
    exact, fit = SCENARIOS[name]._exact(inside(history).record), history.converge(method="joint")
    frame = fit.to_frame()
    errors = (frame["mu"] - exact.skills.mu) / exact.skills.sigma
    ratios, nats = frame["sigma"] / exact.skills.sigma, fit.log_evidence() - exact.log_evidence
    assert errors.abs().max() < 0.1 and abs(nats) < 0.2
    if name in ("ten_straight_wins", "unbeaten"):
        # A Gaussian misses the long upper tail of one who never lost.
        assert SCENARIOS[name].hard
        assert 0.85 < ratios.min() < 0.95 and ratios.max() < 1 and nats < -0.1
    else:
        assert (ratios - 1).abs().max() < 0.1
