import math

import numpy as np
import pytest
from scipy import special, stats

import ttt_pp as ttt
from tests.arviz_support import compare_unrounded
from validation.forecasts.recovery import DRIFTS, league


def models_of(truth):
    history = league(0, players=12, rounds=60, scored=True, drift=DRIFTS[truth])
    return {name: history.with_model(drift=DRIFTS[name]) for name in ("walk", "reverting")}


@pytest.fixture(scope="module")
def comparison():
    return ttt.compare(models_of("reverting"), ["gamma", "timescale"])


@pytest.mark.long
def test_the_generating_drift_is_chosen(comparison):
    assert comparison.best == "reverting"
    assert ttt.compare(models_of("walk"), ["gamma", "timescale"]).best == "walk"


def test_the_table_agrees_with_the_fits_and_backtests(comparison):
    row = comparison.table.loc["walk"]
    fit = comparison.histories["walk"].converge(method="joint")
    held_out = ttt.backtest(models_of("reverting")["walk"], ["gamma"], objective="forecast")
    assert (row["engine"], row["parameters"]) == ("joint", 1)
    assert row["evidence"] == pytest.approx(fit.log_evidence(), abs=1e-6)
    assert row["loo"] == pytest.approx(fit.loo_log_score(), abs=1e-6)
    assert row["forecast"] == pytest.approx(held_out.log_score, abs=1e-6)
    assert "joint" in repr(comparison)


@pytest.mark.parametrize("score", ["loo", "forecast"])
def test_arviz_finds_the_same_difference_and_error(comparison, score):
    elpd = comparison.to_elpd(score)
    theirs, ours = compare_unrounded(elpd).iloc[1], comparison.table.loc["walk"]
    count = len(comparison.pointwise(score)["walk"])
    assert abs(theirs["elpd_diff"]) == pytest.approx(abs(ours[f"{score}_diff"]))
    # ArviZ divides by n, and the table by n − 1.
    assert theirs["dse"] == pytest.approx(ours[f"{score}_se"], rel=1 / count)


def half_normal_of_pymc():
    import pymc as pm

    return pm.HalfNormal.dist(0.5)


@pytest.mark.parametrize(
    ("given", "density"),
    [
        (None, stats.lognorm(1.5, scale=0.2)),
        (lambda: stats.norm(0, 0.5), stats.halfnorm(scale=0.5)),
        (half_normal_of_pymc, stats.halfnorm(scale=0.5)),
        (lambda: stats.uniform(0.6, 0.4), stats.uniform(0.6, 0.4)),
    ],
)
@pytest.mark.long
def test_the_integrated_evidence_equals_quadrature(given, density):
    history = league(1, rounds=12, scored=True)
    priors = given and {"gamma": given()}
    row = ttt.compare({"walk": history}, ["gamma"], priors=priors).table.iloc[0]
    grid = density.ppf((np.arange(100) + 0.5) / 100)
    curve = ttt.tune(history, ["gamma"], level=None).curve("gamma", grid)
    assert row["integrated_mcse"] < 0.15
    expected = special.logsumexp(curve) - math.log(len(grid))
    assert row["integrated"] == pytest.approx(expected, abs=3 * row["integrated_mcse"])


def test_models_can_be_compared_as_they_are():
    history = league(0, rounds=6)
    row = ttt.compare({"a": history}, [], method="filter").table.iloc[0]
    assert row["integrated"] == row["evidence"] == history.filter().log_evidence()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"histories": []}, "must map names"),
        ({"histories": {"a": league(0, rounds=3), "b": league(1, rounds=3)}}, "different events"),
        ({"parameters": ["gama"]}, "No model has"),
        ({"parameters": {"b": ["gamma"]}}, "names the model 'b'"),
        ({"priors": {"beta": stats.norm()}}, "no model tunes"),
        ({"priors": {"gamma": 0.1}}, "must be a distribution"),
        ({"priors": {"gamma": stats.uniform(-2, 1)}}, "no mass"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        ttt.compare(**{"histories": {"a": league(0, rounds=3)}} | options)
