"""CareerDrift, AgeDrift and PeriodicDrift. Scores make EP exact, up to its epsilon of 1e-6."""

import warnings
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ttt_pp as ttt
from tests import careers

SUMS = [
    ["career"],
    ["age"],
    ["periodic"],
    ["periodic", "age"],
    ["periodic", "mean-reverting"],
    ["mean-reverting", "periodic"],
    ["career", "periodic", "walk", "matern", "age", "mean-reverting"],
]


def curve(fit, key):
    return np.array([tuple(skill) for _, skill in fit.learning_curve(key)]).T


@pytest.mark.parametrize("names", SUMS, ids="+".join)
def test_fits_are_those_of_the_formulas(names):
    history, (exact, evidence) = careers.history_of(names), careers.exact(names)
    joint, factorized = history.fit("joint"), history.converge(epsilon=1e-9)
    assert joint.log_evidence() == pytest.approx(evidence, abs=1e-6)
    for key in careers.BORN:
        assert_allclose(curve(joint, key), exact[key, "skill"], atol=1e-6)
        assert_allclose(curve(factorized, key)[0], exact[key, "skill"][0], atol=1e-6)


@pytest.mark.parametrize("day", [120, 2500])
def test_age_and_seasons_go_on_between_and_after_appearances(day):
    """The oracle gets a game against oneself at that time, which says nothing."""
    names = ["walk", "age", "periodic"]
    games = [*careers.GAMES, (day, "a", "a", 0.0)]
    expected = np.array(careers.exact(names, games)[0]["a", "skill"])
    found = careers.history_of(names).fit("joint").skill_at("a", careers.START + timedelta(day))
    place = careers.days_of("a", games).searchsorted(day)
    assert_allclose(tuple(found), expected[:, place], atol=1e-6)


def test_numbered_times_give_ages_in_their_own_unit():
    history = ttt.History(drift=ttt.AgeDrift(peak=26, rise=1, decline=0.5))
    history.register("a", attributes={"born": 1980})
    history.record_winner("a", "b", 1996)
    fit = history.converge()
    gains = [fit.skill_at("a", year).mu - fit.current_skill("a").mu for year in (2006, 2016)]
    assert gains == pytest.approx([1, 0.5])


def test_a_drift_scale_of_zero_stops_all_three():
    history = careers.history_of(["career", "age", "periodic"])
    history.register("a", drift_scale=0)
    assert_allclose(np.ptp(curve(history.fit("joint"), "a"), axis=1), 0, atol=1e-6)


def test_ages_that_nobody_has_are_warned_of():
    history = careers.history_of(["walk", "age"])
    with warnings.catch_warnings():
        warnings.simplefilter("error", ttt.ReliabilityWarning)
        history.converge()
    for key in careers.BORN:
        history.register(key, attributes={"born": None})
    with pytest.warns(ttt.ReliabilityWarning, match="nobody has the attribute 'born'"):
        history.converge()


def test_a_birth_that_is_no_date_is_refused():
    history = careers.history_of(["age"])
    history.register("c", attributes={"born": 1980})
    with pytest.raises(ttt.InvalidParameter, match="'born' of 'c' is no time"):
        history.converge()


@dataclass(frozen=True)
class Coached(ttt.Drift):
    """Left-handers gain their hours of coaching on each day after signing."""

    def gain(self, steps, xp):
        days = (steps.end - np.fmax(steps.start, steps.attribute("signed"))).clip(0)
        return days * np.nan_to_num(steps.attribute("hours")) * (steps.attribute("hand") == "L")


def test_attributes_reach_a_drift_and_survive_saving(tmp_path):
    history = ttt.History(drift=Coached())
    history.register("a", attributes={"hand": "L", "hours": 2, "signed": date(2020, 1, 4)})
    history.register("b", attributes={"hand": "R", "hours": 5})
    history.register("c", attributes={"hand": "L"})
    for loser in "bc":
        history.record_winner("a", loser, date(2020, 1, 1))
    history.converge().save(tmp_path / "fit.nc")
    loaded = ttt.load(tmp_path / "fit.nc", drift=Coached())
    for fit in history.converge(), loaded, ttt.History.from_posterior(loaded).converge():
        gains = [fit.skill_at(key, "2020-01-11").mu - fit.current_skill(key).mu for key in "abc"]
        assert gains == pytest.approx([14, 0, 0])


def test_the_built_in_drifts_survive_saving(tmp_path):
    fit = careers.history_of(SUMS[-1]).converge()
    fit.save(tmp_path / "fit.nc")
    loaded = ttt.load(tmp_path / "fit.nc")
    assert loaded.model == fit.model
    assert tuple(loaded.skill_at("a", "2012-01-01")) == tuple(fit.skill_at("a", "2012-01-01"))


def test_simulated_seasons_are_waves_of_the_stated_size():
    history, times = ttt.History(drift=ttt.PeriodicDrift(0.7, 10)), [0, 1, 3, 8, 14]
    for time in times:
        for pair in range(200):
            history.record_winner(2 * pair, 2 * pair + 1, time)
    skills = np.array(list(ttt.simulate(history, random_seed=0)[1].values()))[:, :, 1].T
    angle = 2 * np.pi * np.array(times) / 10
    basis = np.column_stack([np.ones(5), np.cos(angle), np.sin(angle)])
    weights = np.linalg.lstsq(basis, skills)[0]
    assert_allclose(basis @ weights, skills, atol=1e-9)
    # Four standard errors of a variance from 400 draws.
    assert_allclose(np.cov(weights[1:]), 0.7**2 * np.eye(2), atol=4 * 0.7**2 * (2 / 400) ** 0.5)
