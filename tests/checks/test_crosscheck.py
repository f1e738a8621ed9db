import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import ttt_pp as ttt
from ttt_pp.checks import scenarios
from ttt_pp.checks.verdicts import ASPECTS
from ttt_pp.likelihoods.probit import Probit
from ttt_pp.mcmc import MAX_NUTS_SIZE
from ttt_pp.model.internal import inside


@pytest.fixture(scope="module")
def history():
    return scenarios()["free_for_all_ties"].history()


@pytest.fixture(scope="module")
def check(history):
    return ttt.cross_check(history, random_seed=1)


@pytest.fixture(scope="module")
def long_nuts(history):
    """A beta of 1.5 widens a sigma by 16%, which is 8 of this run's errors past the tolerance.

    Disagreement needs 3.5. The first round of a cross-check, a quarter as long, can miss it.
    """
    return history.sample(10_000, random_seed=1)


def altered(fit, **changes):
    return ttt.Posterior(inside(fit).record, dataclasses.replace(inside(fit).solution, **changes))


def test_factorized_sigmas_disagree_and_the_better_methods_agree(check):
    assert check.conclusive
    for aspect in ASPECTS:
        assert check.verdict("joint", aspect) == check.verdict("importance", aspect) == "agree"
    assert check.verdict("factorized", "means") == "agree"
    assert check.verdict("factorized", "sigmas") == "disagree"
    assert repr(check).startswith("Trust joint EP, importance sampling or corrected EP here")
    assert "sigmas are too small" in check.findings[0]


@pytest.mark.parametrize(
    ("fault", "aspect"),
    [({"beta": 1.5}, "sigmas"), ({"beta": 1.5}, "means"), ({"p_draw": 0.1}, "evidence")],
)
def test_a_wrong_engine_fails_a_verdict_that_the_right_one_passes(
    history, long_nuts, fault, aspect
):
    wrong = history.with_model(**fault).converge(method="joint")
    result = ttt.cross_check(history, methods=["joint"], fits={"wrong": wrong}, nuts=long_nuts)
    assert result.verdict("joint", aspect) == "agree"
    assert result.verdict("wrong", aspect) == "disagree"


def test_a_wrong_draw_margin_inside_the_engine_is_caught(history, check, monkeypatch):
    right = Probit.margin_factor
    monkeypatch.setattr(Probit, "margin_factor", lambda self, p: 2 * right(self, p))
    result = ttt.cross_check(history, methods=["joint"], nuts=check.fits["nuts"])
    assert check.verdict("joint", "evidence") == "agree"
    assert result.verdict("joint", "evidence") == "disagree"


def test_the_frames_hold_what_the_fits_answer(check):
    nuts = check.fits["nuts"]
    for row in check.skills.itertuples():
        own = dict(check.fits[row.method].learning_curve(row.competitor))[row.time]
        truth = dict(nuts.learning_curve(row.competitor))[row.time]
        assert row.mean_error == pytest.approx((own.mu - truth.mu) / truth.sigma)
        assert row.sigma_ratio == pytest.approx(own.sigma / truth.sigma)
    for row in check.differences.itertuples():
        times = {"time": row.time, "other_time": row.other_time}
        gap = check.fits[row.method].skill_difference(row.competitor, row.other, **times)
        # Estimators of a sigma from 10,000 draws differ by one part in that many.
        assert (row.mu, row.sigma) == pytest.approx(tuple(gap), rel=2e-4)


def test_coverage_is_what_a_narrow_interval_holds_of_a_gaussian():
    # Scores make the posterior Gaussian, so the coverage has a closed form.
    check = scenarios()["scores"].check(methods=["factorized"], random_seed=1)
    rows = check.skills[check.skills["method"] == "factorized"]
    sampled, exact = (rows[rows["reference"] == name] for name in ("nuts", "exact"))
    reach = norm.ppf(0.975) * exact["sigma_ratio"]
    expected = norm.cdf(exact["mean_error"] + reach) - norm.cdf(exact["mean_error"] - reach)
    assert expected.min() < 0.93
    assert (abs(sampled["coverage"] - expected) < 4.5 * sampled["coverage_se"]).all()


