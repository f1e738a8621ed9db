"""Steps that are not Gaussian, where they meet the other features."""

import dataclasses

import numpy as np
import pytest
import xarray as xr

import ttt_pp as ttt
from tests.engines.test_step_sites import measured
from ttt_pp.checks.fitting import with_gaussian_steps
from ttt_pp.model.drift import has_trend
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem
from ttt_pp.selection import evidence_gradient


def drawn(drift):
    history = ttt.History(sigma=1, p_draw=0.3, margin_sigma=0.25, drift=drift)
    history.register("idle")
    for day in range(3):
        history.record_draw("a", "b", day)
        history.record_winner("b", "c", day)
    return history


def test_between_appearances_a_filter_knows_nothing_of_a_later_volatility():
    margins, drift = [0, 0, 0, 0, 8, -8, 8], ttt.VolatileDrift(0.1, 1)
    whole, early = (measured(margins[:count], drift).filter() for count in (7, 4))
    assert whole.skill_at("a", 3.9).isclose(early.skill_at("a", 3.9), abs_tol=1e-9)


def test_a_joint_fit_that_is_cut_short_still_has_its_correlations():
    history = ttt.History(sigma=2, drift=ttt.ShockDrift(0.05, 3))
    for day in range(12):
        history.event(day).team(["a"]).team(["b"]).scores([day // 6 * 4, 0]).commit()
    short, whole = history.converge_partial(method="joint", max_iter=3), history.converge()
    assert not short.convergence.converged
    # No result says anything of the level that the two share.
    assert short.skill_at("a", 0).sigma >= 2**0.5 > whole.skill_at("a", 0).sigma


@pytest.mark.parametrize("others", [(), (ttt.ConstantDrift(0.1),)])
def test_a_samplers_forecasts_use_each_competitors_own_volatility(others):
    history = measured([0, 1], sum(others, ttt.VolatileDrift(0.3, 0.5)))
    plain = inside(history.with_model(drift=ttt.ConstantDrift()).sample(50, method="importance"))
    z = np.broadcast_to([0.0, 2.0], (*plain.solution.draws.shape[:2], 2))
    posterior = xr.Dataset({"volatility": (("chain", "draw", "entrant"), z)})
    trace = xr.DataTree.from_dict({"posterior": posterior})
    fit = ttt.Posterior(inside(history).record, dataclasses.replace(plain.solution, trace=trace))
    added = fit.skill_at("a", 3).sigma ** 2 - fit.skill_at("a", 2).sigma ** 2
    assert added == pytest.approx((0.3 * np.e) ** 2 + 0.01 * len(others))


@pytest.mark.long
def test_shocks_and_volatilities_are_of_those_who_played_and_not_of_their_margins():
    shocked = drawn(ttt.ShockDrift(0.1, 1))
    assert set(shocked.converge().shocks()["competitor"]) == set("abc")
    assert set(drawn(ttt.VolatileDrift()).converge().volatilities()["competitor"]) == set("abc")
    stand_in, walk = with_gaussian_steps(shocked)[0], drawn(ttt.ConstantDrift(0.1**0.5))
    assert stand_in.converge().log_evidence() == pytest.approx(walk.converge().log_evidence())


def test_changed_settings_keep_the_margins_marked():
    record = inside(drawn(ttt.ConstantDrift())).record
    again = record.settings.updated(record.table.index, {})
    assert np.array_equal(again.resolve(record.model), record.settings.resolve(record.model))


def test_refusals_name_their_cause():
    with pytest.raises(ttt.InvalidParameter, match="not Gaussian"):
        evidence_gradient(measured([0, 1], ttt.ShockDrift()))
    with pytest.raises(ttt.InvalidParameter, match="Keep one of them"):
        ttt.simulate(measured([0, 1], ttt.VolatileDrift() + ttt.ShockDrift()))
    history = measured([0, 1], ttt.ConstantDrift() + ttt.AgeDrift())
    history.register("a", attributes={"born": -20})
    predict = history.converge().predict_win_probabilities
    same, other = ([[ttt.Member("a", attributes={"born": t})], ["mark"]] for t in (-20, -60))
    assert predict(same) == pytest.approx(predict([["a"], ["mark"]]))
    with pytest.raises(ttt.ConflictingCompetitorConfig, match="attribute born"):
        predict(other)


def test_a_gaussian_stand_in_has_a_trend_only_if_the_heavy_drift_has():
    @dataclasses.dataclass(frozen=True)
    class Rising(ttt.ShockDrift):
        def gain(self, steps, xp):
            return 0.5 * steps.elapsed

    history = ttt.History(drift=ttt.ShockDrift() + Rising())
    for time in (0, 4):
        history.record_winner("a", "b", time)
    stand_in = with_gaussian_steps(history)[0]
    assert [has_trend(part) for part in stand_in.model.drift.parts] == [False, True]
    assert Problem(inside(stand_in).record).prior.mean.tolist() == [0, 2, 0, 2]