def test_too_few_draws_are_never_agreement(history):
    check = ttt.cross_check(history, methods=["joint"], draws=60, random_seed=1)
    assert not check.gate_passed and not check.conclusive
    assert set(check.verdicts["verdict"]) == {"inconclusive"}
    assert check.headline.startswith("Inconclusive")


def test_an_undecided_round_is_followed_by_a_longer_one(history, monkeypatch):
    monkeypatch.setattr("ttt_pp.checks.crosscheck.DRAWS", 500)
    monkeypatch.setattr("ttt_pp.checks.verdicts.RISK", 1e-5)
    stages = []
    check = ttt.cross_check(history, methods=["joint"], random_seed=1, progress=stages.append)
    assert len(stages) == 3
    assert check.fits["nuts"].convergence.iterations == 2_000
    assert check.conclusive


def test_a_sampler_that_rejects_itself_is_not_judged(history, check):
    fit = check.fits["importance"]
    failed = dataclasses.replace(fit.convergence, converged=False)
    fits = {"heavy": altered(fit, convergence=failed, diagnostics={"warning": "Pareto k is 1."})}
    result = ttt.cross_check(history, methods=[], fits=fits, nuts=check.fits["nuts"])
    assert set(result.verdicts["verdict"]) == {"inconclusive"}
    assert result.findings == ["heavy could not be judged against NUTS. Pareto k is 1."]


def test_a_missing_evidence_leaves_only_that_verdict_open(history, check):
    nuts = altered(check.fits["nuts"], log_evidence=np.nan)
    result = ttt.cross_check(history, methods=["joint"], nuts=nuts)
    assert list(result.verdicts["verdict"]) == ["agree"] * 4 + ["inconclusive"]


def test_the_seed_repeats_the_check(history, check):
    again = ttt.cross_check(history, random_seed=check.random_seed)
    pd.testing.assert_frame_equal(again.verdicts, check.verdicts)


@pytest.mark.parametrize("gain", [False, True])
def test_only_importance_sampling_gets_a_gaussian_stand_in_for_student_t_steps(
    history, check, gain
):
    extra = ttt.ExperienceDrift(1, 3)
    heavy, light = ttt.StudentTDrift(0.2), ttt.ConstantDrift(0.2)
    heavy, light = (heavy + extra, light + extra) if gain else (heavy, light)
    result = ttt.cross_check(
        history.with_model(drift=heavy), methods=["joint", "importance"], nuts=check.fits["nuts"]
    )
    assert result.fits["joint"].model.drift == heavy
    stand_in = history.with_model(drift=result.fits["importance"].model.drift)
    fits = (one.converge(method="joint") for one in (stand_in, history.with_model(drift=light)))
    pd.testing.assert_frame_equal(*(fit.to_frame() for fit in fits))
    assert "Gaussian stand-in" in repr(result)


def test_bad_input_is_refused_by_name(history, check):
    other = scenarios()["league"].history().converge()
    for options, message in [
        ({"methods": ["filter"]}, "'filter'"),
        ({"methods": "joint"}, "must be a list"),
        ({"methods": []}, "empty"),
        ({"fits": {"nuts": check.fits["joint"]}}, "not taken"),
        ({"fits": {"mine": other}}, "other events"),
        ({"fits": {"mine": 3}}, "Posterior"),
        ({"nuts": check.fits["joint"]}, "joint fit"),
        ({"draws": 0}, "draws is 0"),
        ({"random_seed": -1}, "random_seed"),
    ]:
        with pytest.raises(ttt.InvalidParameter, match=message):
            ttt.cross_check(history, **options)
    with pytest.raises(ttt.InvalidParameter, match="no events"):
        ttt.cross_check(ttt.History())
    with pytest.raises(ttt.InvalidParameter, match="'mean'"):
        check.verdict("joint", "mean")


def test_a_history_too_large_is_refused_before_any_fit():
    history = ttt.History(drift=ttt.StudentTDrift())
    race = ttt.Outcome.ranking([0, 1, 2])
    history.add_events([ttt.Event(t, ["a", "b", "c"], race) for t in range(MAX_NUTS_SIZE)])
    with pytest.raises(ttt.InvalidParameter, match="NUTS"):
        ttt.cross_check(history, progress=pytest.fail)
